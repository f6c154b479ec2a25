// Turning nodes into instructions: fusing pairs, and reusing slots.
#include "eval/schedule.hpp"

#include <algorithm>
#include <limits>

#include "expr/operations.hpp"

namespace talweg {
namespace {

constexpr Place no_place = std::numeric_limits<Place>::max();

// An instruction whose operands are still nodes.
struct Step {
  Opcode opcode;
  std::array<NodeId, 3> in;

  [[nodiscard]] std::span<const NodeId> operands() const {
    return std::span(in).first(arity_of(opcode));
  }
};

// Neighbouring numbers that go by the same map can then be moved together.
void group_by_map(std::vector<Transfer>& transfers) {
  if (std::ranges::none_of(transfers, [](const Transfer& each) { return each.map != nullptr; }))
    return;
  std::ranges::stable_sort(transfers, {}, [](const Transfer& each) {
    return std::tuple(each.map != nullptr ? each.map->hash() : 0, each.array, each.index);
  });
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Layout& layout, Pass& pass)
      : graph_(graph),
        layout_(layout),
        pass_(pass),
        uses_(graph.size()),
        place_(graph.size(), no_place) {}

  std::size_t schedule(std::span<const Sink> sinks) {
    count_uses(sinks);
    for (const Sink& sink : sinks) {
      if (sink.kind != Sink::fold) continue;
      const Place slot = new_slot();
      if (graph_[sink.node].per_row() && place_[sink.node] == no_place) place_[sink.node] = slot;
    }
    // Loads come first in each block, so their slots must be taken before any is reused.
    for (const NodeId id : loaded_) load(id);
    done_.resize(graph_.size());
    for (const Sink& sink : sinks) emit_with_operands(sink.node);
    Place folded = layout_.first_slot;
    for (const Sink& sink : sinks) deliver(sink, folded);
    group_by_map(pass_.loads);
    group_by_map(pass_.stores);
    return slots_;
  }

 private:
  [[nodiscard]] bool is_computed(NodeId id) const {
    const Kept& kept = layout_.kept[id];
    return graph_[id].per_row() && is_elementwise(graph_[id].op) &&
           !(kept.exists() && kept.from_stage <= layout_.stage);
  }

  // A sink's use is never given back, so its slot lasts to the end of the block.
  void count_uses(std::span<const Sink> sinks) {
    std::vector<NodeId> pending;
    for (const Sink& sink : sinks) pending.push_back(sink.node);
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (uses_[id]++ > 0 || !graph_[id].per_row()) continue;
      if (!is_computed(id)) {
        loaded_.push_back(id);
        continue;
      }
      for (const NodeId operand : graph_[id].operands()) pending.push_back(operand);
    }
    shared_.resize(uses_.size());
    std::ranges::transform(uses_, shared_.begin(), [](int uses) { return uses > 1; });
  }

  // The operands of `id`, if it is an `op` that nothing else needs. A square counts as a product.
  // Arithmetic on data alone is never fused, so that it is rounded as written.
  [[nodiscard]] std::optional<std::array<NodeId, 2>> absorb(NodeId id, Op op) const {
    const Node& node = graph_[id];
    if (shared_[id] != 0 || !is_computed(id) || !node.has_parameter) return {};
    if (node.op == op) return std::array{node.in[0], node.in[1]};
    if (op == Op::multiply && node.op == Op::square) return std::array{node.in[0], node.in[0]};
    return {};
  }

  [[nodiscard]] Step step_for(NodeId id) const {
    struct Fusion {
      Op outer;
      int operand;
      Op inner;
      Opcode fused;
    };
    static constexpr auto fusions = std::to_array<Fusion>({
        {Op::add, 1, Op::multiply, Opcode::multiply_add},
        {Op::add, 0, Op::multiply, Opcode::multiply_add},
        {Op::subtract, 1, Op::multiply, Opcode::subtract_product},
        {Op::subtract, 0, Op::multiply, Opcode::multiply_subtract},
        {Op::multiply, 1, Op::multiply, Opcode::multiply_twice},
        {Op::multiply, 0, Op::multiply, Opcode::multiply_twice},
        {Op::multiply, 1, Op::subtract, Opcode::scaled_difference},
        {Op::multiply, 0, Op::subtract, Opcode::scaled_difference},
        {Op::square, 0, Op::subtract, Opcode::squared_difference},
        {Op::exp, 0, Op::multiply, Opcode::exp_of_product},
    });
    const Node& node = graph_[id];
    for (const Fusion& fusion : fusions) {
      if (fusion.outer != node.op) continue;
      if (const auto inner = absorb(node.in[fusion.operand], fusion.inner)) {
        return {fusion.fused, {(*inner)[0], (*inner)[1], node.in[1 - fusion.operand]}};
      }
    }
    return {static_cast<Opcode>(node.op), node.in};
  }

