"""The native API: what it takes, what it returns, and how it lives in a Python process."""

import json
import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import talweg

MODEL = "a*exp(-k*x) + c"
X = np.arange(40.0)
TRUTH = [200, 0.1, 5]


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def rosen(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


Y = np.round(decay(X, *TRUTH))
models = pytest.mark.parametrize("model", [MODEL, decay], ids=["formula", "function"])


@models
@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda a: a.astype(np.int16),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: np.repeat(a, 2)[::2],
        lambda a: a[::-1],
        lambda a: a.reshape(5, 8).T,
        pd.Series,
        lambda a: pd.Series(a, dtype="Int64"),
        np.ma.masked_array,
    ],
)
def test_any_kind_of_array_gives_the_same_fit(model, convert):
    assert_allclose(talweg.fit(model, convert(X), convert(Y)).x, talweg.fit(MODEL, X, Y).x, 1e-7)


@models
def test_masked_and_missing_rows_are_left_out(model):
    bad = X % 7 == 0
    expected = talweg.fit(MODEL, X[~bad], Y[~bad]).x
    for y in (np.ma.masked_array(Y + 99 * bad, bad), pd.Series(Y, dtype="Int64").mask(bad)):
        result = talweg.fit(model, X, y)
        assert result.warns("rows_skipped")
        assert_allclose(result.x, expected, 1e-7)


