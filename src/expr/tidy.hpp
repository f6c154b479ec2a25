// Simplifying a formula for a reader.
#pragma once

#include "expr/graph.hpp"

namespace talweg {

/// The same function with numbers multiplied out, like terms collected and powers combined. It may
/// round differently, and be defined where the original was 0/0, so it is for printing only.
[[nodiscard]] NodeId tidy(Graph& graph, NodeId root);

}  // namespace talweg
