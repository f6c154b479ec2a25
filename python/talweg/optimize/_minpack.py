"""SciPy's `root`, and the two functions that it has from MINPACK: `fsolve` and `leastsq`."""

from __future__ import annotations

import functools
import warnings
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg._minimize import as_tuple, charged_code
from talweg._model import Function, quiet_trials
from talweg.optimize._common import (
    OptimizeResult,
    accuracy,
    deferred,
    result_with,
    split_pair,
    with_arguments,
)
from talweg.optimize._least_squares import (
    DIFFERENCES_TOLERANCE,
    ENDINGS,
    as_matrix,
    first_residuals,
    jacobian_at,
    jacobian_reader,
    solve,
    triangular_factors,
)

#: MINPACK's default, which here asks for no more than a verified answer.
MINPACK_TOLERANCE = 1.49012e-8
#: The methods that hand the function an array of the start's shape, and take a callback.
SHAPED_METHODS = (
    *("broyden1", "broyden2", "anderson", "linearmixing", "diagbroyden", "excitingmixing"),
    *("krylov", "df-sane"),
)
#: MINPACK's code for each ending, and for the rest: "not making good progress".
CODES, NO_PROGRESS = {"converged": 1, "iteration_limit": 2}, 5
#: The default limit on a callback's calls, for each unknown. SciPy's is a fifth of it.
CALLS_FOR_UNKNOWN = 1000
#: A Jacobian of this shape costs more to store than to compute, and a fit of a curve stores none.
TALL_ROWS, TALL_COLUMNS = 5000, 30


def by_rows(jacobian: Function | None, args: Any, by_columns: Any) -> Function | None:
    bound: Function | None = with_arguments(jacobian, args)
    return (lambda x: np.transpose(bound(x))) if bound and by_columns else bound


def require_shape(function: Function, start: Doubles, shape: tuple[int, ...], name: str) -> None:
    found = np.shape(function(start.copy()))
    if found != shape and np.prod(found) != np.prod(shape):
        raise TypeError(
            f"There is a mismatch between the input and output shape of the '{name}' argument. "
            f"Shape should be {shape} but it is {found}."
        )


def solve_equations(
    function: Function, start: Doubles, jacobian: Function | None, options: dict[str, Any]
) -> OptimizeResult:
    """`options` are the library's."""
    if jacobian is not None:
        require_shape(jacobian, start, (start.size, start.size), "fprime")
    code = charged_code(function, start, {"jacobian": jacobian} if jacobian else {}, options)
    options["start"] = start
    try:
        if code.evaluation == "traced":
            native = _core.root(code, options)
        else:
            options.setdefault("max_evaluations", CALLS_FOR_UNKNOWN * (start.size + 1))
            with quiet_trials():
                native = _core.root(code, options)
    except _core.InputError:
        require_shape(function, start, start.shape, "func")
        raise
    ending = native.status
    return result_with(
        message=native.message,
        success=ending == "converged",
        status=CODES.get(ending, NO_PROGRESS),
        fun=native.residuals,
        x=native.x,
        nit=native.iterations,
        nfev=code.calls,
        evaluation=code.evaluation,
        reason=code.reason,
    )


def root_options(start: Doubles, xtol: Any, maxfev: Any) -> dict[str, Any]:
    """SciPy's `xtol` is relative, and the library's is not."""
    options: dict[str, Any] = {"max_evaluations": int(maxfev)} if maxfev else {}
    if xtol and xtol > MINPACK_TOLERANCE:
        options["xtol"] = xtol * min(float(np.linalg.norm(start)) or 1, 1)
    return options


def fsolve(
    func: Function,
    x0: Any,
    args: Any = (),
    fprime: Function | None = None,
    full_output: bool | int = 0,
    col_deriv: bool | int = 0,
    xtol: float = MINPACK_TOLERANCE,
    maxfev: int = 0,
    band: Any = None,
    epsfcn: float | None = None,
    factor: float = 100,
    diag: Any = None,
) -> Any:
    """Solve `func(x, *args) == 0` from `x0`, as `scipy.optimize.fsolve` does.

    If it finds no true root it warns, or with `full_output` gives a code other than 1.
    """
    start, args = np.array(x0, float).ravel(), as_tuple(args)
    function, jacobian = with_arguments(func, args), by_rows(fprime, args, col_deriv)
    result = solve_equations(function, start, jacobian, root_options(start, xtol, maxfev))
    if not full_output:
        if not result["success"]:
            warnings.warn(result["message"], RuntimeWarning, stacklevel=2)
        return result["x"]
    x = result.x.copy()
    factors = functools.cache(lambda: np.linalg.qr(jacobian_at(function, x)))
    late = {
        "fjac": lambda: factors()[0].T,
        "r": lambda: factors()[1][np.triu_indices(x.size)],
        "qtf": lambda: factors()[0].T @ result.fun,
    }
    details = deferred(late, nfev=result.nfev, fvec=result.fun)
    return result.x, details, result.status, result.message


def least_squares_root(
    function: Function, start: Doubles, jacobian: Any, options: dict[str, Any]
) -> OptimizeResult:
    known = {name: options[name] for name in ("ftol", "xtol", "gtol") if name in options}
    x, covariance, details, message, status = leastsq(
        function, start, (), jacobian, True, maxfev=options.get("maxiter", 0), **known
    )
    result = result_with(message=message, success=status == 1, status=status, x=x, **details)
    result.update(fun=result.pop("fvec"), cov_x=covariance, method="lm")
    return result


