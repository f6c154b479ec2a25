// A recursive-descent parser, with one function for each level of precedence.
#include "expr/parser.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/functions.hpp"
#include "expr/lexer.hpp"

namespace talweg {
namespace {

class Parser {
 public:
  Parser(Graph& graph, std::string_view formula, std::span<const std::string> names = {},
         std::span<const NodeId> values = {})
      : graph_(graph), lexer_(formula), names_(names), values_(values) {
    if (formula.size() > longest_formula) {
      fail("the formula has {} characters; the limit is {}", formula.size(), longest_formula);
    }
    if (trim(formula).empty()) fail("the formula is empty");
    advance();
  }

  NodeId disjunction() {
    NodeId left = conjunction();
    while (accept("or")) left = graph_.make(Op::either, left, conjunction());
    return left;
  }

  bool accept(std::string_view mark) {
    if (!at(mark)) return false;
    advance();
    return true;
  }

  void finish() const {
    if (at(")")) refuse("this ')' closes nothing");
    if (token_.kind != Token::end) refuse_unexpected();
  }

 private:
  // Counts the depth of recursion for as long as it lives.
  struct Nesting {
    explicit Nesting(Parser& parser) : depth(parser.depth_) {
      if (++depth > deepest_nesting) {
        parser.refuse(
            fmt::format("it is nested too deeply; the limit is {} levels", deepest_nesting));
      }
    }
    ~Nesting() { --depth; }
    int& depth;
  };

  NodeId conjunction() {
    NodeId left = negation();
    while (accept("and")) left = graph_.make(Op::both, left, negation());
    return left;
  }

  NodeId negation() {
    if (!accept("not")) return comparison();
    const Nesting nesting(*this);
    return graph_.make(Op::equal, negation(), Graph::zero);
  }

  // As on paper, a < b < c means a < b and b < c.
  NodeId comparison() {
    NodeId left = terms();
    std::optional<NodeId> all;
    while (at("<") || at("<=") || at(">") || at(">=") || at("==") || at("!=")) {
      const std::string_view mark = advance().spelling;
      const NodeId test =
          token_.kind == Token::text ? text_test(mark, left) : next_test(mark, left);
      all = all ? graph_.make(Op::both, *all, test) : test;
    }
    return all.value_or(left);
  }

  NodeId next_test(std::string_view mark, NodeId& left) {
    NodeId a = left;
    NodeId b = left = terms();
    if (mark == "==" || mark == "!=")
      return graph_.make(mark == "==" ? Op::equal : Op::unequal, a, b);
    if (mark[0] == '>') std::swap(a, b);
    return graph_.make(mark.size() == 1 ? Op::less : Op::at_most, a, b);
  }

  NodeId text_test(std::string_view mark, NodeId column) {
    if (graph_[column].op != Op::symbol || (mark != "==" && mark != "!=")) refuse_text();
    const NodeId test = graph_.symbol({.name = graph_.symbols()[graph_[column].index].name,
                                       .equals_text = std::string(advance().spelling)});
    return mark == "==" ? test : graph_.make(Op::equal, test, Graph::zero);
  }

  NodeId terms() {
    NodeId left = factors();
    while (at("+") || at("-")) {
      const Op op = advance().spelling == "+" ? Op::add : Op::subtract;
      left = graph_.make(op, left, factors());
    }
    return left;
  }

  NodeId factors() {
    NodeId left = signed_power();
    while (at("*") || at("/")) {
      const Op op = advance().spelling == "*" ? Op::multiply : Op::divide;
      left = graph_.make(op, left, signed_power());
    }
    return left;
  }

  NodeId signed_power() {
    const Nesting nesting(*this);
    if (accept("-")) return graph_.make(Op::negate, signed_power());
    if (accept("+")) return signed_power();
    const NodeId base = atom();
    if (accept("²")) return graph_.make(Op::square, base);
    if (accept("³")) return graph_.make(Op::pow, base, graph_.constant(3));
    return accept("^") ? graph_.make(Op::pow, base, signed_power()) : base;
  }

  NodeId atom() {
    if (token_.kind == Token::text) refuse_text();
    if (token_.kind == Token::end) refuse("it ends where a value should follow");
    if (token_.kind == Token::mark && !at("("))
      refuse(fmt::format("a value is missing before '{}'", token_.spelling));
    const Token first = advance();
    if (first.kind == Token::number) return graph_.constant(first.value);
    if (first.kind == Token::name && at("(")) return function_call(first);
    if (first.kind != Token::mark) return named(first.spelling);
    const NodeId inside = disjunction();
    close(first);
    return inside;
  }

  NodeId named(std::string_view name) {
    if (names_.empty())
      return graph_.symbol({.name = std::string(name), .is_base = name == "e" && at("^")});
    if (name == "pi") return graph_.constant(std::numbers::pi);
    const auto found = std::ranges::find(names_, name);
    if (found == names_.end())
      refuse(fmt::format("'{}' is not known here{}", name, suggestion(name, names_)));
    return values_[found - names_.begin()];
  }

  NodeId function_call(const Token& name) {
    const Token open = advance();
    std::vector<NodeId> arguments;
    if (!at(")")) {
      do arguments.push_back(disjunction());
      while (accept(","));
    }
    close(open);
    try {
      return call_function(graph_, name.spelling, arguments);
    } catch (const InputError& error) {
      lexer_.refuse(name.position, error.what());
    }
  }

  void close(const Token& open) {
    if (token_.kind == Token::end) lexer_.refuse(open.position, "this '(' is never closed");
    if (!accept(")")) refuse_unexpected();
  }

  [[nodiscard]] bool at(std::string_view mark) const {
    return token_.kind == Token::mark && token_.spelling == mark;
  }
  Token advance() { return std::exchange(token_, lexer_.next()); }

  [[noreturn]] void refuse(const std::string& message) const {
    lexer_.refuse(token_.position, message);
  }
  [[noreturn]] void refuse_text() const {
    refuse("text can only be compared with a column, as in state == \"treated\"");
  }
  [[noreturn]] void refuse_unexpected() const {
    if (at("=")) refuse("'=' cannot stand here; write '==' to compare");
    if (at(",")) refuse("',' cannot stand here; write decimals with a point");
    if (token_.kind == Token::mark && !at("("))
      refuse(fmt::format("'{}' cannot stand here", token_.spelling));
    refuse(
        fmt::format("an operator is missing before '{}'; write '*' to multiply", token_.spelling));
  }

  Graph& graph_;
  Lexer lexer_;
  std::span<const std::string> names_;
  std::span<const NodeId> values_;
  Token token_;
  int depth_ = 0;
};

}  // namespace

Sides parse_sides(Graph& graph, std::string_view formula) {
  Parser parser(graph, formula);
  Sides sides = {.right = parser.disjunction()};
  if (parser.accept("~") || parser.accept("=")) sides = {sides.right, parser.disjunction()};
  parser.finish();
  return sides;
}

NodeId parse_expression(Graph& graph, std::string_view formula, std::span<const std::string> names,
                        std::span<const NodeId> values) {
  Parser parser(graph, formula, names, values);
  const NodeId root = parser.disjunction();
  parser.finish();
  return root;
}

}  // namespace talweg
