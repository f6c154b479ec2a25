"""SciPy's `minimize`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg._minimize import as_tuple, evaluation_of, reuse_key
from talweg._model import Function
from talweg.optimize._common import (
    OptimizeResult,
    accuracy,
    warn,
    watcher,
    with_arguments,
    with_scipys,
)
from talweg.optimize._constraints import box_for, constraint_code, dense

#: Talweg's nearest method to each of SciPy's. "auto" chooses from the problem.
METHODS = {
    "nelder-mead": "nelder-mead",
    "cg": "cg",
    "bfgs": "bfgs",
    "l-bfgs-b": "lbfgs",
    **dict.fromkeys(
        ("newton-cg", "tnc", "dogleg", "trust-ncg", "trust-krylov", "trust-exact"), "newton"
    ),
    **dict.fromkeys(("slsqp", "trust-constr", "powell", "cobyla", "cobyqa"), "auto"),
}
DERIVATIVE_FREE = ("powell", "cobyla", "cobyqa")
TOLERANCES = {
    "tol",
    "ftol",
    "xtol",
    "xatol",
    "fatol",
    "xrtol",
    "final_tr_radius",
    "barrier_tol",
    "catol",
    "feasibility_tol",
}
HONOURED = {
    *TOLERANCES,
    *("gtol", "maxiter", "maxfev", "maxfun", "disp", "iprint", "verbose", "return_all"),
    *("eps", "finite_diff_rel_step"),
}
#: Settings inside SciPy's own algorithms, with their defaults. No other value can be honoured.
INTERNAL: dict[str, Any] = {
    **dict.fromkeys(("initial_simplex", "direc", "hess_inv0", "offset", "workers", "mesg_num")),
    **dict.fromkeys(("subproblem_maxiter", "sparse_jacobian", "factorization_method")),
    **dict.fromkeys(("adaptive", "scale", "stepmx", "accuracy", "minfev"), 0),
    **dict.fromkeys(("rhobeg", "initial_trust_radius", "initial_tr_radius", "inexact"), 1),
    **dict.fromkeys(("initial_barrier_parameter", "initial_barrier_tolerance"), 0.1),
    **dict.fromkeys(("maxCGit", "rescale"), -1),
    **{"maxcor": 10, "maxls": 20, "c1": 1e-4, "c2": 0.9, "norm": math.inf, "eta": 0.15},
    **{"max_trust_radius": 1000, "initial_constr_penalty": 1, "f_target": -math.inf},
}
#: SciPy's status for each of Talweg's, and where a method of SciPy's numbers them otherwise.
STATUS = {"converged": 0, "iteration_limit": 1, "not_finite": 3, "infeasible": 4, "interrupted": 99}
OWN_STATUS = {
    "nelder-mead": {"iteration_limit": 2},
    "powell": {"iteration_limit": 2},
    "slsqp": {"iteration_limit": 9},
    "trust-constr": {"converged": 1, "iteration_limit": 0, "interrupted": 3},
}
#: The most variables for which `hess_inv` is computed at once, and for which a pickle keeps it.
LARGEST_EAGER_INVERSE, LARGEST_PICKLED_INVERSE = 50, 200


class Objective(NamedTuple):
    value: Function
    #: As `_core.Code` takes them.
    derivatives: dict[str, Function]


class InverseHessian(np.lib.mixins.NDArrayOperatorsMixin):
    """`hess_inv` where it would be costly: an array and an operator, computed when first used."""

    def __init__(self, compute: Callable[[], Doubles], size: int) -> None:
        self.todense = functools.cache(compute)
        self.shape = (size, size)

    def matvec(self, vector: Any) -> Doubles:
        return np.asarray(self.todense() @ vector)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Doubles:
        return np.array(self.todense(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)

    def __getitem__(self, key: Any) -> Any:
        return self.todense()[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.todense(), name)

    def __repr__(self) -> str:
        return f"<{self.shape[0]}x{self.shape[1]} inverse Hessian>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.shape[0] > LARGEST_PICKLED_INVERSE:
            return type(None), ()
        return InverseHessian, (self.todense().copy, self.shape[0])


def check_options(options: dict[str, Any]) -> None:
    for name in options.keys() & INTERNAL.keys():
        if options[name] is not None and not np.array_equal(options[name], INTERNAL[name]):
            raise ValueError(
                f"the option {name!r} tunes SciPy's own algorithm, and cannot be honoured"
            )
    if unknown := options.keys() - HONOURED - INTERNAL.keys():
        warn(f"Unknown solver options: {', '.join(sorted(unknown))}", stacklevel=3)


def stepped_gradient(value: Function, options: dict[str, Any], box: Doubles | None) -> Function:
    """Forward differences with the steps that the options ask for, turned back at a bound."""

    def value_and_gradient(x: Doubles) -> tuple[Any, Doubles]:
        relative = options.get("finite_diff_rel_step")
        steps = np.full(
            x.size, options["eps"] if relative is None else relative * np.where(x == 0, 1, x)
        )
        if box is not None:
            steps[(x + steps > box[:, 1]) | (x + steps < box[:, 0])] *= -1
        here = value(x.copy())
        moved = (value(np.where(np.arange(x.size) == k, x + steps, x)) for k in range(x.size))
        return here, np.ravel([there - here for there in moved]) / steps

    return value_and_gradient


def objective_of(
    fun: Function, args: tuple[Any, ...], jac: Any, hess: Any, hessp: Any
) -> Objective:
    function = value = with_arguments(fun, args)
    derivatives: dict[str, Function] = {}
    if jac is True:
        derivatives.update(value_and_gradient=function, gradient=lambda x: function(x)[1])
        value = lambda x: function(x)[0]  # noqa: E731
    elif callable(jac):
        derivatives["gradient"] = with_arguments(jac, args)
    if callable(hess):
        derivatives["hessian"] = lambda x: dense(hess(x, *args))
    elif callable(hessp):
        derivatives["hessian_times"] = lambda x, p: hessp(x, p, *args)
    return Objective(value, derivatives)


def library_options(name: str | None, traced: bool, options: dict[str, Any]) -> dict[str, Any]:
    chosen: dict[str, Any] = {"method": METHODS[name] if name else "auto"}
    if name in DERIVATIVE_FREE and not traced:
        chosen["method"] = "nelder-mead"
    if not options:
        return chosen
    tolerance = accuracy(options[key] for key in options.keys() & TOLERANCES)
    gtol = options.get("gtol") if chosen["method"] != "nelder-mead" else None
    limits = [
        options[key] for key in ("maxiter", "maxfev", "maxfun") if options.get(key) is not None
    ]
    settings = {
        "tolerance": tolerance,
        "gtol": float(gtol) if gtol and gtol > 0 else None,
        "max_iter": int(min(*limits, 1e18)) if limits else None,
        "trace": bool(options.get("return_all")) or None,
    }
    return chosen | {key: value for key, value in settings.items() if value is not None}


def solve(code: Any, chosen: dict[str, Any], size: int) -> Any:
    native = _core.ObjectiveCall(code, chosen, False, reuse_key(chosen, size)).solve()
    if "gtol" in chosen and native.status == "stalled":
        # Rounding keeps the gradient above gtol. Whether this is a minimum is then the question.
        return solve(code, {key: value for key, value in chosen.items() if key != "gtol"}, size)
    return native


def solve_within_calls(
    objective: Objective, start: Doubles, chosen: dict[str, Any], limit: float
) -> tuple[Any, Any, bool]:
    """Runs as a callback, and stops at the first iteration that ends past the limit."""
    calls, watch = 0, chosen.get("callback", lambda *_: True)

    def counted(function: Function, x: Any) -> Any:
        nonlocal calls
        calls += 1
        return function(x)

    value, derivatives = functools.partial(counted, objective.value), dict(objective.derivatives)
    if both := derivatives.get("value_and_gradient"):
        derivatives["value_and_gradient"] = functools.partial(counted, both)
    code = _core.Code(value, start, derivatives, "its calls are limited")
    limited = {**chosen, "callback": lambda *at: watch(*at) and calls < limit}
    native = solve(code, limited, start.size)
    return code, native, native.status == "interrupted" and calls >= limit


def iteration_watcher(callback: Function, name: str | None) -> Function:
    watch = watcher(callback, with_state=name == "trust-constr")

    def on_iteration(iteration: int, x: Doubles, value: float, slope: float) -> bool:
        state = with_scipys(OptimizeResult)(x=x, fun=value, nit=iteration, optimality=slope)
        return iteration == 0 or watch(state)

    return on_iteration


def inverted(hessian: Doubles) -> Doubles:
    try:
        return np.asarray(np.linalg.inv(hessian))
    except np.linalg.LinAlgError:
        return np.full(hessian.shape, np.inf)


def inverse_hessian(objective: Objective, x: Doubles, value: float) -> Doubles:
    """It is computed late, when the function may have come to read other data."""
    if not np.allclose(objective.value(x.copy()), value, rtol=1e-6, atol=1e-12, equal_nan=True):
        raise ValueError("the function has changed since it was minimized; read hess_inv before")
    code = _core.Code(objective.value, x, objective.derivatives, "")
    return inverted(_core.ObjectiveCall(code, {}, False, "").derivatives(True).reshape(x.size, -1))


def inverse_of(native: Any, objective: Objective, as_operator: bool) -> Doubles | InverseHessian:
    """SciPy's `hess_inv`: an array, or as L-BFGS-B has it, an operator."""
    if native.inverse_hessian is not None:
        return np.asarray(native.inverse_hessian)
    checked = native.checked_hessian
    if checked is not None and not as_operator:
        return inverted(checked)
    late = functools.partial(inverse_hessian, objective, native.x, native.objective)
    compute = late if checked is None else functools.partial(inverted, checked)
    return InverseHessian(compute, native.x.size)


