"""Fits of functions that cannot be traced: few calls, noise, saddles and scales."""

import numpy as np
import pytest
import scipy.optimize as so

import talweg
from talweg.optimize import curve_fit, least_squares

X = np.linspace(0, 5, 60)


def decay(x, a, k, c):
    return a * np.exp(-float(k) * x) + c


def jittery(level):
    def model(x, *p):
        seed = hash(tuple(map(float, p))) % 2**32
        return decay(x, *p) + np.random.default_rng(seed).normal(0, level, len(x))

    return model


def rounded(level):
    return lambda x, *p: np.round(decay(x, *p) / level) * level


@pytest.mark.parametrize("level", [1e-10, 1e-7, 1e-4])
@pytest.mark.parametrize("kind", [jittery, rounded])
def test_a_noisy_model_gives_the_smooth_models_answer(kind, level):
    random, model = np.random.default_rng(77), kind(level)
    y, start = decay(X, 2, 1, 0.5) + random.normal(0, 0.02, X.size), [2.5, 0.8, 0.4]
    expected, covariance = so.curve_fit(decay, X, y, start)
    errors = np.sqrt(np.diag(covariance))
    fitted, solved = (
        talweg.fit(model, X, y, start),
        least_squares(lambda p: model(X, *p) - y, start),
    )
    assert fitted.converged and solved.success
    assert np.abs([fitted.x - expected, solved.x - expected] / errors).max() < 0.3
    assert [*fitted.stderr.values()] == pytest.approx(errors, rel=0.1)


def test_a_fit_takes_fewer_calls_than_scipys_and_ends_as_low():
    x, calls = np.linspace(0, 50, 500), []

    def peaks(x, *p):
        calls.append(float(p[0]))
        return sum(h / (1 + ((x - c) / w) ** 2) for h, c, w in np.reshape(p, (-1, 3)))

    random = np.random.default_rng(3)
    truth = np.ravel([(1, center, 1.5) for center in range(5, 50, 10)])
    y, start = peaks(x, *truth) + random.normal(0, 0.01, x.size), truth + random.normal(0, 0.2, 15)
    found = []
    for solve in (curve_fit, so.curve_fit):
        calls.clear()
        answer = solve(peaks, x, y, start)[0]
        found.append((len(calls), np.sum((peaks(x, *answer) - y) ** 2)))
    assert found[0][0] < found[1][0]
    assert found[0][1] == pytest.approx(found[1][1], rel=1e-9)


@pytest.mark.parametrize("size", [2, 3, 8, 30])
@pytest.mark.parametrize("place", [0, -1])
def test_a_saddle_is_left(size, place):
    def residuals(p):
        p = np.fromiter(map(float, p), float)
        return np.append(p, 1 - 0.6 * p[place] ** 2)

    # Along one variable the cost is t² + (1 - 0.6 t²)², which is least at t² = 5/18.
    assert least_squares(residuals, np.zeros(size)).x[place] ** 2 == pytest.approx(5 / 18, rel=1e-2)


@pytest.mark.parametrize("wall", [1e3, 1e10, np.inf])
def test_a_fit_that_is_stopped_by_a_wall_does_not_claim_a_minimum(wall):
    y = decay(X, 2, 1, 0.5)
    result = talweg.fit(
        lambda x, a, k: decay(x, a, k, 0.5) if a < 1.5 else np.full(x.size, wall), X, y, [1, 1.2]
    )
    best = talweg.fit(decay, X, y, [1, 1, 0.5], bounds={"a": (0, 1.5)}, fix={"c": 0.5})
    assert not result.converged or result.objective == pytest.approx(best.objective, rel=1e-3)


@pytest.mark.parametrize("start", [0.3, 1.0])
def test_differences_turn_back_at_the_edge_of_the_domain(start):
    def residuals(p):
        room = 1 - float(p[0])
        return [room**0.5 - 1e-3 if room >= 0 else np.nan, p[1] - 1, p[1] - 2]

    result = least_squares(residuals, [start, 0])
    assert result.success
    assert result.x == pytest.approx([1 - 1e-6, 1.5], rel=1e-7)


def test_x_scale_sizes_a_parameter_that_starts_at_zero():
    def model(x, a, shift):
        return a * np.exp(-((x - 2 - float(shift) / 1e15) ** 2))

    y, options = model(X, 2, 3e14), {"x_scale": [1, 1e15], "method": "trf"}
    assert curve_fit(model, X, y, [1, 0], **options)[0] == pytest.approx([2, 3e14])


@pytest.mark.parametrize("rows", [30, 512, 1300])
def test_a_given_jacobian_gives_the_values_and_errors_of_scipy(rows):
    random = np.random.default_rng(rows)
    x, sigma = np.linspace(0, 4, rows), random.uniform(0.01, 0.03, rows)
    y = 2 * np.exp(-1.3 * x) + sigma * random.normal(size=rows)
    problem = (lambda x, a, k: a * np.exp(-k * x), x, y, [1, 1], sigma)

    def jacobian(x, a, k):
        return np.column_stack([np.exp(-k * x), -a * x * np.exp(-k * x)])

    ours, theirs = (fit(*problem, jac=jacobian) for fit in (curve_fit, so.curve_fit))
    assert ours[0] == pytest.approx(theirs[0], 1e-6)
    assert ours[1] == pytest.approx(theirs[1], 1e-4)
