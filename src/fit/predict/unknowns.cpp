// Reading unknowns off a standard curve: finding their responses in new data, and saying what
// could not be read.
#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "fit/predict/fitted.hpp"
#include "fit/predict/inputs.hpp"
#include "fit/predict/inverse.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/split.hpp"

namespace talweg {
namespace {

constexpr std::array inverse_fields = {&InversePredictions::value,
                                       &InversePredictions::prediction_lower,
                                       &InversePredictions::prediction_upper};

void require_invertible(const PreparedModel& prepared) {
  if (prepared.noise.loss == Loss::events)
    fail("a fit to events has no response, so there is nothing to invert");
  if (!response_labels(prepared).empty())
    fail("an inverse prediction needs a model of one response, but this has several");
  if (prepared.predictors.size() != 1) {
    fail("an inverse prediction needs a model with one predictor, but this has {}",
         prepared.predictors.size());
  }
  const BoundName& predictor = prepared.predictors[0];
  if (!prepared.levels.empty() && !prepared.levels[predictor.column].empty())
    fail("an inverse prediction needs a predictor of numbers, but {} is text", predictor.name);
}

// By the name that it had, or else the only column of numbers that was nothing else in the fit.
std::size_t column_of_responses(const FitResult& result, const std::string& label, const Data& data,
                                const InverseOptions& options) {
  if (const ColumnIndex chosen = chosen_column(data, options.y, "y")) return *chosen;
  if (const ColumnIndex same = labelled_column(data, label)) return *same;
  if (const ColumnIndex near = column_named(data, label, true)) return *near;
  std::vector<std::size_t> others;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    if (column.levels.empty() &&
        std::ranges::count(result.prepared->column_labels, column.name) == 0)
      others.push_back(index);
  }
  if (others.size() == 1) return others[0];
  fail(
      "{}there is no column '{}' of responses: {}. If it has another name here, choose it with --y",
      place_of(data), label, describe_columns(data, label));
}

// Gives their column the name that it had. A response such as log(y) is computed from it.
std::vector<double> responses_in(const FitResult& result, const InverseOptions& options,
                                 std::string& label, Data& data) {
  Graph graph;
  std::optional<NodeId> formula;
  if (!result.prepared->callback && result.model.find_first_of("~=") != std::string::npos) {
    const Model model(result.model);
    graph = model.definition()->graph;
    formula = model.definition()->sides.left;
  }
  if (formula && graph[*formula].op == Op::symbol) formula.reset();
  label = formula ? graph.symbols()[leaves_used(graph, {&*formula, 1}, Op::symbol).at(0)].name
                  : result.columns_used()[0].column;
  const std::size_t index = column_of_responses(result, label, data, options);
  require_numbers(data, index);
  for (ColumnView& column : data.columns) {
    if (column.name == label) column.name = {};
  }
  data.columns[index].name = label;
  if (!formula) return {data.columns[index].values.begin(), data.columns[index].values.end()};
  Binder binder(graph, data);
  const NodeId response = binder.bind(*formula, {});
  if (!binder.parameters.empty()) {
    fail("{}there is no column '{}', which the response reads", place_of(data),
         binder.parameters[0]);
  }
  return values_in_all_rows(graph, response, data);
}

void invert_rows(const FitResult& fit, std::span<const std::size_t> rows,
                 std::span<const double> responses, const Data& data, const InverseOptions& options,
                 InversePredictions& all) {
  // Every step of a pass is taken for its slowest row.
  constexpr std::size_t rows_per_pass = 4096;
  const CurveInverter inverter(fit, options);
  for (std::size_t first = 0; first < rows.size(); first += rows_per_pass) {
    abandon_if_interrupted();
    const auto part = rows.subspan(first, std::min(rows_per_pass, rows.size() - first));
    const InversePredictions found = inverter.solve(
        picked(responses.data(), part), take_rows(data, {part.begin(), part.end()}).data);
    for (std::size_t k = 0; k < part.size(); ++k) {
      for (const auto field : inverse_fields) (all.*field)[part[k]] = (found.*field)[k];
      all.notes[part[k]] = found.notes[k];
    }
  }
}

void warn_of_notes(const std::string& predictor, InversePredictions& all) {
  using enum InversePredictions::Note;
  for (const auto note : {out_of_range, ambiguous, extrapolated}) {
    std::vector<std::string> rows;
    for (std::size_t row = 0; row < all.notes.size(); ++row) {
      if (all.notes[row] == note) rows.push_back(std::to_string(row + 1));
    }
    if (rows.empty()) continue;
    const std::string place =
        fmt::format("In data row{} {}", rows.size() > 1 ? "s" : "", list_in_words(rows));
    const std::string finding =
        note == out_of_range
            ? fmt::format("the response is outside the curve's range, so no {} gives it", predictor)
        : note == ambiguous
            ? fmt::format(
                  "the curve meets the response more than once; choose a range of {} "
                  "(--range)",
                  predictor)
            : fmt::format("{} lies beyond the fitted rows, so it is extrapolated", predictor);
    all.warnings.push_back(
        {std::string(to_string(note)), {}, fmt::format("{} {}.", place, finding)});
  }
}

}  // namespace

std::string_view to_string(InversePredictions::Note note) {
  constexpr std::array names = {"", "extrapolated", "out_of_range", "ambiguous"};
  return names.at(static_cast<std::size_t>(note));
}

InversePredictions FitResult::inverse(std::span<const double> y,
                                      const InverseOptions& options) const {
  return inverse(Data{{"", y}}, options);
}

InversePredictions FitResult::inverse(const Data& data, const InverseOptions& options) const {
  require_invertible(*prepared);
  require_equal_lengths(data);
  if (options.range &&
      !(options.range->lower < options.range->upper || options.range->lower > options.range->upper))
    fail("the range of an inverse prediction needs two different ends");
  std::string label;
  Data named = data;
  const std::vector<double> responses = responses_in(*this, options, label, named);
  InversePredictions all = {.notes = std::vector<InversePredictions::Note>(data.rows())};
  for (const auto field : inverse_fields) (all.*field).assign(data.rows(), unknown);
  for_each_fit(*this, data, [&](const FitResult& fit, const std::vector<std::size_t>& rows) {
    invert_rows(fit, rows, responses, named, options, all);
  });
  warn_of_notes(prepared->column_labels[prepared->predictors[0].column], all);
  return all;
}

Table inverse_table(const FitResult& result, const Data& data, InversePredictions found) {
  Table table;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    table.columns.push_back({.name = column_label(data, index),
                             .values = {column.values.begin(), column.values.end()},
                             .levels = {column.levels.begin(), column.levels.end()}});
  }
  const PreparedModel& prepared = *result.prepared;
  const std::string& label = prepared.column_labels[prepared.predictors[0].column];
  Column notes = {.name = "note"};
  for (const auto note : found.notes) notes.values.push_back(static_cast<double>(note));
  for (int code = 0; code <= static_cast<int>(InversePredictions::Note::ambiguous); ++code)
    notes.levels.emplace_back(to_string(static_cast<InversePredictions::Note>(code)));
  table.columns.push_back({.name = labelled_column(data, label) ? "prediction" : label,
                           .values = std::move(found.value)});
  table.columns.push_back(
      {.name = "prediction_lower", .values = std::move(found.prediction_lower)});
  table.columns.push_back(
      {.name = "prediction_upper", .values = std::move(found.prediction_upper)});
  table.columns.push_back(std::move(notes));
  return table;
}

}  // namespace talweg
