// Measured curves, which are columns with a length of their own; and samples of a fit's rows.
#pragma once

#include "problem/curve/whole_series.hpp"

namespace talweg {

/// The right side of a model, with the names of the measured curves replaced by tables.
[[nodiscard]] NodeId bind_measured(NodeId root, std::span<const Measured> curves,
                                   PreparedModel& prepared);

/// Whether the model can be evaluated on any subset of the rows, in any order.
[[nodiscard]] bool rows_are_separable(const PreparedModel& prepared);

/// One row from each of `count` equal stretches; or all rows, if they are few or not separable.
[[nodiscard]] FitProblem sample_of(const FitProblem& problem, std::size_t count,
                                   std::uint64_t seed);

}  // namespace talweg
