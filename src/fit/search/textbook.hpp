// Fits that stop by the textbook rules, in the user's units, in place of the verdict.
#pragma once

#include <span>

#include "fit/search/strategy.hpp"
#include "solve/blocks/joint.hpp"

namespace talweg {

/// Descends from a joint point. Meeting a rule is `converged`, unless the point is `flat`.
[[nodiscard]] blocks::JointSolution descend_by_rules(std::span<const FitProblem> parts,
                                                     std::span<const char> shared,
                                                     std::span<const double> start,
                                                     const FitOptions& options, int threads);

/// In place of `find_fit`. The descent is from the user's start if that is whole, and otherwise
/// from the minimum that the search finds.
[[nodiscard]] Found find_by_rules(FitProblem& problem, const FitOptions& options);

}  // namespace talweg
