// The curvature about a point, as minibatches use it: to choose their units and their rate, and to
// tell how far the optimum is.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "train/minibatch/epoch.hpp"
#include "train/newton/direction.hpp"

namespace talweg::training {

class Preconditioner {
 public:
  /// The curvature is measured on `sample`. `gradient` is that of all the rows. The features are
  /// decorrelated if `whiten`, and otherwise only scaled.
  Preconditioner(Objective& objective, const Pages& sample, In point, In gradient, bool whiten)
      : objective_(objective),
        sample_(sample),
        point_(point.begin(), point.end()),
        whiten_(whiten),
        orthant_(objective, point, gradient) {
    for (const std::size_t j : orthant_.moving) {
      const double curvature = std::max(at_.diagonal(j), mean_curvature_);
      scales_[j] = std::sqrt(mean_curvature_ / (curvature + objective.l2[j]));
    }
    if (!whiten) return;
    // A trace of ridge keeps a direction without curvature from being lost or taken too far.
    Vector ridge = objective.l2;
    for (std::size_t j = 0; j < ridge.size(); ++j)
      ridge[j] += 1e-12 * at_.diagonal(j) + 1e-15 * mean_curvature_;
    if (objective.has_l1) hold_idle_features(gradient);
    whitening_ = Factor(at_, ridge, orthant_.moving).whitening();
  }

  /// How far the objective lies above the optimum, by the preconditioner. It may be too low.
  [[nodiscard]] double rough_gap() const {
    Vector scaled(whiten_ ? whitening_.rows : point_.size());
    if (whiten_) whitening_.times(orthant_.gradient, scaled);
    if (!whiten_)
      std::ranges::transform(scales_, orthant_.gradient, scaled.begin(), std::multiplies());
    return std::max(0.5 * linalg::dot(scaled, scaled) / unit_curvature(), lasso_gap_);
  }

  /// The same by Newton's step.
  [[nodiscard]] double gap() const {
    return std::max(-0.5 * linalg::dot(orthant_.gradient, newton_step(0.01).change), rough_gap());
  }

  /// Whether Newton's step proves that a logistic or Poisson loss has a minimum. If it changes no
  /// score by as much as 1, the slopes that it predicts keep their signs and sum to zero, which no
  /// direction of recession would allow.
  [[nodiscard]] bool shows_optimum() const {
    const Step step = newton_step(1e-6);
    if (!step.solved) return false;
    const auto [gain, harm] = objective_.score_changes(sample_, step.change);
    return std::max(gain, harm) < 0.5;
  }

  /// The units and penalties of an epoch. A rate of 1 / `unit_curvature()` in them is, for the most
  /// part, Newton's step.
  [[nodiscard]] EpochPlan plan(bool reduces_variance) const {
    EpochPlan plan{.scaling = objective_.survey.scaling,
                   .intercept = scales_.back() > 0,
                   .l2 = objective_.l2,
                   .slope = objective_.l1,
                   .snapshot = reduces_variance ? start() : Vector(),
                   .whitening = whitening_};
    for (std::size_t j = 0; j < point_.size(); ++j) {
      const double scale = whiten_ ? 1 : scales_[j];
      plan.slope[j] = scale * (reduces_variance ? orthant_.gradient[j] - plan.l2[j] * point_[j]
                                                : plan.slope[j] * orthant_.signs[j]);
      plan.l2[j] *= scale * scale;
      if (j + 1 < point_.size())
        plan.scaling.scale[j] = scale > 0 ? plan.scaling.scale[j] / scale : infinity;
    }
    return plan;
  }

  /// The point, in the epoch's units.
  [[nodiscard]] Vector start() const {
    Vector start = point_;
    for (std::size_t j = 0; j < start.size() && !whiten_; ++j)
      start[j] = scales_[j] > 0 ? start[j] / scales_[j] : 0;
    return start;
  }

