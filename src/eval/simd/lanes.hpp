// One SIMD vector of doubles as a number type, so that kernels written for plain numbers run on it.
#pragma once

#include <hwy/highway.h>
#include <math.h>
#include <sleef.h>

#include <cstddef>
#include <cstdint>

namespace talweg::TALWEG_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, 8>;
inline constexpr Tag tag;
inline constexpr std::size_t lane_count = hn::MaxLanes(tag);

struct Lanes {
  Lanes() = default;
  HWY_INLINE explicit Lanes(double value) : raw(hn::Set(tag, value)) {}
  HWY_INLINE Lanes(hn::Vec<Tag> vector) : raw(vector) {}

  HWY_INLINE static Lanes load(const double* aligned) { return hn::Load(tag, aligned); }
  HWY_INLINE static Lanes load_unaligned(const double* numbers) { return hn::LoadU(tag, numbers); }
  HWY_INLINE void store(double* aligned) const { hn::Store(raw, tag, aligned); }
  HWY_INLINE void store_unaligned(double* numbers) const { hn::StoreU(raw, tag, numbers); }
  [[nodiscard]] HWY_INLINE double sum() const { return hn::GetLane(hn::SumOfLanes(tag, raw)); }

  hn::Vec<Tag> raw;
};

struct Mask {
  HWY_INLINE static Mask first(std::size_t count) { return {hn::FirstN(tag, count)}; }

  hn::Mask<Tag> raw;
};

