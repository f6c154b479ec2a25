"""Several data sets, bands, and results in files, from Python."""

import pickle

import numpy as np
import pytest
from pytest import approx

import talweg

DECAY = "a*exp(-k*x) + c"


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def opaque_decay(x, a, k, c):
    return decay(x, float(a), float(k), float(c))


def data(a=5.0, rows=30):
    x = np.linspace(0, 4, rows)
    return x, decay(x, a, 1.3, 0.5) + 0.05 * np.random.default_rng(rows).normal(size=rows)


@pytest.mark.parametrize("model", [decay, opaque_decay])
def test_functions_share_parameters_as_formulas_do(model):
    sets = {"cold": data(2, 20), "warm": data(7, 35)}
    found, wanted = (talweg.fit_together(m, sets, share=["k", "c"]) for m in (model, DECAY))
    assert wanted.values == approx({"k": 1.3, "c": 0.5}, abs=0.05)
    assert found.groups["warm"].values == approx(wanted.groups["warm"].values, rel=1e-5)
    assert found.groups["warm"].stderr == approx(wanted.groups["warm"].stderr, rel=1e-4)


def test_outliers_have_the_rows_of_their_own_data_set():
    x, y = data(7, 35)
    y[11] += 3
    found = talweg.fit_together(DECAY, [data(), (x, y)], loss="tukey")
    assert list(found.groups["2"].outliers) == [11]


def test_data_sets_must_have_the_same_columns():
    with pytest.raises(talweg.InputError, match="columns"):
        talweg.fit_together(DECAY, [data(), (*data(), np.ones(30))])


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "tukey"},
        {"loss": "poisson"},
        {"subject_to": "a + c <= 5.2", "penalty": "c^2"},
        {"intervals": "profile", "derive": {"tau": "1/k"}},
        {"intervals": "bootstrap", "resamples": 50},
    ],
)
def test_a_callback_gives_what_a_formula_does(options):
    found, wanted = (talweg.fit(m, *data(), [4, 1, 1], **options) for m in (opaque_decay, DECAY))
    assert found.evaluation == "callback"
    assert found.values == approx(wanted.values, rel=1e-4)
    assert found.stderr == approx(wanted.stderr, rel=1e-3)
    for name, interval in wanted.intervals.items():
        assert found.intervals[name] == approx(interval, rel=1e-4)
    assert found.bands([1.0]).upper == approx(wanted.bands([1.0]).upper, rel=1e-4)


@pytest.mark.parametrize("model", [DECAY, decay])
def test_a_loaded_result_is_the_one_that_was_saved(model, tmp_path):
    fitted = talweg.fit(model, *data(), loss="huber", intervals="profile", tie={"c": "a/10"})
    fitted.save(tmp_path / "fit.json")
    at = np.array([[0.5, 9.0]])
    for loaded in (talweg.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fitted))):
        assert loaded.json == fitted.json
        assert loaded.predict(at) == approx(fitted.predict(at))
        assert np.array(loaded.bands(at, 0.5)) == approx(np.array(fitted.bands(at, 0.5)))


def test_a_trained_model_is_loaded_too(tmp_path):
    x, y = data()
    trained = talweg.train(x[:, None], y)
    talweg.save(trained, tmp_path / "model.json")
    assert talweg.load(tmp_path / "model.json").predict([[2.0]]) == approx(trained.predict([[2.0]]))


def test_a_callback_cannot_be_loaded(tmp_path):
    talweg.fit(opaque_decay, *data(), [4, 1, 1]).save(tmp_path / "fit.json")
    with pytest.raises(talweg.InputError, match="no formula"):
        talweg.load(tmp_path / "fit.json")


def test_a_measured_curve_is_scaled_and_shifted():
    grid = np.linspace(-5, 5, 77)
    shape = np.exp(-(grid**2))
    x = np.linspace(-3, 3, 40)
    y = 4 * np.interp(x - 0.3, grid, shape)
    found = talweg.fit("a*interp(x - s, ref)", x, y, measured={"ref": (grid, shape)})
    assert found.values == approx({"a": 4, "s": 0.3})
    assert found.predict([0.3]) == approx([4])
