// Synthetic data from a formula.
#include "talweg/simulate.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/parser.hpp"
#include "problem/binding/parameters.hpp"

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

double noisy(double mean, const SimulateOptions& options, Random& random) {
  if (!options.poisson) return mean + options.noise * random.normal();
  if (mean < 0 || mean > 1e15)
    fail("Poisson noise needs a model from 0 to 1e15, but it reaches {}", mean);
  return mean == 0 ? 0 : static_cast<double>(std::poisson_distribution<long long>(mean)(random));
}

}  // namespace

Table simulate(std::string_view formula, const SimulateOptions& options) {
  if (!(options.noise >= 0 && options.noise < infinity))
    fail("the noise must be 0 or more, but is {}", options.noise);
  Graph graph;
  const Sides sides = parse_sides(graph, formula);
  if (sides.left && graph[*sides.left].op != Op::symbol)
    fail("to simulate, the left side of the model must be one name");
  Table table = {.source = "synthetic data"};
  Column& x = table.columns.emplace_back(even_steps(options));
  const NodeId root = with_values(graph, sides.right, options.values, x.name);
  Column y = {.name = sides.left ? graph.symbols()[graph[*sides.left].index].name : "y",
              .values = evaluate_rows(
                  graph, root, {}, std::array<const double*, 1>{x.values.data()}, options.points)};
  Random random(options.seed);
  for (std::size_t row = 0; row < options.points; ++row) {
    if (!std::isfinite(y.values[row]))
      fail("the model is {} at {} = {}", y.values[row], x.name, x.values[row]);
    y.values[row] = noisy(y.values[row], options, random);
  }
  table.columns.push_back(std::move(y));
  return table;
}

}  // namespace talweg
