// Rearranging arrays in a graph. An array is flat: shapes belong to whoever builds the graph.
// Indexing, broadcasting, padding, stacking, assignment, sums along an axis and constant sparse
// matrices all come down to `gather` and `scatter`, each of which is the other's adjoint.
//
// A result of one row is uniform. A longer one may be uniform too, if its rows are all alike.
#pragma once

#include <span>

#include "expr/graph.hpp"
#include "expr/row_map.hpp"

namespace talweg {

/// `count` values: a node's rows, or copies of a uniform node.
struct Run {
  NodeId node;
  std::size_t count;

  bool operator==(const Run&) const = default;
};

/// Row i is a[rows[i]], or 0 for `no_row`.
[[nodiscard]] NodeId gather(Graph& graph, Run a, RowList rows);
[[nodiscard]] NodeId gather(Graph& graph, NodeId a, const RowMap& map);
/// Rows first, first + 1, ...
[[nodiscard]] NodeId slice(Graph& graph, Run a, std::size_t first, std::size_t count);

/// `length` zeros, with row i of `a` added to entry rows[i].
[[nodiscard]] NodeId scatter(Graph& graph, Run a, RowList rows, std::size_t length);
/// The same, with the largest of the rows in place of their sum, and minus infinity for none.
[[nodiscard]] NodeId largest(Graph& graph, Run a, RowList rows, std::size_t length);
/// `largest`, but 0 where that is not finite, and taken as a constant in derivatives: the shift
/// that keeps a sum of exponentials from overflowing, and then cancels. It has no kinks.
[[nodiscard]] NodeId exponent_shift(Graph& graph, Run a, RowList rows, std::size_t length);

[[nodiscard]] NodeId concatenate(Graph& graph, std::span<const Run> parts);

/// A node that has these rows even if `a` is uniform, as cumsum, convolve and interp need.
[[nodiscard]] NodeId with_rows(Graph& graph, Run a);
/// A node of one row as a uniform node; any other as it is.
[[nodiscard]] NodeId squeezed(Graph& graph, NodeId a);

}  // namespace talweg
