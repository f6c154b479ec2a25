// The operations that need whole columns: cumsum, convolve and interp.
#pragma once

#include <cstddef>
#include <span>

#include "core/simd_target.hpp"
#include "talweg/operations.hpp"

namespace talweg {

/// `out` is as long as `a`.
void cross_rows(Op op, std::span<const double> a, std::span<const double> b,
                std::span<const double> c, std::span<double> out);

/// A multiple of the rows, and of the taps, that the vector code takes at a time.
inline constexpr std::size_t convolution_tile = 64;

struct Convolver {
  /// Sums the products one by one. `rows` and `taps` are whole tiles, `out` is aligned, and a tile
  /// of zeros lies before `a`.
  void (*sum_products)(const double* a, std::size_t rows, const double* b, std::size_t taps,
                       double* out);
};
TALWEG_DECLARE_SIMD(Convolver, convolver)

}  // namespace talweg
