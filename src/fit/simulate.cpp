// Synthetic data from a formula.
#include "talweg/simulate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/parser.hpp"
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
  std::vector<std::size_t> rows(column.values.size());
  std::iota(rows.begin(), rows.end(), 0);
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
  Graph graph;
  const Sides sides = parse_sides(graph, formula);
  if (sides.left && graph[*sides.left].op != Op::symbol)
    fail("to simulate, the left side of the model must be one name");
  Table table = {.source = "synthetic data"};
  Column x = even_steps(options);
  const NodeId root = with_values(graph, sides.right, options.values, x.name);
  if (options.events) {
    table.columns = {draw_events(formula, x.name, options)};
    return table;
  }
  Column y = {.name = sides.left ? graph.symbols()[graph[*sides.left].index].name : "y",
              .values = evaluate_rows(
                  graph, root, {}, std::array<const double*, 1>{x.values.data()}, options.points)};
  for (std::size_t row = 0; row < options.points; ++row) {
    if (!std::isfinite(y.values[row]))
      fail("the model is {} at {} = {}", y.values[row], x.name, x.values[row]);
  }
  std::vector<Column>& columns = table.columns;
  columns.resize(2);
  if (!options.sigma.empty()) columns.push_back(deviations("sigma", options.sigma, x, y));
  if (options.trials > 0) {
    columns.push_back({.name = "trials",
                       .values = std::vector(options.points, static_cast<double>(options.trials))});
  }
  if (!options.sigma_x.empty()) columns.push_back(deviations("sigma_x", options.sigma_x, x, y));
  Random random(options.seed);
  for (double& value : y.values) value = noisy(value, options, random);
  if (!options.sigma.empty()) add_normal_noise(columns[2], random, y);
  if (!options.covariance.empty()) add_correlated_noise(options.covariance, random, y);
  if (!options.sigma_x.empty()) add_normal_noise(columns.back(), random, x);
  columns[0] = std::move(x);
  columns[1] = std::move(y);
  return table;
}

}  // namespace talweg
