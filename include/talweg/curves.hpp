// The line shapes and standard curves of formulas, for generic lambdas:
//
//   auto model = [](auto x, auto p) { return voigt(x, p[0], p[1], p[2], p[3]) + p[4]; };
//
// Like the other functions of Expr they are called without a prefix. docs/peaks.md defines them.
#pragma once

#include <array>
#include <concepts>

#include "talweg/expression.hpp"

namespace talweg::traced {

#define TALWEG_CURVE(name, arity)                                    \
  template <std::convertible_to<Expr>... Arguments>                  \
    requires(sizeof...(Arguments) == (arity))                        \
  [[nodiscard]] Expr name(const Arguments&... arguments) {           \
    return call(#name, std::array<Expr, arity>{Expr(arguments)...}); \
  }

TALWEG_CURVE(gaussian, 4)         ///< x, height, center, fwhm
TALWEG_CURVE(lorentzian, 4)       ///< x, height, center, fwhm
TALWEG_CURVE(pseudo_voigt, 5)     ///< x, height, center, fwhm, eta
TALWEG_CURVE(voigt, 5)            ///< x, height, center, gaussian_fwhm, lorentzian_fwhm
TALWEG_CURVE(voigt_profile, 3)    ///< x, sigma, gamma
TALWEG_CURVE(emg, 5)              ///< x, amplitude, position, gaussian_fwhm, tau
TALWEG_CURVE(pearson7, 5)         ///< x, height, center, fwhm, exponent
TALWEG_CURVE(fano, 5)             ///< x, amplitude, position, lorentzian_fwhm, asymmetry
TALWEG_CURVE(doniach_sunjic, 5)   ///< x, amplitude, position, lorentzian_fwhm, asymmetry
TALWEG_CURVE(bspline, 3)          ///< x, center, spacing
TALWEG_CURVE(bspline_on, 6)       ///< x, and five knots in rising order
TALWEG_CURVE(integral, 2)         ///< x, y
TALWEG_CURVE(shirley, 3)          ///< x, peaks, rate
TALWEG_CURVE(decay, 3)            ///< x, amplitude, lifetime
TALWEG_CURVE(stretched_decay, 4)  ///< x, amplitude, lifetime, beta
TALWEG_CURVE(damped_sine, 5)      ///< x, amplitude, lifetime, frequency, phase
TALWEG_CURVE(sigmoid, 1)          ///< x
TALWEG_CURVE(logistic, 4)         ///< x, height, center, width
TALWEG_CURVE(hill, 4)             ///< x, top, half, n
TALWEG_CURVE(erf_step, 4)         ///< x, height, center, fwhm

#undef TALWEG_CURVE

}  // namespace talweg::traced
