// The functions that a formula can call: operations, and formulas over them.
#include "expr/functions.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/operations.hpp"
#include "expr/parser.hpp"

namespace talweg {
namespace {

constexpr auto other_spellings = std::to_array<NamedFormula>({
    {"ln", "x", "log(x)"},
    {"pow", "x, y", "x^y"},
    {"arcsin", "x", "asin(x)"},
    {"arccos", "x", "acos(x)"},
    {"arctan", "x", "atan(x)"},
    {"arctan2", "y, x", "atan2(y, x)"},
    {"arcsinh", "x", "asinh(x)"},
    {"arccosh", "x", "acosh(x)"},
    {"arctanh", "x", "atanh(x)"},
    {"hypot", "x, y", "sqrt(x^2 + y^2)"},
    {"ceil", "x", "-floor(-x)"},
    {"digamma", "x", "polygamma(0, x)"},
    {"sec", "x", "1/cos(x)"},
    {"csc", "x", "1/sin(x)"},
    {"cot", "x", "1/tan(x)"},
    {"sech", "x", "1/cosh(x)"},
    {"csch", "x", "1/sinh(x)"},
    {"coth", "x", "1/tanh(x)"},
    {"angle", "z", "arg(z)"},
    {"wofz", "z", "wofz_real(real(z), imag(z)) + 1j*wofz_imag(real(z), imag(z))"},
});

std::vector<Op> callable_operations() {
  std::vector<Op> callable;
  for (int code = 0; !is_leaf(static_cast<Op>(code)); ++code) {
    const auto op = static_cast<Op>(code);
    if (describe(op).symbol.empty() && op != Op::norm && op != Op::pow_by_log)
      callable.push_back(op);
  }
  return callable;
}

std::array<std::span<const NamedFormula>, 2> formula_tables() {
  return {other_spellings, curve_formulas()};
}

void require_arguments(std::string_view name, std::size_t given, std::size_t wanted,
                       std::string_view list = {}) {
  if (given == wanted) return;
  fail("{} takes {}{}, but has {}", name, count_of(wanted, "argument"),
       list.empty() ? "" : fmt::format(" ({})", list), given);
}

ComplexNode call_operation(Graph& graph, Op op, std::span<const ComplexNode> arguments) {
  if ((op == Op::min || op == Op::max) && arguments.size() > 2) {
    ComplexNode extreme = arguments[0];
    for (const ComplexNode& next : arguments.subspan(1))
      extreme = make_complex(graph, op, extreme, next);
    return extreme;
  }
  if (op == Op::interp && arguments.size() == 2 && graph[arguments[1].real].op == Op::symbol) {
    // A measured curve `irf` has its abscissae in `irf.x`.
    const NodeId abscissae =
        graph.symbol({graph.symbols()[graph[arguments[1].real].index].name + ".x"});
    return make_complex(graph, op, arguments[0], {abscissae}, arguments[1]);
  }
  require_arguments(describe(op).name, arguments.size(), describe(op).arity);
  std::array<ComplexNode, 3> in = {};
  std::ranges::copy(arguments, in.begin());
  return make_complex(graph, op, in[0], in[1], in[2]);
}

ComplexNode mean_of(Graph& graph, const ComplexNode& z) {
  const auto part = [&](NodeId id) { return mean(Expr(graph, id)).node_in(graph); };
  return {part(z.real), z.imag ? std::optional(part(*z.imag)) : std::nullopt};
}

/// A function of one argument that is neither an operation nor a formula.
struct NamedRule {
  std::string_view name;
  ComplexNode (*apply)(Graph&, const ComplexNode&);
};

constexpr auto named_rules = std::to_array<NamedRule>({
    {"mean", mean_of},
    {"real", [](Graph&, const ComplexNode& z) { return ComplexNode{z.real}; }},
    {"imag", [](Graph&, const ComplexNode& z) { return ComplexNode{z.imag_or_zero()}; }},
    {"arg", [](Graph& graph, const ComplexNode& z) { return ComplexNode{argument_of(graph, z)}; }},
    {"conj", conjugate_of},
});

[[noreturn]] void refuse_unknown_function(std::string_view name) {
  std::vector<std::string> known;
  known.reserve(named_rules.size());
  for (const NamedRule& rule : named_rules) known.emplace_back(rule.name);
  for (const Op op : callable_operations()) known.emplace_back(describe(op).name);
  for (const auto table : formula_tables()) {
    for (const NamedFormula& function : table) known.emplace_back(function.name);
  }
  // In "np.exp", the near name is "exp".
  const std::string near = suggestion(name.substr(name.rfind('.') + 1), known);
  // As on paper, a(x + 1) may mean a product. A longer name is more likely meant as a function.
  constexpr std::size_t longest_factor = 2;
  const char* advice = name.size() <= longest_factor
                           ? "; write '*' to multiply"
                           : "; the manual's page on formulas lists the functions";
  fail("there is no function '{}'{}", name, near.empty() ? advice : near);
}

}  // namespace

ComplexNode call_function(Graph& graph, std::string_view name,
                          std::span<const ComplexNode> arguments) {
  static const std::vector<Op> operations = callable_operations();
  for (const Op op : operations) {
    if (equal_ignoring_case(name, describe(op).name)) return call_operation(graph, op, arguments);
  }
  for (const NamedRule& rule : named_rules) {
    if (!equal_ignoring_case(name, rule.name)) continue;
    require_arguments(name, arguments.size(), 1);
    return rule.apply(graph, arguments[0]);
  }
  for (const auto table : formula_tables()) {
    for (const NamedFormula& function : table) {
      if (!equal_ignoring_case(name, function.name)) continue;
      const std::vector<std::string> names = split(function.arguments, ',');
      require_arguments(name, arguments.size(), names.size(), function.arguments);
      return parse_complex(graph, function.formula, names, arguments);
    }
  }
  refuse_unknown_function(name);
}

NodeId call_function(Graph& graph, std::string_view name, std::span<const NodeId> arguments) {
  return real_value(call_function(graph, name, as_complex(arguments)));
}

Expr traced::call(std::string_view name, std::span<const Expr> arguments) {
  const auto traced = std::ranges::find_if(arguments, &Expr::graph);
  Graph constants;
  Graph& graph = traced != arguments.end() ? *traced->graph() : constants;
  std::vector<NodeId> nodes;
  nodes.reserve(arguments.size());
  for (const Expr& argument : arguments) nodes.push_back(argument.node_in(graph));
  const NodeId result = call_function(graph, name, nodes);
  if (traced != arguments.end()) return {graph, result};
  if (!graph.is_constant(result)) fail("{} needs values that vary by row", name);
  return graph[result].value;
}

}  // namespace talweg
