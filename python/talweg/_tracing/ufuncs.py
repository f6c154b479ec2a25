"""NumPy's ufuncs and their methods, with NumPy's own choice of types."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing.indexing import assign, assign_where, dispatch
from talweg._tracing.masked import PICKS, Masked
from talweg._tracing.values import (
    Rule,
    Value,
    as_result,
    by_parts,
    dtype_of,
    elementwise,
    joined,
    kind_of,
    known,
    lifted,
    operand,
    reshaped,
    shape_of,
    spread,
    where,
)

#: A running sum of up to this many elements is written out, so that a fit can add up parameters.
LONGEST_WRITTEN_SUM = 32
#: Those that on whole numbers and on truth values give what doubles give.
EXACT = {
    *("add", "subtract", "multiply", "negative", "positive", "absolute", "sign", "square"),
    *("maximum", "minimum", "fmax", "fmin", "floor", "ceil", "trunc", "conjugate"),
}
#: The graph has no bits, so these are traced on truth values alone.
BITWISE = {
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "bitwise_xor": np.logical_xor,
    "invert": np.logical_not,
}
#: Those whose reduction does not depend on the order of its operands.
REORDERABLE = (
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp),
    *(np.logical_and, np.logical_or, np.logical_xor),
)


def floor_divide(a: Value, b: Value) -> Value:
    return np.floor((a - a % b) / b + 0.5)


def logaddexp(a: Value, b: Value) -> Value:
    """The choice keeps both the value and its derivative from overflowing."""
    larger, smaller = where(a > b, a, b), where(a > b, b, a)
    return where(smaller == -math.inf, larger, larger + np.log1p(np.exp(smaller - larger)))


#: Real ufuncs that the graph lacks, by name, so that SciPy's need no import. Operands are tracers.
COMPOSITES: dict[str, Rule] = {
    "exp2": lambda x: np.exp(math.log(2) * x),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.sign(x) * np.floor(abs(x)),
    "floor_divide": floor_divide,
    "fmod": lambda a, b: np.sign(a) * (abs(a) % abs(b)),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "fmin": lambda a, b: where((a < b) | (b != b), a, b),
    "fmax": lambda a, b: where((a > b) | (b != b), a, b),
    "copysign": lambda a, b: where(b < 0, -abs(a), abs(a)),
    "heaviside": lambda x, middle: where(x == 0, middle, (np.sign(x) + 1) / 2),
    "logaddexp": logaddexp,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_xor": lambda a, b: elementwise("not_equal", a == 0, b == 0),
}
#: The same, for those that hold for complex operands too.
COMPLEX_COMPOSITES: dict[str, Rule] = {
    "positive": lambda z: z * 1.0,
    "reciprocal": lambda z: 1.0 / z,
    "conjugate": lambda z: z.real - 1j * z.imag if z._kind == "c" else z * 1.0,
    "isnan": lambda z: z != z,
    "logical_not": lambda z: z == 0.0,
}
#: Ufuncs that are not elementwise. Each takes the operands as they were given.
GENERALIZED: dict[str, Rule] = {}


@functools.lru_cache(maxsize=512)
def is_standard(ufunc: Any) -> bool:
    """Whether its name can be trusted."""
    name = ufunc.__name__
    homes = (np, sys.modules.get("scipy.special._ufuncs"), sys.modules.get("scipy.special"))
    return any(getattr(home, name, None) is ufunc for home in homes)


def type_for_promotion(value: Value) -> Any:
    return type(value) if type(value) in (int, float, complex) else dtype_of(value)


def apply(ufunc: Any, *inputs: Any, dtype: Any = None) -> Value:
    name = ufunc.__name__
    if name in GENERALIZED and dtype is None:
        return GENERALIZED[name](*inputs)
    operands = [*map(operand, inputs)]
    chosen = {} if dtype is None else {"signature": (*[None] * ufunc.nin, np.dtype(dtype))}
    *loop, result_type = ufunc.resolve_dtypes((*map(type_for_promotion, operands), None), **chosen)
    kind = kind_of(result_type)
    whole = all(each.kind in "biu" for each in loop)
    if name == "power" and type(inputs[1]) is int and inputs[1] == 2 and dtype is None:
        return apply(np.square, operands[0])
    if whole and kind == "b" and name in BITWISE:
        return BITWISE[name](*operands)
    if whole and kind != "b" and name not in EXACT:
        raise NotImplementedError("whole numbers")
    # Any whole number is exact as a double; a narrower float is not.
    kinds = {"f" if each.kind in "biu" else kind_of(each) for each in loop}
    tracers = [lifted(each) for each in operands]
    tracers = [each if each._kind in "fc" else lifted(each, float) for each in tracers]
    if "c" in kinds and all(each._kind != "c" for each in tracers):
        tracers[0] = lifted(tracers[0], complex)
    if name in COMPLEX_COMPOSITES:
        result = COMPLEX_COMPOSITES[name](*tracers)
    elif name in COMPOSITES and "c" not in kinds:
        result = COMPOSITES[name](*tracers)
    elif _core.is_operation(name) or name == "wofz":
        result = elementwise(name, *tracers)
    else:
        raise NotImplementedError("complex numbers" if name in COMPOSITES else "")
    if kind == "b" and name in EXACT:
        result = result != 0
    return result._as(kind, not result.shape)


def call(
    ufunc: Any,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
) -> Value:
    if ufunc.nout != 1 or (dtype is not None and casting == "unsafe"):
        raise NotImplementedError
    if out is None:
        if where is not True:
            raise NotImplementedError("where, but no out")
        return apply(ufunc, *inputs, dtype=dtype)
    result = ufunc(*inputs) if dtype is None else apply(ufunc, *inputs, dtype=dtype)
    if where is True:
        assign(out, ..., result)
    else:
        assign_where(out, where, result)
    return out


def axes_of(a: Value, axis: Any) -> list[int]:
    every = range(a.ndim)
    if axis is None or not a.shape:
        return list(every)
    return sorted(every[k] for k in np.atleast_1d(known(axis)).astype(int))


def grouped(primitive: Rule, a: Value, axes: list[int]) -> Value:
    """Reduces along the axes with `_core.scatter` or its like, and leaves them with length 1."""
    shape = [1 if k in axes else length for k, length in enumerate(a.shape)]
    groups = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return primitive(a, np.broadcast_to(groups, a.shape), shape)


def by_halves(ufunc: Any, a: Value, axes: list[int]) -> Value:
    shape = [1 if k in axes else length for k, length in enumerate(a.shape)]
    places = np.moveaxis(a._places, axes, range(len(axes)))
    rest = a._view(places.reshape(-1, *shape))
    while (count := len(rest)) > 1:
        half = count // 2
        pairs = ufunc(rest[:half], rest[half : 2 * half])
        rest = joined([pairs, rest[2 * half :]], (count - half, *shape))
    return rest._take(rest._places.reshape(shape))


def reduced(ufunc: Any, a: Value, axes: list[int]) -> Value:
    if ufunc is np.add and a._kind != "b":
        return by_parts(lambda part: grouped(_core.scatter, part, axes), a)
    if ufunc is np.maximum and a._kind == "f":
        return grouped(_core.largest, a, axes)
    if ufunc is np.minimum and a._kind == "f":
        return -grouped(_core.largest, -a, axes)
    if ufunc is np.logical_or:
        return grouped(_core.scatter, a, axes) != 0
    if ufunc is np.logical_and:
        return grouped(_core.scatter, ~a, axes) == 0
    return by_halves(ufunc, a, axes)


def for_reduction(ufunc: Any, a: Any, dtype: Any) -> Value:
    """The operand in the type that a reduction works in."""
    if ufunc not in REORDERABLE:
        raise NotImplementedError
    a = lifted(a)
    if dtype is None:
        counts = ufunc in (np.add, np.multiply) and a._kind == "b"
        dtype = bool if "logical" in ufunc.__name__ else np.int64 if counts else a.dtype
    if ufunc is np.logaddexp and np.dtype(dtype) != float:
        raise NotImplementedError("whole numbers")
    return lifted(a, dtype)


def reduce(ufunc: Any, a: Any, axis: Any = 0, dtype: Any = None, **more: Any) -> Value:
    keepdims, mask = more.pop("keepdims", False), more.pop("where", True)
    initial = more.pop("initial", None)
    if more:
        raise NotImplementedError(", ".join(more))
    a = for_reduction(ufunc, a, dtype)
    initial = None if initial is None else lifted(initial, a.dtype)
    if mask is not True:
        a = where(
            mask, a, lifted(ufunc.identity, a.dtype) if ufunc.identity is not None else initial
        )
    axes = axes_of(a, axis)
    kept = [1 if k in axes else length for k, length in enumerate(a.shape)]
    if a.size == 0:
        result = lifted(ufunc.reduce(np.zeros(a.shape, a.dtype), tuple(axes), keepdims=True))
    else:
        result = reduced(ufunc, a, axes)
    result = result if initial is None else ufunc(result, initial)
    shape = kept if keepdims else [n for k, n in enumerate(kept) if k not in axes]
    return as_result(result._take(result._places.reshape(shape)))


def accumulate(ufunc: Any, a: Any, axis: int = 0, dtype: Any = None) -> Value:
    """A long running sum is one node. Anything else doubles its reach in each round."""
    a = for_reduction(ufunc, a, dtype)
    long = a.size > LONGEST_WRITTEN_SUM or a.size == _core.data_rows() > 1
    if ufunc is np.add and a._kind != "b" and a.shape[axis] == a.size and long:
        return by_parts(lambda part: _core.apply("cumsum", a.shape, [part]), a)
    result = a._take(a._places)
    along, reach = result._view(np.moveaxis(result._places, axis, 0)), 1
    while reach < len(along):
        along[reach:] = ufunc(along[:-reach], along[reach:])
        reach *= 2
    return result


def outer(ufunc: Any, a: Any, b: Any) -> Value:
    a, b = operand(a), operand(b)
    dtype = np.result_type(dtype_of(a), dtype_of(b))
    a = lifted(a, dtype)
    return ufunc(reshaped(a, (*a.shape, *[1] * len(shape_of(b)))), lifted(b, dtype))


def at(ufunc: Any, a: Value, key: Any, b: Any) -> None:
    if ufunc not in (np.add, np.subtract, np.maximum, np.minimum) or a.dtype.kind not in "fc":
        raise NotImplementedError
    places = np.asarray(np.arange(a.size, dtype=np.int32).reshape(a.shape)[known(key, PICKS)])
    if places.size == 0:
        return
    if a.ndim == np.ndim(b) == 1 < places.ndim:  # NumPy 2.4 reads past the end of b.
        raise NotImplementedError("values that are broadcast over an index")
    named = np.zeros(a.shape, bool)
    np.put(named, places, True)
    groups, shape = (np.cumsum(named, dtype=np.int32) - 1)[places], (np.count_nonzero(named),)
    b = spread(lifted(b, a.dtype), places.shape)
    if ufunc in (np.add, np.subtract):
        change = by_parts(_core.scatter, b, np.asarray(groups), shape)
    else:
        sign = 1 if ufunc is np.maximum else -1
        change = sign * _core.largest(sign * b, np.asarray(groups), shape)
    assign(a, named, ufunc(a[named], change))


def with_out(function: Rule) -> Rule:
    """Gives a rule the keyword `out`, for an array of the result's own type."""

    def store(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        if out is None:
            return result
        if dtype_of(result) != out.dtype:
            raise NotImplementedError("an out of another type")
        assign(out, ..., result)
        return out

    return store


METHODS: dict[str, Rule] = {
    "__call__": call,
    "reduce": with_out(reduce),
    "accumulate": with_out(accumulate),
    "outer": with_out(outer),
    "at": at,
}


def array_ufunc(ufunc: Any, method: str, inputs: Any, keywords: dict[str, Any]) -> Value:
    def traced(*arguments: Any, **more: Any) -> Value:
        if method not in METHODS or not is_standard(ufunc):
            raise NotImplementedError
        return METHODS[method](ufunc, *arguments, **more)

    if masked := [each for each in inputs if type(each) is Masked]:
        return masked[0].__array_ufunc__(ufunc, method, *inputs, **keywords)
    if type(keywords.get("out")) is tuple and ufunc.nout == 1:
        (keywords["out"],) = keywords["out"]
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    symbolic = method in ("__call__", "outer", "at") or "out" in keywords
    return dispatch(name, getattr(ufunc, method), traced, inputs, keywords, symbolic)
