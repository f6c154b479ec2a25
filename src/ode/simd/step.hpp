// One step of a Runge-Kutta method on a system's states and sensitivities, with dense output.
#pragma once

#include "ode/simd/tangents.hpp"

namespace talweg::ode::TALWEG_TARGET {

/// A component's change at a share θ of a step: θ(a + (1 - θ)(b + θ(c + (1 - θ)(d + ...)))).
struct Interpolant {
  static constexpr int degree = 7;

  [[nodiscard]] HWY_INLINE Lanes at(Lanes share) const {
    const Lanes rest = Lanes(1) - share;
    Lanes sum = terms[degree - 1];
#pragma GCC unroll 8
    for (int j = degree - 2; j >= 0; --j) sum = fma(j % 2 == 0 ? rest : share, sum, terms[j]);
    return share * sum;
  }

  HWY_INLINE void set(Mask chosen, const Interpolant& other) {
#pragma GCC unroll 8
    for (int j = 0; j < degree; ++j) terms[j] = where(chosen, other.terms[j], terms[j]);
  }

  Lanes terms[degree];
};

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
