// Applying the table of operations: their names and derivatives, and the arithmetic of Expr.
#include "expr/operations.hpp"

#include <cassert>

#include "core/fail.hpp"
#include "expr/graph.hpp"

namespace talweg {
namespace {

#define TALWEG_ROW(name, arity, symbol, ...) Operation{#name, arity, symbol},
constexpr std::array operation_table = {TALWEG_OPERATIONS(TALWEG_ROW) Operation{"sum", 1},
                                        Operation{"cumsum", 1},
                                        Operation{"convolve", 2},
                                        Operation{"interp", 3},
                                        Operation{"interp_slope", 3},
                                        Operation{"gather", 1},
                                        Operation{"scatter", 1},
                                        Operation{"call", 3},
                                        Operation{"constant", 0},
                                        Operation{"symbol", 0},
                                        Operation{"parameter", 0},
                                        Operation{"row_count", 0},
                                        Operation{"column", 0},
                                        Operation{"window", 0}};
#undef TALWEG_ROW
static_assert(operation_table.size() == static_cast<std::size_t>(Op::window) + 1);

std::array<Expr, 3> partial_formulas(Op op, const Expr& a, const Expr& b, const Expr& v) {
  using namespace traced;
  switch (op) {
#define TALWEG_CASE(name, arity, symbol, value, ...) \
  case Op::name:                                     \
    return {__VA_ARGS__};
    TALWEG_OPERATIONS(TALWEG_CASE)  // NOLINT(bugprone-branch-clone)
#undef TALWEG_CASE
    default:
      return {};
  }
}

}  // namespace

const Operation& describe(Op op) { return operation_table[static_cast<std::size_t>(op)]; }

std::array<NodeId, 3> partials(Graph& graph, NodeId node) {
  const Node of = graph[node];
  assert(is_elementwise(of.op));
  const auto [a, b, c] =
      partial_formulas(of.op, {graph, of.in[0]}, {graph, of.in[1]}, {graph, node});
  return {a.node_in(graph), b.node_in(graph), c.node_in(graph)};
}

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

Expr traced::mean(const Expr& a) {
  if (a.graph() == nullptr) return a;
  Graph& graph = *a.graph();
  const Extent extent = graph[a.node_in(graph)].extent;
  return sum(a) / Expr(graph, graph.row_count(extent));
}

}  // namespace talweg
