// What the predictors of a finished fit show: their range, and rows that repeat them.
#pragma once

#include "problem/curve/finished.hpp"

namespace talweg {

/// Sets `fitted_range` in the result or each of its groups, and `lack_of_fit` in the result.
void examine_predictors(const FinishedFit& fit, FitResult& result);

}  // namespace talweg
