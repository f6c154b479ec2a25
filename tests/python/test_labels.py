"""The arrays of pandas and xarray are paired by label, or refused."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import talweg

xr = pytest.importorskip("xarray")

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.uniform(1, 2, (12, 4)), RANDOM.permutation(12) * 3, [*"uvws"])
FRAME["g"] = ["p", "q"] * 6
U = xr.DataArray([1.0, 2, 4, 7], coords={"i": [10, 20, 30, 40]})
V = xr.DataArray([3.0, 1, 5, 2], coords={"j": [*"abcd"]})
SLOPES = xr.DataArray([2.0, 3, 5, 8], coords={"n": [7, 5, 6, 4]})
LINES = pytest.mark.parametrize("line", ["a*x", lambda x, a: a * x], ids=["formula", "function"])
KINDS = pytest.mark.parametrize("kind", [pd.Series, pd.Series.to_xarray], ids=["pandas", "xarray"])


def shuffled(array):
    if hasattr(array, "iloc"):
        return array.sample(frac=1, random_state=RANDOM)
    return array.isel({dim: np.roll(np.arange(n), 1) for dim, n in array.sizes.items()}).T


@LINES
@KINDS
def test_rows_pair_by_label(line, kind):
    u, v, s, g = (FRAME[name] for name in "uvsg")
    expected = talweg.fit(line, u.values, v.values, sigma=s.values, by=g.to_numpy())
    u, v, s, g = (kind(shuffled(each)) for each in (u, v, s, g))
    for data in [(u, v), (shuffled(FRAME[["u", "v"]]),), ({"u": u, "v": v},)]:
        result = talweg.fit(line, *data, sigma=s, by=g)
        for name, group in expected.groups.items():
            assert result.groups[name].x == approx(group.x)
    together = talweg.fit_together(line, [(u, v, s)])
    assert together.groups["1"].x == approx(talweg.fit(line, FRAME.u, FRAME.v, sigma=FRAME.s).x)


@KINDS
def test_a_response_may_have_fewer_rows(kind):
    assert talweg.fit("a*x", kind(FRAME.u), kind(2 * FRAME.u[FRAME.v > 1.5])).x == approx([2])


@pytest.mark.parametrize("model", ["a*x1 + b*x2", lambda x, a, b: a * x[0] + b * x[1]])
def test_dimensions_pair_by_name(model):
    image = shuffled(2 * U + 3 * V)
    for x in [(U, V), xr.broadcast(U, V), xr.concat(xr.broadcast(U, V), "predictor")]:
        result = talweg.fit(model, x, image, sigma=V)
        assert result.x == approx([2, 3])
    u, v = xr.broadcast(U, V)
    for x in [(U, V), (u, shuffled(v))]:
        assert result.predict(x).ravel() == approx((2 * U + 3 * V).values.ravel())


def test_a_dask_array_is_paired_too():
    pytest.importorskip("dask")
    assert talweg.fit("a*x1 + b*x2", (U, V), shuffled(2 * U + 3 * V).chunk()).x == approx([2, 3])


def test_an_index_or_a_coordinate_is_a_column_if_it_is_named():
    table = pd.DataFrame({"t": FRAME.u, "v": 2 * FRAME.u, "w": FRAME.w}).set_index("t")
    for data in (table, table.to_xarray()):
        result = talweg.fit("v ~ a*t", data)
        assert result.values == approx({"a": 2})
        assert result.predict(data) == approx(table.v.values)


def test_a_start_goes_by_its_labels():
    start = xr.DataArray([5.0, 1], coords={"parameter": ["b", "a"]})
    assert talweg.fit("a*x + b", U, V.values, start, max_iter=0).values == {"a": 1, "b": 5}


@pytest.mark.parametrize(
    ("x", "y", "options", "words"),
    [
        (FRAME.u.iloc[:-1], FRAME.v.iloc[1:], {}, "no value for 1 of the labels"),
        (FRAME.u.reset_index(drop=True), FRAME.v, {}, "no value for"),
        (pd.Series([1.0, 2, 3], [0, 0, 1]), pd.Series([1.0, 2, 3], [0, 1, 0]), {}, "0 repeats"),
        (U, V, {}, "dimension 'i'"),
        (U, U.assign_coords(i=U.i + 1), {}, "no value for 4"),
        (FRAME.u[::-1], FRAME.v, {"sigma": FRAME.s.values}, "sigma has none"),
    ],
)
def test_what_is_ambiguous_is_refused(x, y, options, words):
    with pytest.raises(talweg.InputError, match=words):
        talweg.fit("a*x", x, y, **options)


def test_like_labels_may_repeat_and_row_numbers_do_not_conflict_with_dates():
    twice = pd.concat([FRAME, FRAME])
    assert talweg.fit("a*x", twice.u, 2 * twice.u).x == approx([2])
    dated = pd.Series(2 * FRAME.u.values, pd.date_range("2020", periods=12))
    assert talweg.fit("a*x", pd.Series(FRAME.u.values), dated).x == approx([2])


def test_training_pairs_its_rows():
    features, y = FRAME[["u", "v"]], FRAME.w
    expected = talweg.train(features.values, y.values, weights=FRAME.s.values).coef
    weights = shuffled(FRAME.s)
    assert talweg.train(features, shuffled(y), weights=weights).coef == approx(expected)
    assert talweg.train(features, shuffled(y).to_frame(), weights=weights).coef == approx(expected)
    array = xr.DataArray(features, dims=("index", "feature")).T
    result = talweg.train(array, shuffled(y).to_xarray(), weights=weights.to_xarray())
    assert (result.features, result.coef) == (["u", "v"], approx(expected))


@pytest.mark.parametrize("axes", [2, None])
def test_a_batch_of_labelled_images(axes):
    images = (SLOPES * U + 3 * V).transpose("i", "n", "j")
    u, v = (U, V) if axes else xr.broadcast(U, V)
    result = talweg.fit_batch("a*p + b*q", {"p": shuffled(u), "q": v}, images, curve_axes=axes)
    xr.testing.assert_allclose(result.values["a"], SLOPES)


def test_curve_axes_must_agree_with_the_named_dimensions():
    with pytest.raises(talweg.InputError, match="curve_axes is 2"):
        talweg.fit_batch("a*x", "i", SLOPES * U, curve_axes=2)


@pytest.mark.parametrize("kind", [lambda a: a, xr.DataArray.to_pandas], ids=["xarray", "pandas"])
def test_a_batch_pairs_points_and_fits(kind):
    slopes = SLOPES[:3]
    curves, sigma = slopes * U + 1, 1 + abs(slopes - U)
    curves[1, 2] = 100
    other = {
        "sigma": kind(shuffled(sigma).T),
        "mask": kind(shuffled(curves == 100).T),
        "fix": {"c": kind(shuffled(0 * slopes + 1))},
    }
    result = talweg.fit_batch("a*x + c", kind(shuffled(U)), kind(curves), **other)
    assert np.asarray(result.values["a"]) == approx(slopes.values)
    other = {"fix": {"a": kind(shuffled(slopes))}, "mask": kind(shuffled(slopes == 3))}
    result = talweg.fit_batch("a*x + c", kind(U), kind(curves), **other)
    assert np.asarray(result.values["c"]) == approx([1, np.nan, 1], nan_ok=True)


def test_a_plain_array_has_the_layout_that_the_data_were_given_in():
    curves = U * SLOPES
    curves[1, 2] = 100
    result = talweg.fit_batch("a*x", U, curves, mask=curves.values == 100)
    xr.testing.assert_allclose(result.values["a"], SLOPES)


def test_neither_library_is_imported():
    code = """
import sys, talweg
talweg.fit("a*x", {"x": [1, 2], "y": [2, 4]}, sigma=[1, 2]).predict([3])
talweg.fit_batch("a*x", [1, 2], [[2, 4]]), talweg.train([1, 2, 3], [2, 4, 7])
assert not {"pandas", "xarray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
