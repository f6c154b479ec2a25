// Measured curves, which are columns with a length of their own.
#include "problem/curve/series.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

NodeId add_table(PreparedModel& prepared, std::vector<double> values) {
  constexpr std::size_t longest = 100'000'000;
  if (values.size() > longest) fail("a measured curve has over {} rows", longest);
  const auto extent = static_cast<Extent>(values.size());
  prepared.tables.push_back(std::move(values));
  return prepared.graph.column(prepared.first_table() + prepared.tables.size() - 1, extent);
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

}  // namespace

NodeId bind_measured(NodeId root, std::span<const Measured> curves, PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  std::map<std::string, NodeId> tables;
  for (const Measured& curve : curves) {
    check_measured(curve);
    if (tables.contains(curve.name)) fail("two measured curves are named '{}'", curve.name);
    std::vector<double> x = curve.x;
    x.resize(curve.y.size());
    if (curve.x.empty()) std::iota(x.begin(), x.end(), 0.0);
    tables[curve.name + ".x"] = add_table(prepared, std::move(x));
    tables[curve.name] = tables[curve.name + ".y"] = add_table(prepared, curve.y);
    if (std::ranges::none_of(graph.symbols(), [&](const Symbol& symbol) {
          return symbol.name == curve.name || symbol.name == curve.name + ".y";
        })) {
      fail("the model does not use the measured curve '{0}'; read it as interp(x, {0}.x, {0}.y)",
           curve.name);
    }
  }
  prepared.measured.assign(curves.begin(), curves.end());
  root = rewrite(graph, {&root, 1}, [&](NodeId id, const Node& node, std::array<NodeId, 3> in) {
    if (!is_leaf(node.op)) return remake_with_lengths(graph, node, in);
    const auto table =
        node.op == Op::symbol ? tables.find(graph.symbols()[node.index].name) : tables.end();
    return table != tables.end() ? table->second : id;
  })[0];
  if (graph[root].extent > 0) {
    fail("a measured curve has rows of its own; read it at the data's with interp(x, {0}.x, {0}.y)",
         curves[0].name);
  }
  return root;
}

}  // namespace talweg
