// Graphs as text. An explicit stack takes the place of recursion, since a long sum is a deep graph.
#include "expr/print.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <variant>

#include "expr/lexer.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

enum Precedence { loosest, conjunction, comparing, summing, multiplying, powering, atomic };

Precedence precedence_of(const Node& node) {
  switch (node.op) {
    case Op::either:
      return loosest;
    case Op::both:
      return conjunction;
    case Op::add:
    case Op::subtract:
      return summing;
    case Op::multiply:
    case Op::divide:
    case Op::negate:
      return multiplying;
    case Op::square:
    case Op::pow:
      return powering;
    case Op::constant:
      return node.value < 0 ? multiplying : atomic;
    default:
      return describe(node.op).symbol.empty() ? atomic : comparing;
  }
}

std::string constant_text(double value) {
  if (std::isnan(value)) return "sqrt(-1)";
  if (std::isinf(value)) return value > 0 ? "(1/0)" : "(-1/0)";
  return value == std::numbers::pi ? "pi" : fmt::format("{}", value);
}

class Printer {
 public:
  Printer(const Graph& graph, const PrintOptions& options) : graph_(graph), options_(options) {}

  std::string print(NodeId root) {
    std::string text;
    pending_ = {Operand{root, loosest}};
    while (!pending_.empty()) {
      if (text.size() > options_.longest) return text + "...";
      const Piece piece = pending_.back();
      pending_.pop_back();
      if (const auto* words = std::get_if<std::string>(&piece)) {
        text += *words;
      } else {
        expand(std::get<Operand>(piece));
      }
    }
    return text;
  }

 private:
  struct Operand {
    NodeId id;
    /// It goes in brackets if it binds less tightly than this.
    int needed;
  };
  using Piece = std::variant<std::string, Operand>;

  void then(const std::vector<Piece>& pieces) {
    pending_.insert(pending_.end(), pieces.rbegin(), pieces.rend());
  }

  void expand(Operand operand) {
    const Node& node = graph_[operand.id];
    const int own = precedence_of(node);
    const std::string symbol(describe(node.op).symbol);
    if (own < operand.needed) return then({"(", Operand{operand.id, loosest}, ")"});
    if (is_leaf(node.op)) return then({leaf_text(node)});
    if (symbol.empty()) return expand_call(node);
    auto [a, b, unused] = node.in;
    if (node.op == Op::negate) return then({"-", Operand{a, multiplying}});
    if (node.op == Op::square) return then({Operand{a, atomic}, symbol});
    if (node.op == Op::pow) return then({Operand{a, atomic}, symbol, Operand{b, atomic}});
    // Sums and products are stored in either order: show numbers first in a product and last in a
    // sum, and avoid brackets.
    if (node.op == Op::multiply && !graph_.is_constant(a) &&
        (graph_.is_constant(b) || (graph_[b].op == node.op && precedence_of(graph_[a]) != own))) {
      std::swap(a, b);
    }
    if (node.op == Op::add && (graph_.is_constant(a) || (precedence_of(graph_[b]) == own &&
                                                         precedence_of(graph_[a]) > own))) {
      std::swap(a, b);
    }
    then({Operand{a, own == comparing ? own + 1 : own},
          own == multiplying ? symbol : " " + symbol + " ", Operand{b, own + 1}});
  }

  void expand_call(const Node& node) {
    std::vector<Piece> pieces = {
        std::string(describe(node.op == Op::norm ? Op::sqrt : node.op).name) + "("};
    for (const NodeId argument : node.operands()) {
      if (pieces.size() > 1) pieces.emplace_back(", ");
      pieces.emplace_back(Operand{argument, loosest});
    }
    pieces.emplace_back(")");
    then(pieces);
  }

  [[nodiscard]] std::string leaf_text(const Node& node) const {
    const auto named = [&](std::span<const std::string> names, std::string_view stem) {
      const auto index = static_cast<std::size_t>(node.index);
      return index < names.size() ? quoted_if_awkward(names[index])
                                  : fmt::format("{}{}", stem, index);
    };
    switch (node.op) {
      case Op::symbol: {
        const Symbol& symbol = graph_.symbols()[node.index];
        const std::string name = quoted_if_awkward(symbol.name);
        return symbol.equals_text ? fmt::format("({} == \"{}\")", name, *symbol.equals_text) : name;
      }
      case Op::parameter:
        return named(options_.parameters, "p");
      case Op::column:
        return named(options_.columns, "column");
      case Op::row_count:
        return "sum(1)";
      case Op::window:
        return fmt::format("p[{} + {}*i]", node.index, node.stride);
      default:
        return constant_text(node.value);
    }
  }

  const Graph& graph_;
  const PrintOptions& options_;
  std::vector<Piece> pending_;
};

}  // namespace

std::string to_formula(const Graph& graph, NodeId root, const PrintOptions& options) {
  return Printer(graph, options).print(root);
}

}  // namespace talweg