  // Depth first, so that values are used soon after they are made and few slots are live.
  void emit_with_operands(NodeId root) {
    std::vector<NodeId> pending = {root};
    while (!pending.empty()) {
      const NodeId id = pending.back();
      if (done_[id] != 0 || !is_computed(id)) {
        pending.pop_back();
        continue;
      }
      const Step step = step_for(id);
      const std::size_t before = pending.size();
      for (const NodeId operand : step.operands()) {
        if (done_[operand] == 0 && is_computed(operand)) pending.push_back(operand);
      }
      if (pending.size() == before) emit(id, step);
    }
  }

  void emit(NodeId id, const Step& step) {
    Instruction instruction = instruction_for(step);
    const bool absorbed_square =
        step.opcode > Opcode::copy && step.in[0] == step.in[1] && absorbs_square(id);
    for (const NodeId operand : step.operands().subspan(absorbed_square ? 1 : 0)) {
      if (--uses_[operand] == 0 && graph_[operand].per_row())
        free_slots_.push_back(place_[operand]);
    }
    if (place_[id] == no_place) place_[id] = take_slot();
    instruction.out = place_[id];
    pass_.instructions.push_back(instruction);
    done_[id] = 1;
  }

  // A square that was absorbed as a product names its operand twice, but used it once.
  [[nodiscard]] bool absorbs_square(NodeId id) const {
    return std::ranges::any_of(graph_[id].operands(), [&](NodeId operand) {
      return graph_[operand].op == Op::square && is_computed(operand) && done_[operand] == 0;
    });
  }

  [[nodiscard]] Instruction instruction_for(const Step& step) const {
    Instruction instruction = {.opcode = step.opcode};
    for (int k = 0; k < arity_of(step.opcode); ++k) {
      const NodeId operand = step.in[k];
      if (!graph_[operand].per_row()) instruction.uniform_operands |= 1 << k;
      instruction.in[k] =
          graph_[operand].per_row() ? place_[operand] : layout_.uniform_place[operand];
    }
    return instruction;
  }

  void load(NodeId id) {
    const Node& node = graph_[id];
    if (place_[id] == no_place) place_[id] = new_slot();
    if (node.op == Op::window) {
      pass_.loads.push_back({Transfer::parameters, node.index, node.stride, place_[id]});
    } else if (node.op == Op::column) {
      pass_.loads.push_back({Transfer::column, node.index, 1, place_[id]});
    } else {
      const Kept& kept = layout_.kept[id];
      pass_.loads.push_back(
          {kept.array, kept.column, 1, place_[id], node.op == Op::gather ? &node.map() : nullptr});
    }
  }

  void deliver(const Sink& sink, Place& next_folded) {
    Place place = place_[sink.node];
    if (sink.kind == Sink::fold ? place != next_folded : !graph_[sink.node].per_row()) {
      Instruction copy = instruction_for({Opcode::copy, {sink.node}});
      copy.out = place = sink.kind == Sink::fold ? next_folded : take_slot();
      pass_.instructions.push_back(copy);
    }
    if (sink.kind == Sink::fold) {
      pass_.folds = true;
      next_folded += slot_vectors;
    } else if (sink.kind == Sink::sum) {
      pass_.sums.push_back({place, sink.total});
    } else {
      pass_.stores.push_back(sink.transfer);
      pass_.stores.back().place = place;
    }
  }

  Place new_slot() { return layout_.first_slot + slot_vectors * slots_++; }
  Place take_slot() {
    if (free_slots_.empty()) return new_slot();
    const Place slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  const Graph& graph_;
  const Layout& layout_;
  Pass& pass_;
  std::vector<int> uses_;
  std::vector<Place> place_;
  std::vector<char> shared_;
  std::vector<char> done_;
  std::vector<NodeId> loaded_;
  std::vector<Place> free_slots_;
  std::size_t slots_ = 0;
};

}  // namespace

Instruction uniform_instruction(const Graph& graph, const Layout& layout, NodeId id) {
  const Node& node = graph[id];
  const std::vector<Place>& place = layout.uniform_place;
  return {.opcode = static_cast<Opcode>(node.op),
          .out = place[id],
          .in = {place[node.in[0]], place[node.in[1]], place[node.in[2]]}};
}

std::size_t schedule_pass(const Graph& graph, const Layout& layout, std::span<const Sink> sinks,
                          Pass& pass) {
  return Scheduler(graph, layout, pass).schedule(sinks);
}

}  // namespace talweg
