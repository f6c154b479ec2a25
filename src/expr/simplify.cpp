// Rewrites that a graph applies as each node is made.
#include "expr/simplify.hpp"

#include <numbers>

#include "expr/operations.hpp"

namespace talweg {
namespace {

using Simpler = std::optional<NodeId>;

bool is_negation(const Graph& graph, NodeId id) { return graph[id].op == Op::negate; }
NodeId inner(const Graph& graph, NodeId id) { return graph[id].in[0]; }

Simpler simplify_add(Graph& graph, NodeId a, NodeId b) {
  if (a == Graph::zero) return b;
  if (b == Graph::zero) return a;
  if (is_negation(graph, b)) return graph.make(Op::subtract, a, inner(graph, b));
  if (is_negation(graph, a)) return graph.make(Op::subtract, b, inner(graph, a));
  return {};
}

Simpler simplify_subtract(Graph& graph, NodeId a, NodeId b) {
  if (b == Graph::zero) return a;
  if (a == Graph::zero) return graph.make(Op::negate, b);
  if (is_negation(graph, b)) return graph.make(Op::add, a, inner(graph, b));
  return {};
}

// Signs move outwards, where sums and squares absorb them, but never from one number to every row.
bool sign_moves_out(const Graph& graph, NodeId from, NodeId other) {
  return is_negation(graph, from) && (graph[from].per_row() || !graph[other].per_row());
}

Simpler simplify_product(Graph& graph, Op op, NodeId a, NodeId b) {
  if (b == Graph::one || a == Graph::zero) return a;
  if (graph.is(b, -1)) return graph.make(Op::negate, a);
  if (sign_moves_out(graph, a, b))
    return graph.make(Op::negate, graph.make(op, inner(graph, a), b));
  if (sign_moves_out(graph, b, a))
    return graph.make(Op::negate, graph.make(op, a, inner(graph, b)));
  if (op == Op::divide) return {};
  if (a == Graph::one || b == Graph::zero) return b;
  if (graph.is(a, -1)) return graph.make(Op::negate, b);
  if (a == b) return graph.make(Op::square, a);
  return {};
}

Simpler simplify_power(Graph& graph, NodeId a, NodeId b) {
  if (b == Graph::zero) return Graph::one;
  if (b == Graph::one) return a;
  if (graph.is(b, 2)) return graph.make(Op::square, a);
  if (graph.is(b, 0.5)) return graph.make(Op::sqrt, a);
  // A norm has no derivatives at zero, but its higher powers do.
  if (graph[a].op == Op::norm && graph.is_constant(b) && graph[b].value > 2)
    return graph.make(Op::pow, inner(graph, a), graph.constant(graph[b].value / 2));
  if (graph.is(a, std::numbers::e)) return graph.make(Op::exp, b);
  return {};
}

Simpler simplify_root(Graph& graph, Op op, NodeId a) {
  if (graph[a].op == Op::square) return graph.make(Op::abs, inner(graph, a));
  if (op == Op::sqrt && graph[a].sum_of_squares) return graph.make(Op::norm, a);
  return {};
}

}  // namespace

std::optional<NodeId> simplify(Graph& graph, Op op, NodeId a, NodeId b, NodeId c) {
  if (is_elementwise(op) && graph.is_constant(a) && graph.is_constant(b) && graph.is_constant(c)) {
    return graph.constant(value_of(op, graph[a].value, graph[b].value, graph[c].value));
  }
  switch (op) {
    case Op::add:
      return simplify_add(graph, a, b);
    case Op::subtract:
      return simplify_subtract(graph, a, b);
    case Op::multiply:
    case Op::divide:
      return simplify_product(graph, op, a, b);
    case Op::pow:
      return simplify_power(graph, a, b);
    case Op::sqrt:
    case Op::norm:
      return simplify_root(graph, op, a);
    case Op::negate:
      return is_negation(graph, a) ? Simpler(inner(graph, a)) : Simpler();
    case Op::square:
      if (graph[a].op == Op::norm) return inner(graph, a);
      if (!is_negation(graph, a) && graph[a].op != Op::abs) return {};
      return graph.make(op, inner(graph, a));
    case Op::where:
      if (graph.is_constant(a)) return a == Graph::zero ? c : b;
      return b == c ? Simpler(b) : Simpler();
    case Op::cumsum:
      return a == Graph::zero ? Simpler(a) : Simpler();
    case Op::convolve:
      return a == Graph::zero || b == Graph::zero ? Simpler(Graph::zero) : Simpler();
    case Op::interp:
    case Op::interp_slope:
      return c == Graph::zero ? Simpler(c) : Simpler();
    default:
      return {};
  }
}

}  // namespace talweg
