// The face of the feasible set that a point rests on.
#include "solve/optimality/face.hpp"

namespace talweg::descent {
namespace {

// A breach is measured against the constraint's slope, and that of sin(exp(x)) can be huge while
// its values never come near the limit. So the values must bear the slope out.
bool breaches_are_slight(const Task& task, const Linearization& constraints, In x, In lengths) {
  Vector moved(x.size());
  Vector values(task.limits.size());
  for (std::size_t j = 0; j < values.size(); ++j) {
    const double breach = std::abs(excess(constraints.values[j], task.limits[j]));
    const auto changes_more = [&](double share) {
      for (std::size_t i = 0; i < x.size(); ++i) {
        moved[i] = x[i] + share * std::copysign(lengths[i], constraints.jacobian(j, i));
      }
      task.box.clamp(moved);
      task.constraints->values(moved, values);
      return std::abs(values[j] - constraints.values[j]) > 10 * breach ||
             std::ranges::equal(moved, x);
    };
    if (breach > 0 && !changes_more(1e-6) && !changes_more(-1e-6)) return false;
  }
  return true;
}

}  // namespace

Face::Face(const Task& task, const Point& at, In lengths, double noise)
    : gradient(at.gradient), task_(task) {
  free.reserve(at.x.size());
  if (task.constrained()) {
    constraints_.update(task, at.x);
    Vector spans(lengths.begin(), lengths.end());
    for (std::size_t i = 0; i < spans.size(); ++i) {
      if (at.x[i] * at.x[i] > 0.25 * spans[i] * spans[i] && std::abs(at.x[i]) > 1e-12) continue;
      spans[i] = std::max(spans[i], 1e-6 * constraints_.leverage(i, at.x, task.limits));
    }
    violation = constraints_.violation(task.limits, spans);
    if (violation > 0 && violation <= feasibility_tolerance &&
        !breaches_are_slight(task, constraints_, at.x, spans)) {
      violation = 1;
    }
    hold_by_multipliers(at, spans);
    hessian = lagrangian_hessian(task, at.x, multipliers);
    choose_scale(at, spans);
  } else {
    hessian = lagrangian_hessian(task, at.x, {});
    hold_by_slope(at, noise);
    choose_scale(at, lengths);
  }
  span_tangents();
}

// A slope that presses on a bound holds the variable, unless it is only rounding error at the top
// of a hill.
void Face::hold_by_slope(const Point& at, double objective_noise) {
  for (std::size_t i = 0; i < at.x.size(); ++i) {
    const bool hilltop = gradient[i] * gradient[i] < -100 * objective_noise * hessian(i, i);
    const bool held = task_.box.blocks(i, at.x[i], -gradient[i]) && !hilltop;
    if (!held && !task_.box.fixes(i)) free.push_back(i);
  }
}

void Face::hold_by_multipliers(const Point& at, In lengths) {
  const std::size_t count = task_.limits.size();
  Vector norms;
  LinearLimits cone = constraints_.on_steps(task_, at.x, lengths, norms);
  constexpr double touching = 1e-8;
  for (std::size_t j = 0; j < norms.size(); ++j) {
    Interval& limits = cone.limits[j];
    // Beside a slope that overflows, any gap would seem to be none.
    if (!(norms[j] < 1e300)) {
      std::ranges::fill(cone.rows[j], 0);
      limits = {};
    }
    limits = {limits.lower > -touching ? 0 : -infinity, limits.upper < touching ? 0 : infinity};
  }
  Vector slope(at.x.size());
  for (std::size_t i = 0; i < slope.size(); ++i) {
    slope[i] = std::abs(gradient[i]) < 1e100 ? gradient[i] * lengths[i] : 0;
  }
  const auto solution = solve_quadratic(Matrix::identity(slope.size()), slope, cone);
  const Vector forces = solution ? solution->multipliers : Vector(norms.size());
  const double faint = (task_.structure.exact_gradient ? 1e-13 : 1e-8) * norm(slope);
  const auto holds = [&](std::size_t j) { return std::abs(forces[j]) > faint; };

  multipliers.assign(count, 0);
  for (std::size_t j = 0; j < count; ++j) {
    sizes_.push_back(constraints_.size(j, lengths) + std::abs(constraints_.values[j]));
    const Interval limits = task_.limits[j];
    if (!holds(j) && limits.lower != limits.upper) continue;
    multipliers[j] = forces[j] / norms[j];
    noise += epsilon * std::abs(multipliers[j]) * sizes_[j];
    held_.push_back(j);
    targets_.push_back(forces[j] > 0 ? limits.upper : limits.lower);
  }
  constraints_.jacobian.add_rows(multipliers, gradient);
  for (std::size_t i = 0; i < slope.size(); ++i) {
    const bool steep = std::abs(at.gradient[i]) >= 1e100;
    if (task_.box.open() || !(holds(count + i) || steep || task_.box.fixes(i))) free.push_back(i);
  }
}

void Face::choose_scale(const Point& at, In lengths) {
  scale.assign(at.x.size(), 0);
  for (const std::size_t i : free) {
    double stiffness = std::abs(hessian(i, i));
    if (stiffness == 0 || !held_.empty()) {
      double force = std::abs(at.gradient[i]);
      for (const std::size_t j : held_) {
        force += std::abs(multipliers[j] * constraints_.jacobian(j, i));
      }
      for (const std::size_t j : free) force += std::abs(hessian(i, j)) * lengths[j];
      stiffness = force / lengths[i];
    }
    scale[i] = stiffness > 1e-290 ? std::sqrt(stiffness) : 0;
  }
  double energy = 0;
  for (const std::size_t i : free) energy = std::max(energy, scale[i] * lengths[i]);
  for (const std::size_t i : free) {
    if (scale[i] == 0) scale[i] = magnitude(energy) / lengths[i];
  }
}

void Face::span_tangents() {
  if (held_.empty()) {
    basis.reset(free.size(), scale.size());
    for (std::size_t k = 0; k < free.size(); ++k) basis(k, free[k]) = 1 / scale[free[k]];
    return;
  }
  Matrix unscale(free.size(), scale.size());
  for (std::size_t k = 0; k < free.size(); ++k) unscale(k, free[k]) = 1 / scale[free[k]];
  Matrix normals(held_.size(), free.size());
  Vector norms(held_.size());
  for (std::size_t k = 0; k < held_.size(); ++k) {
    unscale.times(constraints_.jacobian[held_[k]], normals[k]);
    norms[k] = magnitude(norm(normals[k]));
    multiply(normals[k], 1 / norms[k]);
  }
  const RowSpace space = row_space_of(normals, 1e-11);
  basis = product(space.null, unscale);
  corrections_ = product(space.inverse, unscale);
  for (std::size_t k = 0; k < held_.size(); ++k) multiply(corrections_[k], 1 / norms[k]);
}

double Face::restore(Out x) const {
  task_.box.clamp(x);
  if (!task_.constrained()) return 0;
  Vector values(sizes_.size());
  Vector gaps(held_.size());
  double miss = infinity;
  for (int round = 0;; ++round) {
    task_.constraints->values(x, values);
    const double before = std::exchange(miss, 0);
    for (std::size_t k = 0; k < held_.size(); ++k) {
      gaps[k] = targets_[k] - values[held_[k]];
      if (gaps[k] != 0) miss = std::max(miss, std::abs(gaps[k]) / sizes_[held_[k]]);
    }
    if (miss <= 4 * epsilon || !(miss < 0.9 * before) || round == 40) break;
    corrections_.add_rows(gaps, x);
    task_.box.clamp(x);
  }
  if (!(miss <= 1e-11)) return unknown;
  double amends = 0;
  for (std::size_t k = 0; k < held_.size(); ++k) {
    amends -= multipliers[held_[k]] * gaps[k];
    values[held_[k]] = targets_[k];
  }
  for (std::size_t j = 0; j < values.size(); ++j) {
    // One that overflows on its open side is still met.
    if (values[j] >= task_.limits[j].lower && values[j] <= task_.limits[j].upper) continue;
    const double allowed = std::abs(excess(constraints_.values[j], task_.limits[j]));
    if (!(std::abs(excess(values[j], task_.limits[j])) <= allowed + epsilon * sizes_[j])) {
      return unknown;
    }
  }
  return amends;
}

void Face::slope_at(In x, Out slope) const {
  task_.objective.gradient(x, slope);
  if (held_.empty()) return;
  Linearization there;
  there.update(task_, x);
  there.jacobian.add_rows(multipliers, slope);
}

}  // namespace talweg::descent
