// Finding, in new data, the columns that a fit read.
#include "fit/predict/inputs.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/units.hpp"
#include "problem/curve/prepared.hpp"

namespace talweg {
namespace {

// A function is given its predictor as x, beside the table that this came from.
const ColumnView& source_of(const Data& data, std::size_t index) {
  const ColumnView& column = data.columns[index];
  if (column.name != "x" || column.values.empty()) return column;
  for (const ColumnView& other : data.columns) {
    if (other.name != "x" && other.name != "y" && other.values.size() == column.values.size() &&
        std::memcmp(other.values.data(), column.values.data(), column.values.size_bytes()) == 0)
      return other;
  }
  return column;
}

InputColumn input_from(const Data& data, std::size_t index) {
  if (index >= data.columns.size() || data.rows() == 0) return {};
  const ColumnView& column = data.columns[index];
  const ColumnView& source = source_of(data, index);
  const auto is_numeric = [](const ColumnView& each) { return each.levels.empty(); };
  return {std::string(&source == &column ? "" : source.name),
          unit_to_keep(column.unit.empty() ? source : column, column.values[0]),
          std::ranges::any_of(std::span(data.columns).first(index), is_numeric)};
}

ColumnIndex column_by_name(const PreparedModel& prepared, const BoundName& predictor,
                           const InputColumn& input, const Data& data) {
  const std::string& label = prepared.column_labels[predictor.column];
  if (const ColumnIndex same = labelled_column(data, label)) return same;
  if (const ColumnIndex alias = column_named(data, input.alias, false)) return alias;
  ColumnIndex near = column_named(data, predictor.name, false);
  if (!near) near = column_named(data, label, true);
  // A column that the fit knew by this name was another.
  if (near && std::ranges::count(prepared.column_labels, data.columns[*near].name) == 0)
    return near;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    if (is_header_of(column.name, label, input.unit.value_or("")) ||
        is_header_of(label, column.name, column.unit))
      return index;
  }
  return {};
}

// For a sole predictor. A place serves only where one of the two sides has no name to go by.
ColumnIndex column_by_place(const PreparedModel& prepared, const InputColumn& input,
                            const Data& data) {
  const std::string& label = prepared.column_labels[prepared.predictors[0].column];
  const bool lone = data.columns.size() == 1;
  const bool numbered = label.starts_with("column ");
  if (!lone && (input.displaced || (numbered && label != "column 1"))) return {};
  const Axes axes = default_axes(data, {});
  const ColumnIndex found = axes.x ? axes.x : axes.y;
  if (!found) return {};
  const std::string_view name = data.columns[*found].name;
  const auto is_same = [&](std::string_view other) { return equal_ignoring_case(other, name); };
  if (std::ranges::any_of(prepared.column_labels, is_same) || is_same("y")) return {};
  const bool had_no_name = numbered || (lone && label == "x" && input.alias.empty());
  const bool has_no_name =
      std::ranges::all_of(data.columns, &std::string_view::empty, &ColumnView::name) ||
      (lone && name == "x");
  return had_no_name || has_no_name ? found : ColumnIndex();
}

InputColumn input_at(const FitResult& result, std::size_t index) {
  return index < result.inputs.size() ? result.inputs[index] : InputColumn();
}

}  // namespace

void note_inputs(const Data& data, FitResult& result) {
  const PreparedModel& prepared = *result.prepared;
  for (const BoundName& predictor : prepared.predictors)
    result.inputs.push_back(input_from(data, predictor.column));
  if (const ColumnIndex noise = prepared.noise.column())
    result.inputs.push_back(input_from(data, *noise));
}

ColumnIndex labelled_column(const Data& data, const std::string& label) {
  if (const ColumnIndex exact = column_named(data, label, false)) return exact;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    if (column_label(data, index) == label) return index;
  }
  return {};
}

std::size_t predictor_column(const FitResult& result, std::size_t predictor, const Data& data) {
  const PreparedModel& prepared = *result.prepared;
  const BoundName& bound = prepared.predictors[predictor];
  const InputColumn input = input_at(result, predictor);
  const bool sole = prepared.predictors.size() == 1;
  ColumnIndex found = column_by_name(prepared, bound, input, data);
  if (!found && sole) found = column_by_place(prepared, input, data);
  if (!found) {
    const std::string& label =
        input.alias.empty() ? prepared.column_labels[bound.column] : input.alias;
    fail("{}there is no column '{}', which the model reads: {}{}", place_of(data), label,
         describe_columns(data, label),
         sole ? ". If it has another name here, rename it or choose it with --x" : "");
  }
  require_unit(data, *found, data.columns[*found].values, input.unit);
  return *found;
}

ColumnIndex noise_column(const FitResult& result, const Data& data) {
  const PreparedModel& prepared = *result.prepared;
  const ColumnIndex noise = prepared.noise.column();
  const ColumnIndex found = noise ? labelled_column(data, prepared.label_of(*noise)) : noise;
  if (!found || !data.columns[*found].levels.empty()) return {};
  require_unit(data, *found, {}, input_at(result, prepared.predictors.size()).unit);
  return found;
}

}  // namespace talweg
