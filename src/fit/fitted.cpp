// Using a finished fit.
#include "fit/fitted.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "eval/evaluator.hpp"
#include "expr/print.hpp"
#include "fit/problem.hpp"

namespace talweg {
namespace {

std::string response_label(const PreparedModel& prepared) {
  if (prepared.response_column < prepared.column_labels.size())
    return prepared.column_labels[prepared.response_column];
  return to_formula(prepared.graph, prepared.response, {.columns = prepared.column_labels});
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
    if (std::ranges::count(prepared->needed_columns, index) == 0)
      unused.push_back(prepared->column_labels[index]);
  }
  return unused;
}

std::vector<double> FitResult::predict(std::span<const double> x) const {
  if (prepared->predictors.size() > 1)
    fail("the model has several predictors; give a column for each");
  return fitted_curve(*this, std::vector(prepared->column_labels.size(), x.data()), x.size());
}

std::vector<double> FitResult::predict(const Data& data) const {
  std::vector<const double*> columns(prepared->column_labels.size());
  for (const auto& [name, column] : prepared->predictors) {
    ColumnIndex found = column_named(data, prepared->column_labels[column], false);
    if (!found) found = chosen_column(data, name, "a predictor");
    if (data.columns[*found].values.size() != data.rows()) fail("the columns differ in length");
    require_numbers(data, *found);
    columns[column] = data.columns[*found].values.data();
  }
  return fitted_curve(*this, columns, data.rows());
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
  const PreparedModel& prepared = *result.prepared;
  if (prepared.callback) {
    std::vector<double> values(rows);
    prepared.callback->values({columns[prepared.predictors.at(0).column], rows}, result.values(),
                              values);
    return values;
  }
  Graph graph = prepared.graph;
  return evaluate_rows(graph, prepared.curve, slots_of(result), columns, rows);
}

Table curve_table(const Model& model, const Data& data, const FitOptions& options,
                  const FitResult& result) {
  const FitProblem problem = set_up(model, data, options);
  const PreparedModel& prepared = *problem.prepared;
  Table table;
  const auto add = [&](std::string name, std::span<const double> values) {
    table.columns.push_back({.name = std::move(name), .values = {values.begin(), values.end()}});
  };
  for (const auto& [name, column] : prepared.predictors) add(name, problem.rows.column(column));
  add(response_label(prepared), problem.response());
  std::vector<double> values = fitted_curve(result, problem.rows.columns, problem.rows.count);
  add("fit", values);
  std::ranges::transform(problem.response(), values, values.begin(), std::minus());
  add("residual", values);
  return table;
}

}  // namespace talweg
