// Synthetic data from a formula.
#include "talweg/simulate.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/events.hpp"
#include "problem/noise/covariance.hpp"
#include "problem/noise/resampling.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_simulated_points = 100'000'000;

Column even_steps(const SimulateOptions& options) {
  if (options.points < 1 || options.points > most_simulated_points) {
    fail("the number of points must be from 1 to {}, but is {}", most_simulated_points,
         options.points);
  }
  if (!std::isfinite(options.range.upper - options.range.lower))
    fail("the range needs both of its ends");
  Column column = {.name = "x", .values = std::vector<double>(options.points)};
  const auto steps = static_cast<long double>(std::max<std::size_t>(options.points - 1, 1));
  for (std::size_t row = 0; row < options.points; ++row) {
    // In extended precision, a tenth of the way from 0 to 1 comes out as the nearest double to 0.1.
    column.values[row] = static_cast<double>((options.range.lower * (steps - row) +
                                              options.range.upper * static_cast<long double>(row)) /
                                             steps);
  }
  return column;
}

// Puts in the given values, and makes the one name without a value the column.
NodeId with_values(Graph& graph, NodeId root, std::span<const NamedValue> values,
                   std::string& variable) {
  const Values no_start;
  const ParameterOptions given = {.start = no_start, .fix = values};
  const std::vector<std::string> declared = given.names();
  const Data no_data;
  Binder binder(graph, no_data);
  root = binder.bind(root, {.declared = declared});
  ParameterSpace space;
  space.assign_roles(binder, {.declared = declared}, given, {&root, 1});
  std::vector<std::string> open;
  for (const Parameter& parameter : space.parameters) {
    if (parameter.role == Role::free) open.push_back(variable = parameter.name);
  }
  if (open.size() > 1)
    fail("{} have no value; only one name can be the variable", list_in_words(open));
  std::vector<NodeId> slots(space.slot_count, graph.column(0));
  for (const auto& [name, value] : values) slots[space.find(name)->slot] = graph.constant(value);
  return with_parameters(graph, {&root, 1}, slots)[0];
}

std::string response_name(const Graph& graph, const Sides& sides) {
  if (sides.left && graph[*sides.left].op != Op::symbol)
    fail("to simulate, the left side of the model must be one name");
  return sides.left ? graph.symbols()[graph[*sides.left].index].name : "y";
}

// It and `curves_of_statements` give x the name that the model has for it.
Column sole_curve(const ModelDefinition& definition, const SimulateOptions& options, Column& x) {
  Graph graph = definition.graph;
  const NodeId root = with_values(graph, definition.sides.right, options.values, x.name);
  Column y = {.name = response_name(graph, definition.sides)};
  if (!options.events)
    y.values = evaluate_rows(graph, root, {}, std::array<const double*, 1>{x.values.data()},
                             options.points);
  return y;
}

// From a fit with every value fixed, to responses of zero. With none written, they are the states.
std::vector<Column> curves_of_statements(const Model& model, const SimulateOptions& options,
                                         Column& x) {
  const ModelDefinition& definition = *model.definition();
  const auto& [responses, equations] = *definition.statements;
  Graph graph = definition.graph;
  std::vector<Column> curves;
  NodeId all = Graph::zero;
  for (const Sides& sides : responses) {
    curves.push_back({.name = response_name(graph, sides)});
    all = graph.make(Op::add, all, sides.right);
  }
  for (std::size_t k = 0; responses.empty() && k < equations.states.size(); ++k)
    curves.push_back({.name = equations.states[k].name});
  if (equations.states.empty()) {
    (void)with_values(graph, all, options.values, x.name);
  } else {
    x.name = 't';
  }
  const std::vector<double> zeros(options.points);
  Data data = {{x.name, x.values}};
  for (const Column& curve : curves) data.columns.push_back({curve.name, zeros});
  FitProblem problem = set_up(model, data, {.fix = options.values, .sigma = "none", .x = x.name});
  for (const Parameter& parameter : problem.prepared->parameters) {
    if (parameter.role == Role::free) fail("'{}' has no value", parameter.name);
  }
  if (const auto& dynamics = problem.prepared->dynamics)
    problem.slots[dynamics->tolerance_slot] = ode::fine_tolerance;
  const std::vector<double> values = CurveValues(problem).at({});
  for (std::size_t k = 0; k < curves.size(); ++k) {
    const std::span own = std::span(values).subspan(k * options.points, options.points);
    curves[k].values.assign(own.begin(), own.end());
  }
  return curves;
}

