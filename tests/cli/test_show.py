"""talweg show, and through it the reader, on files that other programs write."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import pytest

REFERENCE = os.environ.get("TALWEG_REFERENCE_DATA")


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content)
    return str(path)


def npy_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_text_lists_columns_units_and_passed_lines(talweg):
    done = talweg("show", "-", input="Run 7\nt (s);U (mV)\n0,5;3\n1,5;NA\n2,5;-1\n")
    assert done.returncode == 0
    lines = [line.split() for line in done.stdout.splitlines()]
    assert "3 rows, 2 columns (semicolon-separated, decimal comma)" in done.stdout
    assert ["2", "U", "mV", "3", "-1", "-1", "3", "1"] in lines
    assert ["1", "above", "the", "table"] in lines


def test_bytes_that_are_not_utf8_are_escapes_and_the_report_names_the_option(talweg, tmp_path):
    path = saved(tmp_path, b"T (\xb0C),y,g\n1,2,\xe4\n2,4,\xe4\n1,3,\xf6\n2,6,\xf6\n")
    assert talweg.json("show", path)["columns"][0]["unit"] == r"\xB0C"
    assert list(talweg.json("fit", path, "a*x", "--by", "g")["groups"]) == [r"\xE4", r"\xF6"]
    for job in (["show"], ["fit", "a*x"], ["batch", "a*x"], ["train", "--y", "y", "--x", "T"]):
        assert "--encoding" in talweg(job[0], path, *job[1:]).stdout
        assert "--encoding" not in talweg(job[0], path, *job[1:], "--encoding", "cp1252").stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16be", "utf-32", "shift_jis", "gb18030"])
def test_a_long_text_is_decoded_as_python_encoded_it(talweg, tmp_path, encoding):
    text = "温度,y\n" + "".join(f"試料{row % 3},{row}\n" for row in range(20_000))
    answer = talweg.json("show", saved(tmp_path, text.encode(encoding)), "--encoding", encoding)
    labels, numbers = answer["columns"]
    assert (labels["name"], labels["distinct"], numbers["last"]) == ("温度", 3, 19_999)


@pytest.mark.parametrize(
    ("content", "option", "rows"),
    [
        (b"x;y\n1;1,234\n2;2,345\n", ["--decimal", "comma"], 2),
        (b"x,y\n1,2\n2,over\n3,4\n", ["--missing", "over"], 3),
        (b"x,y\n1,2\n2,over\n3,4\n", ["--skip-bad-rows"], 2),
        (b"x,y\n1,2\n2,over\n3,4\n", ["--text", "y"], 3),
        (b"x,y\n1,2\n2,3\n3,4\n\nx,y\n1,5\n2,6\n", ["--table", "2"], 2),
        (b"x,y\n1,2\n2,3\n3,4\n\nx,y\n1,5\n2,6\n", ["--table", "all"], 5),
        (b"1~2\n2~3\n", ["--separator", "~"], 2),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(talweg, tmp_path, content, option, rows):
    path = saved(tmp_path, content)
    refusal = talweg("show", path)
    assert refusal.returncode == 2
    assert path in refusal.stderr
    assert option[0] in refusal.stderr
    assert talweg.json("show", path, *option)["rows"] == rows


def test_a_missing_file_or_a_folder_is_bad_input(talweg, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        done = talweg("show", str(path))
        assert done.returncode == 2
        assert str(path) in done.stderr


def test_a_long_pipe_is_read_whole(talweg):
    done = talweg("show", "-", input="".join(f"{row} {row / 4}\n" for row in range(200_000)))
    assert "200000 rows" in done.stdout
    assert "49999.75" in done.stdout


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "kind", ["<f8", ">f8", "<f4", "<f2", "i1", ">i2", "<i8", "<u2", ">u4", "?"]
)
def test_arrays_are_read_as_numpy_wrote_them(talweg, tmp_path, kind, order):
    array = np.array([[0, 100, 3], [7, -2, 0]]).astype(kind, order=order)
    columns = talweg.json("show", saved(tmp_path, npy_bytes(array)))["columns"]
    assert [[column[end] for column in columns] for end in ("first", "last")] == array.tolist()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npy_bytes(np.zeros(3)).replace(b"(3,), }" + b" " * 9, b"(1000000000,), }"), "1000000000"),
        (npy_bytes(np.zeros((2, 2, 2))), "3 dimensions"),
        (npy_bytes(np.zeros(2, complex)), "real numbers"),
        (npy_bytes(np.zeros(2, [("x", float)])), "named fields"),
    ],
    ids=["billion", "cube", "complex", "records"],
)
def test_an_array_that_is_no_table_is_refused(talweg, tmp_path, content, words):
    done = talweg("show", saved(tmp_path, content))
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.skipif(REFERENCE is None, reason="needs TALWEG_REFERENCE_DATA")
def test_four_encodings_of_one_spectrum_agree(talweg):
    paths = [Path(REFERENCE) / "spectra" / f"o0{number}.jdx" for number in (1, 3, 4, 5)]
    first, *others = (talweg.json("show", str(path))["columns"] for path in paths)
    assert first[1]["max"] == pytest.approx(40556.992188)
    assert others == [first] * 3


def test_a_line_that_gives_the_size_is_not_taken_for_data(talweg):
    rows = "4 2\n0.5 5.1\n1 4.4\n1.5 3.8\n2 3.2\n"
    assert "may be the table's size" in talweg("show", "-", input=rows).stderr
    assert talweg.json("show", "-", "--skip", 1, input=rows)["rows"] == 4
    assert talweg.json("show", "-", "--header", "no", input=rows)["rows"] == 5
    assert talweg.json("show", "-", input="3 2\n2 5\n1 4\n0 3\n")["rows"] == 4


def test_a_number_for_no_value_applies_to_an_array_and_skipping_lines_does_not(talweg, tmp_path):
    path = tmp_path / "cube.npy"
    np.save(path, np.array([[1, -999.9, 3, 4], [2, 4, 6, 8]], dtype="f4"))
    assert talweg.json("show", path, "--missing", -999.9)["columns"][1]["missing"] == 1
    fits = talweg("batch", path, "a*x", "--x", "1:4", "--missing", -999.9, "--out", "-").stdout
    assert [float(row["a"]) for row in csv.DictReader(fits.splitlines())] == pytest.approx([1, 2])
    assert "no lines to skip" in talweg("show", path, "--skip", 1).stderr
