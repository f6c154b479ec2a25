// One step of a Runge-Kutta method on a system's states and sensitivities, with dense output.
#pragma once

#include "ode/simd/tangents.hpp"

namespace talweg::ode::TALWEG_TARGET {

/// A component's change within a step, as a polynomial in the share θ of the step (Hairer, Nørsett
/// and Wanner, Solving Ordinary Differential Equations I, II.6).
struct Interpolant {
  [[nodiscard]] HWY_INLINE Lanes at(Lanes share) const {
    const Lanes rest = Lanes(1) - share;
    return share * fma(rest, fma(share, fma(rest, quartic, cubic), quadratic), whole);
  }

  Lanes whole;
  Lanes quadratic;
  Lanes cubic;
  Lanes quartic;
};

HWY_INLINE Interpolant where(Mask chosen, const Interpolant& yes, const Interpolant& no) {
  return {where(chosen, yes.whole, no.whole), where(chosen, yes.quadratic, no.quadratic),
          where(chosen, yes.cubic, no.cubic), where(chosen, yes.quartic, no.quartic)};
}

/// Its arrays have a vector for each state, and then as many for each group of sensitivities.
struct Step {
  /// The largest share of its allowance that any `error(k)` has. NaN if any is not finite.
  template <class Error>
  [[nodiscard]] HWY_INLINE Lanes measure(const Error& error) const {
    Lanes largest(0);
    Lanes total(0);
    for (std::size_t k = 0; k < count; ++k) {
      const Lanes own = error(k);
      largest = larger(largest, abs(own) / larger(sizes[k], abs(next[k])));
      total = total + (own + next[k]);
    }
    largest = layout.largest(where(is_finite(total), largest, Lanes(HUGE_VAL)));
    return where(is_finite(largest), largest / tolerance, Lanes(NAN));
  }

  /// The time at a share of the step.
  [[nodiscard]] HWY_INLINE Lanes time_at(double share) const {
    return origin + fma(Lanes(share), length, time);
  }

  /// The components at a time within the last attempt.
  void interpolate(Lanes at, Vectors& out) const {
    const Lanes share = (at - time) / length;
    for (std::size_t k = 0; k < count; ++k) out[k] = values[k] + interpolants[k].at(share);
  }

  Layout layout;
  std::size_t size;
  std::size_t count;
  Vectors values = Vectors(count);
  Vectors next = values;
  /// The error that is allowed is `tolerance` times the larger of `sizes` and |next|.
  Vectors sizes = values;
  std::vector<Interpolant> interpolants = std::vector<Interpolant>(count);
  Lanes tolerance;
  /// Times are counted from `origin`, so that short steps keep their digits.
  Lanes origin;
  Lanes time;
  /// Negative to go back in time.
  Lanes length;
};

}  // namespace talweg::ode::TALWEG_TARGET
