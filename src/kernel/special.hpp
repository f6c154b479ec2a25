// Special functions that libm, SLEEF and CUDA do not all have.
#pragma once

#include "kernel/number.hpp"

namespace talweg {

/// Several times as quick as pow. It errs as if the exponent were off in its last digit.
template <class Number>
TALWEG_KERNEL Number power_from_log(Number base, Number exponent, Number log_base) {
  const Number log_power = exponent * log_base;
  const auto special = !is_finite(log_power);
  return any(special) ? where(special, pow(base, exponent), exp(log_power)) : exp(log_power);
}

/// The exact remainder of a/b, with the sign of b, as Python's `%` gives it.
template <class Number>
TALWEG_KERNEL Number modulo(Number a, Number b) {
  const Number rest = each([](auto x, auto y) { return decltype(x)(fmod(x, y)); }, a, b);
  const Number zero(0);
  return where((rest < zero && b > zero) || (rest > zero && b < zero), rest + b, rest);
}

/// exp(x²)·erfc(x), which stays finite where its two factors overflow and underflow.
template <class Number>
TALWEG_KERNEL Number scaled_erfc(Number x) {
  const Number x_squared = x * x;
  const Number rounding = where(is_finite(x_squared), fma(x, x, -x_squared), Number(0));
  const Number near = exp(x_squared) * erfc(x) * (Number(1) + rounding);
  // The asymptotic series, Abramowitz and Stegun 7.1.23.
  const Number t = Number(0.5) / x_squared;
  Number series(1);
  for (int k = 29; k > 0; k -= 2) series = Number(1) - Number(k) * t * series;
  return where(x < Number(8), near, series * Number(0.56418958354775628695) / x);
}

/// The derivative of lgamma of order `order` + 1: recurrence up to large x, then the asymptotic
/// series (Abramowitz and Stegun 6.3.18 and 6.4.11). NaN at the poles, and below -10,000.
template <class Real>
static TALWEG_KERNEL Real polygamma_of_real(Real order, Real x) {
  if (!(x > -1e4 && order >= 0 && order <= 16) || (x <= 0 && x == floor(x))) return sqrt(Real(-1));
  const int n = static_cast<int>(order);
  Real factorial = 1;
  for (int k = 2; k <= n; ++k) factorial *= k;
  Real sum = 0;
  while (x < 24) {
    sum += factorial / pow(x, Real(n + 1));
    x += 1;
  }
  Real term = factorial / pow(x, Real(n));
  sum += (n == 0 ? -log(x) : term / n) + term / (2 * x);
  const double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730};
  for (int k = 1; k <= 6; ++k) {
    term *= Real(k == 1 ? 1 : 2 * k + n - 2) * (2 * k + n - 1) / (2 * k * (2 * k - 1) * x * x);
    sum += bernoulli[k - 1] * term;
  }
  return n % 2 == 0 ? -sum : sum;
}

template <class Number>
TALWEG_KERNEL Number polygamma_of(Number order, Number x) {
  return each([](auto n, auto z) { return polygamma_of_real(n, z); }, order, x);
}

template <class Number>
struct ComplexParts {
  Number real;
  Number imag;
};

