// Columns with a length of their own: measured curves, and the series that a convolution runs over.
#include "problem/curve/series.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/operations.hpp"
#include "expr/parser.hpp"
#include "problem/curve/whole_series.hpp"

namespace talweg {
namespace {

NodeId add_table(PreparedModel& prepared, std::vector<double> values) {
  constexpr std::size_t longest = 100'000'000;
  if (values.size() > longest) fail("a measured curve or a convolution has over {} rows", longest);
  const auto extent = static_cast<Extent>(values.size());
  prepared.tables.push_back(std::move(values));
  return prepared.graph.column(prepared.first_table() + prepared.tables.size() - 1, extent);
}

std::vector<double> counting_up(std::size_t count) {
  std::vector<double> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0.0);
  return numbers;
}

void check_measured(const Measured& curve) {
  if (curve.y.empty()) fail("the measured curve '{}' has no points", curve.name);
  if (!curve.x.empty() && curve.x.size() != curve.y.size()) {
    fail("the measured curve '{}' has {} values of x, but {} of y", curve.name, curve.x.size(),
         curve.y.size());
  }
  for (std::size_t row = 0; row < curve.y.size(); ++row) {
    if (!std::isfinite(curve.y[row]) || (!curve.x.empty() && !std::isfinite(curve.x[row])))
      fail("the measured curve '{}' has a missing value in data row {}", curve.name, row + 1);
  }
}

// Decisions that were made while the names' lengths were unknown, made again.
NodeId remake_with_lengths(Graph& graph, const Node& node, std::array<NodeId, 3> in) {
  const Node first = graph[in[0]];
  if (node.op == Op::convolve && first.extent > 0 && graph[in[1]].extent <= 0)
    std::swap(in[0], in[1]);
  if (node.op == Op::divide && graph[in[1]].op == Op::row_count && first.op == Op::sum)
    in[1] = graph.row_count(first.index);
  return graph.remake(node, in);
}

bool convolves_data(const Node& node) {
  return node.op == Op::convolve && node.extent == data_rows;
}

// Those parts of the condition that read none of the model's columns, as in `run == 2`, choose the
// series. The others only choose which of its rows are fitted.
std::vector<std::size_t> rows_of_series(const Data& data, const FitOptions& options,
                                        const PreparedModel& prepared) {
  std::vector<char> inside(data.rows(), 1);
  const auto keep = [&](std::span<const double> values, auto holds) {
    for (std::size_t row = 0; row < inside.size(); ++row) inside[row] &= holds(values[row]);
  };
  for (const BoundName& predictor : prepared.predictors)
    keep(data.columns[predictor.column].values, [](double value) { return std::isfinite(value); });
  Graph graph;
  std::vector<NodeId> parts;
  if (!options.where.empty()) {
    parts = {
        Binder(graph, data).bind(parse_expression(graph, options.where), {.axes = prepared.axes})};
  }
  std::vector<const double*> columns;
  columns.reserve(data.columns.size());
  for (const ColumnView& column : data.columns) columns.push_back(column.values.data());
  while (!parts.empty()) {
    const NodeId part = parts.back();
    parts.pop_back();
    const std::vector<std::size_t> read = leaves_used(graph, {&part, 1}, Op::column);
    if (graph[part].op == Op::both) {
      parts.insert(parts.end(), {graph[part].in[0], graph[part].in[1]});
    } else if (std::ranges::find_first_of(read, prepared.needed_columns) == read.end()) {
      keep(evaluate_rows(graph, part, {}, columns, data.rows()),
           [](double value) { return std::abs(value) > 0; });
    }
  }
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < inside.size(); ++row) {
    if (inside[row] != 0) rows.push_back(row);
  }
  return rows;
}

bool is_one_group(const Data& data, const FitOptions& options, std::span<const std::size_t> rows) {
  const ColumnIndex by = chosen_column(data, options.by, "by");
  return !by || std::ranges::all_of(rows, [&](std::size_t row) {
    return data.columns[*by].values[row] == data.columns[*by].values[rows[0]];
  });
}

