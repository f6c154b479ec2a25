// Models in which a row's value depends on other rows. Such a model holds the series of rows that
// it was fitted along, so that it stays the same model when it is given new ones.
#pragma once

#include "problem/curve/problem.hpp"

namespace talweg {

/// Whether the model can be evaluated on any subset of the rows, in any order.
[[nodiscard]] bool rows_are_separable(const PreparedModel& prepared);

/// One row from each of `count` equal stretches; or all rows, if they are few or not separable.
[[nodiscard]] FitProblem sample_of(const FitProblem& problem, std::size_t count,
                                   std::uint64_t seed);

/// The values of each predictor over the series, or nothing. They are the tables that follow those
/// of the measured curves.
[[nodiscard]] std::span<const std::vector<double>> held_series(const PreparedModel& prepared);

/// An operation across rows needs those that are not fitted too. Where a range, a condition or a
/// missing value left some out, this gives the problem a model that runs over the whole series.
void run_over_series(const Data& data, const FitOptions& options, FitProblem& problem);

/// The curve of such a model, from its `unbroken_curve`: each operation across rows is computed
/// over the held series, and read at the places of the fitted rows.
[[nodiscard]] NodeId curve_at_places(PreparedModel& prepared);

/// The model for a result to keep: the problem's own, or a copy that holds the fitted rows if it
/// takes sums over them.
[[nodiscard]] std::shared_ptr<const PreparedModel> with_fitted_rows(const FitProblem& problem);

/// The curve at `rows` new rows, built in a copy of the model's graph. Its sums are those of the
/// held series, and a running sum along a sole predictor is interpolated from that series. Refuses
/// rows at which the model would not be the one that was fitted.
[[nodiscard]] NodeId frozen_curve(const FitResult& result, std::span<const double* const> columns,
                                  std::size_t rows, Graph& graph);

}  // namespace talweg
