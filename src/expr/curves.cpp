// Line shapes, baselines and other standard curves, as formulas.
#include "expr/functions.hpp"

namespace talweg {

namespace {

constexpr auto standard_curves = std::to_array<NamedFormula>({
    // Unlike abs it has a slope at 0, so a width that has reached 0 can leave again.
    {"magnitude", "x", "max(x, -x)"},

    // Line shapes.
    {"gaussian", "x, height, center, fwhm", "height*exp(-4*log(2)*((x - center)/fwhm)^2)"},
    {"lorentzian", "x, height, center, fwhm", "height/(1 + 4*((x - center)/fwhm)^2)"},
    {"pseudo_voigt", "x, height, center, fwhm, eta",
     "height*(lorentzian(x, eta, center, fwhm) + gaussian(x, 1 - eta, center, fwhm))"},
    // The floor on the Gaussian width gives the Lorentzian limit to within rounding.
    {"voigt", "x, height, center, gaussian_fwhm, lorentzian_fwhm",
     "height*unit_voigt(x - center, magnitude(lorentzian_fwhm)/2,"
     " 2*sqrt(log(2))/max(abs(gaussian_fwhm), 1e-8*abs(lorentzian_fwhm)))"},
    {"unit_voigt", "x, gamma, scale", "wofz_real(x*scale, gamma*scale)/wofz_real(0, gamma*scale)"},
    {"voigt_profile", "x, sigma, gamma",
     "unit_voigt(x, gamma, 1/(sqrt(2)*max(sigma, 1e-8*gamma)))"
     "/voigt_area(1, sqrt(8*log(2))*sigma, 2*gamma)"},
    {"emg", "x, amplitude, position, gaussian_fwhm, tau",
     "amplitude*unit_emg((x - position)*(where(tau < 0, -1, "
     "1)*sqrt(4*log(2))/abs(gaussian_fwhm)),"
     " min(abs(gaussian_fwhm/tau)/sqrt(16*log(2)), 1e16))"},
    // Each arm is finite where the other overflows.
    {"unit_emg", "u, s",
     "sqrt(pi)*s*where(s < u, exp(s*(s - 2*u))*erfc(s - u), exp(-u^2)*erfcx(s - u))"},
    {"pearson7", "x, height, center, fwhm, exponent",
     "height*exp(-exponent*log1p(4*expm1(log(2)/exponent)*((x - center)/fwhm)^2))"},
    // Breit, Wigner and Fano's (1 + u/q)^2/(1 + u^2), less the level 1/q^2 that it tends to.
    {"fano", "x, amplitude, position, lorentzian_fwhm, asymmetry",
     "lorentzian(x, amplitude, position, lorentzian_fwhm)"
     "*(1 - asymmetry^2 + 4*asymmetry*(x - position)/abs(lorentzian_fwhm))"},
    {"doniach_sunjic", "x, amplitude, position, lorentzian_fwhm, asymmetry",
     "amplitude*unit_doniach_sunjic((x - position)*(where(asymmetry < 0, -2, 2)"
     "/abs(lorentzian_fwhm)), magnitude(asymmetry))"},
    {"unit_doniach_sunjic", "u, alpha",
     "cos(pi/2*alpha + (1 - alpha)*atan(u))*exp((alpha - 1)/2*log1p(u^2))"},

    // Their areas, and their integrals up to x.
    {"gaussian_area", "height, fwhm", "height*abs(fwhm)*sqrt(pi/(4*log(2)))"},
    {"lorentzian_area", "height, fwhm", "height*abs(fwhm)*(pi/2)"},
    {"pseudo_voigt_area", "height, fwhm, eta",
     "lorentzian_area(height*eta, fwhm) + gaussian_area(height*(1 - eta), fwhm)"},
    {"voigt_area", "height, gaussian_fwhm, lorentzian_fwhm",
     "gaussian_area(height, max(abs(gaussian_fwhm), 1e-8*abs(lorentzian_fwhm)))"
     "/wofz_real(0, sqrt(log(2))*magnitude(lorentzian_fwhm)"
     "/max(abs(gaussian_fwhm), 1e-8*abs(lorentzian_fwhm)))"},
    {"emg_area", "amplitude, gaussian_fwhm, tau", "gaussian_area(amplitude, gaussian_fwhm)"},
    {"pearson7_area", "height, fwhm, exponent",
     "height*abs(fwhm)/2*sqrt(pi/expm1(log(2)/exponent))"
     "*exp(lgamma(exponent - 0.5) - lgamma(exponent))"},
    // The principal value, in which the odd part cancels.
    {"fano_area", "amplitude, lorentzian_fwhm, asymmetry",
     "lorentzian_area(amplitude*(1 - asymmetry^2), lorentzian_fwhm)"},
    // The whole area is infinite, so the long tail is cut off ten widths from the position.
    {"doniach_sunjic_area", "amplitude, lorentzian_fwhm, asymmetry",
     "amplitude*abs(lorentzian_fwhm)/2*401^(magnitude(asymmetry)/2)"
     "*sin((magnitude(asymmetry) + 1e-12)*(pi/2 + atan(20)))/(magnitude(asymmetry) + 1e-12)"},
    {"gaussian_integral", "x, height, center, fwhm",
     "gaussian_area(height, fwhm)/2*erfc((center - x)*(sqrt(4*log(2))/abs(fwhm)))"},
    {"lorentzian_integral", "x, height, center, fwhm",
     "lorentzian_area(height, fwhm)*(0.5 + atan(2*(x - center)/abs(fwhm))/pi)"},
    {"pseudo_voigt_integral", "x, height, center, fwhm, eta",
     "lorentzian_integral(x, height*eta, center, fwhm)"
     " + gaussian_integral(x, height*(1 - eta), center, fwhm)"},
    // It has no closed form. This is the pseudo-Voigt's of the same width, with the true area.
    {"voigt_integral", "x, height, center, gaussian_fwhm, lorentzian_fwhm",
     "voigt_area(height, gaussian_fwhm, lorentzian_fwhm)*unit_voigt_integral("
     "(x - center)/voigt_fwhm(gaussian_fwhm, lorentzian_fwhm),"
     " magnitude(lorentzian_fwhm)/voigt_fwhm(gaussian_fwhm, lorentzian_fwhm))"},
    // The Lorentzian share of the area is that of Thompson, Cox and Hastings (1987).
    {"unit_voigt_integral", "u, q",
     "erfc(-sqrt(4*log(2))*u)/2 + q*(1.36603 - q*(0.47719 - 0.11116*q))"
     "*(atan(2*u)/pi + 0.5 - erfc(-sqrt(4*log(2))*u)/2)"},
    // Olivero and Longbothum (1977), good to 0.03%.
    {"voigt_fwhm", "gaussian_fwhm, lorentzian_fwhm",
     "0.5346*magnitude(lorentzian_fwhm) + sqrt(0.2166*lorentzian_fwhm^2 + gaussian_fwhm^2)"},
    {"emg_integral", "x, amplitude, position, gaussian_fwhm, tau",
     "gaussian_integral(x, amplitude, position, gaussian_fwhm)"
     " - tau*emg(x, amplitude, position, gaussian_fwhm, tau)"},

    // Baselines.
    {"bspline", "x, center, spacing",
     "(max(2 - abs((x - center)/spacing), 0)^3 - 4*max(1 - abs((x - center)/spacing), 0)^3)/6"},
    // The divided difference of a truncated cube. Each half is summed from its own end.
    {"bspline_on", "x, t0, t1, t2, t3, t4",
     "where(x < t2, rising_bspline(x, t0, t1, t2, t3, t4),"
     " rising_bspline(-x, -t4, -t3, -t2, -t1, -t0))"},
    {"rising_bspline", "x, t0, t1, t2, t3, t4",
     "max(x - t0, 0)^3*(1/((t1 - t0)*(t2 - t0)*(t3 - t0)))"
     " - max(x - t1, 0)^3*((t4 - t0)/(t4 - t1)/((t1 - t0)*(t2 - t1)*(t3 - t1)))"},
    {"previous", "x", "interp(cumsum(x == x) - 1, cumsum(x == x), x)"},
    {"integral", "x, y",
     "cumsum((y + previous(y))*(x - previous(x))/2)"
     " - where(sum(x - previous(x)) < 0, sum((y + previous(y))*(x - previous(x))/2), 0)"},
    {"shirley", "x, peaks, rate", "rate*integral(x, peaks)"},

    // Decays and steps.
    {"decay", "x, amplitude, lifetime", "amplitude*exp(-x/lifetime)"},
    {"stretched_decay", "x, amplitude, lifetime, beta", "amplitude*exp(-(x/lifetime)^beta)"},
    {"damped_sine", "x, amplitude, lifetime, frequency, phase",
     "decay(x, amplitude, lifetime)*sin(2*pi*frequency*x + phase)"},
    // Neither exponential can overflow, so the derivatives stay finite in both tails.
    {"sigmoid", "x", "where(x < 0, exp(x)/(1 + exp(x)), 1/(1 + exp(-x)))"},
    {"logistic", "x, height, center, width", "height*sigmoid((x - center)/width)"},
    {"hill", "x, top, half, n", "where(x == 0, where(n < 0, top, 0), top*sigmoid(n*log(x/half)))"},
    {"erf_step", "x, height, center, fwhm", "height/2*erfc((center - x)*(sqrt(4*log(2))/fwhm))"},
});

}  // namespace

std::span<const NamedFormula> curve_formulas() { return standard_curves; }

}  // namespace talweg
