// Convex quadratic programs: the least of slope'p + p'Bp/2, with each row of A p between limits.
#pragma once

#include <optional>

#include "linalg/dense.hpp"
#include "solve/task/box.hpp"

namespace talweg::descent {

struct LinearLimits {
  /// Of unit length, or zero.
  Matrix rows;
  std::vector<Interval> limits;
};

struct QuadraticSolution {
  Vector step;
  /// slope + B step + A' multipliers = 0: positive at an upper limit, negative at a lower one.
  Vector multipliers;
};

/// `factor` is the Cholesky factor of B. Returns nothing if the limits contradict each other.
[[nodiscard]] std::optional<QuadraticSolution> solve_quadratic(const Matrix& factor, In slope,
                                                               const LinearLimits& constraints);

}  // namespace talweg::descent
