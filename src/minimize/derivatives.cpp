// Derivatives for the user: as values, as formulas, and checked against differences.
#include "talweg/derivatives.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "expr/print.hpp"
#include "expr/tidy.hpp"
#include "minimize/problem.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_formulas = 10'000;
constexpr std::size_t most_formula_characters = 10'000'000;  // In all of them together.
constexpr std::size_t most_hessian_variables = 2000;

// The variables that the options give no value.
std::vector<std::string> unvalued(const Statement& statement, const Values& given) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < statement.size() && given.ordered.empty(); ++i) {
    std::string name = statement.name(i);
    if (std::ranges::count(given.named, name, &NamedValue::name) == 0)
      names.push_back(std::move(name));
  }
  return names;
}

Problem problem_at(const Function& function, const Values& at) {
  Problem problem(function, {.start = at});
  if (at.ordered.size() + at.named.size() < problem.size()) {
    fail("each of the {} variables needs a value", problem.size());
  }
  return problem;
}

void add_formulas(ObjectiveProblem& problem, NodeId root, Derivatives& found) {
  Statement& statement = problem.statement;
  Graph& graph = statement.tape.graph;
  const std::size_t size = statement.size();
  const std::size_t count = problem.options.hessian ? size * size : size;
  const auto is_array = [&](NodeId id) {
    return graph[id].op == Op::window || graph[id].rule != nullptr;
  };
  if (count > most_formulas || std::ranges::any_of(reachable(graph, {&root, 1}), is_array)) return;
  const PrintOptions print{found.names, statement.column_names,
                           most_formula_characters / (count + 100)};
  std::vector<NodeId> first = derivatives(graph, root, size);
  for (NodeId& node : first) {
    node = tidy(graph, node);
    found.gradient_formulas.push_back(to_formula(graph, node, print));
  }
  if (!problem.options.hessian) return;
  found.hessian_formulas.resize(count);
  for (std::size_t i = 0; i < size; ++i) {
    const std::vector<NodeId> row = derivatives(graph, first[i], i + 1);
    for (std::size_t j = 0; j <= i; ++j) {
      found.hessian_formulas[i * size + j] = found.hessian_formulas[j * size + i] =
          to_formula(graph, tidy(graph, row[j]), print);
    }
  }
}

struct Slope {
  double value = unknown;
  double error = infinity;
};

// Central differences over shrinking steps, each pair extrapolated to step 0. Where successive
// extrapolations agree best, truncation has faded and rounding has not yet set in (Ridders,
// 1982). Unlike the solvers' differences, this bounds its own error, which a check needs.
Slope slope_by_differences(Problem& problem, std::vector<double> x, std::size_t i) {
  const double centre = x[i];
  const double longest = 0.01 * std::max(std::abs(centre), 1.0);
  Slope best;
  double difference = unknown;
  double extrapolated = unknown;
  for (int cuts = 0; cuts < 40; ++cuts) {
    const double step = std::ldexp(longest, -2 * cuts);
    if (step < 1e-10 * descent::magnitude(centre)) break;
    x[i] = centre + step;
    const double ahead = problem.value(x);
    x[i] = centre - step;
    const double behind = problem.value(x);
    const double coarser = std::exchange(difference, (ahead - behind) / (centre + step - x[i]));
    const double before = std::exchange(extrapolated, difference + (difference - coarser) / 15);
    const double rounding = 2 * linalg::epsilon * (std::abs(ahead) + std::abs(behind)) / step;
    const double error = std::abs(extrapolated - before) + rounding;
    // Steps far wider than a peak all give a slope of 0, and so seem to agree.
    const bool unresolved = best.value == 0 && std::abs(extrapolated) > 10 * error;
    if (error < best.error || unresolved) best = {extrapolated, error};
    if (best.value != 0 && best.error < 1e-9 * std::abs(best.value)) break;
  }
  return best;
}

}  // namespace

bool Derivatives::converged() const {
  return x.empty() || (std::isfinite(value) && linalg::all_finite(gradient));
}

std::vector<double> gradient(const Function& function, const Values& at) {
  Problem problem = problem_at(function, at);
  return problem.gradient(problem.start());
}

std::vector<double> hessian(const Function& function, const Values& at) {
  Problem problem = problem_at(function, at);
  return problem.hessian(problem.start());
}

Derivatives differentiate(const Function& function, const MinimizeOptions& options) {
  ObjectiveProblem problem(function, options, Goal::minimize);
  const Statement& statement = problem.statement;
  const std::size_t size = statement.size();
  if (options.hessian && size > most_hessian_variables)
    fail("the Hessian takes at most {} variables, not {}", most_hessian_variables, size);
  Derivatives found{.unvalued = unvalued(statement, options.start),
                    .data = statement.data_use,
                    .warnings = statement.warnings};
  if (const auto* formula = std::get_if<std::string>(&function.form())) found.model = *formula;
  for (std::size_t i = 0; i < size; ++i) found.names.push_back(statement.name(i));
  if (problem.root()) add_formulas(problem, *problem.root(), found);
  if (!found.unvalued.empty()) return found;

  descent::Evaluator& objective = problem.task().objective;
  found.x = statement.start;
  found.gradient.assign(size, unknown);
  found.value = objective.gradient(found.x, found.gradient);
  if (!options.hessian) return found;
  linalg::Matrix second(size, size);
  objective.hessian(found.x, second);
  found.hessian = std::move(second.values);
  return found;
}

GradientCheck check_gradient(const Function& function, const Values& at) {
  const auto* code = std::get_if<Callbacks>(&function.form());
  if (code != nullptr && !code->value_and_gradient) fail("the function gives no gradient to check");
  Problem problem = problem_at(function, at);
  const std::vector<double> x(problem.start().begin(), problem.start().end());
  GradientCheck check{.given = problem.gradient(x)};
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto [value, error] = slope_by_differences(problem, x, i);
    check.estimated.push_back(value);
    check.uncertainty.push_back(error);
    const bool agrees = std::abs(check.given[i] - value) <= 20 * error + 1e-7 * std::abs(value);
    if (!agrees) check.wrong.push_back(i);
  }
  if (check.passed()) {
    check.message = "The gradient agrees with differences of the values.";
    return check;
  }
  const std::size_t first = check.wrong[0];
  check.message = fmt::format(
      "The gradient disagrees with the values in {} of {} entries. For {} "
      "it gives {:.9g}, where differences give {:.9g}.",
      check.wrong.size(), x.size(), problem.name(first), check.given[first],
      check.estimated[first]);
  return check;
}

}  // namespace talweg
