"""The functions that make arrays, or only move elements. NumPy runs most of them on the places."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing.indexing import assign, assign_where, rule, selection
from talweg._tracing.masked import PICKS
from talweg._tracing.values import (
    Rule,
    Tracer,
    Value,
    is_symbolic,
    joined,
    kind_of,
    known,
    lifted,
    operand,
    reshaped,
    shape_of,
    spread,
    unproxied,
    where,
    wrapped,
)

#: With how many positional arguments each only moves elements. Any more would be `out`.
MOVING = {
    **dict.fromkeys(("transpose", "flip", "squeeze", "expand_dims", "tile"), 2),
    **dict.fromkeys(("swapaxes", "moveaxis", "rollaxis", "roll", "rot90", "broadcast_to"), 3),
    **dict.fromkeys(("take", "take_along_axis", "repeat", "delete", "split", "array_split"), 3),
    **dict.fromkeys(("fliplr", "flipud", "hsplit", "vsplit", "matrix_transpose", "unstack"), 2),
    "diagonal": 4,
}
JOINING = ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack")


def plain_options(rest: Any, more: dict[str, Any], most: int) -> tuple[Any, dict[str, Any]]:
    if len(rest) > most or more.pop("dtype", None) is not None:
        raise NotImplementedError("out or dtype")
    return known(rest, PICKS), known(more, PICKS)


def moving(function: Rule, arity: int) -> Rule:
    def move(a: Any, *rest: Any, **more: Any) -> Value:
        a, (rest, more) = lifted(a), plain_options(rest, more, arity - 1)
        places = a._places[()] if a._scalar else a._places
        chosen = function(places, *rest, **more)
        if isinstance(chosen, (list, tuple)):
            return type(chosen)(selection(a, places, each) for each in chosen)
        return selection(a, places, chosen)

    return move


def pooled(arrays: Any) -> tuple[Value, list[Any]]:
    """One tracer with the elements of all, and the places of each in it."""
    parts = [*map(operand, unproxied(arrays))]
    ends = [0, *itertools.accumulate(math.prod(shape_of(each)) for each in parts)]
    pool = joined(parts, (ends[-1],))
    spans = zip(parts, itertools.pairwise(ends), strict=True)
    return pool, [pool._places[a:b].reshape(shape_of(each)) for each, (a, b) in spans]


def joining(function: Rule) -> Rule:
    def join(arrays: Any, *rest: Any, **more: Any) -> Value:
        (pool, places), (rest, more) = pooled(arrays), plain_options(rest, more, 1)
        return pool._take(function(places, *rest, **more))

    return join


def with_zeros(function: Rule) -> Rule:
    """For a function that fills in zeros. A tracer reads zero from the place -1."""

    def move(a: Any, *rest: Any, **more: Any) -> Value:
        a = lifted(a)
        return a._take(function(a._places + 1, *known(rest), **known(more)) - 1)

    return move


def of_stand_ins(function: Rule) -> Rule:
    """For a function of shapes and types alone."""

    def stand_in(value: Any) -> Any:
        value = (
            operand(value) if isinstance(value, (list, tuple, np.ndarray, Tracer)) else known(value)
        )
        if not is_symbolic(value):
            return value
        return np.broadcast_to(np.zeros((), value.dtype), value.shape)

    return lambda *arguments, **more: function(*map(stand_in, arguments), **more)


for name, arity in MOVING.items():
    if hasattr(np, name):
        rule(name, symbolic=True)(moving(getattr(np, name), arity))
for name in JOINING:
    rule(name, symbolic=True)(joining(getattr(np, name)))
for name in ("tril", "triu", "diagflat", "resize"):
    rule(name)(with_zeros(getattr(np, name)))
for name in ("shape", "ndim", "size", "result_type", "iscomplexobj", "isrealobj"):
    rule(name, symbolic=True)(of_stand_ins(getattr(np, name)))
rule("lib.stride_tricks.sliding_window_view")(moving(np.lib.stride_tricks.sliding_window_view, 3))


@rule("diag")
def diag(v: Any, k: int = 0) -> Value:
    v = lifted(v)
    return np.diagonal(v, k) if v.ndim == 2 else np.diagflat(v, k)


@rule("broadcast_arrays", symbolic=True)
def broadcast_arrays(*arrays: Any, subok: bool = False) -> tuple[Value, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(np.broadcast_to(asarray(each), shape) for each in arrays)


def require_order(a: Value, order: Any) -> None:
    """The order in which an array lies in memory is not followed closely enough to read by."""
    if order in ("K", "A") and sum(length > 1 for length in a.shape) > 1:
        raise NotImplementedError(f"order={order!r}")


def view_or_copy(a: Value, places: Any, chosen: Any) -> Value:
    """For a function that gives a view where the memory's layout allows one."""
    if a._ordered or a._scalar or a.size <= 1:
        return selection(a, places, chosen)
    return a._doubtful_view(chosen)


