// Solving with, and judging rank from, the QR factor of [J r].
#include "solve/squares/pivoted_qr.hpp"

#include <Eigen/Jacobi>
#include <Eigen/QR>
#include <algorithm>

#include "kernel/triangle.hpp"

namespace talweg::squares {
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

// Rotates the row weight·e[k] into the triangle.
void add_damping_row(Pivoted& pivoted, Index k, double weight) {
  VectorXd row = VectorXd::Zero(pivoted.rank + 1);
  row[k] = weight;
  for (Index i = k; i < pivoted.rank; ++i) {
    Eigen::JacobiRotation<double> rotation;
    rotation.makeGivens(pivoted.upper(i, i), row[i]);
    const auto rotate = [&](double& above, double& below) {
      const double first = above;
      above = rotation.c() * first - rotation.s() * below;
      below = rotation.s() * first + rotation.c() * below;
    };
    for (Index j = i; j < pivoted.rank; ++j) rotate(pivoted.upper(i, j), row[j]);
    rotate(pivoted.residual[i], row[pivoted.rank]);
  }
}

}  // namespace

double solve_with_factor(std::span<const double> factor, std::span<const double> penalty,
                         double resolution, std::span<double> step) {
  Pivoted pivoted(factor, std::ssize(step), resolution, [&](Index j) { return penalty[j] >= 0; });
  std::ranges::fill(step, 0.0);
  if (pivoted.rank == 0) return 1;
  const double weakest = pivoted.upper(pivoted.rank - 1, pivoted.rank - 1);
  for (Index k = 0; k < pivoted.rank; ++k) {
    const Index j = pivoted.order[k];
    if (penalty[j] > 0)
      add_damping_row(pivoted, k, std::min(std::sqrt(penalty[j]) / pivoted.norms[j], 1e150));
  }
  pivoted.back_substitute(-pivoted.residual.head(pivoted.rank), step.data());
  return weakest * weakest;
}

void whiten_factor(std::span<const double> factor, std::span<const char> dead, double resolution,
                   Determination& found) {
  const Index size = std::ssize(dead);
  const Pivoted pivoted(factor, size, resolution, [&](Index j) { return dead[j] == 0; });
  found.rank = pivoted.rank;
  found.whitening.resize(size * pivoted.rank);
  for (Index k = 0; k < pivoted.rank; ++k) {
    pivoted.back_substitute(VectorXd::Unit(pivoted.rank, k), &found.whitening[k * size]);
  }
  for (Index k = pivoted.rank; k < std::ssize(pivoted.order); ++k) {
    VectorXd direction = VectorXd::Zero(size);
    pivoted.back_substitute(-pivoted.upper.col(k), direction.data());
    direction[pivoted.order[k]] = 1 / pivoted.norms[pivoted.order[k]];
    direction /= direction.cwiseProduct(pivoted.norms).norm();
    found.null_directions.insert(found.null_directions.end(), direction.begin(), direction.end());
  }
}

}  // namespace talweg::squares
