// The inner loops of Cholesky's method, for long columns.
#include "eval/simd/lanes.hpp"
#include "eval/wide_triangle.hpp"
#include "kernel/triangle.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

// Several entries at a time share their loads, and do not wait for one another until the end.
void eliminate(double* triangle, std::size_t j) {
  constexpr std::size_t group = lane_count > 4 ? lane_count : 4;
  double* column = triangle + triangle_size(j);
  std::size_t top = 0;
  while (top < j && column[top] == 0) ++top;
  for (std::size_t first = top; first < j; first += group) {
    const double* earlier[group];
    Lanes sums[group];
    for (std::size_t m = 0; m < group; ++m) {
      earlier[m] = triangle + triangle_size(first + m < j ? first + m : j);
      sums[m] = Lanes(0);
    }
    for (std::size_t k = top; k < first; k += lane_count) {
      const Lanes known = Lanes::load_unaligned(column + k);
#pragma GCC unroll 8
      for (std::size_t m = 0; m < group; ++m)
        sums[m] = fma(Lanes::load_unaligned(earlier[m] + k), known, sums[m]);
    }
    for (std::size_t m = 0; m < group && first + m < j; ++m) {
      double entry = column[first + m] - sums[m].sum();
      for (std::size_t k = first; k < first + m; ++k) entry -= earlier[m][k] * column[k];
      column[first + m] = entry;
    }
  }
}

void add_multiple(double* triangle, std::size_t k, double multiple, std::size_t j) {
  const double* source = triangle + triangle_size(k);
  double* target = triangle + triangle_size(j);
  std::size_t i = 0;
  for (; i + lane_count <= k; i += lane_count) {
    const Lanes sum =
        fma(Lanes::load_unaligned(source + i), Lanes(multiple), Lanes::load_unaligned(target + i));
    sum.store_unaligned(target + i);
  }
  for (; i < k; ++i) target[i] += source[i] * multiple;
}

}  // namespace

const TriangleLoops& triangle_loops() {
  static constexpr TriangleLoops table = {eliminate, add_multiple};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
