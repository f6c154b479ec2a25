// Writing an objective as a sum of products of powers, to see whether it is a normal likelihood.
#include "problem/objective/likelihood.hpp"

#include <cmath>
#include <map>
#include <vector>

namespace talweg {
namespace {

// A coefficient times powers of nodes that are no products themselves.
struct Monomial {
  double coefficient = 1;
  std::map<NodeId, double> powers;
  bool has_data_factor = false;
};

class Expansion {
 public:
  Expansion(const Graph& graph, std::size_t rows)
      : graph_(graph), rows_(static_cast<double>(rows)) {}

  // Collects the terms that have variables. Their coefficients are per row.
  void add_terms(NodeId id, double weight, bool summed) {
    Monomial term = factored(id);
    if (term.powers.empty()) return;
    term.coefficient *= weight;
    const auto [only, power] = *term.powers.begin();
    const Node& node = graph_[only];
    const bool plain = term.powers.size() == 1 && power == 1 && !term.has_data_factor;
    if (plain && (node.op == Op::add || node.op == Op::subtract)) {
      add_terms(node.in[0], term.coefficient, summed);
      add_terms(node.in[1], node.op == Op::add ? term.coefficient : -term.coefficient, summed);
    } else if (const std::optional<NodeId> sum = summed ? std::nullopt : lone_sum(term)) {
      term.powers.erase(*sum);
      if (term.powers.empty() && !term.has_data_factor)
        return add_terms(graph_[*sum].in[0], term.coefficient, true);
      multiply(term, graph_[*sum].in[0], 1);
      terms.push_back(std::move(term));
    } else {
      if (!summed) term.coefficient /= rows_;
      terms.push_back(std::move(term));
    }
  }

  [[nodiscard]] Monomial factored(NodeId id) {
    Monomial product;
    multiply(product, id, 1);
    return product;
  }

  [[nodiscard]] bool complete() const { return visits_ < most_visits; }

  std::vector<Monomial> terms;

 private:
  // This bounds the recursion too.
  static constexpr int most_visits = 500;

  [[nodiscard]] std::optional<NodeId> lone_sum(const Monomial& term) const {
    for (const auto& [id, power] : term.powers) {
      if (graph_[id].op == Op::sum && graph_[id].index == data_rows && power == 1) return id;
    }
    return std::nullopt;
  }

  void multiply(Monomial& product, NodeId id, double power) {
    if (++visits_ >= most_visits) return;
    const Node& node = graph_[id];
    const auto [a, b, unused] = node.in;
    if (node.op == Op::constant || (node.op == Op::row_count && node.index == data_rows)) {
      product.coefficient *= std::pow(node.op == Op::constant ? node.value : rows_, power);
    } else if (node.op == Op::multiply || node.op == Op::divide) {
      multiply(product, a, power);
      multiply(product, b, node.op == Op::divide ? -power : power);
    } else if (node.op == Op::negate) {
      product.coefficient *= std::pow(-1, power);
      multiply(product, a, power);
    } else if (node.op == Op::square || node.op == Op::sqrt) {
      multiply(product, a, node.op == Op::square ? 2 * power : power / 2);
    } else if (node.op == Op::pow && graph_.is_constant(b)) {
      multiply(product, a, power * graph_[b].value);
    } else if (node.has_parameter) {
      product.powers[id] += power;
    } else {
      product.has_data_factor = true;
    }
  }

  const Graph& graph_;
  double rows_;
  int visits_ = 0;
};

// Data less a model, or the reverse.
bool is_residual(const Graph& graph, NodeId id) {
  for (; graph[id].op == Op::subtract || graph[id].op == Op::add; id = graph[id].in[0]) {
    for (const NodeId side : graph[id].operands()) {
      if (graph[side].per_row() && !graph[side].has_parameter) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<double> normal_errordef(const Graph& graph, NodeId root, double sign,
                                      std::size_t rows) {
  Expansion expansion(graph, rows);
  expansion.add_terms(root, sign, false);
  if (expansion.terms.size() != 2) return std::nullopt;
  const bool swapped = expansion.terms[0].powers.size() > 1;
  const Monomial& normalization = expansion.terms[swapped ? 1 : 0];
  Monomial& misfit = expansion.terms[swapped ? 0 : 1];
  const auto [logarithm, times] = *normalization.powers.begin();
  if (normalization.powers.size() != 1 || normalization.has_data_factor || times != 1 ||
      graph[logarithm].op != Op::log || misfit.powers.size() != 2 || !(misfit.coefficient > 0))
    return std::nullopt;
  const Monomial argument = expansion.factored(graph[logarithm].in[0]);
  if (argument.powers.size() != 1 || !expansion.complete()) return std::nullopt;
  const auto [width, inner_power] = *argument.powers.begin();
  const double q = -misfit.powers[width];
  misfit.powers.erase(width);
  const auto [residual, power] = *misfit.powers.begin();
  const double errordef = normalization.coefficient * inner_power / q;
  const bool normal = misfit.powers.size() == 1 && power == 2 && is_residual(graph, residual);
  return normal && errordef > 0 ? std::optional(errordef) : std::nullopt;
}

}  // namespace talweg
