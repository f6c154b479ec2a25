// What the host passes to a fitting kernel. No standard headers: the GPU kernels embed this file.
#pragma once

#include "kernel/whole_fit.hpp"

namespace talweg {

using DeviceAddress = unsigned long long;

struct DeviceArray {
  DeviceAddress address;
  /// The numbers between one fit's and the next's; 0 if the fits share them.
  unsigned step;
  /// Whether it has only the launch's fits, and not all those of the batch.
  bool is_gathered;
  /// Slots are floats or doubles.
  bool is_float;
};

/// Maps of all the fits of a batch, which lie `stride` doubles apart.
struct KeptMaps {
  double* numbers;
  unsigned long long stride;
  int count;
};

/// It is the kernel's one argument, and so must stay within 4,096 bytes.
struct Launch {
  static constexpr int block_threads = 64;
  static constexpr int most_parameters = 48;
  static constexpr int most_slots = 128;
  static constexpr int most_columns = 32;

  int fits;
  int points;
  /// The fits' numbers in the batch: a list; or, if that is 0, consecutive from `first`.
  DeviceAddress numbers;
  unsigned long long first;
  BlockSetting setting;
  FitMaps maps;
  KeptMaps kept;
  SmallFitRules rules;
  double lower[most_parameters];
  double upper[most_parameters];
  DeviceArray columns[most_columns];
  DeviceArray slots[most_slots];

  [[nodiscard]] TALWEG_KERNEL unsigned long long number_at(int place) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers.
    const auto* list = reinterpret_cast<const unsigned long long*>(numbers);
    return list != nullptr ? list[place] : first + place;
  }
  /// Copies a fit's values and errors to the kept maps, unless it is in doubt.
  TALWEG_KERNEL void keep(int place) const {
    if (place >= fits || maps.notes[place] == FitMaps::doubtful) return;
    for (int k = 0; k < kept.count; ++k) {
      kept.numbers[k * kept.stride + number_at(place)] =
          maps.numbers[(MapPlaces::values + k) * maps.stride + place];
    }
  }
};
static_assert(sizeof(Launch) <= 4096);

}  // namespace talweg
