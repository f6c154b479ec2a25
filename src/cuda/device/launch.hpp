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
  SmallFitRules rules;
  double lower[most_parameters];
  double upper[most_parameters];
  DeviceArray columns[most_columns];
  DeviceArray slots[most_slots];
};
static_assert(sizeof(Launch) <= 4096);

}  // namespace talweg
