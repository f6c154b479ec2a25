// Small dense matrices. Cholesky's method here is as fast as Eigen's on a full matrix, and many
// times faster on a banded one; the eigenvalues and QR are Eigen's.
#include "linalg/dense.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <array>
#include <bit>
#include <cassert>
#include <cstdint>

namespace talweg::linalg {
namespace {

// A matrix stored by rows is its own transpose stored by columns.
Eigen::MatrixXd transpose_of(const Matrix& a) {
  return Eigen::Map<const Eigen::MatrixXd>(a.values.data(), a.columns, a.rows);
}

Matrix columns_as_rows(const Eigen::MatrixXd& a) {
  Matrix rows(a.cols(), a.rows());
  std::copy_n(a.data(), a.size(), rows.values.begin());
  return rows;
}

std::size_t leading_zeros(In values) {
  constexpr std::size_t run = 8;  // Tested at once, by their bits but for the sign.
  std::size_t count = 0;
  for (std::uint64_t bits = 0; count + run <= values.size(); count += run) {
    for (std::size_t k = 0; k < run; ++k) bits |= std::bit_cast<std::uint64_t>(values[count + k]);
    if (bits << 1 != 0) break;
  }
  while (count < values.size() && values[count] == 0) ++count;
  return count;
}

// The product of two rows, over the entries from `begin` up to `end`.
double dot_between(In a, In b, std::size_t begin, std::size_t end) {
  return dot(a.subspan(begin, end - begin), b.subspan(begin, end - begin));
}

}  // namespace

Matrix Matrix::identity(std::size_t size) {
  Matrix unit(size, size);
  for (std::size_t i = 0; i < size; ++i) unit(i, i) = 1;
  return unit;
}

void Matrix::times(In x, Out out) const {
  if (columns >= short_vector)
    return vector_kernels().times(values.data(), rows, columns, x.data(), out.data());
  for (std::size_t i = 0; i < rows; ++i) out[i] = dot((*this)[i], x);
}

void Matrix::add_rows(In weights, Out out) const {
  for (std::size_t i = 0; i < rows; ++i) {
    if (weights[i] != 0) move_along(out, weights[i], (*this)[i], out);
  }
}

void Matrix::add_outer(double weight, In u, In v) {
  for (std::size_t i = 0; i < rows; ++i) {
    if (u[i] != 0) move_along((*this)[i], weight * u[i], v, (*this)[i]);
  }
}

void Matrix::symmetrize() {
  Matrix& a = *this;
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < i; ++j) a(i, j) = a(j, i) = (a(i, j) + a(j, i)) / 2;
  }
}

Matrix product(const Matrix& a, const Matrix& b) {
  assert(a.columns == b.rows || a.rows == 0);
  Matrix result(a.rows, b.columns);
  for (std::size_t i = 0; i < a.rows; ++i) b.add_rows(a[i], result[i]);
  return result;
}

Matrix restricted(const Matrix& a, const Matrix& basis) {
  const Matrix half = product(basis, a);
  Matrix result(basis.rows, basis.rows);
  for (std::size_t j = 0; j < basis.rows; ++j) {
    const std::size_t begin = leading_zeros(basis[j]);
    std::size_t end = basis.columns;
    while (end > begin && basis(j, end - 1) == 0) --end;
    for (std::size_t i = j; i < basis.rows; ++i) {
      result(i, j) = result(j, i) = dot_between(half[i], basis[j], begin, end);
    }
  }
  return result;
}

// The zeros that a row begins with stay zero, so a banded matrix costs little. Rows are taken four
// at a time, since the entries of one row must wait for each other.
bool factor_cholesky(Matrix& a, double least_pivot) {
  assert(a.rows == a.columns);
  constexpr std::size_t together = 4;
  std::array<std::size_t, together> begins{};
  for (std::size_t top = 0; top < a.rows; top += together) {
    const std::size_t end = std::min(top + together, a.rows);
    std::size_t first = top;
    for (std::size_t i = top; i < end; ++i) {
      begins[i - top] = leading_zeros(a[i].first(i));
      first = std::min(first, begins[i - top]);
    }
    for (std::size_t j = first; j < end; ++j) {
      if (j >= top) {
        const double pivot = a(j, j) - dot_between(a[j], a[j], begins[j - top], j);
        if (!(pivot > least_pivot * a(j, j) && pivot > 0)) return false;
        a(j, j) = std::sqrt(pivot);
      }
      for (std::size_t i = std::max(top, j + 1); i < end; ++i) {
        if (j < begins[i - top]) continue;
        a(i, j) = (a(i, j) - dot_between(a[i], a[j], begins[i - top], j)) / a(j, j);
      }
    }
  }
  return true;
}

void solve_lower(const Matrix& factor, Out x) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = (x[i] - dot(factor[i].first(i), x.first(i))) / factor(i, i);
  }
}

void solve_upper(const Matrix& factor, Out x) {
  for (std::size_t i = x.size(); i-- > 0;) {
    if (x[i] == 0) continue;
    x[i] /= factor(i, i);
    move_along(x.first(i), -x[i], factor[i].first(i), x.first(i));
  }
}

Spectrum spectrum_of(const Matrix& symmetric) {
  if (symmetric.rows == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(transpose_of(symmetric));
  const double* values = solver.eigenvalues().data();
  return {Vector(values, values + symmetric.rows), columns_as_rows(solver.eigenvectors())};
}

// With A' P = Q R, the rows of Q' beyond the rank span the null space, and the independent
// equations are solved by Q inverse(R').
RowSpace row_space_of(const Matrix& a, double cutoff) {
  const std::size_t size = a.columns;
  if (a.rows == 0 || size == 0) return {Matrix::identity(size), Matrix(a.rows, size)};
  Eigen::ColPivHouseholderQR<Eigen::MatrixXd> qr(transpose_of(a));
  qr.setThreshold(cutoff);
  const std::size_t rank = qr.rank();
  const Matrix q = columns_as_rows(qr.householderQ());
  const Matrix r_transposed = columns_as_rows(qr.matrixQR());

  RowSpace space{Matrix(size - rank, size), Matrix(a.rows, size)};
  copy(In(q.values).subspan(rank * size), space.null.values);
  Vector weights(size);
  for (std::size_t k = 0; k < rank; ++k) {
    std::ranges::fill(weights, 0);
    weights[k] = 1;
    solve_lower(r_transposed, Out(weights).first(rank));
    q.add_rows(weights, space.inverse[qr.colsPermutation().indices()[k]]);
  }
  return space;
}

}  // namespace talweg::linalg
