// Forward-mode derivatives, graph to graph.
#include "expr/derivative.hpp"

#include "core/fail.hpp"
#include "expr/call.hpp"
#include "expr/operations.hpp"

namespace talweg {

Differentiator::Differentiator(Graph& graph, std::span<const NodeId> roots)
    : graph_(graph),
      roots_(roots.begin(), roots.end()),
      order_(reachable(graph, roots)),
      rate_(graph.size()) {}

std::vector<NodeId> Differentiator::along(const std::function<NodeId(NodeId, const Node&)>& seed) {
  for (const NodeId id : order_) {
    const auto [a, b, c] = graph_[id].in;
    const Op op = graph_[id].op;
    if (op == Op::constant || (!is_leaf(op) && (rate_[a] | rate_[b] | rate_[c]) == Graph::zero)) {
      rate_[id] = Graph::zero;
      continue;
    }
    const Node node = graph_[id];
    if (is_leaf(op)) {
      rate_[id] = seed(id, node);
    } else {
      rate_[id] = is_elementwise(op) ? through_elementwise(id, node)
                                     : rate_across_rows(graph_, id, {rate_[a], rate_[b], rate_[c]});
    }
  }
  std::vector<NodeId> rates;
  rates.reserve(roots_.size());
  for (const NodeId root : roots_) rates.push_back(rate_[root]);
  return rates;
}

std::vector<NodeId> Differentiator::by(NodeId leaf) {
  return along([leaf](NodeId id, const Node&) { return id == leaf ? Graph::one : Graph::zero; });
}

NodeId Differentiator::through_elementwise(NodeId id, const Node& node) {
  if (node.op == Op::add || node.op == Op::subtract) {
    return graph_.make(node.op, rate_[node.in[0]], rate_[node.in[1]]);
  }
  const std::array<NodeId, 3> partial = partials(graph_, id);
  NodeId total = Graph::zero;
  for (std::size_t k = 0; k < partial.size(); ++k) {
    const NodeId rate = rate_[node.in[k]];
    total = selects(node.op)
                ? (rate == Graph::zero ? total : graph_.make(Op::where, partial[k], rate, total))
                : graph_.make(Op::add, total, graph_.make(Op::multiply, partial[k], rate));
  }
  return total;
}

NodeId rate_across_rows(Graph& graph, NodeId id, const std::array<NodeId, 3>& rates) {
  const Node node = graph[id];
  const auto [a, b, c] = node.in;
  // A rate may be uniform where its operand is not; these operations need its length.
  const auto rate_of = [&](std::size_t k) {
    const NodeId operand = node.in[k];
    if (rates[k] == Graph::zero || graph[rates[k]].per_row() || !graph[operand].per_row())
      return rates[k];
    return graph.make(Op::multiply, rates[k], graph.make(Op::equal, operand, operand));
  };
  switch (node.op) {
    case Op::sum:
    case Op::gather:
    case Op::scatter:
      return graph.remake(node, rates);
    case Op::call:
      return node.call().forward(graph, id, rates);
    case Op::cumsum:
      return graph.make(Op::cumsum, rate_of(0));
    case Op::convolve:
      return graph.make(Op::add, graph.make(Op::convolve, rate_of(0), b),
                        graph.make(Op::convolve, a, rate_of(1)));
    default:
      if (rates[1] != Graph::zero)
        fail("the second argument of interp cannot depend on a parameter");
      const NodeId slope =
          node.op == Op::interp ? graph.make(Op::interp_slope, a, b, c) : Graph::zero;
      return graph.make(Op::add, graph.make(Op::multiply, slope, rates[0]),
                        graph.make(node.op, a, b, rate_of(2)));
  }
}

std::vector<NodeId> derivatives(Graph& graph, NodeId root, std::size_t count) {
  Differentiator differentiator(graph, {&root, 1});
  std::vector<NodeId> found(count);
  for (std::size_t k = 0; k < count; ++k) found[k] = differentiator.by(graph.parameter(k))[0];
  return found;
}

}  // namespace talweg
