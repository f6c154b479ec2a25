// One traced call of a Python function: the graph that it builds, and the arrays that it captures.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "expr/graph.hpp"

namespace talweg::python {

/// Thrown, into the user's code, at something that a graph cannot express.
struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr const char* calls_dot = "it calls an array's dot";

/// The graph's parameters are the function's, and its column k is `columns()[k]`.
class Recording {
 public:
  struct Captured {
    Array numbers;
    /// What was captured. Holding it keeps its memory from being reused for other numbers.
    nb::object source;
    /// Where its memory lies and how it is laid out.
    std::vector<std::ptrdiff_t> identity;
    /// Empty unless it is a predictor.
    std::string name;
  };

  /// Arrays of `rows` values have the extent `data_rows`. At `point`, a tracer that outlives the
  /// call takes its value.
  Recording(std::size_t rows, std::vector<double> point) : rows(rows), point(std::move(point)) {}

  /// Throws Untraceable. The first reason is kept, even if the user's code catches the exception.
  [[noreturn]] void refuse(const std::string& reason);

  [[nodiscard]] Extent extent_of(std::size_t count) const;
  /// An array as a column, or as a constant if it has no name and its values are all the same.
  NodeId capture(nb::handle array, std::string name = {});
  [[nodiscard]] const std::vector<Captured>& columns() const { return columns_; }
  [[nodiscard]] std::vector<const double*> column_starts() const;

  /// Rows first, first + step, ... of a node. One row is uniform.
  NodeId slice(NodeId node, std::size_t first, std::ptrdiff_t step, std::size_t count);
  /// The rows that an ndarray of indices names. Only columns can be taken so, not windows.
  NodeId gather(NodeId node, nb::handle indices);
  /// The sum of rows first to first + count - 1 of a node that has `length` of them.
  NodeId sum(NodeId node, std::size_t length, std::size_t first, std::size_t count);
  /// Whether the node's own rows run through the parameter vector.
  [[nodiscard]] bool has_window(NodeId node) const;

  /// The node's `count` values. It leaves the graph as it is.
  [[nodiscard]] std::vector<double> evaluate(NodeId node, std::size_t count,
                                             std::span<const double> at) const;

  Graph graph;
  std::size_t rows;
  std::vector<double> point;
  /// False once the call has returned.
  bool open = true;
  /// Whether an array was changed in place, which in a trace its views and other names do not see.
  bool wrote_in_place = false;
  /// Whether to end the trace, with the reason `calls_dot`, at what looks like `ndarray.dot`.
  bool stops_at_dot = false;
  std::string refusal;
  /// Whether the refusal was of a parameter's value, which no other way of tracing would avoid.
  bool needs_values = false;

 private:
  [[nodiscard]] std::vector<NodeId> row_nodes(NodeId root) const;
  NodeId with_leaves(NodeId root, const std::function<NodeId(const Node&)>& replace);

  std::vector<Captured> columns_;
};

/// A node whose rows are these uniform nodes, if they are a few formulas that differ in their
/// constants. Those constants become columns.
[[nodiscard]] std::optional<NodeId> vectorized(Recording& recording,
                                               const std::vector<NodeId>& scalars);

/// Whether a trace's values are those of a real call, to rounding error. `slack` is a further
/// difference to allow.
[[nodiscard]] bool same_values(std::span<const double> traced, std::span<const double> called,
                               double slack = 0);

/// A trace that lacks a term is still right where that term is zero. Returns a point near x at
/// which nothing vanishes by chance, or none if x is such a point already.
[[nodiscard]] std::vector<double> second_check_point(std::span<const double> x,
                                                     bool wrote_in_place);

/// The reason to give if a check fails.
inline constexpr const char* false_trace =
    "a real call gives other values than its trace, so it may be random, have side effects, or "
    "change an array in place under another name";

}  // namespace talweg::python
