"""NumPy on tracers. Importing this gives `_core.Tracer` the rest of an ndarray's behaviour.

A call is traced only if a rule understands all of it: each argument, keyword, type and alias.
Anything else ends the trace, and the function runs as a callback. The names here are those that
the extension calls.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from talweg._data import doubles
from talweg._tracing import distributions, incomplete, methods  # noqa: F401 - they add rules.
from talweg._tracing.indexing import get_item
from talweg._tracing.mirror import seen
from talweg._tracing.ufuncs import array_ufunc, is_standard
from talweg._tracing.values import Value, lifted, refuse

__all__ = ["array_ufunc", "get_item", "is_standard", "seen"]


def returned(result: Any) -> Value:
    """A function's result, as a tracer."""
    if result is None:
        refuse("it returns None")
    return lifted(result)


def predictors(x: Any, rows: int) -> list[Any]:
    """The arrays in x, if it holds one to a row."""
    several = isinstance(x, np.ndarray) and x.ndim > 1 and x.dtype == float and x[0].size == rows
    return list(x) if several else []


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The value of a call that the user did not ask for, or None if it fails."""
    try:
        with np.errstate(all="ignore"):
            return doubles(function(*arguments))
    except Exception:
        return None


def read_only(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        x = x.view()
        x.flags.writeable = False
    return x


def private_copy(x: Any) -> Any:
    return x.copy() if isinstance(x, np.ndarray) else x
