// Moving parameters that have no slope to follow: a compass search, with steps that halve.
#include "fit/start/jumps.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"

namespace talweg::start {
namespace {

void slide(Candidate& best, Trials& trials, std::size_t i, double step,
           std::span<const char> held) {
  constexpr int most_tries = 100;
  const FitProblem& sample = trials.sample();
  bool responds = true;
  for (int tries = 0; tries < most_tries && responds && !interrupted(); ++tries) {
    responds = false;
    bool moved = false;
    for (const double side : {1, -1}) {
      Candidate trial = best;
      trial.point[i] = std::clamp(best.point[i] + side * step, sample.lower[i], sample.upper[i]);
      trials.project(trial, held);
      moved = trials.is_lower(trial.cost, best.cost, 1e-9);
      responds |= moved || trials.is_lower(best.cost, trial.cost, 1e-9);
      if (!moved) continue;
      best = std::move(trial);
      break;
    }
    if (!moved) step /= 2;
  }
}

}  // namespace

bool slide_jumps(Candidate& candidate, Trials& trials, const Indices& jumps,
                 std::span<const char> held) {
  if (jumps.empty() || !std::isfinite(candidate.cost)) return false;
  const FitProblem& sample = trials.sample();
  double range = 0;
  for (const BoundName& predictor : sample.prepared->predictors) {
    const auto [least, most] = std::ranges::minmax(sample.rows.column(predictor.column));
    range = std::max(range, most - least);
  }
  const double before = candidate.cost;
  for (const std::size_t i : jumps) {
    if (held.empty() || held[i] == 0)
      slide(candidate, trials, i, std::max(range, std::abs(candidate.point[i])) / 5, held);
  }
  return candidate.cost < before;
}

void descend_past_jumps(Candidate& candidate, Trials& trials, const Indices& jumps,
                        std::span<const char> held, std::size_t iterations, double tolerance) {
  trials.descend(candidate, held, iterations, tolerance);
  if (jumps.empty() || !std::isfinite(candidate.cost)) return;
  std::vector<char> still(held.begin(), held.end());
  still.resize(candidate.point.size());
  for (const std::size_t i : jumps) still[i] = 1;
  trials.descend(candidate, still, iterations, tolerance);
}

}  // namespace talweg::start
