// Forming and factoring the normal equations of a sparse Jacobian, a column at a time (Gustavson,
// 1978).
#include "linalg/normal_factor.hpp"

namespace talweg::linalg {

bool NormalFactor::has_places_of(const Jacobian& jacobian) const {
  const auto same = [&](const auto& given, const auto& distinct) {
    return std::ranges::equal(given, pattern_.numbers, {}, {}, [&](auto k) { return distinct[k]; });
  };
  return same(jacobian.row, pattern_.rows) && same(jacobian.column, pattern_.columns);
}

void NormalFactor::plan(const Jacobian& jacobian) {
  // For each entry of J, about what a few hundred steps of conjugate gradients take.
  constexpr double operations_per_entry = 2e4;
  constexpr std::size_t most_entries = most_factor_entries / 10;
  constexpr std::size_t least_dense = 200;
  factor_.reset();
  pattern_ = pattern_of(jacobian.row, jacobian.column);
  const auto& [rows, columns, numbers] = pattern_;
  by_column_ = {jacobian.columns, rows.size(), [&](auto k) { return pattern_.columns[k]; }};
  row_ends_.assign(jacobian.rows, 0);
  dense_rows_.clear();
  for (std::size_t first = 0, end = 1; end <= rows.size(); ++end) {
    if (end < rows.size() && rows[end] == rows[first]) continue;
    if (end - first > least_dense && (end - first) * (end - first) > rows.size()) {
      dense_rows_.emplace_back(first, end);
    } else {
      row_ends_[rows[first]] = static_cast<std::int32_t>(end);
    }
    first = end;
  }
  const std::size_t size = jacobian.columns + dense_rows_.size();
  matrix_.reset(Jacobian::Form::entries, size, size);
  // Room that is not used costs nothing, and growing would copy the entries.
  matrix_.row.reserve(2 * rows.size());
  matrix_.column.reserve(2 * rows.size());
  const auto add = [&](std::size_t i, std::size_t j) {
    matrix_.row.push_back(static_cast<std::int32_t>(i));
    matrix_.column.push_back(static_cast<std::int32_t>(j));
  };
  std::vector<std::size_t> seen_by(size, size);
  for (std::size_t j = 0; j < jacobian.columns; ++j) {
    add(j, j);
    for (const std::int32_t first : by_column_[j]) {
      for (std::int32_t k = first + 1, end = row_ends_[rows[first]]; k < end; ++k) {
        if (std::exchange(seen_by[columns[k]], j) != j) add(columns[k], j);
      }
    }
    if (matrix_.row.size() > most_entries) return;
  }
  for (std::size_t border = jacobian.columns; const auto& [first, end] : dense_rows_) {
    for (std::size_t k = first; k < end; ++k) add(border, columns[k]);
    add(border, border);
    ++border;
  }
  matrix_.values.resize(matrix_.row.size());
  const double allowed = operations_per_entry * static_cast<double>(numbers.size() + size);
  if (auto elimination = plan_elimination(matrix_, allowed))
    factor_.emplace(std::move(*elimination));
}

bool NormalFactor::form(const Jacobian& jacobian, In weights) {
  if (jacobian.form != Jacobian::Form::entries) return false;
  if (!has_places_of(jacobian)) plan(jacobian);
  if (!factor_) return false;
  const auto& [rows, columns, numbers] = pattern_;
  weighted_.assign(rows.size(), 0);
  for (std::size_t k = 0; k < numbers.size(); ++k)
    weighted_[numbers[k]] += jacobian.values[k] * weights[jacobian.row[k]];
  unshifted_.resize(matrix_.values.size());
  work_.assign(matrix_.rows, 0);
  std::size_t next = 0;
  for (std::int32_t j = 0; std::cmp_less(j, jacobian.columns); ++j) {
    for (const std::int32_t first : by_column_[j]) {
      const double own = weighted_[first];
      for (std::int32_t k = first, end = row_ends_[rows[first]]; k < end; ++k)
        work_[columns[k]] += own * weighted_[k];
    }
    for (; next < unshifted_.size() && matrix_.column[next] == j &&
           std::cmp_less(matrix_.row[next], jacobian.columns);
         ++next)
      unshifted_[next] = std::exchange(work_[matrix_.row[next]], 0);
  }
  for (const auto& [first, end] : dense_rows_) {
    for (std::size_t k = first; k < end; ++k) unshifted_[next++] = weighted_[k];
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
    if (i == j) work_[i] = matrix_.values[k] > 0 ? 1 / std::sqrt(matrix_.values[k]) : 1;
  }
  // A definite matrix is equilibrated by its diagonal.
  const In scales = dense_rows_.empty() ? work_ : In();
  const std::optional<Inertia> inertia = factor_ ? factor_->factor(matrix_, scales) : std::nullopt;
  return inertia && inertia->negative == dense_rows_.size();
}

void NormalFactor::solve(In right_side, Out solution) {
  std::ranges::fill(work_, 0);
  copy(right_side, work_);
  if (factor_) factor_->solve(work_);
  copy(In(work_).first(solution.size()), solution);
}

}  // namespace talweg::linalg
