// What a graph shows about its parameters.
#pragma once

#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// Marks parameters, among the first `count`, in which `root` is linear all together: with the
/// others held, it is a fixed term plus each of them times a fixed term. Of `a*b`, only a is
/// marked.
[[nodiscard]] std::vector<char> linear_parameters(const Graph& graph, NodeId root,
                                                  std::size_t count);

/// The `index` of each leaf of one kind that the roots depend on, in the order they were made.
[[nodiscard]] std::vector<std::size_t> leaves_used(const Graph& graph,
                                                   std::span<const NodeId> roots, Op kind);

/// Whether each row of the roots depends on that row of the data alone.
[[nodiscard]] bool is_row_by_row(const Graph& graph, std::span<const NodeId> roots);

}  // namespace talweg
