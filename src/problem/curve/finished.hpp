// What a fit leaves behind, so that it can be repeated under a hypothesis.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "problem/curve/joint.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// The refits of a bootstrap.
struct Resampled {
  /// The first of the random streams to draw from. Fits that are to be combined need their own.
  std::uint64_t first_stream = 0;
  /// The point of each; empty for one that failed.
  std::vector<std::vector<double>> points;
};

/// It looks at the data that were fitted, which must outlive it.
struct FinishedFit {
  /// As they were last fitted, with the scale of a robust loss.
  std::vector<FitProblem> blocks;
  std::vector<char> shared;
  /// Its cost includes any penalty.
  squares::Solution solution;
  Dispersion scatter;
  /// Set it beforehand to keep the refits of a bootstrap.
  std::optional<Resampled> resampled;

  [[nodiscard]] JointProblem joint() const { return {blocks, shared, 1}; }
};

}  // namespace talweg