HWY_INLINE Lanes operator+(Lanes a, Lanes b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Lanes operator-(Lanes a, Lanes b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Lanes operator*(Lanes a, Lanes b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Lanes operator/(Lanes a, Lanes b) { return hn::Div(a.raw, b.raw); }
HWY_INLINE Lanes operator-(Lanes a) { return hn::Neg(a.raw); }
HWY_INLINE Mask operator<(Lanes a, Lanes b) { return {hn::Lt(a.raw, b.raw)}; }
HWY_INLINE Mask operator<=(Lanes a, Lanes b) { return {hn::Le(a.raw, b.raw)}; }
HWY_INLINE Mask operator>(Lanes a, Lanes b) { return b < a; }
HWY_INLINE Mask operator>=(Lanes a, Lanes b) { return b <= a; }
HWY_INLINE Mask operator==(Lanes a, Lanes b) { return {hn::Eq(a.raw, b.raw)}; }
HWY_INLINE Mask operator&&(Mask a, Mask b) { return {hn::And(a.raw, b.raw)}; }
HWY_INLINE Mask operator||(Mask a, Mask b) { return {hn::Or(a.raw, b.raw)}; }
HWY_INLINE Mask operator!(Mask a) { return {hn::Not(a.raw)}; }
HWY_INLINE bool any(Mask a) { return !hn::AllFalse(tag, a.raw); }
HWY_INLINE Lanes where(Mask condition, Lanes yes, Lanes no) {
  return hn::IfThenElse(condition.raw, yes.raw, no.raw);
}
HWY_INLINE Lanes abs(Lanes a) { return hn::Abs(a.raw); }
HWY_INLINE Lanes sqrt(Lanes a) { return hn::Sqrt(a.raw); }
/// Rounded once only where the processor has the instruction.
HWY_INLINE Lanes fma(Lanes a, Lanes b, Lanes c) { return hn::MulAdd(a.raw, b.raw, c.raw); }

template <class Function>
HWY_INLINE Lanes each(Function function, Lanes a, Lanes b) {
  HWY_ALIGN double first[lane_count];
  HWY_ALIGN double second[lane_count];
  a.store(first);
  b.store(second);
  for (std::size_t lane = 0; lane < lane_count; ++lane)
    first[lane] = function(first[lane], second[lane]);
  return Lanes::load(first);
}

#define TALWEG_FROM_LIBM(name)                                     \
  HWY_INLINE Lanes name(Lanes a) {                                 \
    return each([](double x, double) { return ::name(x); }, a, a); \
  }

#if defined(__AVX2__)
#if defined(__AVX512F__)
#define TALWEG_SLEEF(name, accuracy) Sleef_##name##d8_##accuracy##avx512f
#else
#define TALWEG_SLEEF(name, accuracy) Sleef_##name##d4_##accuracy##avx2
#endif
#define TALWEG_UNARY(name, accuracy) \
  HWY_INLINE Lanes name(Lanes a) { return hn::Vec<Tag>{TALWEG_SLEEF(name, accuracy)(a.raw.raw)}; }
#define TALWEG_BINARY(name)                                             \
  HWY_INLINE Lanes name(Lanes a, Lanes b) {                             \
    return hn::Vec<Tag>{TALWEG_SLEEF(name, u10)(a.raw.raw, b.raw.raw)}; \
  }

HWY_INLINE Lanes floor(Lanes a) { return hn::Floor(a.raw); }

/// x = k·log(2) + r, where k is a whole number of the units that the last bit of `shifter` is
/// worth.
struct ReducedExponent {
  HWY_INLINE ReducedExponent(Lanes x, double shifter) {
    // Max and Min return their second operand for NaN.
    x = hn::Min(Lanes(710).raw, hn::Max(Lanes(-746).raw, x.raw));
    const Lanes shifted = fma(x, Lanes(1.4426950408889634074), Lanes(shifter));
    bits = hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted.raw);
    k = shifted - Lanes(shifter);
    r = fma(k, Lanes(-2.3190468138462996e-17), fma(k, Lanes(-0.6931471805599453), x));
  }

  /// exp(r) - 1, from the terms of Taylor's series up to r^degree, which is odd.
  template <int degree>
  [[nodiscard]] HWY_INLINE Lanes series() const {
    constexpr double factorial[] = {1,    1,     2,      6,       24,       120,       720,
                                    5040, 40320, 362880, 3628800, 39916800, 479001600, 6227020800};
    const Lanes r2 = r * r;
    Lanes even(1 / factorial[degree - 1]);
    Lanes odd(1 / factorial[degree]);
#pragma GCC unroll 8
    for (int n = degree - 2; n > 1; n -= 2) {
      even = fma(even, r2, Lanes(1 / factorial[n - 1]));
      odd = fma(odd, r2, Lanes(1 / factorial[n]));
    }
    return fma(fma(odd, r, even), r2, r);
  }

  /// Those of k + shifter.
  hn::Vec<hn::RebindToUnsigned<Tag>> bits;
  Lanes k;
  Lanes r;
};

/// Most models spend most of their time here, and inline this is several times as fast as SLEEF's.
/// Either series is within 5e-18.
HWY_INLINE Lanes exp(Lanes x) {
#if defined(__AVX512F__)
  // k counts sixteenths, and the powers of two for its fraction fit in two registers.
  alignas(64) static constexpr double powers[] = {1.0,
                                                  1.0442737824274138,
                                                  1.0905077326652577,
                                                  1.1387886347566916,
                                                  1.189207115002721,
                                                  1.241857812073484,
                                                  1.2968395546510096,
                                                  1.3542555469368927,
                                                  1.4142135623730951,
                                                  1.4768261459394993,
                                                  1.5422108254079407,
                                                  1.6104903319492543,
                                                  1.681792830507429,
                                                  1.7562521603732995,
                                                  1.8340080864093424,
                                                  1.9152065613971474};
  const ReducedExponent reduced(x, 0x1.8p48);
  const Lanes power = hn::Vec<Tag>{
      _mm512_permutex2var_pd(_mm512_load_pd(powers), reduced.bits.raw, _mm512_load_pd(powers + 8))};
  return hn::Vec<Tag>{
      _mm512_scalef_pd(fma(power, reduced.series<7>(), power).raw.raw, reduced.k.raw.raw)};
#else
  // 2^k in two halves, since it may lie outside the range of doubles when the result does not.
  const ReducedExponent reduced(x, 0x1.8p52 + 2 * 1023);
  const auto half = hn::ShiftRight<1>(reduced.bits);
  const auto power = [](auto biased) { return Lanes(hn::BitCast(tag, hn::ShiftLeft<52>(biased))); };
  return (reduced.series<13>() + Lanes(1)) * power(half) * power(hn::Sub(reduced.bits, half));
#endif
}
#else
#define TALWEG_UNARY(name, accuracy) TALWEG_FROM_LIBM(name)
#define TALWEG_BINARY(name)                                             \
  HWY_INLINE Lanes name(Lanes a, Lanes b) {                             \
    return each([](double x, double y) { return ::name(x, y); }, a, b); \
  }
TALWEG_FROM_LIBM(floor)
TALWEG_FROM_LIBM(exp)
#endif

TALWEG_UNARY(cbrt, u10)
TALWEG_UNARY(expm1, u10)
TALWEG_UNARY(log, u10)
TALWEG_UNARY(log2, u10)
TALWEG_UNARY(log10, u10)
TALWEG_UNARY(sin, u10)
TALWEG_UNARY(cos, u10)
TALWEG_UNARY(tan, u10)
TALWEG_UNARY(asin, u10)
TALWEG_UNARY(acos, u10)
TALWEG_UNARY(atan, u10)
TALWEG_UNARY(tanh, u10)
TALWEG_UNARY(atanh, u10)
TALWEG_UNARY(erf, u10)
TALWEG_UNARY(erfc, u15)
TALWEG_BINARY(atan2)

// SLEEF's versions of these overflow well before their results do, so libm takes the far range.
#define TALWEG_UNARY_WITHIN(name, limit)                                                      \
  namespace near {                                                                            \
  TALWEG_UNARY(name, u10)                                                                     \
  }                                                                                           \
  HWY_INLINE Lanes name(Lanes a) {                                                            \
    const Mask far = abs(a) > Lanes(limit);                                                   \
    if (!any(far)) return near::name(a);                                                      \
    return where(far, each([](double x, double) { return ::name(x); }, a, a), near::name(a)); \
  }
TALWEG_UNARY_WITHIN(sinh, 700)
TALWEG_UNARY_WITHIN(cosh, 700)
TALWEG_UNARY_WITHIN(asinh, 1e150)
TALWEG_UNARY_WITHIN(acosh, 1e150)
TALWEG_UNARY_WITHIN(log1p, 1e300)

namespace near {
TALWEG_BINARY(pow)
}
HWY_INLINE Lanes pow(Lanes a, Lanes b) {
  const Lanes power = near::pow(a, b);
  const Mask far = abs(power) == Lanes(HUGE_VAL);
  if (!any(far)) return power;
  return where(far, each([](double x, double y) { return ::pow(x, y); }, a, b), power);
}

/// libm's lgamma writes a global variable; this form does not.
HWY_INLINE Lanes lgamma(Lanes a) {
  return each(
      [](double x, double) {
        int sign = 0;
        return ::lgamma_r(x, &sign);
      },
      a, a);
}

#undef TALWEG_UNARY_WITHIN
#undef TALWEG_UNARY
#undef TALWEG_BINARY
#undef TALWEG_FROM_LIBM

}  // namespace talweg::TALWEG_TARGET
