"""SciPy's older faces of `minimize`, which return tuples."""

from __future__ import annotations

from typing import Any

import numpy as np

from talweg._model import Function
from talweg.optimize._common import OptimizeResult
from talweg.optimize._minimize import minimize

#: SciPy's step for differences. Left at that, Talweg chooses its own.
DEFAULT_STEP = float(np.finfo(float).eps) ** 0.5


def own_step(epsilon: Any) -> Any:
    return None if np.ndim(epsilon) == 0 and epsilon in (DEFAULT_STEP, 1e-8) else epsilon


def run(
    f: Function, x0: Any, args: Any, method: str, options: Any, callback: Any, **given: Any
) -> OptimizeResult:
    return minimize(
        f, np.ravel(x0), tuple(args), method, options=options, callback=callback, **given
    )


def outputs(result: OptimizeResult, fields: str, retall: Any) -> Any:
    """x alone, or a tuple of it, the named fields, and the iterates."""
    names = [*fields.split(), *["allvecs"] * bool(retall)]
    return (result["x"], *(result[name] for name in names)) if names else result["x"]


def fmin(
    func: Function,
    x0: Any,
    args: Any = (),
    xtol: float | None = None,
    ftol: float | None = None,
    maxiter: int | None = None,
    maxfun: int | None = None,
    full_output: bool | int = 0,
    disp: bool | int = 1,
    retall: bool | int = 0,
    callback: Function | None = None,
    initial_simplex: Any = None,
) -> Any:
    """`minimize` by Nelder-Mead, in the form of `scipy.optimize.fmin`."""
    options = {"xatol": xtol, "fatol": ftol, "maxiter": maxiter, "maxfev": maxfun}
    options.update(disp=disp, return_all=retall, initial_simplex=initial_simplex)
    result = run(func, x0, args, "Nelder-Mead", options, callback)
    return outputs(result, "fun nit nfev status" if full_output else "", retall)


def fmin_bfgs(
    f: Function,
    x0: Any,
    fprime: Function | None = None,
    args: Any = (),
    gtol: float | None = None,
    norm: float = np.inf,
    epsilon: Any = DEFAULT_STEP,
    maxiter: int | None = None,
    full_output: bool | int = 0,
    disp: bool | int = 1,
    retall: bool | int = 0,
    callback: Function | None = None,
    xrtol: float = 0,
    c1: float = 1e-4,
    c2: float = 0.9,
    hess_inv0: Any = None,
) -> Any:
    """`minimize` by BFGS, in the form of `scipy.optimize.fmin_bfgs`."""
    options = {"gtol": gtol, "eps": own_step(epsilon), "maxiter": maxiter, "xrtol": xrtol or None}
    options.update(disp=disp, return_all=retall)
    result = run(f, x0, args, "BFGS", options, callback, jac=fprime)
    return outputs(result, "fun jac hess_inv nfev njev status" if full_output else "", retall)


def fmin_l_bfgs_b(
    func: Function,
    x0: Any,
    fprime: Function | None = None,
    args: Any = (),
    approx_grad: bool | int = 0,
    bounds: Any = None,
    m: int = 10,
    factr: float | None = None,
    pgtol: float | None = None,
    epsilon: Any = 1e-8,
    iprint: int | None = None,
    maxfun: int | None = None,
    maxiter: int | None = None,
    disp: int | None = None,
    callback: Function | None = None,
    maxls: int = 20,
) -> tuple[Any, float, dict[str, Any]]:
    """`minimize` by L-BFGS, in the form of `scipy.optimize.fmin_l_bfgs_b`.

    With neither `fprime` nor `approx_grad`, `func` returns the value and the gradient.
    """
    options = {"gtol": pgtol, "eps": own_step(epsilon), "maxfun": maxfun, "maxiter": maxiter}
    options.update(ftol=factr and factr * DEFAULT_STEP**2, disp=disp)
    jac = None if approx_grad else fprime or True
    result = run(func, x0, args, "L-BFGS-B", options, callback, jac=jac, bounds=bounds)
    details = {"grad": result["jac"], "task": result["message"], "funcalls": result["nfev"]}
    details.update(nit=result["nit"], warnflag=min(result["status"], 2))
    return result["x"], result["fun"], details


def fmin_slsqp(
    func: Function,
    x0: Any,
    eqcons: Any = (),
    f_eqcons: Function | None = None,
    ieqcons: Any = (),
    f_ieqcons: Function | None = None,
    bounds: Any = (),
    fprime: Function | None = None,
    fprime_eqcons: Function | None = None,
    fprime_ieqcons: Function | None = None,
    args: Any = (),
    iter: int | None = None,
    acc: float | None = None,
    iprint: int = 1,
    disp: int | None = None,
    full_output: bool | int = 0,
    epsilon: Any = DEFAULT_STEP,
    callback: Function | None = None,
) -> Any:
    """`minimize` under constraints, in the form of `scipy.optimize.fmin_slsqp`."""
    constraints = [
        {"type": kind, "fun": function, "jac": jacobian, "args": args}
        for kind, listed, whole in (
            ("eq", eqcons, (f_eqcons, fprime_eqcons)),
            ("ineq", ieqcons, (f_ieqcons, fprime_ieqcons)),
        )
        for function, jacobian in (*((each, None) for each in listed), whole)
        if function
    ]
    options = {"maxiter": iter, "ftol": acc, "eps": own_step(epsilon)}
    options["disp"] = iprint if disp is None else disp
    box = bounds if bounds is not None and (hasattr(bounds, "lb") or len(bounds)) else None
    given = {"jac": fprime, "bounds": box, "constraints": constraints}
    result = run(func, x0, args, "SLSQP", options, callback, **given)
    return outputs(result, "fun nit status message" if full_output else "", False)
