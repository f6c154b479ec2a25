"""SciPy's `nnls` and `lsq_linear`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg.optimize._common import OptimizeResult, result_with
from talweg.optimize._least_squares import add_derivatives, bounds_of, least_squares

#: The default limit. An active-set method seldom needs over two steps for each variable.
STEPS_FOR_VARIABLE = 30
MESSAGES = {
    0: "The maximum number of iterations is exceeded.",
    1: "No variable can move so as to lower the cost.",
    3: "The unconstrained solution is optimal.",
}


def dense_solution(
    matrix: Doubles, target: Doubles, lower: Doubles, upper: Doubles, limit: int | None
) -> tuple[Doubles, float, int, bool]:
    """x, the norm of the residuals, the steps taken, and whether it converged."""
    if not (_core.all_finite(matrix) and _core.all_finite(target)):
        raise ValueError("array must not contain infs or NaNs")
    steps = limit or STEPS_FOR_VARIABLE * lower.size
    return _core.bounded_squares(matrix.T, target, lower, upper, steps)  # type: ignore[no-any-return]


def nnls(A: Any, b: Any, *, maxiter: int | None = None, atol: Any = None) -> tuple[Doubles, float]:
    """The x >= 0 with the least `norm(A @ x - b)`, and that norm, as in `scipy.optimize.nnls`."""
    if atol is not None:
        warnings.warn("The argument {'atol'} has no effect.", DeprecationWarning, stacklevel=2)
    matrix, target = np.asarray(A, float), np.asarray(b, float)
    if matrix.ndim != 2:
        raise ValueError(f"Expected a 2D array, but the shape of A is {matrix.shape}")
    if target.ndim == 0 or target.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"Expected a 1D array,(or 2D with one column), but the, shape of b is {target.shape}"
        )
    rows, size = matrix.shape
    if rows != len(target):
        raise ValueError(
            f"Incompatible dimensions. The first dimension of A is {rows}, "
            f"while the shape of b is {(len(target),)}"
        )
    x, residual, _, converged = dense_solution(
        matrix, target, np.zeros(size), np.full(size, np.inf), maxiter
    )
    if not converged:
        raise RuntimeError("Maximum number of iterations reached.")
    return x, residual


def sparse_solution(
    matrix: Any, target: Doubles, start: Doubles, bounds: Any, limit: int | None
) -> tuple[Doubles, int, bool]:
    """x, the steps taken, and whether it converged."""
    residuals, inside = lambda x: matrix @ x - target, np.clip(start, *bounds)
    found = least_squares(residuals, inside, lambda _: matrix, bounds, xtol=1e-12, max_nfev=limit)
    return found.x, found.nfev, found.success


def check_linear_options(
    method: str, solver: Any, tol: Any, max_iter: Any, lsmr_maxiter: Any
) -> None:
    if method not in ("trf", "bvls"):
        raise ValueError("`method` must be 'trf' or 'bvls'")
    if solver not in (None, "exact", "lsmr"):
        raise ValueError("`solver` must be None, 'exact' or 'lsmr'.")
    if not (tol in ("auto", None) or (isinstance(tol, float) and tol > 0)):
        raise ValueError("`lsmr_tol` must be None, 'auto', or positive float.")
    for name, limit in {"max_iter": max_iter, "lsmr_maxiter": lsmr_maxiter}.items():
        if limit is not None and limit < 1:
            raise ValueError(f"`{name}` must be None or positive integer.")


def lsq_linear(
    A: Any,
    b: Any,
    bounds: Any = (-np.inf, np.inf),
    method: str = "trf",
    tol: float = 1e-10,
    lsq_solver: str | None = None,
    lsmr_tol: Any = None,
    max_iter: int | None = None,
    verbose: int = 0,
    *,
    lsmr_maxiter: int | None = None,
) -> OptimizeResult:
    """Minimize `norm(A @ x - b)` within bounds, as `scipy.optimize.lsq_linear` does.

    A dense matrix goes to an active-set method, and a sparse one or an operator to `least_squares`.
    """
    check_linear_options(method, lsq_solver, lsmr_tol, max_iter, lsmr_maxiter)
    is_dense = not hasattr(A, "tocoo") and not hasattr(A, "rmatvec")
    matrix = np.atleast_2d(np.asarray(A, float)) if is_dense else A
    target = np.atleast_1d(np.asarray(b, float))
    if matrix.ndim != 2 or target.ndim != 1:
        raise ValueError("`A` must have at most 2 dimensions, and `b` at most 1.")
    if target.size != matrix.shape[0]:
        raise ValueError("Inconsistent shapes between `A` and `b`.")
    lower, upper = bounds_of(bounds, matrix.shape[1])
    if is_dense:
        unbounded, steps, success = np.linalg.lstsq(matrix, target), 0, True
    else:
        zeros, everywhere = np.zeros(lower.size), (-np.inf, np.inf)
        x, steps, success = sparse_solution(matrix, target, zeros, everywhere, max_iter)
        unbounded = (x,)
    x = unbounded[0]
    inside = ((x >= lower) & (x <= upper)).all()
    if not inside and is_dense:
        x, _, steps, success = dense_solution(matrix, target, lower, upper, max_iter)
    elif not inside:
        x, steps, success = sparse_solution(matrix, target, x, (lower, upper), max_iter)
    status = 0 if not success else 3 if inside else 1
    residuals = matrix @ x - target
    result = result_with(message=MESSAGES[status], success=success, status=status, fun=residuals)
    result.update(x=x, nit=steps, cost=residuals @ residuals / 2, unbounded_sol=unbounded)
    add_derivatives(result, matrix, "linear", 1, lower, upper)
    del result["jac"], result["grad"]
    if verbose:
        print(f"{result.message}\nFinal cost {result.cost:.4e}, after {steps} iterations.")
    return result
