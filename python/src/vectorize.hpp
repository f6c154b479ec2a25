// Turning the results of a loop over rows back into one node.
#pragma once

#include <optional>
#include <vector>

#include "recording.hpp"

namespace talweg::python {

/// A node whose rows are these uniform nodes, if they are a few formulas that differ in their
/// constants. Those constants become columns.
[[nodiscard]] std::optional<NodeId> vectorized(Recording& recording,
                                               const std::vector<NodeId>& scalars);

}  // namespace talweg::python
