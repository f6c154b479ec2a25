"""Turning a formula or a function into a model for the library."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import Column, Table, doubles, in_seconds, is_dated, is_table
from talweg._kept import MOST_COPIED, kept

Function = Callable[..., Any]


def signature(function: Function) -> tuple[tuple[str, ...], int, str | None]:
    """A function's positional arguments, how many of them have no default, and its `*args`."""
    if type(function) is FunctionType and not function.__dict__:
        code = function.__code__
        count, has_rest = code.co_argcount, code.co_flags & 4
        rest = code.co_varnames[count + code.co_kwonlyargcount] if has_rest else None
        return (code.co_varnames[:count], count - len(function.__defaults__ or ()), rest)
    import inspect

    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:
        return ((), 0, "p")
    positional = [a for a in arguments if a.kind <= a.POSITIONAL_OR_KEYWORD]
    return (
        tuple(a.name for a in positional),
        sum(a.default is a.empty for a in positional),
        next((a.name for a in arguments if a.kind is a.VAR_POSITIONAL), None),
    )


def quiet_trials() -> np.errstate:
    """Hides NumPy's warnings: a trial point that overflows is just a rejected step."""
    settings: dict[str, Any] = {
        k: "ignore" for k, action in np.geterr().items() if action == "warn"
    }
    return np.errstate(**settings)


def is_named(start: Any) -> bool:
    return hasattr(start, "keys")


class Default(float):
    """The fixed value of an argument that the function is left to fill in itself."""


def numeric_defaults(function: Function) -> dict[str, float]:
    """Of the arguments after x."""
    arguments, required, _ = signature(function)
    if required == len(arguments):
        return {}
    import inspect

    known = inspect.signature(function).parameters
    defaults = {name: known[name].default for name in arguments[max(required, 1) :]}
    return {
        k: float(v) for k, v in defaults.items() if isinstance(v, Real) and not isinstance(v, bool)
    }


def names_in(options: Mapping[str, Any], *keys: str) -> set[str]:
    return {
        str(name).partition("[")[0]
        for key in keys
        if is_named(options.get(key))
        for name in options[key].keys()  # noqa: SIM118 - a pandas Series iterates over values.
    }


def fix_defaults(function: Function, options: dict[str, Any]) -> None:
    """Adds to the options, so that each number that keeps its default is reported as fixed."""
    if not (defaults := numeric_defaults(function)):
        return
    chosen, start = parameters_of(function, options)[1], options.get("start")
    left = {k: Default(v) for k, v in defaults.items() if k not in chosen and math.isfinite(v)}
    if not left or not set(chosen) <= set(signature(function)[0]):
        return
    if start is not None and not is_named(start):
        options["start"] = dict(zip(chosen, np.ravel(start), strict=True))
    options["fix"] = {**left, **dict({} if options.get("fix") is None else options["fix"])}


def parameters_of(function: Function, options: Mapping[str, Any]) -> tuple[Function, list[str]]:
    """The names of a model's parameters, and a function that takes x and then just those.

    An argument that has a default keeps it, unless it is given a start, bound, fix or tie. If all
    have defaults and none has a start, each whose default is a number is a parameter.
    """
    arguments, required, rest = signature(function)
    names, required = list(arguments[1:]), max(required - 1, 0)
    start = options.get("start")
    if start is not None and not is_named(start):
        count = len(start) if type(start) is list else np.size(start)
        if required <= count <= len(names):
            return function, names[:count]
        if rest and count > len(names):
            return function, names + [f"{rest}{k}" for k in range(count - len(names))]
        if required == 1 and count > 1:
            vector = [f"{names[0]}{k}" for k in range(count)]
            return lambda x, *values: function(x, _core.vector_of(values)), vector
        raise InputError(f"the start has {count} values, but the function's parameters are {names}")
    mentioned = names_in(options, "start", "bounds", "fix", "tie")
    if required == 0 and not names_in(options, "start"):
        mentioned.update(numeric_defaults(function))
    chosen = [name for k, name in enumerate(names) if k < required or name in mentioned]
    if not chosen:
        raise InputError("the function names no parameters after x, so give a start for each")
    fixed = options["fix"] if type(options.get("fix")) is dict else {}
    passed = [name for name in chosen if not isinstance(fixed.get(name), Default)]
    if passed == chosen == names[: len(chosen)]:
        return function, chosen
    return functools.partial(call_by_names, function, required, chosen, passed), chosen


