// A linear model (kernel/lm.hpp) whose Gram matrix is zero above a skyline, as it is when each
// parameter acts on a short stretch of rows. Only what lies under it is stored or factored.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "linalg/vectors.hpp"

namespace talweg::linalg {

class Skyline {
 public:
  /// Makes the triangle of [J r] zero, with room in each column from its top to the diagonal.
  void clear(std::span<const int> tops) {
    tops_.assign(tops.begin(), tops.end());
    origins_.resize(tops.size());
    int count = 0;
    for (int j = 0; j <= size(); ++j) {
      origins_[j] = count - tops[j];
      count += j - tops[j] + 1;
    }
    entries_.assign(count, 0);
  }

  /// For a row that is not below the diagonal.
  double& at(int row, int column) { return entries_[origins_[column] + row]; }

  [[nodiscard]] int size() const { return static_cast<int>(tops_.size()) - 1; }
  [[nodiscard]] double gradient(int i) const { return entries_[origins_.back() + i]; }
  [[nodiscard]] double diagonal(int i) const { return entries_[origins_[i] + i]; }

  double solve(std::span<const double> penalty, std::span<double> step) {
    constexpr double least_pivot = 1e-13;
    factors_.resize(entries_.size());
    for (int j = 0; j < size(); ++j) {
      const double* source = entries_.data() + origins_[j];
      double* column = factor(j);
      const int top = tops_[j];
      if (penalty[j] < 0 || source[j] == 0) {
        std::fill(column + top, column + j + 1, step[j] = 0);
        continue;
      }
      for (int i = top; i < j; ++i)
        column[i] = source[i] - inner(factor(i), column, std::max(top, tops_[i]), i);
      double pivot = source[j] + penalty[j];
      for (int i = top; i < j; ++i) {
        const double entry = column[i];
        column[i] *= factor(i)[i];
        pivot -= entry * column[i];
      }
      column[j] = pivot > least_pivot * source[j] ? 1 / pivot : 0;
      step[j] = -gradient(j) - inner(column, step.data(), top, j);
    }
    for (int j = 0; j < size(); ++j) step[j] *= factor(j)[j];
    for (int j = size() - 1; j > 0; --j) {
      const double* column = factor(j);
      const double along = step[j];
      for (int i = tops_[j]; i < j; ++i) step[i] -= column[i] * along;
    }
    return 1;
  }

  /// After `solve`: an entry of the upper Cholesky factor. A row without a pivot is zero.
  [[nodiscard]] double root(int row, int column) const {
    const double inverse_pivot = factors_[origins_[row] + row];
    if (row < tops_[column] || inverse_pivot == 0) return 0;
    return (row == column ? 1 : factors_[origins_[column] + row]) / std::sqrt(inverse_pivot);
  }

  [[nodiscard]] double decrease(std::span<const double> step) const {
    double rise = 0;
    for (int j = 0; j < size(); ++j) {
      rise += step[j] * (gradient(j) + 0.5 * diagonal(j) * step[j] +
                         inner(entries_.data() + origins_[j], step.data(), tops_[j], j));
    }
    return -2 * rise;
  }

 private:
  double* factor(int column) { return factors_.data() + origins_[column]; }
  static double inner(const double* a, const double* b, int first, int end) {
    return dot({a + first, a + end}, {b + first, b + end});
  }

  std::vector<int> tops_;
  /// Where each column's row 0 would lie. Every column has an entry, so none is negative.
  std::vector<int> origins_;
  std::vector<double> entries_;
  std::vector<double> factors_;
};

}  // namespace talweg::linalg
