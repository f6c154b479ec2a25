// Which starts a fit is solved from.
#include "fit/strategy.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "fit/residuals.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {

Found find_minimum(const FitProblem& problem, const FitOptions& options) {
  squares::Settings settings;
  settings.tolerance = options.tolerance.value_or(settings.tolerance);
  if (!(settings.tolerance >= 0 && settings.tolerance < 1)) {
    fail("the tolerance must be at least 0 and below 1, but is {}", settings.tolerance);
  }
  std::vector<double> start(problem.start().begin(), problem.start().end());
  for (std::size_t i = 0; i < start.size(); ++i) {
    if (!std::isnan(start[i])) continue;
    start[i] = std::clamp(problem.prepared->linear[i] != 0 ? 0.0 : 1.0, problem.lower[i],
                          problem.upper[i]);
    settings.project_start = true;
  }
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(problem);
  if (!options.max_iterations) return {squares::solve(problem.with(*residuals), start, settings)};
  settings.max_iterations = *options.max_iterations;
  return {squares::solve_once(problem.with(*residuals), start, settings)};
}

}  // namespace talweg
