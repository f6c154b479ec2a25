"""SciPy's global searches: `brute`, `differential_evolution`, `dual_annealing`, `basinhopping`."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg._minimize import as_tuple, charged_code, evaluation_of, limits
from talweg._model import Function, quiet_trials, signature
from talweg.optimize._common import (
    OptimizeResult,
    evaluations_of,
    mapper,
    result_with,
    scipys,
    watcher,
    with_arguments,
)
from talweg.optimize._constraints import Bounds, box_for, constraint_code, listed, violations
from talweg.optimize._minimize import (
    DERIVATIVE_FREE,
    MESSAGES,
    METHODS,
    minimize,
    objective_of,
    suited_method,
)

STRATEGIES = {
    base + crossover
    for base in ("best1", "best2", "rand1", "rand2", "randtobest1", "currenttobest1")
    for crossover in ("bin", "exp")
}
FIRST_POPULATIONS = ("latinhypercube", "sobol", "halton", "random")
FEWEST_MEMBERS = 5
#: The spread of a population, as a share of the bounds, from which a local method can go on.
POLISHED_SPREAD = 1e-4


def generator_of(rng: Any, seed: Any) -> np.random.Generator:
    """With neither, it follows `np.random.seed`, as SciPy does."""
    given = seed if rng is None else rng
    if given is None or given is np.random or isinstance(given, np.random.RandomState):
        given = (given or np.random).randint(2**31, size=4)
    return np.random.default_rng(given)


def search(code: Any, options: dict[str, Any], generator: np.random.Generator) -> Any:
    """The library's result, unrefined."""
    options.update(seed=int(generator.integers(2**53)), polish=False)
    with quiet_trials():
        return _core.ObjectiveCall(code, options, False, "").solve()


def finite_box(bounds: Any) -> Doubles:
    box = limits(bounds.lb, bounds.ub) if hasattr(bounds, "lb") else np.array(list(bounds), float)
    if box.ndim != 2 or box.shape[1] != 2 or not np.isfinite(box).all():
        raise ValueError("bounds must hold a finite pair (min, max) for each variable")
    return box_for(box, len(box))


def first_member(x0: Any, box: Doubles, generator: np.random.Generator) -> Doubles:
    if x0 is None:
        return np.asarray(generator.uniform(*box.T))
    start = np.array(x0, float).ravel()
    if start.size != len(box) or not ((start >= box[:, 0]) & (start <= box[:, 1])).all():
        raise ValueError("Some entries in x0 lay outside of the specified bounds")
    return start


def grid_values(function: Function, points: Any, workers: Any) -> Doubles:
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
    by_name = isinstance(found, dict)
    x, value = (found["x"], found["fun"]) if by_name else found[:2]
    success = found["success"] if by_name else found[-1] == 0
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

    Each range is a slice, or (lower, upper) for `Ns` points. Slices of integers give the function
    integers. `finish` refines the best point, and may leave the grid. Returns that point, and with
    `full_output` also its value, the grid, and the values on it. A point where the function is NaN
    is never the best.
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
    points = np.ascontiguousarray(grid.reshape(len(slices), -1).T)
    values = grid_values(with_arguments(func, args), points, workers)
    best = np.nanargmin(values)
    x, value = points[best].astype(float), values[best]
    x = x if len(slices) > 1 else x[0]
    if callable(finish):
        x, value = finished(finish, func, x, args, disp)
    if not full_output:
        return x
    return x, value, grid if len(slices) > 1 else grid[0], values.reshape(grid.shape[1:])


