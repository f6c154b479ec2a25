// Newton's step: from the Hessian's factors, with the L1 penalty's kinks, or without the Hessian.
#include "train/newton/direction.hpp"

#include "kernel/triangle.hpp"
#include "train/newton/hessian.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

// The quadratic model with the L1 penalty. Coordinate descent (Friedman, Hastie and Tibshirani,
// 2010) finds which variables are zero; a solve then settles the others, however correlated they
// are.
class LassoModel {
 public:
  LassoModel(const Objective& objective, In point, const Evaluation& at)
      : objective_(objective),
        at_(at),
        hessian_(point.size(), point.size()),
        ridge_(objective.l2),
        point_(point.begin(), point.end()),
        gradient_(at.gradient) {
    // A trace of ridge lets a solve follow a flat direction as far as the first kink.
    constexpr double trace = 1e-11;
    for (std::size_t j = 0; j < point.size(); ++j) {
      for (std::size_t i = 0; i <= j; ++i)
        hessian_(i, j) = hessian_(j, i) = at.curvature[packed(i, j)];
      ridge_[j] += trace * hessian_(j, j);
      hessian_(j, j) += ridge_[j];
    }
  }

  /// Returns whether any variable came to zero, left it or crossed it.
  bool sweep() {
    bool changed = false;
    for (const std::size_t j : objective_.free) {
      if (!(hessian_(j, j) > 0)) continue;
      const double next =
          shrunk(point_[j] * hessian_(j, j) - gradient_[j], objective_.l1[j]) / hessian_(j, j);
      changed = changed || (next > 0) != (point_[j] > 0) || (next < 0) != (point_[j] < 0);
      move(j, next);
    }
    return changed;
  }

  /// Goes towards the minimum over the variables that are not zero, as far as the first kink.
  /// Returns whether it got there.
  bool settle() {
    Orthant orthant(objective_, point_, gradient_);
    std::erase_if(orthant.moving,
                  [&](std::size_t j) { return point_[j] == 0 && objective_.l1[j] > 0; });
    const Vector rise = Factor(at_, ridge_, orthant.moving).solve(orthant.gradient);
    double length = 1;
    for (const std::size_t j : orthant.moving) {
      if (rise[j] * orthant.signs[j] > 0) length = std::min(length, point_[j] / rise[j]);
    }
    for (const std::size_t j : orthant.moving) {
      const bool blocked = rise[j] * orthant.signs[j] > 0 && point_[j] / rise[j] <= length;
      move(j, blocked ? 0 : point_[j] - length * rise[j]);
    }
    return length == 1;
  }

  [[nodiscard]] const Vector& point() const { return point_; }

 private:
  void move(std::size_t j, double next) {
    if (next != point_[j]) linalg::move_along(gradient_, next - point_[j], hessian_[j], gradient_);
    point_[j] = next;
  }

  const Objective& objective_;
  const Evaluation& at_;
  linalg::Matrix hessian_;
  Vector ridge_;
  Vector point_;
  Vector gradient_;
};

}  // namespace

Orthant::Orthant(const Objective& objective, In point, In smooth_gradient)
    : signs(point.size()), gradient(point.size()) {
  for (const std::size_t j : objective.free) {
    const double l1 = objective.l1[j];
    if (l1 > 0 && point[j] == 0 && std::abs(smooth_gradient[j]) <= l1) continue;
    if (l1 > 0) signs[j] = std::copysign(1.0, point[j] != 0 ? point[j] : -smooth_gradient[j]);
    gradient[j] = smooth_gradient[j] + l1 * signs[j];
    moving.push_back(j);
  }
}

void Orthant::clip(Out point) const {
  for (const std::size_t j : moving) {
    if (point[j] * signs[j] < 0) point[j] = 0;
  }
}

Vector lasso_step(const Objective& objective, In point, const Evaluation& at) {
  constexpr std::size_t most_rounds = 200;
  const std::size_t most_sweeps = 10 + objective.size();
  LassoModel model(objective, point, at);
  for (std::size_t round = 0; round < most_rounds; ++round) {
    stop_if_interrupted();
    for (std::size_t sweep = 0, quiet = 0; sweep < most_sweeps && quiet <= most_sweeps / 10;
         ++sweep) {
      quiet = model.sweep() ? 0 : quiet + 1;
    }
    // Each failure zeroes a variable, so this ends.
    while (!model.settle()) stop_if_interrupted();
    if (!model.sweep()) break;
  }
  Vector step(point.size());
  linalg::subtract(model.point(), point, step);
  return step;
}

Step factored_step(const Factor& factor, In gradient) {
  Step step{factor.solve(gradient), factor.weakest() > 0};
  linalg::multiply(step.change, -1);
  return step;
}

Step conjugate_step(Objective& objective, const Pages& pages, In point, const Evaluation& at,
                    const Orthant& orthant, const ConjugateLimits& limits) {
  const double damping = limits.damping;
  Hessian hessian(objective, pages, point);
  const std::size_t size = point.size();
  Vector inverse(size);
  for (const std::size_t j : orthant.moving) {
    const double diagonal = at.curvature[j] * (1 + damping) + objective.l2[j];
    inverse[j] = diagonal > 0 ? 1 / diagonal : 0;
  }
  Vector step(size);
  Vector residual = orthant.gradient;
  Vector search(size);
  double previous = infinity;
  double goal = 0;
  for (std::size_t iteration = 0; iteration < limits.most_iterations; ++iteration) {
    double remaining = 0;
    for (std::size_t j = 0; j < size; ++j) remaining += residual[j] * residual[j] * inverse[j];
    if (iteration == 0)
      goal = std::max(remaining * limits.accuracy * limits.accuracy, limits.negligible);
    if (!(remaining > goal)) return {std::move(step)};
    const double kept = remaining / previous;
    for (std::size_t j = 0; j < size; ++j) search[j] = kept * search[j] - inverse[j] * residual[j];
    Vector product = hessian.times(search);
    for (std::size_t j = 0; j < size; ++j) product[j] += damping * at.curvature[j] * search[j];
    const double curvature = linalg::dot(search, product);
    if (!(curvature > 0)) break;
    linalg::move_along(step, remaining / curvature, search, step);
    linalg::move_along(residual, remaining / curvature, product, residual);
    previous = remaining;
  }
  return {std::move(step), false};
}

double linear_decrease(const Objective& objective, In point, In gradient, In step) {
  double change = 0;
  for (const std::size_t j : objective.free) {
    const double next = point[j] + step[j];
    const double growth =
        next * point[j] > 0 ? (next > 0 ? step[j] : -step[j]) : std::abs(next) - std::abs(point[j]);
    change += gradient[j] * step[j] + objective.l1[j] * growth;
  }
  return -change;
}

}  // namespace talweg::training
