// Choosing the rows of the data to use.
#include "fit/rows.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/parser.hpp"
#include "fit/names.hpp"

namespace talweg {
namespace {

enum RowFate : char { kept, unwanted, incomplete };

void mark_missing(std::span<const double> column, std::vector<char>& fates) {
  for (std::size_t row = 0; row < fates.size(); ++row) {
    if (fates[row] == kept && !std::isfinite(column[row])) fates[row] = incomplete;
  }
}

void apply_range(const Data& data, const RowChoice& choice, std::vector<char>& fates) {
  if (!choice.axes.x) fail("{}a range needs a column to serve as x", place_of(data));
  const std::span<const double> x = data.columns[*choice.axes.x].values;
  // Spectra often run from high to low, and their ranges are written that way too.
  const auto [lower, upper] = std::minmax(choice.range->lower, choice.range->upper);
  for (std::size_t row = 0; row < x.size(); ++row) {
    if (x[row] < lower || x[row] > upper) fates[row] = unwanted;
  }
  mark_missing(x, fates);
  if (std::ranges::count(fates, kept) > 0) return;
  Interval span = {infinity, -infinity};
  for (const double value : x) span = {std::fmin(span.lower, value), std::fmax(span.upper, value)};
  fail("{}no row lies in the range {}:{}; {} runs from {} to {}", place_of(data), lower, upper,
       column_label(data, *choice.axes.x), span.lower, span.upper);
}

void apply_condition(const Data& data, const RowChoice& choice, std::vector<char>& fates) {
  Graph graph;
  Binder binder(graph, data);
  const NodeId condition =
      binder.bind(parse_expression(graph, choice.where), {.axes = choice.axes});
  if (!binder.parameters.empty()) {
    const std::string& name = binder.parameters[0];
    fail("{}the condition names '{}', which is not a column: {}. Text goes in double quotes",
         place_of(data), name, describe_columns(data, name));
  }
  std::vector<const double*> columns;
  columns.reserve(data.columns.size());
  for (const ColumnView& column : data.columns) columns.push_back(column.values.data());
  const std::vector<double> holds = evaluate_rows(graph, condition, {}, columns, data.rows());
  for (const BoundName& tested : binder.columns)
    mark_missing(data.columns[tested.column].values, fates);
  for (std::size_t row = 0; row < holds.size(); ++row) {
    if (fates[row] == kept && holds[row] == 0) fates[row] = unwanted;
  }
  mark_missing(holds, fates);
  if (std::ranges::count(fates, kept) == 0)
    fail("{}no row meets the condition {}", place_of(data), choice.where);
}

std::vector<char> fates_of_rows(const Data& data, const RowChoice& choice) {
  std::vector<char> fates(data.rows(), kept);
  if (choice.range) apply_range(data, choice, fates);
  if (!choice.where.empty()) apply_condition(data, choice, fates);
  for (std::size_t row = 0; choice.weights && row < fates.size(); ++row) {
    if (data.columns[*choice.weights].values[row] == 0) fates[row] = unwanted;
  }
  for (const std::size_t index : choice.needed) mark_missing(data.columns[index].values, fates);
  return fates;
}

bool wants_every_row(const Data& data, const RowChoice& choice) {
  return !choice.range && choice.where.empty() &&
         std::ranges::all_of(choice.needed, [&](std::size_t index) {
           return reductions().all_above(data.columns[index].values.data(), data.rows(),
                                         index == choice.weights ? 0 : -infinity);
         });
}

}  // namespace

Rows select_rows(const Data& data, const RowChoice& choice) {
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    if (data.columns[index].values.size() == data.rows()) continue;
    fail("{} has {}, but {} has {}", column_label(data, index),
         count_of(data.columns[index].values.size(), "row"), column_label(data, 0), data.rows());
  }
  Rows rows;
  rows.count = data.rows();
  rows.skipped = data.unread_rows;
  if (!wants_every_row(data, choice)) {
    const std::vector<char> fates = fates_of_rows(data, choice);
    rows.count = std::ranges::count(fates, kept);
    rows.skipped += std::ranges::count(fates, incomplete);
    rows.first = std::ranges::find(fates, kept) - fates.begin();
    const bool unbroken = std::ranges::all_of(std::span(fates).subspan(rows.first, rows.count),
                                              [](char fate) { return fate == kept; });
    for (std::size_t row = 0; !unbroken && row < fates.size(); ++row) {
      if (fates[row] == kept) rows.numbers.push_back(row);
    }
  }
  rows.columns.reserve(data.columns.size() + 1);
  rows.columns.resize(data.columns.size());
  for (const std::size_t index : choice.needed) {
    const std::span<const double> whole = data.columns[index].values;
    rows.columns[index] = whole.data() + rows.first;
    if (rows.numbers.empty()) continue;
    std::vector<double>& copy = rows.storage.emplace_back(rows.count);
    std::ranges::transform(rows.numbers, copy.begin(), [&](std::size_t row) { return whole[row]; });
    rows.columns[index] = copy.data();
  }
  return rows;
}

std::optional<Warning> skipped_rows_warning(const Rows& rows) {
  if (rows.skipped == 0) return {};
  return Warning{"rows_skipped",
                 {},
                 fmt::format("Left out {} with a missing, infinite or unreadable value.",
                             count_of(rows.skipped, "row"))};
}

}  // namespace talweg
