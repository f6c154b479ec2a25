"""SciPy's searches for the root of one equation: `root_scalar`, `brentq`, `bisect`, `newton`."""

from __future__ import annotations

import warnings
from operator import index
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._data import doubles
from talweg._minimize import as_tuple
from talweg._model import Function, quiet_trials
from talweg.optimize._common import OptimizeResult, scipys, split_pair, with_arguments

BRACKETING = {
    "bisect": "bisection",
    **dict.fromkeys(("brentq", "brenth", "ridder", "toms748"), "brent"),
}
#: Relative to the start, as in SciPy.
FIRST_SECANT_STEP = 1e-4
#: SciPy's defaults and limits.
NEWTON_TOLERANCE, MAXITER, LEAST_RTOL = 1.48e-8, 50, 4 * float(np.finfo(float).eps)
#: The evaluation of a function in a bracket, and its reason.
BRACKETED = ("callback", "a bracket needs no derivatives")
FLAGS = {"converged": "converged", "iteration_limit": "convergence error"}


class RootResults(OptimizeResult):
    """Has `root`, `iterations`, `function_calls`, `converged`, `flag` and `method`."""


def root_results(found: tuple[Any, ...], method: str, evaluation: str, reason: str) -> RootResults:
    """`found` is what `_core.root_between` returns."""
    status, message, root, iterations, calls = found
    result: RootResults = dict.__new__(scipys(RootResults))
    result.update(
        converged=status == "converged",
        flag=FLAGS.get(status, message),
        function_calls=calls,
        iterations=iterations,
        root=root,
        method=method,
        evaluation=evaluation,
        reason=reason,
    )
    return result


def chosen_method(method: str | None, bracket: Any, x0: Any, fprime: Any, fprime2: Any) -> str:
    if not method and type(bracket) in (list, tuple):
        return "brentq"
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


def stopping_rules(
    xtol: float | None, rtol: float | None, maxiter: int | None, options: dict[str, Any]
) -> tuple[float | None, int | None]:
    """`xtol` and `maxiter`. With no xtol a root has every digit, which meets any rtol."""
    rules = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter, **options}
    xtol = rules.pop("tol", rules.pop("xtol"))
    if unknown := rules.keys() - {"rtol", "maxiter", "k"}:
        raise TypeError(f"the options {sorted(unknown)} cannot be honoured")
    if (xtol is not None and xtol <= 0) or (rules["rtol"] or 0) < 0:
        raise ValueError("xtol must be positive, and rtol must not be negative")
    return xtol, rules["maxiter"]


