// The linear equations of a Newton step, dense or sparse, and regular or not.
#pragma once

#include "linalg/lu.hpp"
#include "linalg/sparse_solver.hpp"
#include "solve/roots/roots.hpp"

namespace talweg::descent {

class NewtonSystem {
 public:
  /// Each applies once the largest entry of every row is 1.
  struct Thresholds {
    /// Below it, the rank is worked out with more care.
    double least_pivot;
    double rank_cutoff;
    /// An unknown that has only been near zero has shown nothing of its units, so a column that is
    /// smaller than this has its length raised.
    double small_column = 0;
  };

  NewtonSystem(const Box& box, Thresholds thresholds) : box_(box), thresholds_(thresholds) {}

  /// Measures each free unknown in its length. Slopes that are not finite become 0. Returns whether
  /// the Jacobian is regular.
  bool factor(Jacobian& jacobian, Out lengths);
  /// The shortest step that comes nearest to removing the residuals.
  void solve(In residuals, Out step);

 private:
  void find_scales(const Jacobian& jacobian, Out lengths);

  const Box& box_;
  Thresholds thresholds_;
  Vector rows_;
  Vector columns_;
  Vector work_;
  bool regular_ = false;
  Matrix matrix_;
  Lu lu_;
  Matrix inverse_;
  std::optional<SparseSolver> sparse_;
};

/// For each residual, the change that the last digits of x are worth.
[[nodiscard]] Vector rounding_errors(const Jacobian& jacobian, In x);

}  // namespace talweg::descent
