// Parting a model into statements, and giving each its meaning.
#include "expr/statements.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/functions.hpp"

namespace talweg {
namespace {

// A part of the formula: LEFT MARK RIGHT, or only RIGHT.
struct Statement {
  std::size_t first = 0;
  std::size_t end = std::string_view::npos;
  std::optional<Token> mark;
};

bool is_mark(const Token& token, std::string_view mark) {
  return token.kind == Token::mark && token.spelling == mark;
}

bool is_a_name(const Token& token) {
  return token.kind == Token::name || token.kind == Token::quoted_name;
}

// A line starts a statement only if it has a mark that the statement before it cannot take.
std::vector<Statement> statements_in(std::string_view formula) {
  std::vector<Statement> all(1);
  Lexer lexer = lexer_for(formula);
  int depth = 0;
  std::size_t line = 0;
  std::size_t previous = 0;
  for (Token token = lexer.next(); token.kind != Token::end; token = lexer.next()) {
    const std::string_view passed = formula.substr(previous, token.position - previous);
    if (depth == 0 && passed.find('\n') != passed.npos) line = token.position;
    previous = token.position;
    depth += is_mark(token, "(") ? 1 : is_mark(token, ")") ? -1 : 0;
    if (is_mark(token, ";")) {
      all.back().end = token.position;
      all.push_back({.first = token.position + 1});
      depth = 0;
    }
    if (depth != 0 || !(is_mark(token, "~") || is_mark(token, "=") || is_mark(token, ":=")))
      continue;
    const Statement last = all.back();
    if (line < token.position &&
        (last.mark ? line > last.mark->position : line > last.first && is_mark(token, ":="))) {
      all.back().end = line;
      all.push_back({.first = line});
    }
    if (!all.back().mark) all.back().mark = token;
  }
  std::erase_if(all, [&](const Statement& each) {
    return Lexer(formula, each.first, each.end).next().kind == Token::end;
  });
  return all;
}

class StatementReader {
 public:
  StatementReader(Graph& graph, std::string_view formula)
      : graph_(graph), formula_(formula), statements_(statements_in(formula)) {}

  Statements read() && {
    for (const Statement& statement : statements_) declare(statement);
    for (const Statement& statement : statements_) {
      const std::vector<Token> left = left_tokens(statement);
      if (defines(statement, left)) {
        (void)look_up(left[0]);
      } else if (gives_initial_value(statement, left)) {
        read_initial_value(statement, left);
      } else {
        read_response(statement);
      }
    }
    for (StateEquation& state : read_.equations.states) {
      const auto own = definitions_.find(state.name + "'");
      state.slope = own == definitions_.end()
                        ? graph_.symbol({state.name + "'"})
                        : real_value(own->second.value.value_or(ComplexNode()));
    }
    check_responses();
    return std::move(read_);
  }

 private:
  // Of `name := value`, or of `name' = slope`.
  struct Named {
    const Statement* statement;
    std::optional<ComplexNode> value;
    bool begun = false;
  };

  [[noreturn]] void refuse(const Token& token, const std::string& message) const {
    Lexer(formula_).refuse(token.position, message);
  }

  [[nodiscard]] std::vector<Token> left_tokens(const Statement& statement) const {
    std::vector<Token> tokens;
    if (!statement.mark) return tokens;
    Lexer lexer(formula_, statement.first, statement.mark->position);
    for (Token token = lexer.next(); token.kind != Token::end; token = lexer.next())
      tokens.push_back(token);
    if (tokens.empty())
      refuse(*statement.mark,
             fmt::format("a value is missing before '{}'", statement.mark->spelling));
    return tokens;
  }

  [[nodiscard]] bool defines(const Statement& statement, std::span<const Token> left) const {
    if (!statement.mark || is_mark(*statement.mark, "~")) return false;
    if (is_mark(*statement.mark, "="))
      return left.size() == 1 && left[0].kind == Token::name && left[0].spelling.ends_with('\'');
    if (left.size() != 1 || !is_a_name(left[0])) refuse(left[0], "':=' needs one name before it");
    return true;
  }

  StateEquation* state_named(std::string_view name) {
    const auto found = std::ranges::find(read_.equations.states, name, &StateEquation::name);
    return found != read_.equations.states.end() ? &*found : nullptr;
  }

  // Of NAME(...) = VALUE, which may also be a response such as log(y).
  bool gives_initial_value(const Statement& statement, std::span<const Token> left) {
    if (left.size() == 1 && is_mark(*statement.mark, "=") && left[0].spelling.ends_with('0')) {
      const std::string_view stem = left[0].spelling.substr(0, left[0].spelling.size() - 1);
      if (state_named(stem) != nullptr)
        refuse(left[0], fmt::format("write an initial value as {}(0) = ...", stem));
    }
    if (left.size() < 4 || !is_mark(*statement.mark, "=") || left[0].kind != Token::name ||
        !is_mark(left[1], "(") || !is_mark(left.back(), ")"))
      return false;
    if (state_named(left[0].spelling) != nullptr) return true;
    if (std::ranges::any_of(left.subspan(1), is_a_name)) {
      if (left[0].spelling.size() > 1) return false;
      refuse(left[0], fmt::format("leave out '{}(...) ='", left[0].spelling));
    }
    refuse(left[0],
           fmt::format("'{0}' has an initial value, but no equation {0}' = ...", left[0].spelling));
  }

