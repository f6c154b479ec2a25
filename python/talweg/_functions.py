"""NumPy's and SciPy's functions, written over the operations that a graph has."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from talweg import _blocks
from talweg._blocks import Value, is_tracer
from talweg._operands import (
    converted,
    elementwise,
    is_known,
    known,
    lifted,
    operand,
    stacked,
    tracers_in,
    where,
)

#: The largest or smallest of more elements than this makes too large a graph.
MOST_COMPARED = 512
#: A running sum of up to this many elements is written out, as a short sum is.
LONGEST_WRITTEN_SUM = 32
#: Below this, three terms of the series for (exp(x) - 1)/x are exact to rounding.
EXPREL_SERIES = 1e-5
ROOT_2 = math.sqrt(2)


def formula(name: str) -> Callable[..., Value]:
    """A function that formulas have, and NumPy lacks."""

    def on_nodes(*operands: Value) -> Value:
        anchor = next(filter(is_tracer, operands))
        shape = np.broadcast_shapes(*map(_blocks.shape_of, operands))
        return anchor._call(name, shape, *map(_blocks.plain, operands))

    return functools.partial(elementwise, on_nodes)


erfc, erfcx, lgamma = formula("erfc"), formula("erfcx"), formula("lgamma")


# Each choice below keeps both the value and its derivative from overflowing.
def expit(x: Value) -> Value:
    return where(x > 0, 1 / (1 + np.exp(-x)), np.exp(x) / (1 + np.exp(x)))


def logaddexp(a: Value, b: Value) -> Value:
    return where(a > b, a + np.log1p(np.exp(b - a)), b + np.log1p(np.exp(a - b)))


def log_ndtr(x: Value) -> Value:
    return where(x < 0, np.log(erfcx(-x / ROOT_2) / 2) - x * x / 2, np.log1p(-erfc(x / ROOT_2) / 2))


def gamma(x: Value) -> Value:
    return where(x > 0, np.exp(lgamma(x)), math.pi / np.sin(math.pi * x) * np.exp(-lgamma(1 - x)))


def betaln(a: Value, b: Value) -> Value:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def matmul(a: Value, b: Value) -> Value:
    if not (1 <= a.ndim <= 2 and 1 <= b.ndim <= 2) or a.shape[-1] != b.shape[0]:
        a._refuse("it multiplies arrays of these shapes")
    return total(a * b, -1) if b.ndim == 1 else total(a[..., None] * b, -2)


#: Ufuncs by name, so that SciPy's need no import. Each operand is a tracer.
COMPOSITES: dict[str, Callable[..., Value]] = {
    "positive": lambda x: x * 1.0,
    "conjugate": lambda x: x * 1.0,
    "reciprocal": lambda x: 1 / x,
    "exp2": lambda x: np.exp(math.log(2) * x),
    "exp10": lambda x: np.exp(math.log(10) * x),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.sign(x) * np.floor(abs(x)),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "fmod": lambda a, b: a - b * np.trunc(a / b),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "fmin": lambda a, b: where((a < b) | (b != b), a, b),
    "fmax": lambda a, b: where((a > b) | (b != b), a, b),
    "copysign": lambda a, b: where(b < 0, -abs(a), abs(a)),
    "heaviside": lambda x, middle: where(x == 0, middle, (np.sign(x) + 1) / 2),
    "logaddexp": logaddexp,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_not": lambda x: x == 0,
    "logical_xor": lambda a, b: (a == 0) != (b == 0),
    "invert": lambda x: x == 0,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "bitwise_xor": np.logical_xor,
    "matmul": matmul,
    "expit": expit,
    "log_expit": lambda x: -np.logaddexp(0, -x),
    "logit": lambda x: np.log(x / (1 - x)),
    "ndtr": lambda x: erfc(-x / ROOT_2) / 2,
    "log_ndtr": log_ndtr,
    "gamma": gamma,
    "voigt_profile": formula("voigt_profile"),
    "psi": formula("digamma"),
    "betaln": betaln,
    "beta": lambda a, b: where(
        (a > 0) & (b > 0), np.exp(betaln(a, b)), gamma(a) * gamma(b) / gamma(a + b)
    ),
    "xlogy": lambda a, b: where((a == 0) & (b == 0), 0, a * np.log(b)),
    "xlog1py": lambda a, b: where((a == 0) & (b == -1), 0, a * np.log1p(b)),
    "exprel": lambda x: where(abs(x) < EXPREL_SERIES, 1 + x / 2 + x * x / 6, np.expm1(x) / x),
}


def reduction(along: Callable[[Value, int | None], Value]) -> Callable[..., Value]:
    """Gives a reduction along one axis, or along all, NumPy's `axis` and `keepdims`."""

    def reduce(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
        if dtype is not None and np.dtype(dtype) != float:
            a._refuse(f"it converts to {np.dtype(dtype)}", needs_values=True)
        if axis is None and not keepdims:
            return along(a, None)
        every = range(a.ndim)
        axes = sorted(every if axis is None else [every[k] for k in np.atleast_1d(axis)])
        shape = [1 if k in axes else length for k, length in enumerate(a.shape)]
        result = a
        for k in reversed(axes):
            result = lifted(a, along(result, k))
        return result.reshape(shape) if keepdims else result

    return reduce


def folded(ufunc: Any) -> Callable[..., Value]:
    def along(a: Value, axis: int | None) -> Value:
        parts = a.ravel() if axis is None else np.moveaxis(a, axis, 0)
        if len(parts) > MOST_COMPARED:
            a._refuse(f"it reduces a long array with {ufunc.__name__}")
        return functools.reduce(ufunc, parts)

    return reduction(along)


total = reduction(lambda a, axis: _blocks.total(a, a, axis))
REDUCTIONS: dict[Any, Callable[..., Value]] = {
    np.add: total,
    **{u: folded(u) for u in (np.multiply, np.maximum, np.minimum, np.logical_and, np.logical_or)},
}


def mean(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    sums = total(a, axis, keepdims=keepdims)
    return sums / (a.size // sums.size)


def variance(a: Value, axis: Any = None, *, ddof: float = 0) -> Value:
    sums = total((a - mean(a, axis, keepdims=True)) ** 2, axis)
    return sums / (a.size // sums.size - ddof)


def average(a: Value, axis: Any = None, weights: Any = None) -> Value:
    if weights is None:
        return mean(a, axis)
    weights = lifted(a, weights)
    if weights.shape != a.shape:
        weights = weights.reshape([-1 if k == axis % a.ndim else 1 for k in range(a.ndim)])
    return total(a * weights, axis) / np.sum(weights, axis)


def norm(x: Value, ord: Any = None, axis: Any = None) -> Value:
    if ord is not None and ord != "fro" and ((x.ndim > 1 and axis is None) or ord <= 0):
        x._refuse("it takes this norm of a matrix", needs_values=True)
    if ord in (None, 2, "fro"):
        return np.sqrt(total(x * x, axis))
    return np.max(abs(x), axis) if ord == math.inf else total(abs(x) ** ord, axis) ** (1 / ord)


def reshape(a: Value, shape: Any) -> Value:
    return _blocks.reshaped(a, a, _blocks.stand_in(a.shape).reshape(shape).shape)


def with_shape_from(function: Any) -> Callable[..., Value]:
    """For a function that keeps the elements in their order."""
    return lambda a, *rest, **more: reshape(
        a, function(_blocks.stand_in(a.shape), *rest, **more).shape
    )


def with_places_from(function: Any) -> Callable[..., Value]:
    """For a function that only picks or reorders elements."""

    def rearrange(a: Value, *rest: Any, **more: Any) -> Value:
        places = function(np.arange(a.size).reshape(a.shape), *known(rest), **known(more))
        return _blocks.rearranged(a, np.asarray(places))

    return rearrange


def transpose(a: Value, axes: Any = None) -> Value:
    order = range(a.ndim)[::-1] if axes is None else [k % a.ndim for k in axes]
    return _blocks.transposed(a, a, order) if a.ndim > 1 else a


def moveaxis(a: Value, source: int, destination: int) -> Value:
    order = [k for k in range(a.ndim) if k != source % a.ndim]
    order.insert(destination % a.ndim, source)
    return transpose(a, order)


def concatenate(arrays: Sequence[Value], axis: int | None = 0) -> Value:
    if axis is None:
        return concatenate([each.ravel() for each in arrays])
    return _blocks.joined(arrays[0], arrays, range(arrays[0].ndim)[axis])


def roll(a: Value, shift: Any, axis: Any = None) -> Value:
    if a.ndim > 1:
        return with_places_from(np.roll)(a, shift, axis)
    start = -shift % a.size
    return concatenate([a[start:], a[:start]])


def diff(a: Value, n: int = 1, axis: int = -1) -> Value:
    before = (slice(None),) * (axis % a.ndim)
    for _ in range(n):
        a = a[(*before, slice(1, None))] - a[(*before, slice(None, -1))]
    return a


def cumsum(a: Value, axis: int | None = None) -> Value:
    short = a.size <= LONGEST_WRITTEN_SUM and a.size != a._data_rows
    if short or a.ndim > 1 or a._blocks or a._uniform:
        return _blocks.from_scalars(a, np.cumsum(_blocks.scalars_of(a), axis))
    return a._call("cumsum", a.shape, a)


def interp(x: Value, xp: Any, fp: Any) -> Value:
    xp, fp = (np.asarray(each, float) for each in known((xp, fp)))
    if x._data_rows or x._uniform or not (np.ptp(fp) > 0 and (np.diff(xp) > 0).all()):
        x._refuse("it interpolates in a table", needs_values=True)
    return x._call("interp", x.shape, x, xp, fp)


def trapezoid(y: Value, x: Any = None, dx: float = 1.0) -> Value:
    return total((y[..., 1:] + y[..., :-1]) / 2 * (dx if x is None else np.diff(x)), -1)


def dot(a: Value, b: Any) -> Value:
    b = lifted(a, b)
    return a * b if 0 in (a.ndim, b.ndim) else matmul(a, b)


def clip(a: Value, a_min: Any = None, a_max: Any = None, **named: Any) -> Value:
    lower, upper = named.get("min", a_min), named.get("max", a_max)
    a = a if lower is None else np.maximum(a, lower)
    return a if upper is None else np.minimum(a, upper)


def select(conditions: Sequence[Value], choices: Sequence[Any], default: Any = 0) -> Value:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = where(condition, choice, default)
    return default


def piecewise(
    x: Value, conditions: Any, functions: Sequence[Any], *rest: Any, **more: Any
) -> Value:
    conditions = conditions if isinstance(conditions, list | tuple) else [conditions]
    values = [each(x, *rest, **more) if callable(each) else each for each in functions]
    otherwise = values.pop() if len(values) > len(conditions) else 0.0
    return select(conditions[::-1], values[::-1], otherwise)


def polyval(coefficients: Value, x: Any) -> Value:
    return functools.reduce(
        lambda sum, each: sum * x + each, coefficients, 0 * lifted(coefficients, x)
    )


def filled(a: Value, fill_value: Any, dtype: Any = None) -> Value:
    if np.dtype(dtype or a.dtype) != float:
        return np.full(a.shape, fill_value, dtype or a.dtype)
    return lifted(a, fill_value * 1.0)._with_shape(a.shape)


#: The first argument of each is a tracer, or for those in JOINING a list of them.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sum": total,
    "nansum": lambda a, axis=None: total(where(a == a, a, 0), axis),
    "prod": REDUCTIONS[np.multiply],
    **dict.fromkeys(("max", "amax"), REDUCTIONS[np.maximum]),
    **dict.fromkeys(("min", "amin"), REDUCTIONS[np.minimum]),
    "all": REDUCTIONS[np.logical_and],
    "any": REDUCTIONS[np.logical_or],
    "mean": mean,
    "average": average,
    "var": variance,
    "std": lambda a, axis=None, ddof=0: np.sqrt(variance(a, axis, ddof=ddof)),
    "norm": norm,
    "dot": dot,
    "inner": lambda a, b: dot(a, np.transpose(b)),
    "vdot": lambda a, b: dot(a.ravel(), np.ravel(b)),
    "outer": lambda a, b: a.ravel()[:, None] * np.ravel(b),
    "diff": diff,
    "cumsum": cumsum,
    "interp": interp,
    **dict.fromkeys(("trapezoid", "trapz"), trapezoid),
    "transpose": transpose,
    "moveaxis": moveaxis,
    "roll": roll,
    **{f.__name__: with_places_from(f) for f in (np.take, np.flip, np.tile, np.repeat, np.delete)},
    "broadcast_to": lambda a, shape: a + np.zeros(shape),
    "concatenate": concatenate,
    "append": lambda a, values, axis=None: concatenate([a, lifted(a, values)], axis),
    "stack": lambda arrays, axis=0: stacked(arrays[0], arrays, axis),
    "hstack": lambda parts: concatenate([*map(np.atleast_1d, parts)], int(parts[0].ndim > 1)),
    "vstack": lambda parts: concatenate([np.atleast_2d(each) for each in parts]),
    "column_stack": lambda parts: concatenate([each.reshape(len(each), -1) for each in parts], 1),
}
JOINING = ("concatenate", "stack", "hstack", "vstack", "column_stack", "select")

#: These keep x a symbol, even where no parameter is involved yet.
SYMBOLIC: dict[str, Callable[..., Value]] = {
    "where": where,
    "select": select,
    "piecewise": piecewise,
    "clip": clip,
    "polyval": polyval,
    "sinc": lambda x: where(x == 0, 1, np.sin(math.pi * x) / (math.pi * x)),
    "nan_to_num": lambda x, nan=0.0: clip(
        where(x == x, x, nan), -np.finfo(float).max, np.finfo(float).max
    ),
    "real": lambda x: x,
    "copy": lambda a: a._copy(),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "iscomplexobj": lambda x: False,
    "zeros_like": lambda a, dtype=None: filled(a, 0, dtype),
    "empty_like": lambda a, dtype=None: filled(a, 0, dtype),
    "ones_like": lambda a, dtype=None: filled(a, 1, dtype),
    "full_like": filled,
    "reshape": reshape,
    "ravel": lambda a: reshape(a, -1),
    **{
        f.__name__: with_shape_from(f)
        for f in (np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d)
    },
}


def call(anchor: Value, function: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Value:
    """NumPy's `function(*arguments, **keywords)`, where the anchor is among them."""
    name = function.__name__
    varying = next((t for t in tracers_in((arguments, keywords)) if not is_known(t)), None)
    symbolic = name in SYMBOLIC and anchor._open and (name != "where" or len(arguments) == 3)
    if varying is None and not symbolic:
        return function(*known(arguments), **known(keywords))
    anchor = anchor if varying is None else varying
    rule = SYMBOLIC[name] if symbolic else FUNCTIONS.get(name)
    if rule is None:
        # Much of NumPy works on arrays of objects, through their arithmetic.
        arguments, keywords = converted(
            (arguments, keywords), lambda t: known(t) if is_known(t) else _blocks.scalars_of(t)
        )
        result = function(*arguments, **keywords)
        return operand(anchor, result) if isinstance(result, np.ndarray) else result
    first, *rest = arguments
    first = [lifted(anchor, each) for each in first] if name in JOINING else lifted(anchor, first)
    return rule(first, *rest, **keywords)
