// The few quantiles and random draws that intervals need.
#include "problem/noise/quantiles.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/random/poisson_distribution.hpp>

#include <algorithm>

#include "core/fail.hpp"
#include "talweg/result.hpp"

namespace talweg {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double two_sided_quantile(double level, double freedom) {
  if (!(freedom > 0)) return unknown;
  const double tail = (1 - level) / 2;
  if (std::isinf(freedom))
    return -quantile(boost::math::normal_distribution<double, InDoubles>(), tail);
  return -quantile(boost::math::students_t_distribution<double, InDoubles>(freedom), tail);
}

std::optional<Interval> symmetric_interval(const Estimate& estimate, double quantile,
                                           Interval bounds) {
  const double reach = quantile * estimate.error;
  if (std::isnan(reach)) return {};
  return Interval{std::max(estimate.value - reach, bounds.lower),
                  std::min(estimate.value + reach, bounds.upper)};
}

double chance_above(double ratio, double freedom, double scatter_freedom) {
  if (!(ratio >= 0 && freedom > 0 && scatter_freedom > 0)) return unknown;
  if (std::isinf(ratio * freedom)) return 0;
  if (std::isinf(scatter_freedom))
    return boost::math::gamma_q(freedom / 2, ratio * freedom / 2, InDoubles());
  return boost::math::ibeta(scatter_freedom / 2, freedom / 2,
                            scatter_freedom / (scatter_freedom + freedom * ratio), InDoubles());
}

double draw_poisson(Random& random, double mean) {
  if (!(mean > 0)) return 0;
  if (mean > 1e12) return std::round(mean + std::sqrt(mean) * random.normal());
  return static_cast<double>(boost::random::poisson_distribution<std::int64_t>(mean)(random));
}

void check_level(double level) {
  if (!(level > 0 && level < 1))
    fail("the level must lie between 0 and 1, as 0.95 does, but is {}", level);
}

}  // namespace talweg
