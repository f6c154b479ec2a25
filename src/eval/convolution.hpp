// Convolving two columns.
#pragma once

#include <cstddef>
#include <span>

#include "core/simd_target.hpp"

namespace talweg {

/// Row i of `out`, which is as long as `a`, is the sum over j of a[i - j]·b[j]. From the first row
/// at which either is not finite, it is NaN.
void convolve_columns(std::span<const double> a, std::span<const double> b, std::span<double> out);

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
