"""Solving differential equations, on numbers or inside a traced function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import doubles
from talweg._tracing import mirror
from talweg._tracing.values import joined, lifted, refuse

#: SciPy's advice to its own integrator, which this one finds out for itself.
HINTS = {
    *("Dfun", "col_deriv", "ml", "mu", "rtol", "atol", "tcrit", "h0", "hmax", "hmin"),
    *("ixpr", "mxstep", "mxhnil", "mxordn", "mxords", "printmessg"),
}
#: The steps that a solution may take, at least and for each time. A trial in a search is given up
#: after the first kind of allowance, and a solution on numbers after the second.
TRACED_STEPS, PLAIN_STEPS = (5000, 100), (1_000_000, 500)
#: SciPy cannot see a switch coming, and where nothing changes it would stride over whole doses.
FEWEST_SCIPY_STEPS = 250


def traced_solution(slopes: Callable[..., Any], y0: Any, t: Any, steps: tuple[int, int]) -> Any:
    initial, times = lifted(y0, float).reshape(-1), lifted(t, float).reshape(-1)
    time, *states = _core.ode_stand_ins(initial.size)
    rates = lifted(slopes(joined(states, (initial.size,)), time))
    if rates.dtype.kind == "c":
        refuse("its slopes are complex")
    if rates.size != initial.size:
        raise InputError(f"the function gives {rates.size} slopes for {initial.size} states")
    most = steps[0] + steps[1] * times.size
    return np.stack(_core.ode_solution(rates.reshape(-1), initial, times, most), axis=1)


def odeint(
    func: Callable[..., Any],
    y0: Any,
    t: Any,
    args: Sequence[Any] = (),
    *,
    tfirst: bool = False,
    full_output: bool = False,
    **hints: Any,
) -> Any:
    """Solve y' = func(y, t, *args) from y0 at t[0], as `scipy.integrate.odeint` does.

    The result has a row for each time and a column for each state. It has about ten digits, and
    is NaN from where the solution blows up. Inside a function that Talweg traces, it has exact
    derivatives. SciPy's other keywords are accepted and not needed. If `func` cannot be traced, or
    with `full_output`, SciPy solves the equations, and may miss a pulse shorter than 0.4% of
    the times' range.
    """
    if unknown := hints.keys() - HINTS:
        raise TypeError(f"odeint() got an unexpected keyword argument {min(unknown)!r}")

    def slopes(y: Any, time: Any) -> Any:
        arguments = (time, y, *args) if tfirst else (y, time, *args)
        return mirror.call(func, arguments, {}) if _core.is_mirrored() else func(*arguments)

    if _core.is_tracing() and not full_output:
        return traced_solution(slopes, y0, t, TRACED_STEPS)
    y0, t = doubles(y0, "y0"), doubles(t, "t")
    if y0.ndim > 1 or t.ndim != 1 or not (y0.size and t.size):
        raise InputError("y0 and t must each be one row of numbers")
    if not full_output:
        found = _core.traced_numbers(lambda: traced_solution(slopes, y0, t, PLAIN_STEPS))
        if found is not None:
            return found
    from scipy import integrate

    longest = np.ptp(t) / FEWEST_SCIPY_STEPS
    hints = {"rtol": 1e-10, "atol": 1e-12, "mxstep": 5000, "hmax": longest, **hints}
    return integrate.odeint(
        func, y0, t, tuple(args), tfirst=tfirst, full_output=full_output, **hints
    )
