"""SciPy's `least_squares`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles, doubles
from talweg._model import Function, quiet_trials
from talweg._untraced import accepts_require
from talweg.optimize._common import (
    OptimizeResult,
    accuracy,
    mapper,
    result_with,
    watcher,
    with_arguments,
)

EPSILON = float(np.finfo(float).eps)
DEFAULT_TOLERANCE = 1e-8
#: A step by differences costs many calls, so those stop at about the accuracy of SciPy's defaults.
DIFFERENCES_TOLERANCE = 1e-5
#: A larger `ftol` asks for a rough answer, and is applied as SciPy's rule, with no verdict.
LOOSEST_VERIFIED = 1e-4
#: Beyond this many entries, the Jacobian of a trace is returned as a sparse matrix.
LARGEST_DENSE_JACOBIAN = 50_000_000

#: The first and second derivatives of each loss by z, which the result's `grad` and `jac` hold.
LOSS_SLOPES: dict[str, Callable[[Doubles], tuple[Any, Any]]] = {
    "huber": lambda z: (np.maximum(z, 1) ** -0.5, -0.5 * (z > 1) * np.maximum(z, 1) ** -1.5),
    "soft_l1": lambda z: ((1 + z) ** -0.5, -0.5 * (1 + z) ** -1.5),
    "cauchy": lambda z: (1 / (1 + z), -1 / (1 + z) ** 2),
    "arctan": lambda z: (1 / (1 + z * z), -2 * z / (1 + z * z) ** 2),
}
ENDINGS = {
    "converged": (1, "Converged to a minimum."),
    "iteration_limit": (0, "The maximum number of function evaluations is exceeded."),
    "interrupted": (-2, "Stopped because `callback` function raised `StopIteration`."),
    "flat": (-1, "The residuals do not respond to the variables here, so this may be no minimum."),
    "stalled": (-1, "No step lowers the cost, yet this is not a minimum."),
    "not_finite": (-1, "The cost or the Jacobian is not finite at the start."),
}
LSMR_OPTIONS = {"regularize", "damp", "atol", "btol", "conlim", "maxiter", "show"}


def bounds_of(bounds: Any, size: int) -> tuple[Doubles, Doubles]:
    if hasattr(bounds, "lb"):
        bounds = [
            side[0] if side.size == 1 else side for side in np.atleast_1d(bounds.lb, bounds.ub)
        ]
    if len(bounds) != 2:
        raise ValueError("`bounds` must contain 2 elements.")
    lower, upper = (
        np.full(size, e, float) if np.ndim(e) == 0 else np.array(e, float) for e in bounds
    )
    if lower.shape != (size,) or upper.shape != (size,):
        raise ValueError("Inconsistent shapes between bounds and `x0`.")
    if not (lower < upper).all():
        raise ValueError("Each lower bound must be strictly less than each upper bound.")
    return lower, upper


def require_inside(start: Doubles, lower: Doubles, upper: Doubles) -> None:
    if not ((start >= lower) & (start <= upper)).all():
        raise ValueError("Initial guess is outside of provided bounds")


def check_choices(method: Any, jac: Any, loss: Any, tr_solver: Any, tr_options: Any) -> None:
    if method not in ("trf", "dogbox", "lm"):
        raise ValueError("`method` must be 'trf', 'dogbox' or 'lm'.")
    if not callable(jac) and jac not in ("2-point", "3-point", "cs"):
        raise ValueError("`jac` must be '2-point', '3-point', 'cs' or callable.")
    if not callable(loss) and loss != "linear" and loss not in LOSS_SLOPES:
        raise ValueError(f"`loss` must be one of {['linear', *LOSS_SLOPES]} or a callable.")
    if method == "lm" and loss != "linear":
        raise ValueError("method='lm' supports only 'linear' loss function.")
    if tr_solver not in (None, "exact", "lsmr"):
        raise ValueError("`tr_solver` must be None, 'exact' or 'lsmr'.")
    if unknown := set(tr_options or ()) - LSMR_OPTIONS:
        raise TypeError(f"`tr_options` has unexpected keys: {sorted(unknown)}")


def check_x_scale(x_scale: Any, size: int) -> None:
    if x_scale is None or (isinstance(x_scale, str) and x_scale == "jac"):
        return
    scale = np.asarray(x_scale)
    if scale.dtype.kind not in "iuf" or not (np.isfinite(scale) & (scale > 0)).all():
        raise ValueError("`x_scale` must be 'jac' or array_like with positive numbers.")
    if scale.shape not in ((), (size,)):
        raise ValueError("Inconsistent shapes between `x_scale` and `x0`.")


def tolerance_for(method: str, *tolerances: float | None) -> float | None:
    usable = [each is not None and each >= EPSILON for each in tolerances]
    if method == "lm" and not all(usable):
        raise ValueError(
            f"All tolerances must be higher than machine epsilon ({EPSILON:.2e}) for method 'lm'."
        )
    if not any(usable):
        raise ValueError(
            f"At least one of the tolerances must be higher than machine epsilon ({EPSILON:.2e})."
        )
    return accuracy(each for each in tolerances if each != DEFAULT_TOLERANCE)


def first_residuals(function: Function, start: Doubles, method: str) -> tuple[Doubles, float]:
    """The residuals at the start, and their rounding error if they are not doubles."""
    raw = np.atleast_1d(function(start.copy()))
    if raw.ndim != 1:
        raise ValueError(f"`fun` must return at most 1-d array_like. f0.shape: {raw.shape}")
    residuals = doubles(raw, "the residual vector").copy()
    if not residuals.size or not _core.all_finite(residuals):
        raise ValueError("Residuals are not finite in the initial point.")
    if method == "lm" and residuals.size < start.size:
        raise ValueError(
            "Method 'lm' doesn't work when the number of residuals is less than "
            "the number of variables."
        )
    return residuals, float(np.finfo(raw.dtype).eps) if raw.dtype.char in "ef" else 0


def jacobian_reader(
    jac: Function, shape: tuple[int, int], dense_only: str, scaled: bool
) -> Function:
    """The user's Jacobian, in one of the forms that the library reads."""

    def read(x: Doubles) -> Any:
        given: Any = jac(x)
        is_dense = not hasattr(given, "tocoo") and not hasattr(given, "rmatvec")
        if is_dense:
            given = np.atleast_2d(np.asarray(given))
        if given.shape != shape:
            raise ValueError(
                f"The return value of `jac` has wrong shape: "
                f"expected {shape}, actual {given.shape}."
            )
        if is_dense:
            return given.T
        if dense_only:
            raise ValueError(f"{dense_only} works only with dense Jacobian matrices.")
        if hasattr(given, "tocoo"):
            entries = given.tocoo()
            return entries.row, entries.col, entries.data
        if scaled:
            raise ValueError("x_scale='jac' can't be used when `jac` returns LinearOperator.")
        return lambda vector, transposed: (given.rmatvec if transposed else given.matvec)(vector)

    return read


