// Which starts a fit is solved from.
#pragma once

#include "fit/problem.hpp"

namespace talweg {

struct Found {
  squares::Solution solution;
  /// Whether the user's start was given up for another.
  bool restarted = false;
};

/// Finds the minimum, supplying any starts that are missing.
[[nodiscard]] Found find_minimum(const FitProblem& problem, const FitOptions& options);

}  // namespace talweg
