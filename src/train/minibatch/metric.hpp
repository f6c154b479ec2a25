// The curvature about a point, as minibatches use it: to choose their units and their rate, and to
// tell how far the optimum is.
#pragma once

#include "train/minibatch/epoch.hpp"
#include "train/newton/direction.hpp"

namespace talweg::training {

class Metric {
 public:
  /// The curvature is measured on `sample`. `gradient` is that of all the rows. The features are
  /// decorrelated if `whiten`, and otherwise only scaled.
  Metric(Objective& objective, const Pages& sample, In point, In gradient, bool whiten);

  /// How far the objective lies above the optimum, by the metric. It may be too low.
  [[nodiscard]] double rough_gap() const;
  /// The same by Newton's step.
  [[nodiscard]] double gap() const;
  /// Whether Newton's step proves that a logistic or Poisson loss has a minimum.
  [[nodiscard]] bool shows_optimum() const;

  /// The frame, less its gradient unit. A rate of 1 in it is, for the most part, Newton's step.
  [[nodiscard]] Frame frame(bool anchored) const;
  [[nodiscard]] Vector into_frame(In point) const;
  [[nodiscard]] Vector out_of_frame(In point) const;
  /// The curvature that a frame leaves in each direction: 1 if it is whitened.
  [[nodiscard]] double frame_curvature() const { return whiten_ ? 1 : mean_curvature_; }
  /// The frame's largest curvature, relative to that.
  [[nodiscard]] double largest_curvature() const;
  /// The largest square of a single feature in the frame.
  [[nodiscard]] double leverage() const;
  /// The mean square of one row's gradient along one direction of the frame.
  [[nodiscard]] double noise(const Evaluation& at) const {
    return at.means.slope_squares * frame_curvature() / mean_curvature_;
  }
  [[nodiscard]] std::size_t variables() const { return orthant_.moving.size(); }

 private:
  [[nodiscard]] Step newton_step(double accuracy) const;
  void hold_idle_features(In gradient);

  Objective& objective_;
  const Pages& sample_;
  Vector point_;
  bool whiten_;
  Orthant orthant_;
  Evaluation curved_;
  double mean_curvature_;
  /// How much of each standardised variable a unit of the frame's is. 0 holds it.
  Vector stretch_;
  linalg::Matrix whitening_;
  /// The gap by the quadratic model with the L1 penalty's kinks.
  double lasso_gap_ = 0;
};

}  // namespace talweg::training
