// Reverse-mode derivatives. Zero times NaN is NaN, so an arm that was not chosen cannot be silenced
// by a zero adjoint. Each adjoint carries a guard instead, which says where it counts; the guard is
// applied only where adjoints meet, and at the leaves.
#include "expr/adjoint.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "expr/arrays.hpp"
#include "expr/call.hpp"
#include "expr/derivative.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

struct Guarded {
  NodeId value = Graph::zero;
  NodeId guard = Graph::one;
};

class ReverseSweep {
 public:
  ReverseSweep(Graph& graph, NodeId root, std::size_t count)
      : graph_(graph), root_(root), order_(reachable(graph, {&root, 1})), states_(order_.size()) {
    for (std::size_t k = 0; k < order_.size(); ++k) {
      const Node& node = graph[order_[k]];
      states_[k].varies =
          is_leaf(node.op)
              ? node.has_parameter && static_cast<std::size_t>(node.index) < count
              : std::ranges::any_of(node.operands(), [&](NodeId id) { return varies(id); });
    }
  }

  std::vector<Adjoint> run() {
    if (!std::ranges::all_of(order_, [&](NodeId id) { return reversible(id); })) return forward();
    std::vector<Adjoint> found;
    states_.back().adjoint.value = Graph::one;
    for (std::size_t k = order_.size(); k-- > 0;) {
      const NodeId id = order_[k];
      const Guarded own = states_[k].adjoint;
      if (!states_[k].varies || own.value == Graph::zero) continue;
      if (shows_variables(id)) {
        found.push_back({id, applied(own)});
      } else if (is_elementwise(graph_[id].op)) {
        through_elementwise(id, own);
      } else {
        across_rows(id, own);
      }
    }
    return found;
  }

 private:
  struct State {
    bool varies = false;
    Guarded adjoint;
  };

  State& state(NodeId id) { return states_[std::ranges::lower_bound(order_, id) - order_.begin()]; }
  bool varies(NodeId id) { return graph_[id].has_parameter && state(id).varies; }

  [[nodiscard]] bool shows_variables(NodeId id) const {
    const Node& node = graph_[id];
    const Node& source = graph_[node.in[0]];
    return is_leaf(node.op) ||
           (node.op == Op::gather && source.op == Op::window && source.stride == 1);
  }

