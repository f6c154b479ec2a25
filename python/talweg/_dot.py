"""Lets `matrix.dot(parameters)` be traced.

That method of ndarray, unlike `@` and `np.dot`, never defers to its argument. So a function that
uses it is traced as a copy, in which the matrices that it can reach have a `dot` that does.
"""

from __future__ import annotations

import copy
import functools
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

#: How many references to follow from the function: through wrappers, to an object, to its matrix.
REACH = 7
#: A dict with this many items is data, and is not searched.
LARGE_DICT = 100


class Matrix(np.ndarray[Any, Any]):
    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(np.asarray(self), other)


def dispatching_function(function: FunctionType, reach: int) -> FunctionType:
    code, scope = function.__code__, function.__globals__
    if scope.get("__name__", "").partition(".")[0] in ("numpy", "scipy"):
        return function
    used = {name: dispatching(scope[name], reach) for name in code.co_names if name in scope}
    cells = tuple(CellType(dispatching(c.cell_contents, reach)) for c in function.__closure__ or ())
    defaults = dispatching(function.__defaults__, reach)
    made = FunctionType(code, {**scope, **used}, function.__name__, defaults, cells)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def with_dispatching_attributes(owner: Any, reach: int) -> Any:
    made = copy.copy(owner)
    vars(made).update(dispatching(vars(owner), reach))
    return made


def dispatching(value: Any, reach: int = REACH) -> Any:
    """The value, or a copy that leads to a Matrix wherever it leads to a plain array."""
    if type(value) is np.ndarray:
        return value.view(Matrix)
    if reach == 0:
        return value
    if type(value) is tuple:
        return tuple(dispatching(each, reach - 1) for each in value)
    if type(value) is dict and len(value) < LARGE_DICT:
        return {key: dispatching(each, reach - 1) for key, each in value.items()}
    if type(value) is FunctionType:
        return dispatching_function(value, reach - 1)
    if type(value) is functools.partial:
        function, arguments, keywords = dispatching((value.func, value.args, value.keywords), reach)
        return functools.partial(function, *arguments, **keywords)
    if type(value) is MethodType and hasattr(value.__self__, "__dict__"):
        return MethodType(value.__func__, with_dispatching_attributes(value.__self__, reach - 1))
    if type(getattr(type(value), "__call__", None)) is FunctionType and hasattr(value, "__dict__"):  # noqa: B004
        return with_dispatching_attributes(value, reach - 1)
    return value
