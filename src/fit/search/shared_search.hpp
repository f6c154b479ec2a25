// The minimum of a fit with shared parameters, from the user's start or from none.
#pragma once

#include "fit/search/shared_problem.hpp"

namespace talweg {

struct SharedMinimum {
  blocks::JointSolution solution;
  bool restarted = false;
};

/// Sets the scale of a robust loss, if it has none.
[[nodiscard]] SharedMinimum find_shared_minimum(SharedProblem& problem, const FitOptions& options);

}  // namespace talweg
