// The dense work of a sparse symmetric factorization: eliminating within one frontal matrix.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/simd_target.hpp"

namespace talweg::linalg {

/// How many eigenvalues are negative, and how many are zero to rounding error.
struct Inertia {
  std::size_t negative = 0;
  std::size_t zero = 0;
};

/// A symmetric matrix, of which the lower triangle is stored by columns.
struct Front {
  double* values;
  std::size_t size;
  /// The distance between columns: a whole number of vectors. The rows beyond `size` hold zeros.
  std::size_t stride;
  /// So many of the first columns are, or may become, pivots.
  std::size_t pivots;
  /// The variable that each row stands for.
  std::int32_t* variables;
  /// For each pivot, the diagonal entry of the inverse of D and the entry below that.
  double* inverse;
};

struct FrontKernels {
  /// Pivots are chosen within panels of this many columns.
  static constexpr std::size_t panel = 32;

  std::size_t lanes;
  /// Turns the first columns into those of L, with zeros from the diagonal up, and the others into
  /// the Schur complement. A pivot must be `threshold` times the rest of its column; those that are
  /// not come first in the complement. Returns the number taken. `room` holds two panels.
  std::size_t (*eliminate)(const Front& front, double threshold, double* room, Inertia& inertia);
  /// x = inverse(L D) x, and x = inverse(L') x, for the front's columns. `room` holds one column.
  void (*forward)(const Front& front, double* x, double* room);
  void (*backward)(const Front& front, double* x, double* room);
};
TALWEG_DECLARE_SIMD(FrontKernels, front_kernels)

}  // namespace talweg::linalg
