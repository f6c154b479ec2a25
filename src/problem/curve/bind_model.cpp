// Binding a model's names to columns and parameters.
#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "problem/binding/axes.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/prepared.hpp"
#include "problem/curve/responses.hpp"
#include "problem/curve/series.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_fit_parameters = 2000;
// The search for amplitudes takes up to cubic time.
constexpr std::size_t most_centred_parameters = 200;

// The data as the right side sees it. A chosen x takes that name from the column that has it,
// unless the model also calls the chosen column by its own name.
Data with_chosen_x(const Data& data, const PreparedModel& prepared, NodeId right,
                   const FitOptions& options) {
  Data seen = data;
  if (options.x.empty() || !prepared.axes.x) return seen;
  const std::vector<std::size_t> used = leaves_used(prepared.graph, {&right, 1}, Op::symbol);
  const auto uses = [&](std::string_view name) {
    return std::ranges::any_of(
        used, [&](std::size_t k) { return prepared.graph.symbols()[k].name == name; });
  };
  ColumnView& chosen = seen.columns[*prepared.axes.x];
  if (!uses("x") || uses(chosen.name)) return seen;
  if (const ColumnIndex exact = column_named(data, "x", false)) {
    seen.columns[*exact].name = {};
    chosen.name = "x";
  } else if (const ColumnIndex capital = column_named(data, "X", false); capital && !uses("X")) {
    if (capital != prepared.axes.x) seen.columns[*capital].name = {};
  }
  return seen;
}

void refuse_weights_as_x(const Data& data, const FitOptions& options,
                         const PreparedModel& prepared) {
  const auto x = std::ranges::find(prepared.predictors, "x", &BoundName::name);
  if (x == prepared.predictors.end() || x->column != prepared.noise.weights || !options.x.empty())
    return;
  if (data.columns.size() <= 2 || equal_ignoring_case(data.columns[x->column].name, "x")) return;
  fail("{}{} holds the weights, but would also be x; choose x with --x", place_of(data),
       column_label(data, x->column));
}

// The one response that stands for a model's statements. It leaves any x that they imply in `axes`.
Sides choose_sides(const ModelDefinition& definition, const Data& data, const FitOptions& options,
                   PreparedModel& prepared) {
  prepared.axes = {chosen_column(data, options.x, "x"), chosen_column(data, options.y, "y")};
  if (!definition.statements) return definition.sides;
  const Responses responses(definition, prepared.graph, data, options);
  prepared.axes.x = responses.x;
  if (responses.sides.size() == 1) return responses.sides[0];
  const ColumnIndex names = column_named(data, response_names_column, false);
  if (!names || data.columns[*names].levels.empty())
    fail(
        "the model has several responses, where only one can be fitted; use fit, with --by for "
        "groups");
  prepared.other_columns = responses.columns;
  std::ranges::copy(columns_of_errors(data, options), std::back_inserter(prepared.other_columns));
  return combined_sides(definition, prepared.graph, data.columns[*names].levels);
}

void bind_response(const Sides& sides, const Data& data, const FitOptions& options,
                   PreparedModel& prepared) {
  if (options.loss == Loss::events) return bind_events(sides, data, options, prepared);
  const Axes chosen = prepared.axes;
  prepared.axes = axes_beside_groups(data, chosen, options);
  if (!prepared.axes.y) fail("{}there is no column of numbers to fit", place_of(data));
  prepared.response = prepared.graph.column(*prepared.axes.y);
  if (sides.left) {
    Binder binder(prepared.graph, data);
    prepared.response = bind_left_side(binder, *sides.left, data, prepared.axes);
    const auto named = [&](const BoundName& name) { return name.column == chosen.y; };
    if (chosen.y && std::ranges::none_of(binder.columns, named)) {
      fail("y is chosen as {}, but the model's response is {}", column_label(data, *chosen.y),
           binder.columns[0].name);
    }
    prepared.axes =
        axes_beside_groups(data, {chosen.x, chosen.y.value_or(binder.columns[0].column)}, options);
  }
  if (!sides.left) refuse_doubtful_response(data, prepared.axes, options);
  require_numbers(data, *prepared.axes.y);
  const Node& response = prepared.graph[prepared.response];
  prepared.response_column = response.op == Op::column ? response.index : data.columns.size();
}

bool is_stacked_response(const PreparedModel& prepared, const std::string& name) {
  return std::ranges::count(response_labels(prepared), name) > 0;
}

// For a parameter that may be a column mistyped, or a product with one that lacks its sign.
std::string guess_at_column(const Data& data, const PreparedModel& prepared) {
  std::vector<std::string> columns = {"x"};
  for (const ColumnView& column : data.columns) {
    if (!column.name.empty()) columns.emplace_back(column.name);
  }
  for (const std::string& name : names_of(prepared.parameters)) {
    if (name.size() < 2) continue;
    for (const std::string& column : columns) {
      if (name.size() == column.size() + 1 && name.ends_with(column))
        return fmt::format(". For '{}', did you mean {}*{}?", name, name[0], column);
    }
    if (const std::string near = suggestion(name, columns); !near.empty())
      return fmt::format(". '{}' is taken for a parameter{}", name, near);
  }
  return {};
}

