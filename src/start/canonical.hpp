// Choosing among points that give the same curve. The canonical one has positive widths and
// frequencies, then positive heights, phases near zero, like terms in ascending order, and the
// preferred branch of any twins. Where the problem has starts, their signs and order come first.
#pragma once

#include <span>
#include <vector>

#include "start/trials.hpp"

namespace talweg::start {

/// The canonical point that gives the same curve as `point`, within the bounds, and differs from it
/// only where `may_change` is set. The problem must be one of least squares, but the point need not
/// be its minimum. One that is canonical already comes back unchanged.
[[nodiscard]] std::vector<double> canonical_point(const FitProblem& problem,
                                                  std::span<const double> point,
                                                  std::span<const char> may_change);

/// The same for a minimum that a search has found, with every parameter free.
[[nodiscard]] std::vector<double> canonical_minimum(Candidate minimum, Trials& trials,
                                                    std::span<const Term> terms);

}  // namespace talweg::start
