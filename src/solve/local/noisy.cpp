// Finding the minimum of an objective that is too noisy for differences.
#include "solve/optimality/noisy.hpp"

#include <numeric>

#include "solve/driver/driver.hpp"
#include "solve/local/local.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// The search for a feasible point may overshoot an inequality, so the way back is bisected.
Vector nearest_feasible(const Task& task, In x) {
  constexpr int halvings = 30;
  Vector inside = least_violation(task, x, x).point.x;
  Vector outside(x.begin(), x.end());
  Vector middle(x.size());
  for (int round = 0; round < halvings && inside != outside; ++round) {
    for (std::size_t i = 0; i < x.size(); ++i) middle[i] = std::midpoint(inside[i], outside[i]);
    (violation_at(task, middle) == 0 ? inside : outside) = middle;
  }
  return inside;
}

// A stiff penalty makes a valley too narrow to follow in noise. So the method of multipliers ends
// early, and its answer is moved onto the constraints, which takes no value of the objective.
Outcome by_soft_penalties(const Task& task, In start, const Settings& settings,
                          Progress& progress) {
  constexpr double accuracy = 1e-3;
  Outcome outcome = augmented_lagrangian(task, start, settings, accuracy, progress);
  if (outcome.status == Status::unbounded || progress.stopped()) return outcome;
  Point point{nearest_feasible(task, outcome.point.x)};
  point.value = task.objective.value(point.x);
  point.violation = violation_at(task, point.x);
  outcome.point = std::move(point);
  return outcome;
}

}  // namespace

// Under constraints, an answer stands once a fresh run from it ends at the same value.
Outcome minimize_in_noise(const Task& task, In start, Settings settings, Progress& progress) {
  constexpr int most_runs = 5;
  constexpr double widest = 1e-2;
  constexpr double same_value = 5;  // In deviations of the noise.
  settings.method = Method::quadratic;
  settings.named = true;
  if (!task.constrained()) return descend(task, start, settings, progress);
  // The first penalty comes from a gradient, whose steps must be wide enough for the noise.
  const double noise = task.objective.noise;
  task.objective.precision =
      std::clamp(noise / magnitude(task.objective.value(start)), coarsest_precision, widest);
  Outcome best = by_soft_penalties(task, start, settings, progress);
  for (int run = 1; run < most_runs; ++run) {
    if (best.status == Status::unbounded || settings.must_stop(progress)) return best;
    Outcome next = by_soft_penalties(task, best.point.x, settings, progress);
    const bool agree = std::abs(next.point.value - best.point.value) <= same_value * noise &&
                       std::max(next.point.violation, best.point.violation) <= rough_feasibility;
    if (better(next.point, best.point)) std::swap(best, next);
    if (!agree || !(best.converged() || next.converged())) continue;
    best.end(Status::converged, as_good_as_noise_allows(noise));
    return best;
  }
  best.end(best.point.violation <= rough_feasibility ? Status::stalled : Status::infeasible);
  return best;
}

}  // namespace talweg::descent
