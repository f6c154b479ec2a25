// The minimum of one block under noise for which starts are found by plain least squares.
#pragma once

#include "fit/search/local.hpp"

namespace talweg {

/// For counts, successes, events, errors in x and correlated rows.
[[nodiscard]] Found fit_from_twins(const FitProblem& problem, const FitOptions& options);

}  // namespace talweg
