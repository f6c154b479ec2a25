"""SciPy's `curve_fit`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._data import Column, Doubles, doubles, is_dated
from talweg._fit import run
from talweg._labels import is_labelled
from talweg._model import Function, signature
from talweg._untraced import accepts_require
from talweg.optimize._common import accuracy, warn
from talweg.optimize._least_squares import (
    DIFFERENCES_TOLERANCE,
    LOSS_SLOPES,
    bounds_of,
    check_x_scale,
    least_squares,
    require_inside,
    triangular_factors,
)

UNBOUNDED = (-math.inf, math.inf)
SCIPY_DEFAULT_STEPS = 100
TOLERANCES = ("ftol", "xtol", "gtol")
#: The keywords that a fit to rows of data takes. Any other needs `least_squares`.
FIT_KEYWORDS = {*TOLERANCES, "max_nfev", "loss", "f_scale", "x_scale"}


class Problem(NamedTuple):
    """The arguments, once checked."""

    function: Function
    jacobian: Any
    x: Any
    y: Doubles
    sigma: Doubles | None
    absolute: bool
    names: Sequence[str]
    start: Doubles | None
    bounds: tuple[Doubles, Doubles] | None


#: The parameters; their covariance, or None if the data do not determine them all; the result that
#: they came from; and what says how the function was evaluated.
Found = tuple[Doubles, Doubles | None, Any, Any]


def parameter_names(function: Function, start: Doubles | None) -> Sequence[str]:
    names = signature(function)[0][1:]
    if start is None and not names:
        raise ValueError("Unable to determine number of fit parameters.")
    count = len(names) if start is None else start.size
    return names[:count] if count <= len(names) else [f"p{k}" for k in range(count)]


def finite(array: Doubles) -> Doubles:
    if not _core.all_finite(array):
        raise ValueError("array must not contain infs or NaNs")
    return array


def kept_rows(x: Any, y: Doubles, sigma: Any, drop: Any) -> tuple[Any, Doubles, Any]:
    keep = ~drop
    if np.shape(sigma) == keep.shape:
        sigma = np.asarray(sigma)[keep]
    elif np.ndim(sigma) == 2:
        sigma = np.asarray(sigma)[np.ix_(keep, keep)]
    column = is_labelled(x) and x.ndim == 1
    return x[keep] if column else np.ascontiguousarray(np.asarray(x)[..., keep]), y[keep], sigma


def any_in_row(marks: Any, y: Doubles) -> Any:
    return marks.any(axis=tuple(range(marks.ndim - y.ndim)))


def clean_data(
    x: Any, y: Any, sigma: Any, check_finite: bool | None, nan_policy: str | None
) -> tuple[Any, Doubles, Any]:
    if nan_policy is None and _core.holds_finite_doubles(x) and _core.holds_finite_doubles(y):
        return x, y, sigma
    masked = hasattr(x, "_mask") or hasattr(y, "_mask")
    masks = [np.ma.getmask(each) for each in (x, y)] if masked else ()
    y = doubles(y, "ydata")
    # SciPy converts only these, and counts an array of dates in its own unit.
    if isinstance(x, np.ndarray | list | tuple):
        x = x.astype(float) if isinstance(x, np.ndarray) and is_dated(x) else doubles(x, "xdata")
    elif is_labelled(x) and getattr(x, "dtype", None) in (np.float32, np.float16):
        x = x.astype(float)  # Rounding would otherwise hide small steps of the parameters.
    if masks:
        x, y, sigma = kept_rows(
            x, y, sigma, any_in_row(masks[0], y) | np.broadcast_to(masks[1], y.shape)
        )
    if check_finite or (check_finite is None and nan_policy is None):
        x, y = finite(x) if isinstance(x, np.ndarray) else x, finite(y)
    elif nan_policy == "propagate":
        raise ValueError("`nan_policy='propagate'` is not supported by this function.")
    elif nan_policy not in (None, "raise", "omit"):
        raise ValueError("nan_policy must be one of {None, 'raise', 'omit'}")
    elif nan_policy is None:
        by_rows = isinstance(x, np.ndarray) and x.shape[x.ndim - y.ndim :] == y.shape
        if by_rows and not _core.all_finite(y):
            x, y, sigma = kept_rows(x, y, sigma, ~np.isfinite(y))
    elif (missing := any_in_row(np.isnan(np.asarray(x, float)), y) | np.isnan(y)).any():
        if nan_policy == "raise":
            raise ValueError("The input contains nan values")
        x, y, sigma = kept_rows(x, y, sigma, missing)
    if y.size == 0:
        raise ValueError("`ydata` must not be empty!")
    return x, y, sigma


def errors_of(sigma: Any, y: Doubles) -> Doubles:
    """A standard deviation for each row, or a covariance matrix."""
    errors = doubles(sigma, "sigma")
    if errors.size == 1 or errors.shape in (y.shape, (y.size,)):
        if not (np.abs(errors) > 0).all():
            raise ValueError("`sigma` must not hold zeros or NaNs.")
        return np.full(y.size, np.abs(errors.ravel()))
    if errors.shape != (y.size, y.size):
        raise ValueError("`sigma` has incorrect shape.")
    return errors


def translated(keywords: dict[str, Any], method: str, jac: Any) -> tuple[dict[str, Any], Any]:
    """The keywords that SciPy passes to `leastsq` or `least_squares`, as those of the latter."""
    if "args" in keywords:
        raise ValueError("'args' is not a supported keyword argument.")
    keywords.setdefault("max_nfev", keywords.pop("maxfev", None) or None)
    if method == "lm":
        keywords.pop("factor", None)
        if (scales := keywords.pop("diag", None)) is not None:
            keywords["x_scale"] = 1 / np.asarray(scales)
        if noise := keywords.pop("epsfcn", None):
            keywords["diff_step"] = math.sqrt(noise)
        if keywords.pop("col_deriv", False) and callable(jac):
            return keywords, lambda *arguments: np.transpose(jac(*arguments))
    return keywords, jac


def fit_options(problem: Problem, keywords: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if problem.bounds:
        options["bounds"] = dict(zip(problem.names, zip(*problem.bounds, strict=True), strict=True))
    if problem.absolute:
        options["sigma"] = np.ones(problem.y.size) if problem.sigma is None else problem.sigma
    elif problem.sigma is not None:
        options["weights"] = problem.sigma**-2
    if keywords:
        check_x_scale(keywords.get("x_scale"), len(problem.names))
        if (tolerance := accuracy(keywords.get(name) or None for name in TOLERANCES)) is not None:
            options["tolerance"] = tolerance
        if keywords.get("loss", "linear") != "linear":
            options.update(loss=keywords["loss"], loss_scale=keywords.get("f_scale", 1.0))
    return options


def numbers_in(x: Any) -> Column | None:
    """Those of an array of pandas or xarray, which the function is given as it is."""
    if getattr(getattr(x, "dtype", None), "kind", "O") not in "iuf":
        return None
    try:
        return Column("x", doubles(x)) if hasattr(x, "to_numpy") else None
    except ValueError:
        return None


def fit_rows(problem: Problem, keywords: dict[str, Any]) -> Found:
    x = problem.x
    axis = None if type(x) is np.ndarray else numbers_in(x)
    curve = _core.Curve(problem.function, x, problem.y.size, problem.names, problem.jacobian, axis)
    by_differences = problem.jacobian is None and curve.evaluation == "callback"
    options: dict[str, Any] = {"start": problem.start}
    if by_differences:
        options["tolerance"] = DIFFERENCES_TOLERANCE
    if keywords or problem.bounds or problem.absolute or problem.sigma is not None:
        options.update(fit_options(problem, keywords))
    steps = None
    if limit := keywords.get("max_nfev"):
        # A limit below SciPy's default is meant to cut the work, and one above it to allow more.
        calls_in_step = len(problem.names) + 1
        steps = (int(limit) - 1) // (calls_in_step if by_differences else 1)
        if limit < SCIPY_DEFAULT_STEPS * calls_in_step:
            options["max_iter"], steps = steps, None
    call = _core.FitCall(curve, problem.y, options)
    result = run(call) if by_differences or problem.jacobian else call.run()
    if steps and result.status == "iteration_limit":
        result = run(
            _core.FitCall(curve, problem.y, {**options, "start": result.x, "max_iter": steps})
        )
    if result.status != "converged":
        raise RuntimeError(f"Optimal parameters not found: {result.message}")
    covariance = result.covariance
    if _core.all_finite(covariance):
        return result.x, covariance, result, curve
    undetermined = any(code == "undetermined" for code, *_ in result.warnings)
    if undetermined or not np.isfinite(covariance).any():
        return result.x, None, result, curve
    # Only the entries of a vast or tiny amplitude are out of range.
    return result.x, np.where(np.isnan(covariance), np.inf, covariance), result, curve


def whitened(problem: Problem) -> tuple[Function, Any]:
    """The residuals in units of their errors, and their Jacobian, as functions of parameters."""
    sigma, y = problem.sigma, problem.y.ravel()
    try:
        inverse = (
            None if sigma is None or sigma.ndim == 1 else np.linalg.inv(np.linalg.cholesky(sigma))
        )
    except np.linalg.LinAlgError as error:
        raise ValueError("`sigma` must be positive definite.") from error

    def whiten(rows: Any) -> Any:
        if sigma is None:
            return rows
        if inverse is None:
            return (rows.T / sigma).T
        return inverse @ rows

    def residuals(p: Any) -> Any:
        return whiten(np.ravel(problem.function(problem.x, *p)) - y)

    if not callable(problem.jacobian):
        return residuals, problem.jacobian or "2-point"
    return residuals, lambda p: whiten(np.asarray(problem.jacobian(problem.x, *p)))


def default_start(problem: Problem) -> Doubles:
    """SciPy's: 1, or the middle of the bounds, or 1 inside the only bound."""
    lower, upper = problem.bounds or bounds_of(UNBOUNDED, len(problem.names))
    start = np.where(np.isfinite(lower), lower + 1, np.where(np.isfinite(upper), upper - 1, 1.0))
    both = np.isfinite(lower) & np.isfinite(upper)
    start[both] = (lower[both] + upper[both]) / 2
    return start


