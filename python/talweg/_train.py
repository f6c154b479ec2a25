"""Linear, robust, logistic and Poisson regression, on arrays, tables or files of any size."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import talweg._core as _core
from talweg._core import InputError
from talweg._data import (
    Doubles,
    as_column,
    as_table,
    data_path,
    doubles,
    is_path,
    is_table,
)
from talweg._docstrings import with_keywords
from talweg._labels import is_labelled, is_xarray, paired, text_labels, unstacked
from talweg._result import Field, Predictor, each_as

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from talweg._keywords import TrainKeywords


class TrainStep(NamedTuple):
    """One point of the learning curve. What does not apply is NaN."""

    iteration: int
    objective: float
    holdout_loss: float
    rate: float


class Matrix(NamedTuple):
    """Features as the library takes them: dense by rows, or in CSR form."""

    values: Doubles
    width: int
    starts: NDArray[np.int64] | None = None
    indices: NDArray[np.int32] | None = None


def as_matrix(features: Any) -> Matrix:
    """From an array or a SciPy sparse matrix. An array of one dimension is a single feature."""
    if hasattr(features, "tocsr"):
        rows = features.tocsr()
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        starts = np.ascontiguousarray(rows.indptr, np.int64)
        indices = np.ascontiguousarray(rows.indices, np.int32)
        return Matrix(doubles(rows.data, "X"), rows.shape[-1], starts, indices)
    values = doubles(features, "X")
    if values.ndim not in (1, 2):
        raise InputError(f"X has {values.ndim} dimensions, but needs a row for each point")
    return Matrix(values, values.shape[1] if values.ndim == 2 else 1)


def class_probabilities(scores: Doubles) -> Doubles:
    """Both classes' probabilities, each to its last digit however small."""
    both = np.column_stack([-scores, scores])
    chances: Doubles = _core.predict_trained("logistic", [1.0], 0.0, as_matrix(both.ravel()))
    return chances.reshape(-1, 2)


