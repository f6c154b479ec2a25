"""talweg batch: its layouts, side files and outputs."""

import csv
import io
import lzma
import os
import pty
import subprocess
import time

import numpy as np
import pytest

DECAY = "a*exp(-k*x) + c"
X = np.linspace(0.5, 6, 23)
RATES = np.array([0.5, 0.8, 1.1, 1.4, 1.7, 2.0])
CURVES = 3 * np.exp(-RATES[:, None] * X) + 1


def text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def rates(result):
    return np.array(result["parameters"]["k"]["value"], float)


def points(header):
    rows = [
        (k // 3, k % 3, x, y)
        for k, curve in enumerate(CURVES)
        for x, y in zip(X, curve, strict=True)
    ]
    return [header, *rows] if header else rows


def test_curves_in_rows_under_an_axis(talweg):
    rows = [["sample", *X], *([f"s{k}", *curve] for k, curve in enumerate(CURVES))]
    result = talweg.json("batch", "-", DECAY, input=text(rows))
    assert rates(result) == pytest.approx(RATES)
    assert result["keys"] == {"sample": [f"s{k}" for k in range(6)]}


def test_curves_in_columns(talweg):
    rows = [["t", *"ABCDEF"], *np.column_stack([X, CURVES.T])]
    result = talweg.json("batch", "-", "a*exp(-k*t) + c", "--range", "1:", input=text(rows))
    assert rates(result) == pytest.approx(RATES)
    assert result["keys"] == {"column": list("ABCDEF")}
    assert result["points"] == [21] * 6


def indexed(rows):
    """As pandas writes them."""
    return [[k - 1 if k else "", *row] for k, row in enumerate(rows)]


def test_the_index_that_pandas_writes_is_neither_x_nor_a_point_nor_a_key(talweg):
    columns = [["time", *"ABCDEF"], *np.column_stack([X, CURVES.T])]
    for rows in (columns, points(["X", "Y", "time", "counts"])):
        assert rates(talweg.json("batch", "-", DECAY, input=text(indexed(rows)))) == pytest.approx(
            RATES
        )
    rows = indexed([[f"p{k}" for k in range(len(X))], *CURVES])
    result = talweg.json("batch", "-", DECAY, "--layout", "rows", "--x", "0.5:6", input=text(rows))
    assert rates(result) == pytest.approx(RATES)


def test_an_index_beside_an_uneven_axis_is_refused(talweg):
    done = talweg("batch", "-", DECAY, input=text(indexed([["t", "A"], *np.c_[X**2, CURVES[0]]])))
    assert done.returncode == 2 and "--x 2" in done.stderr


def test_remarks_and_a_gap_in_x_do_not_change_the_layout(talweg):
    rows = [["t", *"ABC", "remarks"], *([*row, "ok"] for row in np.c_[X, CURVES[:3].T])]
    rows[5][0] = ""
    assert rates(talweg.json("batch", "-", DECAY, input=text(rows))) == pytest.approx(RATES[:3])
    rows[9][-1] = "bubble"
    assert "--layout" in talweg("batch", "-", DECAY, input=text(rows)).stderr


def test_pairs_of_columns_each_have_their_own_x(talweg):
    rows = [["t", "v", "t", "v"], *np.column_stack([X, CURVES[0], 2 * X, CURVES[1]])]
    result = talweg.json("batch", "-", DECAY, input=text(rows))
    assert rates(result) == pytest.approx([RATES[0], RATES[1] / 2])


def test_no_column_is_lost_when_x_comes_from_elsewhere(talweg):
    result = talweg.json(
        "batch", "-", DECAY, "--layout", "columns", "--x", "0.5:6", input=text(CURVES.T)
    )
    assert rates(result) == pytest.approx(RATES)


def test_a_condition_on_dates_or_labels_chooses_the_points_of_columns(talweg):
    rows = [
        ["day", "phase", "A"],
        *([f"2024-01-{k:02}", "ab"[k > 8], 5 if k > 8 else 1] for k in range(1, 21)),
    ]
    for condition in ('day >= "2024-01-09"', 'phase == "b"'):
        arguments = ["c + 0*x", "--layout", "columns", "--where", condition]
        result = talweg.json("batch", "-", *arguments, input=text(rows))
        assert (result["points"], result["parameters"]["c"]["value"]) == ([12], [pytest.approx(5)])


@pytest.mark.parametrize("header", [None, ["X", "Y", "time", "counts"]])
def test_a_point_to_a_row_with_keys_found(talweg, header):
    result = talweg.json("batch", "-", DECAY, input=text(points(header)))
    assert rates(result) == pytest.approx(RATES)
    assert list(result["keys"].values()) == [[0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2]]


def test_shuffled_points_of_unequal_curves(talweg):
    header, *rows = points(["i", "j", "t", "v"])
    rows = [rows[k] for k in np.random.default_rng(1).permutation(len(rows))[:-9]]
    arguments = ["v ~ a*exp(-k*t) + c", "--by", "i,j", "--where", "t < 5.9"]
    result = talweg.json("batch", "-", *arguments, input=text([header, *rows]))
    order = 3 * np.array(result["keys"]["i"], int) + np.array(result["keys"]["j"], int)
    assert rates(result) == pytest.approx(RATES[order])
    assert sum(result["points"]) == sum(row[2] < 5.9 for row in rows)
    assert result["warnings"] == []


@pytest.mark.parametrize("labels", [["1.1", "1.10", "01", "1"], [str(2**60 + k) for k in range(4)]])
def test_keys_that_read_as_one_number_stay_apart(talweg, labels):
    rows = [(label, x, y) for k, label in enumerate(labels) for x, y in np.c_[X, CURVES[k]]]
    result = talweg.json("batch", "-", DECAY, input=text([["id", "t", "v"], *rows]))
    assert result["keys"] == {"id": labels}
    assert rates(result) == pytest.approx(RATES[:4])


def test_a_table_that_reads_two_ways_is_refused(talweg):
    rows = [["", *X], *np.column_stack([RATES, CURVES])]
    done = talweg("batch", "-", DECAY, input=text(rows))
    assert done.returncode == 2
    assert "--layout" in done.stderr
    result = talweg.json("batch", "-", DECAY, "--layout", "rows", input=text(rows))
    assert rates(result) == pytest.approx(RATES)


@pytest.mark.parametrize("dtype", ["f8", "f4", "u2", "i2"])
def test_an_array_gives_maps_in_its_own_shape(talweg, tmp_path, dtype):
    np.save(tmp_path / "cube.npy", (5000 * CURVES).reshape(2, 3, -1).astype(dtype))
    done = talweg("batch", "cube.npy", DECAY, "--x", "0.5:6", "--out", "maps.npy", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    maps = np.load(tmp_path / "maps.npy")
    assert maps["k"] == pytest.approx(RATES.reshape(2, 3), rel=1e-3)
    assert (maps["status"] == b"converged").all()
    assert (maps["k_stderr"] < 1e-3).all()


def test_side_files_and_a_bad_pixel(talweg, tmp_path):
    sigma = np.ones_like(CURVES)
    sigma[4, 0] = -1
    arrays = {"data": CURVES, "x": X, "sigma": sigma, "k": RATES * 1.2, "c": np.ones(6)}
    for name, array in {**arrays, "mask": np.arange(6) == 1}.items():
        np.save(tmp_path / name, array)
    arguments = ["--x", "x.npy", "--sigma", "sigma.npy", "--mask", "mask.npy", "--out", "-"]
    maps = ["--start-map", "k=k.npy", "--fix-map", "c=c.npy"]
    done = talweg("batch", "data.npy", DECAY, *arguments, *maps, cwd=tmp_path)
    assert done.returncode == 1
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    statuses = ["converged", "masked", "converged", "converged", "not_finite", "converged"]
    assert [row["status"] for row in rows] == statuses
    assert rows[4]["notes"] == "bad_data"
    assert float(rows[5]["k"]) == pytest.approx(2)


def test_a_side_file_of_the_wrong_shape_is_named(talweg, tmp_path):
    np.save(tmp_path / "data.npy", CURVES)
    np.save(tmp_path / "x.npy", X[1:])
    done = talweg("batch", "data.npy", DECAY, "--x", "x.npy", cwd=tmp_path)
    assert done.returncode == 2
    assert "x.npy: its shape is (22)" in done.stderr
    np.save(tmp_path / "data.npy", np.ones((22, 3, 4)))
    assert "--axis 0" in talweg("batch", "data.npy", DECAY, "--x", "x.npy", cwd=tmp_path).stderr


def test_an_array_larger_than_one_part_is_read_in_step_with_its_side_files(talweg, tmp_path):
    slopes = np.arange(9000.0)
    np.save(tmp_path / "data.npy", (slopes[:, None] + np.arange(600) % 2).astype("i2"))
    np.save(tmp_path / "b.npy", slopes)
    arguments = ["a*(x - 2*floor(x/2)) + b", "--fix-map", "b=b.npy"]
    result = talweg.json("batch", "data.npy", *arguments, cwd=tmp_path)
    assert result["parameters"]["a"]["value"] == pytest.approx([1] * 9000)


def test_a_label_stays_text_in_the_output(talweg):
    rows = [["name", *X], ["=1+1", *CURVES[0]], ["b", *CURVES[1]]]
    assert "\n'=1+1," in talweg("batch", "-", DECAY, "--out", "-", input=text(rows)).stdout


def test_a_terminal_is_shown_progress(talweg):
    """The data fill the pipe and then pause, so the run is long on any machine."""
    data = io.BytesIO()
    np.save(data, CURVES[0] + np.random.default_rng(2).normal(0, 0.01, (600, len(X))))
    ours, theirs = pty.openpty()
    command = [talweg.path, "batch", "-", DECAY]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": theirs}
    with subprocess.Popen(command, bufsize=0, **streams) as run:
        run.stdin.write(data.getvalue()[:-8])
        time.sleep(0.6)
        run.communicate(data.getvalue()[-8:], timeout=120)
    os.close(theirs)
    assert b" of 600 fits" in os.read(ours, 4096)
    os.close(ours)


def test_a_raman_band_is_mapped_with_no_start(talweg, reference_data):
    with lzma.open(reference_data / "spectra/renishaw_chondro_875.txt.xz", "rt") as file:
        arguments = ["lorentzian(x, h, m, w) + b + s*(x - 1003)", "--range", "990:1016"]
        result = talweg.json("batch", "-", *arguments, input=file.read())
    assert result["counts"] == {"converged": 875}
    assert result["parameters"]["m"]["value"] == pytest.approx([1002.5] * 875, abs=2)
