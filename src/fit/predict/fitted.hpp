// The tables of a finished fit: at new rows, and at those that were fitted.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "fit/predict/predictor.hpp"
#include "problem/curve/responses.hpp"

namespace talweg {

using VisitRows = std::function<void(const FitResult& fit, std::vector<std::size_t> rows)>;

/// Visits each group that the data name, with its rows; or the result, if it has no groups.
void for_each_fit(const FitResult& result, const Data& data, const VisitRows& visit);

/// A warning if any fit that would predict these rows did not converge, and otherwise nothing.
[[nodiscard]] std::string failure_behind(const FitResult& result, const Data& data);

/// The columns that a prediction read from `data`, and then "fit", "error" and the bands.
[[nodiscard]] Table prediction_table(const FitResult& result, const Data& data, double level);

/// In unknowns.cpp. The columns of `data`, and then what was read off the curve for them.
[[nodiscard]] Table inverse_table(const FitResult& result, const Data& data,
                                  InversePredictions found);

/// The rows that one group was fitted to. What the fit lacks is empty.
struct FittedRows {
  const FitResult* result = nullptr;
  std::vector<Column> predictors;
  std::vector<double> response;
  Bands bands;
  std::vector<double> residual;
  std::vector<double> sigma;
  /// For successes it is the trials, and for events the width of a bin.
  std::vector<double> weight;
  std::vector<double> sigma_x;
  /// 0 or 1, under a robust loss.
  std::vector<double> outlier;
};

/// For each of the result's groups, or for the result itself if it has none.
[[nodiscard]] std::vector<FittedRows> rows_by_group(const Model& model, std::span<const Data> sets,
                                                    const FitOptions& options,
                                                    const FitResult& result);

/// The same rows as one table. For a fit with groups, its last column is the text "group".
[[nodiscard]] Table curve_table(const Model& model, const Data& data, const FitOptions& options,
                                const FitResult& result);
[[nodiscard]] Table curve_table(const Model& model, std::span<const Data> sets,
                                const FitOptions& options, const FitResult& result);

}  // namespace talweg
