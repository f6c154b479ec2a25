// From a solution to a result: errors, goodness of fit, the verdict in words, and warnings.
#pragma once

#include "fit/strategy.hpp"

namespace talweg {

[[nodiscard]] FitResult summarize(const FitProblem& problem, const Found& found);

}  // namespace talweg
