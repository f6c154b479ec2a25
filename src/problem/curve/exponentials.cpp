// Finding a curve's exponentials, and moving their origins.
#include "problem/curve/exponentials.hpp"

#include <algorithm>

#include "expr/operations.hpp"
#include "expr/print.hpp"

namespace talweg {
namespace {

// Reads one exponent. It gives up on a long one, which bounds the depth of every recursion here.
class ExponentReader {
 public:
  explicit ExponentReader(const Graph& graph) : graph_(graph) {}

  bool is_abscissa(NodeId id) {
    const Node& node = graph_[id];
    if (node.has_parameter || --budget_ < 0) return false;
    if (is_leaf(node.op)) return node.op == Op::constant || node.extent == data_rows;
    return is_elementwise(node.op) && node.op != Op::exp &&
           (node.op != Op::pow || graph_.is_constant(node.in[1])) &&
           std::ranges::all_of(node.operands(), [&](NodeId in) { return is_abscissa(in); });
  }

  bool read_sum(NodeId id, double sign, std::vector<Exponential::Term>& terms) {
    const Node& node = graph_[id];
    if (node.extent != data_rows || --budget_ < 0) return false;
    if (node.op == Op::negate) return read_sum(node.in[0], -sign, terms);
    if (node.has_parameter && (node.op == Op::add || node.op == Op::subtract)) {
      return read_sum(node.in[0], sign, terms) &&
             read_sum(node.in[1], node.op == Op::add ? sign : -sign, terms);
    }
    Exponential::Term& term = terms.emplace_back(Exponential::Term{id, sign});
    for (int side = varying_side(graph_, id); side >= 0; side = varying_side(graph_, id)) {
      if (--budget_ < 0) return false;
      term.divides ^= graph_[id].op == Op::divide && side == 1;
      id = graph_[id].in[side];
    }
    term.abscissa = {id};
    return is_abscissa(id);
  }

  /// The one operand of a product, quotient or negation that varies by row; or -1.
  static int varying_side(const Graph& graph, NodeId id) {
    const Node& node = graph[id];
    if (node.op != Op::multiply && node.op != Op::divide && node.op != Op::negate) return -1;
    if (!graph[node.in[1]].per_row()) return 0;
    return graph[node.in[0]].per_row() ? -1 : 1;
  }

 private:
  const Graph& graph_;
  int budget_ = 64;
};

NodeId with_abscissa(Graph& graph, NodeId term, NodeId replacement) {
  const int side = ExponentReader::varying_side(graph, term);
  if (side < 0) return replacement;
  Node node = graph[term];
  node.in[side] = with_abscissa(graph, node.in[side], replacement);
  return graph.remake(node, node.in);
}

}  // namespace

std::vector<Exponential> exponentials_of(const Graph& graph, NodeId curve) {
  std::vector<Exponential> found;
  for (const NodeId id : reachable(graph, {&curve, 1})) {
    const Node& node = graph[id];
    if ((node.op != Op::exp && node.op != Op::pow) || node.extent != data_rows) continue;
    const auto [base, power, unused] = node.in;
    ExponentReader reader(graph);
    std::vector<Exponential::Term> terms;
    if (node.op == Op::pow && graph[base].per_row()) {
      if (graph[power].per_row() || graph.is_constant(power) || !reader.is_abscissa(base)) continue;
      terms = {{.node = power, .abscissa = {base, true}}};
    } else if ((node.op == Op::pow && graph.is_constant(base) && graph[base].value <= 0) ||
               !reader.read_sum(node.op == Op::exp ? base : power, 1, terms)) {
      continue;
    }
    found.push_back({id, std::move(terms)});
  }
  return found;
}

std::vector<Abscissa> abscissas_of(const Graph& graph, NodeId curve,
                                   std::span<const std::string> columns) {
  std::vector<Abscissa> all;
  for (const Exponential& exponential : exponentials_of(graph, curve)) {
    for (const Exponential::Term& term : exponential.terms) {
      if (std::ranges::count(all, term.abscissa) == 0) all.push_back(term.abscissa);
    }
  }
  std::ranges::sort(all, {}, [&](const Abscissa& each) {
    return std::pair(to_formula(graph, each.node, {.columns = columns}), each.must_be_positive);
  });
  return all;
}

Recentred recentre(Graph& graph, const Exponential& exponential,
                   std::span<const NodeId> references) {
  Expr exponent(graph, Graph::zero);
  Expr shift = exponent;
  for (std::size_t k = 0; k < references.size(); ++k) {
    const Exponential::Term& term = exponential.terms[k];
    const Expr x(graph, term.abscissa.node);
    const Expr reference(graph, references[k]);
    Expr rest(graph, term.node);
    if (references[k] != Graph::zero && term.abscissa.must_be_positive) {
      // As an exponential, it is started on the scale of the data's range.
      return {exp(rest * log(x / reference)).node_in(graph),
              (rest * log(reference)).node_in(graph)};
    }
    if (references[k] != Graph::zero) {
      const Expr there(graph, with_abscissa(graph, term.node, references[k]));
      rest = term.divides
                 ? there * ((reference - x) / x)
                 : Expr(graph, with_abscissa(graph, term.node, (x - reference).node_in(graph)));
      shift = shift + term.sign * there;
    }
    exponent = exponent + term.sign * rest;
  }
  const Node node = graph[exponential.node];
  if (node.op == Op::exp) return {exp(exponent).node_in(graph), shift.node_in(graph)};
  return {graph.make(Op::pow, node.in[0], exponent.node_in(graph)),
          (shift * log(Expr(graph, node.in[0]))).node_in(graph)};
}

}  // namespace talweg
