// The minimum of a fit, from the user's start or from none: under any loss, and for any number of
// blocks.
#pragma once

#include <functional>
#include <span>

#include "fit/search/local.hpp"
#include "fit/search/misfit.hpp"

namespace talweg {

using SetUpBlock = std::function<FitProblem(std::size_t block, const FitOptions& options)>;

/// `blocks` are those of the joint problem; this sets the scale of their robust loss, if it has
/// none. `set_up` makes them again under other options.
[[nodiscard]] Found search(const JointProblem& joint, std::span<FitProblem> blocks,
                           const SetUpBlock& set_up, const FitOptions& options, OnMisfit on_misfit);

}  // namespace talweg
