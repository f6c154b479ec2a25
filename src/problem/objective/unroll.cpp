// Writing short arrays out row by row.
#include "problem/objective/unroll.hpp"

#include <algorithm>

#include "expr/operations.hpp"
#include "expr/row_map.hpp"

namespace talweg {
namespace {

class Unroller {
 public:
  Unroller(Tape& tape, std::span<const NodeId> roots)
      : tape_(tape), graph_(tape.graph), roots_(roots), order_(reachable(graph_, roots)) {
    for (const NodeId id : order_) {
      const Node& node = graph_[id];
      State& state = states_[id];
      state.separable = !crosses_rows(node.op) || node.op == Op::cumsum || node.op == Op::gather ||
                        node.op == Op::scatter;
      state.has_window = node.op == Op::window;
      for (const NodeId operand : node.operands()) {
        if (!graph_[operand].per_row()) continue;
        state.separable = state.separable && states_[operand].separable;
        state.has_window = state.has_window || states_[operand].has_window;
      }
    }
  }

  // Marks the arrays to be written out, and counts their rows.
  std::size_t choose() {
    std::size_t rows = 0;
    for (const NodeId root : roots_) states_[root].wanted = states_[root].separable;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Node& node = graph_[*id];
      State& term = states_[node.in[0]];
      if (node.op == Op::sum && term.separable && term.has_window) term.wanted = true;
      if (!is_written(*id)) continue;
      rows += length(*id) + (node.op == Op::scatter ? node.map().size() : 0);
      for (const NodeId operand : node.operands()) states_[operand].wanted = true;
    }
    return rows;
  }

  std::vector<NodeId> write() {
    for (const NodeId id : order_) {
      const Node node = graph_[id];
      const auto [a, b, c] = node.in;
      NodeId& image = states_[id].image;
      if (node.op == Op::sum && is_written(a) && states_[a].has_window) {
        for (const NodeId term : states_[a].rows) image = graph_.make(Op::add, image, term);
      } else {
        const std::array in = {states_[a].image, states_[b].image, states_[c].image};
        image = is_leaf(node.op) || in == node.in ? id : graph_.remake(node, in);
      }
      if (is_written(id)) write_rows(id, node);
    }
    std::vector<NodeId> found;
    for (const NodeId root : roots_) {
      const State& state = states_[root];
      if (is_written(root)) {
        found.insert(found.end(), state.rows.begin(), state.rows.end());
      } else {
        const bool lost_rows = graph_[root].per_row() && !graph_[state.image].per_row();
        found.insert(found.end(), lost_rows ? length(root) : 1, state.image);
      }
    }
    return found;
  }

 private:
  struct State {
    bool separable = false;
    bool has_window = false;
    bool wanted = false;
    NodeId image = Graph::zero;
    std::vector<NodeId> rows;
  };

  [[nodiscard]] bool is_written(NodeId id) const {
    return states_[id].wanted && graph_[id].per_row();
  }
  [[nodiscard]] std::size_t length(NodeId id) const { return tape_.length(graph_[id].extent); }
  [[nodiscard]] NodeId row_of(NodeId id, std::size_t row) const {
    return graph_[id].per_row() ? states_[id].rows[row] : states_[id].image;
  }

  void write_rows(NodeId id, const Node& node) {
    const auto [a, b, c] = node.in;
    std::vector<NodeId>& rows = states_[id].rows;
    rows.assign(length(id), Graph::zero);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (node.op == Op::window) {
        rows[i] = graph_.parameter(node.index + static_cast<std::ptrdiff_t>(i) * node.stride);
      } else if (node.op == Op::column) {
        rows[i] = graph_.constant(tape_.columns[node.index][i]);
      } else if (node.op == Op::cumsum) {
        rows[i] = graph_.make(Op::add, i == 0 ? Graph::zero : rows[i - 1], row_of(a, i));
      } else if (node.op == Op::gather) {
        if (node.map().rows()[i] != no_row) rows[i] = row_of(a, node.map().rows()[i]);
      } else if (node.op == Op::scatter) {
        for (const std::int32_t source : node.map().sources()[i])
          rows[i] = graph_.make(Op::add, rows[i], row_of(a, source));
      } else {
        rows[i] = graph_.make(node.op, row_of(a, i), row_of(b, i), row_of(c, i));
      }
    }
  }

  const Tape& tape_;
  Graph& graph_;
  std::span<const NodeId> roots_;
  std::vector<NodeId> order_;
  std::vector<State> states_ = std::vector<State>(graph_.size());
};

}  // namespace

std::vector<NodeId> unrolled(Tape& tape, std::span<const NodeId> roots, std::size_t most_rows) {
  Unroller unroller(tape, roots);
  const std::size_t rows = unroller.choose();
  return rows == 0 || rows > most_rows ? std::vector(roots.begin(), roots.end()) : unroller.write();
}

std::vector<NodeId> unrolled_if_small(Tape& tape, std::span<const NodeId> roots) {
  // Beyond this, the scalar program is slower to build and to run than the passes that it replaces.
  constexpr std::size_t most_rows = 4000;
  if (tape.variables > most_unrolled_variables) return {roots.begin(), roots.end()};
  return unrolled(tape, roots, most_rows);
}

}  // namespace talweg
