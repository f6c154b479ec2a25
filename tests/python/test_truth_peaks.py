"""Seeded spectra with wild units, offsets, noise and options.

Each `converged` answer is checked by NumPy and SciPy alone: it must be a minimum of the model that
it reports, with the errors that this model's Jacobian and the noise give, and each peak's measures
must be those of its own curve. TALWEG_TRUTH_COUNT sets the number of spectra.
"""

import itertools
import json
import re
import shlex

import numpy as np
import pytest
from scipy import integrate, interpolate, optimize, special
from truth import require_no_false_answer

import talweg

SHAPES = ["gaussian", "lorentzian", "pseudo-voigt", "voigt", "emg"]
FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


def gaussian(x, height, center, fwhm):
    return height * np.exp(-4 * np.log(2) * ((x - center) / fwhm) ** 2)


def lorentzian(x, height, center, fwhm):
    return height / (1 + 4 * ((x - center) / fwhm) ** 2)


def pseudo_voigt(x, height, center, fwhm, eta):
    return height * (lorentzian(x, eta, center, fwhm) + gaussian(x, 1 - eta, center, fwhm))


def voigt(x, height, center, gaussian_fwhm, lorentzian_fwhm):
    sigma, gamma = gaussian_fwhm / FWHM_PER_SIGMA, lorentzian_fwhm / 2
    profile = special.voigt_profile((x - center) / sigma, 1, gamma / sigma)
    return height * profile / special.voigt_profile(0, 1, gamma / sigma)


def emg(x, amplitude, position, gaussian_fwhm, tau):
    sigma = gaussian_fwhm / FWHM_PER_SIGMA
    u, s = np.sign(tau) * (x - position) / sigma, sigma / abs(tau)
    return amplitude * np.sqrt(2 * np.pi) * s * np.exp(s * (s / 2 - u) + special.log_ndtr(u - s))


def bspline(x, center, spacing):
    u = np.abs(x - center) / spacing
    return np.where(u < 1, 2 / 3 - u**2 + u**3 / 2, np.maximum(2 - u, 0) ** 3 / 6)


def bspline_on(x, *knots):
    return np.nan_to_num(interpolate.BSpline.basis_element(knots, extrapolate=False)(x))


def gaussian_integral(x, height, center, fwhm):
    sigma = fwhm / FWHM_PER_SIGMA
    return height * sigma * np.sqrt(2 * np.pi) * special.ndtr((x - center) / sigma)


def lorentzian_integral(x, height, center, fwhm):
    return height * fwhm / 2 * (np.pi / 2 + np.arctan(2 * (x - center) / fwhm))


def pseudo_voigt_integral(x, height, center, fwhm, eta):
    parts = lorentzian_integral(x, eta, center, fwhm) + gaussian_integral(x, 1 - eta, center, fwhm)
    return height * parts


def emg_integral(x, amplitude, position, gaussian_fwhm, tau):
    whole = gaussian_integral(x, amplitude, position, gaussian_fwhm)
    return whole - tau * emg(x, amplitude, position, gaussian_fwhm, tau)


def curve(formula, x, values):
    with np.errstate(all="ignore"):
        return eval(formula.replace("^", "**"), globals(), {"x": x, **values}) + 0 * x


def draw_spectrum(random):
    """x from 0 to 1, y of about 1, its noise, and the options."""
    u = np.linspace(0, 1, random.choice([30, 120, 400]))
    if random.random() < 0.3:
        u = random.uniform(0, 1, u.size)
    y = np.polyval(random.normal(0, 0.3, random.integers(1, 4)), u)
    y += random.choice([0, 0, 3]) * np.exp(-5 * u)
    shape, count, sign = random.integers(5), random.integers(5), random.choice([1, 1, 1, -1])
    for _ in range(count):
        line = [sign * random.uniform(0.1, 1), random.uniform(-0.03, 1.03)]
        fwhm = 10 ** random.uniform(-1.8, -0.7)
        line += [[fwhm], [fwhm], [fwhm, 0.5], [fwhm, fwhm / 2], [fwhm, fwhm / 2]][shape]
        y += [gaussian, lorentzian, pseudo_voigt, voigt, emg][shape](u, *line)
    noise = random.choice([0, 1e-4, 0.01, 0.01, 0.1]) * np.exp(random.choice([0, 2]) * (u - 0.5))
    y += noise * random.normal(size=u.size)
    if random.random() < 0.1:
        y[random.integers(u.size)] += 3
    choices = {
        "count": int(random.integers(count + 2)),
        "shape": SHAPES[random.integers(5)],
        "baseline": str(random.choice(["none", "linear", "poly:3", "spline", "shirley"])),
        "share": "fwhm",
        "direction": "both",
    }
    options = {name: value for name, value in choices.items() if random.random() < 0.2}
    return u, y, noise, options


