// The lie of the land: an objective over one or two variables, with its minima and the paths that
// methods take across it.
//
//   const talweg::Landscape banana = talweg::landscape(
//       "(1 - x)^2 + 100*(y - x^2)^2", {.start = {-1.2, 1}}, {.methods = {talweg::Method::bfgs}});
//   talweg::save(talweg::album({&banana, 1}).figure("contours"), "banana.png");
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "talweg/fit.hpp"
#include "talweg/minimize.hpp"
#include "talweg/options.hpp"

namespace talweg {

// clang-format off
#define TALWEG_LANDSCAPE_OPTIONS(X)                                                                \
  X(std::vector<std::string>, axes, {}, "a,b",                                                     \
    "The one or two variables to show; by default the first two, with x before y")                 \
  X(std::vector<Bound>, view, {}, "a=LO:HI",                                                       \
    "The range to show. By default the bounds, or else enough to hold the start, the answer and "  \
    "the paths. For a fit, five standard errors each way")                                         \
  X(bool, log_x, false, "", "A logarithmic horizontal axis")                                       \
  X(bool, log_y, false, "", "A logarithmic vertical axis")                                         \
  X(std::optional<std::size_t>, resolution, {}, "N",                                               \
    "Points along each axis, up to 2,001. By default 301, or fewer where each costs more")         \
  X(std::vector<Method>, methods, {}, "A,B,...", "For a function: draw the path of each method. "  \
    "With a start and no method, the default method's", .flag = "method")                          \
  X(Goal, goal, Goal::minimize, "",                                                                \
    "For a function: mark maxima, not minima", .keyword = none, .flag = "maximize")                \
  X(std::vector<Loss>, losses, {}, "A,B,...",                                                      \
    "For a fit: one panel for each loss, all over the same view", .flag = "loss")                  \
  X(bool, slice, false, "", "For a fit: hold the other parameters rather than refit them. That "   \
    "is quicker, but gives no confidence regions")
// clang-format on

struct LandscapeOptions {
  TALWEG_LANDSCAPE_OPTIONS(TALWEG_OPTION_FIELD)
};

struct Path {
  std::string method;
  Status status = Status::stalled;
  std::size_t iterations = 0;
  /// In the landscape's own variables.
  Trace trace;
};

struct ConfidenceRegion {
  double level = 0;
  /// The region is where the objective lies below this.
  double objective = unknown;
};

/// A fine grid, sheared to fit a confidence region however thin it is. Its point (u, v) lies at
/// centre + (shear[0]·u, shear[1]·u + shear[2]·v).
struct CloseUp {
  std::array<double, 2> centre = {};
  std::array<double, 3> shear = {};
  Surface surface;
};

struct ConstraintSurface {
  /// Positive where an inequality is broken, and 0 on the boundary.
  Surface excess;
  bool equality = false;
};

struct Landscape {
  std::string model;
  /// What the height is: "objective", "chi-square", ...
  std::string quantity;
  bool maximized = false;
  std::vector<std::string> names;
  std::array<bool, 2> log = {};
  Surface surface;
  /// In words: what became of the variables that are not shown.
  std::string others;

  /// Those in view that a local method confirmed, best first.
  std::vector<LocalMinimum> minima;
  std::vector<Path> paths;
  std::vector<ConstraintSurface> constraints;
  std::vector<ConfidenceRegion> regions;
  std::optional<CloseUp> close_up;
};

/// Variables that are not shown are held at the answer that the start leads to.
[[nodiscard]] Landscape landscape(const Function& objective, const MinimizeOptions& options = {},
                                  const LandscapeOptions& view = {});

/// The cost of a fit over one or two of its parameters, for each of `view.losses`.
[[nodiscard]] std::vector<Landscape> fit_landscapes(const Model& model, const Data& data,
                                                    const FitOptions& options = {},
                                                    const LandscapeOptions& view = {});

[[nodiscard]] std::string to_text(std::span<const Landscape> landscapes);
[[nodiscard]] std::string to_json(std::span<const Landscape> landscapes);

}  // namespace talweg
