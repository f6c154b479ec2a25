"""Operations across rows run over the whole series, whichever of its rows are fitted."""

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import cumulative_trapezoid

import talweg

RANDOM = np.random.default_rng(3)
T = np.cumsum(RANDOM.uniform(0.05, 0.15, 60))
U = RANDOM.uniform(0, 2, T.size)
NOISE = RANDOM.normal(0, 0.01, T.size)
GAPS = np.isin(np.arange(T.size), [0, 7, 8, 31, 59])
TERMS = {
    "cumsum(u)": np.cumsum(U),
    "integral(t, u)": cumulative_trapezoid(U, T, initial=0),
    "previous(u)": np.r_[U[0], U[:-1]],
    "u/sum(u)": U / U.sum(),
    "(u - mean(u))": U - U.mean(),
}


def line(term, y, kept):
    return approx(np.polyfit(term[kept], y[kept], 1), rel=1e-7)


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, ~GAPS),
        ({"range": (2, 5)}, ~GAPS & (T >= 2) & (T <= 5)),
        ({"where": "u > 0.5"}, ~GAPS & (U > 0.5)),
    ],
)
def test_rows_that_are_not_fitted_still_count(term, options, kept):
    y = 0.5 * TERMS[term] + 3 + NOISE
    table = {"t": T, "u": U, "y": np.where(GAPS, np.nan, y)}
    result = talweg.fit(f"y ~ b*{term} + c + d*t", table, fix={"d": 0}, **options)
    assert result.x[:2] == line(TERMS[term], y, kept)


def test_a_traced_function_runs_over_the_whole_series():
    y = 0.5 * np.cumsum(U) + 3 + NOISE
    result = talweg.fit(lambda u, b, c: b * np.cumsum(u) + c, U, np.where(GAPS, np.nan, y))
    assert result.x == line(np.cumsum(U), y, ~GAPS)


def test_each_curve_of_a_batch_runs_over_the_whole_series():
    y = 0.5 * np.cumsum(U) + 3 + NOISE
    maps = talweg.fit_batch("b*cumsum(x) + c", U, np.stack([y, np.where(GAPS, np.nan, y)]))
    assert np.array([maps.values["b"][1], maps.values["c"][1]]) == line(np.cumsum(U), y, ~GAPS)


@pytest.mark.parametrize("share", [[], ["k"]])
def test_each_group_is_a_series_and_predicts_along_it(share, tmp_path):
    curve = cumulative_trapezoid(np.exp(-0.7 * T), T, initial=0)
    y = np.r_[np.where(GAPS, np.nan, 2 * curve), 3 * curve]
    table = {"x": np.r_[T, T], "y": y, "run": np.repeat([1, 2], T.size)}
    result = talweg.fit("a*integral(x, exp(-k*x))", table, by="run", share=share, range=(1, 5))
    result.save(tmp_path / "fit.json")
    for each in (result, talweg.load(tmp_path / "fit.json")):
        assert each.predict(table) == approx(np.r_[2 * curve, 3 * curve])
        assert each.predict({"x": T[[7, 40]], "run": [1, 2]}) == approx([2, 3] * curve[[7, 40]])


def test_a_response_runs_over_the_whole_series():
    result = talweg.fit("cumsum(u) ~ b*t + c", {"t": T, "u": U}, range=(2, 5))
    assert result.x == line(T, np.cumsum(U), (T >= 2) & (T <= 5))


def test_a_row_that_lacks_another_predictor_still_counts():
    table = {"t": np.where(GAPS, np.nan, T), "u": U, "y": 2 * np.cumsum(U) + 3 * T}
    assert talweg.fit("y ~ b*cumsum(u) + c*t", table).x == approx([2, 3])


@pytest.mark.parametrize("term", ["cumsum(u)", "previous(u)"])
def test_a_missing_value_that_later_rows_need_is_refused(term):
    table = {"t": T, "u": np.where(np.arange(T.size) == 40, np.nan, U), "y": 2 * TERMS[term]}
    with pytest.raises(talweg.InputError, match="u is missing in data row 41"):
        talweg.fit(f"y ~ b*{term}", table)
    assert talweg.fit(f"y ~ b*{term} + c*t", table, range=(0, T[39])).x == approx([2, 0], abs=1e-9)


def test_an_integral_bridges_a_missing_value():
    table = {"t": T, "u": np.where(GAPS, np.nan, T), "y": T**2 - T[1] ** 2}
    assert talweg.fit("y ~ b*integral(t, u)", table).x == approx([2])
