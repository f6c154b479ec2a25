// The functions on arrays that a generic lambda calls.
#include <algorithm>

#include "core/fail.hpp"
#include "expr/matrices.hpp"

namespace talweg {
namespace {

Graph& graph_of(std::span<const Expr> arrays) {
  for (const Expr& array : arrays) {
    if (array.graph() != nullptr) return *array.graph();
  }
  fail("an array must be made from the variables, or be a column");
}

Run run_of(Graph& graph, const Expr& a) {
  const NodeId node = a.node_in(graph);
  if (graph[node].extent == data_rows) fail("the data's rows cannot be indexed or joined");
  return {node, graph.length(graph[node].extent)};
}

RowList checked(std::span<const int> indices) {
  if (!indices.empty() && std::ranges::min(indices) < 0) fail("an index cannot be negative");
  return {indices.begin(), indices.end()};
}

// The rows of an Expr are those of its node.
Expr array_of(Graph& graph, NodeId node, std::size_t count) {
  return {graph, count == 1 ? node : with_rows(graph, {node, count})};
}

}  // namespace

Expr traced::take(const Expr& a, std::span<const int> indices) {
  Graph& graph = graph_of({&a, 1});
  return array_of(graph, gather(graph, run_of(graph, a), checked(indices)), indices.size());
}

Expr traced::add_at(const Expr& a, std::span<const int> indices, std::size_t length) {
  Graph& graph = graph_of({&a, 1});
  const Run values = {run_of(graph, a).node, indices.size()};
  return array_of(graph, scatter(graph, values, checked(indices), length), length);
}

Expr traced::concatenate(std::span<const Expr> parts) {
  Graph& graph = graph_of(parts);
  std::vector<Run> runs;
  std::size_t length = 0;
  for (const Expr& part : parts) length += runs.emplace_back(run_of(graph, part)).count;
  return array_of(graph, talweg::concatenate(graph, runs), length);
}

Expr traced::matrix_product(const Expr& a, const Expr& b, ProductShape shape) {
  Graph& graph = graph_of(std::array{a, b});
  const NodeId left = run_of(graph, a).node;
  const NodeId product = talweg::matrix_product(graph, left, run_of(graph, b).node, shape);
  return array_of(graph, product, shape.batches * shape.rows * shape.columns);
}

}  // namespace talweg
