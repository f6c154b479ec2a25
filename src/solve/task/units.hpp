// A task in units that suit its variables. The sparse solver measures all variables by one length,
// so it needs them to be of like size.
#pragma once

#include <functional>

#include "solve/task/task.hpp"

namespace talweg::descent {

/// A power of two for each variable; or nothing, unless the sizes of the starts differ widely and
/// account for most of the differences among each function's slopes.
[[nodiscard]] Vector natural_units(const Task& task, In start);

/// Calls `solve` on the task in those units, and gives its outcome and progress the task's own.
[[nodiscard]] std::optional<Outcome> solve_in_units(
    const Task& task, In start, In units, Progress& progress,
    const std::function<std::optional<Outcome>(const Task&, In)>& solve);

}  // namespace talweg::descent
