// Starting values for a model with differential equations.
#pragma once

#include "start/starts.hpp"

namespace talweg::start {

/// `find_starts`, for such a model.
[[nodiscard]] std::vector<std::vector<double>> find_trajectory_starts(
    const FitProblem& problem, const SearchSettings& settings);

}  // namespace talweg::start
