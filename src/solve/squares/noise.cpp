// Measuring the noise of a model that integrates, simulates or rounds.
//
// Differences with steps sized for rounding error are meaningless for such a model. High
// differences of the cost along a short line show its noise, whatever the slope and curvature (Moré
// and Wild, 2011).
#include <cmath>

#include "core/random.hpp"
#include "solve/differences/noise.hpp"
#include "solve/squares/verdict.hpp"

namespace talweg::squares {
namespace {

// The spacing grows until the costs differ, since they may move in coarse steps. A lone jump shows
// on one side at most.
double cost_noise(Iterate& at) {
  Random random(0);
  std::vector<double> direction(at.point.size());
  for (std::size_t i = 0; i < direction.size(); ++i) {
    if (!at.on_bound(i)) direction[i] = random.uniform(0.5, 1) * std::abs(at.point[i]);
  }
  std::vector<double> samples(9);
  const auto sample = [&](double spacing) {
    for (std::size_t k = 0; k < samples.size(); ++k) {
      samples[k] = at.cost_along(direction, static_cast<double>(k + 1) * spacing);
      if (std::isnan(samples[k]) || (k > 0 && samples[k] == samples[k - 1])) return false;
    }
    return true;
  };
  for (const double spacing : {1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2}) {
    if (!sample(spacing)) continue;
    const double ahead = noise_level(samples);
    return sample(-spacing) ? std::min(ahead, noise_level(samples)) : 0;
  }
  return 0;
}

}  // namespace

NoiseFinding check_noise(Iterate& at, const Verdict& verdict) {
  if (at.problem.evaluator.calls_in_fold() == 0 || verdict.finding == Verdict::needs_factor)
    return NoiseFinding::as_thought;
  // Noise looks like a slope, a kink or a plateau. It also swells the Jacobian, and with it the
  // rounding error that excuses a slope.
  const bool excused = at.noise() > 1e-6 * at.variance() && at.cost > 1e-12 * at.first_cost;
  const bool plain =
      verdict.finding == Verdict::minimum && std::ranges::count(verdict.held, 1) == 0;
  if (plain && !excused && at.deviation == 0) return NoiseFinding::as_thought;

  std::vector<double> way_down = at.probed;
  const double noise = cost_noise(at);
  at.probed = std::move(way_down);
  const double explained =
      cost_rounding(at.cost, epsilon * epsilon * at.problem.data_squared, epsilon);
  const double deviation = noise > 100 * explained ? noise / (2 * std::sqrt(at.cost + noise)) : 0;
  if (deviation > 10 * at.deviation || deviation < 0.1 * at.deviation) {
    at.deviation = deviation;
    at.problem.evaluator.expect_noise(deviation);
    return NoiseFinding::revised;
  }
  return excused && at.noise() > 1e4 * std::max(noise, explained) ? NoiseFinding::swollen_jacobian
                                                                  : NoiseFinding::as_thought;
}

}  // namespace talweg::squares
