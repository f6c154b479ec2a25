"""Ordinary NumPy code is traced, and code that cannot be still gives the right answer."""

import functools
import gc
import math
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.special as sp
import scipy.stats

import talweg

X = np.linspace(0.1, 5, 80)
BASE = np.cos(X)
NOISE = np.random.default_rng(1).normal(0, 0.01, X.size)


def peak(x, height, center, width):
    return height * np.exp(-((x - center) ** 2) / (2 * width**2))


def loop_over_peaks(x, *p):
    total = np.zeros(len(X))
    for k in range(0, len(p), 3):
        total = total + peak(x, *p[k : k + 3])
    return total


def add_in_place(x, *p):
    total = np.zeros(len(x))
    for height, center, width in np.reshape(p, (-1, 3)):
        total += peak(x, height, center, width)
    return total


def add_into_zeros_like(x, *p):
    total = np.zeros_like(x)
    total += peak(x, *p[:3])
    total += peak(x, *p[3:])
    return total


def broadcast_peaks(x, *p):
    p = np.array(p)
    return peak(x[:, None], p[0::3], p[1::3], p[2::3]).sum(axis=1)


def list_of_peaks(x, *p):
    return np.sum([peak(x, *p[:3]), peak(x, *p[3:])], axis=0)


def stack_of_peaks(x, *p):
    return np.array(p[::3]) @ np.vstack([peak(x, 1, *p[1:3]), peak(x, 1, *p[4:])])


def masked_assignment(x, a, b):
    y = np.empty_like(x)
    early = x < 2
    y[early] = a * x[early]
    y[~early] = np.exp(b * x[~early])
    return y


def insists_on_an_array(x, a, b):
    assert isinstance(x, np.ndarray)
    return a * np.exp(-b * x)


def shifts_x_in_place(x, a, b):
    x -= 1
    return a * np.exp(-b * x)