void check_noise(const SimulateOptions& options) {
  constexpr std::size_t most_trials = 1'000'000'000'000'000;
  if (!(options.noise >= 0 && options.noise < infinity))
    fail("the noise must be 0 or more, but is {}", options.noise);
  if (options.trials > most_trials) fail("the limit on the trials is {}", most_trials);
  const std::array kinds = {
      options.noise > 0,           options.poisson,   options.events, !options.sigma.empty(),
      !options.covariance.empty(), options.trials > 0};
  if (std::ranges::count(kinds, true) > 1)
    fail("give one kind of noise: its size, sigma, a covariance, trials, counts or events");
  if (options.events && !options.sigma_x.empty()) fail("events take no sigma_x");
}

Column draw_events(std::string_view formula, const std::string& variable,
                   const SimulateOptions& options) {
  const std::array<double, 1> any_event = {options.range.lower};
  const Data data = {{variable, any_event}};
  const FitProblem problem =
      set_up(formula, data, {.fix = options.values, .range = options.range, .loss = Loss::events});
  Random random(options.seed);
  return {.name = variable, .values = EventSource(problem, {}).draw(random)};
}

// A formula of the variable and the model's value.
Column deviations(const std::string& name, const std::string& formula, const Column& x,
                  const Column& fit) {
  Graph graph;
  const std::array<std::string, 3> names = {x.name, "x", "fit"};
  const std::array nodes = {graph.column(0), graph.column(0), graph.column(1)};
  Column column = {
      .name = name,
      .values = evaluate_rows(graph, parse_expression(graph, formula, names, nodes), {},
                              std::array{x.values.data(), fit.values.data()}, x.values.size())};
  for (std::size_t row = 0; row < x.values.size(); ++row) {
    if (column.values[row] >= 0 && column.values[row] < infinity) continue;
    fail("{} is {} at {} = {}; it must be 0 or more", name, column.values[row], x.name,
         x.values[row]);
  }
  return column;
}

void add_normal_noise(const Column& deviations, Random& random, Column& column) {
  for (std::size_t row = 0; row < column.values.size(); ++row)
    column.values[row] += deviations.values[row] * random.normal();
}

void add_correlated_noise(std::span<const double> covariance, Random& random, Column& column) {
  const std::vector<std::size_t> rows = first_places(column.values.size());
  linalg::move_along(column.values, 1,
                     draw_correlated(covariance_factor(covariance, rows.size(), rows), random),
                     column.values);
}

double noisy(double mean, const SimulateOptions& options, Random& random) {
  if (options.trials > 0) {
    if (mean < 0 || mean > 1) fail("successes need a model from 0 to 1, but it reaches {}", mean);
    return draw_binomial(random, static_cast<double>(options.trials), mean);
  }
  if (!options.poisson) return mean + options.noise * random.normal();
  if (mean < 0 || mean > 1e15)
    fail("Poisson noise needs a model from 0 to 1e15, but it reaches {}", mean);
  return mean == 0 ? 0 : static_cast<double>(std::poisson_distribution<long long>(mean)(random));
}

}  // namespace

Table simulate(std::string_view formula, const SimulateOptions& options) {
  check_noise(options);
  const Model model(formula);
  Table table = {.source = "synthetic data"};
  Column x = even_steps(options);
  std::vector<Column> curves = model.definition()->statements
                                   ? curves_of_statements(model, options, x)
                                   : std::vector{sole_curve(*model.definition(), options, x)};
  if (options.events) {
    table.columns = {draw_events(formula, x.name, options)};
    return table;
  }
  std::vector<Column> errors;
  for (const Column& y : curves) {
    for (std::size_t row = 0; row < options.points; ++row) {
      if (!std::isfinite(y.values[row]))
        fail("the model is {} at {} = {}", y.values[row], x.name, x.values[row]);
    }
    if (!options.sigma.empty())
      errors.push_back(
          deviations(curves.size() > 1 ? "sigma_" + y.name : "sigma", options.sigma, x, y));
  }
  if (options.trials > 0) {
    errors.push_back({.name = "trials",
                      .values = std::vector(options.points, static_cast<double>(options.trials))});
  }
  if (!options.sigma_x.empty())
    errors.push_back(deviations("sigma_x", options.sigma_x, x, curves[0]));
  Random random(options.seed);
  for (std::size_t k = 0; k < curves.size(); ++k) {
    constexpr std::size_t rows_between_polls = 1 << 16;
    for (std::size_t row = 0; double& value : curves[k].values) {
      if (row++ % rows_between_polls == 0) abandon_if_interrupted();
      value = noisy(value, options, random);
    }
    if (!options.sigma.empty()) add_normal_noise(errors[k], random, curves[k]);
    if (!options.covariance.empty()) add_correlated_noise(options.covariance, random, curves[k]);
  }
  if (!options.sigma_x.empty()) add_normal_noise(errors.back(), random, x);
  table.columns.push_back(std::move(x));
  std::ranges::move(curves, std::back_inserter(table.columns));
  std::ranges::move(errors, std::back_inserter(table.columns));
  return table;
}

}  // namespace talweg
