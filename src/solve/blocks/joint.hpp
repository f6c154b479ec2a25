// Levenberg-Marquardt on several least-squares problems that have some parameters in common.
#pragma once

#include <span>
#include <vector>

#include "solve/blocks/block_model.hpp"

namespace talweg::blocks {

struct JointProblem {
  const Layout& layout;
  /// A shared parameter has the same bounds in each. Equal bounds hold it still.
  std::span<const squares::Problem> parts;
  int threads = 1;
};

struct JointSolution {
  /// Of the joint point, with no determination.
  squares::Solution whole;
  /// Each part's point and cost, and what all the data determine about that point.
  std::vector<squares::Solution> parts;
  std::size_t rank = 0;
};

/// `converged` means stationary. Plateaus and saddles are left to the verdict on each part.
[[nodiscard]] JointSolution solve_jointly(const JointProblem& problem,
                                          std::span<const double> start,
                                          const squares::Settings& settings);

/// The same descent, with no account of the parts.
[[nodiscard]] squares::Solution descend_jointly(const JointProblem& problem,
                                                std::span<const double> start,
                                                const squares::Settings& settings);

}  // namespace talweg::blocks
