"""SciPy's `minimize`."""

from __future__ import annotations

import functools
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg._minimize import as_tuple, charged_code, evaluation_of, reuse_key
from talweg._model import Function
from talweg._untraced import accepts_require
from talweg.optimize._common import (
    OptimizeResult,
    accuracy,
    deferred,
    evaluations_of,
    result_with,
    scipy_optimize,
    split_pair,
    warn,
    watcher,
    with_arguments,
)
from talweg.optimize._constraints import (
    box_for,
    constraint_code,
    dense,
    listed,
    values_of,
    violations,
)
from talweg.optimize._least_squares import jacobian_at

DERIVATIVE_FREE = ("powell", "cobyla", "cobyqa")
#: Talweg's nearest method to each of SciPy's. "auto" chooses from the problem.
METHODS = {
    "nelder-mead": "nelder-mead",
    "cg": "cg",
    "bfgs": "bfgs",
    "l-bfgs-b": "lbfgs",
    **dict.fromkeys(
        ("newton-cg", "tnc", "dogleg", "trust-ncg", "trust-krylov", "trust-exact"), "newton"
    ),
    **dict.fromkeys(("slsqp", "trust-constr"), "auto"),
    **dict.fromkeys(DERIVATIVE_FREE, "quadratic"),
}
#: The most variables that "quadratic" takes.
MOST_INTERPOLATED = 100
#: A breach of a constraint that still lets `f_target` end a run.
FEASIBLE = 1e-8
TOLERANCES = {
    *("tol", "ftol", "xtol", "xatol", "fatol", "xrtol"),
    *("final_tr_radius", "barrier_tol", "catol", "feasibility_tol"),
}
HONOURED = {
    *TOLERANCES,
    *("gtol", "maxiter", "maxfev", "maxfun", "disp", "iprint", "verbose", "return_all"),
    *("eps", "finite_diff_rel_step", "initial_simplex", "rhobeg", "initial_tr_radius", "f_target"),
}
#: Settings inside SciPy's own algorithms. They do not change what is asked for, and have no effect.
TUNING = {
    *("direc", "hess_inv0", "offset", "workers", "mesg_num", "subproblem_maxiter", "adaptive"),
    *("sparse_jacobian", "factorization_method", "scale", "stepmx", "accuracy", "minfev", "norm"),
    *("initial_trust_radius", "inexact", "initial_barrier_parameter", "initial_barrier_tolerance"),
    *("maxCGit", "rescale", "maxcor", "maxls", "c1", "c2", "eta", "max_trust_radius"),
    "initial_constr_penalty",
}
#: The endings that the library words as `iteration_limit` and `interrupted`.
MESSAGES = {
    "iteration_limit": "Maximum number of iterations has been exceeded.",
    "evaluation_limit": "Maximum number of function evaluations has been exceeded.",
    "target": "The target objective function value has been reached.",
    "interrupted": "`callback` raised `StopIteration`.",
}
#: SciPy's status for each ending, and where a method of SciPy's numbers them otherwise.
STATUS = {"converged": 0, "iteration_limit": 1, "evaluation_limit": 1, "target": 1}
STATUS.update(not_finite=3, infeasible=4, interrupted=99)
OWN_STATUS = {
    "nelder-mead": {"iteration_limit": 2},
    "powell": {"iteration_limit": 2},
    "cobyla": {"evaluation_limit": 3},
    "cobyqa": {"evaluation_limit": 5, "iteration_limit": 6, "infeasible": -1},
    "tnc": {"evaluation_limit": 3, "iteration_limit": 3, "stalled": 4},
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


@functools.cache
def operator_class() -> Any:
    """That of L-BFGS-B's `hess_inv`, for which `*` is the matrix product."""

    class InverseHessianOperator(scipy_optimize().LbfgsInvHessProduct):  # type: ignore[misc]
        def __init__(self, matrix: InverseHessian) -> None:
            self.matrix, self.shape, self.dtype = matrix, matrix.shape, np.dtype(float)

        def todense(self) -> Doubles:
            return np.array(self.matrix)

        def _matvec(self, vectors: Any) -> Doubles:
            return self.matrix.matvec(vectors)

        _matmat = _rmatvec = _rmatmat = _matvec

        def __array__(self, dtype: Any = None, copy: bool | None = None) -> Doubles:
            return np.array(self.matrix, dtype)

        def __getitem__(self, key: Any) -> Any:
            return self.matrix[key]

        def __reduce__(self) -> tuple[Any, ...]:
            return as_operator, (self.matrix,)

    return InverseHessianOperator


def as_operator(matrix: InverseHessian | None) -> Any:
    return operator_class()(matrix) if matrix is not None and scipy_optimize() else matrix


def checked_options(given: dict[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - HONOURED - TUNING:
        warn(f"Unknown solver options: {', '.join(sorted(unknown))}", stacklevel=4)
    return {name: value for name, value in given.items() if value is not None}


def first_vertex(options: dict[str, Any], size: int) -> Doubles:
    """The start that `initial_simplex` sets. Extents that are alike set `rhobeg` too."""
    simplex = np.array(options["initial_simplex"], float)
    if simplex.shape != (size + 1, size):
        raise ValueError("`initial_simplex` should be an array of shape (N+1,N), for N in `x0`")
    extents = np.ptp(simplex, axis=0)
    if 0 < extents.max() <= 10 * extents.min():
        options["rhobeg"] = float(extents.mean())
    return np.array(simplex[0])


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
        derivatives["value_and_gradient"] = function
        value, derivatives["gradient"] = split_pair(function)
    elif callable(jac):
        derivatives["gradient"] = with_arguments(jac, args)
    if callable(hess):
        derivatives["hessian"] = lambda x: dense(hess(x, *args))
    elif callable(hessp):
        derivatives["hessian_times"] = lambda x, p: hessp(x, p, *args)
    return Objective(value, derivatives)


def limit_in(options: dict[str, Any], *names: str) -> int | None:
    limit = min((options[name] for name in names if name in options), default=math.inf)
    return max(int(limit), 0) if limit < math.inf else None


def suited_method(method: str, code: Any, size: int, constrained: bool) -> str:
    """Models of the values lead only where there are no exact derivatives, and they can serve."""
    needless = code.evaluation == "traced" or constrained or size > MOST_INTERPOLATED
    return "auto" if method == "quadratic" and needless else method


def library_options(name: str | None, options: dict[str, Any]) -> dict[str, Any]:
    chosen: dict[str, Any] = {"method": METHODS[name] if name else "auto"}
    if not options:
        return chosen
    gtol = options.get("gtol") if name not in ("nelder-mead", *DERIVATIVE_FREE) else None
    # COBYLA counts its calls as iterations.
    calls = limit_in(options, "maxfev", "maxfun", *["maxiter"] * (name == "cobyla"))
    settings = {
        "tolerance": accuracy(options[key] for key in options.keys() & TOLERANCES),
        "gtol": float(gtol) if gtol and gtol > 0 else None,
        "max_iter": None if name == "cobyla" else limit_in(options, "maxiter"),
        "max_evaluations": calls if calls is None else max(calls, 1),
        "radius": options.get("rhobeg", options.get("initial_tr_radius")),
        "trace": bool(options.get("return_all")) or None,
    }
    return chosen | {key: value for key, value in settings.items() if value is not None}


def solve(code: Any, chosen: dict[str, Any], size: int) -> Any:
    native = _core.ObjectiveCall(code, chosen, False, reuse_key(chosen, size)).solve()
    if "gtol" not in chosen or native.status != "stalled":
        return native
    # Rounding or noise keeps the gradient above gtol. The question is then the verdict.
    again = {key: value for key, value in chosen.items() if key != "gtol"}
    if "max_evaluations" in again:
        again["max_evaluations"] -= native.evaluations
    return solve(code, again, size) if again.get("max_evaluations", 1) > 0 else native


@dataclass
class Iterations:
    """Shows each iteration to SciPy's kind of callback, and stops at `f_target`."""

    watch: Callable[..., bool] | None
    target: float
    constraints: list[Any]
    verbose: bool
    #: For trust-constr, whose callback gets a fuller state: the objective and its code.
    problem: tuple[Objective, Any] | None
    reached: bool = False
    optimality: float = math.nan
    began: float = field(default_factory=time.perf_counter)

    def __call__(self, iteration: int, x: Doubles, value: float, slope: float) -> bool:
        self.optimality = slope
        if self.verbose:
            breach = f", violation {self.violation(x):.2e}" if self.constraints else ""
            line = f"Iteration {iteration}: objective {value:.8e}, optimality {slope:.2e}{breach}"
            print(line, flush=True)
        self.reached = value <= self.target and self.violation(x) <= FEASIBLE
        before, self.last = getattr(self, "last", x), x
        if iteration == 0 or self.watch is None:
            return not self.reached
        fields = {"x": x.copy(), "fun": value, "nit": iteration, "optimality": slope}
        if self.problem is None:
            return self.watch(result_with(**fields)) and not self.reached
        fields.update(niter=iteration, tr_radius=np.linalg.norm(x - before))
        state = self.full_state(*self.problem, x, fields)
        return self.watch(state, state) and not self.reached

    def violation(self, x: Doubles) -> float:
        return max((each.max() for each in violations(self.constraints, x)), default=0.0)

    def full_state(
        self, objective: Objective, code: Any, x: Doubles, fields: Any
    ) -> OptimizeResult:
        late = {
            "grad": lambda: derivatives_at(objective, x, False),
            "constr": lambda: [values_of(each, x) for each in self.constraints],
            "constr_violation": lambda: self.violation(x),
            "jac": lambda: [
                jacobian_at(functools.partial(values_of, each), x) for each in self.constraints
            ],
        }
        return deferred(late, **fields, nfev=code.calls, **self.accounts())

    def accounts(self) -> dict[str, Any]:
        """The fields of trust-constr's that describe its own workings."""
        unused = ("cg_niter", "cg_stop_cond", "barrier_parameter", "constr_penalty")
        return {**dict.fromkeys(unused, 0), "execution_time": time.perf_counter() - self.began}


def inverted(hessian: Doubles) -> Doubles:
    try:
        return np.asarray(np.linalg.inv(hessian))
    except np.linalg.LinAlgError:
        return np.full(hessian.shape, np.inf)


def derivatives_at(objective: Objective, x: Doubles, second: bool) -> Doubles:
    code = _core.Code(objective.value, x, objective.derivatives, "")
    return np.asarray(_core.ObjectiveCall(code, {}, False, "").derivatives(second))


def inverse_hessian(objective: Objective, x: Doubles, value: float) -> Doubles:
    """It is computed late, when the function may have come to read other data."""
    if not np.allclose(objective.value(x.copy()), value, rtol=1e-6, atol=1e-12, equal_nan=True):
        raise ValueError("the function has changed since it was minimized; read hess_inv before")
    return inverted(derivatives_at(objective, x, True).reshape(x.size, -1))


def inverse_of(native: Any, objective: Objective, operator: bool) -> Any:
    """SciPy's `hess_inv`: an array, or as L-BFGS-B has it, an operator."""
    if native.inverse_hessian is not None:
        return np.asarray(native.inverse_hessian)
    checked = native.checked_hessian
    if checked is not None and not operator:
        return inverted(checked)
    late = functools.partial(inverse_hessian, objective, native.x, native.objective)
    compute = late if checked is None else functools.partial(inverted, checked)
    matrix = InverseHessian(compute, native.x.size)
    return as_operator(matrix) if operator else matrix


def add_constraint_fields(
    result: OptimizeResult, native: Any, name: str | None, limits: list[Doubles]
) -> None:
    _, values, multipliers, _, breaches = map(np.array, zip(*native.constraints, strict=True))
    result.maxcv = result.constr_violation = float(breaches.max())
    numbers = [int(text.split()[1]) - 1 for text, *_ in native.constraints]
    if name == "trust-constr":
        cuts = [k for k in range(1, len(numbers)) if numbers[k] != numbers[k - 1]]
        result.update(constr=np.split(values, cuts), v=np.split(-multipliers, cuts))
        return
    # As SLSQP has them: those of equalities first, and those of inequalities not negative.
    ends = np.concatenate([np.broadcast_to(e, (numbers.count(k), 2)) for k, e in enumerate(limits)])
    equal = ends[:, 0] == ends[:, 1]
    result.multipliers = np.concatenate([multipliers[equal], abs(multipliers[~equal])])


def ending_of(native: Any, chosen: dict[str, Any]) -> str:
    if native.status == "interrupted" and getattr(chosen.get("callback"), "reached", False):
        return "target"
    spent = native.evaluations >= chosen.get("max_evaluations", math.inf)
    ending: str = native.status
    return "evaluation_limit" if spent and ending == "iteration_limit" else ending


def result_of(native: Any, name: str | None, ending: str, calls: int) -> OptimizeResult:
    status = OWN_STATUS.get(name or "", STATUS).get(ending, STATUS.get(ending, 2))
    result = result_with(
        message=MESSAGES.get(ending, native.message),
        success=ending in ("converged", "target"),
        status=status,
        fun=native.objective,
        x=native.x,
        nit=native.iterations,
        jac=native.gradient,
        nfev=calls,
        njev=native.gradient_evaluations,
        nhev=native.hessian_evaluations,
        method=native.method,
    )
    if name == "trust-constr":
        result.update(grad=result.jac, niter=result.nit, constr_violation=0.0, constr=[], v=[])
    elif name in DERIVATIVE_FREE:
        result.maxcv = 0.0
    elif name == "slsqp":
        result.multipliers = np.empty(0)
    return result


@accepts_require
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
    options = options and checked_options(options)
    if "initial_simplex" in options:
        start = first_vertex(options, start.size)

    objective = objective_of(fun, args, jac, hess, hessp)
    box = None if bounds is None else box_for(bounds, start.size)
    if box is not None:
        start = np.clip(start, box[:, 0], box[:, 1])
    has_steps = "eps" in options or "finite_diff_rel_step" in options
    if has_steps and "gradient" not in objective.derivatives:
        both = stepped_gradient(objective.value, options, box)
        objective.derivatives["value_and_gradient"] = both
    chosen, constraints = library_options(name, options), listed(constraints)
    code = charged_code(objective.value, start, objective.derivatives, chosen)
    chosen["method"] = suited_method(chosen["method"], code, start.size, bool(constraints))
    if box is not None:
        chosen["box"] = box
    verbose = options.get("verbose", 0) > 1 or options.get("iprint", 0) > 1
    if callback is not None or "f_target" in options or name == "trust-constr" or verbose:
        target = options.get("f_target", -math.inf)
        problem = (objective, code) if name == "trust-constr" else None
        watch = watcher(callback) if callback else None
        chosen["callback"] = iterations = Iterations(watch, target, constraints, verbose, problem)
    if constraints:
        chosen["subject_to"] = [constraint_code(each, start) for each in constraints]
    wants_inverse = name in (None, "bfgs", "l-bfgs-b") and not constraints
    operator = name == "l-bfgs-b" or (name is None and box is not None)
    eager = code.evaluation == "traced" and start.size <= LARGEST_EAGER_INVERSE
    if wants_inverse and not operator and box is None and eager:
        chosen["hessian"] = True

    native = solve(code, chosen, start.size)
    for word, _, message in native.warnings:
        if word == "wrong_gradient":
            warn(message, stacklevel=3)

    result = result_of(native, name, ending_of(native, chosen), evaluations_of(native, code))
    if name == "trust-constr":
        result.update(optimality=iterations.optimality, **iterations.accounts())
    if constraints:
        add_constraint_fields(result, native, name, [ends for _, ends in chosen["subject_to"]])
    if wants_inverse:
        result["hess_inv"] = inverse_of(native, objective, operator)
    codes = [code, *(each for each, _ in chosen.get("subject_to", ()))]
    if "trace" in chosen:
        result.allvecs = list(native.trace[0])
    result["evaluation"], result["reason"] = evaluation_of(codes)
    if options.get("disp") or options.get("verbose") or options.get("iprint", 0) > 1:
        print(native.text)
        if result.status and native.status == "iteration_limit":
            warnings.warn(result.message, RuntimeWarning, stacklevel=3)
    return result
