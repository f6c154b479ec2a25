// Forming and factoring the normal equations of a sparse Jacobian, a column at a time (Gustavson,
// 1978).
#include "linalg/normal_factor.hpp"

namespace talweg::linalg {

bool NormalFactor::is_dense(std::size_t row) const {
  constexpr std::size_t least_dense = 200;
  const std::size_t count = row_ends_[row + 1] - row_ends_[row];
  return count > least_dense && count * count > sorted_.values.size();
}

void NormalFactor::sort_entries(const Jacobian& jacobian) {
  const std::size_t count = rows_.size();
  const Buckets by_column(jacobian.columns, count, [&](auto k) { return columns_[k]; });
  const std::span<const std::int32_t> order = by_column.all();
  const Buckets by_row(jacobian.rows, count, [&](auto k) { return rows_[order[k]]; });
  sorted_.reset(Jacobian::Form::entries, jacobian.rows, jacobian.columns);
  slots_.resize(count);
  row_ends_.assign(1, 0);
  for (std::size_t i = 0; i < jacobian.rows; ++i) {
    std::int32_t last = -1;
    for (const std::int32_t k : by_row[i]) {
      if (std::exchange(last, columns_[order[k]]) != columns_[order[k]]) sorted_.add(i, last, 0);
      slots_[order[k]] = static_cast<std::int32_t>(sorted_.row.size() - 1);
    }
    row_ends_.push_back(static_cast<std::int32_t>(sorted_.row.size()));
  }
  by_column_ = {jacobian.columns, sorted_.row.size(), [&](auto k) { return sorted_.column[k]; }};
}

void NormalFactor::plan(const Jacobian& jacobian) {
  // For each entry of J, about what a few hundred steps of conjugate gradients take.
  constexpr double operations_per_entry = 2e4;
  constexpr std::size_t most_entries = most_factor_entries / 10;
  rows_ = jacobian.row;
  columns_ = jacobian.column;
  factor_.reset();
  sort_entries(jacobian);
  dense_rows_.clear();
  for (std::size_t i = 0; i < jacobian.rows; ++i) {
    if (is_dense(i)) dense_rows_.push_back(static_cast<std::int32_t>(i));
  }
  const std::size_t size = jacobian.columns + dense_rows_.size();
  matrix_.reset(Jacobian::Form::entries, size, size);
  std::vector<std::size_t> seen_by(size, size);
  for (std::size_t j = 0; j < jacobian.columns; ++j) {
    matrix_.add(j, j, 0);
    for (const std::int32_t first : by_column_[j]) {
      const std::int32_t row = sorted_.row[first];
      const std::int32_t end = is_dense(row) ? 0 : row_ends_[row + 1];
      for (std::int32_t k = first + 1; k < end; ++k) {
        if (std::exchange(seen_by[sorted_.column[k]], j) != j) matrix_.add(sorted_.column[k], j, 0);
      }
    }
    if (matrix_.row.size() > most_entries) return;
  }
  for (std::size_t border = jacobian.columns; const std::int32_t row : dense_rows_) {
    for (std::int32_t k = row_ends_[row]; k < row_ends_[row + 1]; ++k)
      matrix_.add(border, sorted_.column[k], 0);
    matrix_.add(border, border, 0);
    ++border;
  }
  const double allowed = operations_per_entry * static_cast<double>(rows_.size() + size);
  if (auto elimination = plan_elimination(matrix_, allowed))
    factor_.emplace(std::move(*elimination));
}

bool NormalFactor::form(const Jacobian& jacobian, In weights) {
  if (jacobian.form != Jacobian::Form::entries) return false;
  if (jacobian.row != rows_ || jacobian.column != columns_) plan(jacobian);
  if (!factor_) return false;
  std::ranges::fill(sorted_.values, 0);
  for (std::size_t k = 0; k < slots_.size(); ++k)
    sorted_.values[slots_[k]] += jacobian.values[k] * weights[rows_[k]];
  unshifted_.resize(matrix_.values.size());
  work_.assign(matrix_.rows, 0);
  const double* values = sorted_.values.data();
  const std::int32_t* columns = sorted_.column.data();
  double* sums = work_.data();
  std::size_t next = 0;
  for (std::int32_t j = 0; std::cmp_less(j, jacobian.columns); ++j) {
    for (const std::int32_t first : by_column_[j]) {
      const std::int32_t row = sorted_.row[first];
      const std::int32_t end = is_dense(row) ? 0 : row_ends_[row + 1];
      const double own = values[first];
      for (std::int32_t k = first; k < end; ++k) sums[columns[k]] += own * values[k];
    }
    for (; next < unshifted_.size() && matrix_.column[next] == j &&
           std::cmp_less(matrix_.row[next], jacobian.columns);
         ++next)
      unshifted_[next] = std::exchange(sums[matrix_.row[next]], 0);
  }
  for (const std::int32_t row : dense_rows_) {
    for (std::int32_t k = row_ends_[row]; k < row_ends_[row + 1]; ++k)
      unshifted_[next++] = values[k];
    unshifted_[next++] = -1;
  }
  return true;
}

bool NormalFactor::factor(In shifts) {
  const auto shift = [&](std::size_t i) { return i < shifts.size() ? shifts[i] : 0; };
  for (std::size_t k = 0; k < unshifted_.size(); ++k) {
    const std::size_t i = matrix_.row[k];
    const std::size_t j = matrix_.column[k];
    const bool held = shift(i) < 0 || shift(j) < 0;
    matrix_.values[k] = held ? 0 : i == j ? unshifted_[k] + shift(i) : unshifted_[k];
  }
  const std::optional<Inertia> inertia = factor_ ? factor_->factor(matrix_) : std::nullopt;
  return inertia && inertia->negative == dense_rows_.size();
}

void NormalFactor::solve(In right_side, Out solution) {
  std::ranges::fill(work_, 0);
  copy(right_side, work_);
  if (factor_) factor_->solve(work_);
  copy(In(work_).first(solution.size()), solution);
}

}  // namespace talweg::linalg
