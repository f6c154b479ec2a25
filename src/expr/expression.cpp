// Expr: arithmetic that builds a graph.
#include "talweg/expression.hpp"

#include "core/fail.hpp"
#include "expr/graph.hpp"
#include "expr/operations.hpp"

namespace talweg::traced {

NodeId Expr::node_in(Graph& graph) const {
  if (graph_ == nullptr) return graph.constant(value_);
  if (graph_ != &graph) fail("a traced value was kept from one call and used in another");
  return node_;
}

Expr Expr::apply(Op op, const Expr& a, const Expr& b, const Expr& c) {
  for (Graph* graph : {a.graph_, b.graph_, c.graph_}) {
    if (graph == nullptr) continue;
    const NodeId first = a.node_in(*graph);
    const NodeId second = b.node_in(*graph);
    return {*graph, graph->make(op, first, second, c.node_in(*graph))};
  }
  if (!is_elementwise(op)) fail("{} needs values that vary by row", describe(op).name);
  return value_of(op, a.value_, b.value_, c.value_);
}

Expr mean(const Expr& a) {
  if (a.graph() == nullptr) return a;
  Graph& graph = *a.graph();
  const Extent extent = graph[a.node_in(graph)].extent;
  return sum(a) / Expr(graph, graph.row_count(extent));
}

}  // namespace talweg::traced
