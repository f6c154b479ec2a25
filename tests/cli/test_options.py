"""Each job's table of options reaches the command, Python, the type stubs and the manual."""

import datetime
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import talweg as package

ROOT = Path(__file__).resolve().parents[2]
DAYS = np.arange("2024-01-01T06", "2024-01-21", np.timedelta64(12, "h"), dtype="M8[s]")
LEVELS = np.arange(DAYS.size, dtype=float)


def test_the_manual_and_the_stubs_are_those_of_the_tables():
    tool = [sys.executable, ROOT / "tools/write_options.py", "--check"]
    done = subprocess.run(tool, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("job", ["fit", "minimize", "root", "peaks", "train", "landscape"])
def test_the_help_and_the_docstring_have_each_row_of_the_manual(talweg, job):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    table = re.search(rf"<!-- options: {job} -->\n((?:\|.*\n)+)", manual)[1]
    help = talweg(job, "--help").stdout
    for names in re.findall(r"^\| (.*?) \| ", table, re.MULTILINE)[1:]:
        flag = re.match(r"`(--[\w-]+)", names)
        if flag:
            assert len(re.findall(rf"^  {flag[1]} ", help, re.MULTILINE)) == 1
        if keyword := re.search(r"(?<!C\+\+ )`(\w+)`", names):
            assert f"\n{keyword[1]}: " in getattr(package, job).__doc__
        elif flag and "not in Python" not in names:
            assert f"\n{flag[1][2:].replace('-', '_')}: " in getattr(package, job).__doc__


def test_the_help_names_every_method(talweg):
    methods = re.findall(r'X\(\w+, +"([\w-]+)"', (ROOT / "include/talweg/method.hpp").read_text())
    words = re.findall(r"[\w-]+", talweg("minimize", "--help").stdout)
    assert methods and set(methods) <= set(words)


@pytest.mark.parametrize(
    ("name", "value"), [("tolerance", 1), ("gtol", -1), ("level", 0), ("resamples", 19)]
)
def test_the_command_and_python_refuse_a_number_out_of_range_alike(talweg, name, value):
    done = talweg("fit", "-", "a*x", f"--{name}={value}", input="1 2\n2 4\n3 7\n")
    with pytest.raises(package.InputError, match=f"but is {value}") as caught:
        package.fit("a*x", [1, 2, 3], [2, 4, 7], **{name: value})
    assert (done.returncode, done.stderr) == (2, f"talweg: {caught.value}\n")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("minimize x^2 --step 1 --step 2", "given more than once"),
        ("minimize x^2 --step=", "needs a value"),
        ("minimize x^2 --max-iter 1.5", "a whole number"),
        ("minimize x^2 --bound 0:1", "a name and '='"),
        ("fit - a*x a*x+b", "compare models with --versus"),
        ("fit - a*x + b", "in quotes"),
        ("fit - a*x a=1,5", "a start is a name and a number"),
        ("fit - a*x --range 0 2", "takes one value"),
        ("fit - a*x -o fit.csv", "two dashes"),
        ("fit - a*x --out fit.json", "--json > fit.json"),
        ("fit - a*x --group state", "with --by"),
        ("fit - gaussian", "gaussian(x, height, center, fwhm)"),
        ("fit - f(x)=a*x", "leave out 'f(...) ='"),
        ("minimize f(x)=x^2", "leave out 'f(...) ='"),
        ("minimize x%2", "mod(a, b)"),
        ("--plot a.png fit - a*x", "the command comes before '--plot'"),
        ("train - price", "train takes FILE"),
        ("grad x^2 --step 1", "has no option --step"),
        ("landscape x^2 --sigma s", "the landscape of a fit"),
        ("landscape in.csv a*x --step 1", "the landscape of a formula"),
    ],
)
def test_a_malformed_command_is_refused(talweg, line, says):
    done = talweg(*line.split(), input="")
    assert done.returncode == 2 and says in done.stderr


