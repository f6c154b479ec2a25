"""The commands that take --data bind columns as fit does, and refuse the same doubts."""

import numpy as np
import pytest

LINE = "sum((y - a*x - b)^2)"
T = np.array([1.0, 2, 4, 7, 8])


def table(tmp_path, header, *columns):
    path = tmp_path / "data.csv"
    np.savetxt(path, np.column_stack(columns), delimiter=",", header=header, comments="")
    return path


@pytest.mark.parametrize("command", ["minimize", "maximize", "grad", "compare", "landscape"])
@pytest.mark.parametrize(
    ("header", "formula", "says"),
    [
        (",time,signal", LINE, "the rows' numbers"),
        (",time,signal", "sum((y - a)^2) + b^2", "the rows' numbers"),
        ("t,v,w", "sum((y - a*exp(-x/t) - b)^2)", "'t' and x both stand for"),
        ("time,A,w", "sum((y - A*exp(-k*x) - b)^2)", "'A' and y both stand for"),
        ("time,signal,B", LINE, "'b' could be a parameter or the column B"),
        ("time,sigma,signal", LINE, "could be the response, or the errors"),
        ("time,err,signal", LINE, "looks like errors"),
    ],
)
def test_a_name_with_two_readings_is_refused(talweg, tmp_path, command, header, formula, says):
    done = talweg(command, formula, "--data", table(tmp_path, header, T + 2, T, 3 * T + 1))
    assert done.returncode == 2
    assert says in done.stderr


@pytest.mark.parametrize(
    ("header", "first", "second", "words"),
    [
        (",time,signal", np.arange(5), T, []),
        (",time,signal", T + 2, T, ["--x", "2"]),
        ("time,dy,signal", T, T / 10, []),
        ("time,B,signal", T, T / 10, ["b=0", "--y", "signal"]),
    ],
)
def test_an_index_or_the_errors_are_passed_over(talweg, tmp_path, header, first, second, words):
    path = table(tmp_path, header, first, second, 3 * T + 1)
    result = talweg.json("minimize", LINE, "--data", path, *words)
    assert [entry["value"] for entry in result["parameters"].values()] == pytest.approx([3, 1])
