"""Labels, dates, masks and tables mean the same from Python as they do in a file."""

import pickle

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
    table = talweg.read(tmp_path / "a.csv")
    results = [talweg.fit(line, tmp_path / "a.csv", by="run")]
    (tmp_path / "a.csv").unlink()
    results.append(talweg.fit(line, pickle.loads(pickle.dumps(table)), by="RUN"))
    for result in results:
        assert slopes(result) == dict(zip(labels, [1, 3], strict=True))
    assert table["run"].dtype == float
    assert list(talweg.fit(line, "t", "v", data=table, by=table["run"]).groups) == list(labels)
    assert slopes(talweg.fit(line, table, by="run", where=f'run == "{labels[1]}"')) == {
        labels[1]: 3
    }


def test_a_table_that_was_read_predicts_each_row_from_its_own_group(tmp_path):
    (tmp_path / "new.csv").write_text("run,t\n1.10,1\n1.10,2\n")
    result = talweg.fit("a*t", {"run": two("1.1", "1.10"), "t": X, "v": Y}, by="run")
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert each.predict(talweg.read(tmp_path / "new.csv")) == pytest.approx([3, 6])


def test_labels_are_not_taken_from_a_file_or_a_column_that_has_changed(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("run,x,y\n" + "1,1,1\n1,2,2\n" * 100_000 + "01,1,3\n01,2,6\n")
    table, other = talweg.read(file), talweg.read(file)
    assert slopes(talweg.fit("a*x", table, by="run")) == {"1": 1, "01": 3}
    table["run"][:] = 7
    assert list(talweg.fit("a*x", table, by="run").groups) == ["7"]
    file.write_text("run,x,y\n1,1,1\n")
    with pytest.raises(talweg.InputError, match="has changed"):
        talweg.fit("a*x", other, by="run")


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


@pytest.mark.parametrize("year", ["1950", "2024"])
@pytest.mark.parametrize("kind", [np.asarray, pd.Series, pd.DatetimeIndex])
@pytest.mark.parametrize("style", ["seconds", "dates", "callback"])
def test_a_function_takes_a_range_of_dates(year, kind, style):
    first = np.datetime64(f"{year}-01-01")
    days = first + np.arange(12)
    origin = (first - np.datetime64(0, "s")).astype(float)
    model = {
        "seconds": lambda t, a, b: a * (t - origin) / 86400 + b,
        "dates": lambda t, a, b: a * ((t - first) / np.timedelta64(1, "D")) + b,
        "callback": lambda t, a, b: float(a) * (t - origin) / 86400 + b,
    }[style]
    y = np.where(U > 6, 100, 2 * U)
    result = talweg.fit(model, kind(days), y, range=(days[1], f"{year}-01-06"))
    assert result.points == 5
    assert result.x == pytest.approx([2, 2])
    assert result.predict(kind(days[[2, 9]])) == pytest.approx([6, 20])


@LINES
@pytest.mark.parametrize("end", [np.timedelta64(6 * 3600 * 10**9, "ns"), pd.Timedelta(hours=6)])
def test_a_range_may_be_durations(line, end):
    assert talweg.fit(line, U.astype("m8[h]"), U, range=(None, end)).points == 6


def test_a_condition_may_name_the_response_of_a_function():
    assert talweg.fit(lambda t, a: a * t, {"t": U, "v": 2 * U}, where="v > 5").points == 10


def test_masks_survive_in_a_tuple_of_predictors():
    masked = np.ma.masked_equal(np.where(U == 3, 999, U), 999)
    assert talweg.fit("a*x1 + b*x2", (masked, U**2), 2 * U + U**2).x == pytest.approx([2, 1])


def test_gaps_survive_in_the_curves_of_a_batch():
    masked = np.ma.masked_equal(np.where(U == 3, 999, U), 999)
    frame = pd.DataFrame([2 * U, 4 * U], dtype="Int64").mask(np.array([U == 3] * 2))
    for curves in ([2 * masked, 4 * masked], frame):
        assert talweg.fit_batch("a*x", U, curves).values["a"] == pytest.approx([2, 4])


@pytest.mark.parametrize(
    "columns", [10 * U, (10 * U).astype(str), pd.to_datetime(10 * U, unit="s", utc=True)]
)
def test_the_columns_of_a_batch_are_its_axis(columns):
    frame = pd.DataFrame([20 * U], columns=columns)
    assert talweg.fit_batch("a*x", None, frame).values["a"] == pytest.approx([2])


def test_a_range_holds_its_ends_in_single_precision():
    x = (U / 10).astype(np.float32)
    assert talweg.fit("a*x", x, U, range=(0.7, 1.1)).points == 5
    assert talweg.fit_batch("a*x", x, [U], range=(0.7, 1.1)).points == [5]


def test_a_transposed_image_is_refused():
    grid = U.reshape(3, 4)
    with pytest.raises(talweg.InputError, match="shape"):
        talweg.fit("a*x", grid, grid.T)
    for data in [([grid, grid], grid.T), (np.stack([grid] * 2), grid.T), ({"x1": grid}, grid.T)]:
        with pytest.raises(talweg.InputError, match="shape"):
            talweg.fit("a*x1", *data)
    for data in [(grid, grid.T), {"x": grid, "y": grid.T}]:
        with pytest.raises(talweg.InputError, match="shape"):
            talweg.fit_together("a*x", [data])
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
