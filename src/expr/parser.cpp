// A recursive-descent parser, with one function for each level of precedence.
#include "expr/parser.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/functions.hpp"

namespace talweg {
namespace {

class Parser {
 public:
  Parser(Graph& graph, Lexer lexer, NameLookup lookup = {})
      : graph_(graph), lexer_(lexer), lookup_(std::move(lookup)) {
    advance();
  }

  ComplexNode disjunction() { return chain(&Parser::conjunction, {{"or", Op::either}}); }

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

  // Operands that are joined from the left by the operators of one level.
  ComplexNode chain(ComplexNode (Parser::*operand)(),
                    std::initializer_list<std::pair<std::string_view, Op>> operators) {
    for (ComplexNode left = (this->*operand)();;) {
      const auto* found =
          std::ranges::find_if(operators, [&](const auto& each) { return at(each.first); });
      if (found == operators.end()) return left;
      advance();
      left = make_complex(graph_, found->second, left, (this->*operand)());
    }
  }

  ComplexNode conjunction() { return chain(&Parser::negation, {{"and", Op::both}}); }

  ComplexNode negation() {
    if (!accept("not")) return comparison();
    const Nesting nesting(*this);
    return make_complex(graph_, Op::equal, negation(), {});
  }

  // As on paper, a < b < c means a < b and b < c.
  ComplexNode comparison() {
    ComplexNode left = terms();
    std::optional<ComplexNode> all;
    while (at("<") || at("<=") || at(">") || at(">=") || at("==") || at("!=")) {
      const std::string_view mark = advance().spelling;
      const ComplexNode test =
          token_.kind == Token::text ? text_test(mark, left) : next_test(mark, left);
      all = all ? make_complex(graph_, Op::both, *all, test) : test;
    }
    return all.value_or(left);
  }

  ComplexNode next_test(std::string_view mark, ComplexNode& left) {
    ComplexNode a = left;
    ComplexNode b = left = terms();
    if (mark == "==" || mark == "!=")
      return make_complex(graph_, mark == "==" ? Op::equal : Op::unequal, a, b);
    if (mark[0] == '>') std::swap(a, b);
    return make_complex(graph_, mark.size() == 1 ? Op::less : Op::at_most, a, b);
  }

  ComplexNode text_test(std::string_view mark, const ComplexNode& column) {
    if (column.imag || graph_[column.real].op != Op::symbol || (mark != "==" && mark != "!="))
      refuse_text();
    const ComplexNode test = {
        graph_.symbol({.name = graph_.symbols()[graph_[column.real].index].name,
                       .equals_text = std::string(advance().spelling)})};
    return mark == "==" ? test : make_complex(graph_, Op::equal, test, {});
  }

  ComplexNode terms() { return chain(&Parser::factors, {{"+", Op::add}, {"-", Op::subtract}}); }
  ComplexNode factors() {
    return chain(&Parser::signed_power, {{"*", Op::multiply}, {"/", Op::divide}});
  }

  ComplexNode signed_power() {
    const Nesting nesting(*this);
    if (accept("-")) return make_complex(graph_, Op::negate, signed_power());
    if (accept("+")) return signed_power();
    const ComplexNode base = atom();
    if (accept("²")) return make_complex(graph_, Op::square, base);
    if (accept("³")) return make_complex(graph_, Op::pow, base, {graph_.constant(3)});
    return accept("^") ? make_complex(graph_, Op::pow, base, signed_power()) : base;
  }

  ComplexNode atom() {
    if (token_.kind == Token::text) refuse_text();
    if (token_.kind == Token::end) refuse("it ends where a value should follow");
    if (token_.kind == Token::mark && !at("("))
      refuse(fmt::format("a value is missing before '{}'", token_.spelling));
    const Token first = advance();
    if (first.kind == Token::number) return {graph_.constant(first.value)};
    if (first.kind == Token::imaginary) return {Graph::zero, graph_.constant(first.value)};
    if (first.kind == Token::name && at("(")) return function_call(first);
    if (first.kind != Token::mark) return named(first);
    const ComplexNode inside = disjunction();
    close(first);
    return inside;
  }

  ComplexNode named(const Token& name) {
    if (const auto value = lookup_ ? lookup_(name) : std::nullopt) return *value;
    return {graph_.symbol(
        {.name = std::string(name.spelling), .is_base = name.spelling == "e" && at("^")})};
  }

  ComplexNode function_call(const Token& name) {
    const Token open = advance();
    std::vector<ComplexNode> arguments;
    if (!at(")")) {
      do arguments.push_back(disjunction());
      while (accept(","));
    }
    close(open);
    if (at("=") && name.spelling.size() == 1)
      lexer_.refuse(name.position, fmt::format("leave out '{}(...) ='", name.spelling));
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
    if (at("=")) refuse("'=' cannot stand here; write '==' to compare, or give the formula alone");
    if (at(","))
      refuse("',' cannot stand here; write decimals with a point, and part equations with ';'");
    if (token_.kind == Token::mark && !at("("))
      refuse(fmt::format("'{}' cannot stand here", token_.spelling));
    refuse(fmt::format(
        "an operator is missing before '{}'; write '*' to multiply, and sin(x) with brackets",
        token_.spelling));
  }

  Graph& graph_;
  Lexer lexer_;
  NameLookup lookup_;
  Token token_;
  int depth_ = 0;
};

}  // namespace

Sides parse_sides(Graph& graph, std::string_view formula) {
  Parser parser(graph, lexer_for(formula));
  Sides sides = {.right = real_value(parser.disjunction())};
  if (parser.accept("~") || parser.accept("="))
    sides = {sides.right, real_value(parser.disjunction())};
  parser.finish();
  return sides;
}

NodeId parse_expression(Graph& graph, std::string_view formula, std::span<const std::string> names,
                        std::span<const NodeId> values) {
  return real_value(parse_complex(graph, formula, names, as_complex(values)));
}

ComplexNode parse_complex(Graph& graph, std::string_view formula,
                          std::span<const std::string> names, std::span<const ComplexNode> values) {
  const Lexer lexer = lexer_for(formula);
  if (names.empty()) return parse_value(graph, lexer, {});
  return parse_value(graph, lexer, [&](const Token& name) -> ComplexNode {
    if (name.spelling == "pi") return {graph.constant(std::numbers::pi)};
    const auto found = std::ranges::find(names, name.spelling);
    if (found != names.end()) return values[found - names.begin()];
    lexer.refuse(name.position, fmt::format("'{}' is not known here{}", name.spelling,
                                            suggestion(name.spelling, names)));
  });
}

ComplexNode parse_value(Graph& graph, Lexer lexer, const NameLookup& lookup) {
  Parser parser(graph, lexer, lookup);
  const ComplexNode value = parser.disjunction();
  parser.finish();
  return value;
}

Lexer lexer_for(std::string_view formula) {
  if (formula.size() > longest_formula)
    fail("the formula has {} characters; the limit is {}", formula.size(), longest_formula);
  if (trim(formula).empty()) fail("the formula is empty");
  return Lexer(formula);
}

NodeId real_value(const ComplexNode& value) {
  if (value.imag)
    fail("the formula's value is complex, where a real one is needed; use real, imag, abs or arg");
  return value.real;
}

}  // namespace talweg
