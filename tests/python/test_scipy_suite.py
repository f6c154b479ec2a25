"""SciPy's own tests of the solvers that are Talweg's, from its installed wheel, run against ours.

Every test of these modules that names one of `SOLVERS` is taken.
"""

import functools
import inspect
import re

import pytest
import scipy.optimize
from scipy.optimize import _zeros_py
from scipy.optimize.tests import (
    test__basinhopping,
    test__differential_evolution,
    test__dual_annealing,
    test__root,
    test_least_squares,
    test_lsq_linear,
    test_minpack,
    test_nnls,
    test_optimize,
    test_regression,
    test_slsqp,
    test_zeros,
)
from scipy_failures import EXPECTED_FAILURES

import talweg.optimize

MODULES = (
    *(test_minpack, test_least_squares, test_lsq_linear, test_nnls, test__root, test_zeros),
    *(test_optimize, test_slsqp, test_regression),
    *(test__basinhopping, test__differential_evolution, test__dual_annealing),
)
#: The tests of the other three are nearly all about the workings of SciPy's own methods.
SOLVERS = sorted(set(talweg.optimize.NATIVE) - {"minimize", "root_scalar", "brute"})
OURS = {getattr(scipy.optimize, name): getattr(talweg.optimize, name) for name in SOLVERS}
NAMED = re.compile(rf"(?<!method=['\"])\b(?:{'|'.join(set(SOLVERS) - {'root'})})\b|\broot\(")


@pytest.fixture(autouse=True)
def with_our_functions(monkeypatch):
    for module in (scipy.optimize, _zeros_py, *MODULES):
        for name in SOLVERS:
            if (theirs := vars(module).get(name)) in OURS:
                monkeypatch.setattr(module, name, OURS[theirs])


def with_our_cases(mark):
    """The mark, with the cases that are other solvers left out and ours put in."""
    if mark.name != "parametrize" or not any(map(inspect.isfunction, mark.args[1])):
        return mark
    cases = [OURS[each] for each in mark.args[1] if inspect.isfunction(each) and each in OURS]
    return pytest.mark.parametrize(mark.args[0], cases).mark if cases else mark


def adopted(test, always):
    """A copy of the test, or None if it is not about our solvers."""
    own = getattr(test, "pytestmark", [])
    marks = [
        with_our_cases(mark)
        for mark in own
        if mark.name in ("parametrize", "xfail", "filterwarnings")
    ]
    source = re.sub(r"#.*", "", inspect.getsource(test))
    takes_solver = "root_scalar(" not in source and any(mark not in own for mark in marks)
    if not (always or takes_solver or NAMED.search(source)):
        return None
    copy = functools.wraps(test)(lambda *arguments, **keywords: test(*arguments, **keywords))
    copy.pytestmark = marks
    return copy


@pytest.fixture(autouse=True)
def known_failures(request):
    """None is skipped: each must still fail."""
    name = request.node.nodeid.split("::", 1)[1].replace("::", ".")
    for reason, pattern in EXPECTED_FAILURES.items():
        if re.match(pattern, name):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


def adopt(module, name, item):
    always = module is test_least_squares or item is test_minpack.TestCurveFit
    if not inspect.isclass(item):
        return adopted(item, always)
    tests = {key: getattr(item, key) for key in dir(item) if key.startswith("test")}
    return type(name, (item,), {key: adopted(tests[key], always) for key in tests})


for module in MODULES:
    for name, item in vars(module).copy().items():
        if name.lower().startswith("test") and callable(item):
            suffix = "_linear" if module is test_lsq_linear else ""
            globals()[name + suffix] = adopt(module, name, item)
