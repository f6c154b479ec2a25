"""What a fit returns, and predicting from it."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import talweg._core as _core
from talweg._core import InputError
from talweg._data import (
    Column,
    Doubles,
    Table,
    as_table,
    doubles,
    in_seconds,
    is_dated,
    is_path,
    is_table,
)
from talweg._kept import Watch
from talweg._labels import paired, with_named_labels
from talweg._model import Function, function_argument
from talweg._result import Caveat, Field, Predictor, each_as, profiles_by_name

#: Rows depend on one another if leaving some out moves the rest by this share of their range. It
#: lies above the error of an adaptive integrator.
COUPLING = 0.01


class Bands(NamedTuple):
    """`lower` and `upper` enclose the true curve, and the last two a new measurement."""

    value: Doubles
    stderr: Doubles
    lower: Doubles
    upper: Doubles
    prediction_lower: Doubles
    prediction_upper: Doubles


class HypothesisTest(NamedTuple):
    """`statistic` is F; or chi-square, where `residual_degrees_of_freedom` is infinite."""

    hypothesis: str
    statistic: float
    degrees_of_freedom: int
    residual_degrees_of_freedom: float
    p_value: float


class ComparedModel(NamedTuple):
    """`parameters` counts an estimated variance too, and `weight` is the share of the evidence."""

    model: str
    status: str
    objective: float
    parameters: int
    aicc: float
    delta_aicc: float
    weight: float


class InversePredictions(NamedTuple):
    """The x of each response. A note is "", "extrapolated", "out_of_range" or "ambiguous"."""

    value: Doubles
    prediction_lower: Doubles
    prediction_upper: Doubles
    notes: list[str]
    warnings: list[Caveat]


def compare_fits(*fits: FitResult) -> list[ComparedModel]:
    """Rank fits to the same rows by AICc, as `versus` does. Their models may be functions."""
    return each_as(ComparedModel)(_core.compare_fits([fit._compiled() for fit in fits]))


class FitResult(Predictor):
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
    outliers = Field[dict[int, float]]("After a robust fit: residuals in scatters, by row.", dict)
    constraints = Field[dict[str, bool]]("Whether each constraint is active.", dict)
    predictors = Field[list[str]]("The names in the model that are columns.")
    responses = Field[list[str]]("What was fitted. A complex y is `y.real` and `y.imag`.")
    profiles = Field("A Profile for each quantity.", profiles_by_name)
    tests = Field("A HypothesisTest for each of `test`.", each_as(HypothesisTest))
    comparison = Field("With `versus`: a ComparedModel for this and each.", each_as(ComparedModel))
    lack_of_fit = Field[HypothesisTest | None](
        "Where rows repeat an x: the F test against pure error.",
        lambda fields: fields and HypothesisTest(*fields),
    )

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

    def predict(self, x: Any, *, inverse: bool = False) -> NDArray[Any]:
        """The fitted model at new values of its predictors: an array, or a table of them.

        Several `responses` lie along a first axis, unless they are the parts of a complex one.
        With `inverse`, x holds responses, and this is the `value` of the method `inverse`.
        """
        if inverse:
            found = self.inverse(x)
            for caveat in found.warnings:
                warnings.warn(caveat.message, RuntimeWarning, stacklevel=2)
            return found.value
        x = self._lined_up(x)
        self._warn_if_failed(x)
        if curve := self._function_at(x):
            values = curve(self.x)
            if not self._stacks(x):
                return values
            shape: tuple[int, ...] = (-1,)
        else:
            table, shape = self._as_table(x)
            values = self._compiled().predict_table(table)
        if self._stacks(x):
            parts = values.reshape(len(self.responses), *shape)
            stem = self.responses[0].removesuffix(".real")
            is_complex = self.responses == [f"{stem}.real", f"{stem}.imag"]
            return parts[0] + 1j * parts[1] if is_complex else parts
        return values if self._flattens else values.reshape(shape)

    def bands(self, x: Any = None, level: float | None = None) -> Bands:
        """The fitted model with its uncertainty, at `x` or by default at the data's own rows.

        Several `responses` lie along a first axis.
        """
        x = self._lined_up(x)
        self._warn_if_failed(x)
        if x is None and self._watch:
            self._watch.require_unchanged()
        rows = self._call if x is None else self._function_at(x) or self._as_table(x)[0]
        if rows is None:
            raise InputError("this result no longer has its data, so x must be given")
        arrays = self._compiled().bands(rows, level)
        if self._stacks(x):
            arrays = [each.reshape(len(self.responses), -1) for each in arrays]
        return Bands(*arrays)

    def inverse(
        self,
        responses: Any,
        level: float | None = None,
        *,
        range: tuple[Any, Any] | None = None,
        y: str | None = None,
    ) -> InversePredictions:
        """Read unknowns off the curve, with intervals that include their own noise.

        `responses` is an array; or a table, which may have the columns of sigma, the weights and
        the groups too, and in which `y` names theirs if need be. x is looked for in `range`.
        """
        if not self._reads_only_x():
            raise InputError("this function reads other arrays than x, so it cannot be inverted")
        table = as_table(responses) if is_path(responses) else responses
        if is_table(table):
            table, shape = self._lined_up(table), (-1,)
        else:
            values = doubles(responses, "the responses")
            table, shape = Table([Column("", values.reshape(-1))]), np.shape(responses)
        self._warn_if_failed(table)
        options = {"level": level, "range": range, "y": y}
        *arrays, notes, caveats = self._compiled().inverse(table, options)
        value, lower, upper = (each.reshape(shape) for each in arrays)
        return InversePredictions(value, lower, upper, notes, each_as(Caveat)(caveats))

    def table(self) -> Table:
        """A row of estimates for each group, as `talweg fit --out` writes."""
        return Table([Column(*fields) for fields in self._compiled().table()])

    def _stacks(self, x: Any) -> bool:
        """Whether these rows get a value for each response, since they do not name their own."""
        return len(self.responses) > 1 and not (is_table(x) and "response name" in as_table(x))

    def _warn_if_failed(self, x: Any) -> None:
        """With groups, only those that the rows name count."""
        if self.converged:
            return
        message = f"the fit did not converge ({self.status}), so its predictions may be wrong"
        if self.groups and is_table(x):
            message = self._compiled().failure_behind(x)
        if message:
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _album(self, look: dict[str, Any]) -> Any:
        native, call = self._kept("_native"), self._kept("_call")
        if native.group:
            look["group"], native = native.group, call.run()
        return call.album(native)

    def _watch_over(self, arrays: list[Any], seconds: float) -> None:
        """From now on, refuses to use the data if these arrays change. The fit took `seconds`."""
        call, native = self._call, self._native
        # A callback may be random, and then does not repeat itself.
        seconds = math.inf if self.evaluation == "callback" else seconds
        watch = Watch(arrays, seconds, lambda: bool(call.run().json == native.json))
        for result in (self, *self.groups.values()):
            result._watch = watch

    def _lined_up(self, x: Any) -> Any:
        """New rows, read as the data were: their dates, their labels and those of their groups."""
        if is_dated(x) and self._function is not None and not self._takes_dates:
            return in_seconds("x", x).values.reshape(np.shape(x))
        if x is None or type(x) is np.ndarray or isinstance(x, Table):
            return x
        if is_table(x) and self.evaluation == "formula":
            x = with_named_labels(x, [*self.predictors, self._by])
        return paired({"x": x}, grid=True)["x"]

    @cached_property
    def _by(self) -> str:
        """The name or the number of the column that formed the groups."""
        name: str = json.loads(self.json).get("by", "") if self.groups else ""
        return name.removeprefix("column ")

    @cached_property
    def _takes_dates(self) -> bool:
        return bool(self._function and self._call and is_dated(self._call.curve.argument))

    def _reads_only_x(self) -> bool:
        return self.evaluation == "formula" or all(name[0] == "x" for name in self.predictors)

    def _function_at(self, x: Any) -> Callable[[Doubles], Doubles] | None:
        """The curve at x as a function of the parameters, where the library cannot compute it."""
        function = self._function
        # A formula that was too long to print cannot be read back.
        lost = "_native" not in vars(self) and self.model.endswith("...")
        compiled = self._reads_only_x() and (self.evaluation == "traced" or is_table(x))
        if function is None or self.groups or (compiled and not lost):
            return None
        x = function_argument(x)
        if self._series:
            first, last = self._series
            given = doubles(x, "x").ravel()
            given = given[np.isfinite(given)]
            if not (given.size and given[0] == first and given.min() <= last <= given.max()):
                raise InputError(
                    "this function computes with all of x at once, so new rows must start at the "
                    f"first x of the data, {first}, and reach the last, {last}"
                )
        return lambda values: doubles(function(x, *values), "the model's value")

    def _as_table(self, x: Any) -> tuple[Any, tuple[int, ...]]:
        """The predictors by name, and the shape of the values at them."""
        if not self._reads_only_x():
            raise InputError(
                "this function reads other arrays than x, or computes with all of x at once, so "
                "only the function itself has values at new rows; use bands() for the data's own"
            )
        if is_table(x):
            return x, (-1,)
        names = self.predictors or ["x"]
        if self.evaluation != "formula" and names[0].strip("x_"):
            arrays = np.broadcast_arrays(*map(doubles, x))
            return {name: arrays[int(name.strip("x_")) - 1] for name in names}, arrays[0].shape
        if len(names) > 1 or (names != ["x"] and isinstance(x, tuple)):
            return {f"x{k + 1}": each for k, each in enumerate(x)}, (-1,)
        return {names[0]: x if self.evaluation == "formula" else function_argument(x)}, np.shape(x)

    @cached_property
    def _flattens(self) -> bool:
        return bool(self._function is not None and self._call and self._call.curve.flattens)

    @cached_property
    def _series(self) -> tuple[float, float] | None:
        """The data's first and last x, if Python computes the curve and its rows are coupled."""
        if self._function is None or self._call is None or self.groups or self._native.group:
            return None
        x = self._call.curve.series
        if x is None or (self.evaluation == "traced" and self._reads_only_x()):
            return None
        from talweg._rows import couples_rows

        finite = x[np.isfinite(x)]
        coupled = couples_rows(self._function, x, self.x, COUPLING)
        return (float(finite[0]), float(finite[-1])) if coupled else None

    def _from_json(self) -> Any:
        return _core.fit_from_json(self.json)

    def __getstate__(self) -> dict[str, Any]:
        import pickle

        state = {**super().__getstate__(), "_call": None}
        state.update(_flattens=self._flattens, _series=self._series, _takes_dates=self._takes_dates)
        try:
            pickle.dumps(self._function)
        except (pickle.PicklingError, AttributeError, TypeError):
            # A lambda, say. If it was traced, its formula still predicts.
            state["_function"] = None
        return state
