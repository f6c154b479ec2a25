// Setting up equations from formulas, traced code and callbacks, and solving them.
#include "talweg/root.hpp"

#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "expr/parser.hpp"
#include "expr/relation.hpp"
#include "minimize/remembered.hpp"
#include "problem/objective/compiled.hpp"
#include "problem/objective/statement.hpp"
#include "problem/objective/unroll.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/roots/roots.hpp"

namespace talweg {
namespace {

constexpr std::array<std::string_view, 4> root_method_names = {"auto", "newton", "brent",
                                                               "bisection"};

void parse_equation(Graph& graph, const std::string& text, std::vector<NodeId>& roots) {
  const std::vector<Relation> relations = parse_relations(graph, text);
  if (relations.empty()) roots.push_back(parse_expression(graph, text));
  for (const Relation& relation : relations) {
    if (relation.limits.lower != relation.limits.upper) {
      fail("'{}' is an inequality; an equation has == or no comparison at all", text);
    }
    roots.push_back(relation.difference);
  }
}

std::unique_ptr<descent::VectorEvaluator> state_equations(const Equations& equations,
                                                          const RootOptions& options,
                                                          Statement& statement,
                                                          descent::Structure& structure) {
  const MinimizeOptions shared{.start = options.start,
                               .bounds = options.bounds,
                               .box = options.box,
                               .fix = options.fix,
                               .data = options.data};
  Tape& tape = statement.tape;
  std::vector<NodeId> roots;
  if (const auto* formulas = std::get_if<std::vector<std::string>>(&equations.form())) {
    for (const std::string& text : *formulas) parse_equation(tape.graph, text, roots);
  } else {
    statement.declare_variables(shared);
  }
  if (const auto* code = std::get_if<Traced>(&equations.form())) roots = record(tape, *code);
  statement.bind(roots, shared);
  if (const auto* code = std::get_if<VectorCallbacks>(&equations.form())) {
    if (!code->values) fail("the equations have no code for their values");
    if (statement.size() > descent::most_dense_unknowns) {
      fail(
          "there are {} unknowns; the limit is {} for a callback, whose Jacobian is dense. "
          "least_squares takes its sparsity pattern",
          statement.size(), descent::most_dense_unknowns);
    }
    structure = {.exact_gradient = static_cast<bool>(code->jacobian),
                 .exact_hessian = false,
                 .opaque = true};
    return descent::make_evaluator(*code, statement.box, statement.start);
  }
  roots = unrolled_if_small(tape, roots);
  structure.piecewise = round_kinks(tape.graph, roots, tape.variables).piecewise;
  structure.staircase = std::ranges::any_of(reachable(tape.graph, roots), [&](NodeId id) {
    const Node& node = tape.graph[id];
    return (node.op == Op::floor || node.op == Op::mod) && node.has_parameter;
  });
  return std::make_unique<CompiledFunctions>(tape, std::move(roots), linalg::In(), 0);
}

void require_square(const Statement& statement, std::size_t equations) {
  std::size_t fixed = 0;
  for (std::size_t i = 0; i < statement.size(); ++i) fixed += statement.box.fixes(i) ? 1 : 0;
  if (statement.size() - fixed == equations) return;
  std::vector<std::string> unknowns;
  for (std::size_t i = 0; i < statement.size(); ++i) {
    if (!statement.box.fixes(i)) unknowns.push_back(statement.name(i));
  }
  fail(
      "there must be as many equations as unknowns, but there {} {} for {}; fix a name to make it "
      "a constant",
      equations == 1 ? "is" : "are", equations, list_in_words(unknowns));
}

descent::RootSettings root_settings(const RootOptions& options, const Statement& statement) {
  check_ranges(options);
  const Interval side = statement.box[0];
  const bool bracketed =
      statement.size() == 1 && std::isfinite(side.lower) && std::isfinite(side.upper);
  RootMethod method = options.method;
  if (method == RootMethod::automatic) {
    const bool brent = bracketed && std::isnan(statement.start[0]) && !options.step;
    method = brent ? RootMethod::brent : RootMethod::newton;
  }
  const std::string_view name = root_method_names.at(static_cast<std::size_t>(method));
  if (method != RootMethod::newton && !bracketed)
    fail("{} needs one unknown, with both bounds", name);
  if (method != RootMethod::newton && options.step) fail("{} takes no fixed step", name);
  return {method, options.step, options.xtol, options.ftol, options.max_iterations};
}

// The evaluator looks at the statement, so neither may move.
struct StatedSystem {
  StatedSystem(const Equations& equations, const RootOptions& options)
      : evaluator(state_equations(equations, options, statement, structure)) {
    require_square(statement, evaluator->count());
  }

  RootResult solve(const RootOptions& options);

  Statement statement;
  descent::Structure structure;
  std::unique_ptr<descent::VectorEvaluator> evaluator;
};

RootResult StatedSystem::solve(const RootOptions& options) {
  evaluator->evaluations = 0;
  const descent::RootSettings settings = root_settings(options, statement);
  statement.complete_start([&](linalg::In x) {
    linalg::Vector residuals(evaluator->count());
    evaluator->values(x, residuals);
    return linalg::all_finite(residuals);
  });

  RootResult result;
  descent::Progress progress(options.callback, options.trace ? &result.trace : nullptr, 1);
  descent::Meter meter(evaluator->root_meter, options.max_evaluations, options.max_seconds);
  descent::RootOutcome outcome = descent::find_root({*evaluator, statement.box, structure},
                                                    statement.start, settings, progress);
  if (meter.budget.ran_out() && !meter.best_x.empty()) {
    outcome.x = meter.best_x;
    outcome.residuals = meter.best_values;
  }
  result.status = outcome.status;
  result.message = std::move(outcome.message);
  result.method = root_method_names.at(static_cast<std::size_t>(outcome.method));
  result.objective = linalg::norm(outcome.residuals);
  result.iterations = progress.iterations();
  result.evaluations = evaluator->evaluations;
  result.parameters = statement.parameters(outcome.x);
  result.warnings = statement.warnings;
  result.x = std::move(outcome.x);
  result.residuals = std::move(outcome.residuals);
  meter.budget.conclude(result);
  return result;
}

}  // namespace

RootMethod root_method_named(std::string_view name) {
  if (name.empty()) return RootMethod::automatic;
  return static_cast<RootMethod>(choice_named(name, root_method_names, "roots have no method"));
}

RootResult root(const Equations& equations, const RootOptions& options) {
  const auto* code = std::get_if<Traced>(&equations.form());
  if (code != nullptr && has_only_a_start(options)) {
    const auto solve = [&](StatedSystem& system) {
      system.statement.start = options.start.ordered;
      return system.solve(options);
    };
    return solve_remembered<StatedSystem>(*code, options.start.ordered.size(), std::tuple(), solve,
                                          options);
  }
  RootResult result = StatedSystem(equations, options).solve(options);
  if (const auto* formulas = std::get_if<std::vector<std::string>>(&equations.form()))
    result.equations = *formulas;
  return result;
}

}  // namespace talweg
