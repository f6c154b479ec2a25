// Minima at which no multipliers exist, as in a cusp between two constraints or under x^2 <= 0.
#pragma once

#include <functional>

#include "solve/task/task.hpp"

namespace talweg::descent {

using RelaxedSolver = std::function<Outcome(const Task& task, In start)>;

/// Widens the constraints' limits a little, which makes the minimum an ordinary one, and follows it
/// as they close again. Returns `stalled`, the outcome of the task as it stands, if that fails.
[[nodiscard]] Outcome minimize_relaxed(const Task& task, Outcome stalled, In start,
                                       const RelaxedSolver& solve);

}  // namespace talweg::descent
