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
  explicit Compiler(const Graph& graph)
      : graph_(graph), stage_of_(graph.size()), cost_(graph.size()) {
    layout_.uniform_place.resize(graph.size());
    layout_.kept.resize(graph.size());
  }

  Program compile(const Lowered& lowered) {
    program_.stages.resize(1);
    const std::vector<NodeId> order = reachable(graph_, lowered.roots);
    if (std::ranges::any_of(order, [&](NodeId id) { return graph_[id].op == Op::scatter; }))
      add_accumulators(order, lowered.roots);
    for (const NodeId id : order) place(id);
    program_.first_slot = layout_.first_slot;
    add_outputs(lowered);
    for (const auto& [key, sinks] : sinks_) {
      Pass& pass = program_.stages[key.first].passes.emplace_back();
      std::tie(layout_.stage, pass.extent) = key;
      program_.slots = std::max(program_.slots, schedule_pass(graph_, layout_, sinks, pass));
    }
    return std::move(program_);
  }

 private:
  std::int32_t new_column(Extent extent) {
    program_.kept.push_back(extent);
    return static_cast<std::int32_t>(program_.kept.size() - 1);
  }

  // Scatters that are only added to each other share one column.
  void add_accumulators(std::span<const NodeId> order, std::span<const NodeId> roots) {
    std::vector<int> uses(graph_.size());
    for (const NodeId root : roots) ++uses[root];
    for (const NodeId id : order) {
      for (const NodeId operand : graph_[id].operands()) ++uses[operand];
    }
    std::vector<bool> accumulates(graph_.size());
    const auto joins = [&](NodeId id) { return accumulates[id] && uses[id] == 1; };
    for (const NodeId id : order) {
      const Node& node = graph_[id];
      accumulates[id] =
          node.op == Op::scatter || (node.op == Op::add && joins(node.in[0]) && joins(node.in[1]));
    }
    for (auto id = order.rbegin(); id != order.rend(); ++id) {
      if (!accumulates[*id]) continue;
      const Node& node = graph_[*id];
      Kept& kept = layout_.kept[*id];
      if (!kept.exists()) {
        kept = {new_column(node.extent)};
        program_.accumulated.push_back(kept.column);
      }
      if (node.op == Op::add) layout_.kept[node.in[0]] = layout_.kept[node.in[1]] = kept;
    }
  }

  void place(NodeId id) {
    const Node& node = graph_[id];
    std::size_t& stage = stage_of_[id];
    for (const NodeId operand : node.operands()) stage = std::max(stage, stage_of_[operand]);
    const Place here = node.per_row() ? 0 : layout_.uniform_place[id] = layout_.first_slot++;
    note_required_rows(node);
    if (node.rule != nullptr) program_.rules.push_back(node.rule->shared_from_this());
    if (crosses_rows(node.op)) {
      if (node.op == Op::sum) {
        sinks_[{stage, node.index}].push_back(
            {.kind = Sink::sum, .node = node.in[0], .total = here});
      }
      stage += node.op == Op::sum || place_array(id, stage) ? 1 : 0;
      program_.stages.resize(std::max(program_.stages.size(), stage + 1));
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
    } else if (is_elementwise(node.op) && node.extent > 0 && !layout_.kept[id].exists()) {
      keep_costly_operands(id);
    }
  }

  void note_required_rows(const Node& node) {
    if (graph_.data_length == 0 || (node.rule == nullptr && !is_elementwise(node.op))) return;
    if (node.op == Op::call && node.call().length == any_rows) return;
    bool any_length = node.extent == data_rows;
    bool one_length = node.rule != nullptr;
    for (const NodeId operand : node.operands()) {
      any_length = any_length || graph_[operand].extent == data_rows;
      one_length = one_length || graph_[operand].extent > 0;
    }
    if (any_length && one_length) program_.required_rows = graph_.data_length;
  }

  // A later stage computes again what is cheap. What is not, it reads, or else a long chain of
  // stages would cost the square of its length.
  void keep_costly_operands(NodeId id) {
    constexpr int function_cost = 20;
    const Node& node = graph_[id];
    int cost = node.op > Op::floor || node.op == Op::pow ? function_cost : 1;
    for (const NodeId operand : node.operands()) {
      const bool earlier = stage_of_[operand] < stage_of_[id];
      if (earlier && cost_[operand] >= function_cost) whole_array(operand, node.extent);
      if (!earlier || !layout_.kept[operand].exists()) cost += cost_[operand];
    }
    cost_[id] = std::min(cost, function_cost);
  }

  // Returns whether the result must wait for the next stage.
  bool place_array(NodeId id, std::size_t stage) {
    const Node& node = graph_[id];
    const NodeId a = node.in[0];
    if (node.op == Op::gather) {
      const Transfer from = whole_array(a, 1).from;
      layout_.kept[id] = {from.index, 0, from.array};
      return from.array == Transfer::kept &&
             copies_.contains({a, graph_[a].per_row() ? graph_[a].extent : 1});
    }
    if (node.op == Op::scatter) {
      const Extent extent =
          graph_[a].per_row() ? graph_[a].extent : graph_.extent_of(node.map().size());
      store(a, extent, {Transfer::accumulated, layout_.kept[id].column, 1, 0, &node.map()});
      return true;
    }
    Crossing crossing = {node.op, node.op == Op::call ? &node.call() : nullptr};
    for (std::size_t k = 0; k < node.operands().size(); ++k) {
      Extent extent =
          k == 2 && graph_[node.in[1]].per_row() ? graph_[node.in[1]].extent : node.extent;
      if (crossing.call != nullptr) extent = graph_.extent_of(crossing.call->operand_lengths[k]);
      if (extent != uniform) crossing.in[k] = whole_array(node.in[k], extent);
    }
    layout_.kept[id] = {new_column(node.extent)};
    crossing.out = layout_.kept[id].column;
    program_.stages[stage].crossings.push_back(crossing);
    return true;
  }

  // Where all the rows of a node can be read, once the passes of its stage have run. A uniform node
  // is given `extent` rows.
  Crossing::Operand whole_array(NodeId id, Extent extent) {
    const Node& node = graph_[id];
    if (node.op == Op::column) return {{Transfer::column, node.index, 1}, node.extent};
    if (node.op == Op::window && node.stride == 1)
      return {{Transfer::parameters, node.index, 1}, node.extent};
    if (node.per_row()) extent = node.extent;
    Kept& kept = layout_.kept[id];
    if (kept.exists() && node.op != Op::gather) return {{Transfer::kept, kept.column, 1}, extent};
    const auto [copy, added] = copies_.try_emplace({id, extent});
    if (added) {
      copy->second = new_column(extent);
      store(id, extent, {Transfer::kept, copy->second, 1});
      if (node.per_row() && is_elementwise(node.op))
        kept = {copy->second, static_cast<std::uint32_t>(stage_of_[id] + 1)};
    }
    return {{Transfer::kept, copy->second, 1}, extent};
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
      if (scatter.map) program_.rules.push_back(scatter.map);
      store(scatter.node, scatter.extent,
            {Transfer::scatter, scatter.first, scatter.stride, 0, scatter.map.get()});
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
  /// Of computing a node from arrays that are stored, in cheap operations.
  std::vector<int> cost_;
  std::map<std::pair<std::size_t, Extent>, std::vector<Sink>> sinks_;
  std::map<std::pair<NodeId, Extent>, std::int32_t> copies_;
};

}  // namespace

Program compile(Graph& graph, const Outputs& outputs) {
  const Lowered lowered = lower_outputs(graph, outputs);
  return Compiler(graph).compile(lowered);
}

}  // namespace talweg
