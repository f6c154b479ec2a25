// Indexing and matrix products in a generic lambda. An array is a value with rows, such as the
// variables, a slice of them or a column. A matrix is an array that holds it row by row.
#pragma once

#include <cstddef>
#include <span>

#include "talweg/expression.hpp"

namespace talweg {

/// A (rows by inner) times B (inner by columns). A transposed operand is stored as its transpose.
struct ProductShape {
  std::size_t rows = 1;
  std::size_t inner = 1;
  std::size_t columns = 1;
  bool transposed_a = false;
  bool transposed_b = false;
  /// So many products, whose matrices follow each other in each array.
  std::size_t batches = 1;

  bool operator==(const ProductShape&) const = default;
};

namespace traced {

/// Row i is a[indices[i]].
[[nodiscard]] Expr take(const Expr& a, std::span<const int> indices);
/// `length` zeros, with row i of `a` added to entry indices[i].
[[nodiscard]] Expr add_at(const Expr& a, std::span<const int> indices, std::size_t length);
/// The rows of each part in turn. A single value is one row.
[[nodiscard]] Expr concatenate(std::span<const Expr> parts);
[[nodiscard]] Expr matrix_product(const Expr& a, const Expr& b, ProductShape shape);

}  // namespace traced
}  // namespace talweg
