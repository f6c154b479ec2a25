"""Inputs that invite a plausible but wrong fit: each gets the right answer or a refusal."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

DECAY = "a*exp(-k*x) + c"
X = np.arange(1, 21) / 2
Y = 5 * np.exp(-0.4 * X) + 1 + np.random.default_rng(0).normal(0, 0.01, X.size)


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def refusal(done):
    assert done.returncode == 2, done.stdout
    return done.stderr


def predict(talweg, tmp_path, fitted, rows):
    (tmp_path / "fit.json").write_text(json.dumps(fitted))
    return talweg("predict", tmp_path / "fit.json", "-", "--json", input=rows)


def test_a_mean_is_not_taken_again_over_new_rows(talweg, tmp_path):
    found = talweg.json("fit", "-", "a*exp(-k*(x - mean(x))) + c", input=csv(x=X, y=Y))
    done = predict(talweg, tmp_path, found, csv(x=X[:2]))
    assert json.loads(done.stdout)["predictions"] == approx(Y[:2], abs=0.03)
    del found["inputs"]["predictors"][0]["values"]
    assert "mean over the fitted rows" in refusal(predict(talweg, tmp_path, found, "x\n0.5\n1\n"))


@pytest.fixture
def blurred(tmp_path):
    response = np.exp(-((np.arange(8) - 3.0) ** 2))
    (tmp_path / "irf.csv").write_text(csv(x=np.arange(8), y=response))
    return response, ["--measured", f"irf={tmp_path / 'irf.csv'}"]


def test_a_convolution_needs_even_rising_rows(talweg, tmp_path, blurred):
    response, measured = blurred
    y = np.convolve(5 * np.exp(-0.4 * X), response)[: X.size]
    fit = ["fit", "-", "convolve(a*exp(-k*x), irf)", *measured]
    for rows in (np.delete(np.arange(X.size), 9), np.arange(X.size)[::-1]):
        assert "even steps" in refusal(talweg(*fit, input=csv(x=X[rows], y=y[rows])))
    twice = csv(x=np.tile(X, 2), y=np.tile(y, 2), run=np.repeat([1, 2], X.size))
    assert talweg.json(*fit, "--by", "run", input=twice)["status"] == "converged"
    found = talweg.json(*fit, input=csv(x=X, y=y))
    for other in (X[9:12], X + 3, 2 * X):
        assert "whole series" in refusal(predict(talweg, tmp_path, found, csv(x=other)))
    assert json.loads(predict(talweg, tmp_path, found, csv(x=X)).stdout)["predictions"] == approx(y)


def test_a_convolved_signal_may_take_any_values(talweg, blurred):
    response, measured = blurred
    u = np.sin(3 * X)
    rows = csv(u=u, y=np.convolve(2 * u, response)[: X.size])
    found = talweg.json("fit", "-", "y ~ convolve(a*u, irf)", *measured, input=rows)
    assert found["parameters"]["a"]["value"] == approx(2)


@pytest.mark.parametrize(
    ("second", "cause"),
    [({"signal": Y, "time (s)": X}, "by name"), ({"time (ms)": 1000 * X, "signal": Y}, "one unit")],
)
def test_files_must_agree_on_their_columns(talweg, tmp_path, second, cause):
    files = [tmp_path / "first.csv", tmp_path / "second.csv"]
    files[0].write_text(csv(**{"time (s)": X, "signal": Y}))
    files[1].write_text(csv(**second))
    assert cause in refusal(talweg("fit", *files, DECAY, "--share", "k"))


@pytest.mark.parametrize(
    "labels",
    [("1.1", "1.10"), ("1E1", "1D1"), ("Na", "Nd"), ("12345678901234567", "12345678901234568")],
)
def test_labels_that_read_as_one_number_stay_apart(talweg, tmp_path, labels):
    rows = csv(id=labels * 10, x=X, y=X * np.tile([2, 3], 10))
    found = talweg.json("fit", "-", "a*x", "--by", "id", input=rows)
    done = predict(talweg, tmp_path, found, csv(id=labels[::-1], x=[1, 1]))
    assert json.loads(done.stdout)["predictions"] == approx([3, 2])


def test_a_constraint_may_be_met_by_naming_like_terms_the_other_way(talweg):
    x = np.linspace(0, 10, 60)
    rows = csv(x=x, y=3 * np.exp(-2 * x) + 2 * np.exp(-0.3 * x) + 0.5)
    for product in ("a*k", "b*q"):
        fit = ["fit", "-", "a*exp(-k*x) + b*exp(-q*x) + c", "--subject-to", f"{product} <= 0.51"]
        near = (
            ["a=2", "k=0.3", "b=3", "q=2"] if product == "a*k" else ["a=3", "k=2", "b=2", "q=0.3"]
        )
        best = talweg.json(*fit, *near, "c=0.5", input=rows)["objective"]
        assert talweg.json(*fit, input=rows)["objective"] == approx(best, rel=1e-4)


def test_a_value_at_an_inequality_is_not_called_exact(talweg):
    fit = ["fit", "-", DECAY, "--subject-to", "c >= 1.1"]
    held = talweg.json(*fit, input=csv(x=X, y=Y))["parameters"]
    assert held["c"]["value"] == approx(1.1)
    assert held["c"]["stderr"] is None and held["k"]["stderr"] > 0


def test_the_row_where_the_model_is_undefined_is_named(talweg):
    found = talweg.json("fit", "-", "a + b*log(x)", input=csv(x=X - 0.5, y=Y))
    assert found["status"] == "not_finite" and "data row 1, x = 0" in found["message"]


def test_a_robust_scale_of_zero_is_reported(talweg):
    y = np.ones(X.size)
    y[[4, 11]] = 1.1, 0.9
    found = talweg.json("fit", "-", "a + b*x", "--loss", "huber", input=csv(x=X, y=y))
    assert "zero_scale" in [warning["code"] for warning in found["warnings"]]
