// The product of two dense matrices.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"

namespace talweg::linalg {

/// Stored by rows, or by columns if `transposed`.
struct MatrixView {
  const double* values;
  std::size_t rows;
  std::size_t columns;
  bool transposed = false;
};

/// out = A B, stored by rows. The bits do not depend on `threads`.
void multiply_matrices(MatrixView a, MatrixView b, double* out, int threads);

struct ProductKernels {
  /// B is taken in blocks of this size, which stay in the second cache.
  static constexpr std::size_t block_rows = 128;
  static constexpr std::size_t block_columns = 256;

  /// The rows of the product from `first` up to `end`. `room` holds a block, and is aligned.
  void (*multiply)(const MatrixView& a, const MatrixView& b, std::size_t first, std::size_t end,
                   double* out, double* room);
};
TALWEG_DECLARE_SIMD(ProductKernels, product_kernels)

}  // namespace talweg::linalg
