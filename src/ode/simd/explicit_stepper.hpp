// Dormand and Prince's explicit pair of orders 5 and 4, with a test for stiffness.
#pragma once

#include "ode/simd/step.hpp"

namespace talweg::ode::TALWEG_TARGET {

class ExplicitStepper {
 public:
  /// The power of the step's length that the error grows with.
  static constexpr double error_order = 5;

  ExplicitStepper(Step& step, Tangents& slopes) : step_(step), slopes_(slopes) {}

  /// Forgets the steps before, as it must after a jump.
  void restart(Mask chosen, const Vectors& slopes) {
    for (std::size_t k = 0; k < step_.count; ++k)
      slope(0, k) = where(chosen, slopes[k], slope(0, k));
    held_back_ = where(chosen, Lanes(0), held_back_);
  }

  /// Writes the step's end and interpolants in every lane, and returns the measure of its error.
  Lanes attempt(Mask chosen) {
    take_stage(1.0 / 5, {1.0 / 5}, point_, chosen);
    take_stage(3.0 / 10, {3.0 / 40, 9.0 / 40}, point_, chosen);
    take_stage(4.0 / 5, {44.0 / 45, -56.0 / 15, 32.0 / 9}, point_, chosen);
    take_stage(8.0 / 9, {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729}, point_,
               chosen);
    take_stage(1, {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656}, point_,
               chosen);
    take_stage(1, {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}, step_.next,
               chosen);
    const Lanes length = step_.length;
    return step_.measure([&](std::size_t k) {
      const Lanes whole = step_.next[k] - step_.values[k];
      const Lanes quadratic = length * slope(0, k) - whole;
      step_.interpolants[k] = {whole, quadratic, whole - length * slope(6, k) - quadratic,
                               length * weighted(quartic_weights, k)};
      return length * weighted(error_weights, k);
    });
  }

  // The last two stages are at one time, so their difference shows the largest eigenvalue λ (Hairer
  // and Wanner, Solving Ordinary Differential Equations II, IV.2).
  void accept(Mask chosen) {
    Lanes distance(0);
    Lanes change(0);
    for (std::size_t i = 0; i < step_.size; ++i) {
      const Lanes unit = Lanes(1) / step_.sizes[i];
      distance = larger(distance, abs(step_.next[i] - point_[i]) * unit);
      change = larger(change, abs(slope(6, i) - slope(5, i)) * unit);
    }
    const Mask stiff = abs(step_.length) * change > beyond_accuracy_ * distance;
    held_back_ =
        where(chosen, larger(held_back_ + where(stiff, Lanes(1), Lanes(-1)), Lanes(0)), held_back_);
    for (std::size_t k = 0; k < step_.count; ++k)
      slope(0, k) = where(chosen, slope(6, k), slope(0, k));
  }

  /// Where stability, rather than accuracy, has held back the last several steps.
  [[nodiscard]] Mask is_held_back() const {
    constexpr double enough_steps = 10;
    return held_back_ >= Lanes(enough_steps);
  }

  // A step that follows a mode to this tolerance has a |hλ| of about 4·tolerance^(1/5).
  void take_tolerance() {
    constexpr double well_beyond = 20;
    constexpr double near_instability = 1.25;
    beyond_accuracy_ = smaller(Lanes(well_beyond) * exp(log(step_.tolerance) / Lanes(error_order)),
                               Lanes(near_instability));
  }

 private:
  static constexpr double error_weights[] = {
      71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40};
  static constexpr double quartic_weights[] = {
      -12715105075.0 / 11282082432,  0,
      87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
      701980252875.0 / 199316789632, -1453857185.0 / 822651844,
      69997945.0 / 29380423};

  Lanes& slope(std::size_t stage, std::size_t k) { return stages_[stage * step_.count + k]; }

  template <std::size_t count>
  HWY_INLINE Lanes weighted(const double (&weights)[count], std::size_t k) {
    Lanes sum = Lanes(weights[0]) * slope(0, k);
#pragma GCC unroll 7
    for (std::size_t stage = 1; stage < count; ++stage)
      sum = fma(Lanes(weights[stage]), slope(stage, k), sum);
    return sum;
  }

  template <std::size_t stage>
  HWY_INLINE void take_stage(double node, const double (&weights)[stage], Vectors& point,
                             Mask chosen) {
    const Lanes length = step_.length;
    const auto moved = [&](std::size_t k) {
      return point[k] = fma(length, weighted(weights, k), step_.values[k]);
    };
    slopes_.run(step_.time_at(node), moved, &slope(stage, 0), chosen);
  }

  Step& step_;
  Tangents& slopes_;
  Vectors stages_ = Vectors(std::size(error_weights) * step_.count);
  /// That of the last stage but one.
  Vectors point_ = step_.values;
  /// An accurate step can have so large a |hλ| only if that mode has died out.
  Lanes beyond_accuracy_{0};
  Lanes held_back_{0};
};

}  // namespace talweg::ode::TALWEG_TARGET
