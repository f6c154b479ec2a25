"""What the SciPy-like functions share: their result, warnings, callbacks and tolerances."""

from __future__ import annotations

import contextlib
import functools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from talweg._model import Function, signature

#: A tolerance of SciPy's below the first asks for every digit, and none is looser than the second.
TIGHTEST_TOLERANCE, LOOSEST_TOLERANCE = 1e-14, 0.01


class OptimizeWarning(UserWarning):
    """Once SciPy is imported, a filter for its warning of this name catches these too."""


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

    def __reduce__(self) -> tuple[Any, ...]:
        own = next(kind for kind in type(self).__mro__ if "_joint" not in vars(kind))
        return own, (dict(self),)


@functools.cache
def joint_class(ours: type, theirs: type) -> type:
    return type(ours.__name__, (ours, theirs), {"_joint": True, "__module__": "talweg.optimize"})


def with_scipys(ours: type) -> Any:
    """The class, made a subclass of SciPy's too if the program uses that, for `isinstance`."""
    theirs = getattr(sys.modules.get("scipy.optimize"), ours.__name__, ours)
    return ours if theirs is ours else joint_class(ours, theirs)


def warn(message: str, stacklevel: int) -> None:
    warnings.warn(message, with_scipys(OptimizeWarning), stacklevel + 1)


def call_with(function: Function, args: Iterable[Any], kwargs: dict[str, Any], x: Any) -> Any:
    return function(x, *args, **kwargs)


def with_arguments(
    function: Function, args: Iterable[Any], kwargs: dict[str, Any] | None = None
) -> Function:
    """A function of x alone. Unlike a closure, it can be sent to a process."""
    args = tuple(args)
    return (
        functools.partial(call_with, function, args, kwargs or {}) if args or kwargs else function
    )


def watcher(callback: Function, with_state: bool = False) -> Callable[[OptimizeResult], bool]:
    """Calls SciPy's kind of callback with a state. The result is false if it asks to stop."""
    names, _, rest = signature(callback)
    # With no positional argument at all, it must take that one by keyword.
    by_name = names == ("intermediate_result",) or not (names or rest)

    def watch(state: OptimizeResult) -> bool:
        try:
            if by_name:
                answer = callback(intermediate_result=state)
            else:
                answer = callback(state.x, state) if with_state else callback(state.x)
        except StopIteration:
            return False
        return not (with_state and answer)

    return watch


def accuracy(tolerances: Iterable[float | None]) -> float | None:
    """The unit-free tolerance that stands for those of SciPy's that were set: the tightest."""
    given = [float(each) for each in tolerances if each is not None and each >= 0]
    if not given:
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
