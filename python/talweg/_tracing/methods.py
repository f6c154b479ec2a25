"""An ndarray's methods, operators and conversions, for `_core.Tracer`."""

from __future__ import annotations

import dis
import functools
import operator
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing.indexing import dispatch, set_item
from talweg._tracing.masked import PICKS
from talweg._tracing.mirror import call_numpy
from talweg._tracing.shapes import array
from talweg._tracing.ufuncs import array_ufunc
from talweg._tracing.values import (
    DTYPES,
    Remedy,
    Rule,
    Tracer,
    Value,
    computed,
    is_symbolic,
    known,
    numbers_of,
    refuse,
    reshaped,
)

#: Code that a mirror does not reach may take apart an array of up to this many elements.
MOST_OBJECTS = 2048
#: The methods that take the arguments of NumPy's function of the same name.
FUNCTIONS = {
    *("all", "any", "max", "mean", "min", "prod", "std", "sum", "var", "trace", "cumsum"),
    *("cumprod", "clip", "dot", "ravel", "squeeze", "take", "put", "repeat"),
    *("swapaxes", "diagonal"),
}
PRINTS = "it prints a parameter"


def as_objects(tracer: Value, copy: bool | None) -> Any:
    """NumPy does arithmetic on an array of objects by their own operators."""
    objects = np.fromiter(reshaped(tracer, -1), object, tracer.size)
    if not copy and not tracer._scalar:
        objects.flags.writeable = False
        tracer._lend(objects)
    return objects.reshape(tracer.shape)


def method(traced: Rule) -> Rule:
    """A method that on a tracer that is not symbolic is the ndarray's own."""
    name = traced.__name__

    def plain(array: Any, *rest: Any, **more: Any) -> Any:
        return getattr(array, name)(*rest, **more)

    return lambda *given, **more: dispatch(f"an array's {name}", plain, traced, given, more, True)


def attribute(name: str, traced: Rule) -> property:
    def get(self: Value) -> Any:
        return traced(self) if self._symbolic else computed(getattr, (self, name), {})

    def set(self: Value, value: Any) -> None:
        if name not in ("real", "imag"):
            raise AttributeError(name)
        get(self)[...] = value

    return property(get, set)


class Flat:
    """An array's `flat`."""

    def __init__(self, array: Value) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Value:
        return self._array.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        np.put(self._array, np.arange(self._array.size)[known(key, PICKS)], value)

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._array.flatten().__array__(*arguments, **keywords)


