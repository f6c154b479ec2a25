// Reverse-mode derivatives. Zero times NaN is NaN, so an arm that was not chosen cannot be silenced
// by a zero adjoint. Each adjoint carries a guard instead, which says where it counts; the guard is
// applied only where adjoints meet, and at the leaves.
#include "expr/adjoint.hpp"

#include <algorithm>

#include "core/fail.hpp"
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
      : graph_(graph), root_(root), order_(reachable(graph, {&root, 1})), varies_(root + 1) {
    for (const NodeId id : order_) {
      const Node& node = graph[id];
      varies_[id] = is_leaf(node.op)
                        ? node.has_parameter && static_cast<std::size_t>(node.index) < count
                        : varies_[node.in[0]] || varies_[node.in[1]] || varies_[node.in[2]];
    }
  }

  std::vector<Adjoint> run() {
    if (!std::ranges::all_of(order_, [&](NodeId id) { return reversible(id); })) return forward();
    std::vector<Adjoint> found;
    adjoint_.resize(varies_.size());
    adjoint_[root_].value = Graph::one;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Guarded own = adjoint_[*id];
      if (!varies_[*id] || own.value == Graph::zero) continue;
      if (is_leaf(graph_[*id].op)) {
        found.push_back({*id, applied(own)});
      } else if (is_elementwise(graph_[*id].op)) {
        through_elementwise(*id, own);
      } else {
        across_rows(*id, own);
      }
    }
    return found;
  }

 private:
  // The graph has no operation for the transpose of a convolution or an interpolation.
  [[nodiscard]] bool reversible(NodeId id) const {
    const Node& node = graph_[id];
    if (node.op == Op::convolve) return !varies_[id];
    const bool interpolates = node.op == Op::interp || node.op == Op::interp_slope;
    return !interpolates || !(varies_[node.in[1]] || varies_[node.in[2]]);
  }

  std::vector<Adjoint> forward() {
    Differentiator differentiator(graph_, {&root_, 1});
    std::vector<Adjoint> found;
    for (const NodeId id : order_) {
      if (!varies_[id] || !is_leaf(graph_[id].op)) continue;
      if (graph_[id].op == Op::window) {
        fail("slices of the variables cannot be combined with convolve or interp");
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
      if (!varies_[node.in[k]] || partial[k] == Graph::zero) continue;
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
    } else if (node.op == Op::cumsum) {
      // Each row takes the sum of the adjoints from itself on, which must be one for each row.
      const NodeId rows = graph_.make(Op::multiply, applied(own), graph_.make(Op::equal, id, id));
      const NodeId before = graph_.make(Op::subtract, graph_.make(Op::cumsum, rows), rows);
      give(a, {graph_.make(Op::subtract, graph_.sum(rows, node.extent), before)}, node.extent);
    }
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
    Guarded& total = adjoint_[operand];
    if (total.value == Graph::zero) {
      total = term;
    } else if (total.guard == term.guard) {
      total.value = graph_.make(Op::add, total.value, term.value);
    } else {
      const bool always =
          total.guard == Graph::one || term.guard == Graph::one || is_leaf(graph_[operand].op);
      const NodeId earlier = applied(total);
      total.value = graph_.make(Op::add, earlier, applied(term));
      total.guard = always ? Graph::one : graph_.make(Op::either, total.guard, term.guard);
    }
  }

  Graph& graph_;
  NodeId root_;
  std::vector<NodeId> order_;
  std::vector<bool> varies_;
  std::vector<Guarded> adjoint_;
};

}  // namespace

std::vector<Adjoint> adjoints(Graph& graph, NodeId root, std::size_t count) {
  return ReverseSweep(graph, root, count).run();
}

}  // namespace talweg
