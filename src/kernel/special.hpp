// Special functions that libm, SLEEF and CUDA do not all have.
#pragma once

#include "kernel/number.hpp"

namespace talweg {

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
TALWEG_KERNEL Real polygamma_of_real(Real order, Real x) {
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

}  // namespace talweg
