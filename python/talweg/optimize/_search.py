"""SciPy's `root_scalar` and `brute`."""

from __future__ import annotations

import warnings
from operator import itemgetter
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles, doubles
from talweg._minimize import as_tuple
from talweg._model import Function, signature
from talweg.optimize._common import OptimizeResult, mapper, with_arguments
from talweg.optimize._minimize import minimize

BRACKETING = {
    "bisect": "bisection",
    **dict.fromkeys(("brentq", "brenth", "ridder", "toms748"), "brent"),
}
#: Relative to the start, as in SciPy.
FIRST_SECANT_STEP = 1e-4
FLAGS = {"converged": "converged", "iteration_limit": "convergence error"}


class RootResults(OptimizeResult):
    """Has `root`, `iterations`, `function_calls`, `converged`, `flag` and `method`."""

    # Quicker than `__getattr__`, by a tenth of a whole solve.
    root = property(itemgetter("root"))


def chosen_method(method: str | None, bracket: Any, x0: Any, fprime: Any, fprime2: Any) -> str:
    if not method and type(bracket) in (list, tuple):
        return "brentq"
    if not method and bracket is None and x0 is None:
        raise ValueError(
            "Unable to select a solver as neither bracket nor starting point provided."
        )
    name = method.lower() if method else "brentq" if bracket is not None else "newton"
    if name not in (*BRACKETING, "newton", "secant", "halley"):
        raise ValueError(f"Unknown solver {name}")
    if name in BRACKETING and not isinstance(bracket, list | tuple | np.ndarray):
        raise ValueError(f"Bracket needed for {name}")
    if name not in BRACKETING and x0 is None:
        raise ValueError(f"x0 must not be None for {name}")
    if name == "halley" and not (fprime and fprime2):
        raise ValueError(f"{'fprime2' if fprime else 'fprime'} must be specified for {name}")
    return name


def stopping_rules(
    xtol: float | None, rtol: float | None, maxiter: int | None, options: dict[str, Any]
) -> tuple[float | None, int | None]:
    """`xtol` and `maxiter`. With no xtol a root has every digit, which meets any rtol."""
    rules = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter, **options}
    xtol = rules.pop("tol", rules.pop("xtol"))
    if unknown := rules.keys() - {"rtol", "maxiter"}:
        raise TypeError(f"the options {sorted(unknown)} cannot be honoured")
    if (xtol is not None and xtol <= 0) or (rules["rtol"] or 0) < 0:
        raise ValueError("xtol must be positive, and rtol must not be negative")
    return xtol, rules["maxiter"]


def from_a_start(
    f: Function, fprime: Any, x0: Any, x1: Any, xtol: float | None, maxiter: int | None
) -> tuple[tuple[Any, ...], str, str, str]:
    """What `_core.root_between` returns, and then the method, the evaluation and the reason."""
    start = x0 if type(x0) is float else doubles(x0, "x0").item()
    if x1 is not None and x1 == start:
        raise ValueError("x1 and x0 must be different")
    if not fprime:
        second = start + FIRST_SECANT_STEP * (abs(start) or 1) if x1 is None else x1
        found = _core.root_near(f, start, second, xtol, maxiter)
        if found and found[0] != "no_root":
            return found, "secant", "callback", "secants need no derivatives"
    derivatives = {"jacobian": lambda x: fprime(x[0])} if fprime else {}
    code = _core.Code(lambda x: f(x[0]), [start], derivatives, "")
    rules = {"method": "newton", "start": [start], "xtol": xtol, "max_iter": maxiter}
    result = _core.root(code, rules)
    found = result.status, result.message, float(result.x[0]), result.iterations, result.evaluations
    return found, result.method, code.evaluation, code.reason