@dataclass
class Evolution:
    """Follows a population as SciPy's callback, stopping rule and custom strategy see it."""

    whole: Any
    tol: float
    atol: float
    watch: Function | None
    disp: bool
    codes: tuple[Any, ...] = ()
    generation: int = -1
    stopped: bool = False
    gathered: bool = False

    def rounded(self, x: Any) -> Any:
        """With the integer variables made whole."""
        return np.where(self.whole, np.floor(x + 0.5), x) if self.whole.any() else x

    def observe(self, points: Doubles, values: Doubles, violations: Doubles) -> bool:
        self.points, self.values, self.violations = points, values, violations
        self.generation += 1
        if self.generation == 0:
            return True
        mean, spread = float(values.sum()) / values.size, math.nan
        if math.isfinite(mean):
            deviations = values - mean
            spread = math.sqrt(deviations @ deviations / values.size)
        self.gathered = spread <= self.atol + self.tol * abs(mean) and not violations.any()
        if self.disp:
            print(f"differential_evolution step {self.generation}: f(x)= {self.state().fun}")
        if self.watch is not None:
            state = self.state()
            state.convergence = self.tol * abs(mean) / (spread + np.finfo(float).tiny)
            self.stopped = not self.watch(state, state.convergence)
        return not (self.stopped or self.gathered)

    def order(self) -> Any:
        """The members, with the best and the first exchanged."""
        order = np.arange(self.values.size)
        best = np.lexsort((self.values, self.violations))[0]
        order[[0, best]] = best, 0
        return order

    def state(self) -> OptimizeResult:
        order = self.order()
        population = self.rounded(self.points.reshape(order.size, -1)[order])
        return result_with(
            message="in progress",
            success=True,
            fun=self.values[order[0]],
            x=population[0].copy(),
            nit=self.generation,
            nfev=(self.generation + 1) * order.size,
            population=population,
            population_energies=self.values[order],
            **dict(zip(("evaluation", "reason"), evaluation_of(self.codes), strict=True)),
        )

    def breeder(self, strategy: Function, generator: np.random.Generator) -> Function:
        def breed(member: int, parent: Doubles) -> Any:
            child = strategy(self.order()[member], self.state().population, rng=generator)
            if np.shape(child) != parent.shape:
                raise RuntimeError("strategy must return an array of shape (N,)")
            return child

        return breed


def breeding_rules(strategy: Any, mutation: Any, recombination: float) -> dict[str, Any]:
    if not callable(strategy) and strategy not in STRATEGIES:
        raise ValueError("Please select a valid mutation strategy")
    rates = np.sort(np.resize(np.array(mutation, float), 2))
    if not (rates[0] >= 0 and rates[1] < 2):
        raise ValueError("The mutation constant must be in [0, 2), or a pair (min, max) of such.")
    from_best = not callable(strategy) and "best" in strategy
    return {"mutation": tuple(rates), "crossover": recombination, "from_best": from_best}


def first_members(init: Any, x0: Any, size: int) -> Doubles | None:
    if isinstance(init, str):
        if init not in FIRST_POPULATIONS:
            raise ValueError(f"`init` must be one of {FIRST_POPULATIONS}, or an array.")
        return None
    members = np.array(init, float)
    if members.ndim != 2 or len(members) < FEWEST_MEMBERS or members.shape[1] != size:
        raise ValueError("The population supplied needs to have shape (S, len(x)), where S > 4.")
    members[0] = members[0] if x0 is None else x0
    return members


def widened_for_rounding(box: Doubles, whole: Any) -> Doubles:
    """Gives each integer within the bounds an equal share of them."""
    inner = np.column_stack([np.ceil(box[:, 0]), np.floor(box[:, 1])])
    if (inner[whole, 0] > inner[whole, 1]).any():
        raise ValueError("One of the integrality constraints has no integer between its bounds.")
    return np.where(whole[:, None], inner + np.array([-0.499999, 0.499999]), box)


def require_one_value_each(function: Function, x: Doubles, vectorized: bool) -> None:
    if vectorized and np.size(function(np.column_stack([x, x]))) != 2:
        raise RuntimeError("The vectorized function must return an array of shape (S,)")
    if not vectorized and np.size(function(x.copy())) != 1:
        raise RuntimeError("func(x, *args) must return a scalar value")


