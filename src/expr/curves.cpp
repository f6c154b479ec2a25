// Line shapes, baselines and other standard curves, as formulas.
#include "expr/functions.hpp"

namespace talweg {

std::span<const NamedFormula> curve_formulas() {
  static constexpr auto curves = std::to_array<NamedFormula>({
      {"gaussian", "x, height, center, fwhm", "height*exp(-4*log(2)*((x - center)/fwhm)^2)"},
      {"lorentzian", "x, height, center, fwhm", "height/(1 + 4*((x - center)/fwhm)^2)"},
      {"pseudo_voigt", "x, height, center, fwhm, eta",
       "height*(lorentzian(x, eta, center, fwhm) + gaussian(x, 1 - eta, center, fwhm))"},
  });
  return curves;
}

}  // namespace talweg