def nonzero_places(sparsity: Any, shape: tuple[int, int], dense_only: str) -> tuple[Any, Any]:
    """Rows and columns, sorted by column."""
    if dense_only:
        raise ValueError(f"{dense_only} does not support `jac_sparsity`.")
    sparsity = sparsity if hasattr(sparsity, "tocoo") else np.atleast_2d(sparsity)
    if sparsity.shape != shape:
        raise ValueError("`jac_sparsity` has wrong shape.")
    rows, columns = sparsity.nonzero()
    columns, rows = np.divmod(np.unique(columns.astype(np.int64) * shape[0] + rows), shape[0])
    return rows, columns


def as_matrix(written: Any, shape: tuple[int, int], sparse: bool) -> Any:
    """The library's Jacobian as an ndarray, or as SciPy's sparse matrix."""
    if written is None:
        return np.broadcast_to(np.nan, shape)
    if isinstance(written, np.ndarray):
        entries: Any = written.reshape(shape[::-1]).T
        if not sparse:
            return entries
    else:
        entries = written[2], (written[0].astype(np.intp), written[1].astype(np.intp))
        if not sparse and math.prod(shape) <= LARGEST_DENSE_JACOBIAN:
            places = np.ravel_multi_index(entries[1], shape)
            return np.bincount(places, written[2], math.prod(shape)).reshape(shape)
    from scipy.sparse import csr_array

    return csr_array(entries, shape=shape)


