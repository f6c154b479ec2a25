"""`talweg.train` as scikit-learn estimators, for pipelines and searches. Needs scikit-learn."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

import talweg._core as _core
from talweg._data import Doubles, doubles
from talweg._train import as_matrix, class_probabilities, train

__all__ = ["LinearRegressor", "LogisticClassifier"]

_ARRAYS = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


@dataclass(kw_only=True, repr=False, eq=False)
class _Trainer(BaseEstimator):  # type: ignore[misc]
    """What the estimators share. Their parameters mean what they do in `talweg.train`."""

    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    method: str | None = None
    step: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    holdout: float = 0.0
    tolerance: float | None = None
    random_state: Any = 0
    threads: int = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _options(self, sample_weight: Any, rows: int) -> dict[str, Any]:
        options: dict[str, Any] = {
            "loss": "logistic",
            "remember": True,
            **self.get_params(deep=False),
        }
        options["intercept"] = options.pop("fit_intercept")
        state = options.pop("random_state")
        drawn = isinstance(state, np.random.RandomState)
        options["seed"] = int(state.randint(2**31)) if drawn else int(state or 0)
        if sample_weight is not None:
            options["weights"] = doubles(sample_weight, "sample_weight")
            if options["weights"].shape != (rows,):
                raise ValueError(f"sample_weight needs one value for each of the {rows} rows")
        return options

    def _train(self, X: Any, y: Doubles, sample_weight: Any) -> None:
        result = train(X, y, **self._options(sample_weight, len(y)))
        if result.status == "interrupted":
            raise KeyboardInterrupt
        if not result.converged:
            warnings.warn(result.message, ConvergenceWarning, stacklevel=3)
        for caveat in result.warnings:
            if caveat.code == "undetermined":
                warnings.warn(caveat.message, UserWarning, stacklevel=3)
        self.result_ = result
        self.n_iter_ = max(result.iterations, 1)
        self._memory: dict[str, Any] = result._native.memory
        self._keep(result.coef, result.intercept)

    def _train_more(self, X: Any, y: Doubles, sample_weight: Any) -> None:
        options = self._options(sample_weight, len(y))
        memory = getattr(self, "_memory", {})
        coef, intercept, self._memory = _core.train_more(memory, as_matrix(X), y, options)
        self.__dict__.pop("result_", None)
        self.n_iter_ = 1
        self._keep(coef, intercept)

    def _keep(self, coef: Doubles, intercept: float) -> None:
        self.coef_ = coef
        self.intercept_: Any = intercept

    def _apply(self, loss: str, X: Any) -> Doubles:
        check_is_fitted(self, "coef_")
        rows = as_matrix(validate_data(self, X, reset=False, **_ARRAYS))
        intercept = float(np.ravel(self.intercept_)[0])
        found: Doubles = _core.predict_trained(loss, self.coef_.ravel(), intercept, rows)
        return found


@dataclass(kw_only=True, repr=False, eq=False)
class LinearRegressor(RegressorMixin, _Trainer):  # type: ignore[misc]
    """Regression with the "squares", "huber" or "poisson" loss.

    After `fit` it has `coef_`, `intercept_`, and the whole verdict in `result_`.
    """

    loss: str = field(default="squares", kw_only=False)
    loss_scale: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> LinearRegressor:
        """Train on these rows alone."""
        X, y = validate_data(self, X, y, y_numeric=True, **_ARRAYS)
        self._train(X, doubles(y, "y"), sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> LinearRegressor:
        """Add these rows to those that have been learned."""
        first = not hasattr(self, "coef_")
        X, y = validate_data(self, X, y, y_numeric=True, reset=first, **_ARRAYS)
        self._train_more(X, doubles(y, "y"), sample_weight)
        return self

    def predict(self, X: Any) -> Doubles:
        """Each row's value, or its mean count."""
        return self._apply(self.loss, X)


class LogisticClassifier(ClassifierMixin, _Trainer):  # type: ignore[misc]
    """Logistic regression for two classes; for more, wrap it in `OneVsRestClassifier`.

    After `fit` it has `classes_`, `coef_`, `intercept_`, and the whole verdict in `result_`. There
    is no penalty by default, and separable classes raise a `ConvergenceWarning`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> LogisticClassifier:
        """Train on these rows alone."""
        X, y = validate_data(self, X, y, **_ARRAYS)
        self.classes_ = _two_classes(y)
        self._train(X, self._codes(y), sample_weight)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> LogisticClassifier:
        """Add these rows to those that have been learned. The first call needs both `classes`."""
        first = not hasattr(self, "coef_")
        X, y = validate_data(self, X, y, reset=first, **_ARRAYS)
        if first:
            self.classes_ = _two_classes(y if classes is None else classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"the classes were {self.classes_}, and cannot become {classes}")
        self._train_more(X, self._codes(y), sample_weight)
        return self

    def decision_function(self, X: Any) -> Doubles:
        """Each row's log-odds of the second class."""
        return self._apply("squares", X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likelier class."""
        second = self.decision_function(X) > 0
        return np.take(self.classes_, second.astype(int))

    def predict_proba(self, X: Any) -> Doubles:
        """Each row's probability of each of `classes_`."""
        return class_probabilities(self.decision_function(X))

    def _codes(self, y: NDArray[Any]) -> Doubles:
        if not np.isin(y, self.classes_).all():
            raise ValueError(f"y has a label that is not among the classes {self.classes_}")
        return doubles(y == self.classes_[1])

    def _keep(self, coef: Doubles, intercept: float) -> None:
        super()._keep(coef[np.newaxis], intercept)
        self.intercept_ = np.array([intercept])


def _two_classes(labels: Any) -> NDArray[Any]:
    check_classification_targets(labels)
    kind = type_of_target(labels, input_name="y", raise_unknown=True)
    if kind != "binary":
        raise ValueError(f"Only binary classification is supported, but y is {kind}.")
    classes: NDArray[Any] = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(f"Two classes are needed, but y has only one class, {classes[0]}.")
    return classes
