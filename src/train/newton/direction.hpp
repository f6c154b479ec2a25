// Newton's step where a factor will not do: with the L1 penalty's kinks, or without the Hessian.
#pragma once

#include <algorithm>
#include <cstddef>

#include "train/newton/factor.hpp"

namespace talweg::training {

/// The part of space, around a point, in which the L1 penalty is smooth.
struct Orthant {
  Orthant() = default;
  Orthant(const Objective& objective, In point, In smooth_gradient);

  /// Sets to zero each variable that has left the orthant.
  void clip(Out point) const;

  /// The free variables, less those that the penalty holds at zero.
  Indices moving;
  /// Each penalised variable's sign here; 0 for the others.
  Vector signs;
  /// Of the whole objective. Zero outside `moving`.
  Vector gradient;
};

/// The step to the minimum of the quadratic model plus the L1 penalty. `at` has the Gram matrix.
[[nodiscard]] Vector lasso_step(const Objective& objective, In point, const Evaluation& at);

struct Step {
  Vector change;
  /// False if the curvature or the iterations ran out.
  bool solved = true;
};

struct ConjugateLimits {
  /// It ends when the residual has fallen by this factor, or would lower the objective by no more
  /// than `negligible`.
  double forcing = 0;
  double negligible = 0;
  /// The share of its own diagonal that is added to the Hessian.
  double damping = 0;
  std::size_t most_iterations = 1000;
};

/// Newton's step within an orthant, by conjugate gradients. `at` has the Hessian's diagonal.
[[nodiscard]] Step conjugate_step(Objective& objective, const Pages& pages, In point,
                                  const Evaluation& at, const Orthant& orthant,
                                  const ConjugateLimits& limits);

/// How much a step lowers the objective to first order, the L1 penalty counted exactly.
[[nodiscard]] double linear_decrease(const Objective& objective, In point, In gradient, In step);

/// Moves a value towards zero by `threshold`, but not past it.
[[nodiscard]] inline double soft_threshold(double value, double threshold) {
  return value - std::clamp(value, -threshold, threshold);
}

}  // namespace talweg::training
