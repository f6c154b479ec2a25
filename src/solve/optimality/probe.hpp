// Testing a point by the objective's values along lines through it, against their rounding error.
#pragma once

#include <array>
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

enum class Trend {
  rises,
  falls,
  level,      ///< No change out to half the variables' sizes.
  blocked,    ///< Level as far as the feasible set allows, or as the valley could be followed.
  undefined,  ///< Level until the objective is NaN.
};

/// What the values showed on one side of an axis.
struct Side {
  Trend trend = Trend::level;
  /// How far they stayed level, as a share of the variables' sizes.
  double level_for = 0;
};
using Sides = std::array<Side, 2>;

/// The function that is probed.
struct Profile {
  /// Its value at x, which it may first move to a feasible point. Infinite if there is none, and
  /// NaN where the objective is not defined or overflows.
  std::function<double(Out x)> at;
  /// Its value at the point that is judged.
  double base;
};

/// What the verdicts on small and large problems share. Each test notes what it finds in `verdict`.
class Probe {
 public:
  Probe(const Task& task, const Point& at, const VerdictSettings& settings);
  Probe(const Probe&) = delete;  // `direct` may refer to it.
  Probe& operator=(const Probe&) = delete;

  /// The rounding error in the objective, as far as it is known.
  [[nodiscard]] double noise() const { return noise_; }
  /// Adds an error that is known in another way.
  void expect_noise(double more) { noise_ += more; }
  /// The objective inside the bounds; NaN where it overflows.
  [[nodiscard]] double value_at(Out x) const;

  /// Whether the Newton step is within the tolerance or, with thorough effort, leads no lower.
  [[nodiscard]] bool is_stationary(In step, double decrease);
  /// Whether the objective rises on both sides just as the derivatives predict.
  [[nodiscard]] bool fits_model(const Axis& axis);
  /// The same along a sum of conjugate axes, each of positive curvature, and so closely that the
  /// misfit of any one would show.
  [[nodiscard]] bool fits_model(std::span<const Axis> axes);
  /// Measures the rounding error, which cancellation can make far larger than the value suggests.
  /// Returns whether the estimate rose.
  bool measure_noise();

  /// Goes out along one side of an axis, in growing strides, until the values change.
  [[nodiscard]] Side scan(const Axis& axis, double sign, const Profile& profile);
  /// Both sides, downhill first; or nothing, if either falls.
  [[nodiscard]] std::optional<Sides> scan_both(const Axis& axis, const Profile& profile);
  /// Whether the sides are those of a tail: one rises, and the other stays level. Under constraints
  /// it must stay so well beyond the scan, as a face of equally good points would not.
  [[nodiscard]] bool is_tail(const Axis& axis, const Sides& sides, const Profile& profile);
  /// The first change, going out from a quarter of `direction` to a million times it, or further
  /// along variables that are zero.
  [[nodiscard]] Trend scan_far(In direction, double sign);

  /// The variables `idle` have no effect nearby. Looks far along them, to tell a plateau from a
  /// minimum that does not depend on them. `others` says whether any variable does have an effect.
  [[nodiscard]] Finding judge_idle(const Indices& idle, bool others);

  /// The objective itself, which all tests use that are given no other profile.
  Profile direct;
  Verdict verdict;
  /// Whether the derivatives predicted a decrease that some scan did not find.
  bool nonsmooth = false;
  /// Whether some scan was still going down where the objective ceased to be finite.
  bool at_edge = false;

 private:
  [[nodiscard]] bool negligible(In step, double decrease) const;
  [[nodiscard]] double testing_distance(const Axis& axis) const;
  [[nodiscard]] double shortest_distance(In direction) const;
  double value_along(In direction, double t, const Profile& profile);
  bool falls_as_predicted(const Axis& axis, double sign, const Profile& profile);
  [[nodiscard]] bool was_held_back(In direction, double t) const;

  const Task& task_;
  const Point& at_;
  const VerdictSettings& settings_;
  double noise_;
  bool measured_ = false;
  Vector trial_;
};

}  // namespace talweg::descent
