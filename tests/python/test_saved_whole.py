"""A saved result opens and saves whole, whoever wrote it, and so does a pickle."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import talweg

RELEASED = sorted((Path(__file__).parent / "saved").glob("*.json"))


def copies(result, folder):
    result.save(folder / "result.json")
    loaded = talweg.load(folder / "result.json")
    return [loaded, pickle.loads(pickle.dumps(result)), pickle.loads(pickle.dumps(loaded))]


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: file.stem)
def test_every_key_is_saved_again_known_or_not(file, tmp_path):
    stored = {**json.loads(file.read_text()), "operator": {"name": "Ada", "shifts": [1, None]}}
    next(iter(stored["parameters"].values()))["note"] = "checked"
    (tmp_path / "edited.json").write_text(json.dumps(stored))
    for copy in copies(talweg.load(tmp_path / "edited.json"), tmp_path):
        talweg.save(copy, tmp_path / "again.json")
        assert json.loads((tmp_path / "again.json").read_text()) == stored
        assert list(copy.parameters) == list(stored["parameters"])
        assert stored["message"] in copy.text


@pytest.mark.parametrize("shape", ["gaussian", "pseudo-voigt", "voigt", "emg"])
@pytest.mark.parametrize("baseline", ["none", "poly:2", "spline:3"])
def test_loaded_peaks_are_the_peaks_that_were_found(shape, baseline, tmp_path):
    x = np.linspace(0, 20, 120)
    y = 5 * np.exp(-((x - 6) ** 2)) + 3 / (1 + (x - 13) ** 2)
    y += np.random.default_rng(0).normal(0, 0.05, x.size)
    result = talweg.peaks(x, y, count=2, shape=shape, baseline=baseline)
    for copy in copies(result, tmp_path):
        assert repr(copy.peaks) == repr(result.peaks)
        assert (copy.shape, copy.baseline, copy.text) == (shape, baseline, result.text)
        parts = copy.peak_curve(0, x) + copy.peak_curve(1, x) + copy.baseline_curve(x)
        assert parts == approx(result.predict(x))


@pytest.mark.parametrize("labels", [("0", "1"), ("01", "1"), ("no", "yes"), (-1, 1), (0.5, 2.0)])
@pytest.mark.parametrize("as_table", [False, True])
def test_a_trained_model_keeps_its_labels_and_its_verdict(labels, as_table, tmp_path):
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(80, 2)), columns=["b", "a"])
    y = np.take(labels, (X.a + random.normal(size=80) > 0).astype(int))
    data = (X.assign(y=y), "y") if as_table else (X, y)
    result = talweg.train(*data, loss="logistic", holdout=0.2)
    expected = np.take(labels, (X.to_numpy() @ result.coef + result.intercept > 0).astype(int))
    for copy in [result, *copies(result, tmp_path)]:
        assert copy.predict(X[["a", "b"]]).tolist() == expected.tolist()
        assert (copy.text, copy.stderr) == (result.text, result.stderr)
        assert repr(copy.history) == repr(result.history)


def test_labels_that_a_file_holds_as_text_stay_text(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,1\n2,1\n3,2\n4,1\n5,2\n6,2\n")
    result = talweg.train(tmp_path / "rows.csv", "y", text=["y"])
    for copy in [result, *copies(result, tmp_path)]:
        assert copy.predict([0.0, 9.0]).tolist() == ["1", "2"]
