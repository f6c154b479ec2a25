// QR factors that are already triangular.
#include "linalg/pivoted_qr.hpp"

#include <Eigen/QR>
#include <algorithm>
#include <cmath>

#include "kernel/triangle.hpp"

namespace talweg::linalg {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The chosen columns of J, scaled and reordered so that the independent ones come first.
struct Pivoted {
  template <class Chosen>
  Pivoted(std::span<const double> factor, Index size, double resolution, Chosen chosen)
      : norms(size) {
    const auto column_of = [&](Index j) {
      return Eigen::Map<const VectorXd>(&factor[triangle_size(j)], std::min(j + 1, size));
    };
    std::vector<Index> kept;
    for (Index j = 0; j < size; ++j) {
      norms[j] = column_of(j).norm();
      if (chosen(j) && norms[j] > 1e-145) kept.push_back(j);
    }
    const auto count = static_cast<Index>(kept.size());
    if (count == 0) return;
    MatrixXd scaled = MatrixXd::Zero(size, count);
    for (Index k = 0; k < count; ++k)
      scaled.col(k).head(kept[k] + 1) = column_of(kept[k]) / norms[kept[k]];
    Eigen::ColPivHouseholderQR<MatrixXd> qr(scaled);
    rank = qr.setThreshold(resolution).rank();
    upper = qr.matrixQR().topRows(rank).triangularView<Eigen::Upper>();
    residual = column_of(size);
    residual.applyOnTheLeft(qr.householderQ().transpose());
    for (Index k = 0; k < count; ++k) order.push_back(kept[qr.colsPermutation().indices()[k]]);
  }

  /// Solves with the leading triangle, and puts the answer back in the parameters' order and units.
  void back_substitute(VectorXd right, double* parameters) const {
    upper.leftCols(rank).triangularView<Eigen::Upper>().solveInPlace(right);
    for (Index k = 0; k < rank; ++k) parameters[order[k]] = right[k] / norms[order[k]];
  }

  VectorXd norms;
  std::vector<Index> order;
  Index rank = 0;
  MatrixXd upper;
  VectorXd residual;
};

}  // namespace

TriangularFactor::TriangularFactor(std::span<const double> triangle, std::size_t size)
    : TriangularFactor(size) {
  for (std::size_t j = 0; j < size_; ++j) {
    for (std::size_t i = 0; i <= j; ++i) (*this)[i][j] = triangle[packed(i, j)];
  }
}

void TriangularFactor::write(std::span<double> triangle) const {
  for (std::size_t j = 0; j < size_; ++j) {
    for (std::size_t i = 0; i <= j; ++i) triangle[packed(i, j)] = (*this)[i][j];
  }
}

void TriangularFactor::add(std::span<double> row) {
  for (std::size_t i = 0; i < size_; ++i) {
    if (row[i] == 0) continue;
    const std::span<double> upper = (*this)[i];
    const double squared = upper[i] * upper[i] + row[i] * row[i];
    const double length =
        std::isnormal(squared) ? std::sqrt(squared) : std::hypot(upper[i], row[i]);
    const double cosine = upper[i] / length;
    const double sine = row[i] / length;
    for (std::size_t j = i; j < size_; ++j) {
      const double above = upper[j];
      upper[j] = cosine * above + sine * row[j];
      row[j] = cosine * row[j] - sine * above;
    }
    row[i] = 0;
  }
}

void TriangularFactor::drop(std::size_t variable) {
  (*this)[variable][variable] = 0;
  add((*this)[variable]);
}

void TriangularFactor::clear() { std::ranges::fill(entries_, 0.0); }

double solve_with_factor(std::span<const double> factor, std::span<const double> penalty,
                         double resolution, std::span<double> step) {
  const Pivoted pivoted(factor, std::ssize(step), resolution,
                        [&](Index j) { return penalty[j] >= 0; });
  std::ranges::fill(step, 0.0);
  if (pivoted.rank == 0) return 1;
  const double weakest = pivoted.upper(pivoted.rank - 1, pivoted.rank - 1);
  const Index rank = pivoted.rank;
  TriangularFactor damped(rank + 1);
  for (Index i = 0; i < rank; ++i) {
    for (Index j = i; j < rank; ++j) damped[i][j] = pivoted.upper(i, j);
    damped[i][rank] = pivoted.residual[i];
  }
  std::vector<double> row(rank + 1);
  for (Index k = 0; k < rank; ++k) {
    const Index j = pivoted.order[k];
    row[k] = std::min(std::sqrt(penalty[j]) / pivoted.norms[j], 1e150);
    damped.add(row);
  }
  for (Index i = rank - 1; i >= 0; --i) {
    double rest = damped[i][rank];
    for (Index j = i + 1; j < rank; ++j) rest += damped[i][j] * row[j];
    row[i] = -rest / damped[i][i];
    step[pivoted.order[i]] = row[i] / pivoted.norms[pivoted.order[i]];
  }
  return weakest * weakest;
}

std::size_t invert_factor(std::span<const double> factor, std::span<const char> held,
                          double resolution, std::vector<double>& inverse,
                          std::vector<double>& null_space) {
  const Index size = std::ssize(held);
  const Pivoted pivoted(factor, size, resolution, [&](Index j) { return held[j] == 0; });
  inverse.resize(size * pivoted.rank);
  for (Index k = 0; k < pivoted.rank; ++k) {
    pivoted.back_substitute(VectorXd::Unit(pivoted.rank, k), &inverse[k * size]);
  }
  for (Index k = pivoted.rank; k < std::ssize(pivoted.order); ++k) {
    VectorXd direction = VectorXd::Zero(size);
    pivoted.back_substitute(-pivoted.upper.col(k), direction.data());
    direction[pivoted.order[k]] = 1 / pivoted.norms[pivoted.order[k]];
    direction /= direction.cwiseProduct(pivoted.norms).norm();
    null_space.insert(null_space.end(), direction.begin(), direction.end());
  }
  return pivoted.rank;
}

}  // namespace talweg::linalg
