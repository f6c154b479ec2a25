// The face of the feasible set that a point of a large problem rests on. Nothing spans it: steps
// along it come from the factor of the KKT matrix.
#pragma once

#include "solve/task/kkt.hpp"

namespace talweg::descent {

/// All is in the units of the Kkt, which must be linearized at the point.
class SparseFace {
 public:
  /// For each row, the limit at which it is held, or NaN. Fixed rows are held in any case.
  SparseFace(Kkt& kkt, Vector targets, Vector multipliers);

  /// Finds Newton's step within the face, and the multipliers at its end. Curvature is added until
  /// the model is convex there; returns false if `most_shift` is not enough.
  bool find_step(In lengths, double most_shift);
  /// Lets go of each limit whose multiplier pulls the wrong way. Returns how many there were.
  std::size_t release();
  /// Holds each limit that x or the constraints lie beyond, and returns how many there were.
  std::size_t hold_broken(Out x);

  /// Moves x back onto the face and inside the bounds. Returns the amount to add to the objective
  /// there to make up for what is still missed, or NaN if x could not be made feasible.
  [[nodiscard]] double restore(Out x) const;
  /// A direction along the face of about the least curvature, by inverse iteration. Empty if that
  /// curvature is clearly positive.
  [[nodiscard]] Vector weakest_direction() const;
  [[nodiscard]] double curvature_along(In direction) const;
  /// The rounding error of the Lagrangian, beyond that of the objective.
  [[nodiscard]] double noise() const;
  /// The free variables that are in no active constraint, and whose derivatives change the
  /// objective by less than `noise`.
  [[nodiscard]] Indices idle(double noise) const;

  [[nodiscard]] bool holds(std::size_t row) const { return !std::isnan(targets_[row]); }

  /// As a share of each variable's terms, curvature below this is the Hessian's own error.
  static constexpr double faint_curvature = 1e-9;

  Vector step;
  Vector multipliers;
  /// Of the Lagrangian.
  Vector gradient;
  /// That the step predicts; and what rounding error alone would predict.
  double decrease = unknown;
  double least_decrease = 0;

 private:
  void measure(In lengths);
  bool factor(double most_shift);
  bool stabilize();

  Kkt& kkt_;
  std::size_t variables_;
  Vector targets_;
  /// The sizes of the terms: in each entry of the gradient, and then in each constraint.
  Vector sizes_;
  /// For each variable, the curvature that those terms stand for, over this distance.
  Vector curvatures_;
  Vector reaches_;
  double shift_ = 0;
  double stabilization_ = 0;  // Not zero once the matrix has been found singular.
};

}  // namespace talweg::descent
