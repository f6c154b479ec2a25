// Errors of parameters that have no slope, such as the position of a step between two rows.
#pragma once

#include <span>

#include "problem/curve/joint.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// Where the cost is level around such a value and jumps up on both sides, the data determine it to
/// within that stretch. This gives it an error whose 95% interval spans the stretch, and moves a
/// lone one to the middle of the level part. `parts` has each block's solution.
void determine_jumps(const JointProblem& joint, std::span<squares::Solution> parts,
                     Dispersion& scatter);

}  // namespace talweg
