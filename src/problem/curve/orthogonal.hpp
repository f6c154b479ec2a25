// Errors in x, by orthogonal distance regression (Boggs, Byrd and Schnabel, 1987).
//
// A row costs the least of ((f(x + δ) - y)/σy)² + (δ/σx)² over its own δ. At that nearest point,
// where the slope is g, the cost and its gradient are those of an ordinary row at x + δ, with the
// response y + g·δ and the variance σy² + g²·σx². So the δ never reach the solver, and the time is
// linear in the rows.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "problem/curve/problem.hpp"

namespace talweg {

/// Compiles `nearest_guess`, a first guess at each row's nearest point, and `nearest_step`.
void compile_nearest_points(PreparedModel& prepared);

/// For one thread. The problem must outlive it.
class NearestPoints {
 public:
  /// The tolerance is on the squares of the last steps, as a share of the cost. The error that is
  /// left is of that size in the gradient, and of its square in the cost.
  explicit NearestPoints(const FitProblem& problem, double tolerance = 1e-8);

  /// Finds the nearest points of the curve, and returns the ordinary rows there. They are always
  /// the same object, and last as long as this does.
  const FitProblem& at(std::span<const double> point, bool from_memory = false);
  [[nodiscard]] const FitProblem& rows() const { return ordinary_; }

  /// Keeps the points that were last found, for searches `from_memory` to begin at.
  void remember() { std::swap(shifts_, remembered_); }

 private:
  struct Worker {
    std::optional<Evaluator> guess;
    std::optional<Evaluator> step;
    std::vector<const double*> columns;
    std::vector<double> memory;
  };

  void settle(std::size_t first, std::size_t count, bool from_memory, Worker& worker);
  void guess(std::span<double> trials, Worker& worker) const;
  [[nodiscard]] std::vector<double> misses_by_call(std::span<const double> shifts,
                                                   double offset) const;
  std::array<double, 2> step_by_calls(std::span<const double* const> columns,
                                      std::span<double* const> outputs, std::size_t count) const;

  const FitProblem& problem_;
  double tolerance_;
  FitProblem ordinary_;
  std::vector<double> slots_;
  /// δ/σx, for each row.
  std::vector<double> shifts_;
  std::vector<double> remembered_;
  std::vector<Worker> workers_;
};

[[nodiscard]] std::unique_ptr<squares::Residuals> make_orthogonal_residuals(
    const FitProblem& problem);

}  // namespace talweg
