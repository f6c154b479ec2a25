// Applying a finished fit to new rows.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit/predict/bands.hpp"
#include "fit/predict/fitted.hpp"
#include "problem/curve/split.hpp"
#include "problem/curve/whole_series.hpp"

namespace talweg {
namespace {

// The column that has a label of the fitted data. Without a header, that is a place.
ColumnIndex labelled_column(const Data& data, const std::string& label) {
  if (const ColumnIndex exact = column_named(data, label, false)) return exact;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    if (column_label(data, index) == label) return index;
  }
  return {};
}

std::size_t predictor_column(const PreparedModel& prepared, const BoundName& predictor,
                             const Data& data) {
  const std::string& label = prepared.column_labels[predictor.column];
  if (const ColumnIndex same = labelled_column(data, label)) return *same;
  if (const ColumnIndex as_in_formula = column_named(data, predictor.name, false))
    return *as_in_formula;
  if (const ColumnIndex near = column_named(data, label, true)) return *near;
  const bool unambiguous =
      data.columns.size() == 1 || label.starts_with("column ") ||
      std::ranges::all_of(data.columns, &std::string_view::empty, &ColumnView::name);
  const Axes axes = default_axes(data, {});
  if (prepared.predictors.size() == 1 && unambiguous && axes.y) return axes.x.value_or(*axes.y);
  fail("{}there is no column '{}', which the model reads: {}", place_of(data), label,
       describe_columns(data, label));
}

// New data, laid out as the fitted data was.
class NewRows {
 public:
  NewRows(const FitResult& result, std::span<const double> x) {
    const PreparedModel& prepared = begin(result);
    if (prepared.predictors.size() > 1)
      fail("the model has several predictors; give a column for each");
    for (const BoundName& predictor : prepared.predictors) columns[predictor.column] = x.data();
    require_predictable(result, columns, x.size());
  }

  NewRows(const FitResult& result, const Data& data) {
    const PreparedModel& prepared = begin(result);
    for (const ColumnIndex noise : {prepared.sigma, prepared.weights}) {
      const ColumnIndex found =
          noise ? labelled_column(data, prepared.column_labels[*noise]) : noise;
      if (found && data.columns[*found].levels.empty())
        columns[*noise] = data.columns[*found].values.data();
    }
    for (const BoundName& predictor : prepared.predictors) {
      const std::size_t index = predictor_column(prepared, predictor, data);
      columns[predictor.column] = data.columns[index].values.data();
      if (prepared.levels.empty() || prepared.levels[predictor.column].empty()) {
        require_numbers(data, index);
      } else {
        columns[predictor.column] = recoded(data.columns[index], prepared.levels[predictor.column]);
      }
    }
    require_predictable(result, columns, data.rows());
  }

  std::vector<const double*> columns;

 private:
  const PreparedModel& begin(const FitResult& result) {
    if (!result.groups.empty()) fail("the fit has a curve for each group; choose one of them");
    columns.resize(result.prepared->first_table());
    attach_tables(*result.prepared, columns);
    return *result.prepared;
  }

  // A text that the fit never saw equals none of those that the model tests for.
  const double* recoded(const ColumnView& column, std::span<const std::string> fitted) {
    std::vector<double>& codes = storage_.emplace_back(column.values.size(), unknown);
    for (const std::vector<std::size_t>& rows : rows_by_value(column.values)) {
      const auto found = std::ranges::find(fitted, group_name(column, column.values[rows[0]]));
      for (const std::size_t row : rows) codes[row] = static_cast<double>(found - fitted.begin());
    }
    return codes.data();
  }

  std::vector<std::vector<double>> storage_;
};

void require_equal_lengths(const Data& data) {
  for (const ColumnView& column : data.columns) {
    if (column.values.size() != data.rows()) fail("the columns differ in length");
  }
}

constexpr std::array band_columns = {
    &Bands::value,           &Bands::error, &Bands::lower, &Bands::upper, &Bands::prediction_lower,
    &Bands::prediction_upper};

std::size_t group_column(const FitResult& result, const Data& data) {
  const ColumnIndex index = labelled_column(data, result.by.empty() ? "group" : result.by);
  if (index) return *index;
  fail("{}the fit has a curve for each group; choose one of them, or give a column '{}' that does",
       place_of(data), result.by.empty() ? "group" : result.by);
}

// Each row from the fit of its own group.
Bands bands_by_group(const FitResult& result, const Data& data, double level) {
  const ColumnView& column = data.columns[group_column(result, data)];
  std::unordered_map<std::string_view, const FitResult*> members;
  for (const FitResult& member : result.groups) members[member.group] = &member;
  Bands all;
  for (const auto field : band_columns) (all.*field).assign(data.rows(), unknown);
  for (std::vector<std::size_t>& rows : rows_by_value(column.values)) {
    const std::string name = group_name(column, column.values[rows[0]]);
    const Group group = take_rows(data, std::move(rows));
    const FitResult& member = members.contains(name) ? *members[name] : result.group_named(name);
    const Bands own = member.bands(group.data, level);
    for (const auto field : band_columns) {
      for (std::size_t k = 0; k < group.numbers.size(); ++k)
        (all.*field)[group.numbers[k]] = (own.*field)[k];
    }
  }
  return all;
}

}  // namespace

std::vector<double> FitResult::predict(std::span<const double> x) const {
  return curve_at(*this, prepared->unbroken_curve, NewRows(*this, x).columns, x.size());
}

std::vector<double> FitResult::predict(const Data& data) const {
  require_equal_lengths(data);
  if (!groups.empty()) return bands_by_group(*this, data, level).value;
  return curve_at(*this, prepared->unbroken_curve, NewRows(*this, data).columns, data.rows());
}

Bands FitResult::bands(std::span<const double> x, std::optional<double> at_level) const {
  return bands_of(*this, prepared->unbroken_curve, NewRows(*this, x).columns, x.size(),
                  at_level.value_or(level));
}

Bands FitResult::bands(const Data& data, std::optional<double> at_level) const {
  require_equal_lengths(data);
  if (!groups.empty()) return bands_by_group(*this, data, at_level.value_or(level));
  return bands_of(*this, prepared->unbroken_curve, NewRows(*this, data).columns, data.rows(),
                  at_level.value_or(level));
}

Table prediction_table(const FitResult& result, const Data& data, double level) {
  Bands bands = result.bands(data, level);
  Table table;
  const auto copy = [&](std::string name, std::size_t index) {
    const ColumnView& column = data.columns[index];
    table.columns.push_back({.name = std::move(name),
                             .values = {column.values.begin(), column.values.end()},
                             .levels = {column.levels.begin(), column.levels.end()}});
  };
  for (const BoundName& predictor : result.prepared->predictors)
    copy(predictor.name, predictor_column(*result.prepared, predictor, data));
  constexpr std::array names = {
      "fit", "error", "lower", "upper", "prediction_lower", "prediction_upper"};
  for (std::size_t k = 0; k < names.size(); ++k)
    table.columns.push_back({.name = names[k], .values = std::move(bands.*band_columns[k])});
  if (!result.groups.empty()) copy("group", group_column(result, data));
  return table;
}

}  // namespace talweg
