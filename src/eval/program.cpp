// Compiling a graph: sorting its nodes into stages and passes.
#include "eval/program.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/fail.hpp"
#include "eval/lower.hpp"
#include "eval/schedule.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

// The outputs after lowering, with the folded columns' factors kept apart.
struct Lowered {
  Outputs outputs;
  std::vector<NodeId> fold_factors;
  std::vector<NodeId> roots;
};

Lowered lower_outputs(Graph& graph, const Outputs& outputs) {
  Lowered lowered = {.outputs = outputs};
  std::vector<NodeId*> roots;
  for (NodeId& node : lowered.outputs.values) {
    if (graph[node].per_row())
      fail("the formula has a value for each row; wrap it in sum(...) or mean(...)");
    roots.push_back(&node);
  }
  for (ColumnOutput& column : lowered.outputs.columns) {
    if (graph[column.node].per_row()) column.extent = graph[column.node].extent;
    roots.push_back(&column.node);
  }
  for (Scatter& scatter : lowered.outputs.scatters) roots.push_back(&scatter.node);
  const std::size_t first_folded = roots.size();
  for (NodeId& node : lowered.outputs.folded) roots.push_back(&node);

  for (const NodeId* root : roots) lowered.roots.push_back(*root);
  const std::vector<Factored> factored = lower(graph, lowered.roots, !outputs.folded.empty());
  for (std::size_t k = 0; k < roots.size(); ++k) {
    *roots[k] = lowered.roots[k] =
        k < first_folded ? product(graph, factored[k]) : factored[k].rows;
    if (k >= first_folded) lowered.fold_factors.push_back(factored[k].factor);
  }
  lowered.roots.insert(lowered.roots.end(), lowered.fold_factors.begin(),
                       lowered.fold_factors.end());
  return lowered;
}

class Compiler {
 public:
  explicit Compiler(const Graph& graph) : graph_(graph), stage_of_(graph.size()) {
    layout_.uniform_place.resize(graph.size());
    layout_.kept_column.resize(graph.size());
  }

  Program compile(const Lowered& lowered) {
    program_.stages.resize(1);
    for (const NodeId id : reachable(graph_, lowered.roots)) place(id);
    program_.first_slot = layout_.first_slot;
    add_outputs(lowered);
    for (const auto& [key, sinks] : sinks_) {
      Pass& pass = program_.stages[key.first].passes.emplace_back();
      pass.extent = key.second;
      program_.slots = std::max(program_.slots, schedule_pass(graph_, layout_, sinks, pass));
    }
    return std::move(program_);
  }

 private:
  void place(NodeId id) {
    const Node& node = graph_[id];
    std::size_t& stage = stage_of_[id];
    for (const NodeId operand : node.operands()) stage = std::max(stage, stage_of_[operand]);
    const Place here = node.per_row() ? 0 : layout_.uniform_place[id] = layout_.first_slot++;
    if (crosses_rows(node.op)) {
      program_.stages.resize(std::max(program_.stages.size(), stage + 2));
      if (node.op == Op::sum) {
        sinks_[{stage, node.index}].push_back(
            {.kind = Sink::sum, .node = node.in[0], .total = here});
      } else {
        add_crossing(id, stage);
      }
      ++stage;
    } else if (node.op == Op::constant) {
      program_.constants.push_back({here, node.value});
    } else if (node.op == Op::parameter) {
      program_.parameters.push_back({here, static_cast<std::size_t>(node.index)});
    } else if (node.op == Op::row_count) {
      program_.row_counts.push_back(here);
    } else if (node.op == Op::symbol) {
      throw std::logic_error("a graph with an unbound name was compiled");
    } else if (!node.per_row()) {
      program_.stages[stage].uniform.push_back(uniform_instruction(graph_, layout_, id));
    }
  }

  void add_crossing(NodeId id, std::size_t stage) {
    const Node& node = graph_[id];
    Crossing crossing = {.op = node.op};
    for (std::size_t k = 0; k < node.operands().size(); ++k) {
      const NodeId operand = node.in[k];
      const Extent beside =
          k == 2 && graph_[node.in[1]].per_row() ? graph_[node.in[1]].extent : node.extent;
      const Extent extent = graph_[operand].per_row() ? graph_[operand].extent : beside;
      const auto [kept, added] = kept_.try_emplace({operand, extent}, program_.kept.size());
      if (added) {
        program_.kept.push_back(extent);
        store(operand, extent, {Transfer::kept, kept->second, 1});
      }
      crossing.in[k] = kept->second;
    }
    crossing.out = program_.kept.size();
    layout_.kept_column[id] = static_cast<std::int32_t>(crossing.out);
    program_.kept.push_back(node.extent);
    program_.stages[stage].crossings.push_back(crossing);
  }

  void store(NodeId node, Extent extent, Transfer transfer) {
    sinks_[{stage_of_[node], extent}].push_back(
        {.kind = Sink::store, .node = node, .transfer = transfer});
  }

  void add_outputs(const Lowered& lowered) {
    const Outputs& outputs = lowered.outputs;
    for (const NodeId node : outputs.values) program_.values.push_back(layout_.uniform_place[node]);
    for (const NodeId node : lowered.fold_factors)
      program_.fold_factors.push_back(layout_.uniform_place[node]);
    std::int32_t number = 0;
    for (const auto& [node, extent] : outputs.columns)
      store(node, extent, {Transfer::output, number++, 1});
    for (const Scatter& scatter : outputs.scatters) {
      store(scatter.node, scatter.extent, {Transfer::scatter, scatter.first, scatter.stride});
    }
    std::size_t stage = 0;
    for (const NodeId node : outputs.folded) stage = std::max(stage, stage_of_[node]);
    for (const NodeId node : outputs.folded) {
      sinks_[{stage, outputs.folded_extent}].push_back({.kind = Sink::fold, .node = node});
    }
  }

  const Graph& graph_;
  Program program_;
  Layout layout_;
  std::vector<std::size_t> stage_of_;
  std::map<std::pair<std::size_t, Extent>, std::vector<Sink>> sinks_;
  std::map<std::pair<NodeId, Extent>, std::int32_t> kept_;
};

}  // namespace

Program compile(Graph& graph, const Outputs& outputs) {
  const Lowered lowered = lower_outputs(graph, outputs);
  return Compiler(graph).compile(lowered);
}

}  // namespace talweg
