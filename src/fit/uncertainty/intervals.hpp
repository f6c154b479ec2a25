// Giving a fit the intervals that its options ask for.
#pragma once

#include "fit/constraints/restrictions.hpp"
#include "problem/curve/finished.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// A fit that has converged, and the means to repeat it.
struct Refittable {
  const JointProblem& joint;
  std::span<const double> point;
  const Dispersion& scatter;
  const Quantities& quantities;
  const Restrictions& restrictions;
  /// Unless it is null, a bootstrap keeps its refits here.
  Resampled* resampled = nullptr;
};

void add_symmetric_intervals(const FitProblem& problem, const Dispersion& scatter,
                             FitResult& result);

// For these two, `parts` has a result for each block. Profiles and warnings go to `whole`, which
// may be the only part.

/// Of several blocks, only the shared parameters get one: one for each block's own would cost the
/// square of their number.
void add_profile_intervals(const Refittable& fit, std::span<FitResult> parts, FitResult& whole);

/// Percentiles of fits to responses that are drawn about the fitted curves.
void add_bootstrap_intervals(const Refittable& fit, const FitOptions& options,
                             std::span<FitResult> parts, FitResult& whole);

/// The interval from the values that a quantity had in the refits, of which some may be NaN.
[[nodiscard]] std::optional<Interval> percentile_interval(std::vector<double> values, double level,
                                                          double freedom);

}  // namespace talweg
