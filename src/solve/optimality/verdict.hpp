// Whether a point is a minimum, judged apart from the method that found it: feasible, stationary,
// not a saddle, not a plateau. Derivatives say where to look; the objective's own values decide.
#pragma once

#include "solve/task/task.hpp"

namespace talweg::descent {

enum class Effort {
  /// Only a minimum that fits a positive definite model counts. Where the point is not yet at its
  /// bottom, `Verdict::lower` is the Newton step.
  brief,
  usual,
  /// The method can do no better, so rounding error is measured and allowed for.
  thorough,
};

struct VerdictSettings {
  /// The size of each variable; positive even where it is now zero.
  In lengths;
  double first_value = unknown;
  double tolerance = default_tolerance;
  Effort effort = Effort::usual;
};

enum class Finding {
  minimum,
  unfinished,  ///< Not feasible, or not stationary.
  saddle,      ///< Stationary, with a lower point nearby.
  flat,        ///< On a plateau.
  nonsmooth,   ///< The derivatives predict a decrease that the values do not show.
  edge,        ///< Against the edge of the region where the objective is defined.
};

struct Verdict {
  Finding finding = Finding::unfinished;
  /// A lower feasible point, if one was seen.
  Vector lower;
  /// Whether `lower` lies across a plateau, where no derivative leads to it.
  bool across_plateau = false;
  /// Whether the objective is level in some direction, even if it rises further out.
  bool level = false;
  Indices undetermined;
  Vector multipliers;
  /// That the Newton step predicts.
  double decrease = unknown;
  double violation = 0;
  Matrix hessian;

  /// Adds the variables whose move along a level direction is over `share` of the largest, each
  /// measured in its length.
  void note_undetermined(In direction, In lengths, double share);
};

/// `point` holds its gradient.
[[nodiscard]] Verdict judge(const Task& task, const Point& point, const VerdictSettings& settings);

/// In sparse_verdict.cpp: what `judge` does for a task that has its `kkt`.
[[nodiscard]] Verdict judge_sparse(const Task& task, const Point& point,
                                   const VerdictSettings& settings);

/// A clearly lower feasible point close by, with no hill between; empty if none was found. It takes
/// values alone, so it serves at a kink, where derivatives show nothing.
[[nodiscard]] Vector lower_nearby(const Task& task, const Point& point, In start,
                                  double first_value);

/// The same by differences on each side of a kink, which find a ridge too thin to hit by chance.
[[nodiscard]] Vector lower_along_ridge(const Task& task, const Point& point, In start,
                                       double first_value);

}  // namespace talweg::descent