def updates_in_place(x, a, b):
    total, rate = a * x, b
    rate *= 2  # A number, so b stays as it was.
    total **= 2
    total -= abs(+rate) * (x % 2) + b * (7 // (x + 1))
    return total


def adds_through_a_helper(x, a, b):
    def add(total):
        total += b * x

    total = np.ones(len(x))
    add(total)
    return a * total + x


def breaks_at_a_parameter(x, a, b):
    y = np.zeros(len(x))
    late = x > b
    y[late] = a * (x[late] - b) ** 2
    return y


def steps_in_time(x, a, b):
    y = np.empty(len(x))
    y[0] = a
    for k in range(1, len(x)):
        y[k] = y[k - 1] + (x[k] - x[k - 1]) * b * np.sin(y[k - 1])
    return y


PEAKS = [2, 1.5, 0.4, 1, 3.5, 0.6]
TRACED = {
    "loop": (loop_over_peaks, PEAKS),
    "in place": (add_in_place, PEAKS),
    "operators": (updates_in_place, [2, 0.7]),
    "zeros_like": (add_into_zeros_like, PEAKS),
    "broadcast": (broadcast_peaks, PEAKS),
    "list": (list_of_peaks, PEAKS),
    "stack": (stack_of_peaks, PEAKS),
    "builtin sum": (lambda x, *p: sum(peak(x, *p[k : k + 3]) for k in (0, 3)), PEAKS),
    "masks": (masked_assignment, [2, 0.3]),
    "real x": (insists_on_an_array, [2, 0.7]),
    "changes x": (shifts_x_in_place, [2, 0.7]),
    "asarray": (lambda x, a, b: a * np.asarray(x, dtype=float) ** b, [2, 0.7]),
    "captured": (lambda x, a, b: a * BASE + b * x, [2, 0.7]),
    "series": (lambda x, a, b: pd.Series(BASE) * a + b * x, [2, 0.7]),
    "default": (lambda x, a, b, power=2: a * x**power + b, [2, 0.7]),
    "partial": (functools.partial(peak, width=0.5), [2, 2.5]),
    "where": (lambda x, a, b: np.where(x < b, a * (x - b) ** 2, 0), [2, 2.7]),
    "logic": (lambda x, a, b: a * ((x > 1) & ~(x > 3)) + b * ((x > 2) + (x > 4)), [2, 0.7]),
    "piecewise": (lambda x, a, b: np.piecewise(x, [x < 2], [lambda t: a * t, b]), [2, 0.7]),
    "clip": (lambda x, a, b: np.clip(a * x + b, 2, None), [2, 0.7]),
    "statistics of x": (lambda x, a, b: a * (x - x.mean()) / x[-1] + b * np.ptp(x), [2, 0.7]),
    "normalized": (lambda x, a, b: a * np.exp(-b * x) / np.mean(np.exp(-b * x)), [2, 0.7]),
    "cumsum": (lambda x, a, b: np.cumsum(a * np.exp(-b * x)), [2, 0.7]),
    "polyval": (lambda x, *p: np.polyval(p, x), [0.2, -1, 3]),
    "dot": (lambda x, *p: np.dot(np.vander(x, 3), p), [0.2, -1, 3]),
    "row by row": (
        lambda x, a, b: [a * np.exp(-b * t) if t > 1 else a - b * t for t in x],
        [2, 0.7],
    ),
    "joined": (lambda x, a, b: np.concatenate([a * x[:30], np.sin(b * x[30:])]), [2, 0.7]),
    "special": (lambda x, a, b: a * sp.erf(x - b) + sp.expit(a * x) + sp.ndtr(b - x), [2, 1.7]),
    "gamma": (lambda x, a, b: x ** (a - 1) * np.exp(-x / b) / sp.gamma(a), [2.5, 0.7]),
    "voigt": (lambda x, a, b: 9 * sp.voigt_profile(x - 2, a, b), [0.5, 0.3]),
    "wofz": (lambda x, a, b: 9 * np.real(sp.wofz((x - 2 + 1j * b) / a / 2**0.5)), [0.5, 0.3]),
    "impedance": (lambda x, a, b, c: abs(a / (1 + (1j * x * b) ** c)), [2, 0.7, 0.8]),
    "stats": (lambda x, a, b: 9 * scipy.stats.norm.pdf(x, a, b), [2, 0.7]),
    "frozen": (lambda x, a, b: 9 * scipy.stats.gamma(a, scale=b).cdf(x), [2, 0.7]),
    "complex": (lambda x, a, b: np.abs(a * np.tanh(1 + 1j * b * x)), [2, 0.7]),
    "alias": (adds_through_a_helper, [2, 0.7]),
    "type test": (lambda x, a, b: a * x + (b * x * x if isinstance(b, float) else b), [2, 0.7]),
    "moving mask": (breaks_at_a_parameter, [2, 2.7]),
    "recurrence": (steps_in_time, [0.3, 0.7]),
    "convolution": (lambda x, a, b: np.convolve(a * np.exp(-b * x), BASE[:9], "same"), [2, 0.7]),
    "template": (lambda x, a, b: a * np.interp(x * b, X[::7], BASE[::7]), [2, 0.7]),
    "polynomial": (lambda x, *p: np.polynomial.chebyshev.chebval(x, p), [0.2, -1, 3]),
    "sinc": (lambda x, a, b: a * np.sinc(b * x) + np.hypot(a, x), [2, 0.7]),
}


def branches(x, a, b):
    return a * np.exp(-b * x) if b > 0 else a + 0 * x


def hides_its_branch(x, a, b):
    try:
        rate = b if b > 0 else -b
    except Exception:
        rate = b
    return a * np.exp(-rate * x)


WORK = np.zeros(X.size)


def fills_a_kept_array(x, a, b):
    WORK[:] = a * np.exp(-b * x)
    return WORK.copy()


CALLED = {
    "branch": (branches, "branches"),
    "caught": (hides_its_branch, "branches"),
    "max": (lambda x, a, b: max(a, 0) * np.exp(-b * x), "branches"),
    "math": (lambda x, a, b: math.exp(a) * np.exp(-b * x), "math"),
    "foreign": (lambda x, a, b: a * sp.j0(b * x), "j0"),
    "solver": (lambda x, a, b: a * x + scipy.optimize.brentq(lambda t: t - b, -9, 9), "brentq"),
    "sorted": (lambda x, a, b: np.sort(a * x + b), "numpy.sort"),
    "single": (lambda x, a, b: a * x + b * (x * b).astype(np.float16).astype(bool), "float16"),
    "outer array": (fills_a_kept_array, "exists outside the call"),
    "type test": (lambda x, a, b: a * x + (b * x * x if type(b) is np.float64 else b), "real call"),
}


def assert_fits_as_scipy(function, truth):
    y = np.asarray(function(X.copy(), *np.array(truth, float))) + NOISE
    start = np.multiply(truth, 1.05)
    result = talweg.fit(function, X, y, start)
    expected, covariance = scipy.optimize.curve_fit(
        lambda x, *p: function(x.copy(), *p), X, y, start, ftol=1e-13
    )
    assert result.converged
    # An argument that keeps its default follows, as a fixed parameter.
    values, errors = result.x[: len(truth)], [*result.stderr.values()][: len(truth)]
    np.testing.assert_allclose(values, expected, rtol=1e-6)
    np.testing.assert_allclose(errors, np.diag(covariance) ** 0.5, rtol=1e-3)
    return result


@pytest.mark.parametrize("name", TRACED)
def test_numpy_code_is_traced(name):
    result = assert_fits_as_scipy(*TRACED[name])
    assert (result.evaluation, result.reason) == ("traced", "")


@pytest.mark.parametrize("name", CALLED)
def test_other_code_runs_as_a_callback_and_says_why(name):
    function, reason = CALLED[name]
    result = assert_fits_as_scipy(function, [2, 0.7])
    assert result.evaluation == "callback"
    assert reason in result.reason
    assert "(test_tracing.py, line " in result.reason
    assert result.reason in repr(result)


def test_a_random_function_is_not_frozen():
    random = np.random.default_rng(0)
    result = talweg.fit(lambda x, a: a * x + random.normal(0, 1e-3, x.size), X, 2 * X, [1])
    assert result.evaluation == "callback"


def test_captured_values_are_read_afresh():
    shape, offset = BASE.copy(), [0.0]

    def model(x, a):
        return a * shape + offset[0]

    assert talweg.fit(model, X, 3 * BASE).x == pytest.approx([3])
    shape *= 2
    assert talweg.fit(model, X, 3 * BASE).x == pytest.approx([1.5])
    offset[0] = 1.0
    assert talweg.fit(model, X, 4 * BASE + 1).x == pytest.approx([2])


def test_a_function_that_logs_its_calls_sees_them_all():
    seen = []

    def model(x, a, b):
        seen.append(b)
        return a * np.exp(-b * x)

    result = talweg.fit(model, X, 2 * np.exp(-0.7 * X), [1, 1])
    assert result.evaluation == "callback"
    assert np.array(seen, float)[[0, -1]] == pytest.approx([1, 0.7], rel=1e-3)


def test_the_users_exception_comes_through_unchanged():
    error = KeyError("mine")

    def model(x, a):
        raise error

    with pytest.raises(KeyError) as caught:
        talweg.fit(model, X, X, [1])
    assert caught.value is error


@pytest.mark.parametrize("pack", [tuple, np.array, lambda pair: np.stack(pair).reshape(2, -1)])
def test_an_image_is_traced(pack):
    def spot(xy, height, x0, y0):
        x, y = xy
        return (height * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / 8)).ravel()

    grid = pack(np.meshgrid(np.arange(9.0), np.arange(7.0)))
    result = talweg.fit(spot, grid, spot(grid, 5, 4.2, 3.1), [4, 4, 3])
    assert result.evaluation == "traced"
    assert result.x == pytest.approx([5, 4.2, 3.1])


