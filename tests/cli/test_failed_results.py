"""A run that failed neither replaces an older result nor predicts without saying so."""

import json

import pytest

ROWS = "x,y\n" + "".join(f"{x},{2 * x + 1 + 0.1 * (-1) ** x}\n" for x in range(1, 21))
SEPARABLE = "x,y\n1,a\n2,a\n3,b\n4,b\n"


@pytest.mark.parametrize(
    ("rows", "options", "status"),
    [
        (ROWS, ["--step", "1000", "--epochs", "20"], "diverged"),
        ("x,y\n1,1e200\n2,-1e200\n3,1e200\n", [], "not_finite"),
        (SEPARABLE, [], "unbounded"),
    ],
    ids=["diverged", "not_finite", "unbounded"],
)
def test_a_failed_training_keeps_the_older_model(talweg, tmp_path, rows, options, status):
    older, new = tmp_path / "older.json", tmp_path / "new.json"
    assert talweg("train", "-", "--out", older, input=ROWS).returncode == 0
    good = older.read_text()
    done = talweg("train", "-", *options, "--out", older, input=rows)
    assert (done.returncode, older.read_text()) == (1, good)
    assert "older.json is kept" in done.stderr

    talweg("train", "-", *options, "--out", new, input=rows)
    done = talweg("predict", new, "-", input="x\n1\n")
    assert done.returncode == 1 and status in done.stderr


@pytest.mark.parametrize("command", [["fit", "--curve"], ["batch", "--by", "g", "--out"]])
def test_a_failed_fit_keeps_an_older_table(talweg, tmp_path, command):
    table = tmp_path / "table.csv"
    table.write_text("older")
    rows = "x,y,g\n" + "".join(f"{x},{x},p\n" for x in range(9))
    done = talweg(command[0], "-", "a*log(-1 - x^2)", *command[1:], table, input=rows)
    assert (done.returncode, table.read_text()) == (1, "older")
    assert "table.csv is kept" in done.stderr


def test_the_epochs_that_were_asked_for_replace_the_older_model(talweg, tmp_path):
    model = tmp_path / "model.json"
    model.write_text("older")
    talweg("train", "-", "--step", "1e-4", "--epochs", "1", "--out", model, input=ROWS)
    assert json.loads(model.read_text())["status"] == "iteration_limit"


def test_each_group_predicts_under_its_own_status(talweg, tmp_path):
    rows = "x,y,g\n" + "".join(f"{x},{x + x % 2},{g}\n" for g in ("p", "q") for x in range(9))
    fitted = talweg.json("fit", "-", "a*x", "--by", "g", input=rows)
    fitted["status"] = fitted["groups"]["q"]["status"] = "stalled"
    saved = tmp_path / "fit.json"
    saved.write_text(json.dumps(fitted))
    for new, options, status in [
        ("x,g\n1,p\n", [], 0),
        ("x,g\n1,p\n1,q\n", [], 1),
        ("x\n1\n", ["--group", "p"], 0),
        ("x\n1\n", ["--group", "q"], 1),
    ]:
        done = talweg("predict", saved, "-", *options, input=new)
        assert (done.returncode, "for q (stalled)" in done.stderr) == (status, bool(status))
    assert talweg("predict", saved, "-", input="x,g\n1,r\n").returncode == 2
