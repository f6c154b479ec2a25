// The small dense matrices of Newton's method, constraints and the verdict.
#pragma once

#include <cstddef>

#include "linalg/vectors.hpp"

namespace talweg::linalg {

using Indices = std::vector<std::size_t>;

/// Stored by rows.
struct Matrix {
  Matrix() = default;
  Matrix(std::size_t rows, std::size_t columns)
      : rows(rows), columns(columns), values(rows * columns) {}
  [[nodiscard]] static Matrix identity(std::size_t size);

  /// Makes it a matrix of zeros, reusing the memory.
  void reset(std::size_t new_rows, std::size_t new_columns) {
    rows = new_rows;
    columns = new_columns;
    values.clear();
    values.resize(rows * columns);
  }
  double& operator()(std::size_t i, std::size_t j) { return values[i * columns + j]; }
  double operator()(std::size_t i, std::size_t j) const { return values[i * columns + j]; }
  Out operator[](std::size_t i) { return {values.data() + i * columns, columns}; }
  In operator[](std::size_t i) const { return {values.data() + i * columns, columns}; }

  /// out = A x
  void times(In x, Out out) const;
  /// out += A' weights. A row of weight zero is not read, so it may hold NaN.
  void add_rows(In weights, Out out) const;
  /// A += weight u v'
  void add_outer(double weight, In u, In v);
  void symmetrize();

  std::size_t rows = 0;
  std::size_t columns = 0;
  Vector values;
};

/// A B
[[nodiscard]] Matrix product(const Matrix& a, const Matrix& b);
/// B A B': the symmetric A, seen along the rows of B.
[[nodiscard]] Matrix restricted(const Matrix& a, const Matrix& basis);

/// Overwrites the lower triangle with L, where A = L L'. Fails if a pivot falls to `least_pivot`
/// times its diagonal entry.
[[nodiscard]] bool factor_cholesky(Matrix& a, double least_pivot);
/// x = inverse(L) x, and x = inverse(L') x.
void solve_lower(const Matrix& factor, Out x);
void solve_upper(const Matrix& factor, Out x);

struct Spectrum {
  /// In rising order.
  Vector values;
  /// One in each row.
  Matrix vectors;
};
[[nodiscard]] Spectrum spectrum_of(const Matrix& symmetric);

/// What a set of linear equations A x = b fixes, and what it leaves free.
struct RowSpace {
  /// Orthonormal rows that span the null space of A.
  Matrix null;
  /// Row j is the shortest x with A x = e_j; it is zero if row j of A was left out.
  Matrix inverse;
};
/// A row within `cutoff` of the span of the others is left out, so rows should be of like size.
[[nodiscard]] RowSpace row_space_of(const Matrix& a, double cutoff);

}  // namespace talweg::linalg