template <class Number>
TALWEG_KERNEL ComplexParts<Number> complex_product(ComplexParts<Number> a, ComplexParts<Number> b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

/// `size` times exp(-z²), for z = x + iy.
template <class Number>
TALWEG_KERNEL ComplexParts<Number> complex_gaussian(Number x, Number y, Number size) {
  const Number modulus = size * exp((y - x) * (y + x));
  const Number angle = where(modulus == Number(0), Number(0), Number(-2) * x * y);
  return {modulus * cos(angle), modulus * sin(angle)};
}

/// w(z) for |z| < 8 and y >= 0: the trapezoid rule on (i/π)∫exp(-t²)/(z - t)dt, plus the residue at
/// its pole. With a step of 1/2 the rule is within exp(-4π²). The nodes are placed so that x lies
/// midway between two; every term of the real part is then positive, and it keeps its relative
/// accuracy however small y is.
template <class Number>
TALWEG_KERNEL ComplexParts<Number> faddeeva_near(Number x, Number y) {
  const Number step(0.5);
  const Number middle_distance = Number(-0.25) - step * floor(x + x);
  const Number middle = x + middle_distance;
  const Number middle_weight = exp(-middle * middle);
  const Number tilt = exp(middle);
  // The sums are kept as fractions with one denominator, which spares a division for each node.
  Number even = middle_weight;
  Number odd = middle_weight * middle_distance;
  Number denominator = fma(middle_distance, middle_distance, y * y);
  for (int side = -1; side <= 1; side += 2) {
    Number ratio = Number(0.77880078307140486825) * (side < 0 ? tilt : Number(1) / tilt);
    Number weight = middle_weight;
    Number distance = middle_distance;
    for (int node = 0; node < 12; ++node) {
      weight = weight * ratio;
      ratio = ratio * Number(0.60653065971263342360);
      distance = distance + Number(0.5 * side);
      const Number square = fma(distance, distance, y * y);
      const Number term = weight * denominator;
      even = fma(even, square, term);
      odd = fma(odd, square, term * distance);
      denominator = denominator * square;
    }
  }
  const Number scale = Number(0.15915494309189533577) / denominator;
  const Number share = Number(2) / (Number(1) + exp(Number(12.566370614359172954) * y));
  const auto pole = complex_gaussian(x, y, where(y < Number(6.2832), share, Number(0)));
  return {fma(y * even, scale, pole.real), fma(-odd, scale, pole.imag)};
}

/// w(z), or its derivative, for |z| >= 8 and y >= 0: the asymptotic series of `scaled_erfc`, which
/// gives the derivative 2i/√π - 2z·w without cancellation.
template <bool slope, class Number>
TALWEG_KERNEL ComplexParts<Number> faddeeva_far(Number x, Number y) {
  const Number zero(0);
  const Number inverse_square = Number(1) / (x * x + y * y);
  const auto vanishes = inverse_square == zero;
  const ComplexParts<Number> inverse = {where(vanishes, zero, x * inverse_square),
                                        where(vanishes, zero, -y * inverse_square)};
  const ComplexParts<Number> t = complex_product(inverse, inverse);
  ComplexParts<Number> series = {zero, zero};
  for (int k = any(inverse_square > Number(1e-3)) ? 33 : 11; k > 0; k -= 2) {
    const Number factor(0.5 * k);
    series = complex_product<Number>({factor * t.real, factor * t.imag},
                                     {series.real + Number(1), series.imag});
  }
  if (!slope) series = complex_product<Number>(inverse, {series.real + Number(1), series.imag});
  const Number scale(slope ? -1.1283791670955125739 : 0.56418958354775628695);
  ComplexParts<Number> found = {-scale * series.imag, scale * series.real};
  // On the real axis the series has no real part, and exp(-x²) is all there is.
  const auto on_axis = y < Number(1e-8) && abs(x) < Number(28);
  if (any(on_axis)) {
    const Number core = (slope ? Number(-2) * x : Number(1)) * exp(-x * x);
    found.real = found.real + where(on_axis, core, zero);
  }
  return found;
}

template <bool slope, class Number>
TALWEG_KERNEL ComplexParts<Number> faddeeva_or_slope(Number x, Number y) {
  const Number height = abs(y);
  const auto near = x * x + y * y < Number(64);
  ComplexParts<Number> found = {x, y};
  if (any(!near)) found = faddeeva_far<slope>(x, height);
  if (any(near)) {
    ComplexParts<Number> w = faddeeva_near(x, height);
    if (slope) {
      w = complex_product<Number>({Number(-2) * x, Number(-2) * height}, w);
      w.imag = w.imag + Number(1.1283791670955125739);
    }
    found = {where(near, w.real, found.real), where(near, w.imag, found.imag)};
  }
  const auto below = y < Number(0);
  if (!any(below)) return found;
  // w(z) = 2·exp(-z²) - conj(w(conj(z))), and likewise for the derivative.
  ComplexParts<Number> mirror = complex_gaussian(x, y, Number(2));
  if (slope) mirror = complex_product<Number>({Number(-2) * x, Number(-2) * y}, mirror);
  return {where(below, mirror.real - found.real, found.real),
          where(below, mirror.imag + found.imag, found.imag)};
}

/// The Faddeeva function w(z) = exp(-z²)·erfc(-iz) at z = x + iy. Its real part is the Voigt shape.
template <class Number>
TALWEG_KERNEL ComplexParts<Number> faddeeva(Number x, Number y) {
  return faddeeva_or_slope<false>(x, y);
}

template <class Number>
TALWEG_KERNEL ComplexParts<Number> faddeeva_slope(Number x, Number y) {
  return faddeeva_or_slope<true>(x, y);
}

}  // namespace talweg
