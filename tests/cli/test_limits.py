"""A job beyond a stated limit is refused with that limit, before it takes memory."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
MANUAL = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
BOX = ["--bound", "x=0:1", "--bound", "y=0:1"]
STATES = ";".join(f"s{k}' = -s{k}" for k in range(201))
RESPONSES = ";".join(f"y{k} ~ a*x" for k in range(201))


def terms(count):
    return "+".join(f"a{k}*x" for k in range(count))


# The arguments, the same job in Python, and the limit.
JOBS = {
    "length": (None, "fit('a' + ' + x' * 300_000, x, x)", 1_000_000),
    "nesting": (["grad", "(" * 5000 + "x" + ")" * 5000], "minimize('-' * 10**5 + 'x')", 200),
    "parameters": (["fit", "in.csv", terms(2001)], f"fit({terms(2001)!r}, x, x)", 2000),
    "states": (["fit", "in.csv", STATES], f"fit({STATES!r}, x, x)", 200),
    "responses": (["fit", "in.csv", RESPONSES], f"fit({RESPONSES!r}, x, x)", 200),
    "variables": (["minimize", terms(10_001)], f"minimize({terms(10_001)!r})", 10_000),
    "grid": (
        ["minimize", "x*y", *BOX, "--method", "grid", "--grid", "1e9"],
        "minimize('x*y', bounds={'x': (0, 1), 'y': (0, 1)}, method='grid', grid=10**9)",
        20_000_000,
    ),
    "resolution": (
        ["landscape", "x*y", "--resolution", "1e9"],
        "landscape('x*y', resolution=10**9)",
        2001,
    ),
    "points": (["simulate", "x", "--points", "1e12"], "simulate('x', points=10**12)", 10**8),
    "resamples": (
        ["fit", "in.csv", "a*x", "--intervals", "bootstrap", "--resamples", "1e12"],
        "fit('a*x', x, np.sin(x), intervals='bootstrap', resamples=10**12)",
        10_000_000,
    ),
    "peaks": (["peaks", "in.csv", "--count", "1e9"], "peaks(x, x, count=10**9)", 400),
    "degree": (
        ["peaks", "in.csv", "--baseline", "poly:99999"],
        "peaks(x, x, baseline='poly:99999')",
        12,
    ),
    "columns": (["show", "wide.csv"], "read('wide.csv')", 1_048_576),
    "features": (["train", "in.svm"], "train('in.svm')", 16_777_216),
    "spectrum": (["show", "in.jdx"], "read('in.jdx')", 4_194_304),
}


def cap_memory(most=1 << 30):
    resource.setrlimit(resource.RLIMIT_AS, (most, most))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "in.csv").write_text("".join(f"{k},{k * k % 7}.5\n" for k in range(30)))
    (folder / "wide.csv").write_text("1," * 5_000_000 + "1\n")
    (folder / "in.svm").write_text("1 1:1 4000000000:2\n0 1:2\n")
    (folder / "in.jdx").write_text(
        "##TITLE=\n##JCAMP-DX=4.24\n##FIRSTX=0\n##LASTX=1\n##NPOINTS=99999999999\n"
        "##XYDATA=(X++(Y..Y))\n0 1\n##END=\n"
    )
    with open(folder / "in.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 100)}
        np.lib.format.write_array_header_1_0(file, header)
    return folder


def names(message, limit):
    return str(limit) in message.replace(",", "")


@pytest.mark.parametrize("job", JOBS)
def test_the_command_names_a_limit_that_the_manual_states(talweg, folder, job):
    arguments, _, limit = JOBS[job]
    assert f"{limit:,}" in MANUAL
    if arguments:
        done = talweg(*arguments, cwd=folder, preexec_fn=cap_memory)
        assert done.returncode == 2 and names(done.stderr, limit), done.stderr[:300]


def test_python_names_each_limit_and_survives_a_lack_of_memory(folder):
    calls = [call for _, call, _ in JOBS.values()] + ["simulate('x', points=10**8)"]
    program = f"""
import numpy as np
from talweg import *
x = np.arange(30.0)
for call in {calls!r}:
    try:
        eval(call)
    except (InputError, MemoryError) as error:
        print(repr(error)[:200])
"""
    path = os.pathsep.join(sys.path)
    done = subprocess.run(
        [sys.executable, "-"],
        input=program,
        capture_output=True,
        text=True,
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: cap_memory(700 << 20),
    )
    assert done.returncode == 0, done.stderr[-500:]
    *refusals, exhausted = done.stdout.splitlines()
    for message, (_, _, limit) in zip(refusals, JOBS.values(), strict=True):
        assert message.startswith("InputError") and names(message, limit), message
    assert exhausted.startswith("MemoryError")


@pytest.mark.parametrize("command", [["show", "-"], ["batch", "-", "a*x", "--x", "0:1"]])
def test_a_shape_in_a_header_is_not_trusted(talweg, folder, command):
    piped = (folder / "in.npy").read_bytes().decode("latin-1")
    with open(folder / "in.npy") as file:
        for source in ({"stdin": file}, {"input": piped, "encoding": "latin-1"}):
            assert "cut short" in talweg(*command, preexec_fn=cap_memory, **source).stderr


def test_a_job_too_large_for_memory_says_so_and_writes_nothing(talweg, tmp_path):
    job = ("simulate", "x", "--points", 1e8, "--out", tmp_path / "out")
    done = talweg(*job, preexec_fn=lambda: cap_memory(1 << 28))
    assert done.returncode == 2 and "not enough memory" in done.stderr
    assert not list(tmp_path.iterdir())
