"""SciPy's `minimize_scalar` and `fminbound`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._minimize import as_tuple
from talweg._model import Function
from talweg.optimize._common import OptimizeResult, result_with, warn, with_arguments

STATUS = {"converged": 0, "iteration_limit": 1}
MAXITER = 500


def ends_of(bounds: Any) -> list[float]:
    if len(bounds) != 2:
        raise ValueError("bounds must have two elements.")
    ends = [e if type(e) in (int, float) or np.size(e) != 1 else np.ravel(e)[0] for e in bounds]
    if not all(isinstance(end, int | float | np.number) and math.isfinite(end) for end in ends):
        raise ValueError("Optimization bounds must be finite scalars.")
    if ends[0] > ends[1]:
        raise ValueError("The lower bound exceeds the upper bound.")
    return ends


def checked_bracket(function: Function, bracket: Any) -> list[float]:
    points = [float(each) for each in ((0, 1) if bracket is None else bracket)]
    if len(points) not in (2, 3) or len(set(points)) == 1 or not math.isfinite(sum(points)):
        raise ValueError("Bracketing interval must be 2 or 3 distinct finite numbers.")
    if len(points) == 3:
        a, b, c = points
        demand = "Bracketing values (xa, xb, xc) do not fulfill this requirement: "
        if not min(a, c) < b < max(a, c):
            raise ValueError(demand + "(xa < xb) and (xb < xc)")
        if not function(b) < min(function(a), function(c)):
            raise ValueError(demand + "(f(xb) < f(xa)) and (f(xb) < f(xc))")
    return points


def minimize_scalar(
    fun: Function,
    bracket: Any = None,
    bounds: Any = None,
    args: Any = (),
    method: str | Function | None = None,
    tol: float | None = None,
    options: dict[str, Any] | None = None,
) -> OptimizeResult:
    """Minimize `fun(x, *args)` over one number, as `scipy.optimize.minimize_scalar` does.

    Every method runs Brent's. `success` means that the values are higher on both sides, or that the
    answer lies against a bound: a plateau or an endless fall is a failure.
    """
    options = dict(options or ())
    if callable(method):
        options.update({} if tol is None else {"tol": tol})
        return method(fun, args=as_tuple(args), bracket=bracket, bounds=bounds, **options)  # type: ignore[no-any-return]
    name = method.lower() if method else "brent" if bounds is None else "bounded"
    if name not in ("brent", "golden", "bounded"):
        raise ValueError(f"Unknown solver {method}")
    if name != "bounded" and bounds is not None:
        raise ValueError(f"Use of `bounds` is incompatible with 'method={method}'.")
    if name == "bounded" and bounds is None:
        raise ValueError("The `bounds` parameter is mandatory for method `bounded`.")
    function = with_arguments(fun, as_tuple(args))
    bounded = bounds is not None
    points = ends_of(bounds) if bounded else checked_bracket(function, bracket)
    tolerance = options.pop("xatol" if bounded else "xtol", tol)
    if tolerance is not None and tolerance < 0:
        raise ValueError(f"tolerance should be >= 0, got {tolerance!r}")
    maxiter, disp = options.pop("maxiter", MAXITER), options.pop("disp", 0)
    if options:
        warn(f"Unknown solver options: {', '.join(options)}", stacklevel=2)
    ending, message, x, value, nit, nfev, last = _core.minimize_scalar(
        function, points, bounded, tolerance, int(maxiter)
    )
    if ending == "iteration_limit":
        message = "Maximum number of iterations exceeded"
    if disp and ending != "converged":
        warn(message, stacklevel=2)
    elif disp > 1:
        print(f"{message} It took {nfev} evaluations.")
    # As in SciPy, they take the shape of what the function returns.
    shape = getattr(last, "shape", ())
    return result_with(
        message=message,
        success=ending == "converged",
        status=STATUS.get(ending, 2),
        fun=np.full(shape, value) if shape else np.float64(value),
        x=np.full(shape, x) if shape else np.float64(x),
        nit=nit,
        nfev=nfev,
    )


def fminbound(
    func: Function,
    x1: Any,
    x2: Any,
    args: Any = (),
    xtol: float | None = None,
    maxfun: int = MAXITER,
    full_output: bool | int = 0,
    disp: int = 1,
) -> Any:
    """The minimum of `func(x, *args)` between x1 and x2, as `scipy.optimize.fminbound` finds it."""
    options = {"xatol": xtol, "maxiter": max(maxfun - 1, 0), "disp": disp}
    result = minimize_scalar(func, None, (x1, x2), tuple(args), options=options)
    return (result.x, result.fun, result.status, result.nfev) if full_output else result["x"]