def add_constraint_fields(
    result: OptimizeResult, native: Any, name: str | None, limits: list[Doubles]
) -> None:
    _, values, multipliers, _, violations = map(np.array, zip(*native.constraints, strict=True))
    result.maxcv = result.constr_violation = float(violations.max())
    numbers = [int(text.split()[1]) - 1 for text, *_ in native.constraints]
    if name == "trust-constr":
        cuts = [k for k in range(1, len(numbers)) if numbers[k] != numbers[k - 1]]
        result.update(constr=np.split(values, cuts), v=np.split(-multipliers, cuts))
        return
    # As SLSQP has them: those of equalities first, and those of inequalities not negative.
    ends = np.concatenate([np.broadcast_to(e, (numbers.count(k), 2)) for k, e in enumerate(limits)])
    equal = ends[:, 0] == ends[:, 1]
    result.multipliers = np.concatenate([multipliers[equal], abs(multipliers[~equal])])


def result_of(native: Any, name: str | None, ending: str) -> OptimizeResult:
    status = OWN_STATUS.get(name or "", STATUS).get(ending, STATUS.get(ending, 2))
    result: OptimizeResult = with_scipys(OptimizeResult)(
        message=native.message if status != 99 else "`callback` raised `StopIteration`.",
        success=ending == "converged",
        status=status,
        fun=native.objective,
        x=native.x,
        nit=native.iterations,
        jac=native.gradient,
        nfev=native.evaluations,
        njev=native.gradient_evaluations,
        nhev=native.hessian_evaluations,
        method=native.method,
    )
    if ending != native.status:
        result.message = "Maximum number of function evaluations has been exceeded."
    if name == "trust-constr":
        result.update(grad=result.jac, niter=result.nit, constr_violation=0.0, constr=[], v=[])
    elif name in DERIVATIVE_FREE:
        result.maxcv = 0.0
    elif name == "slsqp":
        result.multipliers = np.empty(0)
    return result


