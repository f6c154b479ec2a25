// How far the rows scatter about a fit, and so how large its errors are.
#pragma once

#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

struct Dispersion {
  /// The standard deviation of a weighted residual.
  double deviation = 1;
  /// The covariance is this times the inverse of JᵀJ.
  double variance = 1;
  /// How much the objective rises when a parameter is moved by its standard error.
  double cost_unit = 1;
  /// Of `deviation`: infinite where it is known beforehand.
  double freedom = infinity;
  /// Under a robust loss: the deviation that the rows show, whatever sigma says.
  double observed = unknown;
};

/// Whether the residuals' scale is known, so that errors are not rescaled by the scatter.
[[nodiscard]] inline bool has_absolute_errors(const PreparedModel& prepared) {
  return prepared.sigma || prepared.loss == Loss::poisson;
}

/// Of one fit, or of several that have the same scatter. `rank` counts the parameters fitted.
[[nodiscard]] Dispersion measure_scatter(std::span<const FitProblem> problems,
                                         std::span<const squares::Solution> solutions,
                                         std::size_t rank);

[[nodiscard]] std::vector<Outlier> find_outliers(const FitProblem& problem,
                                                 std::span<const double> point,
                                                 const Dispersion& scatter);

}  // namespace talweg
