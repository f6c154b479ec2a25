// Which starts a fit is solved from.
#pragma once

#include "problem/curve/problem.hpp"

namespace talweg {

struct Found {
  squares::Solution solution;
  /// Whether the user's start was given up for another.
  bool restarted = false;
  /// The verdict in words, where the status alone does not give it.
  std::string message;
};

/// Finds the minimum of a least-squares problem, supplying any starts that are missing. A start
/// that leads to no minimum, or leaves parameters undetermined, is given up if another does clearly
/// better.
[[nodiscard]] Found find_minimum(const FitProblem& problem, const FitOptions& options);

}  // namespace talweg
