"""What the SciPy-like functions share: their result, warnings, callbacks and tolerances."""

from __future__ import annotations

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from talweg._model import Function, signature

#: A tolerance of SciPy's below the first asks for every digit, and none is looser than the second.
TIGHTEST_TOLERANCE, LOOSEST_TOLERANCE = 1e-14, 0.01


class OptimizeWarning(UserWarning):
    """Stands in for SciPy's warning of this name, where SciPy is not installed."""


class OptimizeResult(dict[str, Any]):
    """A dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __delattr__(self, name: str) -> None:
        del self[name]

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        with np.printoptions(threshold=12, edgeitems=3, precision=6):
            texts = {
                key: str(value).replace("\n", "\n" + " " * (width + 2))
                for key, value in self.items()
            }
        return "\n".join(f"{key:>{width}}: {text}" for key, text in texts.items() if text)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))


@functools.cache
def scipy_optimize() -> Any:
    """The module, or None if SciPy is not installed."""
    try:
        return importlib.import_module("scipy.optimize")
    except ImportError:
        return None


@functools.cache
def scipys(stand_in: type) -> Any:
    """SciPy's class of the same name, or without SciPy this one."""
    return getattr(scipy_optimize(), stand_in.__name__, stand_in)


def result_with(**fields: Any) -> OptimizeResult:
    return scipys(OptimizeResult)(fields)  # type: ignore[no-any-return]


@functools.cache
def deferred_class() -> Any:
    class Deferred(scipys(OptimizeResult)):  # type: ignore[misc]
        def __missing__(self, name: str) -> Any:
            return self.setdefault(name, vars(self)["late"][name]())

        def __reduce__(self) -> tuple[Any, ...]:
            return scipys(OptimizeResult), ({k: self[k] for k in (*self, *vars(self)["late"])},)

    return Deferred


def deferred(late: Mapping[str, Callable[[], Any]], **fields: Any) -> OptimizeResult:
    """A result with further fields that cost calls, and so are computed when first read."""
    result: OptimizeResult = deferred_class()(fields)
    vars(result)["late"] = late
    return result


def warn(message: str, stacklevel: int) -> None:
    warnings.warn(message, scipys(OptimizeWarning), stacklevel + 1)


def evaluations_of(native: Any, code: Any) -> int:
    """SciPy's `nfev`: the calls of the function, and the evaluations of its trace."""
    return int(code.calls + (native.evaluations if code.evaluation == "traced" else 0))


def call_with(function: Function, args: Iterable[Any], kwargs: dict[str, Any], x: Any) -> Any:
    return function(x, *args, **kwargs)


def with_arguments(function: Any, args: Iterable[Any], kwargs: dict[str, Any] | None = None) -> Any:
    """A function of x alone. Unlike a closure, it can be sent to a process.

    What is not a function, such as the None or True of a derivative, is returned as it is.
    """
    if not ((args := tuple(args)) or kwargs) or not callable(function):
        return function
    return functools.partial(call_with, function, args, kwargs or {})


def split_pair(function: Function) -> tuple[Function, Function]:
    """The two parts of a function that returns its value and its derivative together."""
    return (lambda x: function(x)[0]), (lambda x: function(x)[1])


def watcher(callback: Function) -> Callable[..., bool]:
    """Calls SciPy's kind of callback with a state. The result is false if it asks to stop.

    One that takes x is given any further arguments too, and with those it may stop by its answer.
    """
    names, _, rest = signature(callback)
    # With no positional argument at all, it must take that one by keyword.
    by_name = names == ("intermediate_result",) or not (names or rest)

    def watch(state: OptimizeResult, *more: Any) -> bool:
        try:
            answer = callback(intermediate_result=state) if by_name else callback(state.x, *more)
        except StopIteration:
            return False
        return not (more and answer)

    return watch


def accuracy(tolerances: Iterable[float | None]) -> float | None:
    """The unit-free tolerance that stands for those of SciPy's that were set: the tightest."""
    if not (given := [float(each) for each in tolerances if each is not None and each >= 0]):
        return None
    return 0.0 if min(given) < TIGHTEST_TOLERANCE else min(*given, LOOSEST_TOLERANCE)


@contextlib.contextmanager
def mapper(workers: Any) -> Iterator[Any]:
    """A parallel `map` for SciPy's `workers`, or None for none."""
    if workers is None or callable(workers) or workers == 1:
        yield workers if callable(workers) else None
        return
    if workers < 1 and workers != -1:
        raise RuntimeError(
            "Number of workers specified must be -1, an int >= 1, or an object with a 'map' method"
        )
    import multiprocessing

    with multiprocessing.Pool(None if workers == -1 else int(workers)) as pool:
        yield pool.map
