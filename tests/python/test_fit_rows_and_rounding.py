"""Models that take a mean of their rows, or that return single precision."""

import numpy as np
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
