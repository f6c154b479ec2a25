// Moving parameters that have no slope to follow, such as the place of a step.
#pragma once

#include "fit/start/terms.hpp"
#include "fit/start/trials.hpp"

namespace talweg::start {

/// Moves each of `jumps` that is not `held` downhill by trial. Returns whether the cost fell.
bool slide_jumps(Candidate& candidate, Trials& trials, const Indices& jumps,
                 std::span<const char> held);

}  // namespace talweg::start
