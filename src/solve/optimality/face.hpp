// The face of the feasible set that a point rests on: the bounds and constraints that hold it, and
// the directions that they leave free.
#pragma once

#include "solve/task/linearization.hpp"

namespace talweg::descent {

class Face {
 public:
  /// Finds the multipliers afresh, by least squares with their signs respected. `lengths` are the
  /// variables' sizes, and `noise` is the rounding error in the objective.
  Face(const Task& task, const Point& at, In lengths, double noise);

  /// Moves x back onto the face and inside the bounds. Returns the amount to add to the objective
  /// there to make up for what is still missed, or NaN if x could not be made feasible.
  [[nodiscard]] double restore(Out x) const;

  /// The gradient of the Lagrangian.
  void slope_at(In x, Out slope) const;

  /// Rows that span the free directions, each of unit length once the variables are multiplied by
  /// the root of their curvature.
  Matrix basis;
  /// Of the Lagrangian.
  Vector gradient;
  Matrix hessian;
  Vector multipliers;
  /// The variables that no bound holds, and the factor by which each is scaled.
  Indices free;
  Vector scale;
  /// The rounding error that the constraints add to the Lagrangian.
  double noise = 0;
  double violation = 0;

 private:
  void hold_by_slope(const Point& at, double objective_noise);
  void hold_by_multipliers(const Point& at, In lengths);
  void choose_scale(const Point& at, In lengths);
  void span_tangents();

  const Task& task_;
  Linearization constraints_;
  Vector sizes_;
  Indices held_;
  Vector targets_;
  /// Row k moves x so as to raise held constraint k by one.
  Matrix corrections_;
};

}  // namespace talweg::descent