def scaled_rows(jacobian: Any, factors: Doubles) -> Any:
    if isinstance(jacobian, np.ndarray):
        return jacobian * factors[:, None]
    if hasattr(jacobian, "tocoo"):
        return jacobian.multiply(factors[:, None]).tocsr()
    from scipy.sparse import diags
    from scipy.sparse.linalg import aslinearoperator

    return aslinearoperator(diags(factors)) @ jacobian


def add_derivatives(
    result: OptimizeResult, jacobian: Any, loss: Any, scale: float, lower: Doubles, upper: Doubles
) -> None:
    """As SciPy does, folds the loss's curvature into `jac`, so that JᵀJ estimates the Hessian."""
    weighted = result.fun
    result.jac = jacobian
    if loss != "linear":
        z = (result.fun / scale) ** 2
        slope, curvature = loss(z)[1:] if callable(loss) else LOSS_SLOPES[loss](z)
        weighted = slope * result.fun
        result.jac = scaled_rows(jacobian, np.sqrt(np.maximum(slope + 2 * curvature * z, EPSILON)))
    result.grad = jacobian.T @ weighted
    result.active_mask = (result.x >= upper).astype(int) - (result.x <= lower)
    free = result.active_mask * result.grad >= 0
    result.optimality = float(np.abs(result.grad).max(initial=0, where=free))


def progress_watcher(callback: Function | None, verbose: int) -> Function | None:
    if callback is None and verbose < 2:
        return None
    watch: Callable[..., bool] = watcher(callback) if callback else lambda _: True

    def on_step(x: Doubles, residuals: Doubles, cost: float, steps: int, calls: int) -> bool:
        if verbose == 2:
            print(f"Iteration {steps}: cost {cost / 2:.4e} after {calls} evaluations")
        return watch(result_with(x=x, fun=residuals, cost=cost / 2, nit=steps, nfev=calls))

    return on_step


def solve(code: Any, options: dict[str, Any]) -> Any:
    if code.evaluation == "traced":
        return _core.solve_system(code, options)
    with quiet_trials():
        return _core.solve_system(code, options)


