"""SciPy's `root_scalar` and `brute`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg._model import Function, signature
from talweg.optimize._common import OptimizeResult, mapper, with_arguments
from talweg.optimize._minimize import minimize

BRACKETING = {
    "bisect": "bisection",
    **dict.fromkeys(("brentq", "brenth", "ridder", "toms748"), "brent"),
}


class RootResults(OptimizeResult):
    """Has `root`, `iterations`, `function_calls`, `converged`, `flag` and `method`."""


def chosen_method(method: str | None, bracket: Any, x0: Any, fprime: Any, fprime2: Any) -> str:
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
    names the method that ran: "brent", "bisection" or "newton".
    """
    args = args if isinstance(args, tuple) else (args,)
    name = chosen_method(method, bracket, x0, fprime, fprime2)
    rules = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter, **(options or {})}
    xtol = rules.pop("tol", rules.pop("xtol"))
    if unknown := rules.keys() - {"rtol", "maxiter"}:
        raise TypeError(f"the options {sorted(unknown)} cannot be honoured")
    if (xtol is not None and xtol <= 0) or (rules["rtol"] or 0) < 0:
        raise ValueError("xtol must be positive, and rtol must not be negative")
    together = any(each and not callable(each) for each in (fprime, fprime2))

    def value(x: Any) -> Any:
        return f(x[0], *args)[0] if together else f(x[0], *args)

    # With no xtol the root is found to the last digit, which meets any rtol.
    chosen: dict[str, Any] = {"xtol": xtol, "max_iter": rules["maxiter"]}
    derivatives: dict[str, Function] = {}
    if name in BRACKETING:
        ends = np.sort(np.array(bracket[:2], float))
        signs = [np.sign(value(ends[k:])) for k in (0, 1)]
        if signs[0] * signs[1] > 0:
            raise ValueError("f(a) and f(b) must have different signs")
        chosen.update(method=BRACKETING[name], box=ends)
        code = _core.Code(value, ends[:1], {}, "a bracket needs no derivatives")
    else:
        if x1 is not None and x1 == x0:
            raise ValueError("x1 and x0 must be different")
        if together or fprime:
            derivatives["jacobian"] = lambda x: (
                fprime(x[0], *args) if callable(fprime) else f(x[0], *args)[1]
            )
        chosen.update(method="newton", start=[x0])
        code = _core.Code(value, [x0], derivatives, "")
    native = _core.root(code, chosen)
    flags = {"converged": "converged", "iteration_limit": "convergence error"}
    return RootResults(
        converged=native.status == "converged",
        flag=flags.get(native.status, native.message),
        function_calls=native.evaluations,
        iterations=native.iterations,
        root=float(native.x[0]),
        method=native.method,
        evaluation=code.evaluation,
        reason=code.reason,
    )


def grid_values(function: Function, points: Doubles, workers: Any) -> Doubles:
    code = _core.Code(function, points[0], {}, "")
    if code.evaluation == "traced":
        call = _core.ObjectiveCall(code, {}, False, "")
        values: Doubles = call.problem().values(points)
        if code.evaluation == "callback" or call.confirm(
            points[np.argmin(np.nan_to_num(values, nan=np.inf))]
        ):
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
