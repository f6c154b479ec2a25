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

NodeId call_operation(Graph& graph, Op op, std::span<const NodeId> arguments) {
  if ((op == Op::min || op == Op::max) && arguments.size() > 2) {
    NodeId extreme = arguments[0];
    for (const NodeId next : arguments.subspan(1)) extreme = graph.make(op, extreme, next);
    return extreme;
  }
  if (op == Op::interp && arguments.size() == 2 && graph[arguments[1]].op == Op::symbol) {
    // A measured curve `irf` has its abscissae in `irf.x`.
    const NodeId abscissae = graph.symbol({graph.symbols()[graph[arguments[1]].index].name + ".x"});
    return graph.make(op, arguments[0], abscissae, arguments[1]);
  }
  require_arguments(describe(op).name, arguments.size(), describe(op).arity);
  std::array<NodeId, 3> in = {};
  std::ranges::copy(arguments, in.begin());
  return graph.make(op, in[0], in[1], in[2]);
}

[[noreturn]] void refuse_unknown_function(std::string_view name) {
  std::vector<std::string> known = {"mean"};
  for (const Op op : callable_operations()) known.emplace_back(describe(op).name);
  for (const auto table : formula_tables()) {
    for (const NamedFormula& function : table) known.emplace_back(function.name);
  }
  // In "np.exp", the near name is "exp".
  const std::string near = suggestion(name.substr(name.rfind('.') + 1), known);
  fail("there is no function '{}'{}", name, near.empty() ? "; write '*' to multiply" : near);
}

}  // namespace

NodeId call_function(Graph& graph, std::string_view name, std::span<const NodeId> arguments) {
  static const std::vector<Op> operations = callable_operations();
  for (const Op op : operations) {
    if (equal_ignoring_case(name, describe(op).name)) return call_operation(graph, op, arguments);
  }
  if (equal_ignoring_case(name, "mean")) {
    require_arguments(name, arguments.size(), 1);
    return mean(Expr(graph, arguments[0])).node_in(graph);
  }
  for (const auto table : formula_tables()) {
    for (const NamedFormula& function : table) {
      if (!equal_ignoring_case(name, function.name)) continue;
      const std::vector<std::string> names = split(function.arguments, ',');
      require_arguments(name, arguments.size(), names.size(), function.arguments);
      return parse_expression(graph, function.formula, names, arguments);
    }
  }
  refuse_unknown_function(name);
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
