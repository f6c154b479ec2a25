// The model's value, and the weighted residual, at each row of a fit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "problem/curve/problem.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// For one thread. The problem must outlive it.
class CurveValues {
 public:
  explicit CurveValues(const FitProblem& problem);

  [[nodiscard]] std::vector<double> at(std::span<const double> point);
  /// The response less the model, times the row's precision. With errors in x it is the row's
  /// distance from the curve.
  [[nodiscard]] std::vector<double> residuals_at(std::span<const double> point);
  /// Writes the model less the response, weighted by the precision and the loss, from row `first`
  /// on. A robust loss gives each row's pull, which outliers on one side do not bias. Only a model
  /// that `is_row_by_row` can leave rows out.
  void loss_residuals(std::span<const double> point, std::size_t first,
                      std::span<double> residuals);

 private:
  void write(std::span<const double> point, std::size_t first, std::span<double> values);

  const FitProblem& problem_;
  std::vector<double> slots_;
  std::vector<const double*> columns_;
  std::optional<Evaluator> evaluator_;
};

/// The one scatter of some problems at their solutions. `rank` counts the parameters fitted.
[[nodiscard]] Dispersion measure_scatter(std::span<const FitProblem> problems,
                                         std::span<const squares::Solution> solutions,
                                         std::size_t rank);

}  // namespace talweg
