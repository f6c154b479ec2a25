// The Hessian of some of the variables, factored. A variable that depends on those before it is
// held.
#pragma once

#include "train/cost/objective.hpp"

namespace talweg::training {

/// Below this ratio of a pivot to its diagonal, a Gram matrix has too few digits left.
inline constexpr double weak_pivot = 1e-10;

/// Vectors are of the whole problem's size, and are zero outside the chosen variables.
class Factor {
 public:
  /// Of the curvature in `at`, which is a Gram matrix or R, with `ridge` added to its diagonal.
  Factor(const Evaluation& at, In ridge, Indices variables);

  /// The least ratio of a pivot to its diagonal: 1 - R² of a variable on those before it.
  [[nodiscard]] double weakest() const { return weakest_; }
  [[nodiscard]] const Indices& variables() const { return variables_; }
  /// That ratio for `variables()[k]`, or 0 if it is held.
  [[nodiscard]] double independence(std::size_t k) const;

  [[nodiscard]] Vector solve(In right) const;
  /// The direction that moves `variables()[k]` by 1 and cancels it as well as those before it can.
  [[nodiscard]] Vector cancelling(std::size_t k) const;
  /// Rows whose outer products sum to the inverse.
  [[nodiscard]] linalg::Matrix whitening() const;

 private:
  void factor_gram(In gram, In ridge);
  void factor_root(In root, In ridge);

  std::size_t size_;
  Indices variables_;
  Vector diagonal_;
  /// As kernel/triangle.hpp lays them out.
  Vector factors_;
  double weakest_ = 1;
};

}  // namespace talweg::training
