// Rewrites that a graph applies as each node is made. They act on exact constants only, and never
// regroup arithmetic: 1.6e-19 is not zero, and (a + b) + c stays as written.
#pragma once

#include <optional>

#include "expr/graph.hpp"

namespace talweg {

/// A simpler node with the same value as op(a, b, c), if there is one.
[[nodiscard]] std::optional<NodeId> simplify(Graph& graph, Op op, NodeId a, NodeId b, NodeId c);

}  // namespace talweg
