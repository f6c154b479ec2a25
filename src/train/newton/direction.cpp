// Newton's step where a factor will not do: with the L1 penalty's kinks, or without the Hessian.
#include "train/newton/direction.hpp"

#include <cassert>
#include <cmath>

#include "linalg/conjugate_gradients.hpp"

namespace talweg::training {
namespace {

// The quadratic model with the L1 penalty. Coordinate descent (Friedman, Hastie and Tibshirani,
// 2010) finds which variables are zero; a solve then gives the others, however correlated they are.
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
          soft_threshold(point_[j] * hessian_(j, j) - gradient_[j], objective_.l1[j]) /
          hessian_(j, j);
      changed = changed || (next > 0) != (point_[j] > 0) || (next < 0) != (point_[j] < 0);
      move(j, next);
    }
    return changed;
  }

  /// Goes towards the minimum over the variables that are not zero, as far as the first kink.
  /// Returns whether it got there.
  bool solve_on_support() {
    Orthant orthant(objective_, point_, gradient_);
    std::erase_if(orthant.moving,
                  [&](std::size_t j) { return point_[j] == 0 && objective_.l1[j] > 0; });
    const Vector step = Factor(at_, ridge_, orthant.moving).newton_step(orthant.gradient);
    const auto kink = [&](std::size_t j) {
      return step[j] * orthant.signs[j] < 0 ? -point_[j] / step[j] : infinity;
    };
    double length = 1;
    for (const std::size_t j : orthant.moving) length = std::min(length, kink(j));
    for (const std::size_t j : orthant.moving)
      move(j, kink(j) <= length ? 0 : point_[j] + length * step[j]);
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
  assert(at.detail == Detail::gram);
  const std::size_t most_sweeps = 10 + objective.size();
  LassoModel model(objective, point, at);
  for (std::size_t round = 0; round < most_rounds; ++round) {
    stop_if_interrupted();
    // Sweeps are cheap beside a solve, so they go on until the signs have long been still.
    for (std::size_t sweep = 0, quiet = 0; sweep < most_sweeps && quiet <= most_sweeps / 10;
         ++sweep)
      quiet = model.sweep() ? 0 : quiet + 1;
    // Each failure zeroes a variable, so this ends.
    while (!model.solve_on_support()) stop_if_interrupted();
    if (!model.sweep()) break;
  }
  Vector step(point.size());
  linalg::subtract(model.point(), point, step);
  return step;
}

Step conjugate_step(Objective& objective, const Pages& pages, In point, const Evaluation& at,
                    const Orthant& orthant, const ConjugateLimits& limits) {
  assert(at.detail == Detail::diagonal);
  // Jacobi's preconditioner, whose zeros hold the other variables still.
  Vector inverse(point.size());
  for (const std::size_t j : orthant.moving) {
    const double diagonal = at.curvature[j] * (1 + limits.damping) + objective.l2[j];
    inverse[j] = diagonal > 0 ? 1 / diagonal : 0;
  }
  linalg::ConjugateGradients solver(orthant.gradient, [&](In residual, Out scaled) {
    std::ranges::transform(residual, inverse, scaled.begin(), std::multiplies());
  });
  const double goal = std::max(solver.left() * limits.forcing * limits.forcing, limits.negligible);
  Hessian hessian(objective, pages, point);
  for (std::size_t done = 0; done < limits.most_iterations && solver.left() > goal; ++done) {
    hessian.times(solver.direction, solver.product);
    for (std::size_t j = 0; j < point.size() && limits.damping > 0; ++j)
      solver.product[j] += limits.damping * at.curvature[j] * solver.direction[j];
    if (!(solver.curvature() > 0)) break;
    solver.advance();
  }
  linalg::multiply(solver.solution, -1);
  return {std::move(solver.solution), !(solver.left() > goal)};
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
