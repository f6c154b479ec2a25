// Linear least squares within bounds.
#pragma once

#include "linalg/dense.hpp"

namespace talweg::linalg {

struct BoundedSolution {
  /// Each variable that a bound holds lies exactly on it.
  Vector x;
  /// The norm of A x - b.
  double residual = 0;
  std::size_t iterations = 0;
  bool converged = false;
};

/// The least |A x - b| for `lower` ≤ x ≤ `upper`. `columns` holds a column of A in each row. The
/// columns that end up free are independent, whatever the rank of A.
[[nodiscard]] BoundedSolution solve_bounded_squares(Matrix columns, In target, In lower, In upper,
                                                    std::size_t max_iterations);

}  // namespace talweg::linalg
