// A quadratic model that is fitted to a function's values at scattered points.
#pragma once

#include "solve/task/task.hpp"

namespace talweg::descent {

/// The model is of u, where x = centre + Σ u[k] axes[k], and the trust region is |u| ≤ 1.
///
/// As in Powell's NEWUOA (2006), each fit changes the Hessian by the least Frobenius norm that
/// reproduces the values, so fewer points serve than a quadratic has coefficients. Here the norm
/// also counts a cubic remainder and the noise. A far point then has little say, and no set of
/// points makes the system singular.
class InterpolatedModel {
 public:
  /// Has an axis of that length along each variable whose length is not zero.
  InterpolatedModel(Point centre, In lengths);

  [[nodiscard]] const Point& centre() const { return centre_; }
  /// One in each row.
  [[nodiscard]] const Matrix& axes() const { return axes_; }
  /// How many points it holds once it is full.
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  [[nodiscard]] Vector coordinates_of(In x) const;
  /// The model at u, less the model at the centre.
  [[nodiscard]] double change(In u) const;
  /// The model at the centre, which noise makes differ from the value there.
  [[nodiscard]] double base() const { return centre_.value + offset_; }
  /// How much the model changes over a typical step to the edge of the region.
  [[nodiscard]] double variation() const;
  /// The largest difference between the centre's value and another point's.
  [[nodiscard]] double spread() const;
  /// The direction in which the points say least about the slope, times the variance of that slope.
  /// One point at the edge of the region gives a variance of about 1.
  [[nodiscard]] Vector least_known() const;

  /// The x inside the region and the bounds at which the model is least.
  [[nodiscard]] Vector minimum(const Box& box) const { return least_of(hessian_, gradient_, box); }
  /// The x inside them that lies farthest along a direction of u.
  [[nodiscard]] Vector farthest(In direction, const Box& box) const;

  /// Takes in a point, in place of the farthest if it is full. It may become the centre.
  void add(Point point, bool as_centre);
  /// `noise` is the standard deviation of the values.
  void fit(double noise);
  void forget_curvature() { std::ranges::fill(hessian_.values, 0); }

  void stretch(double factor);
  void stretch(std::size_t axis, double factor);
  /// Turns the axes to those of the Hessian, and lengthens the ones along which it curves least. So
  /// the region follows a valley, and the units of the variables cease to matter.
  void reshape();

 private:
  [[nodiscard]] Vector least_of(const Matrix& hessian, In gradient, const Box& box) const;
  void factor(double noise);
  void solve(Matrix& hessian, Vector& gradient, double& offset) const;
  void drop_stale_curvature(const Point& point);

  Point centre_;
  std::vector<Point> points_;  // The others, oldest first.
  std::size_t capacity_;
  Matrix axes_;
  Matrix duals_;  // Row k times x - centre is u[k].
  Vector gradient_;
  Matrix hessian_;
  double offset_ = 0;

  Matrix places_;       // The u of each point.
  Matrix factor_;       // L, the Cholesky factor of the covariance of what is not linear.
  Matrix whitened_;     // Row k is inverse(L) times the points' u[k].
  Matrix information_;  // The inverse of the gradient's covariance.
  Matrix information_factor_;
  double noise_variance_ = 0;
  int stale_ = 0;  // How many points in a row were predicted far better without the old Hessian.
};

}  // namespace talweg::descent
