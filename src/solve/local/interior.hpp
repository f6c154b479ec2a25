// Running the interior-point method, where a task allows it.
#pragma once

#include "solve/task/task.hpp"

namespace talweg::descent {

/// Nothing, if the task has no second derivatives or its factor would be too large. If the settings
/// name the method, that is an InputError.
[[nodiscard]] std::optional<Outcome> by_interior_point(const Task& task, In start,
                                                       Settings settings, Progress& progress);

}  // namespace talweg::descent
