// Scaling and factoring the Jacobian of a system of equations.
#include "solve/roots/newton_system.hpp"

#include "core/fail.hpp"

namespace talweg::descent {
namespace {

// A Jacobian from a callback is stored whole, however few of its entries count.
template <class Visit>
void for_each_nonzero(const Jacobian& jacobian, const Visit& visit) {
  jacobian.for_each([&](std::size_t j, std::size_t i, double slope) {
    if (slope != 0) visit(j, i, slope);
  });
}

}  // namespace

void NewtonSystem::find_scales(const Jacobian& jacobian, Out lengths) {
  columns_.resize(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) columns_[i] = box_.fixes(i) ? 0 : lengths[i];
  rows_.assign(jacobian.rows, 0);
  for_each_nonzero(jacobian, [&](std::size_t j, std::size_t i, double slope) {
    rows_[j] = std::max(rows_[j], std::abs(slope * columns_[i]));
  });
  for (double& factor : rows_) factor = factor > least_divisor ? 1 / factor : 1;
  work_.assign(lengths.size(), 0);
  for_each_nonzero(jacobian, [&](std::size_t j, std::size_t i, double slope) {
    work_[i] = std::max(work_[i], std::abs(slope * columns_[i] * rows_[j]));
  });
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    if (work_[i] >= least_divisor && work_[i] <= thresholds_.small_column)
      columns_[i] = lengths[i] /= work_[i];
  }
}

bool NewtonSystem::factor(Jacobian& jacobian, Out lengths) {
  const bool sparse = jacobian.form == Jacobian::Form::entries && lengths.size() > dense_variables;
  if (!sparse && lengths.size() > most_dense_unknowns) {
    fail("there are {} unknowns; the limit is {} unless most of the Jacobian is zero",
         lengths.size(), most_dense_unknowns);
  }
  if (!all_finite(jacobian.values)) zero_if_not_finite(jacobian.values);
  find_scales(jacobian, lengths);
  if (sparse) {
    if (!sparse_) sparse_.emplace(jacobian);
    return sparse_->factor(jacobian, rows_, columns_);
  }
  matrix_.reset(jacobian.rows, jacobian.columns);
  for_each_nonzero(jacobian, [&](std::size_t j, std::size_t i, double slope) {
    matrix_(j, i) += slope * columns_[i] * rows_[j];
  });
  regular_ = lu_.factor(matrix_, thresholds_.least_pivot);
  if (!regular_) inverse_ = row_space_of(matrix_, thresholds_.rank_cutoff).inverse;
  return regular_;
}

void NewtonSystem::solve(In residuals, Out step) {
  work_.resize(residuals.size());
  for (std::size_t j = 0; j < residuals.size(); ++j) work_[j] = -rows_[j] * residuals[j];
  if (sparse_) {
    sparse_->solve(work_, step);
  } else if (regular_) {
    copy(work_, step);
    lu_.solve(step);
  } else {
    std::ranges::fill(step, 0);
    inverse_.add_rows(work_, step);
  }
  for (std::size_t i = 0; i < step.size(); ++i) step[i] *= columns_[i];
}

Vector rounding_errors(const Jacobian& jacobian, In x) {
  Vector errors(jacobian.rows);
  for_each_nonzero(jacobian, [&](std::size_t j, std::size_t i, double slope) {
    if (std::isfinite(slope)) errors[j] += epsilon * std::abs(slope * x[i]);
  });
  return errors;
}

}  // namespace talweg::descent
