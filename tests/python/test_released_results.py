"""Results that the first release saved, from the files in examples/, still open and predict."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import talweg

SAVED = Path(__file__).parent / "saved"


def opened(name):
    path = SAVED / f"{name}.json"
    return talweg.load(path), json.loads(path.read_text())


@pytest.mark.parametrize("name", ["fit", "shared", "peaks"])
def test_every_value_and_error_is_kept(name):
    result, stored = opened(name)
    assert result.converged and result.objective == stored["objective"]
    for parameter, fields in stored["parameters"].items():
        assert result.values[parameter] == fields["value"]
        assert result.stderr[parameter] == fields["stderr"]


def test_a_fit_predicts():
    result, _ = opened("fit")
    x, values = np.array([0.0, 1, 5]), result.values
    assert result.predict(x) == approx(values["a"] * np.exp(-values["k"] * x) + values["c"])


def test_a_group_predicts():
    group, x = opened("shared")[0].groups["treated"], np.array([0.1, 1])
    assert group.predict(x) == approx(group.values["Vm"] * x / (group.values["K"] + x))


def test_a_trained_model_predicts():
    model, stored = opened("train")
    values = {name: fields["value"] for name, fields in stored["parameters"].items()}
    expected = 120 * values["area"] + 15 * values["age"] + values["intercept"]
    assert model.predict(np.array([[120.0, 15]])) == approx([expected])
