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

/// Most models spend most of their time here, and inline this is several times as fast as SLEEF's.
/// exp(x) = 2^k·exp(r) with |r| <= log(2)/2, where 14 terms of Taylor's series are within 5e-18.
HWY_INLINE Lanes exp(Lanes x) {
  // Max and Min return their second operand for NaN.
  x = hn::Min(Lanes(710).raw, hn::Max(Lanes(-746).raw, x.raw));
  const Lanes shifter(0x1.8p52);  // Adding it rounds to a whole number, held in the low bits.
  const Lanes shifted = fma(x, Lanes(1.4426950408889634074), shifter);
  const Lanes k = shifted - shifter;
  const Lanes r = fma(k, Lanes(-2.3190468138462996e-17), fma(k, Lanes(-0.6931471805599453), x));
  const Lanes r2 = r * r;
  Lanes even(1. / 479001600);
  Lanes odd(1. / 6227020800);
  const auto term = [&](double factorial, double next) {
    even = fma(even, r2, Lanes(1 / factorial));
    odd = fma(odd, r2, Lanes(1 / (factorial * next)));
  };
  term(3628800, 11);
  term(40320, 9);
  term(720, 7);
  term(24, 5);
  term(2, 3);
  const Lanes series = fma(fma(odd, r, even), r2, r) + Lanes(1);
#if defined(__AVX512F__)
  return hn::Vec<Tag>{_mm512_scalef_pd(series.raw.raw, k.raw.raw)};
#else
  // 2^k in two halves, since it may lie outside the range of doubles when the result does not.
  const auto power_of_two = [](Lanes whole) {
    const auto bits =
        hn::BitCast(hn::RebindToUnsigned<Tag>(), (whole + Lanes(0x1.8p52 + 1023)).raw);
    return Lanes(hn::BitCast(tag, hn::ShiftLeft<52>(bits)));
  };
  const Lanes half = floor(k * Lanes(0.5));
  return series * power_of_two(half) * power_of_two(k - half);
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
