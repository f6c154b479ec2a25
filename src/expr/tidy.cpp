// Simplifying a formula for a reader. Each node is read as a sum of terms, and each term as a
// number times powers of other nodes; equal nodes are one node, so like terms and like factors
// meet.
#include "expr/tidy.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "expr/operations.hpp"

namespace talweg {
namespace {

using Powers = std::map<NodeId, double>;

struct Monomial {
  // A fraction, so that a third is not written out in decimals.
  double above = 1;
  double below = 1;
  Powers powers;
};

using Polynomial = std::vector<Monomial>;

// Longer sums and products are closed up, which keeps the work in proportion to the graph.
constexpr std::size_t longest_open = 64;
// Beyond these, a power is not multiplied out and a number is not written as a fraction.
constexpr double most_exponent = 30;
constexpr double most_fraction_product = 1e12;
constexpr int most_divisor = 100;

class Tidier {
 public:
  explicit Tidier(Graph& graph) : graph_(graph) {}

  NodeId run(NodeId root) {
    forms_.resize(root + 1);
    for (const NodeId id : reachable(graph_, {&root, 1})) {
      forms_[id] = read(id);
      const bool long_product =
          forms_[id].size() == 1 && forms_[id][0].powers.size() > longest_open;
      if (forms_[id].size() > longest_open || long_product)
        forms_[id] = {opaque(write(forms_[id]))};
    }
    return write(forms_[root]);
  }

 private:
  static Monomial opaque(NodeId id) { return {.powers = {{id, 1}}}; }

  Polynomial read(NodeId id) {
    const Node node = graph_[id];
    const auto [a, b, c] = node.in;
    switch (node.op) {
      case Op::constant:
        return node.value == 0 ? Polynomial{} : Polynomial{{node.value}};
      case Op::add:
        return added(forms_[a], forms_[b], 1);
      case Op::subtract:
        return added(forms_[a], forms_[b], -1);
      case Op::negate:
        return added({}, forms_[a], -1);
      case Op::multiply:
        return {times(closed(a), closed(b), 1)};
      case Op::divide:
        return {times(closed(a), closed(b), -1)};
      case Op::square:
        return {times({}, closed(a), 2)};
      case Op::sum:
        return {summed(closed(a), node.index)};
      default:
        break;
    }
    const double exponent = graph_.is_constant(b) ? graph_[b].value : 0.5;
    if (node.op == Op::pow && exponent == std::round(exponent) &&
        std::abs(exponent) < most_exponent) {
      return {times({}, closed(a), exponent)};
    }
    if (is_leaf(node.op)) return {opaque(id)};
    return {opaque(graph_.remake(node, {write(forms_[a]), write(forms_[b]), write(forms_[c])}))};
  }

  Monomial closed(NodeId id) {
    if (forms_[id].empty()) return {0};
    return forms_[id].size() == 1 ? forms_[id][0] : opaque(write(forms_[id]));
  }

  static Monomial reduced(Monomial term) {
    const double ratio = term.above / term.below;
    const bool whole = term.above == std::round(term.above) && term.below == std::round(term.below);
    if (!whole || ratio == std::round(ratio) ||
        !(std::abs(term.above * term.below) < most_fraction_product)) {
      return {ratio, 1, std::move(term.powers)};
    }
    const double divisor =
        std::copysign(std::gcd(std::llround(term.above), std::llround(term.below)), term.below);
    return {term.above / divisor, term.below / divisor, std::move(term.powers)};
  }

  static Monomial times(Monomial term, const Monomial& factor, double exponent) {
    term.above *= std::pow(exponent > 0 ? factor.above : factor.below, std::abs(exponent));
    term.below *= std::pow(exponent > 0 ? factor.below : factor.above, std::abs(exponent));
    for (const auto& [base, power] : factor.powers) {
      term.powers[base] += exponent * power;
      if (term.powers[base] == 0) term.powers.erase(base);
    }
    return reduced(std::move(term));
  }

  static Polynomial added(Polynomial sum, const Polynomial& more, double sign) {
    for (Monomial term : more) {
      term.above *= sign;
      const auto like = std::ranges::find(sum, term.powers, &Monomial::powers);
      if (like == sum.end()) {
        sum.push_back(std::move(term));
        continue;
      }
      *like = reduced({like->above * term.below + term.above * like->below,
                       like->below * term.below, std::move(term.powers)});
    }
    std::erase_if(sum, [](const Monomial& term) { return term.above == 0; });
    return sum;
  }

  // Factors that are the same in every row move out of a sum.
  Monomial summed(Monomial term, Extent extent) {
    Monomial rows;
    for (const auto& [base, power] : term.powers) {
      if (graph_[base].per_row()) rows.powers[base] = power;
    }
    const NodeId total = graph_.sum(write({rows}), extent);
    return times(times(std::move(term), rows, -1), opaque(total), 1);
  }

  // The graph has already turned a division by 3 into a factor of 0.333...
  static void as_fraction(Monomial& term) {
    constexpr double rounding = 1e-15;
    const auto whole = [](double x) {
      return std::abs(x - std::round(x)) <= rounding * std::abs(x);
    };
    if (whole(1e6 * term.above)) return;  // It has at most six decimals.
    for (int divisor = 3; divisor < most_divisor; ++divisor) {
      if (!whole(divisor * term.above)) continue;
      term.above = std::round(divisor * term.above);
      term.below *= divisor;
      return;
    }
  }

  NodeId write_product(double number, const Powers& powers, double sign) {
    NodeId product = graph_.constant(number);
    for (const auto& [base, power] : powers) {
      if (power * sign <= 0) continue;
      product = graph_.make(Op::multiply, product,
                            graph_.make(Op::pow, base, graph_.constant(power * sign)));
    }
    return product;
  }

  NodeId write(Polynomial sum) {
    // Where the first term is negative and another is not, that one goes first.
    const auto positive =
        std::ranges::find_if(sum, [](const Monomial& term) { return term.above > 0; });
    if (positive != sum.end()) std::rotate(sum.begin(), positive, positive + 1);
    NodeId total = Graph::zero;
    for (Monomial& term : sum) {
      as_fraction(term);
      const NodeId above = write_product(std::abs(term.above), term.powers, 1);
      const NodeId size =
          graph_.make(Op::divide, above, write_product(term.below, term.powers, -1));
      total = graph_.make(term.above < 0 ? Op::subtract : Op::add, total, size);
    }
    return total;
  }

  Graph& graph_;
  std::vector<Polynomial> forms_;
};

}  // namespace

NodeId tidy(Graph& graph, NodeId root) { return Tidier(graph).run(root); }

}  // namespace talweg