def minimize(
    fun: Function,
    x0: Any,
    args: Any = (),
    method: str | Function | None = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Function | None = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Function | None = None,
    options: dict[str, Any] | None = None,
) -> OptimizeResult:
    """Minimize `fun(x, *args)` from `x0`, as `scipy.optimize.minimize` does.

    Every method keeps to bounds and constraints. `success` means a verified minimum. The result
    also has `method`, which names the method that ran, and `evaluation` and `reason`, which say
    whether `fun` was traced. If it was, its derivatives are exact, and `jac` is only checked.
    """
    start = np.array(x0, float, ndmin=1)
    if start.ndim != 1:
        raise ValueError("'x0' must only have one dimension.")
    args = as_tuple(args)
    options = dict(options or (), **({} if tol is None else {"tol": tol}))
    if callable(method):
        given = {"jac": jac, "hess": hess, "hessp": hessp, "bounds": bounds, "callback": callback}
        return method(fun, start, args=args, constraints=constraints, **given, **options)  # type: ignore[no-any-return]
    name = method and method.lower()
    if name is not None and name not in METHODS:
        raise ValueError(f"Unknown solver {method}")
    if options:
        check_options(options)

    objective = objective_of(fun, args, jac, hess, hessp)
    box = None if bounds is None else box_for(bounds, start.size)
    if box is not None:
        start = np.clip(start, box[:, 0], box[:, 1])
    has_steps = options.get("eps") is not None or options.get("finite_diff_rel_step") is not None
    if has_steps and "gradient" not in objective.derivatives:
        both = stepped_gradient(objective.value, options, box)
        objective.derivatives["value_and_gradient"] = both
    code = _core.Code(objective.value, start, objective.derivatives, "")
    traced = code.evaluation == "traced"
    chosen = library_options(name, traced, options)
    if box is not None:
        chosen["box"] = box
    if callback is not None:
        chosen["callback"] = iteration_watcher(callback, name)
    codes = [code]
    if constraints:
        alone = isinstance(constraints, dict) or hasattr(constraints, "lb")
        listed = [constraints] if alone else constraints
        chosen["subject_to"] = [constraint_code(each, k, start) for k, each in enumerate(listed)]
        codes += [each for each, _ in chosen["subject_to"]]
    wants_inverse = name in (None, "bfgs", "l-bfgs-b") and not constraints
    as_operator = name == "l-bfgs-b" or box is not None
    if wants_inverse and not as_operator and traced and start.size <= LARGEST_EAGER_INVERSE:
        chosen["hessian"] = True

    limit = options.get("maxfev") or options.get("maxfun")
    native, cut_short = solve(code, chosen, start.size) if traced or not limit else None, False
    if native is None or (limit and native.evaluations > limit):
        codes[0], native, cut_short = solve_within_calls(objective, start, chosen, limit or 0)
    for word, _, message in native.warnings:
        if word == "wrong_gradient":
            warn(message, stacklevel=2)

    result = result_of(native, name, "iteration_limit" if cut_short else native.status)
    if chosen.get("subject_to"):
        add_constraint_fields(result, native, name, [ends for _, ends in chosen["subject_to"]])
    if wants_inverse:
        result["hess_inv"] = inverse_of(native, objective, as_operator)
    if "trace" in chosen:
        result.allvecs = list(native.trace[0])
    result["evaluation"], result["reason"] = evaluation_of(codes)
    if options.get("disp") or options.get("verbose") or options.get("iprint", 0) > 1:
        print(native.text)
    return result
