// Levenberg-Marquardt on several least-squares problems that have some parameters in common.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "solve/blocks/block_model.hpp"

namespace talweg::blocks {

struct JointProblem {
  const Layout& layout;
  /// A shared parameter has the same bounds in each. Equal bounds hold it still.
  std::span<const squares::Problem> parts;
  int threads = 1;
};

/// Limits on the 2-norm of the cost's gradient, on that of the step, and on the change in the cost.
/// If any is given, the first to be met ends the descent as `converged`, and nothing else does.
struct TextbookRules {
  std::optional<double> gtol;
  std::optional<double> xtol;
  std::optional<double> ftol;

  [[nodiscard]] bool any() const { return gtol || xtol || ftol; }
};

struct JointSolution {
  /// Of the joint point, with no determination.
  squares::Solution whole;
  /// Each part's point and cost, and what all the data determine about that point.
  std::vector<squares::Solution> parts;
  std::size_t rank = 0;
  /// Names the textbook rule that was met, or was not.
  std::string message;
};

/// `converged` means stationary, and not `flat`. Saddles are left to the verdict on each part.
[[nodiscard]] JointSolution solve_jointly(const JointProblem& problem,
                                          std::span<const double> start,
                                          const squares::Settings& settings,
                                          const TextbookRules& rules = {});

/// How many parameters the data determine at a point.
[[nodiscard]] std::size_t joint_rank(const JointProblem& problem, std::span<const double> point);

/// The descent of `solve_jointly`, with no account of the parts.
[[nodiscard]] squares::Solution descend_jointly(const JointProblem& problem,
                                                std::span<const double> start,
                                                const squares::Settings& settings);

}  // namespace talweg::blocks
