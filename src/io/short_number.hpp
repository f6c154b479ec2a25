// Reading an ordinary number eight digits at a time. fast_float reads digits one by one, and pays
// for a mispredicted branch whenever a number is longer or shorter than the last.
#pragma once

#include <fast_float/fast_float.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "io/cell_value.hpp"

namespace talweg::io {

/// How many bytes `scan_short_number` may look at.
inline constexpr std::ptrdiff_t short_number_reach = 64;

inline constexpr std::uint64_t each_byte = 0x0101010101010101;

/// Eight bytes, in which each digit has become its value.
inline std::uint64_t digit_values(const char* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word ^ '0' * each_byte;
}

/// The top bit of the first byte that was no digit, and perhaps of later bytes.
inline std::uint64_t above_nine(std::uint64_t word) {
  return ((word + 0x76 * each_byte) | word) & 0x80 * each_byte;
}

/// Neighbours merge into 2, 4 and 8 digits.
inline std::uint64_t merged_digits(std::uint64_t word) {
  word = (word * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FF;
  word = (word * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFF;
  return word * (10'000ULL << 32 | 1) >> 32;
}

/// Appends up to eight digits to `total`, moves past them, and returns how many there were.
inline int take_eight_digits(const char*& at, std::uint64_t& total) {
  static constexpr std::array<std::uint64_t, 9> scales = {
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  const std::uint64_t word = digit_values(at);
  const int count = std::countr_zero(above_nine(word)) / 8;
  // The digits move to the top, behind zeros.
  total = total * scales[count] + merged_digits(word << (32 - 4 * count) << (32 - 4 * count));
  at += count;
  return count;
}

/// Takes up to 24 digits.
inline int take_digit_run(const char*& at, std::uint64_t& total) {
  int count = take_eight_digits(at, total);
  if (!is_digit(*at)) return count;
  count += take_eight_digits(at, total);
  if (!is_digit(*at)) return count;
  return count + take_eight_digits(at, total);
}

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

/// Reads a number of up to 19 digits, with an exponent of up to two. Returns its end, or null for
/// anything else. Where no decimal mark is known, a digit stands for it, which never matches.
inline const char* scan_short_number(const char* at, char decimal, double& value) {
  if constexpr (std::endian::native != std::endian::little) return nullptr;
  const bool negative = *at == '-';
  at += negative || *at == '+' ? 1 : 0;
  std::uint64_t digits = 0;
  int count = 0;
  for (; count < 3 && is_digit(*at); ++count) digits = 10 * digits + (*at++ - '0');
  if (is_digit(*at)) count += take_digit_run(at, digits);
  if (count == 0 || count > 19) return nullptr;
  int exponent = 0;
  if (*at == decimal) {
    if (digits == 0) count = 0;
    exponent = -take_digit_run(++at, digits);
    if (count - exponent > 19 || (exponent == 0 && decimal == ',')) return nullptr;
  }
  if ((*at | 0x20) == 'e') {
    if ((at[1] != '-' && at[1] != '+') || !is_digit(at[2]) || !is_digit(at[3]) || is_digit(at[4])) {
      return nullptr;
    }
    const int written = 10 * (at[2] - '0') + (at[3] - '0');
    exponent += at[1] == '-' ? -written : written;
    at += 4;
  }
  return scale_digits(negative, digits, exponent, value) ? at : nullptr;
}

/// Whether the text from `at` to `last` is such a number. Up to eight bytes of it are taken in
/// one piece.
inline bool take_short_number(const char* at, const char* last, char decimal, double& value) {
  if constexpr (std::endian::native != std::endian::little) return false;
  const bool negative = *at == '-';
  const char* const first = at + (negative ? 1 : 0);
  const auto length = static_cast<std::size_t>(last - first);
  if (length - 1 < 8) {
    const std::uint64_t word = digit_values(first) << (64 - 8 * length);
    const std::uint64_t mark = above_nine(word);
    if (mark == 0) return scale_digits(negative, merged_digits(word), 0, value);
    const int places = 7 - std::countr_zero(mark) / 8;
    if ((mark & (mark - 1)) == 0 && last[-1 - places] == decimal && places > 0) {
      const std::uint64_t whole = word & ((mark >> 7) - 1);
      return scale_digits(negative, merged_digits(whole << 8 | (word & -(mark << 1))), -places,
                          value);
    }
  }
  return scan_short_number(at, decimal, value) == last;
}

}  // namespace talweg::io
