// The commonest functions, for vectors of doubles. Most models spend most of their time in them,
// and inline they are several times as fast as SLEEF's. Each errs by about one unit in the last
// place, and by three at most. The series are Taylor's, economized by Chebyshev's polynomials.
//
// The interpreter and the native code both use these definitions. To give the same bits in both, no
// product here is added to anything except by `fma`. Besides arithmetic, a Number brings `clamped`,
// which passes NaN on, and the operations on bits that are named below.
#pragma once

#include <cmath>
#include <cstddef>

#define TALWEG_ELEMENTARY [[nodiscard, gnu::always_inline]] inline

namespace talweg::elementary {

inline constexpr int fraction_bits = 52;
inline constexpr int exponent_bias = 1023;
/// Added to a number, it rounds that to an integer, which the last bits of the sum then hold.
inline constexpr double integer_shifter = 0x1.8p52;
/// log(2), and what rounding took from it.
inline constexpr double log_two[] = {0.6931471805599453, 2.3190468138462996e-17};

/// Horner's rule on the even and the odd terms, which do not wait for each other.
template <class Number, std::size_t count>
TALWEG_ELEMENTARY Number polynomial(Number x, const double (&terms)[count]) {
  const Number square = x * x;
  Number parts[] = {Number(terms[count - 2]), Number(terms[count - 1])};
#pragma GCC unroll 16
  for (std::size_t n = count - 2; n > 0; --n) {
    Number& part = parts[(count - n - 1) % 2];
    part = fma(part, square, Number(terms[n - 1]));
  }
  return fma(parts[(count + 1) % 2], x, parts[count % 2]);
}

template <class Number>
TALWEG_ELEMENTARY Number with_sign_of(Number sign, Number size) {
  return bits_xor(size, bits_and(sign, Number(-0.0)));
}

/// x = k·log(2) + r, where k is a whole number of the units that the last bit of `shifter` is
/// worth.
template <class Number>
struct ReducedExponent {
  [[gnu::always_inline]] ReducedExponent(Number x, double shifter) {
    x = clamped(x, Number(-746), Number(710));
    shifted = fma(x, Number(1.4426950408889634074), Number(shifter));
    k = shifted - Number(shifter);
    r = fma(k, Number(-log_two[1]), fma(k, Number(-log_two[0]), x));
  }

  /// exp(r) - 1, from the coefficients of r², r³ and so on.
  template <std::size_t count>
  TALWEG_ELEMENTARY Number series(const double (&terms)[count]) const {
    return fma(polynomial(r, terms), r * r, r);
  }

  Number shifted;
  Number k;
  Number r;
};

/// exp(x) = (1 + series)·first·second. The power of two is in halves, since it may lie outside the
/// range of doubles when the result does not.
template <class Number>
struct ExponentialParts {
  [[gnu::always_inline]] explicit ExponentialParts(Number x) {
    static constexpr double terms[] = {0.5000000000000001,     0.1666666666666667,
                                       0.04166666666662412,    0.008333333333326134,
                                       0.0013888888917216447,  0.00019841269874823326,
                                       2.4801521292128003e-05, 2.7557255397047087e-06,
                                       2.762009011734783e-07,  2.5105218233244315e-08};
    const ReducedExponent<Number> reduced(x, integer_shifter + 2 * exponent_bias);
    const Number half = bits_shifted_right(reduced.shifted, 1);
    first = bits_shifted_left(half, fraction_bits);
    second = bits_shifted_left(bits_subtracted(reduced.shifted, half), fraction_bits);
    series = reduced.series(terms);
  }

  Number series;
  Number first;
  Number second;
};

template <class Number>
TALWEG_ELEMENTARY Number exp_by_series(Number x) {
  const ExponentialParts<Number> parts(x);
  return fma(parts.series, parts.first, parts.first) * parts.second;
}

/// For AVX-512. k counts sixteenths, and the powers of two for its fraction fit in two registers.
template <class Number>
TALWEG_ELEMENTARY Number exp_by_table(Number x) {
  alignas(64) static constexpr double powers[] = {
      1.0000000000000000, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916,
      1.1892071150027210, 1.2418578120734840, 1.2968395546510096, 1.3542555469368927,
      1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543,
      1.6817928305074290, 1.7562521603732995, 1.8340080864093424, 1.9152065613971474};
  static constexpr double terms[] = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040};
  const ReducedExponent<Number> reduced(x, integer_shifter / 16);
  const Number power = entry_at_last_bits(powers, reduced.shifted);
  return times_two_to_floor(fma(power, reduced.series(terms), power), reduced.k);
}

template <class Number>
TALWEG_ELEMENTARY Number expm1_of(Number x) {
  const ExponentialParts<Number> parts(x);
  const Number inverse = bits_subtracted(Number(0x1p1023), parts.second);
  return fma(parts.series, parts.first, parts.first - inverse) * parts.second;
}

