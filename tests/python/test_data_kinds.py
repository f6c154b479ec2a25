"""Labels, dates, masks and tables mean the same from Python as they do in a file."""

import numpy as np
import pandas as pd
import pytest

import talweg
from talweg.optimize import curve_fit

X = np.tile(np.arange(1.0, 7), 2)
Y = X * np.repeat([1, 3], 6)
U = np.arange(1.0, 13)
BIG = 2**53
LINES = pytest.mark.parametrize("line", ["a*x", lambda x, a: a * x], ids=["formula", "function"])


def two(first, second, last=...):
    return [first] * 6 + [second] * 5 + [second if last is ... else last]


def slopes(result):
    return {name: round(group.values["a"], 9) for name, group in result.groups.items()}


@LINES
@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("01", "1"), (str(BIG), str(BIG + 1))])
def test_labels_in_a_file_that_spell_one_number_stay_apart(line, labels, tmp_path):
    pd.DataFrame({"run": two(*labels), "t": X, "v": Y}).to_csv(tmp_path / "a.csv", index=False)
    result = talweg.fit(line, tmp_path / "a.csv", by="run")
    assert slopes(result) == dict(zip(labels, [1, 3], strict=True))


@LINES
@pytest.mark.parametrize(
    "labels",
    [
        np.array(two(BIG, BIG + 1)),
        two(2**70, 2**70 + 1),
        pd.Series(two(BIG, BIG + 1, None), dtype="Int64"),
        two("a", "b", np.nan),
        np.ma.array(two("a", "b"), mask=two(0, 0, 1)),
        np.array(two("2020-01-01", "2020-01-02", "NaT"), "M8[D]"),
        pd.Series(pd.to_datetime(two("2020-01-01", "2020-01-02", None), utc=True)),
    ],
)
def test_each_label_is_a_group_and_a_missing_one_is_none(line, labels):
    expected = {str(labels[0]): 1, str(labels[6]): 3}
    assert slopes(talweg.fit(line, X, Y, by=labels)) == expected
    assert slopes(talweg.fit(line, {"x": X, "y": Y, "by": U}, by=labels)) == expected
    assert slopes(talweg.fit(line, {"run": labels, "t": X, "v": Y}, by="run")) == expected


@LINES
@pytest.mark.parametrize(
    "table", [{"Y": 2 * U, "X": U}, {"Unnamed: 0": U - 1, "t": U**2, "v": 2 * U**2}]
)
def test_the_default_columns_are_those_of_the_command(line, table):
    assert talweg.fit(line, pd.DataFrame(table)).x == pytest.approx([2])


@LINES
def test_a_column_with_a_stray_word_is_not_passed_over(line):
    with pytest.raises(talweg.InputError, match="holds text"):
        talweg.fit(line, {"t": [*map(str, U[1:]), "?"], "v": U, "w": U})


@LINES
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_are_seconds_since_1970(line, zone):
    days = pd.date_range("2020", periods=12, tz=zone)
    seconds = np.array([day.timestamp() for day in days])
    assert talweg.fit(line, pd.DataFrame({"day": days, "v": 2 * seconds})).x == pytest.approx(
        [2], 1e-12
    )
    assert talweg.fit("a*x", days - days[0], U - 1).x == pytest.approx([1 / 86400])


def test_a_condition_may_name_the_response_of_a_function():
    assert talweg.fit(lambda t, a: a * t, {"t": U, "v": 2 * U}, where="v > 5").points == 10


def test_masks_survive_in_a_tuple_of_predictors():
    masked = np.ma.masked_equal(np.where(U == 3, 999, U), 999)
    assert talweg.fit("a*x1 + b*x2", (masked, U**2), 2 * U + U**2).x == pytest.approx([2, 1])


def test_columns_whose_labels_are_in_another_order_are_refused():
    x, y = pd.Series(U), pd.Series(2 * U)
    for data in [(x, y[::-1]), ({"x": x, "y": y[::-1]},)]:
        with pytest.raises(talweg.InputError, match="different orders"):
            talweg.fit("a*x", *data)
    assert talweg.fit("a*(x + 1)", x[:-1], y[1:]).x == pytest.approx([2])


def test_a_transposed_image_is_refused():
    grid = U.reshape(3, 4)
    with pytest.raises(talweg.InputError, match="shape"):
        talweg.fit("a*x", grid, grid.T)
    for model in (lambda x, a: a * x, lambda x, a: float(a) * x):
        with pytest.raises(ValueError, match="shape"):
            curve_fit(model, grid, grid.T, [1])


def test_integers_that_doubles_would_blur_are_refused():
    start = np.int64(1_700_000_000_000_000_000)
    with pytest.raises(talweg.InputError, match="offset"):
        talweg.fit("a*(x - 1.7e18)", start + 100 * np.arange(12), U)
    assert talweg.fit("a*(x - 1.7e18)", start + 10**9 * np.arange(12), U - 1).x == pytest.approx(
        1e-9
    )
