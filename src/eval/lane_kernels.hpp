// The vector code that runs a fit in each SIMD lane.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"
#include "eval/instruction.hpp"
#include "kernel/small_fit.hpp"

namespace talweg {

/// A BlockTask, and the places in a Machine that serve it, as bare pointers.
struct LaneTask {
  int size = 0;
  const double* lower = nullptr;
  const double* upper = nullptr;
  const Linearity* linearity = nullptr;
  SmallFitRules rules = {};

  const double* machine = nullptr;
  const Place* fold_factors = nullptr;
  const double* accumulators = nullptr;
  /// Null if the cost is the sum of squares.
  const double* cost = nullptr;
};

/// The vectors through which a lane is given a fit, and gives it back.
struct LanePorts {
  double* phase = nullptr;
  double* rows = nullptr;
  double* data_squared = nullptr;
  /// One over the root of that.
  double* unit = nullptr;
  /// One for each free parameter.
  double* trial = nullptr;
  /// One for each entry of a FitRecord.
  double* record = nullptr;
  /// A SerialTest.
  double* serial = nullptr;
};

/// One fit's columns, each of `rows` numbers.
struct Survey {
  const double* const* columns = nullptr;
  std::size_t count = 0;
  std::size_t rows = 0;
  const double* response = nullptr;
  const double* errors = nullptr;
  /// Receives `survey_row` of each row. Aligned, and a whole number of vectors long.
  double* squares = nullptr;
};

struct SurveyTotals {
  double rows;
  double data_squared;
};

/// `state` is aligned memory of `state_vectors`.
struct LaneKernels {
  std::size_t (*state_vectors)(int size);
  /// Leaves every lane idle: its phase is `doubtful`.
  LanePorts (*prepare)(const LaneTask& task, double* state);
  SurveyTotals (*survey)(const SmallFitRules& rules, const Survey& survey);
  void (*copy)(double* slot, const double* vectors, std::size_t count);
  /// Fills a vector of `slot` from each of `count` numbers.
  void (*spread)(double* slot, const double* numbers, std::size_t count);
  /// Adds the residuals of `count` rows, from row `first`, to the SerialTest, if any lane is
  /// probing. `squares` are negative in the rows that are left out, or null if there are none.
  void (*test_serial)(const LanePorts& ports, const double* residuals, const double* squares,
                      int first, int count);
  /// Reads the machine's Gram matrix and cost. Returns whether some busy lane has a finite cost and
  /// a derivative that is not; if called `again`, it reads only those lanes.
  bool (*collect)(const LaneTask& task, double* state, bool again);
  /// Returns whether some lane has finished, in which case the record is filled in.
  bool (*advance)(const LaneTask& task, double* state);
};
TALWEG_DECLARE_SIMD(LaneKernels, lane_kernels)

}  // namespace talweg