def bounds_of(result):
    """Those that the answer touches, from the command that repeats the fit."""
    words = shlex.split(json.loads(result.json)["command"])
    bounds = dict.fromkeys(result.values, (-np.inf, np.inf))
    for option, word in itertools.pairwise(words):
        if option == "--bound":
            name, lower, upper = re.split("[=:]", word)
            bounds[name] = (float(lower or -np.inf), float(upper or np.inf))
    condition = words[words.index("--where") + 1] if "--where" in words else ""
    return np.array(list(bounds.values())).reshape(-1, 2).T, condition


def scale_of(name, values, x_unit, y_unit):
    """A change that the model clearly shows."""
    stem, number = re.fullmatch(r"(\D+)(\d*)", name).groups()
    if stem in ("b", "height", "amplitude"):
        return max(abs(values[name]), y_unit) if stem != "b" else y_unit
    if stem in ("eta", "shirley_rate"):
        return 1 if stem == "eta" else 1 / x_unit
    widths = [f"{kind}fwhm{suffix}" for kind in ("", "gaussian_") for suffix in (number, "")]
    return next(values[width] for width in widths if width in values)


def check_minimum(result, x, y, noise, x_unit, y_unit, absolute):
    (lower, upper), condition = bounds_of(result)
    for column, value in re.findall(r"(\w) != (\S+)", condition):
        kept = {"x": x, "y": y}[column] != float(value)
        x, y, noise = x[kept], y[kept], noise[kept]
    precision = 1 / noise if absolute else np.ones(x.size)
    assert result.points == x.size
    point = np.array(list(result.values.values()))
    scales = np.array([scale_of(name, result.values, x_unit, y_unit) for name in result.values])

    def residuals(step):
        values = dict(zip(result.values, point + step * scales, strict=True))
        return (curve(result.model, x, values) - y) * precision

    cost = np.sum(residuals(0) ** 2)
    rounding = np.sum((1e-9 * y_unit * precision) ** 2)
    assert result.objective == pytest.approx(cost, rel=1e-5, abs=rounding), "objective"
    if point.size == 0:
        return
    # Differences on the side away from a bound, of second order.
    steps = np.diag(np.where(point >= upper, -1e-4, 1e-4))
    slopes = [
        (4 * residuals(s) - residuals(2 * s) - 3 * residuals(0)) / (2 * s.sum()) for s in steps
    ]
    jacobian = np.transpose(slopes)
    room = ((lower - point) / scales, (upper - point) / scales)
    size = np.linalg.norm(jacobian, axis=0).max()
    step = optimize.lsq_linear(jacobian / size, -residuals(0) / size, room, method="bvls").x
    for share in (1, 0.1, 0.01, 1e-4):
        near = share * step / max(1, 10 * np.abs(step).max())
        assert not np.sum(residuals(near) ** 2) < cost * (1 - 1e-5) - rounding, "not a minimum"
    variance = 1 if absolute else cost / result.degrees_of_freedom
    errors = np.array(list(result.stderr.values())) / scales
    if "errors allow for noise" in result.criterion:
        assert not absolute, "stated errors were overruled"
        check_sandwich(errors, jacobian, noise, residuals(0))
    else:
        check_errors(errors, jacobian, variance, cost > rounding)


