// The factored Hessian of some of the variables, and the dependences among features that it shows.
#pragma once

#include <cstddef>
#include <vector>

#include "train/cost/objective.hpp"

namespace talweg::training {

/// Below this ratio of a pivot to its diagonal, a Gram matrix has too few digits left.
inline constexpr double weak_pivot = 1e-10;

/// A variable that depends on those before it is held at zero. Vectors are of the whole problem's
/// size, and are zero outside the chosen variables.
class Factor {
 public:
  /// Of the curvature in `at`, which is a Gram matrix or R, with `ridge` added to its diagonal.
  Factor(const Evaluation& at, In ridge, Indices variables);

  /// The ratio of the kth pivot to its diagonal, or 0 if that variable is held. It is 1 - R² of the
  /// variable on those before it.
  [[nodiscard]] double independence(std::size_t k) const;
  [[nodiscard]] double least_independence() const;

  [[nodiscard]] Vector newton_step(In gradient) const;
  /// Row k moves the kth variable by 1, and cancels it as well as those before it can.
  [[nodiscard]] linalg::Matrix conjugate_directions() const;
  /// Rows whose outer products sum to the inverse.
  [[nodiscard]] linalg::Matrix whitening() const;

 private:
  void orthogonalise(In root, In ridge);

  std::size_t size_;
  Indices variables_;
  Vector diagonal_;
  /// As kernel/triangle.hpp lays them out.
  Vector factors_;
};

/// A feature that is, or nearly is, a sum of multiples of others.
struct Dependence {
  std::size_t feature;
  /// Those others, and the intercept if it is one of them.
  Indices partners;
  /// Whether it is so to rounding, so that the data cannot tell their coefficients apart.
  bool exact;
};

/// Whether a QR factor of the rows is worth its cost, which does not fall with their sparsity.
[[nodiscard]] bool affords_qr(const Objective& objective);

/// Whether some pages show each direction of the features about as well as all the rows do.
[[nodiscard]] bool represents_all(Objective& objective, const Pages& pages);

/// Without a penalty, it also takes each exactly dependent feature out of the free variables. A
/// wide problem is not searched, nor a penalised one unless that is cheap.
[[nodiscard]] std::vector<Dependence> find_dependences(Objective& objective);

}  // namespace talweg::training
