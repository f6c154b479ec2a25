// A task with sparse derivatives, and its Karush-Kuhn-Tucker matrix
//
//   [ H + D   J' ]
//   [ J      -E  ]
//
// where H is the Hessian of the Lagrangian, and D and E are diagonal. Rows are numbered alike
// everywhere: the variables, and then the constraints.
#pragma once

#include <memory>

#include "linalg/sparse_ldlt.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {

/// The objective and each constraint are multiplied by a power of two, which brings their slopes at
/// the start into a middling range. All that this gives and takes is in those units.
class Kkt {
 public:
  /// Null if the task has no second derivatives, or the factor would take too much memory or time.
  [[nodiscard]] static std::unique_ptr<Kkt> of(const Task& task, In start);

  [[nodiscard]] std::size_t variables() const { return variables_; }
  [[nodiscard]] std::size_t size() const { return limits_.size(); }
  /// A variable's bounds, or a constraint's limits.
  [[nodiscard]] Interval limits(std::size_t row) const { return limits_[row]; }
  [[nodiscard]] bool is_fixed(std::size_t row) const {
    return limits_[row].lower == limits_[row].upper;
  }
  [[nodiscard]] double objective_scale() const { return objective_scale_; }

  /// The objective, and the constraints' values.
  double values(In x, Out constraints) const;
  /// Sets `value`, `gradient` and `constraints`. Returns whether they can be used.
  bool linearize(In x);
  [[nodiscard]] double violation(In lengths) const {
    return constraints.violation(std::span(limits_).subspan(variables_), lengths);
  }
  /// That point in the task's own units, with these multipliers.
  [[nodiscard]] Point point_with(In multipliers) const;
  /// From the task's units.
  [[nodiscard]] Vector scaled_multipliers(In multipliers) const;
  /// weight * gradient + J' multipliers
  void lagrangian_gradient(double weight, In multipliers, Out out) const;
  /// Sets `hessian` at that point, with the objective times `weight`.
  void set_hessian(double weight, In multipliers);

  enum class Factor {
    /// H + D is positive definite wherever the constraints let x move.
    convex,
    indefinite,
    singular,
  };
  /// `diagonal` holds D and then E. An infinite entry leaves its row and column out.
  Factor factor(In diagonal);
  /// Returns whether the solution is accurate. It is zero in the rows that are left out.
  /// Refinement stops at a backward error of `enough`, or at rounding error.
  bool solve(Out right_side, double enough = 0);

  double value = unknown;
  Vector gradient;
  Linearization constraints;
  /// The lower triangle.
  Jacobian hessian;

 private:
  Kkt(const Task& task, std::size_t variables);
  bool find_hessians();
  void choose_scales();
  void pin_at_bounds();

  const Task task_;
  std::size_t variables_;
  std::vector<Interval> limits_;
  double objective_scale_ = 1;
  Vector scales_;
  /// The Jacobian's entries whose constraint is met by fixing their variable.
  Indices pins_;
  Point point_;
  bool usable_ = false;
  /// Whether the Hessian is formed whole, since the places of its entries are not known.
  bool dense_ = false;
  Jacobian part_;
  /// The diagonal, the Hessian and the Jacobian, in turn.
  Jacobian matrix_;
  std::vector<char> left_out_;
  std::optional<SparseLdlt> factor_;
  Vector right_side_;
};

}  // namespace talweg::descent
