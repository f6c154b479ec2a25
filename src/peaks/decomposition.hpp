// A model of a spectrum, as lines on a baseline, and the criterion that compares two of them.
#pragma once

#include <memory>
#include <vector>

#include "peaks/noise.hpp"
#include "peaks/refine.hpp"

namespace talweg::peak_search {

inline constexpr std::size_t most_peaks = 400;

/// No real line has quite the shape of a formula. Where the lines show such misfit, one that lies
/// on others must change the curve by up to this share of their height.
inline constexpr double greatest_visible_share = 0.02;

/// Up to this many lines, a trial on the whole spectrum is cheap.
inline constexpr std::size_t few_lines = 20;

inline constexpr Baseline straight = {Baseline::polynomial, 1};

inline constexpr Effort brief_effort = {.evaluations = 4, .worth = 1};
inline constexpr Effort usual_effort = {.evaluations = 25, .worth = 0.5};

struct Decomposition : LineFit {
  const Spectrum* spectrum = nullptr;
  /// Of x, before any binning.
  Interval ends;
  Family family;
  BaselineForm baseline;
  /// Whether the search may change the baseline, and so leave the widest features to it.
  bool baseline_open = false;
  bool splines_only = false;
  std::shared_ptr<const Basis> basis;
  /// The sum of the lines at each row.
  std::vector<double> signal;
  Noise noise;
  /// Whether the noise is taken to be white, whatever the residuals show.
  bool assumes_white = false;
  /// From the misfit of the usual line: 0 if it leaves nothing but noise.
  double visible_share = 0;
  /// The cost when the noise was measured.
  double measured_cost = 0;

  void set_baseline(const BaselineForm& other);
  /// Brings the basis up to date with the baseline and the spectrum.
  void make_curves();
  /// Fits all the lines and the baseline together, and estimates the noise again.
  /// Returns false, and leaves the signal and the noise as they were, if the goal is missed.
  bool refit(Effort effort = usual_effort);
  void measure_noise();

  [[nodiscard]] double curve_at(std::size_t row) const {
    return spectrum->y[row] - residual[row] / spectrum->precision[row];
  }
  [[nodiscard]] Interval baseline_range() const;
  [[nodiscard]] bool baseline_free() const { return baseline_open && !splines_only; }
  [[nodiscard]] bool baseline_bends() const { return curve_count(baseline) > 2; }

  [[nodiscard]] std::size_t parameter_count() const;
  /// The fall in chi-square that a line must bring. This is the Bayesian information criterion,
  /// with a constant for the many places and widths at which noise could mimic a line, and a factor
  /// for how poorly few rows measure the noise.
  [[nodiscard]] double line_penalty() const;
  /// The same for a curve of the baseline, or a shared parameter.
  [[nodiscard]] double curve_penalty() const;
  /// Each power above a cubic counts as more than a knot, since it bends the whole range. It pays
  /// where the background is smooth and the noise slight.
  [[nodiscard]] double polynomial_penalty(std::size_t degree) const;
  /// A knot counts as more than a curve, since its place was chosen too; and as more again if the
  /// `gap` to another is under a few `usual` widths, so that they could imitate a line. It counts
  /// as less near the ends, where a filter's edge or a laser's wing bends the baseline sharply.
  [[nodiscard]] double knot_penalty(double knot, double gap, double usual) const;
  [[nodiscard]] double knots_penalty(std::span<const double> knots, double usual) const;
  /// The width of the lines that hold the middle of the total height.
  [[nodiscard]] double usual_fwhm() const;
  /// How many lines it counts as: more than one, if it is more likely a part of the baseline.
  [[nodiscard]] double weight_of(const Line& line, double usual) const;
  /// For the lines and the baseline.
  [[nodiscard]] double penalty() const;
};

/// How much lower the chi-square of `fit` is than that of `other`.
[[nodiscard]] double chi_square_gain(const LineFit& fit, const LineFit& other, const Noise& noise);

/// Positive if the criterion prefers the challenger. The noise is that of the closer fit. Since
/// more lines hide correlation in it, they gain no more than `gain_over_wandering`.
[[nodiscard]] double criterion_gain(const Decomposition& challenger, const Decomposition& holder);

/// The challenger cannot gain `margin` at any cost above this.
[[nodiscard]] double cost_to_beat(const Decomposition& challenger, const Decomposition& holder,
                                  double margin = 0);

/// How much better `fit` explains the rows, as a chi-square, if what either leaves may be noise
/// that wanders.
[[nodiscard]] double gain_over_wandering(const Decomposition& fit, const Decomposition& other);

/// Makes `holder` the better of the two. Returns whether it was replaced.
bool keep_preferred(Decomposition& holder, Decomposition challenger);

}  // namespace talweg::peak_search
