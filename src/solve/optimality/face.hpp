// The face of the feasible set that a point rests on: the bounds and constraints that hold it, and
// the directions that they leave free.
#pragma once

#include "solve/task/linearization.hpp"

namespace talweg::descent {

class Face {
 public:
  /// Finds the multipliers afresh, by least squares with their signs respected. `lengths` are the
  /// variables' sizes.
  Face(const Task& task, const Point& at, In lengths);

  /// Moves x back onto the face and inside the bounds. Returns the amount to add to the objective
  /// there to make up for what is still missed, or NaN if x could not be made feasible.
  [[nodiscard]] double restore(Out x) const;

  /// Whether variable i is in an active constraint.
  [[nodiscard]] bool ties(std::size_t i) const {
    return std::ranges::any_of(active_, [&](auto j) { return constraints_.jacobian(j, i) != 0; });
  }

  /// The Hessian along the rows of `basis`.
  [[nodiscard]] Matrix reduced_hessian() const;

  /// The gradient of the Lagrangian.
  void slope_at(In x, Out slope) const;

  /// Rows that span the free directions, each of unit length once the variables are multiplied by
  /// the root of their curvature.
  Matrix basis;
  /// Of the Lagrangian.
  Vector gradient;
  Matrix hessian;
  Vector multipliers;
  /// The variables that no bound holds.
  Indices free;
  double violation = 0;

 private:
  void find_active_set(const Point& at, In lengths);
  [[nodiscard]] Vector units_of_free(const Point& at, In lengths) const;
  void span_tangents(In units);

  const Task& task_;
  DenseLinearization constraints_;
  Vector sizes_;
  Indices active_;
  Vector targets_;
  /// Row k moves x so as to raise active constraint k by one.
  Matrix corrections_;
};

}  // namespace talweg::descent
