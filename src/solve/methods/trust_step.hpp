// The trust-region subproblem: the least of g'p + p'Hp/2 for |p| <= radius.
#pragma once

#include "linalg/dense.hpp"

namespace talweg::descent {

/// Solved exactly, so that a step leaves a saddle along its negative curvature (Moré and Sorensen,
/// 1983). The factors are kept for further radii.
class TrustStep {
 public:
  /// Poses the problem in the variables `free`, each multiplied by its `scale`.
  void pose(const Matrix& hessian, In gradient, In scale, const Indices& free);

  /// The length of the Newton step, or NaN if the Hessian is not positive definite.
  [[nodiscard]] double newton_length() const { return newton_length_; }

  [[nodiscard]] In solve(double radius);

 private:
  bool solve_by_factors(double radius);
  In solve_by_eigenvectors(double radius);
  bool solve_shifted(double shift, double least_pivot);
  double shifted_length(double shift);

  Matrix hessian_;
  Matrix factor_;  // Of H + shift I, if `factored_`; `step_` is then its solution.
  double shift_ = 0;
  bool factored_ = false;
  Vector gradient_;
  Vector newton_;
  double newton_length_ = 0;
  Spectrum spectrum_;
  Vector slopes_;  // The gradient and the step, along each eigenvector.
  Vector parts_;
  Vector step_;
};

}  // namespace talweg::descent
