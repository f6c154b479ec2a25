// Forward-mode derivatives, graph to graph. A derivative is an ordinary node, so it can be
// differentiated again, printed and compiled.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// Differentiates the same roots along any number of directions, sharing the work between them.
class Differentiator {
 public:
  Differentiator(Graph& graph, std::span<const NodeId> roots);

  /// The roots' rates of change when each leaf changes at the rate `seed(id, leaf)`.
  [[nodiscard]] std::vector<NodeId> along(const std::function<NodeId(NodeId, const Node&)>& seed);
  /// The roots' derivatives by one leaf.
  [[nodiscard]] std::vector<NodeId> by(NodeId leaf);

 private:
  NodeId through_elementwise(NodeId id, const Node& node);

  Graph& graph_;
  std::vector<NodeId> roots_;
  std::vector<NodeId> order_;
  std::vector<NodeId> rate_;
};

/// The rate of a node that is not elementwise, from those of its operands.
[[nodiscard]] NodeId rate_across_rows(Graph& graph, NodeId id, const std::array<NodeId, 3>& rates);

/// The derivatives of `root` by the parameters 0 to count - 1.
[[nodiscard]] std::vector<NodeId> derivatives(Graph& graph, NodeId root, std::size_t count);

}  // namespace talweg
