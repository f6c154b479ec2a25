// The one loop that runs every local method, and owns stopping and tracing.
#pragma once

#include "solve/task/task.hpp"

namespace talweg::descent {

/// Runs `settings.method` from `start`; under constraints, SQP.
[[nodiscard]] Outcome descend(const Task& task, In start, const Settings& settings,
                              Progress& progress);

/// The same from a point that another solver takes for the answer: the verdict comes first, and
/// steps are taken only if it is not met.
[[nodiscard]] Outcome confirm(const Task& task, In answer, const Settings& settings,
                              Progress& progress);

}  // namespace talweg::descent
