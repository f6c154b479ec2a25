// The constraints' values and slopes at one point.
#include "solve/task/linearization.hpp"

#include "core/random.hpp"

namespace talweg::descent {

bool Linearization::update(const Task& task, In x) {
  values.resize(task.limits.size());
  if (values.empty()) {
    slopes.reset(Jacobian::Form::entries, 0, x.size());
    return true;
  }
  task.constraints->jacobian(x, values, slopes);
  if (!all_finite(slopes.values)) zero_if_not_finite(slopes.values);
  return all_finite(values);
}

Vector Linearization::sizes(In lengths) const {
  Vector sums(values.size());
  if (slopes.form == Jacobian::Form::products) {
    // With random signs, the terms seldom cancel.
    Random random(0);
    Vector direction(lengths.begin(), lengths.end());
    for (double& part : direction) part *= random.normal();
    slopes.times(direction, sums);
    for (double& sum : sums) sum = std::abs(sum);
  }
  slopes.for_each(
      [&](std::size_t j, std::size_t i, double slope) { sums[j] += std::abs(slope * lengths[i]); });
  return sums;
}

bool DenseLinearization::update(const Task& task, In x) {
  const bool finite = Linearization::update(task, x);
  jacobian.reset(values.size(), x.size());
  slopes.for_each([&](std::size_t j, std::size_t i, double slope) { jacobian(j, i) += slope; });
  return finite;
}

double DenseLinearization::size(std::size_t j, In lengths) const {
  double sum = 0;
  for (std::size_t i = 0; i < lengths.size(); ++i) sum += std::abs(jacobian(j, i) * lengths[i]);
  return sum;
}

double Linearization::violation(std::span<const Interval> limits, In lengths) const {
  const Vector terms = sizes(lengths);
  double most = 0;
  for (std::size_t j = 0; j < values.size(); ++j) {
    if (!std::isfinite(values[j])) return infinity;
    const double breach = std::abs(excess(values[j], limits[j]));
    if (breach <= 4 * epsilon * std::abs(values[j])) continue;
    most = std::max(most, breach / (terms[j] + breach));
  }
  return most;
}

double DenseLinearization::leverage(std::size_t i, In x, std::span<const Interval> limits) const {
  double least = infinity;
  for (std::size_t j = 0; j < values.size(); ++j) {
    if (jacobian(j, i) == 0) continue;
    const double terms = size(j, x) + std::abs(excess(values[j], limits[j]));
    const double own = std::abs(jacobian(j, i));
    if (terms > 2 * own * std::abs(x[i])) least = std::min(least, terms / own);
  }
  return least < infinity ? least : 0;
}

LinearLimits DenseLinearization::on_steps(const Task& task, In x, In lengths, Vector& norms) const {
  const std::size_t count = values.size() + (task.box.open() ? 0 : x.size());
  LinearLimits steps{Matrix(count, x.size()), std::vector<Interval>(count)};
  norms.resize(count);
  for (std::size_t j = 0; j < count; ++j) {
    const bool bound = j >= values.size();
    const std::size_t variable = j - values.size();
    for (std::size_t i = 0; i < x.size(); ++i) {
      steps.rows(j, i) = lengths[i] * (bound ? static_cast<double>(i == variable) : jacobian(j, i));
    }
    norms[j] = magnitude(norm(steps.rows[j]));
    multiply(steps.rows[j], 1 / norms[j]);
    const double value = bound ? x[variable] : values[j];
    const Interval limits = bound ? task.box[variable] : task.limits[j];
    steps.limits[j] = {(limits.lower - value) / norms[j], (limits.upper - value) / norms[j]};
  }
  return steps;
}

Vector resolved_lengths(In lengths, In x) {
  constexpr double least_share = 1e-4;
  const double least = least_share * norm(x) / std::sqrt(static_cast<double>(x.size()));
  Vector resolved(lengths.size());
  for (std::size_t i = 0; i < resolved.size(); ++i)
    resolved[i] = std::max(std::abs(lengths[i]), least);
  return resolved;
}

double violation_at(const Task& task, In x) {
  if (!task.constrained()) return 0;
  Linearization constraints;
  constraints.update(task, x);
  if (x.size() <= dense_variables && task.kkt == nullptr)
    return constraints.violation(task.limits, x);
  return constraints.violation(task.limits, resolved_lengths(x, x));
}

void select_scaled(const Matrix& matrix, const Indices& chosen, In units, Matrix& part) {
  const std::size_t size = chosen.size();
  if (part.rows != size) part.reset(size, size);
  for (std::size_t i = 0; i < size; ++i) {
    const double unit = units[i];
    const In row = matrix[chosen[i]];
    const Out scaled = part[i];
    if (size == row.size()) {  // This loop the compiler can vectorize.
      for (std::size_t j = 0; j < size; ++j) scaled[j] = row[j] * unit * units[j];
    } else {
      for (std::size_t j = 0; j < size; ++j) scaled[j] = row[chosen[j]] * unit * units[j];
    }
  }
}

Matrix lagrangian_hessian(const Task& task, In x, In multipliers) {
  Matrix hessian(x.size(), x.size());
  task.objective.hessian(x, hessian);
  if (largest(multipliers) > 0) task.constraints->add_hessian(x, multipliers, hessian);
  if (!all_finite(hessian.values)) zero_if_not_finite(hessian.values);
  return hessian;
}

}  // namespace talweg::descent