  // The graph has no operation for the transpose of an interpolation, and that of a convolution
  // needs its length.
  bool reversible(NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::convolve) return !varies(id) || (length(id) > 0 && length(node.in[1]) > 0);
    const bool interpolates = node.op == Op::interp || node.op == Op::interp_slope;
    return !interpolates || !(varies(node.in[1]) || varies(node.in[2]));
  }

  [[nodiscard]] std::size_t length(NodeId id) const { return graph_.length(graph_[id].extent); }

  // The first `count` rows of the reverse of an array of `whole`, with zeros beyond it.
  NodeId reversed(NodeId array, std::size_t whole, std::size_t count) {
    const auto row = [&](std::size_t i) {
      return i < whole ? std::int32_t(whole - 1 - i) : no_row;
    };
    return with_rows(graph_, {gather(graph_, {array, whole}, list_rows(count, row)), count});
  }

  std::vector<Adjoint> forward() {
    Differentiator differentiator(graph_, {&root_, 1});
    std::vector<Adjoint> found;
    for (const NodeId id : order_) {
      if (!varies(id) || !is_leaf(graph_[id].op)) continue;
      if (graph_[id].op == Op::window) {
        fail("slices of the variables cannot be the points that interp passes through");
      }
      found.push_back({id, differentiator.by(id)[0]});
    }
    return found;
  }

  NodeId applied(Guarded term) {
    return graph_.make(Op::where, term.guard, term.value, Graph::zero);
  }

  void through_elementwise(NodeId id, Guarded own) {
    const Node node = graph_[id];
    const std::array<NodeId, 3> partial = partials(graph_, id);
    for (std::size_t k = 0; k < partial.size(); ++k) {
      if (!varies(node.in[k]) || partial[k] == Graph::zero) continue;
      Guarded term = own;
      if (!selects(node.op)) {
        term.value = graph_.make(Op::multiply, own.value, partial[k]);
      } else {
        term.guard =
            own.guard == Graph::one ? partial[k] : graph_.make(Op::both, own.guard, partial[k]);
      }
      give(node.in[k], term, node.extent);
    }
  }

  void across_rows(NodeId id, Guarded own) {
    const Node node = graph_[id];
    const auto [a, b, c] = node.in;
    if (node.op == Op::sum) {
      give(a, own, node.index);
    } else if (node.op == Op::interp) {
      own.value = graph_.make(Op::multiply, own.value, graph_.make(Op::interp_slope, a, b, c));
      give(a, own, node.extent);
    } else if (node.op == Op::gather) {
      const NodeId sent = graph_.rearrange(Op::scatter, applied(own), node.map());
      give(a, {sent}, graph_.extent_of(node.map().range()));
    } else if (node.op == Op::scatter) {
      const NodeId read = graph_.rearrange(Op::gather, applied(own), node.map());
      give(a, {read}, graph_.extent_of(node.map().size()));
    } else if (node.op == Op::call || node.op == Op::convolve) {
      for (std::size_t k = 0; k < node.in.size(); ++k) {
        if (varies(node.in[k])) to_array_operand(id, applied(own), k);
      }
    } else if (node.op == Op::cumsum && length(id) > 0) {
      const std::size_t count = length(id);
      const NodeId sums = graph_.make(Op::cumsum, reversed(applied(own), count, count));
      give(a, {reversed(sums, count, count)}, node.extent);
    } else if (node.op == Op::cumsum) {
      // Each row takes the sum of the adjoints from itself on, which must be one for each row.
      const NodeId rows = graph_.make(Op::multiply, applied(own), graph_.make(Op::equal, id, id));
      const NodeId before = graph_.make(Op::subtract, graph_.make(Op::cumsum, rows), rows);
      give(a, {graph_.make(Op::subtract, graph_.sum(rows, node.extent), before)}, node.extent);
    }
  }

  void to_array_operand(NodeId id, NodeId adjoint, std::size_t k) {
    const Node node = graph_[id];
    if (node.op == Op::call) {
      const NodeId term = node.call().reverse(graph_, id, adjoint, k);
      return give(node.in[k], {term}, graph_.extent_of(node.call().operand_lengths[k]));
    }
    const std::size_t rows = length(id);
    const std::size_t count = graph_[node.in[k]].per_row() ? length(node.in[k]) : rows;
    const NodeId sums = graph_.make(Op::convolve, reversed(adjoint, rows, rows), node.in[1 - k]);
    give(node.in[k], {reversed(sums, rows, count)}, graph_.extent_of(count));
  }

  // Adds to an operand's adjoint the term from a user that has `extent` rows.
  void give(NodeId operand, Guarded term, Extent extent) {
    if (extent != uniform && !graph_[operand].per_row()) {
      if (graph_[term.guard].per_row()) {
        const NodeId chosen = graph_.make(Op::unequal, term.guard, Graph::zero);
        term = {graph_.sum(applied(term), extent),
                is_leaf(graph_[operand].op) ? Graph::one : graph_.sum(chosen, extent)};
      } else {
        term.value = graph_.sum(term.value, extent);
      }
    }
    Guarded& total = state(operand).adjoint;
    if (total.value == Graph::zero) {
      total = term;
    } else if (total.guard == term.guard) {
      total.value = graph_.make(Op::add, total.value, term.value);
    } else {
      const bool always =
          total.guard == Graph::one || term.guard == Graph::one || shows_variables(operand);
      const NodeId earlier = applied(total);
      total.value = graph_.make(Op::add, earlier, applied(term));
      total.guard = always ? Graph::one : graph_.make(Op::either, total.guard, term.guard);
    }
  }

  Graph& graph_;
  NodeId root_;
  std::vector<NodeId> order_;
  std::vector<State> states_;
};

}  // namespace

std::vector<Adjoint> adjoints(Graph& graph, NodeId root, std::size_t count) {
  return ReverseSweep(graph, root, count).run();
}

}  // namespace talweg
