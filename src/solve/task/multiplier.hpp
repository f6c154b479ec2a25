// One constraint's term of an augmented Lagrangian (Nocedal and Wright, section 17.4), in Powell's
// shifted form: weight * excess(value + shift)^2, where the multiplier is 2 * weight * shift.
#pragma once

#include <algorithm>
#include <cassert>
#include <cmath>

#include "talweg/result.hpp"

namespace talweg {

/// Each `value` is the constraint's at some point.
struct Multiplier {
  Interval limits;
  double weight = 0;
  double shift = 0;

  /// How far the shifted value lies above the limits, or (negative) below them.
  [[nodiscard]] double excess(double value) const {
    return value + shift - std::clamp(value + shift, limits.lower, limits.upper);
  }
  [[nodiscard]] bool is_active(double value) const {
    return limits.lower == limits.upper || excess(value) != 0;
  }
  /// The term's derivative, which is the first-order estimate of the multiplier.
  [[nodiscard]] double estimate(double value) const { return 2 * weight * excess(value); }
  /// How far the value is from feasibility and complementarity, in its own units.
  [[nodiscard]] double miss(double value) const { return std::abs(excess(value) - shift); }

  /// Changes the weight, and keeps the multiplier.
  void set_weight(double new_weight) {
    assert(!(new_weight < 0));
    shift = shift == 0 ? 0 : shift * (weight / new_weight);
    weight = new_weight;
  }
  /// Takes the estimate at `value` for the multiplier, and goes on with another weight.
  void update(double value, double new_weight) {
    shift = excess(value);
    set_weight(new_weight);
  }
};

}  // namespace talweg