template <class Number>
TALWEG_ELEMENTARY Number tanh_of(Number x) {
  constexpr double saturated = 40;
  const Number size = abs(x);
  const Number excess = expm1_of(clamped(size + size, Number(0), Number(saturated)));
  // The excess is a product.
  return with_sign_of(x, excess / fma(excess, Number(1), Number(2)));
}

/// log(x) + small. With x = 2^e·(1 + f), the series is that of 2·atanh(f / (2 + f)).
template <class Number>
TALWEG_ELEMENTARY Number log_plus(Number x, Number small) {
  static constexpr double terms[] = {0.666666666666667,   0.3999999999989895, 0.28571428626199113,
                                     0.22222211101879027, 0.18182891314269,   0.15331654528864483,
                                     0.1461722010170369};
  constexpr double integers = 0x1p52;
  const auto is_subnormal = x < Number(0x1p-1022);
  const Number normal = where(is_subnormal, x * Number(integers), x);
  // The exponent's bits step up at the root of 2. Those of -4 are those of 1, negated.
  const Number raised = bits_subtracted(bits_subtracted(normal, Number(M_SQRT1_2)), Number(-4));
  const Number biased = bits_shifted_right(raised, fraction_bits);
  const Number exponent = bits_xor(biased, Number(integers)) -
                          where(is_subnormal, Number(integers + exponent_bias + fraction_bits),
                                Number(integers + exponent_bias));
  const Number power = bits_subtracted(bits_shifted_left(biased, fraction_bits), Number(1));
  const Number f = bits_subtracted(normal, power) - Number(1);
  const Number s = f / (Number(2) + f);
  const Number z = s * s;
  const Number rest =
      fma(-s, fma(-z, polynomial(z, terms), f), fma(exponent, Number(log_two[1]), small));
  const Number ordinary = fma(exponent, Number(log_two[0]), f + rest);
  return where(x > Number(0), where(x < Number(HUGE_VAL), ordinary, x),
               where(x == Number(0), Number(-HUGE_VAL), Number(NAN)));
}

template <class Number>
TALWEG_ELEMENTARY Number log1p_of(Number x) {
  const Number rounded = Number(1) + x;
  return log_plus(rounded, (x - (rounded - Number(1))) / rounded);
}

/// The angle is measured from the nearest multiple of π/4.
template <class Number>
TALWEG_ELEMENTARY Number atan_of(Number x) {
  static constexpr double terms[] = {
      -0.3333333333333333,  0.19999999999995643,  -0.14285714284690054, 0.11111111016993042,
      -0.09090904643318888, 0.07692184597340589,  -0.06664529928267222, 0.058582992548110675,
      -0.05086189029096897, 0.039251789809503355, -0.019200190093082433};
  const Number one(1);
  const Number size = abs(x);
  const auto is_steep = size > Number(2.414213562373095);
  const auto is_level = size < Number(0.41421356237309503);
  const Number t = where(is_level, size, where(is_steep, Number(-1), size - one)) /
                   where(is_level, one, where(is_steep, size, size + one));
  const Number base = where(is_level, Number(0), where(is_steep, Number(M_PI_2), Number(M_PI_4)));
  const Number z = t * t;
  return with_sign_of(x, base + fma(polynomial(z, terms), z * t, t));
}

/// The largest angle that `sine_of` takes.
inline constexpr double largest_angle = 1e9;

/// sin(x + quarters·π/2), by Cody and Waite's reduction to the nearest multiple of π/2.
template <class Number>
TALWEG_ELEMENTARY Number sine_of(Number x, int quarters) {
  static constexpr double sine_terms[] = {-0.16666666666666666,   0.008333333333330948,
                                          -0.0001984126983675834, 2.7557316102351845e-06,
                                          -2.505113179039597e-08, 1.5918124622918354e-10};
  static constexpr double cosine_terms[] = {0.041666666666666664,   -0.0013888888888887398,
                                            2.4801587298765455e-05, -2.7557317271565813e-07,
                                            2.087614622711128e-09,  -1.1382629040483007e-11};
  const Number shifter(integer_shifter + quarters);
  const Number quadrant = fma(x, Number(M_2_PI), shifter);
  const Number k = quadrant - shifter;
  const Number r = fma(k, Number(1.4973849048591698e-33),
                       fma(k, Number(-6.123233995736766e-17), fma(k, Number(-M_PI_2), x)));
  const Number z = r * r;
  const Number sine = fma(polynomial(z, sine_terms), z * r, r);
  const Number cosine = fma(fma(polynomial(z, cosine_terms), z, Number(-0.5)), z, Number(1));
  const auto is_even = bits_and(quadrant, Number(0x1p52 + 1)) == Number(0x1p52);
  constexpr int second_bit_to_sign = 62;
  return with_sign_of(bits_shifted_left(quadrant, second_bit_to_sign),
                      where(is_even, sine, cosine));
}

}  // namespace talweg::elementary

#undef TALWEG_ELEMENTARY
