"""Fits over Dask and xarray arrays, against the same fits in memory."""

import os
import signal

import numpy as np
import pytest

import talweg

da = pytest.importorskip("dask.array")

X = np.linspace(0, 5, 40)
DECAY = "a*exp(-k*x) + c"


def cube():
    random = np.random.default_rng(1)
    return 100 * np.exp(-random.uniform(0.7, 2, (12, 10, 1)) * X) + random.normal(
        10, 1, (12, 10, 40)
    )


def long_curve(rows=300_000):
    x = np.linspace(0, 5, rows)
    return x, 3 * np.exp(-1.3 * x) + np.random.default_rng(2).normal(1, 0.5, rows)


def assert_same(found, expected):
    for name, value in expected.values.items():
        assert np.all(abs(found.values[name] - value) <= 0.002 * expected.stderr[name])
        np.testing.assert_allclose(found.stderr[name], expected.stderr[name], rtol=0.01)


def test_a_batch_is_lazy_and_gives_the_same_maps():
    y, sigma, rates = cube(), 1 + cube() / 100, np.ones((12, 10))
    seen = []
    lazy = da.from_array(y, chunks=(5, 4, 15)).map_blocks(lambda b: seen.append(b.size) or b)
    result = talweg.fit_batch(DECAY, X, lazy, {"k": rates}, sigma=sigma)
    assert sum(seen) <= 1
    expected = talweg.fit_batch(DECAY, X, y, {"k": rates}, sigma=sigma)
    np.testing.assert_array_equal(result.values["k"].compute(), expected.values["k"])
    assert (result.status.compute() == "converged").all()
    assert repr(result.compute()) == repr(expected)


def test_labels_are_kept():
    xarray = pytest.importorskip("xarray")
    data = xarray.DataArray(
        cube(), dims=("row", "column", "t"), coords={"t": X, "row": np.arange(12) / 2}
    )
    expected = talweg.fit_batch(DECAY, X, data.values)
    turned = data.transpose("t", "row", "column")
    for each in (turned, turned.chunk({"row": 5})):
        rates = talweg.fit_batch(DECAY, "t", each, mask=data.row > 5).values["k"]
        assert rates.dims == ("row", "column")
        assert rates.sel(row=1.5).values == pytest.approx(expected.values["k"][3], rel=1e-4)
        assert rates[-1].isnull().all()


@pytest.mark.parametrize("model", [DECAY, lambda x, a, k, c: a * np.exp(-k * x) + c])
def test_one_fit_adds_up_its_chunks(model):
    x, y = long_curve()
    y[5] = np.nan
    options = {"range": (0, 4), "weights": 1 + x, "derive": {"half_life": "log(2)/k"}}
    chunks = ((2, 99_998, 150_000, 50_000),)
    found = talweg.fit(model, x, da.from_array(y, chunks=chunks), **options)
    expected = talweg.fit(model, x, y, **options)
    assert_same(found, expected)
    assert found.points == expected.points
    assert found.r_squared == pytest.approx(expected.r_squared)
    assert found.aic == pytest.approx(expected.aic)
    assert found.warns("rows_skipped")


def test_an_ill_conditioned_fit_adds_up_qr_factors():
    x, y = long_curve(2000)
    model = "a + b*x + c*x^2 + d*x^3"
    assert_same(talweg.fit(model, x + 300, da.from_array(y, 300)), talweg.fit(model, x + 300, y))


@pytest.mark.parametrize("model", ["a*cumsum(x) + b", lambda x, a, b: a * (x - x.mean()) + b])
def test_a_model_across_rows_is_refused(model):
    x, y = long_curve(1000)
    with pytest.raises(talweg.InputError, match="row"):
        talweg.fit(model, x, da.from_array(y, 300))


def test_results_survive_the_death_of_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")

    def dying_once(array, marker):
        def read(block, block_id=None):
            if block_id and block_id[0] == 2 and not marker.exists():
                marker.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return block

        return array.map_blocks(read, meta=array._meta)

    x, y = long_curve(20_000)
    cluster = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(**cluster, local_directory=tmp_path, silence_logs=50):
        maps = talweg.fit_batch(
            DECAY, X, dying_once(da.from_array(cube(), (2, 10, 40)), tmp_path / "a")
        )
        assert_same(maps.compute(), talweg.fit_batch(DECAY, X, cube()))
        found = talweg.fit(DECAY, x, dying_once(da.from_array(y, 4000), tmp_path / "b"))
        assert_same(found, talweg.fit(DECAY, x, y))
    assert all(int((tmp_path / name).read_text()) != os.getpid() for name in "ab")


@pytest.mark.parametrize("chunk", [250_000, 1000])
def test_a_peak_is_found_that_is_narrower_than_the_gaps_in_a_sample(chunk, monkeypatch):
    monkeypatch.setattr("talweg._dask.SAMPLE_ROWS", 2000)
    x = np.arange(300_000.0)
    y = np.random.default_rng(3).normal(1, 0.1, x.size) + 4 * np.exp(-(((x - 201_345) / 4) ** 2))
    found = talweg.fit("a*exp(-((x - m)/w)^2) + c", x, da.from_array(y, chunk))
    assert found.values["m"] == pytest.approx(201_345, abs=0.3)


def test_structure_that_a_sample_hides_is_a_misfit(monkeypatch):
    monkeypatch.setattr("talweg._dask.SAMPLE_ROWS", 2000)
    x, y = long_curve()
    assert not talweg.fit(DECAY, x, da.from_array(y, 70_000)).warns("poor_fit")
    smoothed = (y[1:] + y[:-1]) / 2
    assert talweg.fit(DECAY, x[1:], da.from_array(smoothed, 70_000)).warns("poor_fit")


def test_a_misfit_that_only_all_the_rows_show_is_searched_again(monkeypatch):
    monkeypatch.setattr("talweg._dask.SAMPLE_ROWS", 4000)
    x = np.linspace(0, 10, 200_000)
    y = np.random.default_rng(4).normal(0.25 * np.sin(9 * x), 1)
    y = da.from_array(y, 70_000)
    found = talweg.fit("a*sin(w*x)", x, y, {"a": 0.2, "w": 7.5}, sigma=1)
    assert abs(found.values["w"]) == pytest.approx(9, abs=0.02)
    assert found.warns("restarted")
    assert not found.warns("poor_fit")
    kept = talweg.fit("a*sin(w*x)", x, y, {"a": 0.2, "w": 7.5}, sigma=1, search=False)
    assert kept.warns("poor_fit")
    assert kept.values["w"] < 8.5
