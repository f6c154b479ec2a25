// What an objective's graph shows of its shape: a sum of squares, a floor, kinks.
#pragma once

#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// weight * residual^2, summed over `extent` rows if it has any.
struct Square {
  NodeId weight;
  NodeId residual;
  Extent extent = uniform;
};

/// The squares that make up the root, if it is a sum of them, with positive weights, plus a
/// constant. Otherwise none.
[[nodiscard]] std::vector<Square> squares_of(Graph& graph, NodeId root);

/// A value that the root cannot go below; minus infinity if none is evident.
[[nodiscard]] double floor_of(const Graph& graph, NodeId root);

struct Rounded {
  /// The same functions where every width is 0.
  std::vector<NodeId> roots;
  /// For each kink, the mean square of the argument that is zero on it.
  std::vector<NodeId> sizes;
  /// For each, whether it is a `where`, which may well be smooth, and not an abs, min, max or norm.
  std::vector<bool> switches;
  /// Whether any operation is piecewise in the variables.
  bool piecewise = false;
};

/// Rounds off each kink that depends on the variables. Kink k has the width `first_width + k` of
/// the parameter vector.
[[nodiscard]] Rounded round_kinks(Graph& graph, std::span<const NodeId> roots,
                                  std::size_t first_width);

}  // namespace talweg
