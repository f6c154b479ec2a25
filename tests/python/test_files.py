"""Workbooks, stacks, axes and labels, through the package."""

import pickle

import numpy as np
import openpyxl
import pytest
import tifffile
import xarray

import talweg

X = np.arange(5.0)
SLOPES = np.arange(1.0, 43).reshape(6, 7)
STACK = X[:, None, None] * SLOPES


def test_a_sheet_and_an_encoding_have_the_command_s_names(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Runs")
    for row in (["v", "x", "y"], ["1.1", 1, 1], ["1.1", 2, 2], ["1.10", 1, 3], ["1.10", 2, 6]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    for choice in ("Runs", 2, None):
        table = talweg.read(tmp_path / "a.xlsx", table=choice)
        assert list(talweg.fit("a*x", table, by="v").groups) == ["1.1", "1.10"]
    (tmp_path / "a.csv").write_bytes("x (‰),y\n1,2\n2,4\n".encode("cp1252"))
    assert talweg.read(tmp_path / "a.csv", encoding="cp1252").units == {"x": "‰"}
    assert talweg.fit("a*x", tmp_path / "a.csv").warns("encoding")


@pytest.mark.parametrize("model", ["a*x", lambda x, a: a * x])
def test_a_condition_tells_labels_apart_that_spell_one_number(model, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("v,x,y\n1.1,1,1\n1.1,2,2\n1.10,1,3\n1.10,2,6\n")
    for data in (path, pickle.loads(pickle.dumps(talweg.read(path)))):
        assert talweg.fit(model, data, where='v == "1.10"').x == pytest.approx([3])
        together = talweg.fit_together(model, [data, data], where='v == "1.10"', share=["a"])
        assert together.x == pytest.approx([3])


def test_a_series_and_a_prediction_tell_such_labels_apart(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("v,x,y\n1.1,1,1\n1.1,2,3\n1.10,1,3\n1.10,2,9\n")
    assert talweg.fit("y ~ a*cumsum(x)", path, where='v == "1.10"').x == pytest.approx([3])
    result = talweg.fit('y ~ where(v == "1.10", a, b)*(2*x - 1)', talweg.read(path, text=["v"]))
    assert result.predict(talweg.read(path)) == pytest.approx([1, 3, 3, 9])


def test_a_stack_is_fitted_along_its_pages_and_its_maps_are_written(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK)
    assert np.array_equal(talweg.read_array(tmp_path / "a.tif"), STACK)
    talweg.fit_batch("a*x", X, tmp_path / "a.tif").write_maps(tmp_path / "maps.tif")
    assert tifffile.imread(tmp_path / "maps.tif")[0] == pytest.approx(SLOPES)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("kind", [np.asarray, xarray.DataArray])
def test_curves_run_along_any_axis(axis, kind):
    data = np.moveaxis(STACK, 0, axis)
    sigma = np.moveaxis(np.broadcast_to(SLOPES, STACK.shape), 0, axis)
    result = talweg.fit_batch("a*x", X, kind(data), axis=axis, sigma=sigma)
    assert np.asarray(result.values["a"]) == pytest.approx(SLOPES)
    assert np.asarray(result.stderr["a"]) == pytest.approx(SLOPES / np.linalg.norm(X))