@models
def test_contiguous_doubles_are_not_copied(model):
    x = np.linspace(0, 40, 200_000)
    y = decay(x, *TRUTH)
    talweg.fit(model, X, Y)
    tracemalloc.start()
    talweg.fit(model, pd.Series(x, copy=False), y, [150, 0.2, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


@models
def test_a_table_may_be_a_frame_a_dict_or_a_file(model, tmp_path):
    frame = pd.DataFrame({"kind": ["a", "b"] * 20, "t": X, "signal": Y, "error": 1 + X})
    frame.to_csv(tmp_path / "data.csv", index=False)
    expected = talweg.fit(MODEL, X[::2], Y[::2], sigma=1 + X[::2])
    for data in (
        frame,
        frame.to_dict("list"),
        tmp_path / "data.csv",
        talweg.read(tmp_path / "data.csv"),
    ):
        result = talweg.fit(model, "t", "signal", data=data, sigma="error", where='kind == "a"')
        assert result.stderr == pytest.approx(expected.stderr)


def test_a_line_has_the_textbook_errors():
    result = talweg.fit(lambda x, slope, offset: slope * x + offset, X, Y, sigma=2)
    values, covariance = np.polyfit(X, Y, 1, w=np.full(X.size, 0.5), cov="unscaled")
    assert_allclose(result.x, values)
    assert_allclose(result.covariance, covariance)
    assert_allclose(result.predict([1, 2]), np.polyval(values, [1, 2]))
    assert_allclose(result.bands([0]).stderr, covariance[1, 1] ** 0.5)
    assert_allclose(result.bands().value, np.polyval(values, X))


@models
def test_groups_share_a_parameter(model):
    x, labels = np.tile(X, 2), np.repeat(["low", "high"], X.size)
    y = decay(x, np.repeat([100, 300], X.size), 0.1, 5)
    result = talweg.fit(model, x, y, by=labels, share="k", derive={"time": "1/k"})
    assert result.values["k"] == pytest.approx(0.1)
    assert [each.values["a"] for each in result.groups.values()] == pytest.approx([100, 300])


def test_a_functions_parameters_go_by_their_names():
    def model(t, x, k, y=3.0, c=0.0):
        return x * np.exp(-k * t) + c + 0 * y

    result = talweg.fit(model, X, Y, {"k": 0.2}, bounds={"c": (6, None)}, fix={"x": 199})
    assert list(result.values) == ["x", "k", "y", "c"]
    assert [result.values[name] for name in "xyc"] == [199, 3, 6]
    assert talweg.fit(lambda x, p: decay(x, *p), X, Y, TRUTH).x == pytest.approx(TRUTH, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ((MODEL, X, Y[1:]), {}, talweg.InputError, "39 rows"),
        ((decay, X, Y[1:]), {}, talweg.InputError, "39"),
        ((MODEL, X + 1j, Y), {}, talweg.InputError, "complex"),
        (("a*exp(-k*x", X, Y), {}, ValueError, "never closed"),
        ((decay, X, Y, [1, 2]), {}, talweg.InputError, "2 values"),
        ((MODEL, X, Y), {"bound": {}}, TypeError, "did you mean 'bounds'"),
        ((MODEL, X, Y), {"bounds": {"c": 0}}, TypeError, "lower, upper"),
        ((MODEL, X), {}, TypeError, "x and y"),
        ((lambda x, a: math.sqrt(-1 - a * a), X, Y), {}, ValueError, "math domain|nonnegative"),
    ],
)
def test_bad_input_is_named(arguments, keywords, error, words):
    with pytest.raises(error, match=words):
        talweg.fit(*arguments, **keywords)


@pytest.mark.parametrize(
    "run",
    [
        lambda: talweg.fit(MODEL, X, Y),
        lambda: talweg.fit(decay, X, Y),
        lambda: talweg.fit(lambda x, a, k, c: decay(x, a, k, c), X, Y),
        lambda: talweg.minimize(lambda p: rosen(p), [0, 0], trace=True, hessian=True),
        lambda: talweg.root("x^2 == 2", [1]),
    ],
)
def test_a_result_prints_and_pickles(run):
    result = run()
    copy = pickle.loads(pickle.dumps(result))
    assert copy.converged and copy.values == result.values
    assert repr(copy) == str(result) and "Converged" in copy._repr_html_()
    assert json.loads(copy.json)["objective"] == result.objective
    if isinstance(result, talweg.FitResult):
        assert_allclose(copy.predict(X), result.predict(X))


def test_text_in_a_notebook_stays_text():
    result = talweg.fit("a*`<script>`", {"<script>": X, "y": Y})
    assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("objective", "start"),
    [
        ("(x - 1)^2 + (y - 2)^2", None),
        (lambda x, y: (x - 1) ** 2 + (y - 2) ** 2, [0, 0]),
        (lambda x, y: math.pow(x - 1, 2) + (y - 2) ** 2, {"y": 0, "x": 0}),
    ],
)
def test_minimize_takes_constraints_on_named_variables(objective, start):
    result = talweg.minimize(objective, start, subject_to="x + y <= 1", bounds={"x": (0.25, None)})
    assert result.values == pytest.approx({"x": 0.25, "y": 0.75})
    assert result.constraints[0].multiplier == pytest.approx(-2.5, rel=1e-5)


def test_maximize_takes_functions_as_constraints_and_further_arguments():
    result = talweg.maximize(
        lambda p, w: w @ p, [0, 0], args=(np.array([3, 4]),), subject_to=(lambda p: p @ p, None, 1)
    )
    assert (result.objective, result.evaluation) == (pytest.approx(5), "traced")


def test_a_problem_that_is_reused_follows_its_new_start_and_options():
    def wells(p):
        return (p[0] ** 2 - 1) ** 2

    found = [talweg.minimize(wells, [start]).x[0] for start in (2, -2, 2)]
    found += [talweg.minimize(wells, [3], bounds=(low, 4)).x[0] for low in (2, 1.5, 3.5)]
    assert found == pytest.approx([1, -1, 1, 2, 1.5, 3.5])


def test_a_callback_sees_each_iterate_and_can_stop():
    result = talweg.minimize(rosen, np.zeros(5), callback=lambda at: at.iteration < 2, trace=True)
    assert (result.status, len(result.trace.x)) == ("interrupted", 3)


