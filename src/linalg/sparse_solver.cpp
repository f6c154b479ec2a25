// Solving a sparse system: by L D L' if it is symmetric, by Eigen's supernodal LU if it is not, and
// through a damped augmented system if it is singular.
#include "linalg/sparse_solver.hpp"

#include <Eigen/SparseLU>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "linalg/buckets.hpp"

namespace talweg::linalg {
namespace {

Elimination plan_or_refuse(const Jacobian& symmetric) {
  std::optional<Elimination> plan =
      plan_elimination(symmetric, std::numeric_limits<double>::infinity());
  if (!plan) {
    fail(
        "the equations link their unknowns so widely that the Jacobian's factor would have over {} "
        "entries; least_squares can solve them iteratively",
        most_factor_entries);
  }
  return std::move(*plan);
}

}  // namespace

/// Entries by rows are the transpose by columns, so that is what is factored.
struct SparseSolver::Unsymmetric {
  Eigen::SparseMatrix<double> transpose;
  Eigen::SparseLU<Eigen::SparseMatrix<double>> lu;
};

SparseSolver::SparseSolver(const Jacobian& matrix) : scaled_(matrix) {
  const Buckets by_column(matrix.columns, matrix.row.size(),
                          [&](std::size_t k) { return matrix.column[k]; });
  const std::span<const std::int32_t> order = by_column.all();
  for (std::size_t k = 0; k < order.size(); ++k) {
    if (matrix.row[k] != matrix.column[order[k]] || matrix.column[k] != matrix.row[order[k]])
      return;
  }
  mirrors_.assign(order.begin(), order.end());
}

SparseSolver::~SparseSolver() = default;

bool SparseSolver::factor(const Jacobian& matrix, In rows, In columns) {
  rows_.assign(rows.begin(), rows.end());
  columns_.assign(columns.begin(), columns.end());
  for (std::size_t k = 0; k < matrix.values.size(); ++k)
    scaled_.values[k] = matrix.values[k] * columns[matrix.column[k]] * rows[matrix.row[k]];
  bool symmetric = !mirrors_.empty();
  for (std::size_t k = 0; k < mirrors_.size() && symmetric; ++k) {
    const double value = matrix.values[k];
    symmetric = std::abs(value - matrix.values[mirrors_[k]]) <= 4 * epsilon * std::abs(value);
  }
  kind_ = symmetric ? Kind::symmetric : Kind::unsymmetric;
  if (matrix.rows == matrix.columns &&
      (symmetric ? factor_symmetric(matrix) : factor_unsymmetric())) {
    // A pivot that is only rounding error shows in the solution for a random right side.
    constexpr double most_growth = 1e13;
    Random random(0);
    Vector probe(matrix.rows);
    for (double& value : probe) value = random.uniform(-1, 1);
    solve(Vector(probe), probe);
    if (all_finite(probe) && largest(probe) < most_growth) return true;
  }
  factor_singular();
  return false;
}

bool SparseSolver::factor_symmetric(const Jacobian& matrix) {
  lower_.reset(Jacobian::Form::entries, matrix.rows, matrix.rows);
  matrix.for_each([&](std::size_t i, std::size_t j, double value) {
    if (j <= i) lower_.add(i, j, value);
  });
  if (!symmetric_) symmetric_.emplace(plan_or_refuse(lower_));
  const std::optional<Inertia> inertia = symmetric_->factor(lower_);
  return inertia && inertia->zero == 0;
}

bool SparseSolver::factor_unsymmetric() {
  // A pivot on the diagonal is kept while it is this share of the largest, which saves fill.
  constexpr double threshold = 0.1;
  if (!unsymmetric_) {
    (void)plan_or_refuse(scaled_);
    std::vector<Eigen::Triplet<double>> entries;
    scaled_.for_each([&](int i, int j, double value) { entries.emplace_back(j, i, value); });
    unsymmetric_ = std::make_unique<Unsymmetric>();
    const auto size = static_cast<Eigen::Index>(scaled_.rows);
    unsymmetric_->transpose.resize(size, size);
    unsymmetric_->transpose.setFromTriplets(entries.begin(), entries.end());
    unsymmetric_->lu.setPivotThreshold(threshold);
    unsymmetric_->lu.analyzePattern(unsymmetric_->transpose);
  }
  std::ranges::copy(scaled_.values, unsymmetric_->transpose.valuePtr());
  unsymmetric_->lu.factorize(unsymmetric_->transpose);
  return unsymmetric_->lu.info() == Eigen::Success;
}

// With [d A'; A -d] (x, y) = (0, b), x minimizes |A x - b|² + d²|x|² (Saunders, 1995).
void SparseSolver::factor_singular() {
  constexpr double damping = 1e-7;
  kind_ = Kind::singular;
  const std::size_t size = scaled_.columns + scaled_.rows;
  lower_.reset(Jacobian::Form::entries, size, size);
  for (std::size_t i = 0; i < size; ++i) lower_.add(i, i, i < scaled_.columns ? damping : -damping);
  scaled_.for_each([&](std::size_t i, std::size_t j, double value) {
    lower_.add(scaled_.columns + i, j, value);
  });
  if (!augmented_) augmented_.emplace(plan_or_refuse(lower_));
  if (!augmented_->factor(lower_)) augmented_.reset();
}

void SparseSolver::solve(In right_side, Out x) {
  if (kind_ == Kind::symmetric && symmetric_) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = right_side[i] / rows_[i];
    symmetric_->solve_refined(lower_, x);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] /= columns_[i];
  } else if (kind_ == Kind::unsymmetric) {
    const auto size = static_cast<Eigen::Index>(x.size());
    Eigen::VectorXd::Map(x.data(), size) =
        unsymmetric_->lu.transpose().solve(Eigen::VectorXd::Map(right_side.data(), size));
  } else {
    Vector both(lower_.rows);
    copy(right_side, Out(both).subspan(x.size()));
    if (augmented_) augmented_->solve_refined(lower_, both);
    copy(In(both).first(x.size()), x);
  }
}

}  // namespace talweg::linalg
