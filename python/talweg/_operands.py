"""The operands of a traced operation: tracers, arrays and numbers, broadcast to one shape.

A value that depends on no parameter is simply computed when NumPy needs its numbers. Asking for the
numbers of any other ends the trace, so that a branch on a parameter is never frozen.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from talweg import _blocks
from talweg._blocks import Value, blocks_of, is_column, is_tracer, shape_of
from talweg._data import doubles


def tracers_in(value: Any) -> Iterator[Value]:
    if is_tracer(value):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from tracers_in(each)
    elif isinstance(value, dict):
        yield from tracers_in(list(value.values()))
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from filter(is_tracer, value.flat)


def is_known(tracer: Value) -> bool:
    """One that has outlived its call has the value that it would have had at the start."""
    return not (tracer._open and tracer._varies)


def converted(value: Any, convert: Callable[[Value], Any]) -> Any:
    """Converts each tracer, inside lists, tuples and dicts too."""
    if is_tracer(value):
        return convert(value)
    if type(value) in (list, tuple):
        return type(value)(converted(each, convert) for each in value)
    if type(value) is dict:
        return {key: converted(each, convert) for key, each in value.items()}
    return value


def numbers_of(tracer: Value, reason: str = "it uses a parameter's value") -> Any:
    if not is_known(tracer):
        tracer._refuse(reason, needs_values=True)
    if tracer._blocks is not None:
        return np.vectorize(float)(_blocks.scalars_of(tracer))
    values = tracer._value()
    return (values.astype(bool) if tracer._logical else values)[()]


def known(value: Any) -> Any:
    return converted(value, numbers_of)


def is_complex(value: Any) -> bool:
    return type(value) is complex or getattr(getattr(value, "dtype", None), "kind", "") == "c"


def operand(anchor: Value, value: Any) -> Value:
    """A tracer of the anchor's recording, a plain ndarray of real numbers, or a number."""
    if is_tracer(value):
        return value if value._same_recording(anchor) else operand(anchor, numbers_of(value))
    if type(value) in (float, int, bool):
        return value
    if isinstance(value, list | tuple) and any(t.shape for t in tracers_in(value)):
        return stacked(anchor, value, 0)
    if isinstance(value, np.matrix):
        anchor._refuse("it uses np.matrix", needs_values=True)
    special = hasattr(value, "iloc") or hasattr(value, "mask")
    array = doubles(value) if special and np.asarray(value).dtype != bool else np.asarray(value)
    if array.dtype == object and not any(True for _ in tracers_in(array)):
        array = array.astype(float)
    if array.dtype.kind not in "biufO":
        anchor._refuse(
            "it uses complex numbers" if array.dtype.kind == "c" else "it uses text", True
        )
    return array.item() if array.ndim == 0 else _blocks.from_scalars(anchor, array)


def lifted(anchor: Value, value: Any) -> Value:
    value = operand(anchor, value)
    return value if is_tracer(value) else anchor._lift(value)


def stacked(anchor: Value, arrays: Sequence[Any], axis: int) -> Value:
    parts = [lifted(anchor, each) for each in arrays]
    axis = range(len(parts[0].shape) + 1)[axis]
    shape = (*parts[0].shape[:axis], 1, *parts[0].shape[axis:])
    if any(each.shape != parts[0].shape for each in parts):
        raise ValueError("all input arrays must have the same shape")
    return _blocks.joined(anchor, [_blocks.reshaped(anchor, each, shape) for each in parts], axis)


def spread(value: Value, shape: Sequence[int]) -> Value:
    """Broadcasts a number, an ndarray or one node."""
    size = math.prod(shape_of(value))
    if not is_tracer(value):
        return np.broadcast_to(value, shape) if size > 1 else np.asarray(value).item()
    if value._uniform or size == math.prod(shape):
        return value._with_shape(shape)
    return value._gather(np.broadcast_to(np.arange(size).reshape(value.shape), shape))


def elementwise(function: Callable[..., Value], *inputs: Any) -> Value:
    """Applies a function of scalars and like-shaped nodes to operands of any kind."""
    anchor = next((t for t in tracers_in(inputs) if t._open), None)
    if anchor is None:
        return function(*known(inputs))
    operands = [operand(anchor, each) for each in inputs]
    shapes = {*map(shape_of, operands)} - {()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    if 0 in shape:
        return np.empty(shape)
    if not all(is_column(v) or (not blocks_of(v) and v.size == math.prod(shape)) for v in operands):
        return _blocks.cell_by_cell(anchor, function, operands, shape)
    return spread(lifted(anchor, function(*(spread(each, shape) for each in operands))), shape)


def where(condition: Any, a: Any, b: Any) -> Value:
    def choose(*operands: Value) -> Value:
        anchor = next(filter(is_tracer, operands), None)
        return (
            anchor._where(*map(_blocks.plain, operands))
            if anchor is not None
            else np.asarray(np.where(*operands))[()]
        )

    return elementwise(choose, condition, a, b)
