// A linear model (kernel/lm.hpp) whose Gram matrix is zero above a skyline, as it is when each
// parameter acts on a short stretch of rows. The factors keep those zeros, so a solve costs little
// more than the size of the matrix.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "kernel/lm.hpp"

namespace talweg::peak_search {

struct SkylineModel : GramModel<double, int, double*> {
  double solve(std::span<const double> penalty, std::span<double> step) {
    std::vector<int> tops(count);
    for (int j = 0; j < count; ++j) {
      const double* source = gram + packed(0, j);
      double* column = work + packed(0, j);
      const bool held = penalty[j] < 0 || source[j] == 0;
      int& top = tops[j] = held ? j : 0;
      while (top < j && source[top] == 0) ++top;
      for (int i = top; i < j; ++i)
        column[i] = source[i] - inner(work + packed(0, i), column, std::max(top, tops[i]), i);
      double pivot = source[j] + penalty[j];
      for (int i = top; i < j; ++i) {
        const double entry = column[i];
        column[i] *= work[packed(i, i)];
        pivot -= entry * column[i];
      }
      column[j] = !held && pivot > least_pivot * source[j] ? 1 / pivot : 0;
      step[j] = -gradient(j) - inner(column, step.data(), top, j);
    }
    for (int j = 0; j < count; ++j) step[j] *= work[packed(j, j)];
    for (int j = count - 1; j > 0; --j) {
      for (int i = tops[j]; i < j; ++i) step[i] -= work[packed(i, j)] * step[j];
    }
    return 1;
  }

 private:
  static double inner(const double* a, const double* b, int first, int end) {
    return std::transform_reduce(a + first, a + end, b + first, 0.0);
  }
};

}  // namespace talweg::peak_search
