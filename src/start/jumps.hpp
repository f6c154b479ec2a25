// Moving parameters that have no slope to follow, such as the place of a step.
#pragma once

#include "start/terms.hpp"
#include "start/trials.hpp"

namespace talweg::start {

/// Moves each of `jumps` downhill by trial. Returns whether the cost fell.
bool slide_jumps(Candidate& candidate, Trials& trials, const Indices& jumps);

/// As `Trials::descend`. A parameter that has a slope as well as a jump stops the descent when it
/// reaches a row, so the others then go on without it.
void descend_past_jumps(Candidate& candidate, Trials& trials, const Indices& jumps,
                        std::span<const char> held, std::size_t iterations, double tolerance);

}  // namespace talweg::start
