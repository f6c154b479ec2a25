// The curvature about a point, as minibatches use it: to choose their units and their rate, and to
// tell how far the optimum is.
#include "train/minibatch/metric.hpp"

#include "kernel/triangle.hpp"
#include "train/newton/hessian.hpp"

namespace talweg::training {
namespace {

// The share of their reweighting curvature that Huber's outliers keep: all for safe steps, and
// little for a true measure of the gap.
constexpr double cautious_share = 1;
constexpr double truthful_share = 0.01;

Evaluation curvature_at(Objective& objective, const Pages& sample, In point, bool whiten,
                        double outlier_share) {
  objective.loss.outlier_share = outlier_share;
  return objective.evaluate(sample, point, whiten ? Detail::gram : Detail::diagonal);
}

}  // namespace

Metric::Metric(Objective& objective, const Pages& sample, In point, In gradient, bool whiten)
    : objective_(objective),
      sample_(sample),
      point_(point.begin(), point.end()),
      whiten_(whiten),
      orthant_(objective, point, gradient),
      curved_(curvature_at(objective, sample, point, whiten, cautious_share)),
      mean_curvature_(std::max(curved_.curvature.back(), 1e-100)),
      stretch_(point.size()) {
  for (const std::size_t j : orthant_.moving) {
    const double curvature =
        std::max(curved_.curvature[whiten ? packed(j, j) : j], mean_curvature_);
    stretch_[j] = std::sqrt(mean_curvature_ / (curvature + objective.l2[j]));
  }
  if (!whiten) return;
  // A trace of ridge keeps a direction without curvature from being either lost or taken too far.
  Vector ridge = objective.l2;
  for (std::size_t j = 0; j < ridge.size(); ++j)
    ridge[j] += 1e-12 * curved_.curvature[packed(j, j)] + 1e-15 * mean_curvature_;
  if (objective.has_l1) hold_idle_features(gradient);
  whitening_ = Factor(curved_, ridge, orthant_.moving).whitening();
}

// Among correlated features, many seem ready to leave zero that the quadratic model keeps there.
void Metric::hold_idle_features(In gradient) {
  curved_.gradient.assign(gradient.begin(), gradient.end());
  const Vector step = lasso_step(objective_, point_, curved_);
  lasso_gap_ = 0.5 * linear_decrease(objective_, point_, gradient, step);
  const auto idle = [&](std::size_t j) {
    return point_[j] == 0 && orthant_.signs[j] != 0 && !(step[j] * orthant_.signs[j] > 0);
  };
  for (const std::size_t j : std::exchange(orthant_.moving, {})) {
    if (idle(j)) {
      orthant_.gradient[j] = orthant_.signs[j] = 0;
    } else {
      orthant_.moving.push_back(j);
    }
  }
}

double Metric::rough_gap() const {
  Vector scaled(whiten_ ? whitening_.rows : point_.size());
  if (whiten_) whitening_.times(orthant_.gradient, scaled);
  for (std::size_t j = 0; j < scaled.size() && !whiten_; ++j)
    scaled[j] = stretch_[j] * orthant_.gradient[j];
  return std::max(0.5 * linalg::dot(scaled, scaled) / frame_curvature(), lasso_gap_);
}

Step Metric::newton_step(double accuracy) const {
  const bool huber = objective_.loss.kind == TrainLoss::huber;
  const Evaluation curved =
      huber ? curvature_at(objective_, sample_, point_, whiten_, truthful_share) : curved_;
  if (whiten_)
    return factored_step(Factor(curved, objective_.l2, orthant_.moving), orthant_.gradient);
  return conjugate_step(objective_, sample_, point_, curved, orthant_,
                        {.accuracy = accuracy, .damping = objective_.has_l1 ? 1e-4 : 0});
}

double Metric::gap() const {
  return std::max(-0.5 * linalg::dot(orthant_.gradient, newton_step(0.01).change), rough_gap());
}

// If the step changes no score by as much as 1, the slopes that it predicts keep their signs and
// sum to zero, which no direction of escape would allow.
bool Metric::shows_optimum() const {
  const Step step = newton_step(1e-6);
  if (!step.whole) return false;
  const auto [gain, harm] = objective_.reaction(sample_, step.change);
  return std::max(gain, harm) < 0.5;
}

Frame Metric::frame(bool anchored) const {
  Frame frame{.scaling = objective_.survey.scaling,
              .intercept = stretch_.back() > 0,
              .l2 = objective_.l2,
              .slope = objective_.l1,
              .whitening = whitening_};
  if (anchored) frame.anchor = into_frame(point_);
  for (std::size_t j = 0; j < point_.size(); ++j) {
    const double stretch = whiten_ ? 1 : stretch_[j];
    frame.slope[j] = stretch * (anchored ? orthant_.gradient[j] - frame.l2[j] * point_[j]
                                         : frame.slope[j] * orthant_.signs[j]);
    frame.l2[j] *= stretch * stretch;
    if (j + 1 < point_.size())
      frame.scaling.scale[j] = stretch > 0 ? frame.scaling.scale[j] / stretch : infinity;
  }
  return frame;
}

Vector Metric::into_frame(In point) const {
  Vector framed(point.begin(), point.end());
  for (std::size_t j = 0; j < framed.size() && !whiten_; ++j)
    framed[j] = stretch_[j] > 0 ? framed[j] / stretch_[j] : 0;
  return framed;
}

Vector Metric::out_of_frame(In point) const {
  Vector standardised(point.begin(), point.end());
  for (std::size_t j = 0; j < point.size() && !whiten_; ++j) standardised[j] *= stretch_[j];
  Vector clipped = standardised;
  orthant_.clip(clipped);
  if (!whiten_ || clipped == standardised) return clipped;
  // Clipping alone would spoil the step for correlated features, so the way back to the orthant is
  // the shortest as the curvature measures it.
  Evaluation pull = curved_;
  for (std::size_t j = 0; j < point.size(); ++j)
    pull.gradient[j] = -objective_.l1[j] * orthant_.signs[j];
  linalg::move_along(standardised, 1, lasso_step(objective_, standardised, pull), standardised);
  return standardised;
}

// A few rounds of the power method. Fewer rows only raise the estimate, by less than a batch does.
double Metric::largest_curvature() const {
  constexpr int rounds = 4;
  if (whiten_) return 1;
  objective_.loss.outlier_share = cautious_share;
  constexpr std::size_t enough_pages = 8;
  const Pages few = thinned(sample_, std::max<std::size_t>(sample_.size() / enough_pages, 1));
  Hessian hessian(objective_, few, point_);
  Vector direction(point_.size(), 1);
  double length = linalg::norm(direction);
  for (int round = 0; round < rounds && length > 0; ++round) {
    for (std::size_t j = 0; j < direction.size(); ++j) direction[j] *= stretch_[j] / length;
    direction = hessian.times(direction);
    for (std::size_t j = 0; j < direction.size(); ++j) direction[j] *= stretch_[j];
    length = linalg::norm(direction);
  }
  return std::max(length / mean_curvature_, 1.0);
}

double Metric::leverage() const {
  double most = 1;
  for (std::size_t j = 0; j + 1 < point_.size(); ++j)
    most = std::max(most, objective_.survey.reach[j] * stretch_[j]);
  return most * most;
}

}  // namespace talweg::training
