"""SciPy's own tests of curve_fit and least_squares, from its installed wheel, run against ours."""

import functools
import inspect

import pytest
import scipy.optimize
from scipy.optimize.tests import test_least_squares, test_minpack

import talweg.optimize

#: Tests that are known to fail, each with the reason. None is skipped: each must still fail.
COUNTS_STEPS = "It wants under 10 evaluations of x^2 + 5, on which SciPy's first step is exact."
EXPECTED_FAILURES = {
    "TestCurveFit.test_gh4555b": "It wants 7 digits of SciPy's covariance, of which 5 are right.",
    "TestDogbox.test_full_result": COUNTS_STEPS,
    "TestTRF.test_full_result": COUNTS_STEPS,
}


@pytest.fixture(autouse=True)
def with_our_functions(monkeypatch):
    monkeypatch.setattr(test_minpack, "curve_fit", talweg.optimize.curve_fit)
    monkeypatch.setattr(scipy.optimize, "curve_fit", talweg.optimize.curve_fit)
    monkeypatch.setattr(test_least_squares, "least_squares", talweg.optimize.least_squares)


def marked(name, test):
    if name not in EXPECTED_FAILURES:
        return test
    copy = functools.wraps(test)(lambda *arguments, **keywords: test(*arguments, **keywords))
    return pytest.mark.xfail(reason=EXPECTED_FAILURES[name], strict=True)(copy)


def adopt(name, item):
    if not inspect.isclass(item):
        return marked(name, item)
    tests = {key: getattr(item, key) for key in dir(item) if key.startswith("test")}
    return type(name, (item,), {key: marked(f"{name}.{key}", tests[key]) for key in tests})


THEIRS = {
    "TestCurveFit": test_minpack.TestCurveFit,
    **{k: v for k, v in vars(test_least_squares).items() if k.lower().startswith("test")},
}
globals().update({name: adopt(name, item) for name, item in THEIRS.items()})