def polished(
    result: OptimizeResult, polish: Any, function: Function, box: Doubles, constraints: list[Any]
) -> None:
    """Moves the result to the minimum that it leads to, if that is better."""
    bounds = scipys(Bounds)(*box.T)
    refine = polish if callable(polish) else minimize
    found = refine(function, result.x.copy(), bounds=bounds, constraints=constraints)
    if not isinstance(found, dict):
        raise ValueError("The result from a user defined polishing function is no OptimizeResult.")
    result.nfev += found.get("nfev", 0)
    feasible = not any(map(np.any, violations(constraints, result.x)))
    if not (found["success"] and (found["fun"] < result.fun or not feasible)):
        return
    # An active constraint is met to rounding error, which a slight move back inside removes.
    moved = (found["x"] + share * (result.x - found["x"]) for share in (0, 1e-12, 1e-10, 1e-8))
    x = next((x for x in moved if not any(map(np.any, violations(constraints, x)))), found["x"])
    result.update(x=x, fun=found["fun"], jac=found.get("jac"))
    result.population[0], result.population_energies[0] = x, found["fun"]


def differential_evolution(
    func: Function,
    bounds: Any,
    args: Any = (),
    strategy: str | Function = "best1bin",
    maxiter: int | None = 1000,
    popsize: int = 15,
    tol: float = 0.01,
    mutation: Any = (0.5, 1),
    recombination: float = 0.7,
    rng: Any = None,
    callback: Function | None = None,
    disp: bool = False,
    polish: bool | Function = True,
    init: Any = "latinhypercube",
    atol: float = 0,
    updating: str = "immediate",
    workers: Any = 1,
    constraints: Any = (),
    x0: Any = None,
    *,
    integrality: Any = None,
    vectorized: bool = False,
    seed: Any = None,
) -> OptimizeResult:
    """Minimize `func(x, *args)` within bounds, as `scipy.optimize.differential_evolution` does.

    Each generation is evaluated as a whole, as with `updating="deferred"`. A function that can be
    traced runs as vector code, and then needs neither `workers` nor `vectorized`.
    """
    generator, box = generator_of(rng, seed), finite_box(bounds)
    size, start = len(box), first_member(x0, box, generator)
    whole = np.broadcast_to(False if integrality is None else integrality, size).astype(bool)
    evolution = Evolution(whole, tol, atol, watcher(callback) if callback else None, disp)
    rules = breeding_rules(strategy, mutation, recombination)
    rules.update(observe=evolution.observe, first_members=first_members(init, x0, size))
    if callable(strategy):
        rules["breed"] = evolution.breeder(strategy, generator)
    many = with_arguments(func, args)
    vectorized = vectorized and workers == 1
    function = (lambda x: many(x[:, None])) if vectorized else many
    constraints = listed(constraints)

    def on_integers(each: Function) -> Function:
        return (lambda x: each(evolution.rounded(x))) if whole.any() else each

    require_one_value_each(many, evolution.rounded(start), vectorized)
    code = _core.Code(on_integers(function), start, {}, "")
    limited = [constraint_code(each, start, on_integers) for each in constraints]
    evolution.codes = (code, *(each for each, _ in limited))
    options: dict[str, Any] = {"method": "de", "max_iter": maxiter, "rules": rules}
    options.update(box=widened_for_rounding(box, whole), subject_to=limited)
    options["population"] = max(FEWEST_MEMBERS, int(popsize * np.sum(box[:, 0] < box[:, 1])))
    with mapper(workers if code.evaluation == "callback" else None) as parallel:

        def evaluate(points: Doubles) -> Any:
            rows = evolution.rounded(points.reshape(-1, size))
            return list(parallel(many, rows)) if parallel else many(rows.T)

        if parallel or (vectorized and code.evaluation == "callback"):
            rules["evaluate"] = evaluate
        native = search(code, options, generator)

    result = evolution.state()
    result.success = not evolution.stopped and (evolution.gathered or native.status == "converged")
    result.message = (
        "Optimization terminated successfully." if result.success else MESSAGES["iteration_limit"]
    )
    if evolution.stopped:
        result.message = "callback function requested stop early"
    if polish and not whole.all() and math.isfinite(result.fun):
        held = np.where(whole[:, None], result.x[:, None], box)
        polished(result, polish, function, held, constraints)
    if constraints:
        result.constr = violations(constraints, result.x)
        result.maxcv = result.constr_violation = float(np.concatenate(result.constr).max())
        if evolution.violations.all() and "jac" not in result:
            message = f"The solution does not satisfy the constraints, MAXCV = {result.maxcv}"
            result.update(success=False, message=message)
    return result


