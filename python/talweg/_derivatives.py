"""Gradients and Hessians, as functions."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from talweg._core import InputError
from talweg._minimize import evaluation_of, prepare
from talweg._model import Function, is_named
from talweg._untraced import accepts_require


class Derivative:
    """A function's gradient or Hessian. Call it with the point, and then any further arguments.

    After a call, `evaluation` says whether the function was "traced", which is exact, or ran as a
    "callback", with differences; `reason` says why.
    """

    def __init__(self, function: str | Function, second: bool, data: Any, trace: Any) -> None:
        if not (isinstance(function, str) or callable(function)):
            raise TypeError(f"a formula or a function is needed, not {type(function).__name__}")
        self._function = function
        self._second = second
        self._data = data
        self._trace = {} if trace is None else {"trace": trace}
        self.evaluation = self.reason = ""

    def __call__(self, point: Any = None, /, *args: Any, **named: float) -> Any:
        """The result is shaped as the point is. For a point by name, a gradient is a dict."""
        return self._at(named if point is None else point, args, **self._trace)

    @accepts_require
    def _at(self, point: Any, args: tuple[Any, ...]) -> Any:
        call, codes = prepare(self._function, point, {"args": args, "data": self._data}, False)
        names = call.names() if is_named(point) else ()
        if missing := [name for name in names if name not in point]:
            raise InputError(f"there is no value for {', '.join(missing)}")
        values = call.derivatives(self._second)
        self.evaluation, self.reason = evaluation_of(codes)
        if not names:
            return values.reshape(np.shape(point) * (2 if self._second else 1))[()]
        order = [names.index(name) for name in point.keys()]  # noqa: SIM118 - it may be a Series.
        if self._second:
            return values.reshape(len(names), -1)[np.ix_(order, order)]
        return {names[k]: float(values[k]) for k in order}


def grad(
    function: str | Function, *, data: Any = None, trace: Literal["require"] | None = None
) -> Derivative:
    """The gradient of a formula, or of a NumPy function by its first argument, as a function.

    >>> grad(lambda p: p[0] ** 2 * p[1])([3, 2])
    array([12.,  9.])

    `data` is the table that a formula's `sum` and `mean` run over. With `trace="require"`, a
    function that cannot be traced raises InputError.
    """
    return Derivative(function, False, data, trace)


def hessian(
    function: str | Function, *, data: Any = None, trace: Literal["require"] | None = None
) -> Derivative:
    """The matrix of second derivatives, as a function. See `grad`."""
    return Derivative(function, True, data, trace)
