// The product of two dense matrices: the thin cases, and the division between threads.
#include "linalg/product.hpp"

#include <algorithm>
#include <cassert>
#include <memory>

#include "core/threads.hpp"
#include "linalg/vectors.hpp"

namespace talweg::linalg {
namespace {

void times_vector(MatrixView a, const double* x, double* out) {
  if (!a.transposed) return vector_kernels().times(a.values, a.rows, a.columns, x, out);
  std::fill_n(out, a.rows, 0);
  for (std::size_t k = 0; k < a.columns; ++k)
    vector_kernels().move_along(out, x[k], a.values + k * a.rows, out, a.rows);
}

}  // namespace

void multiply_matrices(MatrixView a, MatrixView b, double* out, int threads) {
  assert(a.columns == b.rows);
  if (b.columns == 1) return times_vector(a, b.values, out);
  if (a.rows == 1) return times_vector({b.values, b.columns, b.rows, !b.transposed}, a.values, out);
  // Each task packs all of B, so it needs enough rows to repay that.
  constexpr std::size_t fewest_rows = 48;
  constexpr std::size_t fewest_multiplications = 2'000'000;
  const std::size_t worth =
      std::min(a.rows / fewest_rows, a.rows * a.columns * b.columns / fewest_multiplications);
  const std::size_t tasks = std::clamp<std::size_t>(worth, 1, worker_count(threads));
  struct alignas(64) Block {
    double values[ProductKernels::block_rows * ProductKernels::block_columns];
  };
  parallel_for(tasks, threads, [&](std::size_t task, std::size_t /*worker*/) {
    thread_local const auto room = std::make_unique_for_overwrite<Block>();
    product_kernels().multiply(a, b, a.rows * task / tasks, a.rows * (task + 1) / tasks, out,
                               room->values);
  });
}

}  // namespace talweg::linalg
