// The stages of a fit that only unbinned events need. They leave any other fit as it is.
#pragma once

#include <span>

#include "problem/curve/joint.hpp"

namespace talweg {

/// Takes the errors of a minimum from the Hessian of the cost, as Minuit does. Where the density
/// reaches zero the Hessian does not see that edge, and the errors stay those of the histogram.
void determine_by_hessian(const JointProblem& joint, squares::Solution& solution);

/// Makes each objective of the result -2 ln L. See `Events::cost_offset`.
void state_likelihood_of_events(std::span<const FitProblem> blocks, FitResult& whole);

}  // namespace talweg
