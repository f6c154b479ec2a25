"""Fitting a model to data."""

from __future__ import annotations

from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles, as_table, doubles, is_table
from talweg._model import Function, curve
from talweg._result import Field, Result


class FitResult(Result):
    """The outcome of `fit`."""

    model = Field[str]("The formula.")
    points = Field[int]("How many rows were used.")
    covariance = Field[Doubles]("The parameters' covariance, in the order of `parameters`.")

    def __init__(self, native: Any, call: Any = None) -> None:
        super().__init__(native)
        self._call = call

    def predict(self, x: Any) -> Doubles:
        """The fitted model at new values of its predictor, or at the rows of a table."""
        values: Doubles = self._native.predict_table(x) if is_table(x) else self._native.predict(x)
        return values


def prepare(model: str | Function, x: Any, y: Any, options: dict[str, Any]) -> Any:
    """A `_core.FitCall`."""
    if y is None:
        return _core.FitCall(curve(model, as_table(x), 0, options), None, options)
    y = doubles(y, "y")
    return _core.FitCall(curve(model, x, np.size(y), options), y, options)


def fit(model: str | Function, x: Any, y: Any = None, **options: Any) -> FitResult:
    """Fit a formula or a function to data."""
    call = prepare(model, x, y, options)
    return FitResult(call.run(), call)
