// Dimensional analysis. Each node scales by a power of c that is linear in the parameters' powers.
// The terms of a sum must scale alike, and the argument of a function not at all.
#include "expr/scaling.hpp"

#include <algorithm>
#include <vector>

#include "expr/operations.hpp"

namespace talweg {
namespace {

/// The coefficients of a linear form, by unknown. The last unknown stands for the number 1.
using LinearForm = std::map<std::size_t, double>;

LinearForm plus_multiple(LinearForm form, double multiple, const LinearForm& other) {
  for (const auto& [index, coefficient] : other) {
    form[index] += multiple * coefficient;
    if (form[index] == 0) form.erase(index);
  }
  return form;
}

// Gaussian elimination, one equation at a time. The coefficients are small dyadic numbers.
class PowerEquations {
 public:
  explicit PowerEquations(std::size_t count) : pivots_(count) {}

  void equate(const LinearForm& left, const LinearForm& right = {}) {
    LinearForm form = plus_multiple(left, -1, right);
    while (!form.empty() && consistent_) {
      const auto [first, coefficient] = *form.begin();
      consistent_ = first < pivots_.size();
      if (!consistent_) return;
      if (pivots_[first].empty()) pivots_[first] = plus_multiple({}, 1 / coefficient, form);
      form = plus_multiple(std::move(form), -coefficient, pivots_[first]);
      form.erase(first);
    }
  }

  /// An unknown that the equations leave open is 0.
  [[nodiscard]] std::optional<std::vector<double>> solution() const {
    if (!consistent_) return {};
    std::vector<double> values(pivots_.size() + 1);
    values.back() = 1;
    for (std::size_t k = pivots_.size(); k-- > 0;) {
      for (const auto& [index, coefficient] : pivots_[k]) {
        if (index != k) values[k] -= coefficient * values[index];
      }
    }
    return values;
  }

 private:
  std::vector<LinearForm> pivots_;
  bool consistent_ = true;
};

LinearForm power_of_node(const Node& node, std::span<const LinearForm> powers,
                         PowerEquations& equations) {
  const auto [a, b, c] = node.in;
  const auto alike = [&](NodeId one, NodeId other) {
    if (one == Graph::zero) return powers[other];
    if (other != Graph::zero) equations.equate(powers[one], powers[other]);
    return powers[one];
  };
  switch (node.op) {
    case Op::add:
    case Op::subtract:
    case Op::min:
    case Op::max:
      return alike(a, b);
    case Op::negate:
    case Op::abs:
    case Op::sum:
    case Op::cumsum:
    case Op::gather:
    case Op::scatter:
      return powers[a];
    case Op::multiply:
    case Op::convolve:
      return plus_multiple(powers[a], 1, powers[b]);
    case Op::divide:
      return plus_multiple(powers[a], -1, powers[b]);
    case Op::square:
      return plus_multiple({}, 2, powers[a]);
    case Op::sqrt:
    case Op::norm:
      return plus_multiple({}, 0.5, powers[a]);
    case Op::equal:
      alike(a, b);
      return {};
    case Op::where:
      equations.equate(powers[a]);
      return alike(b, c);
    case Op::interp:
      alike(a, b);
      return powers[c];
    default:
      for (const NodeId operand : node.operands()) equations.equate(powers[operand]);
      return {};
  }
}

}  // namespace

std::optional<std::map<std::size_t, double>> compensating_powers(
    const Graph& graph, NodeId root, NodeId factor, std::span<const std::size_t> scalable) {
  PowerEquations equations(scalable.size());
  std::vector<LinearForm> powers(graph.size());
  for (const NodeId id : reachable(graph, {&root, 1})) {
    const Node& node = graph[id];
    powers[id] = power_of_node(node, powers, equations);
    if (id == factor) powers[id][scalable.size()] = 1;
    if (node.op != Op::parameter) continue;
    const auto found = std::ranges::find(scalable, static_cast<std::size_t>(node.index));
    if (found != scalable.end()) powers[id][found - scalable.begin()] = 1;
  }
  equations.equate(powers[root]);
  const std::optional<std::vector<double>> values = equations.solution();
  if (!values) return {};
  std::map<std::size_t, double> found;
  for (std::size_t k = 0; k < scalable.size(); ++k) {
    if ((*values)[k] != 0) found[scalable[k]] = (*values)[k];
  }
  return found;
}

}  // namespace talweg
