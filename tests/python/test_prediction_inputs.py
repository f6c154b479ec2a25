"""New rows must hold what the model read: the same columns, in the same units."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import talweg

T = np.linspace(1, 9, 41)
U = 2 * T + 1 + 6 * np.exp(-((T - 5) ** 2)) + 0.01 * (-1) ** np.arange(41)
MAKERS = {
    "formula": lambda table: talweg.fit("a*x + b", table),
    "function": lambda table: talweg.fit(lambda x, a, b: a * x + b, table),
    "peaks": talweg.peaks,
    "train": lambda table: talweg.train(table, "U"),
    "features": lambda table: talweg.train(talweg.Table(table.columns[:1]), table["U"]),
}


@pytest.fixture
def table(tmp_path):
    def read(header, *columns):
        rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        (tmp_path / "rows.csv").write_text("\n".join([header, *rows]).lstrip() + "\n")
        return talweg.read(tmp_path / "rows.csv")

    return read


def with_copies(result, folder):
    result.save(folder / "result.json")
    return [result, talweg.load(folder / "result.json"), pickle.loads(pickle.dumps(result))]


@pytest.mark.parametrize("kind", MAKERS)
def test_another_column_or_unit_is_refused(kind, table, tmp_path):
    for result in with_copies(MAKERS[kind](table("time (s),U (V)", T, U)), tmp_path):
        for header in ("time (s)", "time", ""):
            assert result.predict(table(header, [1, 9])) == approx(result.predict([1, 9]))
        with pytest.raises(talweg.InputError, match=r"values in ms, but .* values in s"):
            result.predict(table("time (ms)", [500]))
        with pytest.raises(talweg.InputError, match="holds dates"):
            result.predict(table("time", ["2024-01-01", "2024-01-02"]))
        for header in ("U (V)", "pressure"):
            with pytest.raises(talweg.InputError, match="column 'time'"):
                result.predict(table(header, [3]))


@pytest.mark.parametrize("kind", ["formula", "function", "train"])
def test_dates_and_years_do_not_mix(kind, table, tmp_path):
    years = np.arange(1980, 2021)
    dates = [f"{year}-01-01" for year in years]
    for result in with_copies(MAKERS[kind](table("when,U", years, 2 * T)), tmp_path):
        with pytest.raises(talweg.InputError, match=r"dates, but .* plain numbers"):
            result.predict(table("when", dates))
    dated = table("when,U", dates, 2 * T)
    for result in with_copies(MAKERS[kind](dated), tmp_path):
        assert result.predict(dated) == approx(2 * T, abs=0.01)
        assert result.predict({"when": dated["when"]}) == approx(2 * T, abs=0.01)
        with pytest.raises(talweg.InputError, match=r"plain numbers, but .* dates"):
            result.predict(table("when", years))


def test_a_place_serves_only_where_it_is_the_place_that_was_fitted(table, tmp_path):
    for result in with_copies(talweg.fit("U ~ a*time", table("U,time", 3 * T, T)), tmp_path):
        with pytest.raises(talweg.InputError, match="column 'time'"):
            result.predict(table("", 3 * T, T))
    result = talweg.fit("a*x", data=table("", 3 * T, T), x="2", y="1")
    assert result.predict(table("", 3 * T, T)) == approx(3 * T)
    with pytest.raises(talweg.InputError, match="column 2"):
        result.predict(table("U,time", 3 * T, T))


def test_a_fit_to_arrays_takes_any_lone_column_but_the_response():
    result = talweg.fit("a*x", T, 3 * T)
    assert result.predict({"time": [2]}) == approx([6])
    with pytest.raises(talweg.InputError, match="column 'x'"):
        result.predict({"y": [2]})


def test_a_header_that_keeps_its_unit_is_the_same_column(table):
    result = talweg.fit("a*x", table("time (s),U", T, 3 * T))
    assert result.predict(pd.DataFrame({"time (s)": [2]})) == approx([6])
    with pytest.raises(talweg.InputError):
        result.predict(pd.DataFrame({"time (ms)": [2]}))


def test_the_errors_of_new_rows_are_in_the_fitted_unit(table, tmp_path):
    fitted = talweg.fit("a*x", table("x,y (V),sigma (V)", T, 3 * T, T / 10))
    for result in with_copies(fitted, tmp_path):
        with pytest.raises(talweg.InputError, match="values in mV"):
            result.bands(table("x,sigma (mV)", [1], [100]))


def test_several_data_sets_keep_their_unit(table):
    result = talweg.fit_together("a*x", [table("time (s),U", T, k * T) for k in (1, 2)])
    with pytest.raises(talweg.InputError, match="values in ms"):
        result.groups["2"].predict(table("time (ms)", [500]))


@pytest.mark.filterwarnings("error")
def test_only_a_group_that_failed_warns_when_it_predicts(tmp_path):
    rows = {"x": np.r_[T, -T], "y": np.r_[np.log(T), U], "g": ["good"] * 41 + ["bad"] * 41}
    for result in with_copies(talweg.fit("a*log(x)", rows, by="g"), tmp_path):
        assert result.predict({"x": [np.e], "g": ["good"]}) == approx([1])
        with pytest.warns(RuntimeWarning, match="for bad"):
            result.predict({"x": [1, 1], "g": ["good", "bad"]})
        with pytest.warns(RuntimeWarning, match="did not converge"):
            result.groups["bad"].bands([1.0])


def test_a_failed_training_warns_when_it_predicts(tmp_path):
    for result in with_copies(talweg.train(T, U, step=1e3), tmp_path):
        with pytest.warns(RuntimeWarning, match="diverged"):
            result.predict([1.0])
