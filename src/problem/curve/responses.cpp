// Stacking the rows of a model that has several responses.
#include "problem/curve/responses.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/print.hpp"
#include "problem/binding/axes.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/split.hpp"

namespace talweg {
namespace {

// Every column is copied for each response. This many numbers take 8 GB.
constexpr std::size_t most_stacked_values = 1'000'000'000;

std::string label_of(const Graph& graph, NodeId left) {
  return graph[left].op == Op::symbol ? graph.symbols()[graph[left].index].name
                                      : to_formula(graph, left);
}

std::string joined(std::span<const std::string> labels) {
  return fmt::format("{}", fmt::join(labels, ", "));
}

bool is_state(const DifferentialEquations& equations, std::string_view name) {
  return std::ranges::count(equations.states, name, &StateEquation::name) > 0;
}

// Where a state is called x, a first column of that name is the time, unless another is named so.
ColumnIndex named_time(const DifferentialEquations& equations, const Data& data) {
  if (equations.states.empty()) return {};
  for (const std::string_view name : {"t", "time", "Time", "TIME"}) {
    const ColumnIndex found = column_named(data, name, false);
    if (found && !is_state(equations, name)) return found;
  }
  return column_named(data, "x", false) == 0 ? ColumnIndex(0) : ColumnIndex();
}

std::vector<Sides> observed_states(const DifferentialEquations& equations, Graph& graph,
                                   const Data& data, Axes chosen) {
  std::vector<Sides> sides;
  std::vector<std::string> unprimed;
  for (const StateEquation& state : equations.states) {
    if (!state.name.ends_with('\'')) unprimed.push_back(state.name);
    const ColumnIndex column = column_named(data, state.name, false);
    if (column && column != chosen.x && (!chosen.y || column == chosen.y))
      sides.push_back({graph.symbol({state.name}), graph.symbol({state.name})});
  }
  if (!sides.empty()) return sides;
  if (unprimed.size() == 1) return {{.right = graph.symbol({unprimed[0]})}};
  fail("{}no column is named after a state ({}), so say what was measured, as in y ~ {}; {}",
       place_of(data), list_in_words(unprimed), unprimed[0], describe_columns(data, ""));
}

// An empty cell leaves out only this response. A formula must be finite wherever its columns are.
std::vector<double> observed_values(Graph& graph, NodeId left, const Data& data,
                                    const FitOptions& options, ColumnIndex x) {
  Binder binder(graph, data);
  const NodeId bound = bind_left_side(binder, left, data, {});
  if (!is_row_by_row(graph, {&bound, 1}))
    fail("a model of several responses cannot read across rows, as {} does", label_of(graph, left));
  const std::vector<std::size_t> needed = leaves_used(graph, {&bound, 1}, Op::column);
  const Rows rows = select_rows(data, {needed, {.x = x}, options.range, options.where});
  std::vector<double> values = values_in_all_rows(graph, bound, data);
  for (std::size_t row = 0; row < rows.count; ++row) {
    if (std::isfinite(values[rows.number_of(row)])) continue;
    fail("{}the response {} is {} in data row {}; leave such rows out with a condition",
         place_of(data), label_of(graph, left), values[rows.number_of(row)],
         rows.number_of(row) + 1);
  }
  return values;
}

// The parts of "re=dre, im=dim". None if the choice is one column or formula for all responses.
std::vector<Definition> errors_by_response(std::string_view choice) {
  std::vector<Definition> parts;
  int depth = 0;
  for (std::size_t first = 0, at = 0; at <= choice.size(); ++at) {
    const char next = at < choice.size() ? choice[at] : ',';
    depth += next == '(' ? 1 : next == ')' ? -1 : 0;
    if ((next != ',' && next != ';') || (depth > 0 && at < choice.size())) continue;
    const std::string_view part = choice.substr(first, at - first);
    const std::size_t mark = part.find_first_of("=<>!");
    if (mark == part.npos || part[mark] != '=' || part.substr(mark).starts_with("==")) return {};
    parts.push_back(
        {std::string(trim(part.substr(0, mark))), std::string(trim(part.substr(mark + 1)))});
    first = at + 1;
  }
  return parts;
}

// A column's name or number, or a formula, as a formula.
std::string as_formula(const Data& data, const std::string& choice) {
  const ColumnIndex column = is_whole_number(choice) ? chosen_column(data, choice, "errors")
                                                     : column_named(data, choice, false);
  return column ? quoted_if_awkward(data.columns[*column].name) : choice;
}

// The choice as one formula over stacked rows.
std::string selecting_formula(const Data& data, std::span<const std::string> labels,
                              const std::string& choice) {
  const std::vector<Definition> parts = errors_by_response(choice);
  for (const Definition& part : parts) {
    if (std::ranges::count(labels, part.name) == 0) {
      fail("'{}' is given errors, but the responses are {}{}", part.name, list_in_words(labels),
           suggestion(part.name, labels));
    }
  }
  std::string formula;
  for (const std::string& label : labels) {
    if (const auto count = std::ranges::count(parts, label, &Definition::name); count != 1)
      fail("each response needs its errors once, but '{}' has {}", label,
           count == 0 ? "none" : "several");
    const std::string own =
        as_formula(data, std::ranges::find(parts, label, &Definition::name)->formula);
    formula += &label == &labels.back()
                   ? own
                   : fmt::format("where(`{}` == \"{}\", {}, ", response_names_column, label, own);
  }
  return formula + std::string(labels.size() - 1, ')');
}

// Numbers are for each row, or for each response's rows in turn.
void stack_errors(const Data& wide, std::span<const std::string> labels, StackedRows& stacked,
                  std::size_t y, ColumnChoice& choice) {
  if (choice.values && choice.values->size() == wide.rows()) {
    std::vector<double>& values = stacked.storage.emplace_back();
    for (std::size_t k = 0; k < labels.size(); ++k)
      values.insert(values.end(), choice.values->begin(), choice.values->end());
    choice.values = values;
  } else if (!column_named(wide, choice.name, false) && !errors_by_response(choice.name).empty() &&
             !stacked.add_errors(choice.name, y)) {
    // It reads the model's value, or is refused as any formula would be.
    choice.name = selecting_formula(wide, labels, choice.name);
  }
}

// R² compares the fit with each response's own mean.
double spread_within_responses(const FitProblem& problem) {
  double spread = 0;
  for (const std::vector<std::size_t>& rows :
       rows_by_value(problem.rows.column(problem.prepared->predictors.back().column)))
    spread += view_of(problem, rows).data_spread;
  return spread;
}

}  // namespace

NodeId bind_left_side(Binder& binder, NodeId left, const Data& data, Axes axes) {
  const NodeId bound = binder.bind(left, {.axes = axes});
  if (!binder.parameters.empty()) {
    const std::string& name = binder.parameters[0];
    if (binder.parameters.size() == 2 && name.starts_with('d') && binder.parameters[1] == "dt")
      fail("write a differential equation as {}' = ..., and not with {}/dt", name.substr(1), name);
    fail("{}the response '{}' is not a column: {}", place_of(data), name,
         describe_columns(data, name));
  }
  if (!binder.graph()[bound].per_row()) fail("the left side of the model must name a column");
  return bound;
}

Responses::Responses(const ModelDefinition& definition, Graph& graph, const Data& data,
                     const FitOptions& options)
    : sides(definition.statements->responses), x(chosen_column(data, options.x, "x")) {
  const DifferentialEquations& equations = definition.statements->equations;
  if (!x) x = named_time(equations, data);
  const ColumnIndex y = chosen_column(data, options.y, "y");
  if (sides.empty()) sides = observed_states(equations, graph, data, {x, y});
  if (sides.size() > 1 && y)
    fail("the model has several responses, so y cannot be chosen. For a batch, use fit with --by");
  Binder binder(graph, data);
  for (const Sides& each : sides) {
    if (each.left) (void)binder.bind(*each.left, {});
  }
  const std::array<std::string, 1> as_text;
  Data others = data;
  for (const BoundName& name : binder.columns) {
    columns.push_back(name.column);
    others.columns[name.column] = {.values = data.columns[name.column].values, .levels = as_text};
  }
  if (!x) x = axes_beside_groups(others, {.y = columns.empty() ? y : columns[0]}, options).x;
}

Sides combined_sides(const ModelDefinition& definition, Graph& graph,
                     std::span<const std::string> labels) {
  const auto& [written, equations] = *definition.statements;
  if (!written.empty() && written.size() != labels.size())
    fail("the model has {}, but its rows name {}", count_of(written.size(), "response"),
         labels.size());
  const auto right_of = [&](std::size_t k) {
    if (!written.empty()) return written[k].right;
    return graph.symbol({is_state(equations, labels[k]) ? labels[k] : equations.states[0].name});
  };
  // Testing for the last too keeps the names a predictor where the responses have the same model.
  NodeId right = labels.size() > 1 ? Graph::zero : right_of(0);
  for (std::size_t k = labels.size() > 1 ? labels.size() : 0; k-- > 0;) {
    const NodeId test =
        graph.symbol({.name = std::string(response_names_column), .equals_text = labels[k]});
    right = graph.make(Op::where, test, right_of(k), right);
  }
  return {graph.symbol({joined(labels)}), right};
}

std::span<const std::string> response_labels(const PreparedModel& prepared) {
  if (prepared.levels.empty() || prepared.predictors.empty() ||
      prepared.predictors.back().name != response_names_column)
    return {};
  return prepared.levels[prepared.predictors.back().column];
}

std::span<const BoundName> given_predictors(const PreparedModel& prepared) {
  return std::span(prepared.predictors)
      .first(prepared.predictors.size() - (response_labels(prepared).empty() ? 0 : 1));
}

std::vector<std::size_t> columns_of_errors(const Data& data, const FitOptions& options) {
  Graph graph;
  Binder binder(graph, data);
  for (const NoiseOption& option : noise_options) {
    for (const Definition& part : errors_by_response((options.*option.choice).name))
      (void)binder.bind(parse_expression(graph, as_formula(data, part.formula)), {});
  }
  std::vector<std::size_t> columns(binder.columns.size());
  std::ranges::transform(binder.columns, columns.begin(), &BoundName::column);
  return columns;
}

StackedRows::StackedRows(const Data& wide, std::span<const std::string> labels)
    : data(wide), labels_(labels.begin(), labels.end()) {
  if (wide.rows() * labels.size() * wide.columns.size() > most_stacked_values) {
    fail(
        "{}a copy of the data for each of {} would have over {} values; keep only the columns that "
        "are needed",
        place_of(wide), count_of(labels.size(), "response"), most_stacked_values);
  }
  for (ColumnView& column : data.columns) {
    std::vector<double>& values = storage.emplace_back();
    values.reserve(labels.size() * column.values.size());
    for (std::size_t k = 0; k < labels.size(); ++k)
      values.insert(values.end(), column.values.begin(), column.values.end());
    column.values = values;
  }
  std::vector<double> codes;
  for (std::size_t k = 0; k < labels.size(); ++k)
    codes.insert(codes.end(), wide.rows(), static_cast<double>(k));
  add(std::string(response_names_column), std::move(codes));
  data.columns.back().levels = labels_;
}

void StackedRows::add(std::string name, std::vector<double> values) {
  data.columns.push_back(
      {names_.emplace_back(std::move(name)), storage.emplace_back(std::move(values))});
}

bool StackedRows::add_errors(const std::string& choice, ColumnIndex y) {
  if (errors_by_response(choice).empty()) return false;
  Graph graph;
  Binder binder(graph, data);
  NodeId root = Graph::zero;
  try {
    root = binder.bind(parse_expression(graph, selecting_formula(data, labels_, choice)),
                       {.axes = {.y = y}});
  } catch (const InputError&) {
    return false;  // A column's name need not be a formula.
  }
  if (!binder.parameters.empty()) return false;
  add(choice, values_in_all_rows(graph, root, data));
  return true;
}

bool needs_stacking(const Model& model, const Data& data, const FitOptions& options) {
  const ModelDefinition& definition = *model.definition();
  if (!definition.statements || column_named(data, response_names_column, false)) return false;
  Graph graph = definition.graph;
  return Responses(definition, graph, data, options).sides.size() > 1;
}

FitProblem set_up_stacked(const Model& model, const Data& data, FitOptions options) {
  Graph graph = model.definition()->graph;
  const Responses responses(*model.definition(), graph, data, options);
  std::vector<std::string> labels;
  std::vector<double> observed;
  for (const Sides& sides : responses.sides) {
    std::string label = label_of(graph, sides.left.value_or(Graph::zero));
    if (std::ranges::count(labels, label) > 0) fail("the response {} has two models", label);
    labels.push_back(std::move(label));
    const std::vector<double> own =
        observed_values(graph, sides.left.value_or(Graph::zero), data, options, responses.x);
    observed.insert(observed.end(), own.begin(), own.end());
  }
  StackedRows stacked(with_labels(data, options.where), labels);
  stacked.add(joined(labels), std::move(observed));
  const std::size_t y = stacked.data.columns.size() - 1;
  for (const NoiseOption& option : noise_options)
    stack_errors(data, labels, stacked, y, options.*option.choice);
  const ColumnIndex usual = default_sigma(data);
  if (!options.sigma.given() && usual && std::ranges::count(responses.columns, *usual) > 0)
    options.sigma = "none";

  FitProblem problem = set_up(model, stacked.data, options);
  Rows& rows = problem.rows;
  std::ranges::move(stacked.storage, std::back_inserter(rows.storage));
  std::vector<std::size_t> numbers(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row)
    numbers[row] = rows.number_of(row) % data.rows();
  rows.numbers = std::move(numbers);
  if (problem.noise().is_plain()) problem.data_spread = spread_within_responses(problem);
  return problem;
}

}  // namespace talweg