// Each convolution is computed from tables of the whole series, and read at the fitted places.
void convolve_over(const Data& data, std::span<const std::size_t> series, PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const auto length = static_cast<Extent>(series.size());
  const NodeId places = add_table(prepared, counting_up(series.size()));
  std::vector<NodeId> whole(graph.size());
  std::vector<NodeId> fitted(graph.size());
  for (const NodeId id : reachable(graph, {&prepared.curve, 1})) {
    Node node = graph[id];
    const auto [a, b, c] = node.in;
    whole[id] = fitted[id] = id;
    if (node.op == Op::row_count) whole[id] = graph.row_count(length);
    if (node.op == Op::column && node.extent == data_rows) {
      std::vector<double> values;
      for (const std::size_t row : series) values.push_back(data.columns[node.index].values[row]);
      whole[id] = add_table(prepared, std::move(values));
    }
    if (is_leaf(node.op)) continue;
    fitted[id] = graph.remake(node, {fitted[a], fitted[b], fitted[c]});
    if (node.op == Op::sum && node.index == data_rows) node.index = length;
    whole[id] = graph.remake(node, {whole[a], whole[b], whole[c]});
    if (convolves_data(node))
      fitted[id] = graph.make(Op::interp, graph.column(prepared.place_column()), places, whole[id]);
    // A sum that scales a convolution, such as the area of the response, runs over the series too.
    if (node.op == Op::sum || node.op == Op::row_count) fitted[id] = whole[id];
  }
  prepared.curve = fitted[prepared.curve];
}

}  // namespace

NodeId bind_measured(NodeId root, std::span<const Measured> curves, PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  std::map<std::string, NodeId> tables;
  for (const Measured& curve : curves) {
    check_measured(curve);
    if (tables.contains(curve.name)) fail("two measured curves are named '{}'", curve.name);
    tables[curve.name + ".x"] =
        add_table(prepared, curve.x.empty() ? counting_up(curve.y.size()) : curve.x);
    tables[curve.name] = tables[curve.name + ".y"] = add_table(prepared, curve.y);
    if (std::ranges::none_of(graph.symbols(), [&](const Symbol& symbol) {
          return symbol.name == curve.name || symbol.name == curve.name + ".y";
        })) {
      fail("the model does not use the measured curve '{0}'; read it as interp(x, {0}.x, {0}.y)",
           curve.name);
    }
  }
  prepared.measured.assign(curves.begin(), curves.end());
  std::vector<NodeId> image(graph.size());
  for (const NodeId id : reachable(graph, {&root, 1})) {
    const Node node = graph[id];
    const auto [a, b, c] = node.in;
    image[id] =
        is_leaf(node.op) ? id : remake_with_lengths(graph, node, {image[a], image[b], image[c]});
    if (node.op != Op::symbol) continue;
    const auto table = tables.find(graph.symbols()[node.index].name);
    if (table != tables.end()) image[id] = table->second;
  }
  if (graph[image[root]].extent > 0) {
    fail("a measured curve has rows of its own; read it at the data's with interp(x, {0}.x, {0}.y)",
         curves[0].name);
  }
  return image[root];
}

bool rows_are_separable(const PreparedModel& prepared) {
  return std::ranges::none_of(reachable(prepared.graph, {&prepared.curve, 1}), [&](NodeId id) {
    const Node& node = prepared.graph[id];
    if (node.op == Op::interp) return prepared.graph[node.in[1]].extent == data_rows;
    if (node.op == Op::sum) return node.index == data_rows;
    return node.op == Op::row_count || (crosses_rows(node.op) && node.extent == data_rows);
  });
}

FitProblem sample_of(const FitProblem& problem, std::size_t count, std::uint64_t seed) {
  if (problem.rows.count <= 2 * count || !rows_are_separable(*problem.prepared))
    return view_of(problem);
  Random random(seed);
  std::vector<std::size_t> rows(count);
  for (std::size_t k = 0; k < count; ++k)
    rows[k] = k * problem.rows.count / count + random.below(problem.rows.count / count);
  return view_of(problem, rows);
}

void restore_history(const Data& data, const FitOptions& options, FitProblem& problem) {
  const PreparedModel& cut = *problem.prepared;
  Rows& rows = problem.rows;
  if (cut.linearization.stages.size() < 2 ||
      std::ranges::none_of(reachable(cut.graph, {&cut.curve, 1}),
                           [&](NodeId id) { return convolves_data(cut.graph[id]); })) {
    return;
  }
  const std::vector<std::size_t> series = rows_of_series(data, options, cut);
  const auto prepared = std::make_shared<PreparedModel>(cut);
  if (is_one_group(data, options, series)) prepared->grid = require_even_series(cut, data, series);
  problem.prepared = prepared;
  if (series.size() == rows.count) return attach_tables(*prepared, rows.columns);
  std::vector<double>& places = rows.storage.emplace_back(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row) {
    places[row] =
        static_cast<double>(std::ranges::lower_bound(series, rows.number_of(row)) - series.begin());
  }
  convolve_over(data, series, *prepared);
  compile_programs(*prepared);
  attach_tables(*prepared, rows.columns);
  rows.columns[prepared->place_column()] = places.data();
}

}  // namespace talweg
