// Finding where cells end, 64 bytes at a time.
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace talweg::io {

/// Yields the place of each separator, quote, '#' and control character in turn.
class CellEnds {
 public:
  CellEnds(const char* start, const char* end, char separator)
      : block_(start), end_(end), separator_(separator), marks_(marks_in_block()) {}

  /// There must be one more.
  const char* next() {
    while (marks_ == 0) {
      block_ += block_size;
      marks_ = marks_in_block();
    }
    const char* const place = block_ + std::countr_zero(marks_);
    marks_ &= marks_ - 1;
    return place;
  }

 private:
  static constexpr std::ptrdiff_t block_size = 64;

  [[nodiscard]] std::uint64_t marks_in_block() const {
    std::uint64_t marks = 0;
#ifdef __SSE2__
    if (end_ - block_ >= block_size) {
#pragma GCC unroll 4
      for (int at = 0; at < block_size; at += 16) {
        unsigned char bytes __attribute__((vector_size(16))) = {};
        std::memcpy(&bytes, block_ + at, sizeof bytes);
        const auto marked = (bytes == static_cast<unsigned char>(separator_)) | (bytes < ' ') |
                            ((bytes | 1) == '#');
        marks |= static_cast<std::uint64_t>(_mm_movemask_epi8(__m128i(marked))) << at;
      }
      return marks;
    }
#endif
    for (int at = 0; at < std::min(block_size, end_ - block_); ++at) {
      const auto byte = static_cast<unsigned char>(block_[at]);
      const bool marked = block_[at] == separator_ || byte < ' ' || (byte | 1) == '#';
      marks |= static_cast<std::uint64_t>(marked) << at;
    }
    return marks;
  }

  const char* block_;
  const char* end_;
  char separator_;
  std::uint64_t marks_;
};

}  // namespace talweg::io
