// One SIMD vector of doubles as a number type, so that kernels written for plain numbers run on it.
#pragma once

#include <hwy/highway.h>
#include <math.h>
#include <sleef.h>

#include <cstddef>
#include <cstdint>

#include "eval/elementary.hpp"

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

/// The first `count` numbers, which are fewer than the lanes, and then zeros.
HWY_INLINE Lanes load_first(const double* numbers, std::size_t count) {
#if defined(__AVX2__)
  return hn::MaskedLoad(Mask::first(count).raw, tag, numbers);
#else
  HWY_ALIGN double padded[lane_count] = {};
  for (std::size_t lane = 0; lane < count; ++lane) padded[lane] = numbers[lane];
  return Lanes::load(padded);
#endif
}

/// The same for any count.
HWY_INLINE Lanes load_up_to(const double* numbers, std::size_t count) {
  return count >= lane_count ? Lanes::load_unaligned(numbers) : load_first(numbers, count);
}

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
#else
#define TALWEG_UNARY(name, accuracy)                               \
  HWY_INLINE Lanes name(Lanes a) {                                 \
    return each([](double x, double) { return ::name(x); }, a, a); \
  }
#define TALWEG_BINARY(name)                                             \
  HWY_INLINE Lanes name(Lanes a, Lanes b) {                             \
    return each([](double x, double y) { return ::name(x, y); }, a, b); \
  }
#endif

// The inline functions need products that are added without rounding.
#if defined(__AVX2__) || defined(__aarch64__)
HWY_INLINE Lanes floor(Lanes a) { return hn::Floor(a.raw); }

// The words of eval/elementary.hpp.
HWY_INLINE Lanes clamped(Lanes x, Lanes lower, Lanes upper) {
#if defined(__AVX2__)
  // Here Max and Min return their second operand for NaN.
  return hn::Min(upper.raw, hn::Max(lower.raw, x.raw));
#else
  return where(x < lower, lower, where(x > upper, upper, x));
#endif
}
HWY_INLINE auto bits_of(Lanes a) { return hn::BitCast(hn::RebindToUnsigned<Tag>(), a.raw); }
HWY_INLINE Lanes bits_and(Lanes a, Lanes b) { return hn::And(a.raw, b.raw); }
HWY_INLINE Lanes bits_xor(Lanes a, Lanes b) { return hn::Xor(a.raw, b.raw); }
HWY_INLINE Lanes bits_shifted_left(Lanes a, int count) {
  return hn::BitCast(tag, hn::ShiftLeftSame(bits_of(a), count));
}
HWY_INLINE Lanes bits_shifted_right(Lanes a, int count) {
  return hn::BitCast(tag, hn::ShiftRightSame(bits_of(a), count));
}
HWY_INLINE Lanes bits_subtracted(Lanes a, Lanes b) {
  return hn::BitCast(tag, hn::Sub(bits_of(a), bits_of(b)));
}
#if defined(__AVX512F__)
HWY_INLINE Lanes entry_at_last_bits(const double (&table)[16], Lanes index) {
  return hn::Vec<Tag>{
      _mm512_permutex2var_pd(_mm512_load_pd(table), bits_of(index).raw, _mm512_load_pd(table + 8))};
}
HWY_INLINE Lanes times_two_to_floor(Lanes a, Lanes exponent) {
  return hn::Vec<Tag>{_mm512_scalef_pd(a.raw.raw, exponent.raw.raw)};
}
HWY_INLINE Lanes exp(Lanes x) { return elementary::exp_by_table(x); }
#else
HWY_INLINE Lanes exp(Lanes x) { return elementary::exp_by_series(x); }
#endif
HWY_INLINE Lanes expm1(Lanes x) { return elementary::expm1_of(x); }
HWY_INLINE Lanes tanh(Lanes x) { return elementary::tanh_of(x); }
HWY_INLINE Lanes log(Lanes x) { return elementary::log_plus(x, Lanes(0)); }
HWY_INLINE Lanes log1p(Lanes x) { return elementary::log1p_of(x); }
HWY_INLINE Lanes atan(Lanes x) { return elementary::atan_of(x); }

#define TALWEG_SINE(name, quarters)                                       \
  namespace anywhere {                                                    \
  TALWEG_UNARY(name, u10)                                                 \
  }                                                                       \
  HWY_INLINE Lanes name(Lanes x) {                                        \
    const Lanes ordinary = elementary::sine_of(x, quarters);              \
    const Mask far = abs(x) > Lanes(elementary::largest_angle);           \
    return any(far) ? where(far, anywhere::name(x), ordinary) : ordinary; \
  }
TALWEG_SINE(sin, 0)
TALWEG_SINE(cos, 1)
#undef TALWEG_SINE
#else
TALWEG_UNARY(floor, u10)
TALWEG_UNARY(exp, u10)
TALWEG_UNARY(expm1, u10)
TALWEG_UNARY(tanh, u10)
TALWEG_UNARY(log, u10)
TALWEG_UNARY(log1p, u10)
TALWEG_UNARY(atan, u10)
TALWEG_UNARY(sin, u10)
TALWEG_UNARY(cos, u10)
#endif

TALWEG_UNARY(cbrt, u10)
TALWEG_UNARY(log2, u10)
TALWEG_UNARY(log10, u10)
TALWEG_UNARY(tan, u10)
TALWEG_UNARY(asin, u10)
TALWEG_UNARY(acos, u10)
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

}  // namespace talweg::TALWEG_TARGET