def fit_residuals(problem: Problem, keywords: dict[str, Any]) -> Found:
    residuals, jacobian = whitened(problem)
    start = default_start(problem) if problem.start is None else problem.start
    result = least_squares(residuals, start, jacobian, problem.bounds or UNBOUNDED, **keywords)
    if not result.success:
        raise RuntimeError(f"Optimal parameters not found: {result.message}")
    covariance, freedom = result.hess_inv, result.fun.size - start.size
    if covariance is not None and not problem.absolute:
        covariance = covariance * (2 * result.cost / freedom) if freedom > 0 else None
    return result.x, covariance, result, result


def details(problem: Problem, found: Found, method: str) -> tuple[dict[str, Any], str, int]:
    """What `full_output` adds."""
    x, _, source, model = found
    residuals, jacobian = whitened(problem)
    at = least_squares(residuals, x, jacobian, problem.bounds or UNBOUNDED, max_nfev=1)
    if isinstance(source, dict):
        calls, message = source["nfev"], source["message"]
    else:
        calls = source.evaluations
        message = " ".join([source.message, *(each[2] for each in source.warnings)])
    info = {"nfev": calls, "fvec": at.fun}
    if method == "lm":
        info.update(triangular_factors(at.jac, at.fun))
    info.update(method="lm", evaluation=model.evaluation, reason=model.reason)
    return info, message, 1


