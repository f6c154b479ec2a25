// Twins: points that give the same curve because two values have traded places, such as the rates
// of absorption and elimination, or a sigmoid's top and bottom. Only a model that has `exchanges`
// has any, and for others these functions cost nothing. They serve any loss, and any point.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg::start {

struct Twin {
  /// Within the bounds. A value that the exchange does not change keeps its bits.
  std::vector<double> point;
  /// Whether it is on the branch to report, and the original is not. That is the branch of the
  /// problem's starts. Failing those, it has a positive slope; or the fewer negative values, and
  /// then the slower rate written first.
  bool is_preferred = false;
};

[[nodiscard]] std::optional<Twin> twin_by(const Exchange& exchange, const FitProblem& problem,
                                          std::span<const double> point);

/// Those that one exchange gives.
[[nodiscard]] std::vector<Twin> twins_of(const FitProblem& problem, std::span<const double> point);

/// Moves a point to the branch to report, if it need not change those that are `held` (which may be
/// empty). Returns whether it moved.
bool take_preferred_branch(const FitProblem& problem, std::span<double> point,
                           std::span<const char> held = {});

}  // namespace talweg::start
