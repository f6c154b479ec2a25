// Evaluating a graph as written, a row at a time, in extended precision.
#include "eval/precise.hpp"

#include "expr/operations.hpp"

namespace talweg {

PreciseEvaluator::PreciseEvaluator(const Graph& graph, std::span<const NodeId> roots,
                                   std::span<const double> parameters)
    : graph_(graph), values_(graph.size()) {
  for (const NodeId id : reachable(graph, roots)) {
    const Node& node = graph[id];
    if (node.per_row()) {
      per_row_.push_back(id);
    } else if (is_leaf(node.op)) {
      values_[id] = node.op == Op::parameter ? parameters[node.index] : node.value;
    } else {
      compute(id);
    }
  }
}

void PreciseEvaluator::move_to_row(std::span<const double* const> columns, std::size_t row) {
  for (const NodeId id : per_row_) {
    if (graph_[id].op == Op::column) {
      values_[id] = columns[graph_[id].index][row];
    } else {
      compute(id);
    }
  }
}

void PreciseEvaluator::compute(NodeId id) {
  const auto [a, b, c] = graph_[id].in;
  values_[id] = value_of(graph_[id].op, values_[a], values_[b], values_[c]);
}

}  // namespace talweg
