// Direct convolution in register tiles. Taps that lie a vector apart meet the same vectors of the
// signal, so eleven loads serve thirty-two products.
#include <algorithm>

#include "eval/crossing.hpp"
#include "eval/simd/lanes.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

constexpr int tile_sums = 8;
constexpr int tile_taps = 4;
constexpr auto stride = static_cast<std::ptrdiff_t>(lane_count);

HWY_INLINE void add_taps(const double* a, const double* b, Lanes (&sums)[tile_sums]) {
#pragma GCC unroll 16
  for (int vector = 1 - tile_taps; vector < tile_sums; ++vector) {
    const Lanes signal = Lanes::load_unaligned(a + vector * stride);
#pragma GCC unroll 4
    for (int tap = 0; tap < tile_taps; ++tap) {
      const int sum = vector + tap;
      if (sum >= 0 && sum < tile_sums) sums[sum] = fma(signal, Lanes(b[tap * stride]), sums[sum]);
    }
  }
}

void sum_products(const double* a, std::size_t rows, const double* b, std::size_t taps,
                  double* out) {
  for (std::size_t row = 0; row < rows; row += tile_sums * lane_count) {
    Lanes sums[tile_sums];
#pragma GCC unroll 8
    for (Lanes& sum : sums) sum = Lanes(0);
    const std::size_t end = std::min(taps, row + tile_sums * lane_count);
    for (std::size_t first = 0; first < end; first += tile_taps * lane_count) {
      for (std::size_t tap = first; tap < first + lane_count; ++tap)
        add_taps(a + row - tap, b + tap, sums);
    }
#pragma GCC unroll 8
    for (int k = 0; k < tile_sums; ++k) sums[k].store(out + row + k * stride);
  }
}

}  // namespace

const Convolver& convolver() {
  static constexpr Convolver table = {sum_products};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
