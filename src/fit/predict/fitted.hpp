// Using a finished fit.
#pragma once

#include <span>
#include <vector>

#include "problem/curve/prepared.hpp"

namespace talweg {

/// The values of the prepared model's slots.
[[nodiscard]] std::vector<double> slots_of(const FitResult& result);

/// The fitted model at some rows. `columns` are indexed as in the data that was fitted.
[[nodiscard]] std::vector<double> fitted_curve(const FitResult& result,
                                               std::span<const double* const> columns,
                                               std::size_t rows);

/// The same for another node of the prepared model.
[[nodiscard]] std::vector<double> curve_at(const FitResult& result, NodeId curve,
                                           std::span<const double* const> columns,
                                           std::size_t rows);

/// The columns that a prediction read from `data`, and then "fit", "error" and the bands.
[[nodiscard]] Table prediction_table(const FitResult& result, const Data& data, double level);

/// A row for each one fitted: the predictors, the response, "fit", "residual", "lower", "upper",
/// "prediction_lower" and "prediction_upper"; "sigma" or "weight" if it had them; for a robust loss
/// "outlier", which is 0 or 1; and for a fit with groups, last, the text column "group".
[[nodiscard]] Table curve_table(const Model& model, const Data& data, const FitOptions& options,
                                const FitResult& result);
[[nodiscard]] Table curve_table(const Model& model, std::span<const Data> sets,
                                const FitOptions& options, const FitResult& result);

}  // namespace talweg
