"""Groups by name, the table of estimates, and inverse predictions, through the command."""

import csv
import io

import pytest

MODEL = "y ~ a*x/(k + x)"


@pytest.fixture
def runs(tmp_path):
    rows = [
        f"{name},{x},{top * x / (2 + x) + 0.01 * (-1) ** (x + copy)}"
        for name, top in (("=wild type", 3), ("[Ca] 1.10", 5))
        for x in range(1, 9)
        for copy in (0, 1)
    ]
    (tmp_path / "runs.csv").write_text("\n".join(["run,x,y", *rows]))
    return tmp_path / "runs.csv"


def test_any_label_can_name_a_group_and_the_table_has_a_row_for_each(talweg, runs):
    done = talweg(
        *("fit", runs, MODEL, "--by", "run", "a[=wild type]=2", "--fix", "k[[Ca] 1.10]=2"),
        *("--derive", "r=a[[Ca] 1.10]/a['=wild type']", "--out", "-"),
    )
    first, second = csv.DictReader(io.StringIO(done.stdout))
    assert float(first["r"]) == pytest.approx(float(second["a"]) / float(first["a"]))
    assert (second["run"], second["k"], second["k_stderr"]) == ("[Ca] 1.10", "2", "")
    assert not first["run"].startswith("=") and first["status"] == "converged"
    assert "The replicates show no lack of fit" in done.stderr


def test_unknowns_are_read_off_the_curve_of_their_group(talweg, runs, tmp_path):
    saved = tmp_path / "fit.json"
    saved.write_text(talweg("fit", runs, MODEL, "--by", "run", "--json").stdout)
    unknowns = "run,reading,well\n[Ca] 1.10,2.5,1\n=wild type,2.7,2\n=wild type,4,3\n"
    assert "--y" in talweg("predict", saved, "-", "--inverse", input=unknowns).stderr
    done = talweg("predict", saved, "-", "--inverse", "--y", "reading", input=unknowns)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["note"] for row in rows] == ["", "extrapolated", "out_of_range"]
    assert [float(row["x"]) for row in rows[:2]] == pytest.approx([2, 18], rel=1e-6)
    assert done.returncode == 0 and "row 3 the response is outside" in done.stderr


def test_a_model_of_two_predictors_is_not_inverted(talweg, tmp_path):
    saved = tmp_path / "fit.json"
    rows = "u,v,y\n1,2,3\n2,1,3.1\n3,5,8\n"
    saved.write_text(talweg("fit", "-", "y ~ a*u + b*v", "--json", input=rows).stdout)
    done = talweg("predict", saved, "-", "--inverse", input="y\n1\n")
    assert done.returncode == 2 and "one predictor" in done.stderr
