// Minimizing under degenerate constraints, by relaxing them. The relaxed minimum nears the true one
// as some power of the slack. So with the slack cut by a constant factor its moves form a geometric
// series, whose sum is the answer (Aitken).
#include "solve/local/local.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// How much each constraint changes as the variables move by a hundredth of their lengths.
Vector spreads_around(const Task& task, Vector x, In lengths) {
  Vector here(task.limits.size());
  Vector there = here;
  Vector spreads = here;
  task.constraints->values(x, here);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double own = x[i];
    x[i] += (excess(own + 0.01 * lengths[i], task.box[i]) > 0 ? -0.01 : 0.01) * lengths[i];
    task.box.clamp(x);
    task.constraints->values(x, there);
    x[i] = own;
    subtract(there, here, there);
    zero_if_not_finite(there);
    for (std::size_t j = 0; j < there.size(); ++j) spreads[j] += std::abs(there[j]);
  }
  return spreads;
}

// Whether the step from a relaxed minimum to the extrapolated one all but removes each breach.
// From a far start the slack is vast, so what is left must also be slight beside the terms there.
bool removes_violation(const Task& task, In relaxed, In limit) {
  DenseLinearization before;
  DenseLinearization after;
  if (!before.update(task, relaxed) || !after.update(task, limit)) return false;
  for (std::size_t j = 0; j < task.limits.size(); ++j) {
    constexpr double slight = 1e-3;
    const double terms = after.size(j, limit);
    const double breach = std::abs(excess(before.values[j], task.limits[j]));
    const double allowed = slight * std::min(breach, terms) + rounding_in(terms);
    if (std::abs(excess(after.values[j], task.limits[j])) > allowed) return false;
  }
  return true;
}

// The sum of each variable's series, where its last two moves shrink; elsewhere x itself.
Vector extrapolated(In x, In move, In move_before) {
  Vector limit(x.begin(), x.end());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double ratio = move[i] / move_before[i];
    if (ratio > 0 && ratio < 0.7) limit[i] += move[i] * ratio / (1 - ratio);
    if (std::abs(limit[i]) < 1e-6 * std::abs(x[i])) limit[i] = 0;
  }
  return limit;
}

}  // namespace

Outcome minimize_relaxed(const Task& task, Outcome stalled, In start,
                         const std::function<Outcome(const Task&, In)>& solve) {
  const std::size_t size = start.size();
  Vector lengths(size);
  for (std::size_t i = 0; i < size; ++i) {
    const double typical = std::min(magnitude(start[i]), 1.0);
    const double own = std::abs(stalled.point.x[i]);
    lengths[i] = own < 1e-3 * typical ? typical : own;
  }
  const Vector spreads = spreads_around(task, stalled.point.x, lengths);
  std::vector<Interval> limits(spreads.size());
  Task relaxed = task;
  relaxed.limits = limits;

  Vector x = stalled.point.x;
  Vector move(size);
  Vector limit(size, infinity);
  Vector multipliers;
  for (int stage = 0; stage < 16; ++stage) {
    const double slack = std::pow(0.01, stage + 1);
    for (std::size_t j = 0; j < limits.size(); ++j) {
      limits[j] = {task.limits[j].lower - slack * spreads[j],
                   task.limits[j].upper + slack * spreads[j]};
    }
    Outcome outcome = solve(relaxed, x);
    if (!outcome.converged()) break;
    const Vector move_before = move;
    subtract(outcome.point.x, x, move);
    x = outcome.point.x;
    Vector change = std::exchange(limit, extrapolated(x, move, move_before));
    task.box.clamp(limit);
    subtract(limit, change, change);
    const Vector before = std::exchange(multipliers, outcome.multipliers);
    Vector sizes = lengths;
    for (std::size_t i = 0; i < size; ++i) sizes[i] = std::min(lengths[i], 1e4 * std::abs(x[i]));
    if (relative_size(change, sizes) > default_tolerance || !removes_violation(task, x, limit))
      continue;

    outcome.point = {limit};
    task.evaluate(outcome.point);
    if (!std::isfinite(outcome.point.value)) break;
    for (std::size_t j = 0; j < std::min(before.size(), multipliers.size()); ++j) {
      if (std::abs(multipliers[j]) > 2 * std::abs(before[j])) outcome.multipliers[j] = unknown;
    }
    outcome.end(Status::converged);
    return outcome;
  }
  return stalled;
}

}  // namespace talweg::descent
