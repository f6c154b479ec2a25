// Least squares from a start to a verdict.
#pragma once

#include <span>

#include "solve/squares/problem.hpp"

namespace talweg::squares {

/// One run of Levenberg-Marquardt with exactly these settings, and its verdict.
[[nodiscard]] Solution solve_once(const Problem& problem, std::span<const double> start,
                                  const Settings& settings);

/// The minimum that a start leads to. Plain steps and variable projection fail on different starts,
/// so where one ends without a verified and fully determined minimum, the other is tried, and the
/// better is then given more iterations.
[[nodiscard]] Solution solve(const Problem& problem, std::span<const double> start,
                             const Settings& settings);

/// Whether `challenger` is to be preferred: clearly lower, or as low and better verified.
[[nodiscard]] bool is_better(const Solution& challenger, const Solution& holder);

/// Makes `holder` the better of the two, with the effort of both. Returns whether it was replaced.
bool keep_better(Solution& holder, Solution challenger);

[[nodiscard]] inline bool is_sound(const Solution& solution) {
  return solution.status == Status::converged && solution.determination.complete();
}

}  // namespace talweg::squares
