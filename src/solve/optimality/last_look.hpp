// A look at the true function around an answer, which derivatives cannot give at a kink.
#pragma once

#include "solve/task/task.hpp"

namespace talweg::descent {

/// A clearly lower feasible point close by, with no hill between; empty if none was found.
[[nodiscard]] Vector lower_nearby(const Task& task, const Point& point, In start,
                                  double first_value);

}  // namespace talweg::descent
