// Least squares from a start to a verdict.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "solve/squares/problem.hpp"

namespace talweg::squares {

/// A descent with no verdict, for the many small refits of a search or an interval. The parameters
/// in `held` (which may be empty) stay still.
[[nodiscard]] Solution descend(const Problem& problem, std::span<const double> start,
                               const Settings& settings, std::span<const char> held = {});

/// One run of Levenberg-Marquardt with exactly these settings, and its verdict.
[[nodiscard]] Solution solve_once(const Problem& problem, std::span<const double> start,
                                  const Settings& settings);

/// The minimum that a start leads to. Plain steps and variable projection fail on different starts,
/// so where one ends without a verified and fully determined minimum, the other is tried, and the
/// better is then given more iterations.
[[nodiscard]] Solution solve(const Problem& problem, std::span<const double> start,
                             const Settings& settings);

/// Limits on the 2-norm of the cost's gradient, on that of the step, and on the change in the cost.
struct TextbookRules {
  std::optional<double> gtol;
  std::optional<double> xtol;
  std::optional<double> ftol;
};

/// The first rule to be met ends the run as `converged`, unless the point is `flat`, and nothing
/// else does. `message` names the rule that was met, or was not.
[[nodiscard]] Solution solve_by_rules(Problem problem, std::span<const double> start,
                                      std::size_t max_iterations, const TextbookRules& rules,
                                      std::string& message);

/// Adds the effort that went into `earlier` to that of `solution`.
inline void count_effort(const Solution& earlier, Solution& solution) {
  solution.iterations += earlier.iterations;
  solution.evaluations += earlier.evaluations;
}

/// Whether `challenger` is to be preferred: clearly lower, or as low and better verified.
[[nodiscard]] bool is_better(const Solution& challenger, const Solution& holder);

/// Makes `holder`, which may have no point yet, the better of the two, with the effort of both.
/// Returns whether it was replaced.
bool keep_better(Solution& holder, Solution challenger);

[[nodiscard]] inline bool is_sound(const Solution& solution) {
  return solution.status == Status::converged && solution.determination.complete();
}

}  // namespace talweg::squares