def test_a_long_model_is_checked_on_a_sample_of_rows():
    lengths = []

    def line(x, a, b):
        lengths.append(len(x))
        return a * x + b

    x = np.linspace(0, 1, 100_000)
    assert talweg.fit(line, x, 2 * x + 1).evaluation == "traced"
    assert lengths[0] == x.size and len(lengths) == 2 and lengths[1] < 1000


@pytest.mark.parametrize("function", [branches, insists_on_an_array])
def test_an_object_that_holds_its_own_fit_is_freed(function):
    class Experiment:
        def model(self, x, a, b):
            return function(x, a, b)

    experiment = Experiment()
    experiment.result = talweg.fit(experiment.model, X, np.exp(-X), [2, 2])
    reference = weakref.ref(experiment)
    del experiment
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("number", [lambda a: a, float], ids=["traced", "callback"])
def test_a_function_is_fitted_to_complex_y(number):
    def impedance(f, series, parallel, time):
        return series + number(parallel) / (1 + 1j * f * time)

    y, sigma = impedance(X, 1, 5, 0.7) + NOISE + 1j * NOISE[::-1], 0.01 + X / 100

    def residuals(p):
        return ((impedance(X, *p) - y) / sigma)[X <= 4].view(float)

    result = talweg.fit(impedance, X, y, [2, 4, 1], sigma=sigma, range=(0, 4))
    assert result.evaluation == ("callback" if number is float else "traced")
    assert result.x == pytest.approx(scipy.optimize.least_squares(residuals, [2, 4, 1]).x, rel=1e-5)
    assert result.predict([0.5, 9]) == pytest.approx(impedance(np.array([0.5, 9]), *result.x))
    assert result.bands([0.5, 9, 3]).upper.shape == (2, 3)
