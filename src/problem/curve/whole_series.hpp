// Models in which a row's value depends on the other rows: what they need of the data.
#pragma once

#include "problem/curve/problem.hpp"

namespace talweg {

/// Refuses a convolution over `rows` of the data whose one predictor does not rise in even steps.
/// Returns those steps, if the model depends on them.
std::optional<SeriesGrid> require_even_series(const PreparedModel& prepared, const Data& data,
                                              std::span<const std::size_t> rows);

/// The model to predict with. Its sums and means stay those of the fitted rows.
[[nodiscard]] std::shared_ptr<const PreparedModel> with_fitted_sums(const FitProblem& problem);

/// Refuses new rows at which the model would not be the one that was fitted.
void require_predictable(const FitResult& result, std::span<const double* const> columns,
                         std::size_t rows);

}  // namespace talweg
