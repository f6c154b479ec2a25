// Reading an objective's shape from its graph.
#include "problem/objective/shape.hpp"

#include <algorithm>
#include <cmath>

#include "expr/operations.hpp"
#include "talweg/result.hpp"

namespace talweg {
namespace {

// +1 or -1 for a factor of known sign that no variable affects; otherwise 0.
int sign_of_factor(const Node& node) {
  if (node.has_parameter) return 0;
  if (node.op == Op::constant) return node.value > 0 ? 1 : -1;
  return node.op == Op::row_count || node.sum_of_squares ? 1 : 0;
}

struct Summand {
  NodeId node;
  NodeId weight;
  int sign;
  Extent extent;
};

// Adds the parts of a sum or a multiple to `pending`. Returns false for any other node.
bool take_apart(Graph& graph, const Summand& term, std::vector<Summand>& pending) {
  const Node node = graph[term.node];
  auto [a, b, unused] = node.in;
  const auto add = [&](NodeId part, NodeId weight, int sign) {
    pending.push_back({part, weight, sign * term.sign, term.extent});
  };
  switch (node.op) {
    case Op::add:
      add(a, term.weight, 1);
      add(b, term.weight, 1);
      return true;
    case Op::subtract:
      add(a, term.weight, 1);
      add(b, graph.make(Op::negate, term.weight), -1);
      return true;
    case Op::negate:
      add(a, graph.make(Op::negate, term.weight), -1);
      return true;
    case Op::sum:
      pending.push_back({a, term.weight, term.sign, node.index});
      return term.extent == uniform;
    case Op::multiply:
    case Op::divide:
      if (node.op == Op::multiply && graph[b].has_parameter) std::swap(a, b);
      add(a, graph.make(node.op, term.weight, b), sign_of_factor(graph[b]));
      return sign_of_factor(graph[b]) != 0;
    default:
      return false;
  }
}

double floor_from_operands(const Graph& graph, const Node& node, std::span<const double> floors) {
  const auto [a, b, c] = node.in;
  const bool positive = floors[a] >= 0 && floors[b] >= 0;
  switch (node.op) {
    case Op::constant:
      return node.value;
    case Op::square:
    case Op::abs:
    case Op::norm:
    case Op::sqrt:
    case Op::exp:
    case Op::row_count:
      return 0;
    case Op::log:
      return floors[a] > 0 ? std::log(floors[a]) : -infinity;
    case Op::log1p:
      return floors[a] >= 0 ? 0 : -infinity;
    case Op::add:
      return floors[a] + floors[b];
    case Op::subtract:
      return graph.is_constant(b) ? floors[a] - floors[b] : -infinity;
    case Op::multiply:
      return positive ? floors[a] * floors[b] : -infinity;
    case Op::divide:
    case Op::sum:
    case Op::gather:
    case Op::scatter:
      return positive ? 0 : -infinity;
    case Op::pow:
      return floors[a] >= 0 || (graph.is_constant(b) && std::fmod(floors[b], 2) == 0) ? 0
                                                                                      : -infinity;
    case Op::max:
      return std::max(floors[a], floors[b]);
    case Op::where:
      return std::min(floors[b], floors[c]);
    default:
      return -infinity;
  }
}

bool is_piecewise(Op op) {
  const bool compares = op >= Op::less && op <= Op::either;
  return compares || op == Op::min || op == Op::max || op == Op::abs || op == Op::norm ||
         op == Op::sign || op == Op::floor || op == Op::mod || op == Op::interp;
}

// Marks the nodes whose kinks show in the roots. That of max(0, u) does not where it is only
// squared.
std::vector<bool> exposed_nodes(const Graph& graph, std::span<const NodeId> roots) {
  std::vector<bool> exposed(graph.size());
  for (const NodeId root : roots) exposed[root] = true;
  for (const NodeId id : reachable(graph, roots)) {
    for (const NodeId operand : graph[id].operands()) {
      const Node& inner = graph[operand];
      const bool hinge = (inner.op == Op::max || inner.op == Op::min) &&
                         (inner.in[0] == Graph::zero || inner.in[1] == Graph::zero);
      if (!hinge || graph[id].op != Op::square) exposed[operand] = true;
    }
  }
  return exposed;
}

// Each kink becomes a parabola that meets it smoothly at the edges of the band.
class Rounder {
 public:
  Rounder(Graph& graph, std::size_t first_width, Rounded& found)
      : graph_(graph), first_width_(first_width), found_(found) {}

