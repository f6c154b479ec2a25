// Relations as text. The graph stores every comparison as "less", so the sides are told apart here,
// before they are parsed.
#include "expr/relation.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/lexer.hpp"
#include "expr/parser.hpp"

namespace talweg {
namespace {

// The comparisons outside all brackets.
std::vector<Token> comparisons_in(std::string_view text) {
  std::vector<Token> found;
  Lexer lexer(text);
  int depth = 0;
  for (Token token = lexer.next(); token.kind != Token::end; token = lexer.next()) {
    if (token.kind != Token::mark) continue;
    const std::string_view mark = token.spelling;
    depth += mark == "(" ? 1 : mark == ")" ? -1 : 0;
    if (depth != 0) continue;
    if (mark == "!=" || mark == "and" || mark == "or" || mark == "not") {
      lexer.refuse(token.position, fmt::format("'{}' cannot stand in a constraint or an equation; "
                                               "give each one by itself, with <=, >= or ==",
                                               mark));
    }
    if (mark[0] == '<' || mark[0] == '>' || mark[0] == '=') found.push_back(token);
  }
  return found;
}

}  // namespace

std::vector<Relation> parse_relations(Graph& graph, std::string_view text) {
  // Parsing the whole first places any mistake within it.
  (void)parse_sides(graph, text);
  const std::vector<Token> marks = comparisons_in(text);
  std::vector<std::string_view> sides;
  std::size_t from = 0;
  for (const Token& mark : marks) {
    sides.push_back(trim(text.substr(from, mark.position - from)));
    Lexer rest(text.substr(mark.position));
    rest.next();
    from = mark.position + rest.next().position;
  }
  sides.push_back(trim(text.substr(from)));

  std::vector<Relation> relations;
  for (std::size_t k = 0; k < marks.size(); ++k) {
    const char kind = marks[k].spelling[0];
    const NodeId left = parse_expression(graph, sides[k]);
    relations.push_back({fmt::format("{} {} {}", sides[k], marks[k].spelling, sides[k + 1]),
                         graph.make(Op::subtract, left, parse_expression(graph, sides[k + 1])),
                         {kind == '<' ? -infinity : 0, kind == '>' ? infinity : 0}});
  }
  return relations;
}

std::vector<Relation> parse_constraint(Graph& graph, std::string_view text) {
  std::vector<Relation> chain = parse_relations(graph, text);
  if (chain.empty()) fail("the constraint '{}' has no <=, >= or ==", text);
  return chain;
}

}  // namespace talweg
