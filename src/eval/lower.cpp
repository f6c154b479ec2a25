// Rewriting a graph so that as little as possible is computed for each row.
#include "eval/lower.hpp"

#include <algorithm>
#include <cmath>

#include "expr/operations.hpp"

namespace talweg {
namespace {

// Repeated squaring loses about one bit for each doubling of the exponent.
constexpr double largest_expanded_power = 16;

// Whole and half powers cost a few multiplications, where pow costs dozens.
bool is_expandable(const Graph& graph, NodeId exponent) {
  const double size = std::abs(graph[exponent].value);
  return graph.is_constant(exponent) && size <= largest_expanded_power &&
         2 * size == std::floor(2 * size);
}

NodeId expanded_power(Graph& graph, NodeId base, NodeId exponent) {
  if (!is_expandable(graph, exponent)) return graph.make(Op::pow, base, exponent);
  const double size = std::abs(graph[exponent].value);
  NodeId power = size == std::floor(size) ? Graph::one : graph.make(Op::sqrt, base);
  for (auto bits = static_cast<unsigned>(size); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) power = graph.make(Op::multiply, power, base);
    base = graph.make(Op::square, base);
  }
  return graph[exponent].value < 0 ? graph.make(Op::divide, Graph::one, power) : power;
}

Factored whole(const Graph& graph, NodeId id) {
  if (!graph[id].per_row()) return {.factor = id};
  return {.rows = id};
}

// The exponent z of 1 - exp(z) or exp(z) - 1. As written, these move in steps where z is small, and
// a fit can come to rest on one.
std::optional<NodeId> exponent_beside_one(const Graph& graph, const Node& node) {
  const auto [a, b, unused] = node.in;
  if (node.op != Op::subtract || !node.has_parameter || (a != Graph::one && b != Graph::one))
    return {};
  const Node& other = graph[a == Graph::one ? b : a];
  return other.op == Op::exp ? std::optional(other.in[0]) : std::nullopt;
}

// A factor that can be kept apart through this operation, if there is one.
std::optional<Factored> keep_factor(Graph& graph, const Node& node, Factored a, Factored b) {
  switch (node.op) {
    case Op::multiply:
      return Factored{graph.make(node.op, a.factor, b.factor), graph.make(node.op, a.rows, b.rows)};
    case Op::divide:
      return Factored{graph.make(node.op, a.factor, b.factor),
                      graph.make(Op::multiply, a.rows, graph.make(node.op, Graph::one, b.rows))};
    case Op::negate:
      return Factored{graph.make(node.op, a.factor), a.rows};
    case Op::square:
      // Squaring the parts again and again could overflow where the whole does not.
      if (graph[a.rows].op == Op::square || graph[a.rows].op == Op::exp) return {};
      return Factored{graph.make(node.op, a.factor), graph.make(node.op, a.rows)};
    case Op::add:
    case Op::subtract:
      if (a.factor != b.factor || a.rows == Graph::one || b.rows == Graph::one) return {};
      return Factored{a.factor, graph.make(node.op, a.rows, b.rows)};
    case Op::sum:
      return Factored{.factor = graph.make(Op::multiply, a.factor, graph.sum(a.rows, node.index))};
    default:
      return {};
  }
}

}  // namespace

std::vector<Factored> lower(Graph& graph, std::span<const NodeId> roots, bool jacobian) {
  std::vector<Factored> image(graph.size(), {.factor = Graph::zero});
  const std::vector<NodeId> order = reachable(graph, roots);
  const auto has_log = [&](NodeId base) {
    const NodeId log = graph.make(Op::log, base);
    return graph.is_constant(log) || std::ranges::binary_search(order, log);
  };
  for (const NodeId id : order) {
    const Node node = graph[id];
    if (is_leaf(node.op)) {
      image[id] = whole(graph, id);
      continue;
    }
    const auto [a, b, c] = node.in;
    if (const std::optional<NodeId> z = exponent_beside_one(graph, node)) {
      image[id] = whole(graph, graph.make(Op::expm1, product(graph, image[*z])));
      if (a == Graph::one) image[id].factor = graph.make(Op::negate, image[id].factor);
      continue;
    }
    if (node.has_parameter && (node.per_row() || node.op == Op::sum)) {
      if (const auto kept = keep_factor(graph, node, image[a], image[b])) {
        image[id] = *kept;
        continue;
      }
    }
    const std::array in = {product(graph, image[a]), product(graph, image[b]),
                           product(graph, image[c])};
    if (node.op != Op::pow) {
      image[id] = whole(graph, graph.remake(node, in));
    } else if (jacobian && node.per_row() &&
               (graph[b].has_parameter ? has_log(a) || graph[a].has_parameter
                                       : graph[a].has_parameter && !is_expandable(graph, in[1]))) {
      image[id] = {.rows = graph.make(Op::pow_by_log, in[0], in[1], graph.make(Op::log, in[0]))};
    } else {
      image[id] = whole(graph, expanded_power(graph, in[0], in[1]));
    }
  }
  std::vector<Factored> lowered;
  lowered.reserve(roots.size());
  for (const NodeId root : roots) lowered.push_back(image[root]);
  return lowered;
}

}  // namespace talweg