void refuse_misuse_of_columns(const Data& data, const PreparedModel& prepared) {
  for (const auto& [name, column] : prepared.predictors) {
    if (column != prepared.axes.y && column != prepared.noise.sigma &&
        !is_stacked_response(prepared, name))
      continue;
    fail(
        "{}'{}' on the right of the model is the {} column. If it is a parameter, rename it or "
        "give it a start ({}=1); "
        "if it is a predictor, {}",
        place_of(data), name, column == prepared.noise.sigma ? "sigma" : "response", name,
        column == prepared.noise.sigma ? "set sigma to none"
                                       : "name the response: RESPONSE ~ MODEL");
  }
  if (prepared.predictors.empty() && prepared.free_count > 1) {
    fail("{}the model uses no column of the data: {}", place_of(data),
         prepared.axes.x ? fmt::format("call its variable x, or use a column's name; {}{}",
                                       describe_columns(data, ""), guess_at_column(data, prepared))
                         : "there is only one column of numbers");
  }
}

void bind_curve(const ModelDefinition& definition, NodeId right, const Data& data,
                const FitOptions& options, PreparedModel& prepared) {
  std::vector<std::string> declared = parameter_options(options).names();
  declared.insert(declared.end(), definition.parameters.begin(), definition.parameters.end());
  NameRules rules = {.declared = declared, .axes = prepared.axes};
  for (const ColumnIndex column : {prepared.axes.y, prepared.noise.sigma}) {
    if (column) rules.guarded.push_back(*column);
  }
  if (!options.measured.empty()) right = bind_measured(right, options.measured, prepared);
  const DifferentialEquations* equations = definition.equations();
  const Data seen = equations != nullptr ? data : with_chosen_x(data, prepared, right, options);
  Binder binder(prepared.graph, seen);
  for (const std::string& name : definition.parameters) binder.parameter(name);
  std::vector<NodeId> roots = equations != nullptr
                                  ? bind_equations(*equations, right, binder, rules, prepared)
                                  : std::vector{binder.bind(right, rules)};
  for (const std::string& name : binder.parameters) {
    if (!name.ends_with(".x") && !name.ends_with(".y")) continue;
    fail("'{}' is part of a measured curve, but none named '{}' was given", name,
         name.substr(0, name.size() - 2));
  }
  prepared.predictors = binder.columns;
  std::ranges::stable_partition(prepared.predictors, [](const BoundName& predictor) {
    return predictor.name != response_names_column;
  });
  for (const auto& [name, column] : prepared.predictors) {
    const std::span<const std::string> levels = data.columns[column].levels;
    if (levels.empty()) continue;
    prepared.levels.resize(data.columns.size());
    prepared.levels[column].assign(levels.begin(), levels.end());
  }
  prepared.assign_roles(binder, rules, parameter_options(options), roots);
  if (prepared.parameters.size() > most_fit_parameters)
    fail("the model has {} parameters; the limit is {}", prepared.parameters.size(),
         most_fit_parameters);
  prepared.curve = roots[0];
  if (equations != nullptr) solve_equations(*equations, std::move(roots), prepared);
}

}  // namespace

void bind_model(const ModelDefinition& definition, const Data& data, const FitOptions& options,
                PreparedModel& prepared) {
  prepared.graph = definition.graph;
  prepared.callback = definition.callback;
  prepared.noise.loss = options.loss;
  for (std::size_t index = 0; index < data.columns.size(); ++index)
    prepared.column_labels.push_back(column_label(data, index));
  const Sides sides = choose_sides(definition, data, options, prepared);
  bind_response(sides, data, options, prepared);
  bind_noise_of_response(data, options, prepared);
  bind_curve(definition, sides.right, data, options, prepared);
  refuse_numbered_errors(data, options,
                         {leaves_used(prepared.graph, {&prepared.response, 1}, Op::column),
                          prepared.predictors, sides.left.has_value()});
  refuse_misuse_of_columns(data, prepared);
  refuse_doubtful_names(data, prepared.predictors, options);
  refuse_weights_as_x(data, options, prepared);
  if (options.x.empty() && given_predictors(prepared).size() == 1)
    prepared.axes.x = prepared.predictors[0].column;

  std::vector<std::size_t>& needed = prepared.needed_columns;
  needed =
      leaves_used(prepared.graph,
                  std::array{prepared.curve, prepared.response,
                             prepared.dynamics ? prepared.dynamics->equations.time : Graph::zero},
                  Op::column);
  std::erase_if(needed, [&](std::size_t column) { return column >= prepared.first_table(); });
  prepared.unbroken_curve = prepared.curve;
  prepared.reads_across_rows = !rows_are_separable(prepared);
  if (prepared.reads_across_rows && definition.statements)
    fail(
        "a model with several responses or with states cannot read across rows, as cumsum and "
        "convolve do");
  bind_noise_of_curve(data, options, prepared);
  if (prepared.parameters.size() <= most_centred_parameters && !prepared.dynamics)
    prepared.abscissas = abscissas_of(prepared.graph, prepared.curve, prepared.column_names());
}

}  // namespace talweg
