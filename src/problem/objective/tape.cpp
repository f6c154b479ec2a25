// Recording traced code, and taking columns apart into their rows.
#include "problem/objective/tape.hpp"

#include <algorithm>
#include <limits>
#include <memory>

#include "core/fail.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_separate_rows = 20'000;

// The nodes with rows that `root` reaches without passing through one that has none.
std::vector<NodeId> row_nodes(const Graph& graph, NodeId root) {
  std::vector<char> needed(root + 1);
  needed[root] = 1;
  std::vector<NodeId> order;
  for (NodeId id = root; id >= 0; --id) {
    if (needed[id] == 0 || !graph[id].per_row()) continue;
    order.push_back(id);
    for (const NodeId operand : graph[id].operands()) needed[operand] = 1;
  }
  std::ranges::reverse(order);
  return order;
}

bool separable(const Graph& graph, std::span<const NodeId> nodes) {
  return std::ranges::none_of(
      nodes, [&](NodeId id) { return crosses_rows(graph[id].op) && graph[id].op != Op::cumsum; });
}

std::vector<NodeId> rows_of(Tape& tape, NodeId root) {
  Graph& graph = tape.graph;
  const std::vector<NodeId> order = row_nodes(graph, root);
  const std::size_t count = tape.length(graph[root].extent);
  if (count > most_separate_rows) {
    fail("{} rows would each be a constraint or an equation; the limit is {}", count,
         most_separate_rows);
  }
  if (!separable(graph, order))
    fail("convolve and interp can only be used inside sum or mean here");
  std::vector<NodeId> image(root + 1, Graph::zero);
  const auto in_row = [&](NodeId id) { return graph[id].per_row() ? image[id] : id; };
  std::vector<NodeId> rows(count);
  for (std::size_t row = 0; row < count; ++row) {
    for (const NodeId id : order) {
      const Node node = graph[id];
      const auto [a, b, c] = node.in;
      if (node.op == Op::window) {
        image[id] = graph.parameter(node.index + static_cast<std::ptrdiff_t>(row) * node.stride);
      } else if (node.op == Op::column) {
        image[id] = graph.constant(tape.columns[node.index][row]);
      } else if (node.op == Op::cumsum) {
        image[id] = graph.make(Op::add, image[id], in_row(a));
      } else {
        image[id] = graph.make(node.op, in_row(a), in_row(b), in_row(c));
      }
    }
    rows[row] = image[root];
  }
  return rows;
}

Extent extent_of(std::size_t count) {
  if (count == 0 || count > static_cast<std::size_t>(std::numeric_limits<Extent>::max())) {
    fail("a slice or a column cannot have {} rows", count);
  }
  return static_cast<Extent>(count);
}

Expr whole_vector(Tape& tape) {
  Graph& graph = tape.graph;
  return {graph,
          tape.variables == 1 ? graph.parameter(0) : graph.window(0, 1, extent_of(tape.variables))};
}

}  // namespace

traced::Variables::Variables(Tape& tape) : Expr(whole_vector(tape)), tape_(&tape) {}

std::size_t traced::Variables::size() const { return tape_->variables; }

Expr traced::Variables::operator[](std::size_t index) const {
  if (index >= size()) fail("the code reads variable {}, but the start has only {}", index, size());
  return {tape_->graph, tape_->graph.parameter(index)};
}

Expr traced::Variables::slice(std::size_t first, std::size_t count, std::ptrdiff_t stride) const {
  const Extent extent = extent_of(count);
  const double last = static_cast<double>(first) + (extent - 1.0) * static_cast<double>(stride);
  if (first >= size() || last < 0 || last >= static_cast<double>(size())) {
    fail("a slice runs from variable {} to {}, but the start has only {}", first, last, size());
  }
  return {tape_->graph, tape_->graph.window(first, count == 1 ? 1 : stride, extent)};
}

Expr traced::Variables::column(std::span<const double> values) const {
  const Extent extent = extent_of(values.size());
  tape_->columns.push_back(tape_->captured.emplace_back(values.begin(), values.end()).data());
  return {tape_->graph, tape_->graph.column(tape_->columns.size() - 1, extent)};
}

std::vector<NodeId> record(Tape& tape, const Traced& code) {
  std::vector<NodeId> roots;
  for (const Expr& result : code.code(Variables(tape))) roots.push_back(result.node_in(tape.graph));
  return roots;
}

Traced replay(Graph graph, std::vector<NodeId> roots,
              std::vector<std::span<const double>> columns) {
  return Traced([source = std::make_shared<Graph>(std::move(graph)), roots = std::move(roots),
                 columns = std::move(columns)](const Variables& variables) {
    Graph& target = *variables.graph();
    std::vector<NodeId> image(source->size(), Graph::zero);
    // The data's rows take the length of whichever column has that extent.
    Extent rows = data_rows;
    for (const NodeId id : reachable(*source, roots)) {
      const Node& node = (*source)[id];
      if (node.op == Op::column && node.extent == data_rows) {
        rows = extent_of(columns.at(node.index).size());
      }
    }
    const auto copy_of = [&](Node node) {
      if (node.op == Op::constant) return target.constant(node.value);
      if (node.op == Op::row_count) return target.row_count(rows);
      if (node.op == Op::parameter) return variables[node.index].node_in(target);
      if (node.op == Op::column) return variables.column(columns.at(node.index)).node_in(target);
      if (node.op == Op::window) {
        return variables.slice(node.index, node.extent, node.stride).node_in(target);
      }
      if (node.op == Op::sum && node.index == data_rows) node.index = rows;
      return target.remake(node, {image[node.in[0]], image[node.in[1]], image[node.in[2]]});
    };
    for (const NodeId id : reachable(*source, roots)) image[id] = copy_of((*source)[id]);
    std::vector<Expr> results;
    results.reserve(roots.size());
    for (const NodeId root : roots) results.emplace_back(target, image[root]);
    return results;
  });
}

std::vector<NodeId> one_for_each_row(Tape& tape, std::span<const NodeId> roots) {
  std::vector<NodeId> found;
  for (const NodeId root : roots) {
    const std::vector<NodeId> rows =
        tape.graph[root].per_row() ? rows_of(tape, root) : std::vector{root};
    found.insert(found.end(), rows.begin(), rows.end());
  }
  return found;
}

NodeId unroll_windows(Tape& tape, NodeId root) {
  Graph& graph = tape.graph;
  const auto is_window = [&](NodeId id) { return graph[id].op == Op::window; };
  const std::vector<NodeId> order = reachable(graph, {&root, 1});
  if (std::ranges::none_of(order, is_window)) return root;
  std::vector<NodeId> image(root + 1, Graph::zero);
  for (const NodeId id : order) {
    const Node node = graph[id];
    image[id] = is_leaf(node.op)
                    ? id
                    : graph.remake(node, {image[node.in[0]], image[node.in[1]], image[node.in[2]]});
    if (graph[image[id]].op != Op::sum) continue;
    const NodeId term = graph[image[id]].in[0];
    const std::vector<NodeId> inside = row_nodes(graph, term);
    if (std::ranges::none_of(inside, is_window) || !separable(graph, inside)) continue;
    image[id] = Graph::zero;
    for (const NodeId row : rows_of(tape, term)) image[id] = graph.make(Op::add, image[id], row);
  }
  return image[root];
}

}  // namespace talweg