def test_compare_runs_each_method():
    runs = pickle.loads(pickle.dumps(talweg.compare(rosen, [-1.2, 1], methods=["bfgs", "newton"])))
    assert list(runs) == ["bfgs", "newton"] and "bfgs" in repr(runs)
    assert_allclose(runs.best.x, 1)


def test_root_takes_formulas_and_functions():
    assert talweg.root(lambda x: x**2 - 2, 1).x == pytest.approx([2**0.5], rel=1e-15)
    assert talweg.root(math.cos, bounds=(0, 3)).x == pytest.approx([math.pi / 2], rel=1e-15)
    system = talweg.root(lambda x, y: [x**2 + y**2 - 2, x - y], [-3, -2], bounds={"x": (None, 0)})
    assert system.values == pytest.approx({"x": -1, "y": -1})
    assert talweg.root(["x + y == 3", "x - y == 1"]).values == pytest.approx({"x": 2, "y": 1})
    assert not talweg.root(lambda x: x**2 + 1, 1).converged


def test_derivatives_are_exact_and_shaped_as_the_point():
    assert talweg.grad(lambda x: x**3)(2) == 12
    assert talweg.grad(lambda p, n: p[0] ** n * p[1])([3, 2], 2).tolist() == [12, 9]
    assert talweg.grad(lambda m: np.sum(m.T @ m))(np.eye(2, dtype=int)).tolist() == [[2, 2], [2, 2]]
    assert talweg.grad("x^2*y")(y=2, x=3) == {"y": 9, "x": 12}
    assert talweg.hessian(rosen)([1, 1]).tolist() == [[802, -400], [-400, 200]]
    by_differences = talweg.grad(lambda x: math.sin(x) if x > 0 else x)
    assert by_differences(1) == pytest.approx(math.cos(1), rel=1e-7)
    assert by_differences.evaluation == "callback"


def test_simulate_gives_the_models_values():
    table = talweg.simulate(MODEL, dict(zip("akc", TRUTH, strict=True)), range=(0, 39), points=40)
    assert_allclose(table["y"], decay(table[0], *TRUTH))


def test_another_thread_runs_during_a_solve_and_ctrl_c_ends_it():
    # The timer's thread needs the GIL to send the signal. Otherwise this would run for days.
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    begun = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        talweg.minimize(rosen, np.zeros(50), method="gd", step=1e-13, max_iter=10**9)
    timer.join()
    assert time.monotonic() - begun < 60
    assert talweg.fit(MODEL, X, Y).converged


def large_fit(scale):
    x = np.linspace(0, 40, 300_000)
    return talweg.fit(decay, x, scale * decay(x, *TRUTH), [150, 0.2, 1], threads=2).values["a"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_works_in_threads_and_after_fork():
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(large_fit, [1, 2, 3])) == pytest.approx([200, 400, 600])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(large_fit, [1, 2]).get(60) == pytest.approx([200, 400])


def test_it_runs_without_scipy():
    code = """
import sys
sys.modules["scipy"] = None
import numpy as np
from talweg.optimize import *
x = np.arange(5.0)
assert np.allclose(curve_fit(lambda x, a: np.exp(a * x), x, np.exp(x / 2), bounds=(0, 1))[0], 0.5)
assert least_squares(lambda p: p - x, x * 0, loss="huber").success
assert minimize(np.var, x, bounds=Bounds(-1, 9), constraints=LinearConstraint(x, 1)).success
assert root_scalar(np.cos, x0=1).converged and abs(brute(lambda p: p @ p, [(-1, 1)])) < 1e-6
"""
    path = str(Path(talweg.__file__).parents[1])
    subprocess.run([sys.executable, "-c", code], check=True, env={**os.environ, "PYTHONPATH": path})


def test_the_stub_lists_every_public_name():
    stub = Path(talweg.__file__).with_suffix(".pyi").read_text()
    assert [name for name in talweg.__all__ if f"import {name} as {name}" not in stub] == []
