// An objective's sums, taken over a few of their rows at a time.
#pragma once

#include <memory>

#include "problem/objective/tape.hpp"
#include "solve/task/evaluator.hpp"

namespace talweg {

/// Each sum is multiplied up to the whole of the data, so that a minibatch's gradient estimates the
/// full one. Refuses an objective that is not a sum over independent rows. The tape's columns must
/// outlive the result.
[[nodiscard]] std::unique_ptr<descent::Minibatches> make_minibatches(const Tape& tape, NodeId root);

}  // namespace talweg