def root(
    fun: Function,
    x0: Any,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: float | None = None,
    callback: Function | None = None,
    options: dict[str, Any] | None = None,
) -> OptimizeResult:
    """Solve `fun(x, *args) == 0` from `x0`, as `scipy.optimize.root` does.

    "lm" minimizes the sum of squares. Every other method runs Newton's, and its `success` means a
    true root. The result's `evaluation` and `reason` say whether `fun` was traced.
    """
    name, options, args = method.lower(), options or {}, as_tuple(args)
    if name not in ("hybr", "lm", *SHAPED_METHODS):
        raise ValueError(f"Unknown solver {method}")
    start = np.array(x0, float)
    shape, start = start.shape if name in SHAPED_METHODS else (-1,), start.ravel()
    function = with_arguments(fun, args)
    if jac and not callable(jac):
        (function, jac), args = split_pair(function), ()
    jacobian = by_rows(jac or None, args, options.get("col_deriv"))
    if name == "lm":
        return least_squares_root(function, start, jacobian, {"xtol": tol, **options})
    if len(shape) > 1:
        shaped, jacobian = function, None
        function = lambda x: np.ravel(shaped(x.reshape(shape)))  # noqa: E731
    chosen = root_options(start, options.get("xtol", tol), options.get("maxfev"))
    if name in SHAPED_METHODS:
        chosen["ftol"] = options.get("fatol")
        chosen["max_iter"] = options.get("maxiter", options.get("nit"))
    if callback is not None:
        chosen["callback"] = lambda step, x, *_: step == 0 or callback(x, function(x)) is not False
    result = solve_equations(function, start, jacobian, chosen)
    result["x"], result["method"] = result["x"].reshape(shape), name
    return result


def fitted_as_curve(function: Function, start: Doubles, rows: int, tolerance: Any) -> Any:
    """The residuals as a curve to be fitted to zeros, or None if they cannot be traced so."""
    zeros, names = np.zeros(rows), [f"p{k}" for k in range(start.size)]
    curve = _core.Curve(lambda _, *p: function(np.stack(p)), zeros, rows, names, None, None)
    options = {"start": start, "method": "lm", "tolerance": tolerance}
    return _core.FitCall(curve, zeros, options).run() if curve.evaluation == "traced" else None


def leastsq(
    func: Function,
    x0: Any,
    args: Any = (),
    Dfun: Function | None = None,
    full_output: bool | int = False,
    col_deriv: bool | int = False,
    ftol: float = MINPACK_TOLERANCE,
    xtol: float = MINPACK_TOLERANCE,
    gtol: float = 0.0,
    maxfev: int = 0,
    epsfcn: float | None = None,
    factor: float = 100,
    diag: Any = None,
) -> Any:
    """Minimize `sum(func(x, *args)**2)` from `x0`, as `scipy.optimize.leastsq` does.

    The code is 1 at a verified minimum, and otherwise 5. `cov_x` is None if the residuals do not
    determine every variable.
    """
    start, args = np.array(x0, float).ravel(), as_tuple(args)
    function, jacobian = with_arguments(func, args), by_rows(Dfun, args, col_deriv)
    residuals, coarseness = first_residuals(function, start, "trf")
    if residuals.size < start.size:
        raise TypeError(
            f"Improper input: func input vector length N={start.size} must not exceed "
            f"func output vector length M={residuals.size}"
        )
    shape = (residuals.size, start.size)
    tolerance = accuracy(each for each in (ftol, xtol, gtol) if each and each != MINPACK_TOLERANCE)
    tall = residuals.size >= TALL_ROWS and start.size <= TALL_COLUMNS
    if tall and not (jacobian or full_output or maxfev):
        fitted = fitted_as_curve(function, start, residuals.size, tolerance)
        if fitted and fitted.status == "converged":
            return fitted.x, 1
    options: dict[str, Any] = {"residuals": residuals, "tolerance": tolerance}
    options["coarseness"] = max(coarseness, epsfcn or 0)
    if jacobian is not None:
        require_shape(jacobian, start, shape, "Dfun")
        options["jacobian"] = jacobian_reader(jacobian, shape, "leastsq", False)
    elif tolerance is None:
        options["callback_tolerance"] = DIFFERENCES_TOLERANCE
    code = _core.Code(function, start, {}, "its own Jacobian was given" if jacobian else "")
    calls_in_step = 1 if jacobian or code.evaluation == "traced" else start.size + 1
    options["max_nfev"] = max(int(maxfev) // calls_in_step, 1) if maxfev else None
    ending, x, residuals, _, written, _, _, inverse, _ = solve(code, options)
    status, message = 1 if ending == "converged" else NO_PROGRESS, ENDINGS[ending][1]
    if not full_output:
        if status != 1:
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return x, status
    details = {"nfev": code.calls + 1, "fvec": residuals}
    if written is not None:
        details.update(triangular_factors(as_matrix(written, shape, False), residuals))
    return x, inverse if status == 1 else None, details, message, status
