"""Exponentials in calendar years and timestamps, against fits with x measured from its start."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq, curve_fit, minimize_scalar
from scipy.stats import t as student

import talweg
from talweg import optimize

U = np.linspace(0, 1, 60)
NOISE = np.random.default_rng(5).normal(0, 0.02, U.size)
YEARS = 2000 + 20 * U
SECONDS = 1.7e9 + 5000 * U
DECAY = "a*exp(-k*x) + c"
Y = 5 * np.exp(-6 * U) + 1 + NOISE


def decay(u, k, a, c):
    return a * np.exp(-k * u) + c


def reference(function, y, start):
    return curve_fit(function, U, y, start, xtol=1e-13, ftol=1e-13)


# The formula, the same curve over U with its rate first, its values, and the span's power in k.
KINDS = {
    DECAY: (decay, [6, 5, 1], 1),
    "a*exp(k*x)": (lambda u, k, a: a * np.exp(k * u), [3, 2], 1),
    "a*exp(x/k) + c": (lambda u, k, a, c: a * np.exp(u / k) + c, [0.4, 2, 1], -1),
    "a*2^(x/k)": (lambda u, k, a: a * 2 ** (u / k), [-0.2, 4], -1),
    "a/(1 + b*exp(-k*x))": (lambda u, k, a, b: a / (1 + b * np.exp(-k * u)), [9, 4, 60], 1),
    "a*exp(k*x)/(b + exp(k*x))": (lambda u, k, a, b: a / (1 + b * np.exp(-k * u)), [9, 4, 60], 1),
    "a*exp(-k*x) + b*exp(-m*x)": (
        lambda u, k, a, b, m: a * np.exp(-k * u) + b * np.exp(-m * u),
        [1.5, 4, 5, 14],
        1,
    ),
    "a*exp(-k*x)*sin(w*x + p)": (
        lambda u, k, a, w, p: a * np.exp(-k * u) * np.sin(w * u + p),
        [2, 4, 30, 1],
        1,
    ),
}


@pytest.mark.parametrize("x", [YEARS, SECONDS], ids=["years", "seconds"])
@pytest.mark.parametrize("model", KINDS)
def test_the_rate_and_the_curve_do_not_depend_on_the_origin(model, x):
    function, truth, power = KINDS[model]
    y = function(U, *truth) + NOISE
    values, covariance = reference(function, y, truth)
    result = talweg.fit(model, x, y)
    unit = np.ptp(x) ** power
    assert result.converged
    assert result.values["k"] * unit == approx(values[0], rel=1e-5)
    assert result.stderr["k"] * unit == approx(covariance[0, 0] ** 0.5, rel=1e-3)
    assert result.predict(x) == approx(function(U, *values), abs=1e-4)


@pytest.mark.parametrize("x", [YEARS, SECONDS], ids=["years", "seconds"])
@pytest.mark.parametrize("model", ["a*b^x", "a*x^b"])
def test_powers(model, x):
    along = x - x[0] if model == "a*b^x" else np.log(x / x[0])
    y = 2 * np.exp(3 * along / along[-1]) + NOISE
    (rate, _), _ = reference(lambda _, k, a: a * np.exp(k * along / along[-1]), y, [3, 2])
    b = talweg.fit(model, x, y).values["b"]
    assert (np.log(b) if model == "a*b^x" else b) == approx(rate / along[-1], rel=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "options", [{}, {"start": {"k": 0.2}}, {"start": {"a": 1}}, {"bounds": {"a": (0, np.inf)}}]
)
def test_an_amplitude_that_a_double_holds_is_reported(sign, options):
    (k, a, _), covariance = reference(decay, Y, [6, 5, 1])
    result = talweg.fit(DECAY if sign > 0 else "a*exp(k*x) + c", sign * YEARS, Y, **options)
    slopes = np.array([100, 1 / a, 0])
    assert np.log(result.values["a"]) == approx(np.log(a) + 100 * k, rel=1e-6)
    assert result.stderr["a"] / result.values["a"] == approx(
        (slopes @ covariance @ slopes) ** 0.5, rel=1e-3
    )
    assert json.loads(result.json)["correlation"][0][0] == approx(1)
    assert not result.warnings


@pytest.mark.parametrize("order", [1, -1])
def test_an_amplitude_beyond_a_double_has_no_value_and_the_rest_stands(order, tmp_path):
    derive = {"half_life": "log(2)/k", "twice": "2*a"}
    near = talweg.fit(DECAY, SECONDS - SECONDS[0], Y[::order], derive=derive)
    result = talweg.fit(DECAY, SECONDS, Y[::order], derive=derive)
    assert np.isnan([result.values["a"], result.stderr["a"], result.derived["twice"].value]).all()
    assert result.derived["half_life"][1:3] == approx(near.derived["half_life"][1:3], rel=1e-5)
    (message,) = (each.message for each in result.warnings if each.code == "out_of_range")
    assert "(x - 1700000000)" in message
    assert float(message.split("a is ")[2].split()[0]) == approx(near.values["a"], rel=1e-5)
    result.save(tmp_path / "fit.json")
    talweg.load(tmp_path / "fit.json").save(tmp_path / "again.json")
    at = np.array([-100, 700, 6000])
    for each in (result, pickle.loads(pickle.dumps(result)), talweg.load(tmp_path / "again.json")):
        assert np.array(each.bands(SECONDS[0] + at)) == approx(np.array(near.bands(at)), rel=1e-5)


def test_a_whole_start_is_carried_over():
    first = talweg.fit(DECAY, YEARS, Y)
    again = talweg.fit(DECAY, YEARS, Y, first.values, search=False)
    assert again.converged
    assert again.iterations <= 2


@pytest.mark.parametrize("options", [{"bounds": {"a": (0, 20)}}, {"subject_to": ["a <= 20"]}])
def test_a_limit_on_the_amplitude_keeps_its_meaning(options):
    result = talweg.fit("a*exp(-k*x)", YEARS, 5 * np.exp(-0.02 * U), **options)
    assert result.values["a"] == approx(20)


@pytest.mark.parametrize(("share", "apart"), [([], 1e7), (["k"], 1e7), (["k", "a"], 0)])
def test_groups_each_have_their_own_reference(share, apart, tmp_path):
    table = {"y": np.r_[Y, Y + 2 - 2 * NOISE], "run": np.repeat([1, 2], U.size)}
    x = np.r_[SECONDS, SECONDS + apart]
    near = talweg.fit(DECAY, {**table, "x": 5000 * np.r_[U, U]}, by="run", share=share)
    result = talweg.fit(DECAY, {**table, "x": x}, by="run", share=share)
    result.save(tmp_path / "fit.json")
    for name, group in result.groups.items():
        assert group.parameters["k"][1:3] == approx(
            near.groups[name].parameters["k"][1:3], rel=1e-5
        )
    expected = near.predict({**table, "x": 5000 * np.r_[U, U]})
    assert talweg.load(tmp_path / "fit.json").predict({**table, "x": x}) == approx(expected)


def test_the_profile_of_a_vast_amplitude():
    y = Y - 1
    result = talweg.fit("a*exp(-k*x)", YEARS, y, intervals="profile")
    limit = result.objective * (1 + student.ppf(0.975, U.size - 2) ** 2 / (U.size - 2))

    def excess(log_a):
        def cost(level):
            return np.sum((np.exp(level - (log_a - level) * U / 100) - y) ** 2)

        return minimize_scalar(cost, bounds=(1, 2), options={"xatol": 1e-10}).fun - limit

    best = np.log(result.values["a"])
    ends = [brentq(excess, best, best + side) for side in (-50, 50)]
    assert np.log(result.intervals["a"]) == approx(ends, abs=1e-2)


@pytest.mark.parametrize("loss", ["poisson", "huber"])
def test_other_losses(loss):
    counts = np.random.default_rng(1).poisson(100 * Y)
    near = talweg.fit(DECAY, SECONDS - SECONDS[0], counts, loss=loss)
    result = talweg.fit(DECAY, SECONDS, counts, loss=loss)
    assert result.parameters["k"][1:3] == approx(near.parameters["k"][1:3], rel=1e-3)


@pytest.mark.parametrize("x", [YEARS, SECONDS], ids=["years", "seconds"])
def test_functions_batches_and_chunks(x):
    (k, _, _), _ = reference(decay, Y, [6, 5, 1])
    expected = approx(k / np.ptp(x), rel=1e-5)
    assert talweg.fit(lambda x, a, k, c: a * np.exp(-k * x) + c, x, Y).values["k"] == expected
    maps = talweg.fit_batch(DECAY, x, np.outer(np.arange(1, 41), Y))
    assert all(value == expected for value in maps.values["k"])
    array = pytest.importorskip("dask.array")
    assert talweg.fit(DECAY, x, array.from_array(Y, chunks=20)).values["k"] == expected


def test_beside_a_running_sum_that_is_fitted_in_part():
    table = {"x": SECONDS, "u": U, "y": 5 * np.exp(-6 * U) + 0.1 * np.cumsum(U)}
    result = talweg.fit("y ~ a*exp(-k*x) + b*cumsum(u)", table, range=(SECONDS[5], SECONDS[50]))
    assert result.x[1:] == approx([6 / 5000, 0.1])
    assert result.predict(table) == approx(table["y"])


def test_curve_fit_keeps_the_variances_that_a_double_holds():
    _, expected = reference(decay, Y, [6, 5, 1])
    _, covariance = optimize.curve_fit(decay, YEARS, Y, [0.1, 1, 0])
    assert np.diag(covariance) == approx([expected[0, 0] / 400, np.inf, expected[2, 2]], rel=1e-3)
