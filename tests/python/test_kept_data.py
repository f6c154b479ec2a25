"""A result does not change when its input arrays do."""

import numpy as np
import pytest

import talweg

SMALL, LARGE = 50, 20_000
MODELS = {
    "formula": "a*exp(-k*x)",
    "traced": lambda x, a, k: a * np.exp(-k * x),
    "callback": lambda x, a, k: float(a) * np.exp(-k * x),
}
models = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def decay(rows):
    x = np.linspace(0, 4, rows)
    y = 3 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.02, rows)
    return {"x": x, "y": y, "sigma": 0.02 + 0.001 * x}


def drawn(result):
    from matplotlib import pyplot

    axes = result.plot()
    pyplot.close(axes.figure)
    lines = [line for each in axes.figure.axes for line in each.lines]
    return np.concatenate([np.ravel(line.get_xydata()) for line in lines])


@models
@pytest.mark.parametrize("as_table", [False, True])
def test_small_data_are_copied(model, as_table):
    pytest.importorskip("matplotlib").use("agg")
    data = decay(SMALL)
    result = talweg.fit(model, data) if as_table else talweg.fit(model, **data)
    before = result.bands(), drawn(result)
    for array in data.values():
        array *= 2
    np.testing.assert_equal((result.bands(), drawn(result)), before)


def test_a_group_is_drawn_from_the_data_and_the_function_as_they_were():
    pytest.importorskip("matplotlib").use("agg")
    data, gain, labels = decay(SMALL), np.linspace(1, 2, SMALL), np.arange(SMALL) % 2.0
    result = talweg.fit(lambda x, a, k: a * gain * np.exp(-k * x), **data, by=labels)
    before = drawn(result.groups["1"])
    gain[:], labels[:] = 1, 0
    np.testing.assert_equal(drawn(result.groups["1"]), before)


@models
@pytest.mark.parametrize("name", ["x", "y", "sigma"])
@pytest.mark.parametrize("looked_before", [False, True])
def test_a_change_to_one_value_of_large_data_is_refused(model, name, looked_before):
    data = decay(LARGE)
    result = talweg.fit(model, **data, start=[3, 1])
    if looked_before:
        assert result.bands().value == pytest.approx(3 * np.exp(-data["x"]), abs=0.01)
    data[name][1234] *= 1.001
    for use in (result.bands, lambda: talweg.landscape(result)):
        with pytest.raises(talweg.InputError, match="have changed"):
            use()
    assert result.predict([0.0]) == pytest.approx(3, abs=0.01)


def test_a_minimum_is_drawn_from_its_data_as_they_were():
    pytest.importorskip("matplotlib").use("agg")
    small, large = decay(SMALL), decay(LARGE)
    results = [talweg.minimize("sum((y - m)^2)", [0], data=data) for data in (small, large)]
    before = results[0].plot("landscape").lines[0].get_xydata()
    small["y"] += 1
    large["y"][5] += 1
    np.testing.assert_equal(results[0].plot("landscape").lines[0].get_xydata(), before)
    with pytest.raises(talweg.InputError, match="have changed"):
        results[1].plot("landscape")
