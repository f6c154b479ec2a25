// Using a finished fit: its predictions, and the tables of its new and its fitted rows.
#include "fit/predict/fitted.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "expr/print.hpp"
#include "fit/predict/inputs.hpp"
#include "io/spellings.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/noise_columns.hpp"
#include "problem/curve/split.hpp"

namespace talweg {
namespace {

std::string response_label(const PreparedModel& prepared) {
  if (prepared.noise.loss == Loss::events) return "density of events";
  if (prepared.response_column < prepared.column_labels.size())
    return prepared.column_labels[prepared.response_column];
  return to_formula(prepared.graph, prepared.response, {.columns = prepared.column_labels});
}

std::size_t group_column(const FitResult& result, const Data& data) {
  const ColumnIndex index = labelled_column(data, result.by.empty() ? "group" : result.by);
  if (index) return *index;
  fail("{}the fit has a curve for each group; choose one of them, or give a column '{}' that does",
       place_of(data), result.by.empty() ? "group" : result.by);
}

// Each row from the fit of its own group.
Bands bands_by_group(const FitResult& result, const Data& data, double level) {
  Bands all;
  for (const auto& [name, field] : band_columns) (all.*field).assign(data.rows(), unknown);
  for_each_fit(result, data, [&](const FitResult& member, std::vector<std::size_t> rows) {
    const Group group = take_rows(data, std::move(rows));
    const Bands own = member.bands(group.data, level);
    for (const auto& [name, field] : band_columns) {
      for (std::size_t k = 0; k < group.numbers.size(); ++k)
        (all.*field)[group.numbers[k]] = (own.*field)[k];
    }
  });
  return all;
}

// New rows, once for each response; or null, if there is only one or the rows name their own.
std::unique_ptr<StackedRows> for_each_response(const FitResult& result, const Data& data) {
  const PreparedModel& prepared = *result.prepared;
  const std::span<const std::string> labels = response_labels(prepared);
  if (labels.empty() || column_named(data, response_names_column, false)) return {};
  require_equal_lengths(data);
  auto stacked = std::make_unique<StackedRows>(data, labels);
  if (const ColumnIndex noise = prepared.noise.column())
    stacked->add_errors(prepared.label_of(*noise), {});
  return stacked;
}

// Values of x as the one column of a model that has several responses.
Data named_as_fitted(const PreparedModel& prepared, std::span<const double> x) {
  if (given_predictors(prepared).size() > 1)
    fail("the model has several predictors; give a column for each");
  return {{given_predictors(prepared).empty()
               ? "x"
               : std::string_view(prepared.column_labels[prepared.predictors[0].column]),
           x}};
}

std::vector<const FitResult*> fits_used(const FitResult& result, const Data& data) {
  if (result.groups.empty()) return {&result};
  std::vector<const FitResult*> used;
  for_each_fit(result, data, [&](const FitResult& fit, const auto&) { used.push_back(&fit); });
  return used;
}

// `numbers` gives each row of `data` the number that the result's outliers know it by, or is empty.
FittedRows rows_of_one(const Model& model, const Data& data, const FitOptions& options,
                       const FitResult& result, std::span<const std::size_t> numbers) {
  const FitProblem problem = set_up(model, data, options);
  const PreparedModel& prepared = *problem.prepared;
  const Rows& rows = problem.rows;
  const auto copy = [&](ColumnIndex column) {
    const std::span<const double> values = column ? rows.column(*column) : std::span<double>();
    return std::vector(values.begin(), values.end());
  };
  FittedRows fitted = {.result = &result,
                       .response = copy(prepared.response_column),
                       .bands = Predictor(result, rows).bands(result.level),
                       .residual = std::vector<double>(rows.count),
                       .sigma = copy(prepared.noise.sigma),
                       .weight = copy(prepared.noise.weights),
                       .sigma_x = copy(prepared.noise.sigma_x)};
  if (prepared.noise.follows_fit) {
    (prepared.noise.sigma ? fitted.sigma : fitted.weight) = noise_values(
        *prepared.formula_for(prepared.noise.column()), prepared, rows.columns, fitted.bands.value);
  }
  std::ranges::transform(fitted.response, fitted.bands.value, fitted.residual.begin(),
                         std::minus());
  for (const auto& [name, column] : prepared.predictors) {
    fitted.predictors.push_back({.name = name, .values = copy(column)});
    if (!prepared.levels.empty()) fitted.predictors.back().levels = prepared.levels[column];
  }
  for (std::size_t row = 0; prepared.noise.is_robust() && row < rows.count; ++row) {
    const std::size_t number = numbers.empty() ? rows.number_of(row) : numbers[rows.number_of(row)];
    // Of a row's several responses, the outliers are those that lie as far out as the listed ones.
    const auto is_own = [&](const Outlier& outlier) {
      constexpr double slack = 0.999;
      return response_labels(prepared).empty() ||
             std::abs(fitted.residual[row]) * precision_at(problem, row) >=
                 slack * std::abs(outlier.residual) * result.scatter;
    };
    const auto listed = std::ranges::equal_range(result.outliers, number, {}, &Outlier::row);
    fitted.outlier.push_back(std::ranges::any_of(listed, is_own) ? 1 : 0);
  }
  return fitted;
}

Table table_of(FittedRows rows) {
  Table table = {.columns = std::move(rows.predictors)};
  const auto add = [&](std::string name, std::vector<double>& values) {
    if (!values.empty())
      table.columns.push_back({.name = std::move(name), .values = std::move(values)});
  };
  const PreparedModel& prepared = *rows.result->prepared;
  add(response_labels(prepared).empty() ? response_label(prepared) : "observed", rows.response);
  add("fit", rows.bands.value);
  add("residual", rows.residual);
  for (const auto& [name, field] : std::span(band_columns).subspan(2)) add(name, rows.bands.*field);
  add("sigma", rows.sigma);
  const Loss loss = prepared.noise.loss;
  add(loss == Loss::binomial ? "trials" : loss == Loss::events ? "width" : "weight", rows.weight);
  add("sigma_x", rows.sigma_x);
  add("outlier", rows.outlier);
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

void for_each_fit(const FitResult& result, const Data& data, const VisitRows& visit) {
  if (result.groups.empty()) return visit(result, first_places(data.rows()));
  const std::size_t index = group_column(result, data);
  Data labelled = data;
  if (std::ranges::any_of(result.groups, io::needs_its_spelling, &FitResult::group))
    io::restore_labels(labelled, index, true);
  const ColumnView& column = labelled.columns[index];
  std::unordered_map<std::string_view, const FitResult*> members;
  for (const FitResult& member : result.groups) members[member.group] = &member;
  for (std::vector<std::size_t>& rows : rows_by_value(column.values)) {
    const std::string label = group_name(column, column.values[rows[0]]);
    visit(members.contains(label) ? *members[label] : result.group_named(label), std::move(rows));
  }
}

double FitResult::correlation(std::size_t i, std::size_t j) const {
  if (std::isnan(covariance.at(i * parameters.size() + j)) && !centred.values.empty()) {
    // The covariance of two vast amplitudes is out of range, but their correlation is not.
    const std::size_t rank = covariance_factor.size() / parameters.size();
    double total = rank > 0 ? 0 : unknown;
    for (std::size_t k = 0; k < rank; ++k) {
      total += covariance_factor[i * rank + k] / parameters.at(i).error *
               (covariance_factor[j * rank + k] / parameters.at(j).error);
    }
    return total;
  }
  return covariance.at(i * parameters.size() + j) / parameters.at(i).error / parameters.at(j).error;
}

std::vector<ColumnUse> FitResult::columns_used() const {
  std::vector<ColumnUse> uses = {{"response", response_label(*prepared)}};
  for (const auto& [name, column] : given_predictors(*prepared))
    uses.push_back({name, prepared->column_labels[column]});
  for (std::size_t k = 0; prepared->dynamics && k < prepared->dynamics->constants.size(); ++k) {
    const auto& [name, column] = prepared->dynamics->constants[k];
    uses.push_back({name, prepared->column_labels[column]});
  }
  std::ranges::move(noise_used(*prepared), std::back_inserter(uses));
  return uses;
}

std::vector<std::string> FitResult::columns_unused() const {
  std::vector<std::string> unused;
  for (std::size_t index = 0; index < prepared->column_labels.size(); ++index) {
    if (std::ranges::count(prepared->needed_columns, index) == 0 &&
        std::ranges::count(prepared->other_columns, index) == 0 &&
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

std::vector<double> FitResult::predict(std::span<const double> x) const {
  if (!response_labels(*prepared).empty()) return predict(named_as_fitted(*prepared, x));
  return Predictor(*this, x).values();
}

std::vector<double> FitResult::predict(const Data& data) const {
  if (const auto stacked = for_each_response(*this, data)) return predict(stacked->data);
  return groups.empty() ? Predictor(*this, data).values() : bands(data).value;
}

Bands FitResult::bands(std::span<const double> x, std::optional<double> at_level) const {
  if (!response_labels(*prepared).empty()) return bands(named_as_fitted(*prepared, x), at_level);
  return Predictor(*this, x).bands(at_level.value_or(level));
}

Bands FitResult::bands(const Data& data, std::optional<double> at_level) const {
  if (const auto stacked = for_each_response(*this, data)) return bands(stacked->data, at_level);
  if (groups.empty()) return Predictor(*this, data).bands(at_level.value_or(level));
  require_equal_lengths(data);
  return bands_by_group(*this, data, at_level.value_or(level));
}

std::string failure_behind(const FitResult& result, const Data& data) {
  if (result.converged() && std::ranges::all_of(result.groups, &FitResult::converged)) return {};
  std::vector<std::string> failed;
  for (const FitResult* fit : fits_used(result, data)) {
    if (fit->converged()) continue;
    failed.push_back(
        fmt::format("{}{}({})", fit->group, fit->group.empty() ? "" : " ", to_string(fit->status)));
  }
  if (failed.empty()) return {};
  const bool grouped = !result.groups.empty() || !result.group.empty();
  return fmt::format("the fit did not converge {}{}, so its predictions may be wrong",
                     grouped ? "for " : "", list_in_words(failed));
}

Table prediction_table(const FitResult& result, const Data& data, double level) {
  if (const auto stacked = for_each_response(result, data))
    return prediction_table(result, stacked->data, level);
  Bands bands = result.bands(data, level);
  Table table;
  const auto copy = [&](std::string name, std::size_t index) {
    const ColumnView& column = data.columns[index];
    table.columns.push_back({.name = std::move(name),
                             .values = {column.values.begin(), column.values.end()},
                             .levels = {column.levels.begin(), column.levels.end()}});
  };
  const std::vector<const FitResult*> used = fits_used(result, data);
  const FitResult& any = used.empty() ? result : *used[0];
  for (std::size_t k = 0; k < any.prepared->predictors.size(); ++k)
    copy(any.prepared->predictors[k].name, predictor_column(any, k, data));
  for (const auto& [name, field] : band_columns)
    table.columns.push_back({.name = name, .values = std::move(bands.*field)});
  if (!result.groups.empty()) copy("group", group_column(result, data));
  return table;
}

std::vector<FittedRows> rows_by_group(const Model& model, std::span<const Data> sets,
                                      const FitOptions& options, const FitResult& result) {
  std::vector<FittedRows> all;
  if (result.groups.empty()) {
    all.push_back(rows_of_one(model, sets[0], options, result, {}));
    return all;
  }
  for (const Group& group : split_into_groups(model, sets, options).members) {
    // The fit leaves out a group that has too few rows.
    if (all.size() == result.groups.size() || result.groups[all.size()].group != group.name)
      continue;
    all.push_back(rows_of_one(model, group.data, group.own(options), result.groups[all.size()],
                              group.numbers));
  }
  return all;
}

Table curve_table(const Model& model, const Data& data, const FitOptions& options,
                  const FitResult& result) {
  return curve_table(model, std::span(&data, 1), options, result);
}

Table curve_table(const Model& model, std::span<const Data> sets, const FitOptions& options,
                  const FitResult& result) {
  std::vector<FittedRows> groups = rows_by_group(model, sets, options, result);
  if (result.groups.empty()) return table_of(std::move(groups[0]));
  Table table;
  Column names = {.name = "group"};
  for (FittedRows& rows : groups) {
    names.values.resize(names.values.size() + rows.response.size(),
                        static_cast<double>(names.levels.size()));
    names.levels.push_back(rows.result->group);
    append_rows(table_of(std::move(rows)), table);
  }
  table.columns.push_back(std::move(names));
  return table;
}

}  // namespace talweg
