// Starts for a robust fit that hold with up to half of the rows wrong, clustered or not.
#pragma once

#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

struct RobustStarts {
  std::vector<std::vector<double>> points;
  /// The standard deviation of the weighted residuals of the best, outliers aside.
  double deviation = unknown;
  /// Whether least squares had to give up the user's start.
  bool restarted = false;
  /// Only its counts of iterations and evaluations are set.
  squares::Solution effort;
};

[[nodiscard]] RobustStarts high_breakdown_starts(const FitProblem& problem,
                                                 const FitOptions& options);

}  // namespace talweg