  /// Takes the end of an epoch back to standardised units, and into the orthant.
  [[nodiscard]] Vector restored(Vector end) const {
    for (std::size_t j = 0; j < end.size() && !whiten_; ++j) end[j] *= scales_[j];
    Vector clipped = end;
    orthant_.clip(clipped);
    if (!whiten_ || clipped == end) return clipped;
    // Clipping alone would spoil the step for correlated features, so the way back is the shortest
    // as the curvature measures it.
    Evaluation model = at_;
    for (std::size_t j = 0; j < end.size(); ++j)
      model.gradient[j] = -objective_.l1[j] * orthant_.signs[j];
    linalg::move_along(end, 1, lasso_step(objective_, end, model), end);
    return end;
  }

  /// The curvature that the epoch's units leave in each direction.
  [[nodiscard]] double unit_curvature() const { return whiten_ ? 1 : mean_curvature_; }
  /// The mean square of one row's gradient along one of those directions.
  [[nodiscard]] double noise(const Evaluation& at) const {
    return at.means.slope_squares * unit_curvature() / mean_curvature_;
  }
  [[nodiscard]] double variables() const { return static_cast<double>(orthant_.moving.size()); }

  /// The largest curvature, relative to that, by the power method. Few rows only raise the
  /// estimate, and by less than a batch does.
  [[nodiscard]] double largest_curvature() const {
    constexpr int rounds = 4;
    constexpr std::size_t enough_pages = 8;
    if (whiten_) return 1;
    objective_.loss.outlier_share = 1;
    const Pages few = thinned(sample_, std::max<std::size_t>(sample_.size() / enough_pages, 1));
    Hessian hessian(objective_, few, point_);
    Vector direction(point_.size(), 1);
    double length = linalg::norm(direction);
    for (int round = 0; round < rounds && length > 0; ++round) {
      for (std::size_t j = 0; j < direction.size(); ++j) direction[j] *= scales_[j] / length;
      hessian.times(direction, direction);
      for (std::size_t j = 0; j < direction.size(); ++j) direction[j] *= scales_[j];
      length = linalg::norm(direction);
    }
    return std::max(length / mean_curvature_, 1.0);
  }

  /// The largest square of a single feature in the epoch's units.
  [[nodiscard]] double leverage() const {
    double most = 1;
    for (std::size_t j = 0; j + 1 < point_.size(); ++j)
      most = std::max(most, objective_.survey.largest[j] * scales_[j]);
    return most * most;
  }

 private:
  [[nodiscard]] Evaluation curvature_with(double outlier_share) const {
    objective_.loss.outlier_share = outlier_share;
    return objective_.evaluate(sample_, point_, whiten_ ? Detail::gram : Detail::diagonal);
  }

  // Huber's outliers keep little of their curvature here, or the gap would seem too small.
  [[nodiscard]] Step newton_step(double forcing) const {
    const Evaluation at = objective_.is(TrainLoss::huber) ? curvature_with(0.01) : at_;
    if (!whiten_) {
      return conjugate_step(objective_, sample_, point_, at, orthant_,
                            {.forcing = forcing, .damping = objective_.has_l1 ? 1e-4 : 0});
    }
    const Factor factor(at, objective_.l2, orthant_.moving);
    return {factor.newton_step(orthant_.gradient), factor.least_independence() > 0};
  }

  // Among correlated features, many seem ready to leave zero that the quadratic model keeps there.
  void hold_idle_features(In gradient) {
    linalg::copy(gradient, at_.gradient);
    const Vector step = lasso_step(objective_, point_, at_);
    lasso_gap_ = 0.5 * linear_decrease(objective_, point_, gradient, step);
    for (const std::size_t j : std::exchange(orthant_.moving, {})) {
      if (point_[j] == 0 && orthant_.signs[j] != 0 && !(step[j] * orthant_.signs[j] > 0)) {
        orthant_.gradient[j] = orthant_.signs[j] = 0;
      } else {
        orthant_.moving.push_back(j);
      }
    }
  }

  Objective& objective_;
  const Pages& sample_;
  Vector point_;
  bool whiten_;
  Orthant orthant_;
  Evaluation at_ = curvature_with(1);
  double mean_curvature_ = std::max(at_.curvature.back(), 1e-100);
  /// Unless it whitens: how much of each standardised variable a unit of the epoch's is. 0 holds
  /// it.
  Vector scales_ = Vector(point_.size());
  linalg::Matrix whitening_;
  /// The gap by the quadratic model with the L1 penalty's kinks.
  double lasso_gap_ = 0;
};

}  // namespace talweg::training
