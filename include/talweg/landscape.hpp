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

namespace talweg {

struct LandscapeOptions {
  /// One or two names. By default the first two variables, with x before y.
  std::vector<std::string> axes;
  /// What to show of each axis. By default its bounds, or else enough to hold the start, the answer
  /// and the paths; for a fit, five standard errors each way.
  std::vector<Bound> view;
  bool log_x = false;
  bool log_y = false;
  /// Points along each axis. By default fewer where each costs more.
  std::optional<std::size_t> resolution;

  /// For a function: a path for each. By default one path, if there is a start.
  std::vector<Method> methods;
  Goal goal = Goal::minimize;

  /// For a fit: a landscape for each, all over the same view. By default the fit's own loss.
  std::vector<Loss> losses;
  /// For a fit: hold the other parameters at their estimates, rather than refit them at each point.
  /// That is quicker, but gives no confidence regions.
  bool slice = false;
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