  Expr round(NodeId id) {
    const Node node = graph_[id];
    const Expr exact(graph_, id);
    const Expr a(graph_, node.in[0]);
    const Expr b(graph_, node.in[1]);
    if (!node.has_parameter) return exact;
    if (node.op == Op::where) return blend(node, exact);

    if (node.op != Op::abs && node.op != Op::norm && !selects(node.op)) return exact;

    const Expr squared = node.op == Op::norm ? a : square(a - b);
    const Expr width = new_width(squared, false);
    const Expr magnitude = 0.5 * (squared / width + width);
    const Expr inside = node.op == Op::max   ? 0.5 * (a + b + magnitude)
                        : node.op == Op::min ? 0.5 * (a + b - magnitude)
                                             : magnitude;
    return where(squared < square(width), inside, exact);
  }

 private:
  Expr new_width(const Expr& squared, bool is_switch) {
    found_.switches.push_back(is_switch);
    const bool rows = graph_[squared.node_in(graph_)].per_row();
    found_.sizes.push_back((rows ? mean(squared) : squared).node_in(graph_));
    return {graph_, graph_.parameter(first_width_ + found_.sizes.size() - 1)};
  }

  // Within the band, `where` passes smoothly from one arm to the other, if both are defined there.
  Expr blend(const Node& node, const Expr& exact) {
    const Node test = graph_[node.in[0]];
    if (!test.has_parameter || (test.op != Op::less && test.op != Op::at_most)) return exact;
    const Expr gap = Expr(graph_, test.in[0]) - Expr(graph_, test.in[1]);
    const Expr below(graph_, node.in[1]);
    const Expr above(graph_, node.in[2]);
    const Expr width = new_width(square(gap), true);
    const Expr across = gap / width;
    const Expr inside = below + (0.5 + across * (0.75 - 0.25 * square(across))) * (above - below);
    return where(abs(gap) < width && abs(above - below) < infinity, inside, exact);
  }

  Graph& graph_;
  std::size_t first_width_;
  Rounded& found_;
};

}  // namespace

std::vector<Square> squares_of(Graph& graph, NodeId root) {
  // A shared term is visited once for each use, so the walk is given a budget.
  constexpr std::size_t most_terms = 100'000;
  std::vector<Square> squares;
  std::vector<Summand> pending = {{root, Graph::one, 1, uniform}};
  for (std::size_t visited = 0; !pending.empty(); ++visited) {
    const Summand term = pending.back();
    pending.pop_back();
    const Node node = graph[term.node];
    if (!node.has_parameter) continue;
    if (node.op == Op::square && term.sign > 0) {
      squares.push_back({term.weight, node.in[0], term.extent});
    } else if (visited > most_terms || !take_apart(graph, term, pending)) {
      return {};
    }
  }
  return squares;
}

double floor_of(const Graph& graph, NodeId root) {
  std::vector<double> floors(root + 1);
  for (const NodeId id : reachable(graph, {&root, 1})) {
    floors[id] = floor_from_operands(graph, graph[id], floors);
  }
  return floors[root];
}

Rounded round_kinks(Graph& graph, std::span<const NodeId> roots, std::size_t first_width) {
  Rounded found;
  Rounder rounder(graph, first_width, found);
  const std::vector<bool> exposed = exposed_nodes(graph, roots);
  found.roots = rewrite(graph, roots, [&](NodeId id, const Node& node, std::array<NodeId, 3> in) {
    found.piecewise = found.piecewise || (node.has_parameter && is_piecewise(node.op));
    const NodeId rebuilt = is_leaf(node.op) || in == node.in ? id : graph.remake(node, in);
    return exposed[id] ? rounder.round(rebuilt).node_in(graph) : rebuilt;
  });
  return found;
}

}  // namespace talweg
