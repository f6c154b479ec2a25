// The vector code that runs a fit in each SIMD lane.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"
#include "eval/instruction.hpp"
#include "kernel/whole_fit.hpp"

namespace talweg {

/// Evaluates a task's programs at LaneTask::slots.
class LaneModel {
 public:
  /// Into the machine's accumulators. Rows with a negative precision are left out if it `has_gaps`.
  virtual void fold(bool has_gaps, bool zero_wins) = 0;
  /// Into LaneTask::curve.
  virtual void predict() = 0;

 protected:
  ~LaneModel() = default;
};

/// A BlockTask, the fits in hand and the places in a Machine that serve them, as bare pointers.
struct LaneTask {
  int size = 0;
  const double* lower = nullptr;
  const double* upper = nullptr;
  SmallFitRules rules = {};
  BlockSetting setting = {};
  /// `state_vectors` long, and at first zeros.
  double* state = nullptr;

  LaneModel* model = nullptr;
  const double* machine = nullptr;
  const Place* fold_factors = nullptr;
  const double* accumulators = nullptr;
  /// Null if the cost is the sum of squares.
  const double* cost = nullptr;

  /// For each lane, its fit's entry in the maps.
  const std::size_t* places = nullptr;
  FitMaps maps = {};
  /// Whether more fits are waiting for a lane.
  bool has_more = false;

  int slot_count = 0;
  /// A vector for each slot: the starts, and the values in use.
  const double* given = nullptr;
  double* slots = nullptr;
  /// The rest have a vector for each row.
  int points = 0;
  double* response = nullptr;
  const double* errors = nullptr;
  double* precision = nullptr;
  double* curve = nullptr;
  /// The columns that may have a number that is not finite.
  const double* const* surveyed = nullptr;
  std::size_t surveyed_count = 0;
};

struct LaneKernels {
  std::size_t (*state_vectors)(int size);
  /// Takes a bit for each lane that has a new fit, and returns one for each that is not yet done.
  unsigned (*solve)(const LaneTask& task, unsigned fresh);
  void (*copy)(double* slot, const double* vectors, std::size_t count);
  /// By NumberType. Fills `count` vectors, each lane with the numbers from its entry in `firsts`
  /// on.
  void (*interleave[5])(double* vectors, const void* numbers, const std::size_t* firsts,
                        std::size_t count);
};
TALWEG_DECLARE_SIMD(LaneKernels, lane_kernels)

}  // namespace talweg
