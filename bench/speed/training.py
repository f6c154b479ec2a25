"""Linear models under each loss, with a penalty, sparse, and by one epoch of minibatches."""

import json
from typing import Any

import numpy as np
import scipy
from contenders import Call
from numpy.random import Generator
from workload import Workload, read_csv, write_csv

import talweg

HUBER_SCALE = 1.0
# A row's loss, from its score and its response.
LOSSES = {
    "squares": lambda s, y: (s - y) ** 2 / 2,
    "huber": lambda s, y: scipy.special.huber(HUBER_SCALE, s - y),
    "logistic": lambda s, y: np.logaddexp(0, s) - y * s,
    "poisson": lambda s, y: np.exp(s) - y + scipy.special.xlogy(y, y) - y * s,
}


class Training(Workload):
    """`feature` is a loss, or "lasso", "sparse" or "epoch"."""

    tolerance = 1e-4
    margin = 1e-9

    def __init__(self, random: Generator, rows: int, columns: int, feature: str) -> None:
        self.feature, self.about = feature, f"{rows:,} by {columns:,}"
        self.loss = {"lasso": "squares", "sparse": "logistic", "epoch": "logistic"}.get(
            feature, feature
        )
        self.l1, self.l2 = 0.02 * (feature == "lasso"), 1e-4 * (feature == "sparse")
        if feature == "sparse":
            features = scipy.sparse.random_array((rows, columns), density=20 / columns, rng=random)
            features, spread = features.tocsr(), 0.5
        else:
            features, spread = random.standard_normal((rows, columns)), 2.1 / columns**0.5
        score = features @ random.normal(0, spread, columns) + 0.2
        y = {
            "logistic": lambda: random.random(rows) < scipy.special.expit(score),
            "poisson": lambda: random.poisson(np.exp(score / 4)),
        }.get(self.loss, lambda: score + random.standard_t(4, rows))()
        self.data = {"X": features, "y": y.astype(float)}
        if feature == "epoch":
            self.margin = 0.01

    def objective(self, model: tuple[Any, Any]) -> float:
        """Of the coefficients and the intercept."""
        w = np.ravel(model[0])
        loss = np.mean(LOSSES[self.loss](self.data["X"] @ w + model[1], self.data["y"]))
        return loss + self.l1 * np.abs(w).sum() + self.l2 * w @ w / 2

    def options(self) -> dict[str, Any]:
        options = {"loss": self.loss, "l1": self.l1, "l2": self.l2}
        options |= {"loss_scale": HUBER_SCALE} if self.loss == "huber" else {}
        return options | ({"method": "sgd", "epochs": 1} if self.feature == "epoch" else {})

    def talweg(self) -> Call:
        return Call(
            "Talweg",
            lambda _: talweg.train(*self.data.values(), **self.options()),
            lambda result: self.objective((result.coef, result.intercept)),
        )

    def peers(self) -> list[Call]:
        if self.loss == "huber":
            return [Call("L-BFGS-B", self.huber, self.objective)]
        from sklearn import config_context

        def peer(name: str, estimator: Any) -> Call:
            def run(tolerance: float) -> Any:
                if self.feature != "epoch":
                    estimator.set_params(tol=tolerance)
                with config_context(assume_finite=True):
                    return estimator.fit(*self.data.values())

            return Call(name, run, lambda found: self.objective((found.coef_, found.intercept_)))

        return [peer(*named) for named in self.estimators().items()]

    def estimators(self) -> dict[str, Any]:
        from sklearn import linear_model as models

        rows = len(self.data["y"])
        if self.feature == "epoch":
            rate = {"learning_rate": "constant", "eta0": 8 / rows**0.82, "random_state": 0}
            once = {"penalty": None, "max_iter": 1, "tol": None}
            return {"SGDClassifier": models.SGDClassifier("log_loss", **once, **rate)}
        if self.feature == "lasso":
            return {"Lasso": models.Lasso(self.l1, precompute=True)}
        if self.loss == "squares":
            return {"Ridge": models.Ridge(0, solver="cholesky")}
        solvers = ["lbfgs", "newton-cg" if self.feature == "sparse" else "newton-cholesky"]
        if self.loss == "poisson":
            return {name: models.PoissonRegressor(alpha=0, solver=name) for name in solvers}
        weight = 1 / (self.l2 * rows) if self.l2 else np.inf
        return {name: models.LogisticRegression(C=weight, solver=name) for name in solvers}

    def huber(self, tolerance: float) -> tuple[np.ndarray, float]:
        """scikit-learn's HuberRegressor fits the scale too, which is another objective."""
        features, y = self.data.values()

        def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
            r = features @ w[:-1] + w[-1] - y
            slope = np.clip(r, -HUBER_SCALE, HUBER_SCALE)
            return slope @ (r - slope / 2) / len(r), np.append(slope @ features, slope.sum()) / len(
                r
            )

        start, options = np.zeros(features.shape[1] + 1), {"gtol": tolerance, "ftol": 0}
        w = scipy.optimize.minimize(loss, start, method="L-BFGS-B", jac=True, options=options).x
        return w[:-1], w[-1]

    def native(self) -> dict[str, Any]:
        return {"kind": "training", **self.data, **self.options()}

    def command(self) -> list[str]:
        options = (f"--{key.replace('_', '-')}={value}" for key, value in self.options().items())
        return ["train", "data.csv", "--y=y", *options]

    def reported(self, output: str) -> float:
        result = json.loads(output)
        return result["objective"] if self.feature == "epoch" else super().reported(output)

    def save(self) -> None:
        features = {f"x{j}": column for j, column in enumerate(self.data["X"].T)}
        write_csv("data.csv", features | {"y": self.data["y"]})

    def load(self) -> None:
        *features, y = read_csv("data.csv").values()
        self.data = {"X": np.column_stack(features), "y": y}
