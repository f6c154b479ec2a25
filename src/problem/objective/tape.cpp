// Recording traced code.
#include "problem/objective/tape.hpp"

#include <algorithm>
#include <limits>
#include <memory>

#include "core/fail.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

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

    // The data's rows take the length of whichever column has that extent.
    Extent rows = source->data_length > 0 ? extent_of(source->data_length) : data_rows;
    for (const NodeId id : reachable(*source, roots)) {
      const Node& node = (*source)[id];
      if (node.op == Op::column && node.extent == data_rows) {
        rows = extent_of(columns.at(node.index).size());
      }
    }
    const auto copy_of = [&](NodeId, Node node, std::array<NodeId, 3> in) {
      if (node.op == Op::constant) return target.constant(node.value);
      if (node.op == Op::row_count) return target.row_count(rows);
      if (node.op == Op::parameter) return variables[node.index].node_in(target);
      if (node.op == Op::column) return variables.column(columns.at(node.index)).node_in(target);
      if (node.op == Op::window) {
        return variables.slice(node.index, source->length(node.extent), node.stride)
            .node_in(target);
      }
      if (node.extent == data_rows) node.extent = rows;
      if (node.op == Op::sum && node.index == data_rows) node.index = rows;
      return target.remake(node, in);
    };

    std::vector<Expr> results;
    results.reserve(roots.size());
    for (const NodeId root : rewrite(*source, roots, copy_of)) results.emplace_back(target, root);
    return results;
  });
}

}  // namespace talweg