@accepts_require
def curve_fit(
    f: Function,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = UNBOUNDED,
    method: str | None = None,
    jac: Any = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **kwargs: Any,
) -> Any:
    """Fit `f(xdata, *parameters)` to `ydata`, as `scipy.optimize.curve_fit` does.

    Returns the parameters and their covariance, and with `full_output` also a dict, a message and
    a code. The dict's `evaluation` and `reason` say whether `f` was traced. With no `p0`, the start
    is found from the data. A fit that does not reach a verified minimum raises RuntimeError.
    """
    start = None if p0 is None else doubles(p0, "p0").ravel()
    names = parameter_names(f, start)
    limits = None if bounds is UNBOUNDED else bounds_of(bounds, len(names))
    if limits and not np.isfinite(limits).any():
        limits = None
    method = method or ("trf" if limits else "lm")
    if method not in ("lm", "trf", "dogbox"):
        raise ValueError("`method` must be 'trf', 'dogbox' or 'lm'.")
    if limits and method == "lm":
        raise ValueError(
            "Method 'lm' only works for unconstrained problems. Use 'trf' or 'dogbox' instead."
        )
    if limits and start is not None:
        require_inside(start, *limits)
    x, y, sigma = clean_data(xdata, ydata, sigma, check_finite, nan_policy)
    sigma = None if sigma is None else errors_of(sigma, y)
    if method == "lm" and 1 < y.size < len(names):
        raise TypeError(
            f"The number of func parameters={len(names)} must not exceed "
            f"the number of data points={y.size}"
        )
    if kwargs:
        kwargs, jac = translated(kwargs, method, jac)

    problem = Problem(f, jac, x, y, sigma, absolute_sigma, names, start, limits)
    by_rows = len(names) <= y.size > 1 and (sigma is None or sigma.ndim == 1)
    if by_rows and kwargs:
        known_loss = kwargs.get("loss", "linear") in ("linear", *LOSS_SLOPES)
        # Only `x_scale` tells differences the size of a parameter that starts at zero.
        sized = start is None or start.all() or np.ndim(kwargs.get("x_scale", 1)) == 0
        by_rows = kwargs.keys() <= FIT_KEYWORDS and known_loss and sized
    solve = fit_rows if by_rows and not isinstance(jac, str) else fit_residuals
    found = solve(problem, kwargs)
    covariance = found[1]
    if covariance is None:
        warn("Covariance of the parameters could not be estimated", stacklevel=3)
        covariance = np.full((len(names), len(names)), np.inf)
    more = details(problem, found, method) if full_output else ()
    return found[0], covariance, *more
