// Fitting under a loss that gives way to outliers.
#pragma once

#include "fit/search/strategy.hpp"

namespace talweg {

[[nodiscard]] constexpr bool is_robust(Loss loss) {
  return loss != Loss::squares && loss != Loss::poisson;
}

/// Whether far outliers lose their pull, so that the loss can have minima that fit only a few rows.
[[nodiscard]] constexpr bool redescends(Loss loss) {
  return is_robust(loss) && loss != Loss::huber && loss != Loss::soft_l1;
}

/// Sets the problem's scale, if it has none.
[[nodiscard]] Found fit_robustly(FitProblem& problem, const FitOptions& options);

/// The size of a weighted residual that is only rounding.
[[nodiscard]] double least_deviation(const FitProblem& problem);

/// A generous limit on the squared norm of the weighted responses, were there no huge outliers.
[[nodiscard]] double usual_squares(const FitProblem& problem);

/// Keeps huge outliers out of the problem's measure of its own rounding error.
void discount_outliers(FitProblem& problem);

}  // namespace talweg
