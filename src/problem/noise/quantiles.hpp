// The few quantiles and random draws that intervals need.
#pragma once

#include "core/random.hpp"

namespace talweg {

/// The t, with `freedom` degrees (which may be infinite), such that ±t holds `level` of the
/// probability. NaN with no freedom.
[[nodiscard]] double two_sided_quantile(double level, double freedom);

/// The chance of an F above `ratio`. With infinite `scatter_freedom`, that is the chance of a
/// chi-square above `ratio` times `freedom`.
[[nodiscard]] double chance_above(double ratio, double freedom, double scatter_freedom);

[[nodiscard]] double draw_poisson(Random& random, double mean);

/// Refuses a level that is not a probability.
void check_level(double level);

}  // namespace talweg
