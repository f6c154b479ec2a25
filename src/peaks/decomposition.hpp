// A model of a spectrum, as lines on a baseline, and the criterion that compares two of them.
#pragma once

#include <memory>
#include <vector>

#include "peaks/noise.hpp"
#include "peaks/refine.hpp"

namespace talweg::peak_search {

inline constexpr std::size_t most_peaks = 400;

/// A line that lies on others must change the curve by this share of their height, unless nothing
/// but noise is left with it. No real line has quite the shape of a formula.
inline constexpr double least_visible_share = 0.02;

/// Up to this many lines, a second search from another start is cheap.
inline constexpr std::size_t few_lines = 20;

inline constexpr Baseline straight = {Baseline::polynomial, 1};

inline constexpr Effort brief_effort = {.evaluations = 4, .worth = 1};
inline constexpr Effort usual_effort = {.evaluations = 25, .worth = 0.5};

struct Decomposition : LineFit {
  const Spectrum* spectrum = nullptr;
  /// Of x, before any binning.
  Interval ends;
  Family family;
  Baseline baseline;
  /// Whether the search may change the baseline, and so leave the widest features to it.
  bool baseline_open = false;
  bool splines_only = false;
  std::vector<Flank> flanks;
  std::shared_ptr<const Basis> basis;
  /// The sum of the lines at each row.
  std::vector<double> signal;
  Noise noise;
  /// The cost when the noise was measured.
  double measured_cost = 0;

  void set_baseline(const Baseline& other);
  /// Brings the basis up to date with the baseline, the flanks and the spectrum.
  void make_curves();
  /// Fits all the lines and the baseline together, and estimates the noise again.
  /// Returns false, and leaves the signal and the noise as they were, if the goal is missed.
  bool refit(Effort effort = usual_effort);
  void measure_noise();

  [[nodiscard]] double curve_at(std::size_t row) const {
    return spectrum->y[row] - residual[row] / spectrum->precision[row];
  }
  [[nodiscard]] bool baseline_free() const { return baseline_open && !splines_only; }
  [[nodiscard]] bool baseline_bends() const { return curve_count(baseline) > 2; }
  /// Whether it lies far behind all the data, so that the lines mostly make up the difference.
  [[nodiscard]] bool baseline_sinks() const;
  /// Whether a line's top lies so far beyond the data that only its flank is seen.
  [[nodiscard]] bool is_flank(const Line& line) const;

  [[nodiscard]] std::size_t parameter_count() const;
  /// The fall in chi-square that a line must bring. This is the Bayesian information criterion,
  /// with a constant for the many places and widths at which noise could mimic a line, and a factor
  /// for how poorly few rows measure the noise.
  [[nodiscard]] double line_penalty() const;
  [[nodiscard]] double narrowest_fwhm() const;
  /// The width of the lines that hold the middle of the total height.
  [[nodiscard]] double usual_fwhm() const;
  /// Its penalty for the lines and the baseline. Among narrow lines, one that spans much of the
  /// spectrum is more likely a bend in the baseline, and counts as three, unless it comes
  /// down on both sides to a straight one. A Shirley step that
  /// was not asked for counts as a line.
  [[nodiscard]] double penalty() const;
};

/// How much lower the chi-square of `fit` is than that of `other`.
[[nodiscard]] double chi_square_gain(const LineFit& fit, const LineFit& other, const Noise& noise);

/// Positive if the criterion prefers the challenger.
[[nodiscard]] double criterion_gain(const Decomposition& challenger, const Decomposition& holder);

/// The challenger cannot gain `margin` at any cost above this.
[[nodiscard]] double cost_to_beat(const Decomposition& challenger, const Decomposition& holder,
                                  double margin = 0);

/// Whether autoregressive noise, AR(1), explains the rows nearly as well as the challenger's extra
/// lines do.
[[nodiscard]] bool autocorrelation_explains(const Decomposition& challenger,
                                            const Decomposition& holder);

/// Makes `holder` the better of the two. Returns whether it was replaced.
bool keep_preferred(Decomposition& holder, Decomposition challenger);

}  // namespace talweg::peak_search