  void declare(const Statement& statement) {
    const std::vector<Token> left = left_tokens(statement);
    if (!defines(statement, left)) return;
    const auto require_new = [&](std::string_view name) {
      if (definitions_.contains(name) || state_named(name) != nullptr)
        refuse(left[0], fmt::format("{} is defined twice", name));
    };
    const std::string_view name = left[0].spelling;
    require_new(name);
    definitions_.emplace(name, Named{&statement});
    if (is_mark(*statement.mark, ":=")) return;
    for (std::size_t length = name.find('\''); length < name.size(); ++length) {
      require_new(name.substr(0, length));
      if (read_.equations.states.size() == most_states)
        fail("the model has over {} states", most_states);
      read_.equations.states.push_back({std::string(name.substr(0, length))});
    }
  }

  ComplexNode value_between(std::size_t first, std::size_t end) {
    return parse_value(graph_, Lexer(formula_, first, end),
                       [this](const Token& name) { return look_up(name); });
  }

  ComplexNode right_of(const Statement& statement) {
    const std::optional<Token>& mark = statement.mark;
    return value_between(mark ? mark->position + mark->spelling.size() : statement.first,
                         statement.end);
  }

  // A name may be used before the statement that defines it.
  std::optional<ComplexNode> look_up(const Token& name) {
    // Each such use is parsed on the stack, inside the one before.
    constexpr int most_pending = 16;
    if (state_named(name.spelling) != nullptr)
      return ComplexNode{graph_.symbol({std::string(name.spelling)})};
    const auto found = definitions_.find(name.spelling);
    if (found == definitions_.end()) return {};
    used_.insert(name.spelling);
    Named& named = found->second;
    if (named.value) return named.value;
    if (std::exchange(named.begun, true))
      refuse(name, fmt::format("{} is defined in terms of itself", name.spelling));
    if (++pending_ > most_pending)
      refuse(name, fmt::format("over {} names in a row are used before they are defined; put their "
                               "definitions first",
                               most_pending));
    named.value = right_of(*named.statement);
    --pending_;
    return named.value;
  }

  void read_initial_value(const Statement& statement, std::span<const Token> left) {
    StateEquation& state = *state_named(left[0].spelling);
    if (state.initial) refuse(left[0], fmt::format("'{}' has two initial values", state.name));
    const NodeId time = real_value(value_between(left[1].position, statement.mark->position));
    if (read_.equations.initial_time.value_or(time) != time) {
      refuse(left[2],
             fmt::format("the initial value of '{}' is at another time than those before it",
                         state.name));
    }
    read_.equations.initial_time = time;
    state.initial = real_value(right_of(statement));
  }

  // In `conc := B/V; conc ~ conc`, the left side is the column.
  void read_response(const Statement& statement) {
    used_.clear();
    const ComplexNode right = right_of(statement);
    const std::set<std::string_view> on_right = used_;
    std::optional<ComplexNode> left;
    if (statement.mark) {
      left = parse_value(graph_, Lexer(formula_, statement.first, statement.mark->position),
                         [&](const Token& name) {
                           return on_right.contains(name.spelling) ? std::nullopt : look_up(name);
                         });
    }
    if (!right.imag && !(left && left->imag)) {
      read_.responses.push_back({left ? std::optional(left->real) : std::nullopt, right.real});
      return;
    }
    if (!left || !left->imag) {
      if (left && graph_[left->real].op != Op::symbol)
        refuse(*statement.mark,
               "the right side is complex, so the left must be too, as in re + 1j*im");
      const std::string name = left ? graph_.symbols()[graph_[left->real].index].name : "y";
      left = {graph_.symbol({name + ".real"}), graph_.symbol({name + ".imag"})};
    }
    read_.responses.insert(read_.responses.end(),
                           {{left->real, right.real}, {left->imag, right.imag_or_zero()}});
  }

  void check_responses() const {
    const std::vector<Sides>& responses = read_.responses;
    if (responses.empty() && read_.equations.states.empty())
      fail("the model has no response; add a statement such as y ~ ...");
    if (responses.size() > most_responses) fail("the model has over {} responses", most_responses);
    if (responses.size() > 1 &&
        std::ranges::any_of(responses, [](const Sides& each) { return !each.left; }))
      fail("the model has several responses, so each needs its name: RESPONSE ~ MODEL");
  }

  Graph& graph_;
  std::string_view formula_;
  std::vector<Statement> statements_;
  std::map<std::string_view, Named> definitions_;
  /// The definitions that have been looked up.
  std::set<std::string_view> used_;
  int pending_ = 0;
  Statements read_;
};

}  // namespace

Statements parse_statements(Graph& graph, std::string_view formula) {
  // A curve's name alone would be a parameter, and fit a constant.
  for (const NamedFormula& curve : curve_formulas()) {
    if (equal_ignoring_case(trim(formula), curve.name))
      fail("{0} needs its arguments: {0}({1})", curve.name, curve.arguments);
  }
  return StatementReader(graph, formula).read();
}

}  // namespace talweg
