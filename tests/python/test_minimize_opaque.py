"""Functions that cannot be traced: how often they are called, and what their precision allows."""

import numpy as np
import pytest
import scipy.optimize

import talweg
import talweg.optimize


class Opaque:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return float(self.function(np.array([float(each) for each in x])))


def problems(random):
    t = np.linspace(0, 5, 60)
    y = 3 * np.exp(-1.3 * t) + 0.5 + 0.03 * random.normal(size=t.size)
    rows, labels = random.normal(size=(200, 6)) + 0.5, random.choice([-1, 1], 200)
    yield lambda p: np.sum((p[0] * np.exp(-p[1] * t) + p[2] - y) ** 2), np.ones(3)
    yield lambda p: np.sum(np.logaddexp(0, -labels * (rows @ p))), np.zeros(6)
    for size in (2, 3):
        yield (
            lambda p: np.sum(100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2),
            random.uniform(-1, 0, size),
        )


@pytest.mark.parametrize("method", [None, "BFGS", "L-BFGS-B", "Nelder-Mead"])
def test_a_verified_answer_takes_about_as_many_calls_as_scipys(method):
    ratios = []
    for function, start in problems(np.random.default_rng(0)):
        ours, theirs = Opaque(function), Opaque(function)
        result = talweg.optimize.minimize(ours, start, method=method)
        scipy.optimize.minimize(theirs, start, method=method)
        assert result.success
        assert result.x == pytest.approx(talweg.minimize(function, start).x, rel=2e-6, abs=2e-7)
        ratios.append(ours.calls / theirs.calls)
    assert np.mean(ratios) < 1.3


@pytest.mark.parametrize(
    "blurred",
    [
        lambda f, x: np.float32(f(x)),
        lambda f, x: f(x.astype(np.float32)),
        lambda f, x: f(x.astype(np.float32).astype(float)),
        lambda f, x: f(x) * (1 + 1e-9 * np.sin(1e12 * x.sum())),
    ],
    ids=["result", "float32", "arguments", "noise"],
)
def test_code_of_low_precision_converges_as_far_as_it_can(blurred):
    for function, start in problems(np.random.default_rng(1)):
        result = talweg.minimize(Opaque(lambda x, f=function: blurred(f, x)), start)
        assert result.converged
        assert function(result.x) == pytest.approx(
            talweg.minimize(function, start).objective, rel=1e-5, abs=1e-6
        )


def test_results_in_float32_are_noticed_by_the_first_gradient():
    calls = []
    for start in np.random.default_rng(4).uniform(1, 2, (15, 2)):
        function = Opaque(lambda x: np.float32(np.sum(np.cosh(x - 1.4))))
        assert talweg.optimize.minimize(function, start).success
        calls.append(function.calls)
    assert np.median(calls) < 80


@pytest.mark.parametrize("size", [2, 5, 60])
def test_a_saddle_that_symmetry_hides_from_the_method_is_left(size):
    def function(x):
        gap = x[0] - x[1]
        return np.sum((x - 1) ** 2) - gap**2 + gap**4

    result = talweg.minimize(Opaque(function), np.zeros(size))
    assert result.converged
    assert result.objective == pytest.approx(-1 / 16, rel=1e-10)


def test_a_far_start_does_not_coarsen_the_answer():
    result = talweg.minimize(Opaque(lambda x: np.hypot(x[0] - 55, 1) + (x[1] - 2) ** 2), [1e9, 1e3])
    assert result.converged
    assert result.x == pytest.approx([55, 2], rel=1e-7)


def test_a_start_of_zero_may_be_in_tiny_units():
    def function(x):
        return 1e4 + np.exp(np.sin(x[0] * 1e9 + 0.5) ** 2) + 0.1 * (x[0] * 1e9) ** 2

    peer = scipy.optimize.minimize_scalar(lambda u: function([u * 1e-9]), (-0.6, -0.3))
    result = talweg.minimize(Opaque(function), [0.0])
    assert result.converged
    assert result.x * 1e9 == pytest.approx([peer.x], rel=1e-4)


def test_hess_inv_is_of_the_function_as_it_was_minimized():
    results = []
    for stiffness in (2, 50):
        function = Opaque(lambda x: 1 + stiffness * np.sum((x - 1) ** 2))  # noqa: B023
        results.append(talweg.optimize.minimize(function, np.zeros(6)))
    assert results[0].hess_inv == pytest.approx(np.eye(6) / 4, abs=1e-3)


def test_a_root_with_an_infinite_slope_is_found():
    for square in np.random.default_rng(3).uniform(1.1, 8, 10):
        result = talweg.root(Opaque(lambda x, k=square: np.cbrt(x[0] ** 2 - k)), [2.0])
        assert result.converged
        assert abs(result.x) == pytest.approx([square**0.5], rel=1e-14)