def root_scalar(
    f: Function,
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: float | None = None,
    x1: float | None = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    options: dict[str, Any] | None = None,
) -> RootResults:
    """Find a root of `f(x, *args)`, as `scipy.optimize.root_scalar` does.

    `converged` means a true root: a pole or a jump in the bracket is not one. The result's `method`
    names the method that ran: "brent", "bisection", "secant" or "newton".
    """
    name = chosen_method(method, bracket, x0, fprime, fprime2)
    if options or xtol is not None or rtol is not None:
        xtol, maxiter = stopping_rules(xtol, rtol, maxiter, options or {})
    if type(args) is not tuple or args:
        args = as_tuple(args)
        f = with_arguments(f, args)
        fprime = with_arguments(fprime, args) if callable(fprime) else fprime
    if (fprime and not callable(fprime)) or (fprime2 and not callable(fprime2)):
        together = f
        f = lambda x: together(x)[0]  # noqa: E731
        fprime = fprime if callable(fprime) else lambda x: together(x)[1]
    if name in BRACKETING:
        method, evaluation, reason = BRACKETING[name], "callback", "a bracket needs no derivatives"
        found = _core.root_between(f, bracket[0], bracket[1], name == "bisect", xtol, maxiter)
    else:
        found, method, evaluation, reason = from_a_start(f, fprime, x0, x1, xtol, maxiter)
    status, message, root, iterations, calls = found
    return RootResults(
        converged=status == "converged",
        flag=FLAGS.get(status, message),
        function_calls=calls,
        iterations=iterations,
        root=root,
        method=method,
        evaluation=evaluation,
        reason=reason,
    )


def grid_values(function: Function, points: Doubles, workers: Any) -> Doubles:
    code = _core.Code(function, points[0], {}, "")
    if code.evaluation == "traced":
        call = _core.ObjectiveCall(code, {}, False, "")
        values: Doubles = call.values(points)
        best = points[np.argmin(np.nan_to_num(values, nan=np.inf))]
        if code.evaluation == "callback" or call.confirm(best):
            return values
    with mapper(workers) as parallel:
        return np.array(list((parallel or map)(function, points.copy())), float).ravel()


def finished(finish: Function, func: Function, x: Any, args: Any, disp: bool) -> tuple[Any, float]:
    takes = signature(finish)[0]
    keywords: dict[str, Any] = {"full_output": 1} if "full_output" in takes else {}
    if "disp" in takes:
        keywords["disp"] = disp
    elif "options" in takes:
        keywords["options"] = {"disp": disp}
    found = finish(func, x, args=args, **keywords)
    x, value, success = (
        (found["x"], found["fun"], found["success"])
        if isinstance(found, dict)
        else (found[0], found[1], found[-1] == 0)
    )
    if disp and not success:
        warnings.warn("The final optimization did not succeed.", RuntimeWarning, stacklevel=3)
    return x, value


def brute(
    func: Function,
    ranges: Any,
    args: Any = (),
    Ns: int = 20,
    full_output: bool | int = 0,
    finish: Function | None = minimize,
    disp: bool = False,
    workers: Any = 1,
) -> Any:
    """Minimize `func(x, *args)` over a grid, as `scipy.optimize.brute` does.

    Each range is a slice, or (lower, upper) for `Ns` points. `finish` refines the best point, and
    may leave the grid. Returns that point, and with `full_output` also its value, the grid, and the
    values on it. A point where the function is NaN is never the best.
    """
    if len(ranges) > 40:
        raise ValueError("Brute Force not possible with more than 40 variables.")
    slices = tuple(
        r if isinstance(r, slice) else slice(*r, *[complex(Ns)] * (len(r) < 3)) for r in ranges
    )
    grid = np.mgrid[slices]
    if grid.size == 0:
        raise ValueError("the grid has no points")
    args = tuple(args) if np.iterable(args) else (args,)
    points = np.ascontiguousarray(grid.reshape(len(slices), -1).T, float)
    values = grid_values(with_arguments(func, args), points, workers)
    best = np.nanargmin(values)
    x, value = points[best].copy() if len(slices) > 1 else points[best, 0], values[best]
    if callable(finish):
        x, value = finished(finish, func, x, args, disp)
    if not full_output:
        return x
    return x, value, grid if len(slices) > 1 else grid[0], values.reshape(grid.shape[1:])
