"""Running a function where NumPy offers no hook: `np.zeros`, `np.asarray`, `A.dot`, `scipy.stats`.

A *mirrored* function is a copy that has the same code, but sees everything outside it through
`seen`. An ndarray appears as a tracer that wraps it. A module, function or object appears as a
proxy, which passes on whatever is done to it, except that a call with a symbolic argument goes to
its rule, or else to a mirrored copy of the callee. Nothing is patched, so other threads see no
change.

NumPy's own functions are mirrored too if they have no rule, which traces those written in Python.
"""

from __future__ import annotations

import builtins
import enum
import functools
import itertools
import operator
import sys
import weakref
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing.indexing import RULES, SYMBOLIC, dispatch
from talweg._tracing.ufuncs import with_out
from talweg._tracing.values import (
    NUMBERS,
    Proxy,
    Rule,
    Tracer,
    known,
    numbers_of,
    operand,
    refuse,
    symbols_in,
    unproxied,
    wrapped,
)
from talweg._untraced import public_name

#: Of a container or an object, only so many items are looked at to tell what it holds.
SAMPLED_ITEMS = 100
PLAIN = frozenset((*NUMBERS, str, type(None), Tracer, np.float64, slice))
#: One for each object, so that `is` holds between them.
PROXIES: weakref.WeakValueDictionary[int, Proxy] = weakref.WeakValueDictionary()
#: Those of modules and of NumPy's functions, which would otherwise be made again at each use.
LASTING_PROXIES: dict[int, Proxy] = {}