@rule("reshape", symbolic=True)
def reshape(a: Any, shape: Any, order: str = "C") -> Value:
    a = lifted(a)
    require_order(a, order)
    places = a._places[()] if a._scalar else a._places
    return view_or_copy(a, places, places.reshape(known(shape), order=order))


@rule("ravel", symbolic=True)
def ravel(a: Any, order: Any = "C") -> Value:
    a = lifted(a)
    require_order(a, order)
    places = a._places
    return view_or_copy(a, places, places.ravel(order))


@rule("array", symbolic=True)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Value:
    given, copy = operand(object), copy == 1 or getattr(copy, "name", "") == "ALWAYS"
    if not is_symbolic(given):
        make = np.array if copy else np.asarray
        return wrapped(make(given, dtype, order=order)[(*[None] * (ndmin - np.ndim(given)), ...)])
    a = lifted(given, dtype)
    if copy or a._scalar:
        a = a._as(a._kind, False) if order in ("K", "C") else a._take(a._places)
    elif order in ("C", "F"):
        places = a._places
        a = view_or_copy(a, places, np.asarray(places, order=order))
    return a if a.ndim >= ndmin else a[(*[None] * (ndmin - a.ndim), ...)]


@rule("asarray", "asanyarray", symbolic=True)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Value:
    return array(a, dtype, copy=copy, order=order)


@rule("ascontiguousarray", symbolic=True)
def ascontiguousarray(a: Any, dtype: Any = None) -> Value:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@rule("asfortranarray")
def asfortranarray(a: Any, dtype: Any = None) -> Value:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@rule("copy", symbolic=True)
def copy(a: Any, order: str = "K") -> Value:
    return array(a, order=order)


