// Least squares on a vector of residuals that has no rows of data behind it: any number of them, in
// any number of variables, with a dense, sparse or operator Jacobian.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "linalg/jacobian.hpp"
#include "solve/squares/problem.hpp"
#include "talweg/loss.hpp"

namespace talweg::sparse {

using namespace linalg;

/// What is asked of differences.
struct Care {
  /// More digits.
  bool central = false;
  /// The noise of each residual, beyond rounding.
  double deviation = 0;
};

struct System {
  std::size_t rows = 0;
  std::function<void(In x, Out residuals)> residuals;
  /// Is given the residuals at x.
  std::function<void(In x, In residuals, Care care, Jacobian& jacobian)> jacobian;
  /// How many calls of `residuals` the Jacobian takes, if it comes from differences.
  std::size_t calls_in_jacobian = 0;
  /// The relative rounding error of the residuals, if they are less precise than doubles.
  double coarseness = 0;

  [[nodiscard]] bool exact() const { return calls_in_jacobian == 0; }
};

/// A point with its residuals, and the effort so far.
struct Progress {
  std::vector<double> x;
  std::vector<double> residuals;
  /// The sum of squares, or of the loss.
  double cost = unknown;
  std::size_t iterations = 0;
  /// Of the residuals, apart from those for differences; and of the Jacobian.
  std::size_t evaluations = 0;
  std::size_t jacobians = 0;
};

struct Options {
  std::vector<double> lower;
  std::vector<double> upper;
  Loss loss = Loss::squares;
  double loss_scale = 1;
  /// In place of `loss`: for each z = (residual/scale)², writes ρ(z) and ρ'(z).
  std::function<void(In z, Out values, Out slopes)> own_loss;
  double tolerance = squares::default_tolerance;
  /// Also stop, as `converged`, after a step that lowers the cost by less than this fraction.
  double least_progress = 0;
  std::optional<std::size_t> max_evaluations;
  /// Sees each point that lowers the cost. Returning false stops the run as `interrupted`.
  std::function<bool(const Progress&)> callback;
  /// The residuals at the start, if they are known.
  std::vector<double> first_residuals;
};

struct Outcome : Progress {
  Status status = Status::not_finite;
  /// Of the residuals themselves, whatever the loss.
  Jacobian jacobian;
  /// The inverse of JᵀJ, weighted by the loss. Empty if it does not exist, or is too large to form.
  std::vector<double> inverse;
  /// The variables that can move without changing the residuals.
  std::vector<std::size_t> undetermined;
};

/// The minimum that the start leads to. It must lie within the bounds.
[[nodiscard]] Outcome solve(const System& system, In start, const Options& options);

}  // namespace talweg::sparse
