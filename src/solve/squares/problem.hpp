// A least-squares problem as the solver sees it: an evaluator and a plain description.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "eval/fold.hpp"
#include "solve/squares/linear_model.hpp"
#include "talweg/result.hpp"

namespace talweg::squares {

/// See CostFunction::resolution: differences keep half of the digits.
inline constexpr double resolution_of_differences = 1e-8;

/// A sum of squares |r|², or a loss whose gradient is 2·Jᵀr. The structure of J is its own affair:
/// the driver and the verdict see only the linear models that it makes.
class CostFunction {
 public:
  virtual ~CostFunction() = default;

  /// For so many parameters. It must not outlive this.
  [[nodiscard]] virtual std::unique_ptr<LinearModel> make_model(std::size_t size) = 0;

  /// Writes Jᵀr and then |r|², computed in extended precision. Returns false if it cannot.
  virtual bool precise_gradient(std::span<const double> /*point*/, std::span<double> /*gradient*/) {
    return false;
  }

  /// Where derivatives come from differences: how many calls of the model they take. Otherwise 0.
  [[nodiscard]] virtual std::size_t calls_in_fold() const { return 0; }
  /// Whether `cost` exists, and is several times as quick as a linear model.
  [[nodiscard]] virtual bool has_cheap_cost() const { return calls_in_fold() > 2; }
  virtual double cost(std::span<const double> /*point*/) { return unknown; }

  /// Says how uncertain each residual was found to be, so that differences can be wide enough.
  virtual void expect_noise(double /*deviation*/) {}

  /// Columns of J that are nearer than this to depending on one another cannot be told apart.
  [[nodiscard]] virtual double resolution() const { return 1e-12; }
};

/// An evaluator with a dense Jacobian, which it folds into a triangle.
class Residuals : public CostFunction {
 public:
  [[nodiscard]] std::unique_ptr<LinearModel> make_model(std::size_t size) final;

  /// Writes the packed triangle of the columns [J r] at a point, and returns the cost.
  virtual double fold(std::span<const double> point, Fold kind, std::span<double> triangle) = 0;

  /// Whether `fold` takes Fold::edges, beside the other two kinds.
  [[nodiscard]] virtual bool folds_edges() const { return false; }

  /// The residuals of the middle row of each whole run of `stride` rows; or null, if rows cannot be
  /// left out. They must not outlive these.
  [[nodiscard]] virtual std::unique_ptr<Residuals> sample(std::size_t /*stride*/) { return {}; }

  /// As `fold`, at the point of the last `cost`, with no call: J is that of the last fold,
  /// corrected along the step since. NaN if it cannot.
  virtual double fold_by_secant(std::span<const double> /*point*/, Fold /*kind*/,
                                std::span<double> /*triangle*/) {
    return unknown;
  }
};

struct Problem {
  CostFunction& evaluator;
  std::size_t rows = 0;
  std::span<const double> lower;
  std::span<const double> upper;
  /// Marks the parameters in which the residuals are linear, all together.
  std::span<const char> linear;
  /// The squared norm of the weighted data, or 0 if there is no such thing.
  double data_squared = 0;
  /// Marks those in which the model is linear, where a loss keeps the residuals from being so.
  std::span<const char> amplitudes = linear;
  /// Of a robust loss, or NaN. Outliers add to such a cost, but not to its scale.
  double loss_scale = unknown;

  [[nodiscard]] Problem with(CostFunction& other) const {
    return {other, rows, lower, upper, linear, data_squared, amplitudes, loss_scale};
  }
  [[nodiscard]] std::size_t size() const { return lower.size(); }
  [[nodiscard]] bool is_linear() const { return std::ranges::count(linear, 0) == 0; }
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
  /// Leave the linear parameters undamped, as projection does, but with no exact solve.
  bool undamped_linear = false;
  /// Set if the start comes from a verified minimum of a sample, which lies in a random direction
  /// from that of all the rows: what the first step from there promised, or 0 if none was taken.
  std::optional<double> displacement;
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
