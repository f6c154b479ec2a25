// Which of a fit's equally good twins is reported, and the warning `equivalent` that names the
// others. See start/twins.hpp.
#pragma once

#include <span>
#include <vector>

#include "fit/constraints/restrictions.hpp"

namespace talweg {

/// Moves a minimum to the preferred branch of those that `restrictions`, which may be null, allow.
void choose_branch(const JointProblem& joint, const Restrictions* restrictions,
                   const FitOptions& options, squares::Solution& solution);

/// Gives the warning to the result of each block that has an allowed twin.
void warn_of_twins(const JointProblem& joint, const Restrictions* restrictions,
                   const squares::Solution& solution, std::span<FitResult> parts);

/// Gives it to a grouped fit as a whole, if a group has it.
void warn_of_twins_in_groups(FitResult& whole);

/// The warning, for a point and some twins of it.
[[nodiscard]] Warning equivalent_warning(const FitProblem& problem, std::span<const double> point,
                                         std::span<const std::vector<double>> twins);

}  // namespace talweg
