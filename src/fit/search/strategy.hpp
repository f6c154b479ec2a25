// Which starts a least-squares fit of one block is solved from.
#pragma once

#include "fit/search/local.hpp"

namespace talweg {

/// Supplies any starts that are missing. A start that leads to no minimum, or leaves parameters
/// undetermined, is given up if another does clearly better.
[[nodiscard]] Found find_minimum(const FitProblem& problem, const FitOptions& options);

/// Whether a found minimum is reason enough to give up the one that the user's start led to.
[[nodiscard]] bool justifies_restart(const squares::Solution& found, const squares::Solution& own);

}  // namespace talweg
