// Starting values, found from the data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg::start {

struct SearchSettings {
  /// A start for each parameter, or NaN. Those that are given are never drawn.
  std::span<const double> given;
  std::uint64_t seed = 0;
  /// Scales how often a minimum must be found again to be trusted, and the limit on work.
  std::size_t effort = 1;
};

/// For a least-squares problem: points inside the bounds, best first, each near a minimum and in
/// canonical form. Empty if the model was never finite.
[[nodiscard]] std::vector<std::vector<double>> find_starts(const FitProblem& problem,
                                                           SearchSettings settings);

}  // namespace talweg::start
