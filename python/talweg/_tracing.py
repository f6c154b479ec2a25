"""Makes a tracer behave as an ndarray: broadcasting, indexing, methods and conversions."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from talweg import _blocks
from talweg._blocks import Tracer, Value, is_column, is_tracer, shape_of
from talweg._data import doubles
from talweg._operands import (
    converted,
    elementwise,
    is_complex,
    is_known,
    known,
    lifted,
    numbers_of,
    operand,
    tracers_in,
    where,
)

#: Up to this size, an array that is assigned to is held element by element.
SHORT = 64
#: Each curve that is joined end to end is computed on the rows of all, so the cost is quadratic.
MOST_JOINED_CURVES = 16


def operation(ufunc: Any, *inputs: Any) -> Value:
    """Applies a ufunc that the graph has, to real or complex operands."""
    if any(map(is_complex, inputs)):
        from talweg._complex import apply

        if (anchor := next((t for t in tracers_in(inputs) if t._open), None)) is not None:
            return apply(anchor, ufunc.__name__, inputs)
    return elementwise(ufunc, *inputs)


def array_ufunc(
    ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]
) -> Value:
    from talweg._functions import COMPOSITES, REDUCTIONS

    name = ufunc.__name__
    (out,) = keywords.pop("out", (None,))
    tracers = list(tracers_in((inputs, out)))
    anchor = next((t for t in tracers if not is_known(t)), tracers[0])
    if keywords.get("dtype") in (float, np.float64, None):
        keywords.pop("dtype", None)
    plainly = method == "__call__" and not keywords
    if not anchor._open or (is_known(anchor) and out is not None and not is_tracer(out)):
        return getattr(ufunc, method)(
            *known(inputs), **keywords, **({} if out is None else {"out": known(out)})
        )
    if plainly and Tracer._is_operation(ufunc):
        result = operation(ufunc, *inputs)
    elif plainly and name in COMPOSITES:
        result = COMPOSITES[name](*(lifted(anchor, each) for each in inputs))
    elif is_known(anchor):
        result = getattr(ufunc, method)(*known(inputs), **keywords)
    elif method == "reduce" and ufunc in REDUCTIONS:
        result = REDUCTIONS[ufunc](*inputs, **{"axis": 0, **keywords})
    elif method == "outer":
        first, second = (lifted(anchor, each) for each in inputs)
        result = ufunc(first[(..., *[None] * second.ndim)], second)
    else:
        anchor._refuse(f"it calls {name}, which has no rule for its derivative", needs_values=True)
    if out is None:
        return result
    if is_tracer(out):
        return assigned(out, result)
    anchor._note_write()
    return result + np.broadcast_to(0.0, out.shape) if shape_of(result) != out.shape else result


def assigned(target: Value, value: Value) -> Value:
    value = lifted(target, value)
    target._become(value if value.shape == target.shape else value + np.zeros(target.shape))
    return target


def plain_key(key: Any) -> Any:
    return converted(key, lambda k: numbers_of(k, "it picks elements by a parameter's value"))


def get_item(tracer: Value, key: Any) -> Value:
    if not tracer._open:
        return numbers_of(tracer)[known(key)]
    key = plain_key(key)
    return (
        numbers_of(tracer)[key]
        if is_known(tracer) and not keeps_all(tracer, key)
        else _blocks.indexed(tracer, key)
    )


def keeps_all(tracer: Value, key: Any) -> bool:
    """Whether the key only adds axes, as in x[:, None]."""
    keys = key if type(key) is tuple else (key,)
    return all(k is None or k is ... or (type(k) is slice and k == slice(None)) for k in keys)


def set_item(tracer: Value, key: Any, value: Any) -> None:
    value = operand(tracer, value)
    if is_tracer(key) and key.shape == tracer.shape and not shape_of(value):
        assigned(tracer, where(key, value, tracer))
        return
    key = plain_key(key)
    places = np.asarray(np.arange(tracer.size).reshape(tracer.shape)[key])
    if places.size == 0:
        return
    short = tracer.size <= SHORT and tracer.size != tracer._data_rows
    if not short and is_column(tracer) and is_column(value):
        assigned(tracer, scattered(tracer, places, lifted(tracer, value)))
    elif (
        not short and tracer.ndim == 1 and places.ndim <= 1 and (np.diff(places.ravel()) == 1).all()
    ):
        middle = lifted(tracer, value) + np.zeros(places.size)
        parts = [tracer[: int(places.flat[0])], middle, tracer[int(places.flat[-1]) + 1 :]]
        assigned(tracer, _blocks.joined(tracer, parts, 0))
    elif tracer.size <= _blocks.MOST_CELLS:
        scalars = _blocks.scalars_of(tracer).flatten()
        scalars[places.ravel()] = np.broadcast_to(_blocks.scalars_of(value), places.shape).ravel()
        assigned(tracer, _blocks.from_scalars(tracer, scalars.reshape(tracer.shape)))
    else:
        # It may be a gradient, which is not needed. If it is used, the check of the trace fails.
        assigned(tracer, math.nan)


def scattered(target: Value, places: Any, value: Value) -> Value:
    """The target with the value put at some places. The value is widened to all rows."""
    sources = np.zeros(target.size, int)
    sources[places] = np.arange(value.size).reshape(value.shape)
    chosen = np.zeros(target.size, bool)
    chosen[places] = True
    return where(chosen.reshape(target.shape), value._gather(sources.reshape(target.shape)), target)


def pieces(anchor: Value, result: Any) -> list[Value]:
    """A function's result, as nodes that follow one another."""
    if result is None:
        anchor._refuse("it returns None", needs_values=True)
    parts = [
        lifted(anchor, each) for each in _blocks.pieces_in_order(anchor, lifted(anchor, result))
    ]
    many = len(parts) > SHORT or len(parts) == anchor._data_rows
    rows = anchor._as_rows(parts) if many and all(each.size == 1 for each in parts) else None
    return parts if rows is None else [rows]


