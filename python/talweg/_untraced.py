"""Saying where and why a function cannot be traced: in a reason, a warning or an error."""

from __future__ import annotations

import functools
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any, TypeVar, cast

from talweg._core import InputError

AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])

LIBRARIES = ("numpy", "scipy")
REQUIRED: ContextVar[bool] = ContextVar("required", default=False)


@functools.lru_cache(maxsize=1024)
def public_name(module: str | None, name: str) -> str:
    """As users write it: `scipy.special.softmax`, which `scipy.special._logsumexp` defines."""
    return f"{(module or '').partition('._')[0]}.{name}"


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def at_line(reason: str, file: str, line: int) -> str:
    return f"{reason} ({os.path.basename(file)}, line {line})"


def among_frames(reason: str, frames: Iterable[tuple[FrameType, int]]) -> str | None:
    """The reason, with the user's innermost line and the library function that it calls."""
    called = ""
    for frame, line in frames:
        package = package_of(frame)
        if package in LIBRARIES:
            name = public_name(frame.f_globals["__name__"], frame.f_code.co_name)
            # An operator has no name there that a user would know.
            called = "" if ".mixins." in name else name.replace("numpy.lib.", "numpy.")
        elif package != "talweg":
            inside = f", inside {called}" if called else ""
            return at_line(reason + inside, frame.f_code.co_filename, line)
    return None


def located(reason: str) -> str:
    return among_frames(reason, traceback.walk_stack(sys._getframe())) or reason


def at_definition(reason: str, function: Any) -> str:
    """The line is that of the first function that is not one of Talweg's own wrappers."""
    pending = [function]
    for each in pending:
        code = getattr(each, "__code__", None) or getattr(each.__call__, "__code__", None)
        if isinstance(each, functools.partial):
            pending.append(each.func)
        elif code and not str(each.__module__).startswith("talweg"):
            return at_line(reason, code.co_filename, code.co_firstlineno)
        else:
            held = (cell.cell_contents for cell in getattr(each, "__closure__", None) or ())
            pending += [value for value in held if callable(value) and value not in pending]
    return reason


def raised(error: BaseException, function: Any) -> str:
    reason = f"tracing it raised {type(error).__name__}: {error!s:.200}"
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    return among_frames(reason, frames) or at_definition(reason, function)


def accepts_require(function: AnyFunction) -> AnyFunction:
    """Lets a function take the keyword `trace="require"`."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not isinstance(keywords.get("trace"), str):
            return function(*arguments, **keywords)
        if (word := keywords.pop("trace")) != "require":
            raise InputError(f"trace may be 'require', but not {word!r}")
        token = REQUIRED.set(True)
        try:
            return function(*arguments, **keywords)
        finally:
            REQUIRED.reset(token)

    return cast(AnyFunction, call)


def fall_back(reason: str) -> None:
    """Called when a function that was to be traced becomes a callback."""
    if REQUIRED.get():
        raise InputError(f"the function cannot be traced: {reason}")


def warn_of_slowness(reason: str, cost: str) -> None:
    frames = traceback.walk_stack(sys._getframe())
    level = next((k for k, (f, _) in enumerate(frames, 1) if package_of(f) != "talweg"), 1)
    message = f"the function cannot be traced, so {cost}: {reason}"
    warnings.warn(message, RuntimeWarning, stacklevel=level)
