// Giving each name in a formula its meaning: a parameter, a column or a constant.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/graph.hpp"
#include "io/columns.hpp"

namespace talweg {

/// What the names on one side of a formula may be.
struct NameRules {
  /// Names that are parameters whatever else they match.
  std::span<const std::string> declared;
  /// The columns that `x` and `y` stand for when no column has that name.
  Axes axes;
  /// Columns that only their exact name can reach.
  std::vector<std::size_t> guarded;
};

struct BoundName {
  std::string name;
  std::size_t column;
};

/// Binds any number of expressions in one graph. A column's node has its index in the data, and a
/// parameter's node its place in `parameters`.
class Binder {
 public:
  Binder(Graph& graph, const Data& data) : graph_(graph), data_(data) {}

  /// The expression with its symbols replaced. A name is the first that fits of: a declared
  /// parameter; the column of that name; `pi`, or `e` as a base; the column of that name in another
  /// letter case, if no name here matched exactly; the default x or y; a parameter.
  [[nodiscard]] NodeId bind(NodeId root, const NameRules& rules);

  /// A parameter's place, which it is given if it has none yet.
  std::size_t parameter(const std::string& name);

  [[nodiscard]] Graph& graph() { return graph_; }
  [[nodiscard]] bool has_data() const { return !data_.columns.empty(); }

  /// In order of first appearance.
  std::vector<std::string> parameters;
  std::vector<BoundName> columns;

 private:
  NodeId meaning(const Symbol& symbol, const NameRules& rules, bool any_exact);
  NodeId column(const Symbol& symbol, std::size_t index);

  Graph& graph_;
  const Data& data_;
};

/// The roots, with each parameter k replaced by `values[k]`.
[[nodiscard]] std::vector<NodeId> with_parameters(Graph& graph, std::span<const NodeId> roots,
                                                  std::span<const NodeId> values);

}  // namespace talweg
