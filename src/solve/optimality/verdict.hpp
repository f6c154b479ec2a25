// Whether a point is a minimum, judged apart from the method that found it: feasible, stationary,
// not a saddle, not a plateau. Derivatives say where to look; the objective's own values decide.
#pragma once

#include "solve/task/task.hpp"

namespace talweg::descent {

/// What the verdict may know of the run.
struct Scrutiny {
  /// The size of each variable; positive even where it is now zero.
  In lengths;
  double first_value = unknown;
  double tolerance = default_tolerance;
  /// Whether the method can do no better, so that the look should be thorough and forgive rounding.
  bool exhausted = false;
  /// Whether only a plain bowl counts, and nothing else is looked into. Where the point is not yet
  /// at its bottom, `Verdict::lower` is the Newton step.
  bool brief = false;
};

enum class Finding {
  minimum,
  unfinished,  ///< Not feasible, or not stationary.
  saddle,      ///< Stationary, with lower ground nearby.
  flat,        ///< On a plateau.
  rough,       ///< The derivatives promise a fall that the values do not show.
  edge,        ///< Against the edge of the region where the objective is defined.
};

struct Verdict {
  Finding finding = Finding::unfinished;
  /// A lower feasible point, if one was seen.
  Vector lower;
  /// Whether `lower` lies across a plateau, where no derivative leads to it.
  bool across_plateau = false;
  /// Whether the ground is level in some direction, even if it rises further out.
  bool level = false;
  Indices undetermined;
  Vector multipliers;
  /// The fall that the Newton step promises.
  double fall = unknown;
  double violation = 0;
  Matrix hessian;
};

/// `point` holds its gradient.
[[nodiscard]] Verdict judge(const Task& task, const Point& point, const Scrutiny& scrutiny);

/// The same in memory linear in the variables, for a task without constraints.
[[nodiscard]] Verdict judge_large(const Task& task, const Point& point, const Scrutiny& scrutiny);

}  // namespace talweg::descent
