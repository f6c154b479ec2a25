// Scaling a task, and assembling and factoring its KKT matrix.
#include "solve/task/kkt.hpp"

namespace talweg::descent {
namespace {

// Brings a function's largest slope down to 100, as Wächter and Biegler do. One whose slopes and
// `size` are all small is brought up to 1, so that its units do not set the accuracy.
double scale_for(double slope, double size) {
  constexpr double steepest = 100;
  constexpr double widest_range = 1e30;
  size = std::max(size, slope);
  const double scale = slope > steepest ? steepest / slope : size > 0 && size < 1 ? 1 / size : 1;
  return std::exp2(std::round(std::log2(std::clamp(scale, 1 / widest_range, widest_range))));
}

}  // namespace

Kkt::Kkt(const Task& task, std::size_t variables)
    : task_(task), variables_(variables), scales_(task.limits.size(), 1) {
  for (std::size_t i = 0; i < variables; ++i) limits_.push_back(task.box[i]);
  limits_.insert(limits_.end(), task.limits.begin(), task.limits.end());
}

std::unique_ptr<Kkt> Kkt::of(const Task& task, In start) {
  constexpr double most_operations = 2e11;  // Some seconds for each iteration.
  if (!task.structure.exact_gradient || !task.structure.exact_hessian) return nullptr;
  std::unique_ptr<Kkt> kkt(new Kkt(task, start.size()));
  kkt->linearize(start);
  if (kkt->constraints.slopes.form == Jacobian::Form::products || !kkt->find_hessians())
    return nullptr;
  Jacobian& matrix = kkt->matrix_;
  matrix.reset(Jacobian::Form::entries, kkt->size(), kkt->size());
  for (std::size_t i = 0; i < kkt->size(); ++i) matrix.add(i, i, 0);
  kkt->hessian.for_each([&](std::size_t i, std::size_t j, double) { matrix.add(i, j, 0); });
  kkt->constraints.slopes.for_each(
      [&](std::size_t j, std::size_t i, double) { matrix.add(start.size() + j, i, 0); });
  std::optional<Elimination> plan = plan_elimination(matrix, most_operations);
  if (!plan) return nullptr;
  kkt->factor_.emplace(std::move(*plan));
  kkt->pin_at_bounds();
  kkt->choose_scales();
  return kkt;
}

// The objective's entries come first, and have their values. Those of the constraints are zero.
bool Kkt::find_hessians() {
  constexpr std::size_t most_dense = 2000;
  const Vector none(scales_.size());
  dense_ = !task_.objective.sparse_hessian(point_.x, hessian) ||
           (task_.constrained() && !task_.constraints->sparse_hessian(point_.x, none, part_));
  if (!dense_) {
    part_.for_each([&](std::size_t i, std::size_t j, double) { hessian.add(i, j, 0); });
    return true;
  }
  // Without constraints, products with such a Hessian serve better.
  if (variables_ > (task_.constrained() ? most_dense : dense_variables)) return false;
  hessian.reset(Jacobian::Form::entries, variables_, variables_);
  for (std::size_t i = 0; i < variables_; ++i) {
    for (std::size_t j = 0; j <= i; ++j) hessian.add(i, j, 0);
  }
  set_hessian(1, none);
  return true;
}

// An equality that holds one variable on its bound, as an initial condition may, leaves no
// interior. So the variable is fixed there instead.
void Kkt::pin_at_bounds() {
  const Jacobian& slopes = constraints.slopes;
  std::vector<int> counts(scales_.size());
  for (const std::int32_t j : slopes.row) ++counts[j];
  Vector x = point_.x;
  for (std::size_t k = 0; k < slopes.row.size(); ++k) {
    const std::size_t j = slopes.row[k];
    const std::size_t i = slopes.column[k];
    if (counts[j] > 1 || !is_fixed(variables_ + j)) continue;
    const double move = (limits_[variables_ + j].lower - constraints.values[j]) / slopes.values[k];
    for (const double bound : {limits_[i].lower, limits_[i].upper}) {
      const double miss = std::abs(point_.x[i] + move - bound);
      if (!(miss < infinity && miss <= rounding_in(std::abs(point_.x[i]) + std::abs(bound))))
        continue;
      x[i] = bound;
      pins_.push_back(k);
      break;
    }
  }
  if (pins_.empty()) return;
  Vector found(scales_.size());
  values(x, found);
  std::erase_if(pins_, [&](std::size_t k) {
    const std::size_t i = slopes.column[k];
    Interval& limits = limits_[variables_ + slopes.row[k]];
    const double miss = std::abs(found[slopes.row[k]] - limits.lower);
    if (!(miss <= rounding_in(slopes.values[k] * x[i]))) return true;
    limits = {};
    limits_[i] = {x[i], x[i]};
    return false;
  });
}

void Kkt::choose_scales() {
  zero_if_not_finite(hessian.values);
  double slope = 0;
  for (const double part : gradient) {
    if (std::abs(part) < huge_slope) slope = std::max(slope, std::abs(part));
  }
  objective_scale_ = scale_for(slope, largest(hessian.values));
  Vector slopes(scales_.size());
  constraints.slopes.for_each([&](std::size_t j, std::size_t, double entry) {
    slopes[j] = std::max(slopes[j], std::abs(entry));
  });
  for (std::size_t j = 0; j < scales_.size(); ++j) {
    Interval& limits = limits_[variables_ + j];
    const double gap = std::min(std::abs(constraints.values[j] - limits.lower),
                                std::abs(constraints.values[j] - limits.upper));
    scales_[j] = scale_for(slopes[j], gap);
    limits = {limits.lower * scales_[j], limits.upper * scales_[j]};
  }
  point_.x.clear();
}

double Kkt::values(In x, Out constraints) const {
  if (task_.constrained()) task_.constraints->values(x, constraints);
  for (std::size_t j = 0; j < scales_.size(); ++j) constraints[j] *= scales_[j];
  return objective_scale_ * task_.objective.value(x);
}

bool Kkt::linearize(In x) {
  if (std::ranges::equal(x, point_.x)) return usable_;
  point_.x.assign(x.begin(), x.end());
  usable_ = task_.evaluate(point_);
  usable_ = constraints.update(task_, x) && usable_;
  value = objective_scale_ * point_.value;
  gradient = point_.gradient;
  multiply(gradient, objective_scale_);
  for (std::size_t j = 0; j < scales_.size(); ++j) constraints.values[j] *= scales_[j];
  double* next = constraints.slopes.values.data();
  constraints.slopes.for_each([&](std::size_t j, std::size_t, double) { *next++ *= scales_[j]; });
  return usable_;
}

Point Kkt::point_with(In multipliers) const {
  Point point = point_;
  point.violation = violation(resolved_lengths(point.x, point.x));
  point.multipliers.assign(multipliers.begin(), multipliers.end());
  Vector unbalanced(pins_.empty() ? 0 : variables_);
  if (!pins_.empty()) lagrangian_gradient(1, multipliers, unbalanced);
  const Jacobian& slopes = constraints.slopes;
  for (const std::size_t k : pins_)
    point.multipliers[slopes.row[k]] -=
        std::exchange(unbalanced[slopes.column[k]], 0) / slopes.values[k];
  for (std::size_t j = 0; j < multipliers.size(); ++j)
    point.multipliers[j] *= scales_[j] / objective_scale_;
  return point;
}

Vector Kkt::scaled_multipliers(In multipliers) const {
  Vector scaled(scales_.size());
  for (std::size_t j = 0; j < multipliers.size(); ++j)
    scaled[j] = multipliers[j] * objective_scale_ / scales_[j];
  return scaled;
}

void Kkt::lagrangian_gradient(double weight, In multipliers, Out out) const {
  constraints.slopes.transposed_times(multipliers, out);
  move_along(out, weight, gradient, out);
}

void Kkt::set_hessian(double weight, In multipliers) {
  Vector weights(scales_.size());
  for (std::size_t j = 0; j < weights.size(); ++j) weights[j] = multipliers[j] * scales_[j];
  weight *= objective_scale_;
  std::ranges::fill(hessian.values, 0);
  if (dense_) {
    Matrix whole(variables_, variables_);
    if (weight != 0) task_.objective.hessian(point_.x, whole);
    multiply(whole.values, weight);
    if (largest(weights) > 0) task_.constraints->add_hessian(point_.x, weights, whole);
    for (std::size_t k = 0; k < hessian.values.size(); ++k)
      hessian.values[k] = whole(hessian.row[k], hessian.column[k]);
  } else {
    const Out all = hessian.values;
    if (weight != 0 && task_.objective.sparse_hessian(point_.x, part_))
      move_along(all.first(part_.values.size()), weight, part_.values, all);
    if (largest(weights) > 0 && task_.constraints->sparse_hessian(point_.x, weights, part_))
      copy(part_.values, all.last(part_.values.size()));
  }
  if (!all_finite(hessian.values)) zero_if_not_finite(hessian.values);
}

Kkt::Factor Kkt::factor(In diagonal) {
  const Out entries = matrix_.values;
  copy(hessian.values, entries.subspan(size()));
  copy(constraints.slopes.values, entries.last(constraints.slopes.values.size()));
  left_out_.resize(size());
  for (std::size_t i = 0; i < size(); ++i) {
    left_out_[i] = static_cast<char>(diagonal[i] == infinity);
    entries[i] = (left_out_[i] != 0 ? 1 : diagonal[i]) * (i < variables_ ? 1 : -1);
  }
  if (std::ranges::count(left_out_, 1) > 0) {
    for (std::size_t k = size(); k < entries.size(); ++k) {
      if (left_out_[matrix_.row[k]] != 0 || left_out_[matrix_.column[k]] != 0) entries[k] = 0;
    }
  }
  const std::optional<Inertia> inertia = factor_ ? factor_->factor(matrix_) : std::nullopt;
  if (inertia && inertia->negative > scales_.size()) return Factor::indefinite;
  return inertia && inertia->zero == 0 && inertia->negative == scales_.size() ? Factor::convex
                                                                              : Factor::singular;
}

bool Kkt::solve(Out right_side, double enough) {
  constexpr double accurate = 1e-10;
  constexpr double usable = 1e-6;
  for (std::size_t i = 0; i < size(); ++i) right_side[i] = left_out_[i] != 0 ? 0 : right_side[i];
  right_side_.assign(right_side.begin(), right_side.end());
  while (factor_) {
    const double error = factor_->solve_refined(matrix_, right_side, enough);
    if (error <= accurate || !factor_->raise_threshold()) return error <= usable;
    if (!factor_->factor(matrix_)) break;
    copy(right_side_, right_side);
  }
  return false;
}

}  // namespace talweg::descent
