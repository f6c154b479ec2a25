// Residuals that are a graph, with their exact Jacobian.
#include "problem/objective/graph_system.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "eval/evaluator.hpp"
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

struct GraphSystem::Plan {
  Outputs outputs;
  Routine routine;

  void add(ResidualRun run, std::size_t place) {
    if (run.count == 1) {
      outputs.values.push_back(run.node);
      routine.value_places.push_back(place);
    } else {
      outputs.columns.push_back({run.node, static_cast<Extent>(run.count)});
      routine.column_places.push_back(place);
    }
  }

  Routine compiled(Graph& graph) && {
    routine.program = compile(graph, outputs);
    return std::move(routine);
  }
};

class GraphSystem::Runner {
 public:
  Runner(const Routine& routine, std::span<const double* const> columns)
      : routine_(routine),
        evaluator_(routine.program, columns, 0, 0),
        values_(routine.value_places.size()) {}

  void run(sparse::In x, sparse::Out out, bool zero_wins = false) {
    starts_.clear();
    for (const std::size_t place : routine_.column_places) starts_.push_back(&out[place]);
    evaluator_.run(x, {.values = values_, .columns = starts_, .zero_wins = zero_wins});
    for (std::size_t k = 0; k < values_.size(); ++k) out[routine_.value_places[k]] = values_[k];
  }

 private:
  const Routine& routine_;
  Evaluator evaluator_;
  std::vector<double> values_;
  std::vector<double*> starts_;
};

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

GraphSystem::GraphSystem(Graph graph, std::span<const ResidualRun> runs, std::size_t variables) {
  Plan residuals;
  for (const ResidualRun& run : runs)
    residuals.add(run, std::exchange(pattern_.rows, pattern_.rows + run.count));
  residuals_ = std::move(residuals).compiled(graph);
  pattern_.columns = variables;

  const std::vector<Band> bands = bands_of(graph, runs);
  std::size_t nonzero = 0;
  for (const Band& band : bands) nonzero += band.slope.count;
  const bool dense =
      std::ranges::all_of(bands, [](const Band& band) { return band.stride == 0; }) &&
      4 * nonzero >= pattern_.rows * variables;
  pattern_.form = dense ? linalg::Jacobian::Form::dense : linalg::Jacobian::Form::entries;
  entries_ = dense ? pattern_.rows * variables : nonzero;
  Plan derivatives;
  for (const auto& [slope, row, column, stride] : bands) {
    derivatives.add(slope, dense ? column * pattern_.rows + row : pattern_.row.size());
    for (std::int32_t i = 0; !dense && i < static_cast<std::int32_t>(slope.count); ++i) {
      pattern_.row.push_back(static_cast<std::int32_t>(row) + i);
      pattern_.column.push_back(column + i * stride);
    }
  }
  derivatives_ = std::move(derivatives).compiled(graph);
}

sparse::System GraphSystem::bind(std::span<const double* const> columns) const {
  const auto residuals = [runner = std::make_shared<Runner>(residuals_, columns)](
                             sparse::In x, sparse::Out out) { runner->run(x, out); };
  const auto jacobian = [this, runner = std::make_shared<Runner>(derivatives_, columns)](
                            sparse::In x, sparse::In /*residuals*/, sparse::Care /*care*/,
                            linalg::Jacobian& out) {
    if (out.values.empty()) out = pattern_;
    out.values.resize(entries_);
    runner->run(x, out.values);
    // The residuals are finite, so a NaN may be only 0·∞.
    if (std::ranges::any_of(out.values, [](double value) { return std::isnan(value); }))
      runner->run(x, out.values, true);
  };
  return {.rows = pattern_.rows, .residuals = residuals, .jacobian = jacobian};
}

}  // namespace talweg
