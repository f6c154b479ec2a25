// Moving parameters that have no slope to follow: a compass search, with steps that halve.
#include "start/jumps.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/interrupt.hpp"

namespace talweg::start {
namespace {

/// Parameters that move together, each with its sign.
using Move = std::vector<std::pair<std::size_t, double>>;

void slide(Candidate& best, Trials& trials, const Move& move, double step) {
  constexpr int most_tries = 100;
  const FitProblem& sample = trials.sample();
  bool responds = true;
  for (int tries = 0; tries < most_tries && responds && !interrupted(); ++tries) {
    responds = false;
    bool moved = false;
    for (const double side : {1, -1}) {
      Candidate trial = best;
      for (const auto& [i, sign] : move)
        trial.point[i] =
            std::clamp(best.point[i] + sign * side * step, sample.lower[i], sample.upper[i]);
      trials.project(trial, {});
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

bool slide_jumps(Candidate& candidate, Trials& trials, const Indices& jumps) {
  if (jumps.empty() || !std::isfinite(candidate.cost)) return false;
  const FitProblem& sample = trials.sample();
  double range = 0;
  for (const BoundName& predictor : sample.prepared->predictors) {
    const auto [least, most] = std::ranges::minmax(sample.rows.column(predictor.column));
    range = std::max(range, most - least);
  }
  const double before = candidate.cost;
  for (std::size_t k = 0; k < jumps.size(); ++k) {
    const std::size_t i = jumps[k];
    slide(candidate, trials, {{i, 1}}, std::max(range, std::abs(candidate.point[i])) / 5);
    if (k == 0) continue;
    // Of a centre and a width, it takes both to move just one edge.
    for (const double sign : {1, -1})
      slide(candidate, trials, {{jumps[k - 1], 1}, {i, sign}}, range / 10);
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
