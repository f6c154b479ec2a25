// Finding a spectrum's peaks, and fitting them and its baseline as one problem.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/fit.hpp"
#include "talweg/options.hpp"

namespace talweg {

/// `emg` is the exponentially modified Gaussian: a peak with a tail on one side. The shapes after
/// it are used only when they are asked for.
enum class PeakShape {
  gaussian,
  lorentzian,
  pseudo_voigt,
  voigt,
  emg,
  pearson7,
  fano,
  doniach_sunjic
};

/// Whether heights are positive, negative (dips), or either.
enum class PeakDirection { up, down, both };

struct Baseline {
  enum Kind { none, polynomial, spline, shirley, anchored_shirley, tougaard };

  Kind kind = none;
  /// A polynomial's degree, or a spline's number of even intervals. A spline's 0 stands for knots
  /// that are placed where the data need them.
  std::size_t order = 0;

  bool operator==(const Baseline&) const = default;
};

/// Each peak has a partner of the same shape and width, `splitting` further along x.
struct Doublet {
  double splitting = 0;
  /// The partner's height over its own. Without it, one ratio is fitted for all.
  std::optional<double> ratio;
};

// clang-format off
#define TALWEG_PEAKS_OPTIONS(X)                                                                    \
  X(std::optional<std::size_t>, count, {}, "N", "How many peaks to fit. A doublet counts as two")  \
  X(std::vector<double>, at, {}, "X1,X2", "Peaks that are known to lie near these positions. "     \
    "Others are still sought, up to any `count`")                                                  \
  X(std::optional<PeakShape>, shape, {}, "NAME",                                                   \
    "The [shape](formulas.md#line-shapes) of all peaks: `gaussian`, `lorentzian`, "                \
    "`pseudo-voigt`, `voigt`, `emg` (a Gaussian with an exponential tail), `pearson7`, `fano` "    \
    "or `doniach-sunjic`")                                                                         \
  X(std::optional<Baseline>, baseline, {}, "NAME", "`none`, `constant`, `linear`, `poly:N`, "      \
    "`spline` (cubic, with knots where they are needed), `spline:N` (with N even intervals), "     \
    "`shirley`, `anchored-shirley` or `tougaard`")                                                 \
  X(std::optional<PeakDirection>, direction, {}, "WAY", "`up`, `down`, or `both` for either "      \
    "sign. By default heights are at least 0, unless the features are clearly dips")               \
  X(std::vector<std::string>, share, {}, "fwhm,...", "One value for all peaks: `fwhm` (every "     \
    "width that the shape has), or any of its other parameters, such as `eta` or `tau`")           \
  X(std::optional<Doublet>, doublet, {}, "SPLIT[:RATIO]",                                          \
    "Give each peak a partner of the same shape, a splitting further along x and a ratio times "   \
    "as high. Without a ratio, one is fitted")                                                     \
  X(bool, partner_widths, false, "",                                                               \
    "Give each partner a width of its own; for a `voigt`, its own Lorentzian width")               \
  X(FitOptions, fit, {}, "", "The columns and rows to use. The rest applies to the last fit, "     \
    "with parameters height1, center1, fwhm1, height2, ...", .keyword = none, .flag = none)        \
  X(bool, all_rows, false, "", "Fit spikes and the flat tops of clipped peaks too")
// clang-format on

/// What is left out is chosen from the data.
struct PeaksOptions {
  TALWEG_PEAKS_OPTIONS(TALWEG_OPTION_FIELD)
};

/// Measured on the peak's own curve, so they mean the same for every shape.
struct Peak {
  Estimate center;
  Estimate height;
  Estimate fwhm;
  Estimate area;
  /// What else its shape has, such as eta, or gaussian_fwhm and tau.
  std::vector<Estimate> details;
  /// Its term of the model, in x and the result's parameters.
  std::string formula;

  /// The centre, height, FWHM and area, and then the details.
  [[nodiscard]] std::vector<Estimate> estimates() const;
};

struct PeaksResult : FitResult {
  /// From the left, as they were found. Names such as center1 are numbered in the same order.
  std::vector<Peak> peaks;
  PeakShape shape = PeakShape::gaussian;
  Baseline baseline;
  /// The baseline's term of the model, in x and the result's parameters.
  std::string baseline_formula;
  /// In words: what was chosen from the data, and by what rule.
  std::string criterion;
  /// The options with which `fit(model, ...)` repeats the last fit: starts, bounds and so on. They
  /// hold no sigma or weights that were given as numbers.
  FitOptions refit;
  /// Where the data came from.
  std::string source;

  /// One peak alone, without the baseline, at any x.
  [[nodiscard]] std::vector<double> peak_curve(std::size_t index, std::span<const double> x) const;
  [[nodiscard]] std::vector<double> baseline_curve(std::span<const double> x) const;
};

/// x may be uneven and in any order. Finding no peak is a converged answer.
[[nodiscard]] PeaksResult peaks(const Data& data, const PeaksOptions& options = {});
[[nodiscard]] PeaksResult peaks(std::span<const double> x, std::span<const double> y,
                                const PeaksOptions& options = {});

/// As the command line spells them, and back: "pseudo-voigt"; "linear", "poly:3", "spline:8".
[[nodiscard]] std::string_view to_string(PeakShape shape);
[[nodiscard]] std::string to_string(const Baseline& baseline);
[[nodiscard]] PeakShape shape_named(std::string_view name);
[[nodiscard]] Baseline baseline_named(std::string_view name);
[[nodiscard]] PeakDirection direction_named(std::string_view name);

[[nodiscard]] std::string to_text(const PeaksResult& result);
[[nodiscard]] std::string to_json(const PeaksResult& result);

}  // namespace talweg
