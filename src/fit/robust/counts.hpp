// Fitting counts by their Poisson likelihood.
#pragma once

#include "fit/strategy.hpp"

namespace talweg {

[[nodiscard]] Found fit_counts(const FitProblem& problem, const FitOptions& options);

}  // namespace talweg
