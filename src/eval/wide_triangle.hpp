// A packed triangle that the functions of kernel/triangle.hpp work on with vector code. Zeros at
// the top of a column cost nothing, so a banded matrix is factored in time that grows with its
// size.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"

namespace talweg {

struct TriangleLoops {
  void (*eliminate_column)(double* triangle, std::size_t j);
  void (*add_column)(double* triangle, std::size_t k, double multiple, std::size_t j);
};
TALWEG_DECLARE_SIMD(TriangleLoops, triangle_loops)

struct WideTriangle {
  /// With fewer columns, plain loops are quicker.
  static constexpr int fewest_columns = 17;

  double& operator[](int index) const { return entries[index]; }

  double* entries;
};

inline void eliminate_column(WideTriangle a, int j) {
  triangle_loops().eliminate_column(a.entries, j);
}

inline void add_column(WideTriangle a, int k, double multiple, int j) {
  if (multiple != 0) triangle_loops().add_column(a.entries, k, multiple, j);
}

}  // namespace talweg
