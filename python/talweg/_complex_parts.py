"""Fitting a function to complex y: the real parts are rows, and then the imaginary parts are."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from talweg._core import InputError
from talweg._data import complex_parts, doubles
from talweg._labels import paired
from talweg._model import Function, function_argument

#: The options that may hold a value for each row.
FOR_EACH_ROW = ("sigma", "weights", "by")


def parts_of(function: Function, x: Any, *parameters: Any, **named: Any) -> Any:
    values = np.ravel(function(x, *parameters, **named))
    return np.stack([values.real, values.imag])


def for_both_parts(name: str, value: Any) -> Any:
    """Errors may be given for each part, as {"y.real": ..., "y.imag": ...}."""
    if isinstance(value, dict):
        if set(value) != {"y.real", "y.imag"}:
            raise InputError(f"{name} must have the keys 'y.real' and 'y.imag'")
        return np.concatenate([doubles(value[part], name).ravel() for part in ("y.real", "y.imag")])
    return np.tile(np.ravel(value), 2) if np.ndim(value) else value


def stacked_parts(
    function: Function, x: Any, y: Any, options: dict[str, Any]
) -> tuple[Function, Any, Any, dict[str, Any]]:
    """The arguments of a fit to real rows. The function is always given the whole of its own x."""
    given = paired({"y": y, "x": x, **{k: options[k] for k in FOR_EACH_ROW if k in options}})
    x = function_argument(given.pop("x"))
    y = np.concatenate([column.values for column in complex_parts("y", given.pop("y"))])

    def model(_: Any, *parameters: Any, **named: Any) -> Any:
        return parts_of(function, x, *parameters, **named).ravel()

    rows = y.size // 2
    abscissae = np.ravel(x) if isinstance(x, np.ndarray) and x.size == rows else np.arange(rows)
    predictors = np.stack([np.tile(abscissae, 2), np.repeat([0.0, 1.0], rows)])
    options = {**options, **{name: for_both_parts(name, value) for name, value in given.items()}}
    return functools.update_wrapper(model, function, (), ()), predictors, y, options
