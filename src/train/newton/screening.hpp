// The L1 penalty on many features, most of which it holds at zero.
#pragma once

#include "train/newton/newton.hpp"

namespace talweg::training {

/// Solves for the features that are in use and those most ready to be, on a copy of their columns,
/// until no other would leave zero. Each such round is an iteration.
[[nodiscard]] Outcome solve_by_screening(Objective& objective, NewtonSettings settings);

}  // namespace talweg::training
