// Rewriting a graph so that as little as possible is computed for each row.
#pragma once

#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// A value as a uniform factor times a part that varies by row (Graph::one if none does).
struct Factored {
  NodeId factor = Graph::one;
  NodeId rows = Graph::one;
};

/// Gathers uniform factors out of products and sums, shares reciprocals, and expands small powers.
/// Arithmetic on data alone keeps its order, so that a test such as `x/10 <= 0.3` is exact. For a
/// `jacobian`, other powers that vary are computed from a logarithm, which their slopes share.
[[nodiscard]] std::vector<Factored> lower(Graph& graph, std::span<const NodeId> roots,
                                          bool jacobian);

[[nodiscard]] inline NodeId product(Graph& graph, Factored value) {
  return graph.make(Op::multiply, value.factor, value.rows);
}

}  // namespace talweg
