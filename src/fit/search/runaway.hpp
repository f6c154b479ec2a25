// Recognising a fit whose best point lies at infinity, as when a curve that levels off is fitted to
// a straight line. A descent ends there only because rounding hides the slope.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

/// What the test needs of a fit, whether single or shared.
struct Valley {
  /// The best fit from a start, with one parameter held where it starts.
  std::function<squares::Solution(std::span<const double> start, std::size_t held)> refit;
  /// How many parameters the data determine at a point.
  std::function<std::size_t(std::span<const double> point)> rank;
  /// A rise in the cost that the data can tell.
  double visible = 0;
};

[[nodiscard]] double visible_rise(std::span<const FitProblem> parts, double cost);

/// The parameters that are so ill determined as to be worth the test. Most fits have none.
[[nodiscard]] std::vector<std::size_t> runaway_suspects(const FitProblem& problem,
                                                        const squares::Solution& solution);

/// Whether a parameter has gone many decades beyond any value that the data can tell from infinity.
[[nodiscard]] bool has_run_off(const Valley& valley, const squares::Solution& solution,
                               std::size_t parameter);

/// The slots that have run off, in a solution of any status.
[[nodiscard]] std::vector<std::size_t> runaways(const FitProblem& problem,
                                                const squares::Solution& solution);

/// The same solution, but `flat` if it was `converged` only by running off.
[[nodiscard]] squares::Solution unless_run_off(const FitProblem& problem,
                                               squares::Solution solution);

}  // namespace talweg
