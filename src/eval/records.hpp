// Moving a block of rows between slots and the places in an array that a list names. Each place may
// begin a record of several neighbouring numbers, as when whole rows of a matrix are picked.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/simd_target.hpp"

namespace talweg {

struct Records {
  static constexpr std::size_t widest = 8;

  /// Where each begins. A gap, which is negative, reads as zeros, and takes nothing.
  const std::int32_t* places;
  bool has_gaps;
  std::size_t count;
  std::size_t width;
  /// The slot for each number of a record.
  double* slots[widest];
};

struct RecordKernels {
  /// As Transfers::load, it fills the last vector of each slot.
  void (*gather)(const double* source, const Records& records);
  /// Adds to the target.
  void (*scatter)(double* target, const Records& records);
};
TALWEG_DECLARE_SIMD(RecordKernels, record_kernels)

}  // namespace talweg
