// An objective's sums over data, taken over a few records at a time.
#pragma once

#include <memory>

#include "problem/objective/tape.hpp"
#include "solve/task/evaluator.hpp"

namespace talweg {

/// A record is a row of a table, or of the matrices that the code holds. Each sum is multiplied up
/// to the whole of the data, so that a minibatch's gradient estimates the full one. Refuses an
/// objective that is not a sum over independent records. The tape must outlive the result.
[[nodiscard]] std::unique_ptr<descent::Minibatches> make_minibatches(const Tape& tape, NodeId root);

}  // namespace talweg
