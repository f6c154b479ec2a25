// Residuals that are a graph, with their exact Jacobian.
#include "problem/objective/graph_system.hpp"

#include <algorithm>
#include <utility>

#include "expr/derivative.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

// A run's derivative by one leaf. Row i lies in the Jacobian's row + i, and column + i·stride.
struct Band {
  ResidualRun slope;
  std::size_t row;
  std::int32_t column;
  std::int32_t stride;
};

std::vector<NodeId> nodes_of(std::span<const ResidualRun> runs) {
  std::vector<NodeId> nodes(runs.size());
  std::ranges::transform(runs, nodes.begin(), &ResidualRun::node);
  return nodes;
}

std::vector<Band> bands_of(Graph& graph, std::span<const ResidualRun> runs) {
  const std::vector<NodeId> roots = nodes_of(runs);
  Differentiator differentiator(graph, roots);
  std::vector<Band> bands;
  for (const NodeId id : reachable(graph, roots)) {
    const Node leaf = graph[id];
    if (!is_leaf(leaf.op) || !leaf.has_parameter) continue;
    const std::vector<NodeId> slopes = differentiator.by(id);
    for (std::size_t k = 0, row = 0; k < runs.size(); row += runs[k++].count) {
      if (slopes[k] != Graph::zero)
        bands.push_back({{slopes[k], runs[k].count}, row, leaf.index, leaf.stride});
    }
  }
  return bands;
}

}  // namespace

bool GraphSystem::accepts(const Graph& graph, std::span<const ResidualRun> runs) {
  std::vector<char> has_window(graph.size());
  for (const NodeId id : reachable(graph, nodes_of(runs))) {
    const Node& node = graph[id];
    const bool inherits =
        std::ranges::any_of(node.operands(), [&](NodeId operand) { return has_window[operand]; });
    if (inherits && crosses_rows(node.op) && node.op != Op::interp) return false;
    has_window[id] = static_cast<char>(inherits || node.op == Op::window);
  }
  return true;
}

GraphSystem::GraphSystem(Graph graph, std::span<const ResidualRun> runs, std::size_t variables)
    : tape_{std::move(graph), variables} {
  ArrayPlan residuals;
  for (const auto& [node, count] : runs)
    residuals.add(std::exchange(pattern_.rows, pattern_.rows + count), node, count);
  residuals_.emplace(tape_, std::move(residuals), 0);

  const std::vector<Band> bands = bands_of(tape_.graph, runs);
  std::size_t nonzero = 0;
  for (const Band& band : bands) nonzero += band.slope.count;
  const bool dense =
      std::ranges::all_of(bands, [](const Band& band) { return band.stride == 0; }) &&
      dense_suits(nonzero, pattern_.rows, variables);
  pattern_.form = dense ? linalg::Jacobian::Form::dense : linalg::Jacobian::Form::entries;
  ArrayPlan derivatives;
  for (const auto& [slope, row, column, stride] : bands) {
    derivatives.add(dense ? column * pattern_.rows + row : pattern_.row.size(), slope.node,
                    slope.count);
    for (std::int32_t i = 0; !dense && i < static_cast<std::int32_t>(slope.count); ++i)
      pattern_.add(row + i, column + i * stride, 0);
  }
  derivatives_.emplace(tape_, std::move(derivatives), 0);
}

sparse::System GraphSystem::bind(std::vector<const double*> columns) {
  using sparse::In;
  tape_.columns = std::move(columns);
  return {.rows = pattern_.rows,
          .residuals = [this](In x, sparse::Out out) { residuals_->run(x, {}, out); },
          .jacobian =
              [this](In x, In /*residuals*/, sparse::Care /*care*/, linalg::Jacobian& out) {
                out.reset(pattern_.form, pattern_.rows, x.size(), pattern_.row, pattern_.column);
                derivatives_->differentiate(x, {}, out.values);
              }};
}

}  // namespace talweg
