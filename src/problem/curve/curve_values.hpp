// The model's value, and the weighted residual, at each row of a fit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "problem/curve/misfit.hpp"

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

using start::precision_at;

}  // namespace talweg
