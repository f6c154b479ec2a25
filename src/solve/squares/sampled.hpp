// Fewer passes over long data. A sample of the rows takes the descent to within its own errors of
// the minimum. From there the answer depends on the gradient alone, and JᵀJ only shapes the steps,
// so it too comes from the sample. One exact JᵀJ serves the last step, the verdict and the errors.
#pragma once

#include <optional>
#include <span>

#include "solve/squares/problem.hpp"

namespace talweg::squares {

/// A sound minimum of all the rows, to the tolerance of the settings. Nothing if the problem is too
/// short to gain, cannot be sampled, or has anything that its sample does not show.
[[nodiscard]] std::optional<Solution> solve_by_sample(const Problem& problem,
                                                      std::span<const double> start,
                                                      const Settings& settings);

}  // namespace talweg::squares
