// The few quantiles and random draws that intervals need.
#pragma once

#include <optional>

#include "core/random.hpp"
#include "talweg/result.hpp"

namespace talweg {

/// The t, with `freedom` degrees (which may be infinite), such that ±t holds `level` of the
/// probability. NaN with no freedom.
[[nodiscard]] double two_sided_quantile(double level, double freedom);

/// So many standard errors on each side, within the bounds. None if the estimate has no error.
[[nodiscard]] std::optional<Interval> symmetric_interval(const Estimate& estimate, double quantile,
                                                         Interval bounds = {});

/// The chance of an F above `ratio`. With infinite `scatter_freedom`, that is the chance of a
/// chi-square above `ratio` times `freedom`.
[[nodiscard]] double chance_above(double ratio, double freedom, double scatter_freedom);

[[nodiscard]] double draw_poisson(Random& random, double mean);

/// Refuses a level that is not a probability.
void check_level(double level);

}  // namespace talweg