def package_of(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def is_numpys(function: Any) -> bool:
    return callable(function) and vars(np).get(getattr(function, "__name__", "")) is function


def needs_proxy(value: Any) -> bool:
    if isinstance(value, dict):  # It may be a cache, in which no wrapper must be left.
        return True
    if isinstance(value, list):
        return not value or not PLAIN.issuperset(map(type, value[:SAMPLED_ITEMS]))
    if isinstance(value, type):  # A proxy would not do for `except`, or as a dtype.
        return value.__module__.startswith("scipy.sparse.") and not issubclass(value, Exception)
    if isinstance(value, (ModuleType, SimpleNamespace)) or callable(value):
        return not isinstance(value, enum.Enum)
    has_parts = bool(getattr(value, "__dict__", None)) or hasattr(value, "__slots__")
    is_own = package_of(type(value)) in sys.stdlib_module_names or isinstance(value, enum.Enum)
    return has_parts and not is_own and not hasattr(type(value), "__array__")


def seen(value: Any) -> Any:
    """The value as a mirrored function sees it."""
    kind = type(value)
    if kind in PLAIN or kind is Mirror or not _core.is_tracing():
        return value
    if kind is np.ndarray:
        return wrapped(value)
    if kind is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
        if PLAIN.issuperset(map(type, value[:SAMPLED_ITEMS])):
            return value
        return getattr(value, "_make", tuple)(map(seen, value))
    if (proxy := LASTING_PROXIES.get(id(value))) is not None:
        return proxy
    if (proxy := PROXIES.get(id(value))) is not None:
        return proxy
    if not needs_proxy(value):
        return value
    lasts = isinstance(value, (ModuleType, np.ufunc)) or is_numpys(value)
    proxy = (LASTING_PROXIES if lasts else PROXIES)[id(value)] = Mirror()
    object.__setattr__(proxy, "_target", value)
    return proxy


def unseen(value: Any) -> Any:
    """What to hand to code that is not mirrored. A list stays itself, since it may be changed."""
    kind = type(value)
    if kind is Tracer:
        return value if value._symbolic else numbers_of(value)
    return tuple(map(unseen, value)) if kind is tuple else unproxied(value)


class Scope(dict[str, Any]):
    """The globals of a mirrored function. What it assigns to one passes to the real globals."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__(__builtins__=BUILTINS, __name__=real.get("__name__"))
        self.real = real

    def __missing__(self, name: str) -> Any:
        self.pass_on()
        return seen(self.real[name])

    def pass_on(self) -> None:
        if len(self) > 2:
            for name in [name for name in self if name not in ("__builtins__", "__name__")]:
                self.real[name] = unseen(self.pop(name))


def seen_import(name: str, scope: Any = None, *rest: Any) -> Any:
    return seen(builtins.__import__(name, getattr(scope, "real", scope), *rest))


BUILTINS = {**vars(builtins), "__import__": seen_import}


def contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def call_copy(function: FunctionType, arguments: Any, keywords: dict[str, Any]) -> Any:
    if type(function.__globals__) is Scope:
        return function(*arguments, **keywords)
    cells = function.__closure__ or ()
    before = [*map(contents, cells)]
    shown = [*map(seen, before)]
    copies = [c if a is b else CellType(b) for c, a, b in zip(cells, before, shown, strict=True)]
    scope = Scope(function.__globals__)
    copy = FunctionType(function.__code__, scope, None, seen(function.__defaults__), tuple(copies))
    if function.__kwdefaults__:
        copy.__kwdefaults__ = {name: seen(v) for name, v in function.__kwdefaults__.items()}
    try:
        result = copy(*map(seen, arguments), **{name: seen(v) for name, v in keywords.items()})
    finally:
        scope.pass_on()
    for cell, other, old, new in zip(cells, copies, before, shown, strict=True):
        if cell is not other and not (contents(cell) is old and contents(other) is new):
            refuse("it replaces an array or an object that exists outside the call")
    return result


def name_of(function: Any) -> str:
    return public_name(getattr(function, "__module__", ""), getattr(function, "__qualname__", ""))


def rule_name(function: Any) -> str | None:
    """A method's rule may be for one class, or for all of a package's."""
    if (name := name_of(function)) in RULES:
        return name
    general = public_name(getattr(function, "__module__", ""), name.rpartition(".")[2])
    return general if general in RULES else None


def call_numpy(function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """A function that NumPy has passed to a tracer, or one that has a rule."""

    def own_code(*arguments: Any, **keywords: Any) -> Any:
        code = getattr(function, "_implementation", None)
        if type(code) is not FunctionType:
            raise NotImplementedError
        return unproxied(call_copy(code, arguments, keywords))

    name = rule_name(function)
    traced = own_code if name is None else RULES[name]
    traced = with_out(traced) if name and "out" in keywords else traced
    name = name or name_of(function)
    return dispatch(
        name, function, traced, arguments, keywords, name in SYMBOLIC or "out" in keywords
    )


def holds_symbols(owner: Any) -> bool:
    """As a frozen distribution may."""
    parts = itertools.islice(getattr(owner, "__dict__", {}).values(), SAMPLED_ITEMS)
    short = (p for p in parts if not isinstance(p, (list, tuple, dict)) or len(p) <= SAMPLED_ITEMS)
    return not isinstance(owner, ModuleType) and bool(symbols_in(short))


def is_mirrored(function: FunctionType) -> bool:
    """Talweg's private functions are, since some of them wrap the user's."""
    package = package_of(function)
    if package == "talweg":
        return function.__name__ not in sys.modules["talweg"].__all__
    return package not in sys.stdlib_module_names


def call(function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    owner = getattr(function, "__self__", None)
    if type(function) is functools.partial:
        more = {**function.keywords, **keywords}
        return call(function.func, (*function.args, *arguments), more)
    holder = function if owner is None else owner
    if not symbols_in((*arguments, *keywords.values())) and not holds_symbols(holder):
        # NumPy's functions do not change a list, and must not be shown a tracer in one.
        plain = (
            known if isinstance(function, np.ufunc) or package_of(function) == "numpy" else unseen
        )
        return function(*map(plain, arguments), **{k: plain(v) for k, v in keywords.items()})
    return call_with_symbols(function, arguments, keywords)


def call_with_symbols(function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        index = 1 if function.__name__ == "at" else None
        arguments = [
            operand(each) if k != index and isinstance(each, (list, tuple)) else each
            for k, each in enumerate(arguments)
        ]
    elif type(function) is MethodType:
        return call_with_symbols(function.__func__, (owner, *arguments), keywords)
    elif hasattr(function, "_implementation") or rule_name(function):
        return call_numpy(function, arguments, keywords)
    elif type(function) is FunctionType and is_mirrored(function):
        return call_copy(function, arguments, keywords)
    elif type(type(function).__call__) is FunctionType:
        return call_with_symbols(type(function).__call__, (function, *arguments), keywords)
    return function(*map(unproxied, arguments), **{k: unproxied(v) for k, v in keywords.items()})


class Mirror(Proxy):
    """A proxy whose attributes, items and results are `seen`."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        target = object.__getattribute__(self, "_target")
        if name == "_target":
            return target
        value = getattr(target, name)
        return value if name.startswith("__") else seen(value)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._target, name, unseen(value))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        target = object.__getattribute__(self, "_target")
        if type(target) is np.ufunc and not keywords and PLAIN.issuperset(map(type, arguments)):
            return target(*arguments)
        return seen(call(target, arguments, keywords))

    def __iter__(self) -> Iterator[Any]:
        return map(seen, self._target)


def special_method(name: str) -> Rule:
    def method(self: Mirror, *arguments: Any) -> Any:
        bound = getattr(self._target, name, None)
        if bound is None and name == "__radd__":  # As for a list, which has only `__add__`.
            return unproxied(arguments[0]) + self._target
        return NotImplemented if bound is None else seen(call(bound, arguments, {}))

    return method


def plainly(function: Rule) -> Rule:
    return lambda self, *arguments: function(self._target, *map(unproxied, arguments))


for word in ("add", "sub", "mul", "truediv", "matmul", "pow", "and", "or"):
    for name in (f"__{word}__", f"__r{word}__", f"__i{word}__"):
        setattr(Mirror, name, special_method(name))
for word in ("getitem", "setitem", "delitem", "neg", "abs", "enter", "exit", "next", "lt", "gt"):
    setattr(Mirror, f"__{word}__", special_method(f"__{word}__"))
for word, function in {
    **{f.__name__: f for f in (len, bool, hash, repr, str, format, float, int)},
    **{f.__name__: f for f in (operator.eq, operator.ne, operator.contains)},
    "instancecheck": lambda kind, value: isinstance(value, kind),
}.items():
    setattr(Mirror, f"__{word}__", plainly(function))