def dual_annealing(
    func: Function,
    bounds: Any,
    args: Any = (),
    maxiter: int = 1000,
    minimizer_kwargs: dict[str, Any] | None = None,
    initial_temp: float = 5230.0,
    restart_temp_ratio: float = 2e-5,
    visit: float = 2.62,
    accept: float = -5.0,
    maxfun: float | None = None,
    rng: Any = None,
    no_local_search: bool = False,
    callback: Function | None = None,
    x0: Any = None,
    *,
    seed: Any = None,
) -> OptimizeResult:
    """Minimize `func(x, *args)` within bounds, in the form of `scipy.optimize.dual_annealing`.

    It runs self-adapting differential evolution for up to `maxiter` generations, and then the local
    method. The temperatures and the distributions' parameters have no effect.
    """
    if not 0 < restart_temp_ratio < 1:
        raise ValueError("Restart temperature ratio has to be in range (0, 1)")
    generator, box, args = generator_of(rng, seed), finite_box(bounds), as_tuple(args)
    start, lowest = first_member(x0, box, generator), math.inf

    def on_generation(_: int, x: Doubles, value: float, __: float) -> bool:
        nonlocal lowest
        improved, lowest = value < lowest, min(value, lowest)
        return not (improved and callback and callback(x, value, 0))

    options = {"method": "de", "box": box, "max_iter": maxiter, "callback": on_generation}
    options.update(population=max(40, 4 * start.size), tolerance=POLISHED_SPREAD)
    options.update({"tolerance": None} if no_local_search else {})
    options.update({"max_evaluations": int(maxfun)} if maxfun and maxfun < math.inf else {})
    code = charged_code(with_arguments(func, args), start, {}, options)
    native = search(code, options, generator)
    if native.status == "not_finite":
        raise ValueError(native.message)
    result = result_with(message=["Maximum number of iteration reached"], success=True, status=0)
    result.update(fun=native.objective, x=native.x, nit=native.iterations, njev=0, nhev=0)
    result.update(nfev=evaluations_of(native, code), evaluation=code.evaluation, reason=code.reason)
    left = (maxfun or math.inf) - result.nfev
    if native.status == "interrupted":
        result.update(success=False, message=["Callback function requested to stop early"])
    elif native.status == "iteration_limit" and native.iterations < maxiter:
        result.update(success=False, message=["Maximum number of function call reached"])
    elif not no_local_search and left > 0:
        keywords = {"bounds": box, **(minimizer_kwargs or {}), "args": args}
        keywords["options"] = {"maxfev": left, **keywords.get("options", {})}
        found = minimize(func, result.x, **keywords)
        result.update(nfev=result.nfev + found.nfev, njev=found.get("njev", 0))
        if found.fun <= result.fun and np.array_equal(found.x, np.clip(found.x, *box.T)):
            result.update(x=found.x, fun=found.fun)
    return result


class Walk:
    """Follows the hops as SciPy's `accept_test`, `callback` and `niter_success` see them."""

    def __init__(self, accept_test: Any, callback: Any, patience: float, disp: bool) -> None:
        self.accept_test, self.callback, self.patience = accept_test, callback, patience
        self.disp, self.hops, self.failures, self.idle = disp, -1, 0, 0
        self.lowest, self.ending = math.inf, ""
        self.current: dict[str, Any] = {}

    def accept(self, x: Doubles, value: float, converged: bool, accepted: bool) -> bool:
        self.hops += 1
        self.failures += not converged
        if self.accept_test and self.current:
            answer = self.accept_test(f_new=value, x_new=x, **self.current)
            if answer is None:
                raise ValueError("accept_tests must return True, False, or 'force accept'")
            forced = isinstance(answer, str) and answer == "force accept"
            accepted = forced or bool(accepted and answer)
        # The same minimum, found again, differs in its last digits.
        gained = accepted and value < self.lowest and not math.isclose(value, self.lowest)
        self.idle = 0 if gained else self.idle + 1
        if accepted:
            self.current, self.lowest = {"f_old": value, "x_old": x}, min(value, self.lowest)
        if self.disp:
            print(f"basinhopping step {self.hops}: trial_f {value:g} lowest_f {self.lowest:g}")
        if self.callback and self.callback(x.copy(), value, accepted) and self.hops:
            self.ending = "callback function requested stop early by returning True"
        elif self.idle > self.patience:
            self.ending = "success condition satisfied"
        return accepted


