// Turning the results of a loop over rows back into one node.
#include <algorithm>
#include <map>

#include "expr/operations.hpp"
#include "recording.hpp"

namespace talweg::python {
namespace {

// Descends through all the rows' formulas together. Where they differ, a column says which branch
// each row takes.
class Vectorizer {
 public:
  /// For a row whose value does not matter, since it takes another branch.
  static constexpr NodeId any = -1;
  using Rows = std::vector<NodeId>;

  explicit Vectorizer(Recording& recording) : recording_(recording), graph_(recording.graph) {}

  std::optional<NodeId> merge(const Rows& rows) {
    const NodeId first = *std::ranges::find_if(rows, [](NodeId id) { return id != any; });
    if (std::ranges::all_of(rows, [&](NodeId id) { return id == any || id == first; }))
      return first;
    if (const auto known = merged_.find(rows); known != merged_.end()) return known->second;
    if (++steps_ > most_steps) return {};
    Rows alike = rows;
    Rows others = rows;
    for (std::size_t row = 0; row < rows.size(); ++row)
      (rows[row] != any && same_step(rows[row], first) ? others : alike)[row] = any;
    const std::optional<NodeId> node =
        alike == rows ? merge_alike(rows, first) : choose(alike, others);
    if (node) merged_.emplace(rows, *node);
    return node;
  }

 private:
  // Rows that need more merges than this have too little in common to be worth it.
  static constexpr std::size_t most_steps = 500;

  [[nodiscard]] bool same_step(NodeId a, NodeId b) const {
    const Op op = graph_[a].op;
    // A fit has too few parameters to gather from.
    const bool differs_by_row = op == Op::constant || (op == Op::parameter && recording_.rows == 0);
    return a == b || (op == graph_[b].op && (differs_by_row || is_elementwise(op)));
  }

  template <class Value>
  NodeId column_of(const Rows& rows, const Value& value) {
    const NewArray column({rows.size()});
    std::ranges::transform(rows, column.values.begin(), value);
    return recording_.capture(Array(column.array));
  }

  std::optional<NodeId> choose(const Rows& some, const Rows& others) {
    const std::optional<NodeId> a = merge(some);
    const std::optional<NodeId> b = a ? merge(others) : std::nullopt;
    if (!b) return {};
    return graph_.make(Op::where, column_of(some, [](NodeId id) { return id != any; }), *a, *b);
  }

  std::optional<NodeId> merge_alike(const Rows& rows, NodeId first) {
    const Op op = graph_[first].op;
    if (op == Op::constant)
      return column_of(rows, [&](NodeId id) { return graph_[id == any ? first : id].value; });
    if (op == Op::parameter) {
      const std::size_t count = recording_.point.size();
      const auto variable = [&](std::size_t i) {
        return graph_[rows[i] == any ? first : rows[i]].index;
      };
      return recording_.take(graph_.window(0, 1, graph_.extent_of(count)),
                             list_rows(rows.size(), variable));
    }
    std::array<NodeId, 3> in = {};
    for (int k = 0; k < describe(op).arity; ++k) {
      Rows operands(rows.size());
      std::ranges::transform(rows, operands.begin(),
                             [&](NodeId id) { return id == any ? any : graph_[id].in[k]; });
      const std::optional<NodeId> operand = merge(operands);
      if (!operand) return {};
      in[k] = *operand;
    }
    return graph_.make(op, in[0], in[1], in[2]);
  }

  Recording& recording_;
  Graph& graph_;
  std::map<Rows, NodeId> merged_;
  std::size_t steps_ = 0;
};

}  // namespace

std::optional<NodeId> vectorized(Recording& recording, const std::vector<NodeId>& scalars) {
  return Vectorizer(recording).merge(scalars);
}

}  // namespace talweg::python
