"""The values in a trace, and passing between tracers and NumPy's own arrays.

A tracer is *symbolic* if it stands for nodes of the graph, and it *varies* if those depend on a
parameter: x is symbolic, but does not vary. Other tracers only wrap an ndarray, so that a parameter
can be stored in it later. Asking for the numbers of one that varies ends the trace, so that a
branch on a parameter is never frozen.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

import talweg._core as _core
from talweg._data import doubles

Tracer, Remedy = _core.Tracer, _core.Remedy
#: A Tracer, an ndarray of numbers, or a number.
Value = Any
Rule = Callable[..., Any]

#: A symbolic tracer has one of these types. Doubles hold their values exactly, up to 2^53.
DTYPES = {
    "b": np.dtype(bool),
    "i": np.dtype(np.int64),
    "f": np.dtype(float),
    "c": np.dtype(complex),
}
NUMBERS = (float, int, bool, complex)


class Proxy:
    """Stands for an object that a mirrored function can reach. See `mirror`."""

    __slots__ = ("__weakref__", "_target")
    _target: Any


def unproxied(value: Any) -> Any:
    return value._target if issubclass(type(value), Proxy) else value


def refuse(reason: str, remedy: Any = Remedy.none) -> NoReturn:
    _core.note_refusal(reason, remedy)
    raise _core.Untraceable(reason)


def is_symbolic(value: Any) -> bool:
    return type(value) is Tracer and value._symbolic


def varies(value: Any) -> bool:
    return any(each._varies for each in symbols_in((value,)))


def symbols_in(values: Any) -> list[Value]:
    """The symbolic tracers among some values, and inside their lists, tuples and dicts."""
    found = []
    for value in values:
        kind = type(value)
        if kind is Tracer:
            if value._symbolic:
                found.append(value)
        elif kind is np.ndarray:
            if value.dtype.kind == "O":
                found += symbols_in(value.flat)
        elif kind not in NUMBERS and isinstance(value, (list, tuple, dict)):
            value = unproxied(value)
            found += symbols_in(value.values() if isinstance(value, dict) else value)
    return found


def numbers_of(tracer: Value, reason: str = "it uses a parameter's value") -> Any:
    """Those of a symbolic array are read-only, and while they live it cannot be written to."""
    if (array := tracer._wrapped) is not None:
        return array.view()
    if tracer._varies:
        refuse(reason)
    values: Any = tracer._numbers()
    if tracer._kind == "c":
        values = values + 1j * tracer.imag._numbers()
    values = np.asarray(values, tracer.dtype).reshape(tracer.shape)
    if tracer._scalar:
        return values[()]
    if not tracer._symbolic:  # It has outlived its call, and is an ordinary array from now on.
        tracer._become(wrapped(values.copy()))
        return numbers_of(tracer)
    values = np.asarray(values.data.toreadonly())
    tracer._lend(values)
    return values


def known(value: Any, reason: str = "it uses a parameter's value") -> Any:
    """The value with numbers in place of tracers, inside lists, tuples and dicts too."""
    value = unproxied(value)
    kind = type(value)
    if kind is Tracer:
        return numbers_of(value, reason)
    if kind is list or kind is tuple:
        return kind([known(each, reason) for each in value])
    if kind is dict:
        return {key: known(each, reason) for key, each in value.items()}
    if kind is np.ndarray and value.dtype.kind == "O" and symbols_in(value.flat):
        return known(operand(value), reason)
    return value


def wrapped(value: Any) -> Any:
    """An ndarray of numbers as a tracer that shares its memory; anything else as it is."""
    if type(value) is not np.ndarray or value.dtype.kind not in "biufc":
        return value
    view = value.view()
    tracer = _core.wrap(view)
    _core.wrappers().setdefault(id(view.base), []).append(weakref.ref(tracer))
    return tracer


def computed(function: Rule, arguments: Any, keywords: dict[str, Any]) -> Any:
    """What NumPy itself gives, where no argument varies."""
    result = function(*known(arguments), **known(keywords))
    if not _core.wraps_results():
        return result
    return type(result)(map(wrapped, result)) if type(result) in (list, tuple) else wrapped(result)


def operand(value: Any) -> Value:
    """A symbolic tracer, an ndarray of numbers, or one of Python's numbers."""
    kind = type(value)
    if kind is Tracer:
        return value if value._symbolic else np.asarray(numbers_of(value))
    if kind in NUMBERS:
        return value
    value = unproxied(value)
    if isinstance(value, (list, tuple)) and symbols_in(value):
        if all(type(each) is Tracer and each._scalar and each._kind == "f" for each in value):
            return _core.join(value, "f", (len(value),))
        parts = [*map(operand, value)]
        if len(shapes := {*map(shape_of, parts)}) > 1:
            raise ValueError("the elements of a list have different shapes")
        return joined(parts, (len(parts), *shapes.pop()))
    if isinstance(value, np.matrix):
        raise NotImplementedError("an np.matrix")
    array = np.asarray(value)
    if array.dtype.kind == "O" and isinstance(value, np.ndarray):
        return reshaped(lifted(array.ravel().tolist()), array.shape)
    if (hasattr(value, "iloc") and array.dtype.kind == "O") or np.ma.is_masked(value):
        return doubles(value)
    if array.dtype.kind not in "biufc":
        raise NotImplementedError(f"a {type(value).__name__}")
    return array