@accepts_require
def least_squares(
    fun: Function,
    x0: Any,
    jac: Any = "2-point",
    bounds: Any = (-np.inf, np.inf),
    method: str = "trf",
    ftol: float | None = DEFAULT_TOLERANCE,
    xtol: float | None = DEFAULT_TOLERANCE,
    gtol: float | None = DEFAULT_TOLERANCE,
    x_scale: Any = None,
    loss: str | Function = "linear",
    f_scale: float = 1.0,
    diff_step: Any = None,
    tr_solver: str | None = None,
    tr_options: dict[str, Any] | None = None,
    jac_sparsity: Any = None,
    max_nfev: int | None = None,
    verbose: int = 0,
    args: Any = (),
    kwargs: dict[str, Any] | None = None,
    callback: Function | None = None,
    workers: Any = None,
) -> OptimizeResult:
    """Minimize `0.5 * sum(rho(fun(x)**2))` within bounds, as `scipy.optimize.least_squares` does.

    Every method runs one Levenberg-Marquardt, which scales the variables itself. Unless `jac` is a
    function, `fun` is traced if it can be, and then its Jacobian and its sparsity are exact. The
    result also has `method`, `evaluation`, `reason`, and `hess_inv`: the inverse of JᵀJ, or None.
    """
    check_choices(method, jac, loss, tr_solver, tr_options)
    if verbose not in (0, 1, 2):
        raise ValueError("`verbose` must be in [0, 1, 2].")
    if max_nfev is not None and max_nfev <= 0:
        raise ValueError("`max_nfev` must be None or positive integer.")
    if np.iscomplexobj(x0):
        raise ValueError("`x0` must be real.")
    if np.ndim(x0) > 1:
        raise ValueError("`x0` must have at most 1 dimension.")
    if not f_scale > 0:
        raise ValueError("`f_scale` must be positive.")
    start = np.array(x0, float, ndmin=1)
    lower, upper = bounds_of(bounds, start.size)
    if method == "lm" and (np.isfinite(lower).any() or np.isfinite(upper).any()):
        raise ValueError("Method 'lm' doesn't support bounds.")
    require_inside(start, lower, upper)
    check_x_scale(x_scale, start.size)
    tolerance = tolerance_for(method, ftol, xtol, gtol)
    if method == "lm" and callback is not None:
        warnings.warn(
            "Callback function specified, but not supported with `lm` method.", stacklevel=3
        )
        callback = None

    function = with_arguments(fun, args, kwargs)
    residuals, coarseness = first_residuals(function, start, method)
    shape = (residuals.size, start.size)
    dense_only = (
        "method='lm'" if method == "lm" else "tr_solver='exact'" if tr_solver == "exact" else ""
    )
    options: dict[str, Any] = {
        "lower": lower,
        "upper": upper,
        "residuals": residuals,
        "own_loss" if callable(loss) else "loss": None if loss == "linear" else loss,
        "loss_scale": f_scale,
        "tolerance": tolerance,
        "least_progress": ftol if (ftol or 0) > LOOSEST_VERIFIED else None,
        "max_nfev": max_nfev,
        "callback": progress_watcher(callback, verbose),
        "coarseness": coarseness,
    }
    if callable(jac):
        jac = with_arguments(jac, args, kwargs)
        options["jacobian"] = jacobian_reader(jac, shape, dense_only, isinstance(x_scale, str))
    else:
        options["central"] = jac != "2-point"
        options["callback_tolerance"] = DIFFERENCES_TOLERANCE if tolerance is None else tolerance
        if diff_step is not None:
            options["steps"] = np.broadcast_to(np.abs(diff_step), start.shape)
        if x_scale is not None and not isinstance(x_scale, str):
            options["sizes"] = np.broadcast_to(x_scale, start.shape)
        if jac_sparsity is not None:
            options["sparsity"] = nonzero_places(jac_sparsity, shape, dense_only)
    code = _core.Code(function, start, {}, "its own Jacobian was given" if callable(jac) else "")
    with mapper(workers if code.evaluation == "callback" else None) as parallel:
        if parallel:
            options["evaluate_many"] = lambda x: list(parallel(function, x.reshape(-1, start.size)))
        ending, x, residuals, cost, written, nfev, njev, inverse, undetermined = solve(
            code, options
        )

    status, message = ENDINGS[ending]
    if undetermined and status > 0:
        message += " Some variables are undetermined: they can move without changing the residuals."
    result = result_with(
        message=message, success=status > 0, status=status, fun=residuals, x=x, cost=cost / 2
    )
    sparse = isinstance(written, tuple) if callable(jac) else hasattr(jac_sparsity, "tocoo")
    jacobian = jac(x) if written is None and callable(jac) else as_matrix(written, shape, sparse)
    add_derivatives(result, jacobian, loss, f_scale, lower, upper)
    result.update(nfev=nfev, njev=None if method == "lm" and not callable(jac) else njev)
    result.update(hess_inv=inverse, method="lm", evaluation=code.evaluation, reason=code.reason)
    result.update(undetermined=undetermined)
    if verbose:
        print(
            f"{message}\nFunction evaluations {nfev}, final cost {result.cost:.4e}, "
            f"first-order optimality {result.optimality:.2e}."
        )
    return result


def jacobian_at(function: Function, x: Doubles) -> Any:
    return least_squares(function, x, max_nfev=1).jac


def triangular_factors(jacobian: Doubles, residuals: Doubles) -> dict[str, Any]:
    """The QR factors of a Jacobian, as MINPACK reports them."""
    orthogonal, triangle = np.linalg.qr(jacobian)
    padded = np.pad(triangle, ((0, residuals.size - len(triangle)), (0, 0))).T
    return {"fjac": padded, "ipvt": np.arange(len(padded)), "qtf": orthogonal.T @ residuals}
