// Choosing among points that give the same curve.
#pragma once

#include "start/terms.hpp"
#include "start/trials.hpp"

namespace talweg::start {

/// Moves to an equal fit with positive widths and frequencies, then positive heights, phases near
/// zero, and like terms in ascending order. Where the user gave starts, their signs and order win.
void tidy(Candidate& candidate, Trials& trials, const Anatomy& anatomy);

}  // namespace talweg::start
