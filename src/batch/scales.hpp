// Fits under a robust loss that was given no scale. Each takes its own from its residuals, and is
// solved again with that, as in Huber's iteration (1981, section 7.8).
#pragma once

#include <span>
#include <vector>

#include "batch/gather.hpp"
#include "eval/evaluator.hpp"

namespace talweg::batch {

/// For one thread.
class ScaledSolver {
 public:
  explicit ScaledSolver(const Plan& plan) : plan_(plan), curve_(plan.prepared->curve_values) {}

  /// As BlockSolver::solve, for the gatherer's block, whose slots it gives the scales. A fit whose
  /// scale has not settled is doubtful.
  std::span<const double> solve(BlockSolver& solver, FitBlock& block, Gatherer& gatherer);

 private:
  [[nodiscard]] double scale_at(const FitBlock& block, std::size_t place, Gatherer& gatherer);

  const Plan& plan_;
  Evaluator curve_;
  std::vector<double> slots_ = plan_.slots;
  std::vector<double> residuals_;
  std::vector<double> records_;
};

}  // namespace talweg::batch
