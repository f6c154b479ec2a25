"""What a fit returns, and predicting from it."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import Doubles, doubles, is_table
from talweg._model import Function, function_argument
from talweg._result import Field, Result


class Profile(NamedTuple):
    """The best objective at each value of one quantity. Its interval ends at `threshold`."""

    name: str
    values: Doubles
    objective: Doubles
    threshold: float


class Bands(NamedTuple):
    """`lower` and `upper` enclose the true curve, and the last two a new measurement."""

    value: Doubles
    stderr: Doubles
    lower: Doubles
    upper: Doubles
    prediction_lower: Doubles
    prediction_upper: Doubles


class FitResult(Result):
    """The outcome of `fit`."""

    model = Field[str]("The formula. For a function, the one that tracing found.")
    points = Field[int]("How many rows were used.")
    degrees_of_freedom = Field[int]("The rows, less the parameters that they determine.")
    covariance = Field[Doubles]("In the order of `parameters`. NaN for an undetermined one.")
    reduced_chi_square = Field[float]("The objective for each degree of freedom.")
    r_squared = Field[float]("The share of the response's variance that the model explains.")
    aic = Field[float]("Akaike's information criterion.")
    bic = Field[float]("The Bayesian information criterion.")
    scatter = Field[float]("The standard deviation of a weighted residual, outliers aside.")
    loss_scale = Field[float]("The scale of a robust loss, as given or estimated.")
    level = Field[float]("The confidence level of intervals and bands.")
    outliers = Field[dict[int, float]]("After a robust fit: residuals in scatters, by row.")
    constraints = Field[dict[str, bool]]("Whether each constraint is active.")
    predictors = Field[list[str]]("The names in the model that are columns.")
    profiles = Field("A Profile for each quantity.", lambda rows: {r[0]: Profile(*r) for r in rows})

    def __init__(self, native: Any, call: Any = None, function: Function | None = None) -> None:
        super().__init__(native)
        self._call = call
        self._function = function
        if call is not None:
            self.evaluation, self.reason = call.curve.evaluation, call.curve.reason
        #: With `by`: a whole result for each group, by name.
        self.groups: dict[str, FitResult] = {
            each.group: FitResult(each, call, function) for each in native.groups
        }

    @property
    def correlation(self) -> Doubles:
        """The parameters' correlations, in the order of `parameters`."""
        errors = np.array([each.stderr for each in self.parameters.values()])
        with np.errstate(all="ignore"):
            return np.asarray(self.covariance / np.outer(errors, errors))

    def predict(self, x: Any) -> Doubles:
        """The fitted model at new values of its predictors: an array, or a table of them."""
        if self._function is not None and not self.groups:
            return doubles(self._function(function_argument(x), *self.x), "the model's value")
        values: Doubles = self._compiled().predict_table(self._as_table(x))
        return values if is_table(x) or len(self.predictors) > 1 else values.reshape(np.shape(x))

    def bands(self, x: Any = None, level: float | None = None) -> Bands:
        """The fitted model with its uncertainty, at `x` or by default at the data's own rows."""
        rows = self._call if x is None else self._retraced(x) or self._as_table(x)
        if rows is None:
            raise InputError("this result no longer has its data, so x must be given")
        return Bands(*self._compiled().bands(rows, level))

    def _reads_only_x(self) -> bool:
        return self.evaluation == "formula" or all(name[0] == "x" for name in self.predictors)

    def _retraced(self, x: Any) -> Any:
        """A `_core.Curve` that holds the arrays which the function derives from a new x."""
        if self._reads_only_x() or self.evaluation != "traced" or self._function is None:
            return None
        x = function_argument(x)
        rows = np.size(self._function(x, *self.x))
        again = _core.Curve(self._function, x, rows, list(self.parameters), None)
        return again if _core.traced_columns(again)[0] == self.model else None

    def _as_table(self, x: Any) -> Any:
        if not self._reads_only_x():
            raise InputError(
                "this function reads other arrays than x, or computes with all of x at once, so "
                "only the function itself has values at new rows; use bands() for the data's own"
            )
        if is_table(x):
            return x
        if len(self.predictors) > 1 or (self.predictors != ["x"] and isinstance(x, tuple)):
            return {f"x{k + 1}": each for k, each in enumerate(x)}
        return {(self.predictors or ["x"])[0]: x}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, for `talweg.load` and `talweg predict`."""
        from talweg._saved import save

        save(self, path)

    def _compiled(self) -> Any:
        """The library's result, which after unpickling is read back from the JSON."""
        if "_native" not in vars(self):
            self._native = _core.fit_from_json(self.json)
        return self._native

    def __getstate__(self) -> dict[str, Any]:
        import pickle

        state = {**super().__getstate__(), "_call": None}
        try:
            pickle.dumps(self._function)
        except (pickle.PicklingError, AttributeError, TypeError):
            state["_function"] = (
                None  # A lambda, say. If it was traced, its formula still predicts.
            )
        return state
