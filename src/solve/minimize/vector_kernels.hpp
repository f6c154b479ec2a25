// The SIMD kernels behind vectors.hpp and L-BFGS.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"

namespace talweg::descent {

/// The steps s and changes of gradient y that L-BFGS remembers.
struct Pairs {
  const double* const* steps;
  const double* const* changes;
  std::size_t count;
  std::size_t size;
};

struct VectorKernels {
  double (*dot)(const double* a, const double* b, std::size_t size);
  void (*move_along)(const double* x, double factor, const double* direction, double* out,
                     std::size_t size);
  /// For each pair, the four products s.a, y.a, s.b and y.b.
  void (*project)(const Pairs& pairs, const double* a, const double* b, double* products);
  /// out = factor * first + the sum over pairs of weights[2k] * s + weights[2k + 1] * y.
  void (*combine)(const Pairs& pairs, const double* weights, double factor, const double* first,
                  double* out);
};

TALWEG_DECLARE_SIMD(VectorKernels, vector_kernels)

}  // namespace talweg::descent
