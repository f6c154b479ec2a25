// The trust-region subproblem: the least of g'p + p'Hp/2 for |p| <= radius.
#pragma once

#include "linalg/dense.hpp"

namespace talweg::descent {

/// Solved exactly, so that a step leaves a saddle along its negative curvature (More and Sorensen,
/// 1983). The factors are kept for further radii.
class TrustStep {
 public:
  /// Poses the problem in the variables `free`, each multiplied by its `scale`.
  void pose(const Matrix& hessian, In gradient, In scale, const Indices& free);

  /// The length of the Newton step, or NaN if the Hessian is not positive definite.
  [[nodiscard]] double newton_length() const { return newton_length_; }
  [[nodiscard]] In gradient() const { return gradient_; }

  [[nodiscard]] In solve(double radius);

 private:
  bool solve_by_factors(double radius);
  bool solve_by_search(double radius);
  bool solve_shifted(double shift);
  double shifted_length(double shift);

  Matrix hessian_;
  Matrix factor_;
  Matrix shifted_;
  Vector gradient_;
  Vector newton_;
  double newton_length_ = 0;
  Spectrum spectrum_;
  Vector slopes_;  // The gradient and the step, along each eigenvector.
  Vector parts_;
  Vector step_;
};

}  // namespace talweg::descent
