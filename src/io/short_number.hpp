// Reading an ordinary number of known length, eight digits at a time. fast_float reads digits one
// by one, and pays for a mispredicted branch whenever a number is longer or shorter than the last.
#pragma once

#include <fast_float/fast_float.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "io/cell_value.hpp"

namespace talweg::io {

/// How far beyond a number `take_short_number` may look.
inline constexpr std::ptrdiff_t short_number_reach = 8;

/// digits * 10^exponent, correctly rounded. False where that needs the long way.
inline bool scale_digits(bool negative, std::uint64_t digits, int exponent, double& value) {
  static constexpr std::array<double, 14> exact_powers = {1e0, 1e1, 1e2, 1e3,  1e4,  1e5,  1e6,
                                                          1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13};
  if (exponent <= 0 && exponent > -std::ssize(exact_powers) && digits < 1ULL << 53) {
    static constexpr std::array<double, 2> signs = {1, -1};
    value = static_cast<double>(static_cast<std::int64_t>(digits)) /
            (signs[negative ? 1 : 0] * exact_powers[-exponent]);
    return true;
  }
  const auto rounded =
      fast_float::compute_float<fast_float::binary_format<double>>(exponent, digits);
  if (rounded.power2 < 0) return false;
  fast_float::to_float(negative, rounded, value);
  return true;
}

/// The digits of a number so far.
struct Mantissa {
  std::uint64_t digits = 0;
  const char* mark = nullptr;

  /// Appends one to eight bytes. False unless they are digits, or the first decimal mark, and fit.
  bool append(const char* at, std::ptrdiff_t count, char decimal) {
    static constexpr std::array<std::uint64_t, 9> scales = {
        1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
    constexpr std::uint64_t each_byte = 0x0101010101010101;
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    // The digits move to the top, behind zeros, and close up over the mark.
    word = (word ^ '0' * each_byte) << (64 - 8 * count);
    if (const std::uint64_t other = ((word + 0x76 * each_byte) | word) & 0x80 * each_byte) {
      if (mark != nullptr || (other & (other - 1)) != 0) return false;
      mark = at + (count-- - 8 + std::countr_zero(other) / 8);
      if (*mark != decimal) return false;
      word = (word & ((other >> 7) - 1)) << 8 | (word & -(other << 1));
    }
    // Neighbours merge into 2, 4 and 8 digits.
    word = (word * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FF;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFF;
    const bool fits = digits < 100'000'000'000 || digits < 100'000'000'000 * scales[8 - count];
    digits = digits * scales[count] + (word * (10'000ULL << 32 | 1) >> 32);
    return fits;
  }
};

/// Reads text that is a number of up to 19 digits, with no exponent or one such as e+05.
/// False for anything else.
inline bool take_short_number(const char* at, const char* last, char decimal, double& value) {
  if constexpr (std::endian::native != std::endian::little) return false;
  const bool negative = *at == '-';
  at += negative || *at == '+' ? 1 : 0;
  int exponent = 0;
  if (last - at > 4 && (last[-4] | 0x20) == 'e') {
    if ((last[-3] != '-' && last[-3] != '+') || !is_digit(last[-2]) || !is_digit(last[-1]))
      return false;
    // In ASCII the comma lies between the signs.
    exponent = (',' - last[-3]) * (10 * (last[-2] - '0') + (last[-1] - '0'));
    last -= 4;
  }
  const std::ptrdiff_t length = last - at;
  if (length < 1 || length > 24 || last[-1] == ',' || (length == 1 && !is_digit(*at))) return false;
  Mantissa mantissa;
  if (length <= 8) {
    if (!mantissa.append(at, length, decimal)) return false;
  } else if (length <= 16) {
    if (!mantissa.append(at, 8, decimal) || !mantissa.append(at + 8, length - 8, decimal))
      return false;
  } else if (!mantissa.append(at, 8, decimal) || !mantissa.append(at + 8, 8, decimal) ||
             !mantissa.append(at + 16, length - 16, decimal)) {
    return false;
  }
  if (mantissa.mark != nullptr) exponent -= static_cast<int>(last - mantissa.mark - 1);
  return scale_digits(negative, mantissa.digits, exponent, value);
}

}  // namespace talweg::io
