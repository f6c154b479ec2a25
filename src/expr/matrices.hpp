// Dense linear algebra in a graph. A matrix is a node whose rows hold it row by row, and several
// matrices of one shape may follow each other. Where there is no answer, as for a singular matrix,
// the result is NaN.
#pragma once

#include "expr/arrays.hpp"
#include "talweg/arrays.hpp"

namespace talweg {

[[nodiscard]] NodeId matrix_product(Graph& graph, NodeId a, NodeId b, ProductShape shape);

struct SquareShape {
  std::size_t size;
  std::size_t batches = 1;
};

/// X with A·X = B, where B has `columns` columns.
[[nodiscard]] NodeId solve(Graph& graph, NodeId a, NodeId b, SquareShape shape,
                           std::size_t columns = 1);
[[nodiscard]] NodeId inverse(Graph& graph, NodeId a, SquareShape shape);

struct LogDeterminant {
  NodeId sign;
  /// Of the absolute value.
  NodeId logarithm;
};
[[nodiscard]] LogDeterminant log_determinant(Graph& graph, NodeId a, SquareShape shape);

/// L with A = L·Lᵀ. It reads the lower triangle alone, as `symmetric_eigen` does.
[[nodiscard]] NodeId cholesky(Graph& graph, NodeId a, SquareShape shape);

struct EigenSystem {
  /// In rising order.
  NodeId values;
  /// One in each column, of either sign. They have no derivatives where two values are equal.
  NodeId vectors;
};
[[nodiscard]] EigenSystem symmetric_eigen(Graph& graph, NodeId a, SquareShape shape);

}  // namespace talweg
