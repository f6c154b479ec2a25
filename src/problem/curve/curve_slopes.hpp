// The model's derivatives and its value, stored for each row and not weighted.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "problem/curve/problem.hpp"

namespace talweg {

/// Writes the derivative by each free parameter, and then the curve, as columns.
[[nodiscard]] Program compile_slopes(PreparedModel& prepared);

/// For one thread, and for correlated rows or events. The problem must outlive it.
class CurveSlopes {
 public:
  explicit CurveSlopes(const FitProblem& problem);

  /// Fills the table, one column after another. `columns` stand for those of the problem's rows.
  /// With Fold::qr, any differences are central.
  void write(std::span<const double> point, std::span<const double* const> columns, Fold kind,
             std::span<double> table);

  [[nodiscard]] bool takes_differences() const;

 private:
  const FitProblem& problem_;
  std::vector<double> slots_;
  std::vector<double*> starts_;
  std::optional<Evaluator> evaluator_;
};

/// The residuals of rows that have a covariance matrix.
[[nodiscard]] std::unique_ptr<squares::Residuals> make_correlated_residuals(
    const FitProblem& problem);

}  // namespace talweg
