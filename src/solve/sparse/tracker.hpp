// Evaluating a system for a solver: applies the loss, keeps the best point, and enforces the
// limits.
#pragma once

#include <exception>
#include <utility>
#include <vector>

#include "solve/sparse/system.hpp"

namespace talweg::sparse {

/// Thrown through the solver, when the evaluations run out, the callback asks, or a root is hit.
struct Stop : std::exception {
  explicit Stop(Status status) : status(status) {}
  Status status;
};

class Tracker {
 public:
  Tracker(const System& system, In start, const Options& options);

  /// Returns the cost. A point that is the latest or the best is not evaluated again.
  double move_to(In x);
  /// Steps only ever approach zero. This sets the variables that have all but reached it to zero
  /// itself, unless that raises the cost.
  void try_zeros();
  /// The Jacobian there.
  const Jacobian& jacobian(bool careful = false);
  /// The same with no copy: it keeps the memory of `into` in exchange.
  void take_jacobian(bool careful, Jacobian& into) {
    jacobian(careful);
    std::swap(jacobian_, into);
    jacobian_point_.clear();
  }
  /// The noise of each residual, beyond rounding.
  void expect_noise(double deviation) {
    if (std::exchange(deviation_, deviation) != deviation) jacobian_point_.clear();
  }

  [[nodiscard]] const Progress& here() const { return here_; }
  [[nodiscard]] const Progress& best() const { return best_; }
  /// Least squares on rows scaled by these has the loss's own gradient.
  [[nodiscard]] In weights() const { return weights_; }
  /// The squared norm of data whose rounding error would be that of the residuals.
  [[nodiscard]] double data_squared() const { return data_squared_; }

  const System& system;
  const Options& options;

 private:
  void apply_loss();
  void note_if_best();

  std::vector<double> start_;
  /// Below this cost, the run is near enough to a root to try zeros once.
  double near_root_ = 0;
  Progress here_;
  Progress best_;
  std::vector<double> weights_;
  Jacobian jacobian_;
  std::vector<double> jacobian_point_;
  bool jacobian_careful_ = false;
  double deviation_ = 0;
  double data_squared_ = 0;
};

}  // namespace talweg::sparse