def check_sandwich(errors, jacobian, noise, residuals):
    """The noise was measured, so its errors are only near those of the true noise."""
    norms = np.linalg.norm(jacobian, axis=0)
    assert np.isnan(errors[norms == 0]).all(), "an error for a parameter with no effect"
    if np.isnan(errors).any():
        return
    rows, singular, directions = np.linalg.svd(jacobian / norms, full_matrices=False)
    influence = rows @ (directions / np.maximum(singular, 1e-4)[:, None]) / norms
    expected = np.linalg.norm(influence * noise[:, None], axis=0)
    slack = 2.5 if noise.size > 100 else 5
    assert np.all(errors > expected / slack), "an error that is too small"
    only_noise = noise.all() and np.mean((residuals / noise) ** 2) < 1.05
    only_noise = only_noise and np.all(np.abs(residuals) < 3.5 * noise)
    # A row that a narrow peak fits all but exactly shows nothing of its own noise.
    if only_noise and singular[-1] > 1e-4 and np.sum(rows**2, axis=1).max() < 0.9:
        assert np.all(errors < slack * expected), "an error that is too large"


def check_errors(errors, jacobian, variance, has_scatter):
    norms = np.linalg.norm(jacobian, axis=0)
    assert np.isnan(errors[norms == 0]).all(), "an error for a parameter with no effect"
    if np.isnan(errors).any() or not has_scatter:
        return
    _, singular, directions = np.linalg.svd(jacobian / norms, full_matrices=False)
    expected = np.sqrt(variance) * np.linalg.norm(directions / singular[:, None], axis=0) / norms
    if singular[-1] > 1e-4:
        assert errors == pytest.approx(expected, rel=0.02), "errors"
    else:
        # Differences cannot tell how large these are, only that they are large.
        least = np.linalg.norm(directions / np.maximum(singular, 1e-4)[:, None], axis=0) / norms
        assert np.all(errors > 0.5 * np.sqrt(variance) * least), "an error that is too small"


def check_measures(peak, result):
    center, height, fwhm, area = (measure.value for measure in peak[:4])
    names = [name for name in re.findall(r"\w+", peak.formula) if name in result.values]
    if np.isnan([result.stderr[name] for name in names]).all():
        assert np.isnan([measure.stderr for measure in peak[:4]]).all(), "a measure's error"
    if height == 0:
        assert area == 0
        return
    # The peak is moved to 0, so that an offset in x costs no digits.
    values = {**result.values, names[1]: result.values[names[1]] - center}

    def unit(u):
        return curve(peak.formula, u * fwhm, values) / height

    assert unit(0.0) == pytest.approx(1, abs=1e-7), "height"
    assert max(unit(-1e-3), unit(1e-3)) < unit(0.0), "center"
    left, right = (optimize.brentq(lambda u: unit(u) - 0.5, 0, end) for end in (-1.5, 1.5))
    assert right - left == pytest.approx(1, rel=1e-6), "fwhm"
    angles = np.linspace(-np.pi / 2, np.pi / 2, 20001)[1:-1]
    whole = integrate.trapezoid(unit(np.tan(angles)) / np.cos(angles) ** 2, angles)
    assert area == pytest.approx(whole * height * fwhm, rel=2e-4), "area"


def check_peaks(seed):
    random = np.random.default_rng(seed)
    u, y, noise, options = draw_spectrum(random)
    x_unit, y_unit = 10.0 ** random.integers(-12, 13, 2)
    x = (random.choice([1, -1]) * u + random.choice([0, 0, 1e3, 1e5])) * x_unit
    y = (y + (options.get("baseline") != "none") * random.choice([0, 0, 1e3])) * y_unit
    absolute = noise[0] > 0 and random.random() < 0.3
    result = talweg.peaks(x, y, **options, **({"sigma": noise * y_unit} if absolute else {}))
    assert len(result.peaks) == options.get("count", len(result.peaks)), "count"
    # The integral of a Voigt is an approximation, which NumPy has no means to repeat.
    if result.converged and "voigt_integral" not in result.model.replace("pseudo_voigt", ""):
        check_minimum(result, x, y, noise * y_unit, x_unit, y_unit, absolute)
    for peak in result.peaks if result.converged else []:
        check_measures(peak, result)
    return result.converged


def test_no_spectrum_is_falsely_converged():
    require_no_false_answer(check_peaks, 0.98)