def from_a_start(
    f: Function, fprime: Any, x0: Any, x1: Any, xtol: float | None, maxiter: int | None
) -> tuple[tuple[Any, ...], str, str, str]:
    """What `_core.root_between` returns, and then the method, the evaluation and the reason."""
    start = x0 if type(x0) is float else doubles(x0, "x0").item()
    if x1 is not None and x1 == start:
        raise ValueError("x1 and x0 must be different")
    if not fprime:
        second = start + FIRST_SECANT_STEP * (abs(start) or 1) if x1 is None else x1
        found = _core.root_near(f, start, second, xtol, maxiter)
        if found and found[0] != "no_root":
            return found, "secant", "callback", "secants need no derivatives"
    derivatives = {"jacobian": lambda x: fprime(x[0])} if fprime else {}
    code = _core.Code(lambda x: f(x[0]), [start], derivatives, "")
    rules = {"method": "newton", "start": [start], "xtol": xtol, "max_iter": maxiter}
    result = _core.root(code, rules)
    found = result.status, result.message, float(result.x[0]), result.iterations, result.evaluations
    return found, result.method, code.evaluation, code.reason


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
    names the method that ran: "brent", "bisection", "secant" or "newton".
    """
    name = chosen_method(method, bracket, x0, fprime, fprime2)
    if options or xtol is not None or rtol is not None:
        xtol, maxiter = stopping_rules(xtol, rtol, maxiter, options or {})
    if type(args) is not tuple or args:
        f, fprime = (with_arguments(each, as_tuple(args)) for each in (f, fprime))
    if (fprime and not callable(fprime)) or (fprime2 and not callable(fprime2)):
        f, slope = split_pair(f)
        fprime = fprime if callable(fprime) else slope
    if name in BRACKETING:
        method, (evaluation, reason) = BRACKETING[name], BRACKETED
        found = _core.root_between(f, bracket[0], bracket[1], name == "bisect", xtol, maxiter, True)
    else:
        found, method, evaluation, reason = from_a_start(f, fprime, x0, x1, xtol, maxiter)
    return root_results(found, method, evaluation, reason)


def in_bracket(name: str, f: Function, a: Any, b: Any, args: Any, rules: Any, disp: bool) -> Any:
    """`rules` are xtol, rtol and maxiter. Returns the root, and what `root_results` takes."""
    xtol, rtol, maxiter = rules
    if xtol is not None and xtol <= 0:
        raise ValueError(f"xtol too small ({xtol:g} <= 0)")
    if rtol is not None and rtol < LEAST_RTOL:
        raise ValueError(f"rtol too small ({rtol:g} < {LEAST_RTOL:g})")
    if maxiter is not None and index(maxiter) < 0:
        raise ValueError("maxiter must be >= 0")
    f = f if args == () else with_arguments(f, as_tuple(args))
    found = _core.root_between(f, a, b, name == "bisect", xtol, maxiter, False)
    if found[0] == "iteration_limit" and disp:
        raise RuntimeError(f"Failed to converge after {found[3]} iterations, value is {found[2]}")
    if found[0] == "no_root":
        warnings.warn(found[1], RuntimeWarning, stacklevel=3)
    return found


def brentq(
    f: Function,
    a: float,
    b: float,
    args: Any = (),
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """A root of `f(x, *args)` between a and b, as `scipy.optimize.brentq` finds it.

    By default it has every digit. If the sign changes at a pole or a jump, that place is returned
    with a warning, and is not `converged`.
    """
    found = in_bracket("brentq", f, a, b, args, (xtol, rtol, maxiter), disp)
    return (found[2], root_results(found, "brentq", *BRACKETED)) if full_output else found[2]


def bisect(
    f: Function,
    a: float,
    b: float,
    args: Any = (),
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """As `brentq`, by halving."""
    found = in_bracket("bisect", f, a, b, args, (xtol, rtol, maxiter), disp)
    return (found[2], root_results(found, "bisect", *BRACKETED)) if full_output else found[2]


class ArrayRoots(NamedTuple):
    root: Any
    converged: Any
    zero_der: Any


def elementwise(
    f: Function, fprime: Any, start: Any, x1: Any, tol: Any, rtol: float, maxiter: int
) -> tuple[ArrayRoots, int]:
    """The roots for an array of starts, or for a complex one; and the iterations."""
    kind = complex if np.iscomplexobj(start) or np.iscomplexobj(f(start.copy()[()])) else float

    def as_doubles(values: Any) -> Any:
        return np.array(np.broadcast_to(values, start.shape), kind, order="C").ravel().view(float)

    def of_doubles(function: Function) -> Function:
        return lambda x: as_doubles(function(x.view(kind).reshape(start.shape)[()]))

    second = start + FIRST_SECANT_STEP * np.where(start == 0, 1, start) if x1 is None else x1
    tolerances = (NEWTON_TOLERANCE, rtol, NEWTON_TOLERANCE) if tol is None else (tol, rtol, 1)
    with quiet_trials():
        solve = _core.complex_roots if kind is complex else _core.real_roots
        code = of_doubles(f), fprime and of_doubles(fprime)
        x, states, iterations = solve(
            *code, as_doubles(start), as_doubles(second), tolerances, maxiter
        )
    x, states = x.view(kind).reshape(start.shape), states.reshape(start.shape)
    return ArrayRoots(x, states == 1, states == 2), iterations


def newton(
    func: Function,
    x0: Any,
    fprime: Function | None = None,
    args: Any = (),
    tol: float | None = None,
    maxiter: int | None = None,
    fprime2: Function | None = None,
    x1: Any = None,
    rtol: float = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    """A root of `func(x, *args)` near `x0`, as `scipy.optimize.newton` finds it.

    One real start runs as in `root_scalar`. An array of starts, or a complex one, takes Newton's or
    secant steps for each element. `fprime2` is not needed.
    """
    if tol is not None and tol <= 0:
        raise ValueError(f"tol too small ({tol:g} <= 0)")
    if maxiter is not None and index(maxiter) < 1:
        raise ValueError("maxiter must be greater than 0")
    f, slope = with_arguments(func, args), with_arguments(fprime, args)
    name = "secant" if fprime is None else "newton" if fprime2 is None else "halley"
    if isinstance(x0, float | int | np.floating | np.integer):
        found, _, *how = from_a_start(f, slope, x0, x1, tol, maxiter)
    else:
        start = np.asarray(x0) * np.ones((), float)
        roots, steps = elementwise(f, slope, np.asarray(start), x1, tol, rtol, maxiter or MAXITER)
        if np.size(x0) > 1:
            if not (roots.converged | roots.zero_der).any():
                raise RuntimeError(f"all failed to converge after {steps} iterations")
            if not roots.converged.all():
                warnings.warn("some failed to converge", RuntimeWarning, stacklevel=2)
            return roots if full_output else roots.root
        ending = "converged" if roots.converged.all() else "iteration_limit"
        found, how = (ending, "", roots.root[()], steps, steps + 2), ["callback", "it is an array"]
    if found[0] != "converged":
        message = f"Failed to converge after {found[3]} iterations, value is {found[2]}."
        if disp:
            raise RuntimeError(f"{message} {found[1]}".strip())
        if found[0] != "iteration_limit":
            warnings.warn(f"{message} {found[1]}", RuntimeWarning, stacklevel=2)
    root = found[2] if np.ndim(found[2]) or isinstance(found[2], complex) else np.float64(found[2])
    found = (*found[:2], root, *found[3:])
    return (root, root_results(found, name, *how)) if full_output else root
