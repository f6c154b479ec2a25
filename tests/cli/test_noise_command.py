"""The kinds of noise from the command line: their files, tables, pictures and batches."""

import csv
import io

import numpy as np
import pytest

DECAY = "a*exp(-k*x) + c"
TRUTH = ("a=40", "k=0.9", "c=1", "--range", "0.2:6", "--points", 20)
PEAK = "n*exp(-(m - mu)^2/(2*w^2))/(w*sqrt(2*pi)) + b"


def columns_of(text):
    rows = list(csv.DictReader(line for line in io.StringIO(text) if line[0] != "#"))
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]}


def test_a_covariance_is_read_from_text_or_an_array(talweg, tmp_path):
    covariance = 0.09 * 0.7 ** np.abs(np.subtract.outer(range(20), range(20)))
    np.savetxt(tmp_path / "plain.txt", covariance)
    np.save(tmp_path / "array.npy", covariance)
    names = [f"r{row}" for row in range(20)]
    lines = [",".join([name, *map(str, row)]) for name, row in zip(names, covariance, strict=True)]
    (tmp_path / "named.csv").write_text("\n".join([",".join(["", *names]), *lines]))
    data = talweg("simulate", DECAY, *TRUTH, "--covariance", tmp_path / "plain.txt").stdout
    x, y = columns_of(data).values()
    for name in ("plain.txt", "array.npy", "named.csv"):
        result = talweg.json("fit", "-", DECAY, "--covariance", tmp_path / name, input=data)
        a, k, c = (each["value"] for each in result["parameters"].values())
        misses = y - a * np.exp(-k * x) - c
        assert result["objective"] == pytest.approx(misses @ np.linalg.solve(covariance, misses))
    np.savetxt(tmp_path / "oblong.txt", covariance[1:])
    done = talweg("fit", "-", DECAY, "--covariance", tmp_path / "oblong.txt", input=data)
    assert done.returncode == 2
    assert "needs a square matrix, but this has 19 rows and 20 columns" in done.stderr


def test_the_table_of_events_is_their_histogram(talweg, tmp_path):
    truth = ("n=300", "mu=5.3", "w=0.0002", "b=500", "--range", "5:5.6")
    events = talweg("simulate", PEAK, *truth, "--noise", "events").stdout
    fit = ("fit", "-", PEAK, "--loss", "events", "--range", "5:5.6")
    result = talweg.json(*fit, "--curve", tmp_path / "bins.csv", input=events)
    bins = columns_of((tmp_path / "bins.csv").read_text())
    assert result["parameters"]["w"]["value"] == pytest.approx(0.0002, rel=0.15)
    assert bins["width"].sum() == pytest.approx(0.6)
    assert bins["width"].min() < 0.0004
    assert bins["density of events"] @ bins["width"] == pytest.approx(result["points"])
    assert "events" in talweg(*fit, "--plot", "-", input=events).stdout


def test_the_table_has_the_sigma_of_the_final_curve(talweg):
    data = talweg("simulate", DECAY, *TRUTH, "--sigma", "0.05*fit").stdout
    table = columns_of(
        talweg("fit", "-", DECAY, "--sigma=0.05*fit", "--curve", "-", input=data).stdout
    )
    assert table["sigma"] == pytest.approx(0.05 * table["fit"])


@pytest.mark.parametrize(
    ("model", "drawn", "noise"),
    [
        (DECAY, (*TRUTH, "--noise", 0.3), ("--sigma", 0.3)),
        (DECAY, (*TRUTH, "--sigma", "0.05*fit"), ("--weights", "1/fit^2")),
        (DECAY, (*TRUTH, "--sigma", 0.3), ("--sigma", "2*sigma")),
        (DECAY, (*TRUTH, "--sigma", 0.3, "--sigma-x", 0.05), ()),
        ("exp(-k*x)", ("k=2", "--trials", 30), ("--loss", "binomial", "--trials", "trials")),
        ("exp(-k*x)", ("k=2", "--trials", 30), ("--loss", "binomial", "--trials", "30.0")),
    ],
)
def test_a_batch_takes_the_noise_that_groups_do(talweg, tmp_path, model, drawn, noise):
    lines = []
    for seed in range(3):
        text = talweg("simulate", model, *drawn, "--seed", seed).stdout
        header, *rows = (line for line in text.splitlines() if line[0] != "#")
        lines += [f"{row},run{seed}" for row in rows]
    (tmp_path / "runs.csv").write_text("\n".join([f"{header},run", *lines]))
    given = (tmp_path / "runs.csv", model, "--by", "run", *noise)
    done = talweg("batch", *given, "--out", tmp_path / "fits.csv")
    assert done.returncode == 0, done.stderr
    batch = csv.DictReader((tmp_path / "fits.csv").read_text().splitlines())
    for row, group in zip(batch, talweg.json("fit", *given)["groups"].values(), strict=True):
        assert float(row["k"]) == pytest.approx(group["parameters"]["k"]["value"], rel=1e-5)
        assert float(row["objective"]) == pytest.approx(group["objective"], rel=1e-5)
