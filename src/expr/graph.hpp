// The expression graph. Nodes never change, equal nodes are one node, and a node's operands always
// come before it, so every pass over a graph is a loop.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "expr/rule.hpp"
#include "talweg/expression.hpp"

namespace talweg {

class Call;
class RowMap;

/// How many rows a node has: none, as many as the data, or a fixed positive number.
using Extent = std::int32_t;
inline constexpr Extent uniform = 0;
inline constexpr Extent data_rows = -1;
/// As a length in a Call: that of the data's rows, whatever it is.
inline constexpr std::size_t any_rows = SIZE_MAX;

inline constexpr std::size_t most_nodes = 2'000'000;

struct Node {
  Op op = Op::constant;
  // These three follow from the rest.
  bool has_parameter = false;
  bool has_symbol = false;
  bool sum_of_squares = false;
  /// Unused operands are Graph::zero.
  std::array<NodeId, 3> in = {};
  /// The number of a symbol, parameter or column; a window's first parameter; the Extent that a
  /// sum or a row_count runs over; the number of its rule in the graph.
  std::int32_t index = 0;
  /// A window's step through the parameters.
  std::int32_t stride = 0;
  Extent extent = uniform;
  double value = 0;
  /// Of a gather, a scatter or a call. The graph owns it.
  const Rule* rule = nullptr;

  [[nodiscard]] const RowMap& map() const;
  [[nodiscard]] const Call& call() const;
  [[nodiscard]] bool per_row() const { return extent != uniform; }
  [[nodiscard]] std::span<const NodeId> operands() const;
};

/// A name in a formula, before it is known to be a column, a constant or a parameter.
struct Symbol {
  std::string name;
  /// `e` as the base of a power.
  bool is_base = false;
  /// Set where the symbol stands for the test `name == "text"`.
  std::optional<std::string> equals_text;
};

class Graph {
 public:
  static constexpr NodeId zero = 0;
  static constexpr NodeId one = 1;

  Graph();

  NodeId constant(double value);
  NodeId symbol(const Symbol& symbol);
  NodeId parameter(std::size_t index);
  NodeId column(std::size_t index, Extent extent = data_rows);
  /// Row i is the parameter first + i·stride.
  NodeId window(std::size_t first, std::ptrdiff_t stride, Extent count);
  NodeId row_count(Extent extent);

  /// Any operation but a leaf, simplified where that is exact. Refuses operands of unequal lengths.
  NodeId make(Op op, NodeId a, NodeId b = zero, NodeId c = zero);
  /// `over` counts the rows where `a` is uniform.
  NodeId sum(NodeId a, Extent over);
  /// A gather or a scatter as it stands; those of expr/arrays.hpp also rewrite. A result of one row
  /// has the extent 1, as it does from `call`.
  NodeId rearrange(Op op, NodeId a, const RowMap& map);
  NodeId call(const Call& call, const std::array<NodeId, 3>& in);
  /// `a`, with `count` rows if it has none.
  NodeId spread(NodeId a, std::size_t count);
  /// The same operation as `node`, which may be another graph's, on other operands.
  NodeId remake(const Node& node, const std::array<NodeId, 3>& in);

  /// The reference lasts only until the next node is made.
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] bool is_constant(NodeId id) const { return nodes_[id].op == Op::constant; }
  [[nodiscard]] bool is(NodeId id, double value) const {
    return is_constant(id) && nodes_[id].value == value;
  }
  /// In order of first appearance.
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }

  [[nodiscard]] Extent extent_of(std::size_t count) const {
    const bool of_data = count == any_rows || (count == data_length && count > 1);
    return of_data ? data_rows : static_cast<Extent>(count);
  }
  /// One for `uniform`, and 0 for the data's rows if their number is not known.
  [[nodiscard]] std::size_t length(Extent extent) const {
    return extent == data_rows ? data_length : std::max(extent, 1);
  }

  /// The number of the data's rows, if it is known. Arrays of that length can then be combined with
  /// the data's columns, and a program that does so serves no other number of rows.
  std::size_t data_length = 0;

  /// True for graphs that were built by the same steps.
  [[nodiscard]] bool operator==(const Graph& other) const;

 private:
  NodeId intern(const Node& node);
  NodeId with_rule(Op op, const std::array<NodeId, 3>& in, const Rule& rule, std::size_t count);
  [[nodiscard]] Extent common_extent(Extent a, Extent b) const;
  void grow_table();

  std::vector<Node> nodes_;
  std::vector<NodeId> table_;
  RulePool rules_;
  std::vector<Symbol> symbols_;
  std::unordered_map<std::string, std::int32_t> symbol_numbers_;
};

/// The nodes that the roots depend on, operands first.
[[nodiscard]] std::vector<NodeId> reachable(const Graph& graph, std::span<const NodeId> roots);

/// What becomes of a node, given what its operands became.
using RewriteRule = std::function<NodeId(NodeId, const Node&, std::array<NodeId, 3> in)>;

/// What becomes of the roots. The rule may add to this graph, or build in another.
[[nodiscard]] std::vector<NodeId> rewrite(const Graph& graph, std::span<const NodeId> roots,
                                          const RewriteRule& rule);

/// Rebuilds the roots with each leaf (other than a constant) replaced by `replace(id, leaf)`.
[[nodiscard]] std::vector<NodeId> substitute(
    Graph& graph, std::span<const NodeId> roots,
    const std::function<NodeId(NodeId, const Node&)>& replace);

}  // namespace talweg
