"""Fits under other noise than plain least squares: errors in x, and unbinned events."""

from collections.abc import Callable
from typing import Any

import numpy as np
from contenders import Call
from numpy.random import Generator
from scipy.special import erf
from workload import Workload, assignments, verified

import talweg

Array = np.ndarray
Terms = Callable[..., list[Array]]


def decay(x: Array, a: float, k: float, c: float) -> list[Array]:
    fall = np.exp(-k * x)
    return [-a * k * fall, fall, -a * x * fall, np.ones_like(x)]


def saturation(x: Array, a: float, k: float, c: float) -> list[Array]:
    inverse = 1 / (k + x)
    share = x * inverse
    return [a * k * inverse**2, share, -a * share * inverse, np.ones_like(x)]


def step(x: Array, a: float, k: float, c: float) -> list[Array]:
    rise = np.tanh(k * (x - 3))
    slope = a * (1 - rise**2)
    return [k * slope, rise, (x - 3) * slope, np.ones_like(x)]


# Each formula's value, and its derivatives by x, a, k and c.
CURVES: dict[str, tuple[Callable[..., Array], Terms]] = {
    "a*exp(-k*x) + c": (lambda x, a, k, c: a * np.exp(-k * x) + c, decay),
    "a*x/(k + x) + c": (lambda x, a, k, c: a * x / (k + x) + c, saturation),
    "a*tanh(k*(x - 3)) + c": (lambda x, a, k, c: a * np.tanh(k * (x - 3)) + c, step),
}


class ErrorsInX(Workload):
    """ODRPACK runs with its own differences, and with both Jacobians by hand."""

    def __init__(self, random: Generator, rows: int) -> None:
        self.formula = list(CURVES)[random.integers(len(CURVES))]
        self.about = f"{self.formula}, {rows:,} rows"
        truth = random.uniform([20, 0.6, 1], [40, 1.2, 3])
        self.start = truth * random.uniform(0.85, 1.15, 3)
        x = np.linspace(0.5, 6, rows)
        sigma_x, sigma = random.uniform(0.03, 0.1, rows), random.uniform(0.15, 0.4, rows)
        y = CURVES[self.formula][0](x, *truth) + sigma * random.normal(size=rows)
        x = x + sigma_x * random.normal(size=rows)
        self.data = {"x": x, "y": y, "sigma": sigma, "sigma_x": sigma_x}

    def talweg(self) -> Call:
        x, y, sigma, sigma_x = self.data.values()
        return Call(
            "Talweg",
            lambda _: talweg.fit(self.formula, x, y, self.start, sigma=sigma, sigma_x=sigma_x),
            verified,
        )

    def peers(self) -> list[Call]:
        from odrpack import odr_fit

        x, y, sigma, sigma_x = self.data.values()
        curve, terms = CURVES[self.formula]
        weights = {"weight_x": sigma_x**-2, "weight_y": sigma**-2}

        def value(at: Array, beta: Array) -> Array:
            return curve(at, *beta)

        def run(tolerance: float, **derivatives: Any) -> Any:
            return odr_fit(value, x, y, self.start, sstol=tolerance, **weights, **derivatives)

        by_hand = {
            "jac_beta": lambda at, beta: np.array(terms(at, *beta)[1:]),
            "jac_x": lambda at, beta: terms(at, *beta)[0],
        }
        return [
            Call("odrpack", run, lambda found: found.sum_square),
            Call("odrpack by hand", lambda t: run(t, **by_hand), lambda found: found.sum_square),
        ]

    def command(self) -> list[str]:
        return ["fit", "data.csv", self.formula, *assignments(list("akc"), self.start)]


def gaussian(x: Array, mean: float, width: float) -> tuple[Array, float]:
    """The density, and its integral from 0 to 1."""
    ends = erf((np.array([0, 1]) - mean) / (width * np.sqrt(2))) / 2
    return np.exp(-0.5 * ((x - mean) / width) ** 2) / (width * np.sqrt(2 * np.pi)), np.diff(ends)[0]


def lorentzian(x: Array, mean: float, width: float) -> tuple[Array, float]:
    ends = np.arctan((np.array([0, 1]) - mean) / width) / np.pi
    return width / np.pi / ((x - mean) ** 2 + width**2), np.diff(ends)[0]


PEAKS = [
    ("exp(-0.5*((x - m)/w)^2)/(w*sqrt(2*pi))", gaussian, "normal"),
    ("w/pi/((x - m)^2 + w^2)", lorentzian, "standard_cauchy"),
]


class UnbinnedEvents(Workload):
    """A peak on a falling background. Minuit is given the integral in closed form."""

    # Minuit's default stops within about 2e-4 of the minimum.
    margin, floor, tolerance = 0.0, 1e-3, 0.1
    names = ("n", "m", "w", "b", "t")

    def __init__(self, random: Generator, rows: int) -> None:
        shape, self.peak, law = PEAKS[random.integers(len(PEAKS))]
        self.formula = f"n*{shape} + b*exp(-x/t)"
        self.about = f"a {self.peak.__name__} peak on a background, {rows:,} events"
        m, w, t = random.uniform([0.4, 0.02, 0.4], [0.6, 0.04, 0.8])
        signal = m + w * getattr(random, law)(size=rows)
        signal = signal[(signal > 0) & (signal < 1)][: rows // 2]
        inside = -np.expm1(-1 / t)
        background = -t * np.log1p(-inside * random.uniform(size=rows - signal.size))
        self.data = {"x": random.permutation(np.concatenate([signal, background]))}
        truth = np.array([signal.size, m, w, background.size / (t * inside), t])
        self.start = truth * (1 + random.uniform(-1, 1, 5) * [0.15, 0.02, 0.15, 0.15, 0.15])

    def talweg(self) -> Call:
        start = dict(zip(self.names, self.start, strict=True))
        return Call(
            "Talweg",
            lambda _: talweg.fit(self.formula, self.data, None, start, loss="events", range=(0, 1)),
            verified,
        )

    def peers(self) -> list[Call]:
        from iminuit import Minuit
        from iminuit.cost import ExtendedUnbinnedNLL

        def density(x: Array, n: float, m: float, w: float, b: float, t: float) -> Any:
            peak, share = self.peak(x, m, w)
            return n * share - b * t * np.expm1(-1 / t), n * peak + b * np.exp(-x / t)

        def run(tolerance: float, strategy: int) -> Any:
            minuit = Minuit(ExtendedUnbinnedNLL(self.data["x"], density), *self.start)
            minuit.tol, minuit.strategy = tolerance, strategy
            with np.errstate(all="ignore"):
                minuit.migrad()
                return minuit if minuit.accurate and strategy > 0 else minuit.hesse()

        return [
            Call("iminuit", lambda t: run(t, 1), lambda found: found.fval),
            Call("iminuit strategy 0", lambda t: run(t, 0), lambda found: found.fval),
        ]

    def command(self) -> list[str]:
        starts = assignments(list(self.names), self.start)
        return ["fit", "data.csv", self.formula, *starts, "--loss=events", "--range=0:1"]
