// The SIMD kernels of the minimizers.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"

namespace talweg::linalg {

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
  /// out = A x, for a matrix stored by rows.
  void (*times)(const double* matrix, std::size_t rows, std::size_t columns, const double* x,
                double* out);
  /// A += weight (u v' + v u')
  void (*add_symmetric)(double* matrix, std::size_t size, double weight, const double* u,
                        const double* v);
  /// Of `count` points, stored one coordinate after another: the square of each one's distance to
  /// the nearest point before it.
  void (*isolation)(const double* coordinates, std::size_t count, std::size_t dimensions,
                    double* out);
};

TALWEG_DECLARE_SIMD(VectorKernels, vector_kernels)

}  // namespace talweg::linalg
