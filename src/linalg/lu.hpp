// Gaussian elimination with partial pivoting. It passes over zeros, so a banded or sparse system
// costs little more than reading its matrix; on a full one it is as fast as Eigen's.
#pragma once

#include "linalg/dense.hpp"

namespace talweg::linalg {

class Lu {
 public:
  /// Fails if the matrix is not square, or a pivot is below `least_pivot`.
  [[nodiscard]] bool factor(const Matrix& a, double least_pivot) {
    if (a.rows != a.columns) return false;
    factors_ = a;
    swaps_.resize(a.rows);
    for (std::size_t k = 0; k < a.rows; ++k) {
      std::size_t best = k;
      for (std::size_t j = k + 1; j < a.rows; ++j) {
        if (std::abs(factors_(j, k)) > std::abs(factors_(best, k))) best = j;
      }
      if (!(std::abs(factors_(best, k)) > least_pivot)) return false;
      swaps_[k] = best;
      if (best != k) std::ranges::swap_ranges(factors_[k], factors_[best]);
      const In pivot_row = factors_[k].subspan(k + 1);
      for (std::size_t j = k + 1; j < a.rows; ++j) {
        if (factors_(j, k) == 0) continue;
        const Out row = factors_[j].subspan(k + 1);
        move_along(row, -(factors_(j, k) /= factors_(k, k)), pivot_row, row);
      }
    }
    return true;
  }

  /// x = inverse(A) x
  void solve(Out x) const {
    for (std::size_t k = 0; k < x.size(); ++k) {
      std::swap(x[k], x[swaps_[k]]);
      x[k] -= dot(factors_[k].first(k), x.first(k));
    }
    for (std::size_t k = x.size(); k-- > 0;)
      x[k] = (x[k] - dot(factors_[k].subspan(k + 1), x.subspan(k + 1))) / factors_(k, k);
  }

  /// The determinant's sign, and the logarithm of its size.
  [[nodiscard]] std::pair<double, double> log_determinant() const {
    double sign = 1;
    double logarithm = 0;
    for (std::size_t k = 0; k < swaps_.size(); ++k) {
      if ((factors_(k, k) < 0) != (swaps_[k] != k)) sign = -sign;
      logarithm += std::log(std::abs(factors_(k, k)));
    }
    return {sign, logarithm};
  }

 private:
  Matrix factors_;
  Indices swaps_;
};

}  // namespace talweg::linalg