def call_by_names(
    function: Function, required: int, names: list[str], passed: list[str], x: Any, *values: Any
) -> Any:
    keywords = {name: values[names.index(name)] for name in passed[required:]}
    return function(x, *values[:required], **keywords)


def predictor_table(x: Any, rows: int) -> Table:
    """One predictor is named x. Several, one to a row or else to a column, are x1, x2, ..."""
    if is_dated(x):
        return Table([in_seconds("x", x)])
    values = doubles(x, "x")
    if values.size == rows or values.ndim < 2:
        return Table([Column("x", values.reshape(-1))])
    if values[0].size != rows:
        values = np.ascontiguousarray(np.moveaxis(values, -1, 0))
    return Table([Column(f"x{k + 1}", each.reshape(-1)) for k, each in enumerate(values)])


def function_argument(x: Any) -> Any:
    """x as a function is given it: as doubles if it is like an array, and otherwise as it is."""
    if is_table(x) or not (isinstance(x, list | tuple | range) or hasattr(x, "__array__")):
        return x
    try:
        return doubles(x, "x")
    except ValueError:
        return x


def computes_with_dates(function: Function, dates: Any, parameters: int) -> bool:
    """One that does not is given seconds, as a formula is."""
    try:
        with np.errstate(all="ignore"):
            return not is_dated(function(dates, *np.ones(parameters)))
    except TypeError:
        return False
    except (ArithmeticError, ValueError):
        return True


def complex_formula(function: Function, x: Any, options: Mapping[str, Any]) -> str | None:
    """The model of a complex y, as the formulas that tracing finds for its two parts, if any."""
    function, names = parameters_of(function, options)
    x = doubles(x, "x")
    # The first statement keeps the parameters in their order.
    statements = ["_ := " + " + ".join(f"`{name}`" for name in names)]
    for name, part in (("real", np.real), ("imag", np.imag)):
        traced = _core.Curve(lambda *a, part=part: part(function(*a)), x, x.size, names, None)
        if traced.evaluation != "traced" or traced.columns != ["x"] or traced.formula[-3:] == "...":
            return None
        statements.append(f"y.{name} ~ {traced.formula}")
    return "; ".join(statements)


def curve(
    model: str | Function,
    x: Any,
    rows: int,
    options: Mapping[str, Any],
    large: list[Any] | None = None,
) -> Any:
    """A `_core.Curve` that gives `rows` values.

    `x` is an array; or a table for a formula, or a Column for a function. With `large`, a
    function's x is `kept`.
    """
    if isinstance(model, str):
        return _core.Curve(model, x if is_table(x) else predictor_table(x, rows))
    if not callable(model):
        raise TypeError(f"the model must be a formula or a function, not {type(model).__name__}")
    function, names = parameters_of(model, options)
    if _core.holds_doubles(x):
        # A large one is among the curve's columns.
        x = x.copy() if large is not None and x.size <= MOST_COPIED else x
        return _core.Curve(function, x, rows, names, None)
    x = x if isinstance(x, Column) else function_argument(x)
    x = x if large is None else kept(x, large)
    axis = x if isinstance(x, Column) else None
    if is_dated(x):
        axis = in_seconds("x", x)
        axis = axis._replace(values=axis.values.reshape(np.shape(x)))
    if axis and not (is_dated(x) and computes_with_dates(function, x, len(names))):
        x = axis.values
    return _core.Curve(function, x, rows, names, None, axis)
