"""The position of a step has no slope, but lies between two known rows."""

import numpy as np
import pytest
from pytest import approx

import talweg

X = np.arange(50.0)


def step(place, noise, seed=0, x=X):
    return np.where(x < place, 1, 6) + noise * np.random.default_rng(seed).normal(size=x.size)


@pytest.mark.parametrize("intervals", ["symmetric", "profile"])
@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (-20.5, 1e-9), (1e6, 30)])
def test_a_sharp_step_lies_between_its_two_rows(origin, unit, intervals):
    result = talweg.fit(
        "where(x < p, a, b)", (X + origin) * unit, step(20.3, 0.1), intervals=intervals
    )
    assert not result.warns("undetermined")
    ends = np.array(result.parameters["p"].interval) / unit - origin
    assert ends == approx([20, 21], abs=0.01)


def test_the_interval_of_a_faint_step_covers_its_place():
    covered = 0
    for seed in range(100):
        result = talweg.fit("where(x < p, a, b)", X, step(20.3, 3, seed), level=0.95)
        lower, upper = result.parameters["p"].interval or (-np.inf, np.inf)
        covered += lower <= 20.3 <= upper
    assert covered >= 90


def test_both_edges_of_a_pulse_and_a_shared_step_have_errors():
    pulse = talweg.fit("where(x > p and x < q, a, b)", X, step(10.5, 0.1) - step(30.5, 0.1, 1))
    assert 0.2 < pulse.stderr["p"] < 0.6
    assert 0.2 < pulse.stderr["q"] < 0.6
    x = np.r_[X, X + 0.5]
    data = {"x": x, "y": step(20.3, 0.1, x=x), "g": np.repeat([0, 1], 50)}
    shared = talweg.fit("where(x < p, a, b)", data, by="g", share="p", intervals="profile")
    assert shared.parameters["p"].interval == approx((20, 20.5), abs=0.01)


def test_two_parameters_that_place_one_step_stay_undetermined():
    result = talweg.fit("where(x < p + q, a, b)", X, step(20.3, 0.1), {"p": 10, "q": 10.5})
    assert np.isnan([result.stderr["p"], result.stderr["q"]]).all()