@pytest.mark.parametrize(
    ("model", "says"), [("a*exp(-kx)", "mean k*x?"), ("a*exp(-k*tiem)", "mean 'time'?")]
)
def test_a_mistyped_variable_is_guessed(talweg, model, says):
    done = talweg("fit", "-", model, input="time,signal\n0,4\n1,2\n2,1\n3,0.5\n")
    assert done.returncode == 2 and says in done.stderr


@pytest.mark.parametrize(
    ("ends", "first", "last"),
    [
        (("2024-01-03", "2024-01-05"), 4, 9),
        ((datetime.date(2024, 1, 5), datetime.date(2024, 1, 3)), 4, 9),
        ((None, datetime.datetime(2024, 1, 3, 6)), 0, 4),
        ((np.datetime64("2024-01-19T18:00:00", "ns"), None), 37, 39),
        ((datetime.datetime.fromisoformat("2024-01-19T20:00+02:00"), None), 37, 39),
    ],
)
def test_every_job_takes_a_range_of_dates_in_python(ends, first, last):
    table, mean = {"x": DAYS, "y": LEVELS}, pytest.approx((first + last) / 2)
    assert package.fit("c", table, range=ends).values["c"] == mean
    assert package.fit("c + 0*x", DAYS, LEVELS, range=ends).values["c"] == mean
    assert package.fit(lambda x, c: c + 0 * x, table, range=ends).values["c"] == mean
    assert package.minimize("sum((y - c)^2)", data=table, x="x", range=ends).values["c"] == mean
    assert package.fit_batch("c + 0*x", DAYS, [LEVELS], range=ends).values["c"][0] == mean


def test_minimize_takes_a_range_of_dates_from_the_command(talweg):
    data = "when,y\n" + "".join(f"{day},{level}\n" for day, level in zip(DAYS, LEVELS, strict=True))
    line = "minimize sum((y-c)^2) --data - --x when --range 2024-01-03:2024-01-05"
    assert talweg.json(*line.split(), input=data)["parameters"]["c"]["value"] == pytest.approx(6.5)


@pytest.mark.parametrize(
    ("x", "ends", "says"),
    [
        (LEVELS, (None, "2024-01-05"), "no column of dates"),
        (DAYS, ("06:00:00", None), "no column of times"),
        (DAYS, ("January", None), "no date or time"),
        (DAYS, (0, "2024-01-05"), "no date or time"),
        (DAYS, ("2025-01-01", None), "no row lies in the range 2025-01-01:"),
    ],
)
def test_a_range_of_dates_that_cannot_be_meant_is_refused(x, ends, says):
    with pytest.raises(package.InputError, match=says):
        package.fit("c", {"x": x, "y": LEVELS}, range=ends)


def test_a_batch_names_the_predictors_that_its_model_uses(talweg):
    def report(model):
        done = talweg("batch", ROOT / "examples/doses.csv", model, "--by", "subject")
        return " ".join(done.stdout.split())

    assert "y in conc; x in time All" in report("conc ~ a + b*time")
    assert "y in conc; no predictor All" in report("conc ~ a")
    assert "predictors in dose and time All" in report("conc ~ a*dose + b*time")


def test_python_says_what_belongs_in_a_misused_argument():
    with pytest.raises(TypeError, match="the model comes first"):
        package.fit(LEVELS, LEVELS, "a*x")
    with pytest.raises(TypeError, match="its docstring lists"):
        package.fit("a*x", LEVELS, LEVELS, maxfev=9)
    with pytest.raises(TypeError, match="did you mean 'start'"):
        package.fit("a*x", LEVELS, LEVELS, p0=[1])
    with pytest.raises(TypeError, match="function, lower, upper"):
        package.minimize(lambda p: p @ p, [1], subject_to=lambda p: p[0] >= 1)


def test_a_first_fit_loads_neither_dask_nor_matplotlib():
    code = f"""
import sys
sys.path.insert(0, {str(Path(package.__file__).parents[1])!r})
import talweg
talweg.fit(lambda x, a: a * x, [1, 2, 3], [2, 4, 7])
talweg.fit_batch("a*x", [1, 2, 3], [[2, 4, 7]])
assert not {{"dask", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
