// The constraints' values and slopes at one point.
#pragma once

#include "solve/task/quadratic_program.hpp"
#include "solve/task/task.hpp"

namespace talweg::descent {

struct Linearization {
  Vector values;
  Jacobian slopes;

  /// Returns whether the values are finite. A slope that is not finite is taken as zero.
  bool update(const Task& task, In x);

  /// How much each constraint changes when each variable moves by its length: the size of its
  /// terms.
  [[nodiscard]] Vector sizes(In lengths) const;

  /// The largest breach of a limit, relative to the size of that constraint's terms.
  [[nodiscard]] double violation(std::span<const Interval> limits, In lengths) const;
};

/// For few variables.
struct DenseLinearization : Linearization {
  Matrix jacobian;

  bool update(const Task& task, In x);

  /// One of the `sizes`.
  [[nodiscard]] double size(std::size_t j, In lengths) const;

  /// How far variable i must move to matter as much as the other terms of some constraint; 0 if it
  /// is in none.
  [[nodiscard]] double leverage(std::size_t i, In x, std::span<const Interval> limits) const;

  /// The limits on a step from x, measured in `lengths`: the constraints, then a row for each
  /// variable if there are bounds. Each row has been divided by its entry of `norms`.
  [[nodiscard]] LinearLimits on_steps(const Task& task, In x, In lengths, Vector& norms) const;
};

/// A sparse factor gives each variable with an error relative to the others. These are `lengths`,
/// raised where need be to a small share of the typical entry of x.
[[nodiscard]] Vector resolved_lengths(In lengths, In x);

/// As `Linearization::violation`, with the variables' own sizes for lengths.
[[nodiscard]] double violation_at(const Task& task, In x);

/// The rows and columns `chosen` of a square matrix, each times its entry of `units`.
void select_scaled(const Matrix& matrix, const Indices& chosen, In units, Matrix& part);

/// The Hessian of f + multipliers . c, with zeros where it is not finite.
[[nodiscard]] Matrix lagrangian_hessian(const Task& task, In x, In multipliers);

}  // namespace talweg::descent
