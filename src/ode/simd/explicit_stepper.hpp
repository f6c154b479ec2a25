// Dormand and Prince's explicit method of order 8, with a test for stiffness.
#pragma once

#include "ode/dop853.hpp"
#include "ode/simd/step.hpp"

namespace talweg::ode::TALWEG_TARGET {

class ExplicitStepper {
 public:
  /// The power of the step's length that the error grows with.
  static constexpr double error_order = 8;

  ExplicitStepper(Step& step, Tangents& slopes) : step_(step), slopes_(slopes) {}

  /// Forgets the steps before, as it must after a jump.
  void restart(Mask chosen, const Vectors& slopes) {
    for (std::size_t k = 0; k < step_.count; ++k)
      slope(0, k) = where(chosen, slopes[k], slope(0, k));
    held_back_ = where(chosen, Lanes(0), held_back_);
  }

  /// Writes the step's end in every lane, and returns the measure of its error.
  Lanes attempt(Mask chosen) {
    take_stages<1, dop853::last>(chosen);
    for (std::size_t k = 0; k < step_.count; ++k) step_.next[k] = moved<dop853::last>(k);
    const Lanes fifth =
        step_.measure([&](std::size_t k) { return weighted(dop853::errors[0], k); });
    const Lanes third =
        step_.measure([&](std::size_t k) { return weighted(dop853::errors[1], k); });
    const Lanes both = sqrt(fma(fifth, fifth, Lanes(0.01) * third * third));
    return where(both == Lanes(0), both, abs(step_.length) * fifth * (fifth / both));
  }

  /// Follows an attempt that is accurate in the chosen lanes. It writes the interpolants of those
  /// that are `dense`.
  void complete(Mask chosen, Mask dense) {
    slopes_.run(
        step_.time_at(1), [&](std::size_t k) { return step_.next[k]; }, &slope(dop853::last, 0),
        chosen);
    if (!any(dense)) return;
    take_stages<dop853::last + 1, dop853::stages>(dense);
    const Lanes length = step_.length;
    for (std::size_t k = 0; k < step_.count; ++k) {
      const Lanes whole = step_.next[k] - step_.values[k];
      const Lanes quadratic = length * slope(0, k) - whole;
      const auto term = [&](int j) __attribute__((always_inline)) {
        return length * weighted(dop853::dense[j], k);
      };
      step_.interpolants[k].set(
          dense, {whole, quadratic, whole - length * slope(dop853::last, k) - quadratic, term(0),
                  term(1), term(2), term(3)});
    }
  }

  // The step's end and the stage before are at one time, so their difference shows the largest
  // eigenvalue λ (Hairer and Wanner, Solving Ordinary Differential Equations II, IV.2).
  void accept(Mask chosen) {
    Lanes distance(0);
    Lanes change(0);
    for (std::size_t i = 0; i < step_.size; ++i) {
      const Lanes unit = Lanes(1) / step_.sizes[i];
      distance = larger(distance, abs(step_.next[i] - moved<dop853::last - 1>(i)) * unit);
      change = larger(change, abs(slope(dop853::last, i) - slope(dop853::last - 1, i)) * unit);
    }
    const Mask stiff = abs(step_.length) * change > beyond_accuracy_ * distance;
    held_back_ =
        where(chosen, larger(held_back_ + where(stiff, Lanes(1), Lanes(-1)), Lanes(0)), held_back_);
    for (std::size_t k = 0; k < step_.count; ++k)
      slope(0, k) = where(chosen, slope(dop853::last, k), slope(0, k));
  }

  /// Where stability, rather than accuracy, has held back the last several steps.
  [[nodiscard]] Mask is_held_back() const {
    constexpr double enough_steps = 5;
    return held_back_ >= Lanes(enough_steps);
  }

  // A step that follows a mode to this tolerance has a |hλ| of about 6·tolerance^(1/8).
  void take_tolerance() {
    constexpr double well_beyond = 20;
    constexpr double near_instability = 3;
    beyond_accuracy_ = smaller(Lanes(well_beyond) * exp(log(step_.tolerance) / Lanes(error_order)),
                               Lanes(near_instability));
  }

 private:
  Lanes& slope(std::size_t stage, std::size_t k) { return stages_[stage * step_.count + k]; }

  // The zeros among the weights are passed over when compiling.
  HWY_INLINE Lanes weighted(const double (&weights)[dop853::stages], std::size_t k) {
    Lanes sum = Lanes(weights[0]) * slope(0, k);
#pragma GCC unroll 16
    for (int stage = 1; stage < dop853::stages; ++stage) {
      if (weights[stage] != 0) sum = fma(Lanes(weights[stage]), slope(stage, k), sum);
    }
    return sum;
  }

  template <int stage>
  HWY_INLINE Lanes moved(std::size_t k) {
    return fma(step_.length, weighted(dop853::weights[stage], k), step_.values[k]);
  }

  template <int stage, int end>
  HWY_INLINE void take_stages(Mask chosen) {
    const auto point = [&](std::size_t k)
                           __attribute__((always_inline)) { return moved<stage>(k); };
    slopes_.run(step_.time_at(dop853::nodes[stage]), point, &slope(stage, 0), chosen);
    if constexpr (stage + 1 < end) take_stages<stage + 1, end>(chosen);
  }

  Step& step_;
  Tangents& slopes_;
  Vectors stages_ = Vectors(dop853::stages * step_.count);
  /// An accurate step can have so large a |hλ| only if that mode has died out.
  Lanes beyond_accuracy_{0};
  Lanes held_back_{0};
};

}  // namespace talweg::ode::TALWEG_TARGET
