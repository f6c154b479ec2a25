// Using a finished fit.
#include "fit/predict/fitted.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/print.hpp"
#include "fit/predict/bands.hpp"
#include "fit/search/robust.hpp"
#include "problem/curve/problem.hpp"
#include "problem/curve/split.hpp"

namespace talweg {
namespace {

std::string response_label(const PreparedModel& prepared) {
  if (prepared.response_column < prepared.column_labels.size())
    return prepared.column_labels[prepared.response_column];
  return to_formula(prepared.graph, prepared.response, {.columns = prepared.column_labels});
}

// `numbers` gives each row of `data` the number that the result's outliers know it by, or is empty.
Table curve_of_one(const Model& model, const Data& data, const FitOptions& options,
                   const FitResult& result, std::span<const std::size_t> numbers) {
  const FitProblem problem = set_up(model, data, options);
  const PreparedModel& prepared = *problem.prepared;
  const Rows& rows = problem.rows;
  Table table;
  const auto add = [&](std::string name, std::span<const double> values) {
    table.columns.push_back({.name = std::move(name), .values = {values.begin(), values.end()}});
  };
  for (const auto& [name, column] : prepared.predictors) {
    add(name, rows.column(column));
    if (!prepared.levels.empty()) table.columns.back().levels = prepared.levels[column];
  }
  add(response_label(prepared), problem.response());
  Bands bands = bands_of(result, result.prepared->curve, rows.columns, rows.count, result.level);
  add("fit", bands.value);
  std::ranges::transform(problem.response(), bands.value, bands.value.begin(), std::minus());
  add("residual", bands.value);
  add("lower", bands.lower);
  add("upper", bands.upper);
  add("prediction_lower", bands.prediction_lower);
  add("prediction_upper", bands.prediction_upper);
  if (prepared.sigma) add("sigma", rows.column(*prepared.sigma));
  if (prepared.weights) add("weight", rows.column(*prepared.weights));
  if (!is_robust(prepared.loss)) return table;
  std::vector<double> flags(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row) {
    const std::size_t number = numbers.empty() ? rows.number_of(row) : numbers[rows.number_of(row)];
    flags[row] = std::ranges::binary_search(result.outliers, number, {}, &Outlier::row) ? 1 : 0;
  }
  add("outlier", flags);
  return table;
}

// Appends the rows of `part`, whose texts may have other codes.
void append_rows(const Table& part, Table& table) {
  if (table.columns.empty()) {
    for (const Column& column : part.columns) table.columns.push_back({.name = column.name});
  }
  if (table.columns.size() != part.columns.size())
    fail("the data sets do not have the same columns");
  for (std::size_t k = 0; k < part.columns.size(); ++k) {
    const Column& from = part.columns[k];
    Column& to = table.columns[k];
    for (double value : from.values) {
      if (!from.levels.empty()) {
        const std::string& text = from.levels[static_cast<std::size_t>(value)];
        if (std::ranges::count(to.levels, text) == 0) to.levels.push_back(text);
        value = static_cast<double>(std::ranges::find(to.levels, text) - to.levels.begin());
      }
      to.values.push_back(value);
    }
  }
}

}  // namespace

double FitResult::correlation(std::size_t i, std::size_t j) const {
  return covariance.at(i * parameters.size() + j) / parameters.at(i).error / parameters.at(j).error;
}

std::vector<ColumnUse> FitResult::columns_used() const {
  std::vector<ColumnUse> uses = {{"response", response_label(*prepared)}};
  for (const auto& [name, column] : prepared->predictors)
    uses.push_back({name, prepared->column_labels[column]});
  if (prepared->sigma) uses.push_back({"sigma", prepared->column_labels[*prepared->sigma]});
  if (prepared->weights) uses.push_back({"weights", prepared->column_labels[*prepared->weights]});
  return uses;
}

std::vector<std::string> FitResult::columns_unused() const {
  std::vector<std::string> unused;
  for (std::size_t index = 0; index < prepared->column_labels.size(); ++index) {
    if (std::ranges::count(prepared->needed_columns, index) == 0 &&
        prepared->column_labels[index] != by)
      unused.push_back(prepared->column_labels[index]);
  }
  return unused;
}

const FitResult& FitResult::group_named(std::string_view name) const {
  const auto found = std::ranges::find(groups, name, &FitResult::group);
  if (found != groups.end()) return *found;
  if (groups.empty()) fail("the fit has no groups");
  std::vector<std::string> names;
  names.reserve(groups.size());
  for (const FitResult& member : groups) names.push_back(member.group);
  fail("there is no group '{}'; the groups are {}{}", name, list_in_words(names),
       suggestion(name, names));
}

std::vector<double> slots_of(const FitResult& result) {
  std::vector<double> slots(result.prepared->scale_slot + 1, unknown);
  for (std::size_t k = 0; k < result.parameters.size(); ++k) {
    const PreparedParameter& parameter = result.prepared->parameters[k];
    if (parameter.role != Role::tied) slots[parameter.slot] = result.parameters[k].value;
  }
  return slots;
}

std::vector<double> fitted_curve(const FitResult& result, std::span<const double* const> columns,
                                 std::size_t rows) {
  return curve_at(result, result.prepared->curve, columns, rows);
}

std::vector<double> curve_at(const FitResult& result, NodeId curve,
                             std::span<const double* const> columns, std::size_t rows) {
  const PreparedModel& prepared = *result.prepared;
  if (prepared.callback) {
    std::vector<double> values(rows);
    prepared.callback->values({columns[prepared.predictors.at(0).column], rows}, result.values(),
                              values);
    return values;
  }
  Graph graph = prepared.graph;
  return evaluate_rows(graph, curve, slots_of(result), columns, rows);
}

Table curve_table(const Model& model, const Data& data, const FitOptions& options,
                  const FitResult& result) {
  return curve_table(model, std::span(&data, 1), options, result);
}

Table curve_table(const Model& model, std::span<const Data> sets, const FitOptions& options,
                  const FitResult& result) {
  if (result.groups.empty()) return curve_of_one(model, sets[0], options, result, {});
  Table table;
  Column names = {.name = "group"};
  for (const Group& group : split_into_groups(model, sets, options).members) {
    const std::size_t next = names.levels.size();
    if (next == result.groups.size() || result.groups[next].group != group.name) continue;
    append_rows(
        curve_of_one(model, group.data, group.own(options), result.groups[next], group.numbers),
        table);
    names.values.resize(table.rows(), static_cast<double>(next));
    names.levels.push_back(group.name);
  }
  table.columns.push_back(std::move(names));
  return table;
}

}  // namespace talweg
