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


@pytest.mark.parametrize(
    ("command", "formula"),
    [("fit", "a + b*x + c*x^2"), ("minimize", "sum((a + b*x + c*x^2 - y)^2)")],
)
def test_fits_and_objectives_read_parameters_alike(talweg, tmp_path, command, formula):
    table = tmp_path / "table.csv"
    table.write_text("x,y\n" + "".join(f"{x},{1 + 2 * x + 4 * x * x}\n" for x in range(5)))
    head = (command, table, formula) if command == "fit" else (command, formula, "--data", table)
    options = "c=9 --tie c=2*b --tie b=2*a --bound a=0:3 --bound a=-5:9 --derive d=c --derive f=d+1"
    result = talweg.json(*head, *options.split())
    found = result["parameters"] | result["derived"]
    assert [found[name]["value"] for name in "abcdf"] == pytest.approx([1, 2, 4, 4, 5])
    for options, says in [
        ("--fix a=1 --tie a=b", "fixed or tied more than once"),
        ("--tie a=b --tie b=a", "circle"),
        ("--tie a=x", "a value for each row"),
        ("--tie a=b --bound a=0:1", "cannot have bounds"),
        ("--fix a=2 --bound a=0:1", "outside its bounds"),
        ("--bound a=0:1 --bound a=2:3", "crossed"),
        ("a=1 a=2", "two starts"),
        ("--derive d=q", "uses 'q'"),
    ]:
        done = talweg(*head, *options.split())
        assert (done.returncode, says in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("header", "used", "ends", "mean"),
    [
        ("x,y", "y", "2:3", 5.5),
        ("x,v", "v", "2:3", 5.5),
        ("time,signal", "y", "2:3", 5.5),
        ("time,v", "v", "3:5", 4),
    ],
)
def test_a_range_applies_to_x_or_else_to_the_only_column_used(
    talweg, tmp_path, header, used, ends, mean
):
    data = table(tmp_path, header, T + 1, 3 * T + 1)
    result = talweg.json("minimize", f"sum(({used} - c)^2)", "--data", data, "--range", ends)
    assert result["parameters"]["c"]["value"] == pytest.approx(mean)