def displacer(take_step: Any) -> Function:
    def displace(size: float, x: Doubles) -> Any:
        if hasattr(take_step, "stepsize"):
            take_step.stepsize = size
        return take_step(x)

    return displace


def basinhopping(
    func: Function,
    x0: Any,
    niter: int = 100,
    T: float = 1.0,
    stepsize: float = 0.5,
    minimizer_kwargs: dict[str, Any] | None = None,
    take_step: Function | None = None,
    accept_test: Function | None = None,
    callback: Function | None = None,
    interval: int = 50,
    disp: bool = False,
    niter_success: int | None = None,
    rng: Any = None,
    *,
    target_accept_rate: float = 0.5,
    stepwise_factor: float = 0.9,
    seed: Any = None,
) -> OptimizeResult:
    """Hop between the local minima of `func`, as `scipy.optimize.basinhopping` does.

    Each descent stops as soon as its minimum can be told from others. The best is then refined by
    `minimize` with `minimizer_kwargs`, which gives `lowest_optimization_result` and `success`.
    """
    if not 0 < target_accept_rate < 1:
        raise ValueError("target_accept_rate has to be in range (0, 1)")
    if not 0 < stepwise_factor < 1:
        raise ValueError("stepwise_factor has to be in range (0, 1)")
    if not all(each is None or callable(each) for each in (take_step, accept_test, callback)):
        raise TypeError("take_step, accept_test and callback must be callable")
    start, local = np.array(x0, float).ravel(), minimizer_kwargs or {}
    if callable(method := local.get("method") or ""):
        raise ValueError("a local method of your own needs scipy.optimize.basinhopping")
    walk = Walk(accept_test, callback, math.inf if niter_success is None else niter_success, disp)
    rules: dict[str, Any] = {"accept": walk.accept, "displace": take_step and displacer(take_step)}
    rules["acceptance"] = target_accept_rate
    rules["adaptation"] = -2 * math.log(stepwise_factor) / interval
    options = {
        "hops": niter,
        "temperature": T,
        "rules": rules,
        "callback": lambda *_: not walk.ending,
    }
    options["hop_size"] = getattr(take_step, "stepsize", stepsize)
    options["max_iter"] = (local.get("options") or {}).get("maxiter")
    if local.get("bounds") is not None:
        options["box"] = box = box_for(local["bounds"], start.size)
        start = np.clip(start, *box.T)
    constraints = listed(local.get("constraints", ()))
    options["subject_to"] = [constraint_code(each, start) for each in constraints]
    derivatives = (local.get(name) for name in ("jac", "hess", "hessp"))
    objective = objective_of(func, as_tuple(local.get("args", ())), *derivatives)
    code = _core.Code(objective.value, start, objective.derivatives, "")
    if code.evaluation == "callback" and method.lower() in ("nelder-mead", *DERIVATIVE_FREE):
        options["method"] = suited_method(
            METHODS[method.lower()], code, start.size, bool(constraints)
        )
    native = search(code, options, generator_of(rng, seed))
    if code.evaluation == "traced":
        # At a minimum, a gradient that is given cannot be checked against the exact one.
        func = objective.value
        local = {**local, "args": (), "jac": None, "hess": None, "hessp": None}
    lowest = minimize(func, native.x, **local)
    completed = "requested number of basinhopping iterations completed successfully"
    return result_with(
        message=[walk.ending or completed],
        success=lowest.success,
        fun=lowest.fun,
        x=lowest.x,
        nit=walk.hops,
        minimization_failures=walk.failures,
        nfev=evaluations_of(native, code) + lowest.nfev,
        njev=native.gradient_evaluations + lowest.njev,
        lowest_optimization_result=lowest,
        evaluation=code.evaluation,
        reason=code.reason,
    )
