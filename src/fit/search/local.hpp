// Solving a fit under any loss: from a known start, or from whatever the user gave.
#pragma once

#include <span>

#include "fit/search/strategy.hpp"

namespace talweg {

/// The tolerance and the iteration limit of the options.
[[nodiscard]] squares::Settings settings_of(const FitOptions& options);

/// Whether the options forbid looking for another start.
[[nodiscard]] inline bool follows_start_only(const FitOptions& options) {
  return !options.method.empty() || options.max_iterations;
}

[[nodiscard]] inline bool uses_minibatches(const FitOptions& options) {
  return !options.method.empty() && options.method != "lm";
}

[[nodiscard]] inline bool uses_textbook_rules(const FitOptions& options) {
  return options.gtol || options.xtol || options.ftol;
}

[[nodiscard]] bool has_whole_start(const FitProblem& problem);

[[nodiscard]] std::vector<double> inside_bounds(const FitProblem& problem,
                                                std::span<const double> point);

/// Adds the effort that went into `earlier` to that of `solution`.
inline void count_effort(const squares::Solution& earlier, squares::Solution& solution) {
  solution.iterations += earlier.iterations;
  solution.evaluations += earlier.evaluations;
}

/// The minimum that a start leads to, with its verdict.
[[nodiscard]] squares::Solution solve_from(const FitProblem& problem, std::span<const double> start,
                                           const FitOptions& options);

/// The same descent with no verdict, for the many small refits of a search or an interval. The
/// parameters in `held` (which may be empty) stay still.
[[nodiscard]] squares::Solution descend_from(const squares::Problem& problem,
                                             std::span<const double> start,
                                             const squares::Settings& settings,
                                             std::span<const char> held = {});

/// Supplies any starts that are missing, and sets the scale of a robust loss if it has none.
[[nodiscard]] Found find_fit(FitProblem& problem, const FitOptions& options);

}  // namespace talweg