def shape_of(value: Value) -> tuple[int, ...]:
    return getattr(value, "shape", ())


def dtype_of(value: Value) -> Any:
    return np.dtype(type(value)) if type(value) in NUMBERS else value.dtype


def kind_of(dtype: Any) -> str:
    """Refuses a type whose rounding or overflow the graph would not follow."""
    dtype = np.dtype(dtype)
    if dtype.kind not in DTYPES or dtype != DTYPES[dtype.kind]:
        raise NotImplementedError(f"the type {dtype}")
    return str(dtype.kind)


def lifted(value: Any, dtype: Any = None) -> Value:
    """A symbolic tracer, of the given type or else of the widest of its own kind."""
    value = operand(value)
    if type(value) is not Tracer:
        array = np.asarray(value) if dtype is None else np.asarray(value).astype(dtype, copy=False)
        return _core.lift(array, array.dtype.kind.replace("u", "i"), type(value) in NUMBERS)
    if dtype is None or (kind := kind_of(dtype)) == value._kind:
        return value
    if kind == "i" and value._kind != "b":
        if value._varies:
            refuse("it converts a parameter to a whole number")
        return lifted(numbers_of(value), dtype)
    return (value != 0)._as("b", value._scalar) if kind == "b" else value._as(kind, value._scalar)


def joined(parts: Sequence[Value], shape: Sequence[int]) -> Value:
    """A new array of the elements of each operand in turn."""
    kind = kind_of(np.result_type(*{*map(dtype_of, parts)}))
    return _core.join(
        [each if type(each) is float else lifted(each) for each in parts], kind, shape
    )


def reshaped(tracer: Value, shape: Any) -> Value:
    """For reading only: it shares the tracer's elements even where NumPy would copy them."""
    return tracer._view(tracer._places.reshape(shape))


def spread(tracer: Value, shape: Sequence[int]) -> Value:
    """Broadcast, for reading only."""
    if tracer.shape == shape:
        return tracer
    if tracer.size == math.prod(shape):
        return reshaped(tracer, shape)
    return tracer._view(np.broadcast_to(tracer._places, shape))


def elementwise(name: str, *operands: Any) -> Value:
    """An operation of the graph, or a function of formulas, on operands that broadcast."""
    tracers = [*map(lifted, operands)]
    shapes = {each.shape for each in tracers} - {()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    return _core.apply(name, shape, [t if t.size == 1 else spread(t, shape) for t in tracers])


def promoted(*operands: Value) -> Any:
    return np.result_type(*(each if type(each) in NUMBERS else each.dtype for each in operands))


def where(condition: Any, a: Any, b: Any) -> Value:
    if (quick := _core.apply_quickly("where", condition, a, b)) is not None:
        return quick
    a, b = operand(a), operand(b)
    kind = kind_of(promoted(a, b))
    chosen = elementwise("where", lifted(condition, bool), a, b)
    return chosen._as(kind, chosen._scalar)


def by_parts(linear: Rule, tracer: Value, *rest: Any) -> Value:
    """Applies a linear function of real arrays, and keeps the tracer's type."""
    if tracer._kind == "c":
        return linear(tracer.real, *rest) + 1j * linear(tracer.imag, *rest)
    result = linear(tracer, *rest)
    return result._as("i", result._scalar) if tracer._kind == "i" else result


def as_result(tracer: Value) -> Value:
    """NumPy gives a number in place of an array with no axes."""
    return tracer if tracer.shape or tracer._scalar else tracer._as(tracer._kind, True)
