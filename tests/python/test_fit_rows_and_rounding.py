"""Models that take a mean of their rows, or whose values are rounded or nearly level."""

import numpy as np
import pytest
import scipy.special
from pytest import approx

import talweg

X = np.linspace(0.5, 10, 30)
Y = 5 * np.exp(-0.4 * X) + 1 + np.random.default_rng(0).normal(0, 0.1, X.size)


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def test_a_mean_keeps_its_fitted_value_in_predictions():
    plain = talweg.fit("a*exp(-k*x) + c", X, Y)
    for model in ("a*exp(-k*(x - mean(x))) + c", "a*exp(-k*x)/sum(exp(-k*x)) + c"):
        assert talweg.fit(model, X, Y).predict(X[:2]) == approx(plain.predict(X[:2]))


def test_a_model_in_single_precision_reaches_the_minimum():
    exact = talweg.fit(decay, X, Y, start=[4, 0.5, 1])
    rounded = talweg.fit(lambda x, a, k, c: decay(x, a, k, c).astype("f"), X, Y, start=[4, 0.5, 1])
    assert rounded.converged
    assert rounded.values == approx(exact.values, rel=1e-4)
    assert rounded.stderr == approx(exact.stderr, rel=1e-2)


def test_the_objective_is_that_of_the_values_on_a_sharp_step():
    x, counts = np.linspace(0, 1, 12), np.array([0, 0, 0, 0, 0, 0, 0, 1, 3, 1, 4, 4])
    result = talweg.fit("a/(1 + exp((m - x)/s))", x, counts, loss="poisson")
    deviance = 2 * scipy.special.kl_div(counts, result.predict(x)).sum()
    assert result.objective == approx(deviance, rel=1e-6)
    assert deviance < 2.41


@pytest.mark.parametrize("seed", range(20))
def test_a_saturation_never_comes_to_rest_on_the_rounding_of_one_minus_exp(seed):
    x = np.linspace(0, 1, 30)
    y = 2 * x + 0.5 * x**2 + np.random.default_rng(seed).normal(0, 0.05, 30)
    result = talweg.fit("a*(1 - exp(-x/t))", x, y, start={"a": 60, "t": 30}, method="lm")
    assert not result.converged or result.values["t"] < 0


def test_a_wild_first_row_with_a_vast_sigma_changes_nothing():
    wild = talweg.fit(decay, X, np.r_[1e38, Y[1:]], [1, 1, 0], sigma=np.r_[1e45, [0.1] * 29])
    rest = talweg.fit(decay, X[1:], Y[1:], [1, 1, 0], sigma=np.full(29, 0.1))
    assert wild.converged
    assert wild.x == approx(rest.x, rel=1e-6)
    assert wild.r_squared == approx(rest.r_squared)