def as_one_node(anchor: Value, result: Any) -> Value:
    parts = pieces(anchor, result)
    if len(parts) == 1:
        return parts[0]
    if len(parts) > MOST_JOINED_CURVES:
        anchor._refuse("it builds its result one element at a time")
    whole, start = anchor._lift(0.0)._with_shape([sum(each.size for each in parts)]), 0
    for each in parts:
        whole = scattered(whole, np.arange(start, start := start + each.size), each.ravel())
    return whole


def predictors(x: Any, rows: int) -> list[Any]:
    """The arrays in x, if it holds one to a row."""
    several = isinstance(x, np.ndarray) and x.ndim > 1 and x.dtype == float and x[0].size == rows
    return list(x) if several else []


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The value of a call that the user did not ask for, or None if it fails."""
    try:
        with np.errstate(all="ignore"):
            return doubles(function(*arguments))
    except Exception:
        return None


def read_only(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return x


def private_copy(x: Any) -> Any:
    return x.copy() if isinstance(x, np.ndarray) else x


class Methods:
    """What the extension's Tracer type is given, beyond its arithmetic."""

    # Both make NumPy's subclasses, and pandas, leave an operation to the tracer.
    __array_priority__ = 1000.0
    __pandas_priority__ = 10_000

    __setitem__ = set_item

    def __array_function__(
        self: Value, function: Any, _: Any, arguments: Any, keywords: Any
    ) -> Value:
        from talweg._functions import call

        return call(self, function, arguments, keywords)

    def __array__(self: Value, dtype: Any = None, copy: bool | None = None) -> Any:
        if is_known(self):
            return (np.array if copy else np.asarray)(numbers_of(self), dtype)
        if dtype is not None and dtype != object:  # noqa: E721 - a dtype equals its type.
            self._refuse("it puts a parameter into an array of plain numbers", needs_values=True)
        if self.shape and "dot" in sys._getframe(1).f_code.co_names:
            self._note_dot()
        return _blocks.scalars_of(self)

    def __bool__(self: Value) -> bool:
        return bool(numbers_of(self, "it branches on a parameter"))

    def __float__(self: Value) -> float:
        return float(
            numbers_of(
                self, "it passes a parameter to math, or to other code that needs a plain number"
            )
        )

    def __int__(self: Value) -> int:
        return int(float(self))

    def __round__(self: Value, digits: int | None = None) -> Any:
        return round(float(self), digits)

    def __hash__(self: Value) -> int:
        return hash(numbers_of(self, "it looks up a parameter's value"))

    def __format__(self: Value, style: str) -> str:
        return format(numbers_of(self, "it prints a parameter"), style)

    def __str__(self: Value) -> str:
        return str(numbers_of(self, "it prints a parameter"))

    def __repr__(self: Value) -> str:
        return repr(numbers_of(self, "it prints a parameter"))

    def __len__(self: Value) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self: Value) -> Iterator[Value]:
        return iter(numbers_of(self)) if is_known(self) else map(self.__getitem__, range(len(self)))

    def __copy__(self: Value, _: Any = None) -> Value:
        return self._copy()

    __deepcopy__ = copy = __copy__

    def __getattr__(self: Value, name: str) -> Any:
        if name.startswith("_") or not (hasattr(np.ndarray, name) or hasattr(np, name)):
            raise AttributeError(name)
        function = getattr(np, name, None)
        # An array of objects applies a ufunc by calling each element's method of that name.
        if name in METHODS or (isinstance(function, np.ufunc) and not self.shape):
            return functools.partial(getattr(np, name), self)
        if not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if is_known(self) and name not in ("sort", "fill", "put", "resize", "partition"):
            return getattr(numbers_of(self), name)
        self._refuse(f"it uses an array's {name}")

    ndim = property(lambda self: len(self.shape))
    dtype = property(lambda self: np.dtype(bool if self._logical else float))
    real = property(lambda self: self)
    T = property(np.transpose)

    def reshape(self: Value, *shape: Any) -> Value:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def flatten(self: Value) -> Value:
        return np.ravel(self)

    def item(self: Value) -> Value:
        return np.reshape(self, ())

    def tolist(self: Value) -> Any:
        return (numbers_of(self) if is_known(self) else _blocks.scalars_of(self)).tolist()

    def astype(self: Value, dtype: Any, **_: Any) -> Value:
        if np.dtype(dtype) == float or (self._logical and np.dtype(dtype) == int):
            return self * 1.0
        return numbers_of(self, f"it converts to {np.dtype(dtype)}").astype(dtype)


METHODS = {
    *("all", "any", "max", "mean", "min", "prod", "std", "sum", "var"),
    *("clip", "conj", "cumsum", "dot", "ravel", "squeeze", "take", "transpose"),
}


def in_place(operator: Callable[[Value, Any], Value]) -> Callable[[Value, Any], Value]:
    """Only an array is changed in place. A number's name is bound to the result."""

    def update(self: Value, other: Any) -> Value:
        result = operator(self, other)
        return assigned(self, result) if self.shape and self._open else result

    return update


def install() -> None:
    """Gives Tracer its Methods, and NumPy's definition of each operator that it lacks."""
    operators = vars(np.lib.mixins.NDArrayOperatorsMixin)
    for name, method in operators.items():
        if callable(method) and name not in vars(Tracer):
            forward = name.replace("__i", "__")
            updates = forward != name and forward in operators
            setattr(Tracer, name, in_place(getattr(Tracer, forward)) if updates else method)
    for name, method in vars(Methods).items():
        if name not in ("__module__", "__dict__", "__weakref__", "__doc__"):
            setattr(Tracer, name, method)


install()
