// What a graph shows about its parameters.
#include "expr/analysis.hpp"

#include <algorithm>

#include "expr/call.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

constexpr int nonlinear = 2;

// The degree of a node as a polynomial, from those of its operands; anything above 1 is
// `nonlinear`.
int degree_of(const Node& node, int a, int b, int c) {
  switch (node.op) {
    case Op::call:
      return node.call().degree(a, b, c);
    case Op::gather:
    case Op::scatter:
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::sum:
    case Op::cumsum:
      return std::max(a, b);
    case Op::multiply:
    case Op::convolve:
      return std::min(a + b, nonlinear);
    case Op::divide:
      return b == 0 ? a : nonlinear;
    case Op::where:
      return a == 0 ? std::max(b, c) : nonlinear;
    case Op::interp:
      return a + b == 0 ? c : nonlinear;
    default:
      return a + b + c == 0 ? 0 : nonlinear;
  }
}

}  // namespace

std::vector<char> linear_parameters(const Graph& graph, NodeId root, std::size_t count) {
  const std::vector<NodeId> order = reachable(graph, {&root, 1});
  std::vector<char> linear(count);
  std::vector<int> degree(graph.size());
  const auto root_is_linear = [&] {
    for (const NodeId id : order) {
      const Node& node = graph[id];
      if (!node.has_parameter) continue;
      if (node.op == Op::parameter) {
        degree[id] = static_cast<std::size_t>(node.index) < count ? linear[node.index] : 0;
      } else {
        degree[id] = degree_of(node, degree[node.in[0]], degree[node.in[1]], degree[node.in[2]]);
      }
      if (degree[id] == nonlinear) return false;
    }
    return true;
  };
  for (char& candidate : linear) {
    candidate = 1;
    candidate = static_cast<char>(root_is_linear());
  }
  return linear;
}

std::vector<std::size_t> leaves_used(const Graph& graph, std::span<const NodeId> roots, Op kind) {
  std::vector<std::size_t> indices;
  for (const NodeId id : reachable(graph, roots)) {
    if (graph[id].op == kind) indices.push_back(graph[id].index);
  }
  return indices;
}

bool is_row_by_row(const Graph& graph, std::span<const NodeId> roots) {
  return std::ranges::none_of(reachable(graph, roots), [&](NodeId id) {
    return crosses_rows(graph[id].op) || graph[id].op == Op::row_count || graph[id].extent > 0;
  });
}

}  // namespace talweg
