// The model's value, and the weighted residual, at each row of a fit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "problem/curve/misfit.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// For one thread. The problem must outlive it.
class CurveValues {
 public:
  explicit CurveValues(const FitProblem& problem);
  CurveValues(const CurveValues&) = delete;
  CurveValues& operator=(const CurveValues&) = delete;

  [[nodiscard]] std::vector<double> at(std::span<const double> point);
  /// The response less the model, times the row's precision.
  [[nodiscard]] std::vector<double> residuals_at(std::span<const double> point);

 private:
  const FitProblem& problem_;
  Program program_;
  std::optional<Evaluator> evaluator_;
};

/// The one scatter of some problems at their solutions. `rank` counts the parameters fitted.
[[nodiscard]] Dispersion measure_scatter(std::span<const FitProblem> problems,
                                         std::span<const squares::Solution> solutions,
                                         std::size_t rank);

}  // namespace talweg
