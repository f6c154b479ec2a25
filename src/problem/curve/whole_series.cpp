// Models in which a row's value depends on the other rows: what they need of the data.
#include "problem/curve/whole_series.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

bool totals_data(const Node& node) {
  return (node.op == Op::sum && node.index == data_rows) || node.op == Op::row_count;
}

bool has_totals(const PreparedModel& prepared) {
  return std::ranges::any_of(reachable(prepared.graph, {&prepared.unbroken_curve, 1}),
                             [&](NodeId id) { return totals_data(prepared.graph[id]); });
}

// Whether a function of the one predictor is convolved. A column that is only scaled and shifted
// before it is convolved is a signal, which may take any values.
bool convolves_along_predictor(const PreparedModel& prepared) {
  if (prepared.predictors.size() != 1) return false;
  const Graph& graph = prepared.graph;
  std::vector<char> curved(graph.size());
  for (const NodeId id : reachable(graph, {&prepared.unbroken_curve, 1})) {
    const Node& node = graph[id];
    if (is_leaf(node.op) || node.extent != data_rows) continue;
    const bool inherited = std::ranges::any_of(node.in, [&](NodeId in) { return curved[in] != 0; });
    if (node.op == Op::convolve && inherited) return true;
    constexpr std::array straight = {Op::add,    Op::subtract, Op::multiply,
                                     Op::divide, Op::negate,   Op::convolve};
    curved[id] = static_cast<char>(inherited || std::ranges::count(straight, node.op) == 0);
  }
  return false;
}

// The place of a value that is out of step, by more than printing it with few digits explains.
std::optional<std::size_t> out_of_step(std::span<const double> x) {
  if (x.size() < 2) return {};
  const double step = (x.back() - x.front()) / static_cast<double>(x.size() - 1);
  for (std::size_t k = 1; k < x.size(); ++k) {
    if (!(std::abs(x[k] - x[k - 1] - step) < 0.45 * step)) return k;
  }
  for (std::size_t k = 1; k < x.size(); ++k) {
    if (std::abs(x[k] - x[0] - static_cast<double>(k) * step) > 0.45 * step) return k;
  }
  return {};
}

bool leaves_grid(std::span<const double> x, SeriesGrid grid) {
  const double last = grid.first + grid.step * static_cast<double>(x.size() - 1);
  return !(std::max(std::abs(x[0] - grid.first), std::abs(x.back() - last)) < 0.45 * grid.step);
}

}  // namespace

std::optional<SeriesGrid> require_even_series(const PreparedModel& prepared, const Data& data,
                                              std::span<const std::size_t> rows) {
  if (!convolves_along_predictor(prepared) || rows.size() < 2) return {};
  const std::size_t column = prepared.predictors[0].column;
  std::vector<double> x(rows.size());
  std::ranges::transform(rows, x.begin(),
                         [&](std::size_t row) { return data.columns[column].values[row]; });
  if (const std::optional<std::size_t> k = out_of_step(x)) {
    fail(
        "{}convolve needs {} to rise in even steps, but it goes from {} to {}. Sort the rows; to "
        "leave one out, keep it with an empty response",
        place_of(data), column_label(data, column), x[*k - 1], x[*k]);
  }
  return SeriesGrid{x[0], (x.back() - x[0]) / static_cast<double>(x.size() - 1)};
}

std::shared_ptr<const PreparedModel> with_fitted_sums(const FitProblem& problem) {
  const PreparedModel& fitted = *problem.prepared;
  if (fitted.linearization.stages.size() < 2 || fitted.curve != fitted.unbroken_curve ||
      !has_totals(fitted)) {
    return problem.prepared;
  }
  const auto prepared = std::make_shared<PreparedModel>(fitted);
  Graph& graph = prepared->graph;
  const auto length = static_cast<Extent>(problem.rows.count);
  std::vector<NodeId> old_rows(graph.size());
  std::vector<NodeId> new_rows(graph.size());
  for (const NodeId id : reachable(graph, {&fitted.curve, 1})) {
    const Node node = graph[id];
    const auto [a, b, c] = node.in;
    old_rows[id] = new_rows[id] = id;
    if (totals_data(node)) {
      old_rows[id] = new_rows[id] =
          node.op == Op::sum ? graph.sum(old_rows[a], length) : graph.row_count(length);
    } else if (node.op == Op::column && node.extent == data_rows) {
      const std::span<const double> values = problem.rows.column(node.index);
      old_rows[id] = graph.column(prepared->first_table() + prepared->tables.size(), length);
      prepared->tables.emplace_back(values.begin(), values.end());
    } else if (!is_leaf(node.op)) {
      old_rows[id] = graph.remake(node, {old_rows[a], old_rows[b], old_rows[c]});
      new_rows[id] = graph.remake(node, {new_rows[a], new_rows[b], new_rows[c]});
    }
  }
  prepared->unbroken_curve = new_rows[fitted.curve];
  return prepared;
}

void require_predictable(const FitResult& result, std::span<const double* const> columns,
                         std::size_t rows) {
  const PreparedModel& prepared = *result.prepared;
  if (has_totals(prepared)) {
    fail(
        "the model takes a sum or a mean over the fitted rows, which this result does not hold; "
        "write its value in the formula and fit again");
  }
  if (!convolves_along_predictor(prepared)) return;
  const std::span<const double> x(columns[prepared.predictors[0].column], rows);
  if (rows < result.points || out_of_step(x) || (prepared.grid && leaves_grid(x, *prepared.grid))) {
    fail(
        "convolve needs the whole series: at least the {} rows that were fitted, from the same "
        "first {}, in the same even steps",
        result.points, prepared.predictors[0].name);
  }
}

}  // namespace talweg
