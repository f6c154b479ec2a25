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

inline constexpr const char* never_reached =
    "The objective levels off as some variables grow without end, so no point on this path is an "
    "optimum. Try another start, or add bounds or a penalty.";

/// The sentence for a status, with what to try.
[[nodiscard]] std::string advice(Status status);

}  // namespace talweg::descent
