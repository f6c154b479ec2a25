// The face of the feasible set that a point rests on.
#include "solve/optimality/face.hpp"

namespace talweg::descent {
namespace {

// Whether a Newton step on one constraint, within the bounds, removes much of its breach.
bool mends_by_newton(const Task& task, const DenseLinearization& constraints, std::size_t j, In x,
                     In lengths) {
  const double breach = excess(constraints.values[j], task.limits[j]);
  Vector moved(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double downhill = -breach * constraints.jacobian(j, i);
    if (downhill != 0 && !task.box.blocks(i, x[i], downhill))
      moved[i] = std::copysign(lengths[i], downhill);
  }
  move_along(x, std::abs(breach) / magnitude(constraints.size(j, moved)), moved, moved);
  task.box.clamp(moved);
  Vector values(task.limits.size());
  task.constraints->values(moved, values);
  return std::abs(excess(values[j], task.limits[j])) <= std::abs(breach) / 2;
}

// A breach is measured against the constraint's slope, and that of sin(exp(x)) can be huge while
// its values never come near the limit. So the values must confirm the slope. The length of a
// variable at zero is a guess, so a breach that only such lengths make slight must also be mended.
bool breaches_are_slight(const Task& task, const DenseLinearization& constraints, In x,
                         In lengths) {
  Vector moved(x.size());
  Vector values(task.limits.size());
  // Many constraints are rows of a few formulas, so some stand for the rest.
  constexpr int most_checked = 100;
  int checked = 0;
  for (std::size_t j = 0; j < values.size() && checked < most_checked; ++j) {
    const double breach = std::abs(excess(constraints.values[j], task.limits[j]));
    checked += breach > 0 ? 1 : 0;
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
    if (breach > feasibility_tolerance * constraints.size(j, x) &&
        !mends_by_newton(task, constraints, j, x, lengths))
      return false;
  }
  return true;
}

}  // namespace

Face::Face(const Task& task, const Point& at, In lengths) : gradient(at.gradient), task_(task) {
  if (task.constrained()) {
    constraints_.update(task, at.x);
    violation = constraints_.violation(task.limits, lengths);
    if (violation > 0 && violation <= feasibility_tolerance &&
        !breaches_are_slight(task, constraints_, at.x, lengths)) {
      violation = 1;
    }
    find_active_set(at, lengths);
  } else {
    task.box.find_free(at.x, gradient, free);
  }
  hessian = lagrangian_hessian(task, at.x, multipliers);
  span_tangents(units_of_free(at, lengths));
}

// Projects the downhill direction onto the cone of feasible ones. The constraints and bounds that
// get a multiplier are active.
void Face::find_active_set(const Point& at, In lengths) {
  const std::size_t count = task_.limits.size();
  Vector norms;
  LinearLimits cone = constraints_.on_steps(task_, at.x, lengths, norms);
  constexpr double touching = 1e-8;
  for (std::size_t j = 0; j < norms.size(); ++j) {
    Interval& limits = cone.limits[j];
    // Beside a slope that overflows, any gap would seem to be none.
    if (!(norms[j] < 1 / tiny)) {
      std::ranges::fill(cone.rows[j], 0);
      limits = {};
    }
    limits = {limits.lower > -touching ? 0 : -infinity, limits.upper < touching ? 0 : infinity};
  }
  Vector slope(at.x.size());
  for (std::size_t i = 0; i < slope.size(); ++i) {
    slope[i] = std::abs(gradient[i]) < huge_slope ? gradient[i] * lengths[i] : 0;
  }
  const auto solution = solve_quadratic(Matrix::identity(slope.size()), slope, cone);
  const Vector duals = solution ? solution->multipliers : Vector(norms.size());
  const double least_multiplier = (task_.structure.exact_gradient ? 1e-13 : 1e-8) * norm(slope);
  const auto holds = [&](std::size_t j) { return std::abs(duals[j]) > least_multiplier; };

  multipliers.assign(count, 0);
  for (std::size_t j = 0; j < count; ++j) {
    sizes_.push_back(constraints_.size(j, lengths) + std::abs(constraints_.values[j]));
    const Interval limits = task_.limits[j];
    if (!holds(j) && limits.lower != limits.upper) continue;
    multipliers[j] = duals[j] / norms[j];
    active_.push_back(j);
    targets_.push_back(duals[j] > 0 ? limits.upper : limits.lower);
  }
  constraints_.jacobian.add_rows(multipliers, gradient);
  for (std::size_t i = 0; i < slope.size(); ++i) {
    const bool steep = std::abs(at.gradient[i]) >= huge_slope;
    if (task_.box.open() || !(holds(count + i) || steep || task_.box.fixes(i))) free.push_back(i);
  }
}

// For each free variable, the move that is of unit length: one over the root of its curvature, or
// of what stands in for that.
Vector Face::units_of_free(const Point& at, In lengths) const {
  Vector units;
  units.reserve(free.size());
  double largest_root = 0;
  for (const std::size_t i : free) {
    double curvature = std::abs(hessian(i, i));
    if (curvature == 0 || !active_.empty()) {
      double slope = std::abs(at.gradient[i]);
      for (const std::size_t j : active_)
        slope += std::abs(multipliers[j] * constraints_.jacobian(j, i));
      for (const std::size_t j : free) slope += std::abs(hessian(i, j)) * lengths[j];
      curvature = slope / lengths[i];
    }
    units.push_back(curvature > tiny ? 1 / std::sqrt(curvature) : infinity);
    largest_root = std::max(largest_root, lengths[i] / units.back());
  }
  for (std::size_t k = 0; k < free.size(); ++k) {
    if (units[k] == infinity) units[k] = lengths[free[k]] / magnitude(largest_root);
  }
  return units;
}

void Face::span_tangents(In units) {
  basis.reset(free.size(), gradient.size());
  for (std::size_t k = 0; k < free.size(); ++k) basis(k, free[k]) = units[k];
  if (active_.empty()) return;
  Matrix normals(active_.size(), free.size());
  Vector norms(active_.size());
  for (std::size_t k = 0; k < active_.size(); ++k) {
    basis.times(constraints_.jacobian[active_[k]], normals[k]);
    norms[k] = magnitude(norm(normals[k]));
    multiply(normals[k], 1 / norms[k]);
  }
  const RowSpace space = row_space_of(normals, 1e-11);
  corrections_ = product(space.inverse, basis);
  basis = product(space.null, basis);
  for (std::size_t k = 0; k < active_.size(); ++k) multiply(corrections_[k], 1 / norms[k]);
}

Matrix Face::reduced_hessian() const {
  if (!active_.empty()) return restricted(hessian, basis);
  Vector units(free.size());
  for (std::size_t k = 0; k < free.size(); ++k) units[k] = basis(k, free[k]);
  Matrix reduced;
  select_scaled(hessian, free, units, reduced);
  return reduced;
}

double Face::restore(Out x) const {
  task_.box.clamp(x);
  if (!task_.constrained()) return 0;
  Vector values(sizes_.size());
  Vector gaps(active_.size());
  double miss = infinity;
  for (int round = 0;; ++round) {
    task_.constraints->values(x, values);
    const double before = std::exchange(miss, 0);
    for (std::size_t k = 0; k < active_.size(); ++k) {
      gaps[k] = targets_[k] - values[active_[k]];
      if (gaps[k] != 0) miss = std::max(miss, std::abs(gaps[k]) / sizes_[active_[k]]);
    }
    if (miss <= 4 * epsilon || !(miss < 0.9 * before) || round == 40) break;
    corrections_.add_rows(gaps, x);
    task_.box.clamp(x);
  }
  if (!(miss <= 1e-11)) return unknown;
  double correction = 0;
  for (std::size_t k = 0; k < active_.size(); ++k) {
    correction -= multipliers[active_[k]] * gaps[k];
    values[active_[k]] = targets_[k];
  }
  for (std::size_t j = 0; j < values.size(); ++j) {
    // One that overflows on its open side is still met.
    if (values[j] >= task_.limits[j].lower && values[j] <= task_.limits[j].upper) continue;
    const double allowed = std::abs(excess(constraints_.values[j], task_.limits[j]));
    if (!(std::abs(excess(values[j], task_.limits[j])) <= allowed + epsilon * sizes_[j])) {
      return unknown;
    }
  }
  return correction;
}

void Face::slope_at(In x, Out slope) const {
  task_.objective.gradient(x, slope);
  if (active_.empty()) return;
  DenseLinearization there;
  there.update(task_, x);
  there.jacobian.add_rows(multipliers, slope);
}

}  // namespace talweg::descent
