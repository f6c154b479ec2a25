// Feeling out the ground around a point by the objective's values alone.
#pragma once

#include <functional>

#include "solve/optimality/verdict.hpp"

namespace talweg::descent {

/// A line through the point, with the derivatives along it.
struct Axis {
  In direction;
  double slope = 0;
  double curvature = 0;

  [[nodiscard]] double change(double t) const { return t * (slope + curvature * t / 2); }
};

enum class Ground {
  rises,
  falls,
  level,      ///< No change out to half the variables' sizes.
  blocked,    ///< Level as far as the feasible set allows, or as the valley could be followed.
  undefined,  ///< Level until the objective is NaN.
};

struct Walk {
  Ground ground = Ground::level;
  /// How far it stayed level, as a share of the variables' sizes.
  double level_for = 0;
  /// Whether the derivatives promised a fall that was not there.
  bool misled = false;
  /// Whether it was still going down where the objective ceased to be finite.
  bool cut_off = false;
  /// Where it falls, the lowest point.
  Vector lowest;
};

/// What lies far out along variables that have no effect nearby.
enum class Outlook {
  walls,  ///< Higher ground on both sides of each: a minimum with a very level floor.
  free,   ///< Nothing that calls the point into doubt.
  plateau,
};

class Terrain {
 public:
  /// The objective at x, which it may first move to a feasible point. Infinite if there is none,
  /// and NaN where the objective is not defined or overflows.
  using Height = std::function<double(Out x)>;

  Terrain(const Task& task, const Point& at, const Scrutiny& scrutiny);

  /// The rounding error in the objective, as far as it is known.
  [[nodiscard]] double noise() const { return noise_; }
  void add_noise(double noise) { noise_ += noise; }
  /// Measures the rounding error, which cancellation can make far larger than the value suggests.
  /// Returns whether the estimate rose.
  bool measure_noise();

  /// Whether a step, and the fall that it brings, are within the tolerance.
  [[nodiscard]] bool negligible(In step, double fall) const;

  /// Whether the ground rises on both sides just as the derivatives foretell.
  [[nodiscard]] bool is_bowl(const Axis& axis, const Height& height, double base);

  /// Goes out along one side of an axis, in growing strides, until the ground changes.
  [[nodiscard]] Walk walk(const Axis& axis, double side, const Height& height, double base);

  /// A point clearly lower than `base` on the way to x + step; empty if there is none.
  [[nodiscard]] Vector lower_towards(In step, const Height& height, double base);

  /// The first change in the ground, going out from a quarter of `direction` to a million times it,
  /// or further along variables that are zero.
  [[nodiscard]] Ground look_far(In direction, double side, const Height& height, double base);

  /// The variables `idle` have no effect nearby. Looks far along them, to tell a plateau from a
  /// minimum that does not depend on them. `others` says whether any variable does have an effect.
  [[nodiscard]] Outlook outlook(const Indices& idle, bool others, const Height& height,
                                double base);

 private:
  double height_at(In direction, double t, const Height& height);
  Vector foretold_fall(const Axis& axis, double side, const Height& height, double base);
  [[nodiscard]] bool was_held_back(In direction, double t) const;

  const Task& task_;
  const Point& at_;
  const Scrutiny& scrutiny_;
  double noise_;
  bool measured_ = false;
  Vector trial_;
};

/// The objective as a `Terrain::Height` wants it.
[[nodiscard]] inline double defined_value(const Task& task, In x) {
  const double value = task.objective.value(x);
  return value < infinity ? value : unknown;
}

/// The rounding error in a function's values, from samples at evenly spaced points.
[[nodiscard]] double roughness(Vector samples);

}  // namespace talweg::descent