@rule("full_like", symbolic=True)
def full_like(a: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Value:
    a, dtype = lifted(a), np.result_type(operand(a)) if dtype is None else dtype
    kind = kind_of(dtype)
    lengths = a.shape if shape is None else tuple(np.atleast_1d(known(shape)))
    result = spread(lifted(fill_value, dtype), lengths)
    return result._as(kind, False) if a._ordered and a._whole else result._take(result._places)


def filled_like(fill_value: float) -> Rule:
    def make(a: Any, dtype: Any = None, *, shape: Any = None, subok: bool = True) -> Value:
        if dtype is not None and np.dtype(dtype).kind in "iu" and np.ndim(a) == 1:  # For indices.
            return wrapped(np.full(np.shape(a) if shape is None else shape, fill_value, dtype))
        return full_like(a, fill_value, dtype, shape)

    return make


rule("zeros_like", "empty_like", symbolic=True)(filled_like(0))
rule("ones_like", symbolic=True)(filled_like(1))
# SciPy asks these of an array in the code that it writes for any array library.
rule("scipy.device", symbolic=True)(lambda _: "cpu")
rule("scipy.array_namespace", symbolic=True)(lambda *_, **__: np)
rule("real", symbolic=True)(lambda val: lifted(val).real)
rule("imag", symbolic=True)(lambda val: lifted(val).imag)


@rule("linspace")
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Value:
    start, stop = lifted(start), lifted(stop)
    shares = np.linspace(0, 1, known(num), endpoint)
    return start + np.multiply.outer(shares, stop - start)


@rule("pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Value:
    a, widths = lifted(array), known(pad_width)
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        return a._take(np.pad(a._places, widths, mode))
    if mode != "constant":
        raise NotImplementedError(f"mode={mode!r}")
    pool, (inside, border) = pooled([a, lifted(constant_values, np.result_type(operand(array)))])
    return pool._take(np.pad(inside, widths, constant_values=border))


@rule("kron")
def kron(a: Any, b: Any) -> Value:
    a, b = lifted(a), lifted(b)
    left = np.kron(a._places, np.ones(b.shape, int))
    return a._take(np.asarray(left)) * b._take(
        np.asarray(np.kron(np.ones(a.shape, int), b._places))
    )


@rule("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Value:
    a = lifted(arr, operand(arr).dtype)
    pool, (old, new) = pooled([a, lifted(values, operand(arr).dtype)])
    return pool._take(np.insert(old, known(obj, PICKS), new, axis))


@rule("copyto", symbolic=True)
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    if where is True:
        assign(dst, ..., src)
    else:
        assign_where(dst, where, src)


def putting(function: Rule, position: int) -> Rule:
    """For a function that writes its argument at `position` into its first."""

    def put(a: Any, *rest: Any, **more: Any) -> None:
        values, sources = lifted(rest[position - 1], a.dtype), np.full(a.shape, -1)
        if values._shares_storage(a):
            raise NotImplementedError("values from the array that it writes to")
        numbers = np.arange(values.size).reshape(values.shape)
        before, after = known(rest[: position - 1], PICKS), known(rest[position:])
        function(sources, *before, numbers, *after, **known(more))
        written = sources >= 0
        assign(a, written, values._take(values._places.ravel()[sources[written]]))

    return put


for name, position in {"put": 2, "put_along_axis": 2, "place": 2, "fill_diagonal": 1}.items():
    rule(name, symbolic=True)(putting(getattr(np, name), position))


@rule("putmask", symbolic=True)
def putmask(a: Any, mask: Any, values: Any) -> None:
    values = lifted(values)
    if values.size == 0:
        return
    repeated = values._view(np.resize(values._places, a.shape))
    assign_where(a, reshaped(lifted(mask), a.shape), repeated)


@rule("where", symbolic=True)
def choose(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.where(known(condition, PICKS))
    chosen = where(condition, *choices)
    return chosen if chosen.shape else chosen._as(chosen._kind, False)


@rule("select", symbolic=True)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Value:
    dtype = np.result_type(*map(operand, [*choicelist, default]))
    result = lifted(default, dtype)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, lifted(choice, dtype), result)
    return result


@rule("piecewise", symbolic=True)
def piecewise(x: Any, condlist: Any, funclist: Any, *rest: Any, **more: Any) -> Value:
    """NumPy gives each function only its own elements, so here it must treat each by itself."""
    kind_of(np.result_type(operand(x)))
    x, conditions = lifted(x), lifted(condlist, bool)
    conditions = [conditions] if conditions.ndim == x.ndim else list(conditions)
    values = []
    for each in funclist:
        piece, before = copy(x), _core.reads_across_rows()
        values.append(lifted(each(piece, *rest, **more) if callable(each) else each, x.dtype))
        if _core.reads_across_rows() != before or values[-1].shape not in ((), x.shape):
            raise NotImplementedError("a function that reads across its elements")
    otherwise = values.pop() if len(values) > len(conditions) else np.zeros((), x.dtype)
    return select(conditions[::-1], values[::-1], otherwise)