class Methods:
    """What the extension's Tracer type is given, beyond its arithmetic."""

    # Both make NumPy's subclasses, and pandas, leave an operation to the tracer.
    __array_priority__ = 1000.0
    __pandas_priority__ = 10_000

    __setitem__ = set_item

    @property
    def _real_class(self: Value) -> Any:
        return self.dtype.type if self._scalar else np.ndarray

    @property
    def dtype(self: Value) -> Any:
        return DTYPES[self._kind] if self._wrapped is None else self._wrapped.dtype

    flat = property(Flat)
    T = attribute("T", np.transpose)
    mT = attribute("mT", lambda a: np.swapaxes(a, -1, -2))
    real = attribute("real", lambda a: a._part(0) if a._kind == "c" else a)
    imag = attribute("imag", lambda a: a._part(1) if a._kind == "c" else np.zeros_like(a)[()])

    def __array_function__(self: Value, function: Any, _: Any, arguments: Any, more: Any) -> Value:
        return call_numpy(function, arguments, more)

    def __array__(self: Value, dtype: Any = None, copy: bool | None = None) -> Any:
        if not self._varies:
            return (np.array if copy else np.asarray)(numbers_of(self), dtype)
        untyped = dtype is None or np.dtype(dtype).kind == "O"
        if untyped and _core.is_mirrored() and self._kind == "f" and self.size <= MOST_OBJECTS:
            return as_objects(self, copy)
        refuse("it passes a parameter to code that needs a plain array", Remedy.mirror)

    def __bool__(self: Value) -> bool:
        return bool(numbers_of(self, "it branches on a parameter"))

    def __float__(self: Value) -> float:
        caller = sys._getframe(1)
        if self._varies and dis.opname[caller.f_code.co_code[caller.f_lasti]] == "STORE_SUBSCR":
            refuse("it stores a parameter in a plain array", Remedy.mirror)
        reason = "it passes a parameter to float, math or other code that needs a plain number"
        return float(numbers_of(self, reason))

    def __complex__(self: Value) -> complex:
        if self._varies:
            refuse("it passes a parameter to code that needs a complex number", Remedy.mirror)
        return complex(numbers_of(self))

    def __int__(self: Value) -> int:
        return int(numbers_of(self, "it converts a parameter to a whole number"))

    def __index__(self: Value) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only a whole number can be an index")
        return operator.index(numbers_of(self, PICKS))

    def __round__(self: Value, digits: int | None = None) -> Any:
        return round(numbers_of(self, "it rounds a parameter"), digits)

    def __hash__(self: Value) -> int:
        return hash(numbers_of(self, "it looks up a parameter's value"))

    def __contains__(self: Value, value: Any) -> bool:
        return bool(np.any(self == value))

    def __format__(self: Value, style: str) -> str:
        return format(numbers_of(self, PRINTS), style)

    def __str__(self: Value) -> str:
        return str(numbers_of(self, PRINTS))

    def __repr__(self: Value) -> str:
        return repr(numbers_of(self, PRINTS))

    def __reduce__(self: Value) -> Any:
        return numbers_of(self, "it pickles a parameter").__reduce__()

    def __len__(self: Value) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self: Value) -> Iterator[Value]:
        return map(self.__getitem__, range(len(self)))

    def __copy__(self: Value, _: Any = None) -> Value:
        return self if self._scalar else np.copy(self)

    __deepcopy__ = __copy__

    def __getattr__(self: Value, name: str) -> Any:
        if name in FUNCTIONS:
            return functools.partial(getattr(np, name), self)
        # An array of objects applies a ufunc by calling each element's method of that name.
        if self._scalar and _core.is_mirrored() and isinstance(getattr(np, name, None), np.ufunc):
            return functools.partial(getattr(np, name), self)
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if is_symbolic(self) and name in ("flags", "strides", "base", "view"):
            refuse(f"it uses an array's {name}", Remedy.none if self._varies else Remedy.plain_x)
        return getattr(numbers_of(self, f"it uses an array's {name}"), name)

    @method
    def copy(self: Value, order: str = "C") -> Value:
        return self if self._scalar else array(self, order=order)

    @method
    def reshape(self: Value, *shape: Any, order: Any = "C") -> Value:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order=order)

    @method
    def transpose(self: Value, *axes: Any) -> Value:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @method
    def flatten(self: Value, order: Any = "C") -> Value:
        return np.copy(np.ravel(self._take(self._places) if order == "C" else self, order))

    @method
    def conjugate(self: Value) -> Value:
        return np.conjugate(self) if self._kind == "c" else self

    conj = conjugate

    @method
    def fill(self: Value, value: Any) -> None:
        self[...] = value

    @method
    def astype(self: Value, dtype: Any, *, copy: bool = True) -> Value:
        result = array(self, dtype, copy=copy)
        return result[()] if self._scalar else result


def in_place(ufunc: Any) -> Rule:
    """Only an array is changed in place. A number's name is bound to the result."""

    def update(self: Value, other: Any) -> Value:
        if self._scalar:
            return NotImplemented
        quick = _core.apply_quickly(ufunc.__name__, self, other) if self._symbolic else None
        if quick is not None and quick._kind == self._kind and quick.shape == self.shape:
            self._prepare_write()
            self._put(None, quick)
        else:
            array_ufunc(ufunc, "__call__", (self, other), {"out": self})
        return self

    return update


IN_PLACE = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "matmul": np.matmul},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"lshift": np.left_shift, "rshift": np.right_shift},
}


def install() -> None:
    """Gives Tracer its Methods, and NumPy's definition of each operator that it lacks."""
    for name, value in vars(np.lib.mixins.NDArrayOperatorsMixin).items():
        if callable(value) and name not in vars(Tracer):
            setattr(Tracer, name, value)
    for name, ufunc in IN_PLACE.items():
        setattr(Tracer, f"__i{name}__", in_place(ufunc))
    for name, value in vars(Methods).items():
        if name not in ("__module__", "__dict__", "__weakref__", "__doc__"):
            setattr(Tracer, name, value)


install()
