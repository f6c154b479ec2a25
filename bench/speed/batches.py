"""Many curves at once: batches, groups, and groups that share a parameter."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import curves
import numpy as np
import scipy
from contenders import Call
from curves import Curve
from numpy.random import Generator
from workload import Workload, assignments, verified

import talweg


class Spot:
    """A round Gaussian and an offset. It stands in for a Curve, with two predictors."""

    name = "spots of 7 by 7 pixels"
    formula = "a*exp(-((x - x0)^2 + (y - y0)^2)/(2*s^2)) + c"
    names = ("a", "x0", "y0", "s", "c")

    @staticmethod
    def function(grid, a, x0, y0, s, c):
        x, y = grid
        return a * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * s**2)) + c

    @staticmethod
    def jacobian(grid, a, x0, y0, s, _):
        u, v = (grid[0] - x0) / s, (grid[1] - y0) / s
        square = u * u + v * v
        e = np.exp(-0.5 * square)
        common = a / s * e
        return np.array([e, common * u, common * v, common * square, np.ones(len(e))])


def leastsq_loop(curve: Any, x: np.ndarray, stack: Any, starts: Any, tolerance: float) -> float:
    function, total = curve.function, 0.0
    options = {"Dfun": lambda p, _: curve.jacobian(x, *p), "col_deriv": True, "full_output": True}
    for y, start in zip(stack, starts, strict=True):
        found = scipy.optimize.leastsq(
            lambda p, y: function(x, *p) - y, start, (y,), ftol=tolerance, **options
        )
        total += found[2]["fvec"] @ found[2]["fvec"]
    return total


@dataclass
class Batch(Workload):
    curve: Curve | Spot
    x: np.ndarray
    # "curves" has a row for each fit, and "start_a" a start for each.
    data: dict[str, np.ndarray]
    noise: float
    # "no start": Talweg has none. "curve_fit": the peer has its defaults. "gpu": see native/.
    form: str = ""
    loss: str = "squares"
    # As a share of the noise's variance: a step of a thousandth of the errors gains this much.
    tolerance = 1e-6

    @property
    def about(self) -> str:
        return f"{len(self.data['curves']):,} times {self.curve.name}"

    def starts(self) -> np.ndarray:
        return np.transpose([self.data[f"start_{name}"] for name in self.curve.names])

    def talweg(self) -> Call:
        start = None if self.form == "no start" else self.starts()
        return Call(
            "Talweg",
            lambda _: talweg.fit_batch(
                self.curve.function, self.x, self.data["curves"], start, loss=self.loss
            ),
            lambda result: result.objective.sum() if np.all(result.converged) else np.inf,
        )

    def peers(self) -> list[Call]:
        stack, starts, function = self.data["curves"], self.starts(), self.curve.function
        if self.form != "curve_fit":
            problem = self.curve, self.x, stack, starts
            return [Call("leastsq loop", lambda t: leastsq_loop(*problem, t / stack.shape[1]))]
        fits = list(zip(stack, starts, strict=True))
        return [
            Call(
                "curve_fit loop",
                lambda _: [scipy.optimize.curve_fit(function, self.x, *fit)[0] for fit in fits],
                lambda found: np.sum(
                    (function(self.x, *np.array(found).T[..., None]) - stack) ** 2
                ),
            )
        ]

    def native(self) -> dict[str, Any]:
        return {
            **self.data,
            **dict(zip("xy", np.atleast_2d(self.x), strict=False)),
            **{"kind": "batch", "family": self.curve.name, "formula": self.curve.formula},
            **{"names": " ".join(self.curve.names), "noise": self.noise, "loss": self.loss},
            **{"no_start": self.form == "no start", "gpu": self.form == "gpu"},
        }

    def command(self) -> list[str]:
        names = self.curve.names if self.form != "no start" else []
        maps = [f"--start-map={name}=start_{name}.npy" for name in names]
        return ["batch", "curves.npy", self.curve.formula, "--out=maps.npy", *maps]

    def reported(self, output: str) -> float:
        converged = json.loads(output)["status"] == "converged"
        return np.load("maps.npy")["objective"].sum() if converged else np.inf

    def save(self) -> None:
        for name, values in self.data.items():
            image = name == "curves" and self.x.ndim == 2
            np.save(name, values.reshape(-1, 7, 7) if image else values)

    def load(self) -> None:
        names = ["curves", *(f"start_{name}" for name in self.curve.names)]
        self.data = {name: np.load(f"{name}.npy") for name in names}
        self.data["curves"] = self.data["curves"].reshape(-1, self.x.shape[-1])


def stacked(
    random: Generator,
    curve: Any,
    x: np.ndarray,
    truth: np.ndarray,
    starts: np.ndarray,
    noise: float,
) -> dict[str, np.ndarray]:
    clean = curve.function(x, *truth.T[..., None])
    maps = {f"start_{name}": starts[:, j].copy() for j, name in enumerate(curve.names)}
    return {"curves": clean + random.normal(0, noise, clean.shape), **maps}


def spots(random: Generator, fits: int, form: str = "") -> Batch:
    grid = np.indices((7, 7), float)[::-1].reshape(2, -1)
    truth = random.uniform([500, 2.5, 2.5, 1.2, 10], [500, 3.5, 3.5, 1.2, 10], (fits, 5))
    starts = truth * random.uniform(0.9, 1.1, truth.shape)
    return Batch(Spot(), grid, stacked(random, Spot(), grid, truth, starts, 10), 10, form)


def counted_spots(random: Generator, fits: int, height: float, loss: str) -> Batch:
    """Counts on a background of 10. They have no peer."""
    grid = np.indices((7, 7), float)[::-1].reshape(2, -1)
    truth = random.uniform([height, 2.5, 2.5, 1.2, 10], [height, 3.5, 3.5, 1.2, 10], (fits, 5))
    data = stacked(random, Spot(), grid, truth, truth * random.uniform(0.9, 1.1, truth.shape), 0)
    data["curves"] = random.poisson(data["curves"]).astype(float)
    return Batch(Spot(), grid, data, 1, loss=loss)


def spectra(random: Generator, fits: int, form: str = "") -> Batch:
    curve, x = Curve("two Gaussians and an offset", curves.GAUSSIAN, 2, 1), np.arange(256.0)
    truth = np.tile([1, 100, 12, 0.7, 150, 16, 0.1], (fits, 1))
    truth[:, [1, 4]] += random.uniform(-5, 5, (fits, 2))
    starts = truth + random.uniform(-1, 1, truth.shape) * [0.1, 4, 1.2, 0.07, 4, 1.6, 0.01]
    return Batch(curve, x, stacked(random, curve, x, truth, starts, 0.02), 0.02, form)


class Groups(Workload):
    """Sets of 50 rows, and three parameters of which the second may be shared."""

    def __init__(self, random: Generator, groups: int, shared: bool) -> None:
        self.curve = (curves.ONE_DECAY, curves.RATIONAL)[random.integers(2)]
        self.groups, self.start = groups, np.array(self.curve.typical)
        self.share = self.curve.names[1:2] if shared else []
        self.about = f"{self.curve.name}, {groups:,} sets"
        truth = self.start * random.uniform(0.7, 1.3, (groups, 3))
        if shared:
            truth[:, 1] = truth[0, 1]
        x, label = np.tile(np.linspace(0, 10, 50), groups), np.repeat(np.arange(groups), 50)
        y = self.curve.function(x, *truth[label].T) + random.normal(0, 0.02, len(x))
        self.data = {"x": x, "y": y, "set": label}

    def talweg(self) -> Call:
        function, (x, y, label) = self.curve.function, self.data.values()
        options = {"by": label, "share": self.share}
        return Call("Talweg", lambda _: talweg.fit(function, x, y, self.start, **options), verified)

    def peers(self) -> list[Call]:
        x, stack = self.data["x"][:50], self.data["y"].reshape(-1, 50)
        if not self.share:
            starts = [self.start] * self.groups
            return [Call("leastsq loop", lambda t: leastsq_loop(self.curve, x, stack, starts, t))]
        dense = [Call("least_squares lm", self.joint(dense=True))] if self.groups <= 20 else []
        return [Call("least_squares sparse", self.joint(dense=False)), *dense]

    def joint(self, dense: bool) -> Callable[[float], float]:
        """Parameter 0 is shared, and then each group has two."""
        x, y, own = self.data["x"], self.data["y"], 1 + 2 * self.data["set"].astype(int)
        rows, columns = np.arange(len(x)), np.c_[0 * own, own, own + 1]
        start = np.r_[self.start[1], np.tile(self.start[::2], self.groups)]

        def residuals(p: np.ndarray) -> np.ndarray:
            return self.curve.function(x, p[own], p[0], p[own + 1]) - y

        def jacobian(p: np.ndarray) -> Any:
            slopes = self.curve.jacobian(x, p[own], p[0], p[own + 1])[[1, 0, 2]].T
            if not dense:
                starts = np.arange(0, slopes.size + 1, 3)
                return scipy.sparse.csr_array((slopes.ravel(), columns.ravel(), starts))
            matrix = np.zeros((len(x), len(p)))
            matrix[rows[:, None], columns] = slopes
            return matrix

        options = {"method": "lm" if dense else "trf", "x_scale": "jac"}
        problem = residuals, start, jacobian
        return lambda ftol: 2 * scipy.optimize.least_squares(*problem, ftol=ftol, **options).cost

    def native(self) -> dict[str, Any]:
        return {
            **self.data,
            **{"kind": "groups", "family": self.curve.name, "formula": self.curve.formula},
            **{"start": self.start, "groups": self.groups, "share": " ".join(self.share)},
        }

    def command(self) -> list[str]:
        words = ["fit", "data.csv", self.curve.formula, *assignments(self.curve.names, self.start)]
        return [*words, "--by=set", *(f"--share={name}" for name in self.share)]
