// Symmetric and upper triangular matrices, packed by columns, and their Cholesky factors.
//
// A `Triangle` or a `Vector` is anything that gives a Number for an index, and a `Size` is an int
// or, where the size is known when compiling, a type that converts to one.
#pragma once

#include "kernel/number.hpp"

namespace talweg {

/// Where entry (row, column) lies, for row <= column. The first n columns are a triangle too.
template <class Index>
[[gnu::always_inline]] TALWEG_KERNEL constexpr Index packed(Index row, Index column) {
  return column * (column + 1) / 2 + row;
}

template <class Index>
[[gnu::always_inline]] TALWEG_KERNEL constexpr Index triangle_size(Index columns) {
  return packed(Index(0), columns);
}

// These two loops take nearly all the time of a large matrix, so its type may bring its own.

/// Solves for column j of A by the factors of the columns before it.
template <class Triangle>
TALWEG_KERNEL void eliminate_column(Triangle&& a, int j) {
  const int column = packed(0, j);
  for (int i = 1; i < j; ++i) {
    auto entry = a[column + i];
    for (int k = 0; k < i; ++k) entry = entry - a[packed(k, i)] * a[column + k];
    a[column + i] = entry;
  }
}

/// Adds a multiple of column k, above its diagonal, to column j.
template <class Number, class Triangle>
TALWEG_KERNEL void add_column(Triangle&& a, int k, Number multiple, int j) {
  for (int i = 0; i < k; ++i) a[packed(i, j)] = a[packed(i, j)] + a[packed(i, k)] * multiple;
}

/// Overwrites A with its factors A = UᵀDU: U above the diagonal (its own diagonal is 1), and 1/D on
/// it. This is Cholesky's method without square roots, so it needs no scaling of A. A pivot that is
/// not above `least` times A's own diagonal gets 1/D = 0, which holds that variable at zero in a
/// solve. Returns the smallest ratio of a pivot to its diagonal, ignoring zero diagonals.
template <class Number, class Size, class Triangle>
TALWEG_KERNEL Number factorize(Size size, Triangle&& a, Number least) {
  const Number zero(0);
  Number weakest_inverse(1);
  for (int j = 0; j < size; ++j) {
    const int column = packed(0, j);
    eliminate_column(a, j);
    const Number diagonal = a[column + j];
    Number pivot = diagonal;
    for (int i = 0; i < j; ++i) {
      const Number entry = a[column + i];
      a[column + i] = entry * a[packed(i, i)];
      pivot = pivot - entry * a[column + i];
    }
    const auto usable = pivot > least * diagonal;
    a[column + j] = where(usable, Number(1) / pivot, zero);
    const Number inverse = where(usable, diagonal * a[column + j], Number(1) / least);
    weakest_inverse = where(diagonal > zero, larger(weakest_inverse, inverse), weakest_inverse);
  }
  return Number(1) / weakest_inverse;
}

/// Overwrites b with the solution of A·x = b, from the factors of A.
template <class Number, class Size, class Triangle, class Vector>
TALWEG_KERNEL void solve_factored(Size size, const Triangle& factors, Vector&& b) {
  for (int j = 1; j < size; ++j) {
    Number entry = b[j];
    for (int i = 0; i < j; ++i) entry = entry - factors[packed(i, j)] * b[i];
    b[j] = entry;
  }
  for (int j = 0; j < size; ++j) b[j] = b[j] * factors[packed(j, j)];
  for (int j = size - 1; j > 0; --j) {
    const Number entry = b[j];
    for (int i = 0; i < j; ++i) b[i] = b[i] - factors[packed(i, j)] * entry;
  }
}

/// Overwrites U, above the diagonal of the factors, with its inverse V. Then A⁻¹ = V·D⁻¹·Vᵀ.
template <class Number, class Size, class Triangle>
TALWEG_KERNEL void invert_unit_factor(Size size, Triangle&& factors) {
  for (int j = 1; j < size; ++j) {
    const int column = packed(0, j);
    for (int k = 0; k < j; ++k) {
      const Number entry = -factors[column + k];
      add_column(factors, k, entry, j);
      factors[column + k] = entry;
    }
  }
}

}  // namespace talweg
