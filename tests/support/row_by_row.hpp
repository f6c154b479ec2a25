// A graph evaluated as written, a row at a time, in extended precision: the truth for compiled
// code.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "expr/graph.hpp"
#include "expr/operations.hpp"

namespace talweg::testing {

/// The value of every node that the roots need, by its id.
inline std::vector<long double> values_at_row(const Graph& graph, std::span<const NodeId> roots,
                                              std::span<const double> parameters,
                                              std::span<const double* const> columns,
                                              std::size_t row) {
  std::vector<long double> values(graph.size());
  for (const NodeId id : reachable(graph, roots)) {
    const Node& node = graph[id];
    const auto [a, b, c] = node.in;
    if (node.op == Op::column) {
      values[id] = columns[node.index][row];
    } else if (is_leaf(node.op)) {
      values[id] = node.op == Op::parameter ? parameters[node.index] : node.value;
    } else {
      values[id] = value_of(node.op, values[a], values[b], values[c]);
    }
  }
  return values;
}

}  // namespace talweg::testing
