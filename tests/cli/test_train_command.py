"""talweg train, as a command."""

import os
import pty
import signal
import subprocess

import numpy as np
import pytest


@pytest.fixture
def houses(tmp_path):
    random = np.random.default_rng(0)
    area, age = random.uniform(30, 200, 300), random.uniform(0, 90, 300)
    price = 2000 * area - 500 * age + 1e4 * random.normal(size=300)
    sold = np.where(price + 1e5 * random.normal(size=300) > 2e5, "yes", "no")
    lines = [f"{a},{b},{c},{d}\n" for a, b, c, d in zip(area, age, price, sold, strict=True)]
    (tmp_path / "houses.csv").write_text("area,age,price,sold\n" + "".join(lines))
    return tmp_path / "houses.csv", np.column_stack([area, age, np.ones(300)]), price


def values_of(result):
    return [entry["value"] for entry in result["parameters"].values()]


def test_coefficients_go_under_their_column_names(talweg, houses):
    path, design, price = houses
    result = talweg.json("train", path, "--y", "price", "--ignore", "sold")
    assert (result["kind"], result["status"], result["points"]) == ("train", "converged", 300)
    assert list(result["parameters"]) == ["area", "age", "intercept"]
    expected, squares = np.linalg.lstsq(design, price)[:2]
    np.testing.assert_allclose(values_of(result), expected, rtol=1e-9)
    assert result["objective"] == pytest.approx(squares[0] / 600, rel=1e-12)


def test_standard_input_and_a_temporary_file_give_the_same_model(talweg, houses, tmp_path):
    options = ["--y", "sold", "--x", "area,age"]
    (tmp_path / "scratch").mkdir()
    piped = talweg.json(
        "train",
        "-",
        *options,
        "--memory=0",
        input=houses[0].read_text(),
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
    )
    assert piped["classes"] == ["no", "yes"]
    assert values_of(piped) == pytest.approx(values_of(talweg.json("train", houses[0], *options)))
    assert not list((tmp_path / "scratch").iterdir())


def test_a_saved_model_gives_probabilities_and_classes(talweg, houses, tmp_path):
    path, design, _ = houses
    saved = tmp_path / "model.json"
    result = talweg.json("train", path, "--y", "sold", "--ignore", "price", "--out", saved)
    header, *rows = [line.split(",") for line in talweg("predict", saved, path).stdout.splitlines()]
    chance = 1 / (1 + np.exp(-design @ values_of(result)))
    assert header == ["probability", "class"]
    np.testing.assert_allclose([float(row[0]) for row in rows], chance)
    assert [row[1] for row in rows] == ["yes" if p > 0.5 else "no" for p in chance]


def test_row_names_are_no_feature_and_true_and_false_are_one_and_zero(talweg, tmp_path):
    text = ",a,flag,y\n0,1,True,5\n1,2,False,4\n2,4,False,8\n3,3,True,9\n4,5,False,10\n"
    result = talweg.json("train", "-", "--out", tmp_path / "model.json", input=text)
    assert result["features"] == ["a", "flag"]
    assert values_of(result) == pytest.approx([2, 3, 0])
    done = talweg("predict", tmp_path / "model.json", "-", input="Flag,a\nFALSE,1\ntrue,1\n")
    assert [float(word) for word in done.stdout.split()[1:]] == pytest.approx([2, 5])


def test_libsvm_rows_may_have_comments_queries_and_any_order(talweg, tmp_path):
    text = "# y = 1 + 2 x1 - x3\n1\n3 qid:7 1:1\n+4 3:1 1:2 # late\r\n\n-1 3:2e0\n2 1:1 2:5 3:1\n"
    saved = tmp_path / "model.json"
    result = talweg.json("train", "-", "--out", saved, input=text)
    np.testing.assert_allclose(values_of(result), [2, 0, -1, 1], atol=1e-12)
    predicted = talweg("predict", saved, "-", input="0 1:10 99:5\n").stdout.split()
    assert float(predicted[1]) == pytest.approx(21)


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        ("1 1:2\n0 2:x\n", [], "line 2: "),
        ("1 1:2\n0 3:1 3:1\n", [], "index 3 is given twice"),
        ("1 1:2\n0 99999999999:1\n", [], "above the limit"),
        ("a,b,y\n1,,2\n3,,4\n", [], "the first in b"),
        ("a,b\n1,2\n3,4\n", [], "--y"),
        ("a,b\nu,2\nv,4\nw,5\n", ["--y", "b"], "--ignore"),
        ("a,y\n1,0\n2,1\n3,2\n", ["--loss", "logistic"], "two classes"),
        ("a,y\n1,0\n2,1\n3,2\n", ["--batch-size", "0"], "at least 1"),
    ],
)
def test_bad_input_is_named(talweg, text, options, complaint):
    done = talweg("train", "-", *options, input=text)
    assert done.returncode == 2 and complaint in done.stderr


def test_failures_exit_with_one_and_say_why(talweg, houses):
    separable = talweg("train", "-", "--loss", "logistic", input="a,y\n1,0\n2,0\n3,1\n4,1\n")
    assert separable.returncode == 1 and "separable" in separable.stdout
    diverged = talweg("train", houses[0], "--y", "price", "--x", "area", "--step", "0.1")
    assert diverged.returncode == 1 and "Diverged" in diverged.stdout


def test_a_terminal_shows_progress_and_ctrl_c_gives_the_best_model(talweg, houses):
    screen, terminal = pty.openpty()
    command = [talweg.path, "train", houses[0], "--y", "price", "--x", "area,age"]
    with subprocess.Popen(
        [*command, "--step", "1e-7", "--epochs", "1000000000"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    ) as run:
        os.close(terminal)
        shown = os.read(screen, 200)
        run.send_signal(signal.SIGINT)
        report = run.communicate(timeout=60)[0]
    os.close(screen)
    assert b"Epoch" in shown
    assert run.returncode == 1 and "best model so far" in report and "area" in report


def test_vast_libsvm_indices_become_features_only_where_they_are_used(talweg, tmp_path):
    path = tmp_path / "hashed.svm"
    path.write_text("3 1:1 16777215:2\n1 1:1\n5 16777215:5\n2 1:2\n")
    result = talweg.json("train", path, "--no-intercept")
    assert result["features"] == ["x1", "x16777215"]
    np.testing.assert_allclose(values_of(result), [1, 1])
