// Columns with a length of their own: measured curves, and the series that a convolution runs over.
#pragma once

#include "problem/curve/problem.hpp"

namespace talweg {

/// The right side of a model, with the names of the measured curves replaced by tables.
[[nodiscard]] NodeId bind_measured(NodeId root, std::span<const Measured> curves,
                                   PreparedModel& prepared);

/// Whether the model can be evaluated on any subset of the rows, in any order.
[[nodiscard]] bool rows_are_separable(const PreparedModel& prepared);

/// One row from each of `count` equal stretches; or all rows, if they are few or not separable.
[[nodiscard]] FitProblem sample_of(const FitProblem& problem, std::size_t count,
                                   std::uint64_t seed);

/// A convolution needs the rows before those that are fitted. Where a range, a condition or a
/// missing response left some out, this gives the problem a model that runs over them all.
void restore_history(const Data& data, const FitOptions& options, FitProblem& problem);

}  // namespace talweg
