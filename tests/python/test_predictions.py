"""A prediction is that of the model that was fitted, from a fresh, a pickled or a loaded result."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import cumulative_trapezoid
from scipy.special import j0

import talweg

X = np.linspace(0, 4, 41)
Y = 3 * np.exp(-1.3 * X) + 0.5 + np.random.default_rng(0).normal(0, 0.02, X.size)
INTEGRAL = "a*integral(x, exp(-k*x)) + c"


@pytest.fixture
def copies(tmp_path):
    def of(result):
        result.save(tmp_path / "fit.json")
        return result, pickle.loads(pickle.dumps(result)), talweg.load(tmp_path / "fit.json")

    return of


@pytest.mark.parametrize("origin", [lambda x: x[0], lambda x: x.mean(), lambda x: x.max()])
def test_a_prediction_keeps_what_the_model_took_from_the_fitted_rows(origin, copies):
    result = talweg.fit(lambda x, a, k, c: a * np.exp(-k * (x - origin(x))) + c, X, Y)
    plain = talweg.fit("a*exp(-k*x) + c", X, Y).bands([2, 3])
    for each in copies(result):
        assert each.predict([2, 3]) == approx(Y[[20, 30]], abs=0.06)
        assert np.array(each.bands([2, 3])) == approx(np.array(plain), rel=1e-5)


def test_a_prediction_keeps_the_values_that_the_function_captured():
    results = [
        talweg.fit(lambda x, a, k, c: a * gain * np.exp(-k * x) + c, X, Y)  # noqa: B023
        for gain in (1.0, 2.0, 3.0)
    ]
    assert [result.predict([0.0])[0] for result in results] == approx([3.5] * 3, abs=0.06)


@pytest.mark.parametrize("order", [1, -1])
def test_an_integral_is_predicted_along_the_fitted_rows(order, copies):
    result = talweg.fit(INTEGRAL, X[::order], 4 - Y[::order])
    a, k, c = result.x
    at = np.array([3, 0.55, 2])
    for each in copies(result):
        assert each.predict(at) == approx(a * (1 - np.exp(-k * at)) / k + c, abs=0.01)
        assert each.bands([2]).stderr == approx(result.bands().stderr[20])


def test_an_integral_goes_beyond_the_fitted_rows_only_by_way_of_them():
    result = talweg.fit(INTEGRAL, X, 4 - Y)
    a, k, c = result.x
    longer = np.r_[X, 4.1, 4.2]
    expected = a * cumulative_trapezoid(np.exp(-k * longer), longer, initial=0) + c
    assert result.predict(longer) == approx(expected)
    assert result.predict([2, 5]) == approx([expected[20], np.nan], nan_ok=True)
    with pytest.raises(talweg.InputError, match="from 0 to 4"):
        result.predict([5])


def test_a_running_sum_of_a_signal_takes_the_new_signal():
    signal = np.sin(5 * X)
    result = talweg.fit("a*cumsum(x) + b*cumsum(1)", signal, np.cumsum(2 * signal + 3))
    assert result.predict([1, -1, 2]) == approx([5, 6, 13])


def test_each_group_keeps_its_own_rows(copies):
    table = {"x": np.r_[X, X + 1], "y": np.r_[Y, Y], "run": np.repeat([1, 2], X.size)}
    for each in copies(talweg.fit("a*exp(-k*(x - mean(x))) + c", table, by="run")):
        assert each.predict({"x": [2, 3], "run": [1, 2]}) == approx([Y[20]] * 2, abs=0.06)


def test_a_convolution_fitted_in_part_keeps_the_sums_of_its_series(copies):
    response = np.exp(-((np.arange(8) - 3.0) ** 2))
    y = np.convolve(5 * np.exp(-0.4 * X), response)[: X.size] + 2 * X.mean() * X
    model = "convolve(a*exp(-k*x), irf) + b*mean(x)*x"
    result = talweg.fit(model, X, y, measured={"irf": (np.arange(8), response)}, range=(1, 3))
    for each in copies(result):
        assert each.predict(X[:35]) == approx(y[:35])


@pytest.mark.parametrize("number", [float, lambda a: a])
def test_a_function_that_is_called_again_has_the_bands_of_its_predictions(number):
    result = talweg.fit(lambda x, a, c: number(a) * j0(x) + c, X, Y, [1, 1])
    linear = talweg.fit("a*x + c", j0(X), Y)
    at = np.array([0.55, 7])
    assert result.predict(at) == approx(linear.predict(j0(at)))
    assert np.array(result.bands(at)) == approx(np.array(linear.bands(j0(at))), rel=1e-5)


def test_a_callback_that_reads_its_first_row_needs_the_whole_series():
    result = talweg.fit(lambda x, a, k, c: float(a) * np.exp(k * (x[0] - x)) + c, X, Y, [1, 1, 1])
    assert result.predict([0, 2, 4]) == approx(Y[::20], abs=0.06)
    for predict in (result.predict, result.bands):
        with pytest.raises(talweg.InputError, match="first x"):
            predict([2, 3])


@pytest.mark.parametrize("arrange", [np.ravel, lambda image: image])
def test_a_prediction_has_the_shape_of_the_functions_value(arrange):
    def model(xy, a, x1):
        return arrange(a * xy[0] + x1 * xy[1])

    grid, other = np.meshgrid(X[:5], X[:4]), np.meshgrid(X[:3], X[:2])
    result = talweg.fit(model, grid, model(grid, 2, 3))
    assert result.evaluation == "traced"
    assert result.predict(other) == approx(model(other, 2, 3))


def test_only_a_model_that_reads_across_rows_saves_them(tmp_path):
    assert "values" not in json.loads(talweg.fit("a*x", X, Y).json)["inputs"]["predictors"][0]
    saved = json.loads(talweg.fit(INTEGRAL, X, 4 - Y).json)
    assert saved["inputs"]["predictors"][0]["values"] == list(X)
    saved["inputs"]["predictors"][0]["values"] = []
    (tmp_path / "bad.json").write_text(json.dumps(saved))
    with pytest.raises(talweg.InputError, match="wrong length"):
        talweg.load(tmp_path / "bad.json")
