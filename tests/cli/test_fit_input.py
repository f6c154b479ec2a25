"""How talweg fit and simulate take their input, refuse it, and write their output."""

import csv
import resource

import pytest

LINE = "t,signal,e\n1,2,1\n2,4,1\n3,5,0\n4,4,1\n5,5,1\n"


@pytest.fixture
def line(tmp_path):
    path = tmp_path / "line.csv"
    path.write_text(LINE)
    return path


def test_the_report_rounds_values_by_their_errors(talweg, line):
    report = talweg("fit", line, "m*t + b").stdout
    assert "Converged to a minimum." in report
    assert "m  0.60  ± 0.28" in report
    assert "response = signal" in report


def test_options_mix_with_a_formula_that_starts_with_a_minus(talweg):
    answer = talweg.json("fit", "--range", "-9:4", "-", "-a*x", "--x", 1, input="1 2\n2 4\n9 0\n")
    assert answer["parameters"]["a"]["value"] == pytest.approx(-2)
    assert answer["points"] == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["m*t", "--y", "sginal"], "did you mean 'signal'"),
        (["m*t", "--sigma", "e"], "sigma is 0 in data row 3"),
        (["m*t", "--bound", "m=2:1"], "crossed"),
        (["m*t + b", "--range", "1:1"], "too few rows"),
        (["m*t", "--range", "8:9"], "t runs from 1 to 5"),
        (["m*t", "--where", "state == 1"], "'state', which is not a column"),
        (["m*t", "--sigam", "e"], "did you mean '--sigma'"),
        (["m*t + signal"], "is the response column"),
        (["(" * 100_000 + "t"], "nested too deeply"),
    ],
)
def test_bad_input_exits_2_with_its_cause(talweg, line, arguments, cause):
    done = talweg("fit", line, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_an_output_never_overwrites_an_input(talweg, line):
    assert talweg("fit", line, "m*t", "--curve", line).returncode == 2
    assert line.read_text() == LINE


def test_a_failed_write_leaves_the_old_file_and_no_other(talweg, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    done = talweg(
        *("simulate", "x", "--points", 10_000, "--out", out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_the_curve_holds_the_fit_and_a_name_cannot_run_as_a_formula(talweg, tmp_path):
    curve = tmp_path / "curve.csv"
    talweg("fit", "-", "m*x + b", "--curve", curve, input=LINE.replace("signal", "=1+1"))
    rows = list(csv.DictReader(curve.open()))
    assert [float(row["fit"]) for row in rows] == pytest.approx([2.8, 3.4, 4, 4.6, 5.2])
    assert "'=1+1" in rows[0]


@pytest.mark.parametrize(("noise", "variance"), [("3", 9), ("poisson", 25)])
def test_simulated_noise_is_seeded_and_has_the_right_size(talweg, noise, variance):
    arguments = ["simulate", "c + 0*x", "c=25", "--points", 20_000, "--noise", noise]
    data = talweg(*arguments).stdout
    assert data == talweg(*arguments).stdout != talweg(*arguments, "--seed", 1).stdout
    answer = talweg.json("fit", "-", "c", input=data)
    assert answer["parameters"]["c"]["value"] == pytest.approx(25, abs=0.15)
    assert answer["reduced_chi_square"] == pytest.approx(variance, rel=0.04)


def test_minimize_refuses_an_x_that_could_be_two_columns(talweg):
    done = talweg("minimize", "sum((x - a)^2)", "--data", "-", "--x", "t", input="x,t\n1,5\n2,7\n")
    assert done.returncode == 2
    assert "another column is named x" in done.stderr


def test_a_column_of_errors_is_not_taken_for_the_response(talweg):
    done = talweg("fit", "-", "m*x", input="time,err,signal\n1,0.1,2\n2,0.2,4\n3,0.1,6\n")
    assert done.returncode == 2
    assert "choose the response with --y" in done.stderr


@pytest.mark.parametrize(
    ("dates", "rows"),
    [
        ("2024-01-03:2024-01-05", 6),
        ("2024-01-05:2024-01-03", 6),
        ("2024-01-03:2024-01-03", 2),
        (":2024-01-02", 4),
        ("2024-01-08 12:00:", 3),
        ("2024-01-03T12:00:00:2024-01-05T06:00:00", 4),
    ],
)
def test_a_range_of_dates_includes_both_ends(talweg, dates, rows):
    times = [(day, hour) for day in range(1, 10) for hour in ("06:00", "18:00")]
    data = "when,level\n" + "".join(f"2024-01-0{day} {hour},{day}\n" for day, hour in times)
    assert talweg.json("fit", "-", "level ~ c", "--range", dates, input=data)["points"] == rows


def test_a_range_of_dates_needs_a_column_of_them(talweg):
    done = talweg("fit", "-", "a*x", "--range", ":2024-01-02", input="x,y\n2023,1\n2025,2\n")
    assert done.returncode == 2 and "no column of dates" in done.stderr
