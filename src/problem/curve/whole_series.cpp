// Models in which a row's value depends on other rows.
#include "problem/curve/whole_series.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "expr/operations.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/series_rows.hpp"

namespace talweg {
namespace {

// How far a value may stray from an even series, in steps: printing with few digits moves it.
constexpr double step_tolerance = 0.45;

using NodeTest = bool (*)(const Graph&, const Node&);

bool curve_has(const PreparedModel& prepared, NodeTest test) {
  return std::ranges::any_of(reachable(prepared.graph, {&prepared.unbroken_curve, 1}),
                             [&](NodeId id) { return test(prepared.graph, prepared.graph[id]); });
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

// The place of the first value that is out of step.
std::optional<std::size_t> out_of_step(std::span<const double> x) {
  if (x.size() < 2) return {};
  const double step = (x.back() - x.front()) / static_cast<double>(x.size() - 1);
  for (std::size_t k = 1; k < x.size(); ++k) {
    if (!(std::abs(x[k] - x[k - 1] - step) < step_tolerance * step)) return k;
  }
  for (std::size_t k = 1; k < x.size(); ++k) {
    if (std::abs(x[k] - x[0] - static_cast<double>(k) * step) > step_tolerance * step) return k;
  }
  return {};
}

SeriesGrid require_even_steps(const Data& data, std::size_t column, std::span<const double> x) {
  if (const std::optional<std::size_t> k = out_of_step(x)) {
    fail(
        "{}convolve needs {} to rise in even steps, but it goes from {} to {}. Sort the rows; to "
        "leave one out, keep it with an empty response",
        place_of(data), column_label(data, column), x[*k - 1], x[*k]);
  }
  return {x[0], (x.back() - x[0]) / static_cast<double>(x.size() - 1)};
}

void require_whole_series(const FitResult& result, std::span<const double> x) {
  const auto keeps_to = [&](SeriesGrid grid) {
    const double last = grid.first + grid.step * static_cast<double>(x.size() - 1);
    return std::max(std::abs(x[0] - grid.first), std::abs(x.back() - last)) <
           step_tolerance * grid.step;
  };
  const std::optional<SeriesGrid>& grid = result.prepared->grid;
  if (x.empty() || x.size() < result.points || out_of_step(x) || (grid && !keeps_to(*grid))) {
    fail(
        "convolve needs the whole series: at least the {} rows that were fitted, from the same "
        "first {}, in the same even steps",
        result.points, result.prepared->predictors[0].name);
  }
}

NodeId series_column(const PreparedModel& prepared, std::size_t predictor, Graph& graph) {
  const auto& table = held_series(prepared)[predictor];
  return graph.column(prepared.first_table() + (&table - prepared.tables.data()),
                      static_cast<Extent>(table.size()));
}

// The nodes that are computed over the whole series, whose rows lie at `positions`, and then
// interpolated at `at`.
struct Interpolated {
  NodeTest test = nullptr;
  NodeId at = Graph::zero;
  NodeId positions = Graph::zero;
};

// The curve, with its sums and the `interpolated` nodes taken over the held series.
NodeId over_series(const PreparedModel& prepared, const Interpolated& interpolated, Graph& graph) {
  assert(!held_series(prepared).empty());
  const NodeId first = series_column(prepared, 0, graph);
  const Extent length = graph[first].extent;
  std::vector<NodeId> whole(graph.size());
  std::vector<NodeId> image(graph.size());
  for (const NodeId id : reachable(graph, {&prepared.unbroken_curve, 1})) {
    const Node node = graph[id];
    const auto [a, b, c] = node.in;
    whole[id] = image[id] = id;
    if (is_total(graph, node)) {
      whole[id] = image[id] =
          node.op == Op::sum ? graph.sum(whole[a], length) : graph.row_count(length);
    } else if (node.op == Op::column && node.extent == data_rows) {
      const auto predictor = std::ranges::find(prepared.predictors, node.index, &BoundName::column);
      whole[id] = series_column(prepared, predictor - prepared.predictors.begin(), graph);
    } else if (!is_leaf(node.op)) {
      // The uniform operand of cumsum(1) would otherwise get the length of the new rows.
      const NodeId operand =
          crosses_rows(node.op) && !graph[a].per_row()
              ? graph.make(Op::multiply, whole[a], graph.make(Op::equal, first, first))
              : whole[a];
      whole[id] = graph.remake(node, {operand, whole[b], whole[c]});
      if (node.extent != data_rows) {
        image[id] = whole[id];
      } else if (interpolated.test != nullptr && interpolated.test(graph, node)) {
        image[id] = graph.make(Op::interp, interpolated.at, interpolated.positions, whole[id]);
      } else {
        image[id] = graph.remake(node, {image[a], image[b], image[c]});
      }
    }
  }
  return image[prepared.unbroken_curve];
}

// Whether running sums are functions of the sole predictor. Otherwise the predictors are signals,
// and new rows are a series of their own.
bool runs_along_predictor(const PreparedModel& prepared) {
  if (prepared.predictors.size() != 1 || !curve_has(prepared, is_running) ||
      curve_has(prepared, is_convolution)) {
    return false;
  }
  const std::vector<double>& x = held_series(prepared)[0];
  if (std::ranges::any_of(x, [](double value) { return std::isnan(value); })) return false;
  return x.front() < x.back() ? std::ranges::is_sorted(x)
                              : x.front() > x.back() && std::ranges::is_sorted(x, std::greater());
}

}  // namespace

bool rows_are_separable(const PreparedModel& prepared) {
  const Graph& graph = prepared.graph;
  return std::ranges::none_of(reachable(graph, {&prepared.curve, 1}),
                              [&](NodeId id) { return reads_other_rows(graph, graph[id]); });
}

FitProblem sample_of(const FitProblem& problem, std::size_t count, std::uint64_t seed) {
  if (problem.rows.count <= 2 * count || !rows_are_separable(*problem.prepared))
    return view_of(problem);
  return view_of(problem, Random(seed).stratified(count, problem.rows.count));
}

std::span<const std::vector<double>> held_series(const PreparedModel& prepared) {
  const auto rest = std::span(prepared.tables).subspan(2 * prepared.measured.size());
  return rest.empty() ? rest : rest.first(prepared.predictors.size());
}

NodeId curve_at_places(PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const NodeId all_places = graph.column(prepared.first_table() + prepared.tables.size() - 1,
                                         static_cast<Extent>(prepared.tables.back().size()));
  return over_series(prepared,
                     {reads_other_rows, graph.column(prepared.place_column()), all_places}, graph);
}

void run_over_series(const Data& data, const FitOptions& options, FitProblem& problem) {
  if (problem.prepared->dynamics) return read_constants(data, options, problem);
  Rows& rows = problem.rows;
  if (!problem.prepared->reads_across_rows || problem.prepared->predictors.empty()) return;
  const bool has_grid = convolves_along_predictor(*problem.prepared);
  if (!has_grid && rows.count == data.rows()) return;
  const Series series(data, options, *problem.prepared, problem.prepared->curve);
  if (!series.is_one_group()) return;
  const auto prepared = std::make_shared<PreparedModel>(*problem.prepared);
  if (has_grid && series.size() > 1) {
    const std::size_t column = prepared->predictors[0].column;
    prepared->grid = require_even_steps(data, column, series.values_of(column));
  }
  std::vector<double> places = series.places_of(rows);
  if (series.size() > rows.count) {
    for (const BoundName& predictor : prepared->predictors)
      prepared->tables.push_back(series.values_of(predictor.column));
    std::vector<double>& counted = prepared->tables.emplace_back(series.size());
    std::iota(counted.begin(), counted.end(), 0.0);
    prepared->curve = curve_at_places(*prepared);
    compile_programs(*prepared);
  }
  problem.prepared = prepared;
  attach_tables(*prepared, rows.columns);
  if (series.size() > rows.count)
    rows.columns[prepared->place_column()] = rows.storage.emplace_back(std::move(places)).data();
}

std::shared_ptr<const PreparedModel> with_fitted_rows(const FitProblem& problem) {
  const PreparedModel& fitted = *problem.prepared;
  if (fitted.dynamics) return with_held_constants(problem);
  if (!fitted.reads_across_rows || !held_series(fitted).empty() ||
      !(curve_has(fitted, is_total) || curve_has(fitted, is_running))) {
    return problem.prepared;
  }
  const auto prepared = std::make_shared<PreparedModel>(fitted);
  for (const BoundName& predictor : fitted.predictors) {
    std::vector<double>& values = prepared->tables.emplace_back(problem.rows.count);
    // A predictor that was simplified away, as in 0*z, has no rows.
    if (const double* column = problem.rows.columns[predictor.column])
      std::copy_n(column, values.size(), values.begin());
  }
  return prepared;
}

NodeId frozen_curve(const FitResult& result, std::span<const double* const> columns,
                    std::size_t rows, Graph& graph) {
  const PreparedModel& prepared = *result.prepared;
  if (convolves_along_predictor(prepared))
    require_whole_series(result, {columns[prepared.predictors[0].column], rows});
  if (held_series(prepared).empty()) {
    if (!curve_has(prepared, is_total)) return prepared.unbroken_curve;
    fail(
        "the model takes a sum or a mean over the fitted rows, which this result does not hold; "
        "fit it again");
  }
  if (!runs_along_predictor(prepared)) return over_series(prepared, {}, graph);
  const auto& [name, column] = prepared.predictors[0];
  const std::vector<double>& series = held_series(prepared)[0];
  const std::span<const double> x(columns[column], rows);
  // Rows that begin with the series carry it on.
  if (rows >= series.size() && std::ranges::equal(series, x.first(series.size())))
    return over_series(prepared, {}, graph);
  const double lowest = std::min(series.front(), series.back());
  const double highest = std::max(series.front(), series.back());
  if (rows > 0 && std::ranges::all_of(x, [&](double at) { return at < lowest || at > highest; })) {
    fail(
        "the model adds up along the fitted rows, so it is known only for {} from {} to {}; to go "
        "further, give those rows and then the new ones",
        name, lowest, highest);
  }
  const Expr at(graph, graph.column(column));
  const Expr known = where(at < lowest, unknown, where(at > highest, unknown, at));
  return over_series(prepared,
                     {is_running, known.node_in(graph), series_column(prepared, 0, graph)}, graph);
}

}  // namespace talweg
