"""What saving a result or a report promises about files."""

import os
import resource

import numpy as np
import pytest

import talweg

TEXT = "x,y\n1,2.1\n2,3.9\n3,6.2\n4,7.9\n"
WRITERS = {
    "save a fit": lambda data, path: talweg.fit("a*x", data).save(path),
    "save a model": lambda data, path: talweg.save(talweg.train(data, "y"), path),
    "report": lambda data, path: talweg.report(talweg.fit("a*x", data), path),
}
each_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text(TEXT)
    return tmp_path / "data.csv"


@each_writer
def test_the_data_file_is_not_written_over_under_any_name(data, write):
    os.symlink(data, data.with_name("link"))
    with pytest.raises(talweg.InputError, match="was read as data"):
        write(data, data.with_name("link"))
    assert data.read_text() == TEXT


@each_writer
def test_a_full_disk_leaves_the_older_file_and_no_other(data, write):
    out = data.with_name("out")
    write(data, out)
    older = out.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(talweg.InputError, match="File too large"):
            write(data, out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_bytes() == older and len(list(data.parent.iterdir())) == 2


def test_a_loaded_result_may_be_saved_again_in_its_place(data):
    out = data.with_name("fit.json")
    talweg.fit("a*x", data).save(out)
    talweg.load(out).save(out)
    assert talweg.load(out).values["a"] == pytest.approx(60.1 / 30)


def test_a_printed_result_holds_no_control_code():
    nasty = "\x1b[2J\x9b"
    x = np.arange(8.0)
    table = {"x": x, f"y{nasty}": 2 * x + np.sin(x), "g": [nasty, "b"] * 4}
    for result in (
        talweg.fit("a*x", table, by="g"),
        talweg.fit("a*x", table),
        talweg.train({"x": x, nasty: np.cos(x), "y": x**2}, "y"),
    ):
        assert "\x1b" not in str(result) and "\x9b" not in str(result)
