// Starting values, found from the data.
#pragma once

#include <vector>

#include "start/search.hpp"

namespace talweg::start {

/// For a least-squares problem: points inside the bounds, best first,
/// each near a minimum. Empty if the model was never finite. `settings.all_rows` is filled in.
[[nodiscard]] std::vector<std::vector<double>> find_starts(const FitProblem& problem,
                                                           SearchSettings settings);

}  // namespace talweg::start