class TrainResult(Predictor):
    """A trained model, with the verdict on its training."""

    loss = Field[str]('"squares", "huber", "logistic" or "poisson".')
    coef = Field[Doubles]("The coefficients, in the features' own units.")
    intercept = Field[float]("The intercept; 0 if there is none.")
    features = Field[list[str]]("The features' names.")
    points = Field[int]("How many rows were trained on.")
    holdout_points = Field[int]("How many rows were held out.")
    loss_scale = Field[float]("Where Huber's loss turns linear.")
    mean_loss = Field[float]("The objective without its penalties.")
    holdout_loss = Field[float]("The mean loss on the held-out rows.")
    accuracy = Field[float]("The share of the training rows that get their own class.")
    batch_size = Field[int]("The rows in a minibatch; 0 for Newton's method.")
    history = Field("The learning curve.", each_as(TrainStep))

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        #: For the logistic loss, the two labels.
        self.classes: NDArray[Any] | None = None
        if labels := native.labels:
            self.classes = np.array(labels if native.text_labels else [*map(_number, labels)])

    def decision_function(self, X: Any) -> Doubles:
        """The score `intercept + X @ coef` of each row."""
        return self._apply("squares", X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's value, mean count, or likelier class."""
        if self.classes is None:
            return self._apply(self.loss, X)
        scores = self._apply("squares", X)
        if np.isnan(scores).any():
            row = np.flatnonzero(np.isnan(scores))[0]
            raise InputError(f"the row at index {row} has a missing value, and so no class")
        return np.take(self.classes, (scores > 0).astype(int))

    def predict_proba(self, X: Any) -> Doubles:
        """For the logistic loss: each row's probability of each of the two `classes`."""
        if self.classes is None:
            raise InputError(f"only the logistic loss gives probabilities, not {self.loss}")
        return class_probabilities(self._apply("squares", X))

    def _apply(self, loss: str, X: Any) -> Doubles:
        if not self.converged:
            message = (
                f"the training did not converge ({self.status}), so its predictions may be wrong"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        if is_xarray(X):
            named = [d for d in X.dims if set(self.features) <= set(text_labels(X, d) or ())]
            X = unstacked(X, set(X.dims) - {named[0]}) if named else X
        if not is_table(X) and np.ndim(X) == 1 and len(self.coef) > 1 and not hasattr(X, "tocsr"):
            # One row of a DataFrame keeps its names.
            X = X.to_frame().T.infer_objects() if hasattr(X, "to_frame") else np.reshape(X, (1, -1))
        found: Doubles = (
            self._compiled().predict_table(loss, X)
            if is_table(X)
            else _core.predict_trained(loss, self.coef, self.intercept, as_matrix(X))
        )
        return found

    def _from_json(self) -> Any:
        return _core.saved_training(self.json, "the pickle")


def _number(label: str) -> float:
    return int(label) if label.lstrip("-").isdigit() else float(label)


def _two_classes(y: Any) -> tuple[Doubles, NDArray[Any]]:
    """Text labels as 0 and 1, in the labels' order, with NaN for a missing one."""
    column = as_column("y", y)
    classes = sorted(column.levels)
    if len(classes) != 2:
        raise InputError(f"the logistic loss needs two classes, but y has {len(classes)}")
    codes = column.values if classes == list(column.levels) else 1 - column.values
    return codes, np.array(classes)


def _train_on_arrays(X: Any, y: Any, options: dict[str, Any]) -> TrainResult:
    table = as_table(X) if is_table(X) else None
    if table is not None:
        if all(column.name for column in table.columns) and options.get("names") is None:
            options["names"] = [column.name for column in table.columns]
        for column in table.columns:
            if column.levels:
                raise InputError(f"the column {column.name!r} is not numbers, as a feature must be")
        X = np.column_stack([column.values for column in table.columns])
    given = np.asanyarray(y)
    if given.ndim != 1 and given.shape[1:] != (1,):
        raise InputError(f"y has the shape {given.shape}, but needs one value for each row")
    classes, labels = None, []
    if given.dtype.kind in "USO" and any(isinstance(v, str | bytes) for v in given.flat):
        if options.get("loss") not in (None, "logistic"):
            raise InputError("y holds text, which only the logistic loss can predict")
        options["loss"] = "logistic"
        y, classes = _two_classes(given)
        labels = classes.tolist()
    native = _core.train_arrays(as_matrix(X), y, options, labels)
    if table is not None:
        native.note_units(table)
    result = TrainResult(native)
    if native.labels and classes is None:
        classes = np.array(native.labels, float)
        classes = classes.astype(given.dtype) if given.dtype.kind in "biu" else classes
    result.classes = classes
    return result


def _lined_up(X: Any, y: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """Pairs labelled arrays by their labels. A DataArray's features may lie along either axis."""
    if is_xarray(X) and X.ndim == 2:
        rows = [dim for dim in getattr(y, "dims", ())[:1] if dim in X.dims]
        X = X.transpose(*rows, ...)
        if options.get("names") is None:
            options["names"] = text_labels(X, X.dims[1])
    if is_labelled(y) and y.shape[1:] == (1,):
        y = y[:, 0] if is_xarray(y) else y.iloc[:, 0]
    inputs = paired({"y": y, "X": X, "weights": options.get("weights")})
    options["weights"] = inputs["weights"]
    return inputs["X"], inputs["y"]


@with_keywords(_core.train_keywords())
def train(X: Any, y: Any = None, **keywords: Unpack[TrainKeywords]) -> TrainResult:
    """Minimize the mean `loss` + `l1`·‖w‖₁ + ½·`l2`·‖w‖². No feature needs scaling.

    `X` is an array, a SciPy sparse matrix or a DataFrame, with `y` the responses; or a table or a
    file's path, with `y` and `weights` naming columns, and `x` or `ignore` choosing the features.
    A file is streamed, and the keywords of `talweg.read` apply to it. A `callback` is given each
    `TrainStep`. Ctrl-C returns the best model so far, with the status "interrupted".
    """
    options: dict[str, Any] = dict(keywords)
    if (callback := options.get("callback")) is not None:
        options["callback"] = lambda *step: callback(TrainStep(*step)) not in (False, np.False_)
    X, y = _lined_up(X, y, options)
    from_file = is_path(X)
    if y is not None and not isinstance(y, str | int):
        if from_file:
            raise InputError("with a file, y is the name or the number of a column")
        return _train_on_arrays(X, y, options)
    if not from_file and not is_table(X):
        raise InputError("with an array of features, y must be the array of responses")
    options["y"] = None if y is None else str(y)
    if isinstance(options.get("weights"), str | int):
        options["weights_column"] = str(options.pop("weights"))
    if from_file:
        native = _core.train_path(data_path(X), options)
    else:
        table = as_table(X)
        native = _core.train_table(table, options)
    return TrainResult(native)
