// Choosing the rows of the series.
#include "problem/curve/series_rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"

namespace talweg {
namespace {

// Those parts of the condition that read none of the model's columns, as in `run == 2`, choose the
// series. The others only choose which of its rows are fitted.
std::vector<char> rows_in_series(const Data& data, const FitOptions& options,
                                 const PreparedModel& prepared) {
  std::vector<char> inside(data.rows(), 1);
  if (options.where.empty()) return inside;
  Graph graph;
  Binder binder(graph, data);
  std::vector<NodeId> parts = {bind_condition(binder, data, options.where, prepared.axes)};
  while (!parts.empty()) {
    const NodeId part = parts.back();
    parts.pop_back();
    const std::vector<std::size_t> read = leaves_used(graph, {&part, 1}, Op::column);
    if (graph[part].op == Op::both) {
      parts.insert(parts.end(), {graph[part].in[0], graph[part].in[1]});
    } else if (std::ranges::find_first_of(read, prepared.needed_columns) == read.end()) {
      const std::vector<double> holds = values_in_all_rows(graph, part, data);
      for (std::size_t row = 0; row < inside.size(); ++row) {
        if (!(std::abs(holds[row]) > 0)) inside[row] = 0;
      }
    }
  }
  return inside;
}

bool is_previous(const Graph& graph, const Node& node) {
  return node.op == Op::interp && graph[node.in[1]].op == Op::cumsum;
}

// A running sum whose terms hold a step, x - previous(x).
bool is_integral(const Graph& graph, const Node& node) {
  return node.op == Op::cumsum &&
         std::ranges::any_of(reachable(graph, node.operands()), [&](NodeId id) {
           const Node& before = graph[graph[id].in[1]];
           return graph[id].op == Op::subtract && is_previous(graph, before) &&
                  before.in[2] == graph[id].in[0];
         });
}

// For each column that is read across rows, how many later rows cannot do without a row's value.
// An integral or an interpolation bridges a gap, and a total is that of the values that there are.
std::map<std::size_t, std::size_t> reaches_of_columns(const Graph& graph, NodeId root) {
  constexpr std::size_t every_row = SIZE_MAX / 2;
  // Of the paths from the root to a node.
  struct Paths {
    bool crossing = false;
    bool unbridged = false;
    std::size_t reach = 0;
  };
  std::vector<Paths> paths(graph.size());
  paths[root].unbridged = true;
  std::vector<NodeId> order = reachable(graph, {&root, 1});
  std::ranges::reverse(order);
  std::map<std::size_t, std::size_t> reaches;
  for (const NodeId id : order) {
    const Node& node = graph[id];
    Paths onward = paths[id];
    if (node.op == Op::column && node.extent == data_rows && onward.crossing)
      reaches[node.index] = onward.reach;
    const bool crosses = reads_other_rows(graph, node);
    onward.crossing |= crosses;
    if (crosses && onward.unbridged) {
      if (is_previous(graph, node)) {
        ++onward.reach;
      } else if (node.op == Op::interp || is_total(graph, node) || is_integral(graph, node)) {
        onward.unbridged = false;
      } else {
        onward.reach = every_row;
      }
    }
    // The first operands of `previous` only count the rows.
    for (const NodeId operand : node.operands().subspan(is_previous(graph, node) ? 2 : 0)) {
      Paths& own = paths[operand];
      own = {own.crossing || onward.crossing, own.unbridged || onward.unbridged,
             std::max(own.reach, onward.reach)};
    }
  }
  return reaches;
}

}  // namespace

bool is_total(const Graph& /*graph*/, const Node& node) {
  return (node.op == Op::sum && node.index == data_rows) || node.op == Op::row_count;
}

bool is_convolution(const Graph& /*graph*/, const Node& node) {
  return node.op == Op::convolve && node.extent == data_rows;
}

bool is_running(const Graph& graph, const Node& node) {
  if (node.op == Op::interp) return graph[node.in[1]].extent == data_rows;
  return node.op == Op::cumsum && node.extent == data_rows;
}

bool reads_other_rows(const Graph& graph, const Node& node) {
  return is_total(graph, node) || is_convolution(graph, node) || is_running(graph, node);
}

Series::Series(const Data& data, const FitOptions& options, const PreparedModel& prepared,
               NodeId side)
    : data_(data), grouped_(!options.by.empty()) {
  const std::vector<char> inside =
      rows_in_series(with_labels(data, options.where), options, prepared);
  const std::map<std::size_t, std::size_t> reaches = reaches_of_columns(prepared.graph, side);
  for (std::size_t row = 0; row < inside.size(); ++row) {
    if (inside[row] == 0) continue;
    bool complete = true;
    for (const auto& [column, reach] : reaches) {
      if (std::isfinite(data.columns[column].values[row])) continue;
      complete = false;
      // The series begins with its first complete row.
      if (!numbers_.empty()) gaps_.push_back({row, column, reach});
    }
    if (complete) numbers_.push_back(row);
  }
  if (const ColumnIndex by = chosen_column(data, options.by, "by")) {
    const std::span<const double> labels = data.columns[*by].values;
    one_group_ = std::ranges::all_of(
        numbers_, [&](std::size_t row) { return labels[row] == labels[numbers_[0]]; });
  }
}

std::vector<double> Series::values_of(std::size_t column) const {
  return picked(data_.columns[column].values.data(), numbers_);
}

std::vector<double> Series::places_of(const Rows& fitted) const {
  const auto place_after = [&](std::size_t row) {
    return static_cast<double>(std::ranges::lower_bound(numbers_, row) - numbers_.begin());
  };
  std::vector<double> places(fitted.count);
  for (std::size_t row = 0; row < fitted.count; ++row)
    places[row] = place_after(fitted.number_of(row));
  for (const auto& [row, column, reach] : gaps_) {
    const double next = place_after(row);
    const auto needy = std::ranges::lower_bound(places, next);
    if (needy == places.end() || *needy - next >= static_cast<double>(reach)) continue;
    fail(
        "{}{} is missing in data row {}{}, but the model reads it across rows, and later rows need "
        "it. Fill it in, delete the row, or fit only the rows before it",
        place_of(data_), column_label(data_, column), row + 1, grouped_ ? " of a group" : "");
  }
  return places;
}

std::vector<double> computed_response(const Data& data, const FitOptions& options,
                                      const FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  const Rows& rows = problem.rows;
  Graph graph = prepared.graph;
  if (!is_row_by_row(graph, {&prepared.response, 1})) {
    const Series series(data, options, prepared, prepared.response);
    if (series.is_one_group()) {
      std::vector<std::vector<double>> storage;
      std::vector<const double*> columns(data.columns.size());
      for (const std::size_t column : prepared.needed_columns)
        columns[column] = storage.emplace_back(series.values_of(column)).data();
      const std::vector<double> whole =
          evaluate_rows(graph, prepared.response, {}, columns, series.size());
      std::vector<double> values = series.places_of(rows);
      for (double& value : values) value = whole[static_cast<std::size_t>(value)];
      return values;
    }
  }
  return evaluate_rows(graph, prepared.response, {}, rows.columns, rows.count);
}

}  // namespace talweg
