"""NumPy's reductions and numerical functions, where its own code would not do for tracers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing import ufuncs
from talweg._tracing.indexing import SYMBOLIC, rule
from talweg._tracing.masked import PICKS
from talweg._tracing.values import (
    Rule,
    Value,
    by_parts,
    known,
    lifted,
    operand,
    reshaped,
    varies,
    where,
)

#: Below this angle, sin(t)/t comes from its series, whose derivatives do not cancel.
SINC_SERIES = 0.25
SINC_TERMS = 7

# NumPy's own code traces these.
SYMBOLIC.update(f"numpy.{name}" for name in ("atleast_1d", "atleast_2d", "append", "outer"))


def reduction(ufunc: Any) -> Rule:
    """Those of `sum` and `prod` alone take a dtype by position."""

    def reduce(a: Any, axis: Any = None, *dtype: Any, **more: Any) -> Value:
        if len(dtype) > (ufunc in (np.add, np.multiply)):
            raise NotImplementedError("out by position")
        return ufuncs.reduce(ufunc, a, axis, *dtype, **more)

    return reduce


rule("prod")(reduction(np.multiply))
rule("max", "amax")(reduction(np.maximum))
rule("min", "amin")(reduction(np.minimum))
rule("all")(reduction(np.logical_and))
rule("any")(reduction(np.logical_or))
add_along = reduction(np.add)


@rule("sum")
def total(a: Any, *rest: Any, **more: Any) -> Value:
    a = lifted(a)
    return add_along(a, *rest, **more) if rest or more or a._kind != "f" else _core.total(a)


def running(ufunc: Any) -> Rule:
    def accumulate(a: Any, axis: int | None = None, dtype: Any = None) -> Value:
        a = lifted(a)
        a = reshaped(a, -1) if axis is None or not a.shape else a
        return ufuncs.accumulate(ufunc, a, axis or 0, dtype)

    return accumulate


rule("cumsum")(running(np.add))
rule("cumprod")(running(np.multiply))


def inexact(a: Any, dtype: Any = None) -> Value:
    a = lifted(a, dtype)
    if dtype is not None and a._kind not in "fc":
        raise NotImplementedError("whole numbers")
    return a if a._kind == "c" else lifted(a, float)


def count_along(a: Value, axis: Any) -> int:
    return math.prod(a.shape[k] for k in ufuncs.axes_of(a, axis))


@rule("mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    a = inexact(a, dtype)
    sums = total(a) if axis is None and not keepdims else total(a, axis, keepdims=keepdims)
    return sums / count_along(a, axis)


@rule("var")
def variance(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
    a = inexact(a)
    squares = abs(a - mean(a, axis, keepdims=True)) ** 2
    return total(squares, axis, keepdims=keepdims) / max(count_along(a, axis) - ddof, 0)


rule("std")(lambda *arguments, **more: np.sqrt(variance(*arguments, **more)))
rule("nansum")(lambda a, *rest, **more: total(where(np.isnan(a), False, a), *rest, **more))
rule("count_nonzero")(lambda a, axis=None, **more: total(lifted(a, bool), axis, **more))
rule("ptp")(lambda a, axis=None, **more: np.max(a, axis, **more) - np.min(a, axis, **more))


@rule("nanmean")
def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Value:
    a = inexact(a)
    return np.nansum(a, axis, keepdims=keepdims) / total(a == a, axis, keepdims=keepdims)


@rule("average")
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Value:
    a = inexact(a)
    weights = inexact(np.ones(a.shape) if weights is None else weights)
    if weights.shape != a.shape:
        along = range(a.ndim)[axis]
        weights = reshaped(weights, [-1 if k == along else 1 for k in range(a.ndim)])
    weight = total(weights, axis, keepdims=keepdims)
    result = total(a * weights, axis, keepdims=keepdims) / weight
    return (result, weight * np.ones(result.shape)) if returned else result


@rule("diff")
def diff(a: Any, n: int = 1, axis: int = -1, *, prepend: Any = None, append: Any = None) -> Value:
    a = lifted(a)
    before = (slice(None),) * range(a.ndim)[axis]
    if n > 0 and not (prepend is None and append is None):
        edge = (*a.shape[: len(before)], 1, *a.shape[len(before) + 1 :])
        parts = [operand(each) for each in (prepend, a, append) if each is not None]
        a = np.concatenate([t if np.ndim(t) else np.broadcast_to(t, edge) for t in parts], axis)
    for _ in range(n):
        later, earlier = a[(*before, slice(1, None))], a[(*before, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@rule("trace")
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return total(np.diagonal(lifted(a), offset, axis1, axis2), -1)


@rule("bincount")
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Value:
    bins = np.asarray(known(x, PICKS))
    return _core.scatter(lifted(weights, float), bins, np.bincount(bins, None, minlength).shape)


@rule("clip", symbolic=True)
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    into: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Value:
    if into is not None:
        return np.clip(a, a_min, a_max, out=into)
    lower, upper = a_min if min is None else min, a_max if max is None else max
    a = np.copy(operand(a))[()] if lower is None else np.maximum(operand(a), operand(lower))
    return a if upper is None else np.minimum(a, operand(upper))


@rule("nan_to_num", symbolic=True)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    x, largest = lifted(x), float(np.finfo(float).max)
    if x._kind != "f":
        raise NotImplementedError(f"the type {x.dtype}")
    result = where(x == math.inf, largest if posinf is None else posinf, where(x == x, x, nan))
    return where(x == -math.inf, -largest if neginf is None else neginf, result)


@rule("polyval", symbolic=True)
def polyval(p: Any, x: Any) -> Value:
    x = lifted(x)
    return functools.reduce(lambda sum, each: sum * x + each, operand(p), np.zeros_like(x))


@rule("sinc", symbolic=True)
def sinc(x: Any) -> Value:
    angle = math.pi * inexact(x)
    near, series = abs(angle) < SINC_SERIES, 1.0
    for k in range(SINC_TERMS - 1, 0, -1):
        series = 1 - angle**2 / (2 * k * (2 * k + 1)) * series
    return where(near, series, np.sin(angle) / where(near, 1.0, angle))


@rule("angle")
def angle(z: Any, deg: bool = False) -> Value:
    z = inexact(z)
    return np.arctan2(z.imag, z.real) * (180 / math.pi if deg else 1)


@rule("interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Value:
    if varies(xp) or not (np.diff(table := np.asarray(known(xp), float)) > 0).all():
        raise NotImplementedError("abscissae that vary, or do not rise")
    x, fp = lifted(x, float), inexact(fp)
    if table.shape != fp.shape or table.size == 1:
        raise NotImplementedError("a table of one row")
    result = by_parts(lambda part: _core.apply("interp", x.shape, [x, lifted(table), part]), fp)
    result = result if left is None else where(x < table[0], left, result)
    return result if right is None else where(x > table[-1], right, result)


def convolution(a: Any, v: Any, first: int, count: int) -> Value:
    """Rows `first` on of the full convolution of two vectors."""
    a, v = (reshaped(lifted(each), -1) for each in (a, v))
    if "f" not in (a._kind, v._kind) and "c" not in (a._kind, v._kind):
        raise NotImplementedError("whole numbers")
    length = first + count
    signal, response = (
        lifted(np.pad(inexact(t)[:length], (0, max(length - t.size, 0)))) for t in (a, v)
    )
    return _core.apply("convolve", (length,), [signal, response])[first:]


def kept_rows(mode: str, size: int, other: int) -> tuple[int, int]:
    """Of the full convolution: the first that a mode keeps, and how many."""
    shorter = min(size, other)
    return {
        "full": (0, size + other - 1),
        "same": ((other - 1) // 2, size),
        "valid": (shorter - 1, abs(size - other) + 1),
    }[mode]


@rule("convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Value:
    return convolution(a, v, *kept_rows(mode, *sorted([np.size(a), np.size(v)], reverse=True)))


@rule("correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Value:
    if np.size(v) > np.size(a):
        return np.conj(correlate(v, a, mode))[::-1]
    return convolve(a, np.conj(operand(v))[::-1], mode)


@rule("scipy.signal.convolve", "scipy.signal.fftconvolve", "scipy.signal.oaconvolve")
def signal_convolve(in1: Any, in2: Any, mode: str = "full", *, method: str = "auto") -> Value:
    if np.ndim(in1) != 1:
        raise NotImplementedError("several axes")
    return convolution(in1, in2, *kept_rows(mode, np.size(in1), np.size(in2)))
