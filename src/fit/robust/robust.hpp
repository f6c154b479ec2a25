// Fitting under a loss that gives way to outliers.
#pragma once

#include "fit/strategy.hpp"

namespace talweg {

[[nodiscard]] constexpr bool is_robust(Loss loss) {
  return loss != Loss::squares && loss != Loss::poisson;
}

/// Sets the problem's scale, if it has none.
[[nodiscard]] Found fit_robustly(FitProblem& problem, const FitOptions& options);

/// The size of a weighted residual that is only rounding.
[[nodiscard]] double least_deviation(const FitProblem& problem);

/// Keeps huge outliers out of the problem's measure of its own rounding error.
void discount_outliers(FitProblem& problem);

}  // namespace talweg
