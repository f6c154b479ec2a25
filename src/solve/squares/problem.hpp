// A least-squares problem as the solver sees it: an evaluator and a plain description.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "eval/fold.hpp"
#include "talweg/result.hpp"

namespace talweg::squares {

class Residuals {
 public:
  virtual ~Residuals() = default;

  /// Writes the packed triangle of the columns [J r] at a point, and returns the cost: |r|², or a
  /// loss whose gradient is 2·Jᵀr.
  virtual double fold(std::span<const double> point, Fold kind, std::span<double> triangle) = 0;

  /// Whether `fold` takes Fold::edges, beside the other two kinds.
  [[nodiscard]] virtual bool folds_edges() const { return false; }

  /// Writes Jᵀr and then |r|², computed in extended precision. Returns false if it cannot.
  virtual bool precise_gradient(std::span<const double> /*point*/, std::span<double> /*gradient*/) {
    return false;
  }

  /// Where derivatives come from differences: how many calls of the model a fold takes. Otherwise
  /// 0, and the next three are not used.
  [[nodiscard]] virtual std::size_t calls_in_fold() const { return 0; }
  /// The cost alone, from one call.
  virtual double cost(std::span<const double> /*point*/) { return unknown; }
  /// As `fold`, at the point of the last `cost`, with no call: J is that of the last fold,
  /// corrected along the step since. NaN if it cannot.
  virtual double fold_by_secant(std::span<const double> /*point*/, Fold /*kind*/,
                                std::span<double> /*triangle*/) {
    return unknown;
  }

  /// Says how uncertain each residual was found to be, so that differences can be wide enough.
  virtual void expect_noise(double /*deviation*/) {}

  /// Columns of J that are nearer than this to depending on one another cannot be told apart.
  [[nodiscard]] virtual double resolution() const { return 1e-12; }
};

struct Problem {
  Residuals& residuals;
  std::size_t rows = 0;
  std::span<const double> lower;
  std::span<const double> upper;
  /// Marks the parameters in which the residuals are linear, all together.
  std::span<const char> linear;
  /// The squared norm of the weighted data, or 0 if there is no such thing.
  double data_squared = 0;
  /// Marks those in which the model is linear, where a loss keeps the residuals from being so.
  std::span<const char> amplitudes = linear;

  [[nodiscard]] std::size_t size() const { return lower.size(); }
};

inline constexpr double default_tolerance = 1e-8;

struct Settings {
  /// See LmSettings::tolerance.
  double tolerance = default_tolerance;
  std::size_t max_iterations = 200;
  /// Variable projection: solve exactly for the linear parameters at every trial.
  bool projecting = false;
  /// Do so once, at the start.
  bool project_start = false;
};

/// What the data determine at a point. Matrices are stored by columns, each as long as the point.
struct Determination {
  /// W, such that W·Wᵀ is the inverse of JᵀJ (a generalized one, if there are null directions).
  std::vector<double> whitening;
  /// Steps that leave the residuals unchanged, each of unit length once scaled by `column_norms`.
  std::vector<double> null_directions;
  /// 1 for a column that is zero.
  std::vector<double> column_norms;
  std::size_t rank = 0;
  /// The largest factor by which correlation inflates a variance: about the squared condition
  /// number.
  double inflation = 1;
  /// The share of a null direction, below which a quantity is taken not to move along it.
  double null_threshold = 0;

  /// Whether a quantity with this gradient stays the same along every null direction.
  [[nodiscard]] bool determines(std::span<const double> gradient) const;
  [[nodiscard]] bool determines_parameter(std::size_t index) const;
  [[nodiscard]] bool complete() const { return null_directions.empty(); }
};

struct Solution {
  Status status = Status::not_finite;
  std::vector<double> point;
  double cost = unknown;
  /// The cost's rounding error.
  double noise = 0;
  std::size_t iterations = 0;
  std::size_t evaluations = 0;
  /// Empty unless the status is `converged` or `flat`.
  Determination determination;
};

}  // namespace talweg::squares
