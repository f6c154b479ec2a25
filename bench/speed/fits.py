"""Fits of one curve: weighted, bounded, tied, constrained, under each loss, with intervals."""

import functools
import itertools
from collections.abc import Sequence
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

RESAMPLES = 200
SCALED = " at a given scale"
# With z the square of the residual over the scale: the loss, and its derivative by z.
ROBUST = {
    "huber": lambda z: (np.where(z > 1, 2 * np.sqrt(z) - 1, z), np.maximum(z, 1) ** -0.5),
    "soft-l1": lambda z: (2 * z / (np.sqrt(1 + z) + 1), 1 / np.sqrt(1 + z)),
    "cauchy": lambda z: (np.log1p(z), 1 / (1 + z)),
    "arctan": lambda z: (np.arctan(z), 1 / (1 + z * z)),
    "tukey": lambda z: (np.where(z > 1, 1 / 3, z * (1 - z + z * z / 3)), np.minimum(z - 1, 0) ** 2),
    "welsch": lambda z: (-np.expm1(-z), np.exp(-z)),
}


@dataclass
class Fit(Workload):
    curve: Curve
    data: dict[str, np.ndarray]
    start: np.ndarray
    # "text": a formula, given on each call. "new text": in C++, one that was not seen before.
    # "opaque": a function that cannot be traced.
    # "curve_fit", "least_squares": the call of that name. Otherwise a prepared or traced model.
    form: str = ""
    loss: str = "squares"
    # If it is None, a robust fit has to find one, and so have its peers.
    loss_scale: float | None = None
    bounds: tuple[np.ndarray, np.ndarray] | None = None
    # The last parameter is a tenth of the first, and has no start.
    tied: bool = False
    # On the sum of the first and last parameters.
    limit: float | None = None
    # Talweg's alone: the peers need one.
    no_start: bool = False
    intervals: str | None = None

    @property
    def about(self) -> str:
        return f"{self.curve.name}, {len(self.data['x']):,} rows"

    @property
    def tie(self) -> str | None:
        return f"0.1*{self.curve.names[0]}" if self.tied else None

    @property
    def constraint(self) -> str | None:
        names = self.curve.names
        return self.limit and f"{names[0]} + {names[-1]} <= {self.limit}"

    def options(self) -> dict[str, Any]:
        """Those that are given, as Python spells them."""
        names = self.curve.names
        options = {
            "loss": self.loss != "squares" and self.loss,
            "loss_scale": self.loss_scale,
            "bounds": self.bounds and dict(zip(names, np.c_[self.bounds].tolist(), strict=True)),
            "tie": self.tied and {names[-1]: self.tie},
            "subject_to": self.constraint,
            "intervals": self.intervals,
            "resamples": self.intervals == "bootstrap" and RESAMPLES,
        }
        return {name: value for name, value in options.items() if value}

    @functools.cached_property
    def scale(self) -> float | None:
        """Objectives compare only at one scale, so peers that have estimated theirs take this."""
        if self.loss_scale or self.loss not in ROBUST:
            return self.loss_scale
        x, y = self.data["x"], self.data["y"]
        return talweg.fit(self.curve.formula, x, y, self.start, loss=self.loss).loss_scale

    def talweg(self) -> Call:
        if self.form in ("opaque", "curve_fit", "least_squares"):
            return self.through(talweg.optimize, "Talweg")
        x, y, options = self.data["x"], self.data["y"], self.options()
        if "sigma" in self.data:
            options["sigma"] = self.data["sigma"]
        model = self.curve.formula if self.form == "text" else self.curve.function
        start = dict(zip(self.curve.names, self.start, strict=False)) if self.tied else self.start
        start = None if self.no_start else start
        return Call("Talweg", lambda _: talweg.fit(model, x, y, start, **options), verified)

    def through(self, module: Any, name: str) -> Call:
        """The same call, with its defaults, of SciPy's module or of Talweg's."""
        x, y, function = self.data["x"], self.data["y"], self.curve.function
        model = curves.untraceable(function) if self.form == "opaque" else function

        def residuals(p: np.ndarray) -> np.ndarray:
            return model(x, *p) - y

        def least_squares(_: float) -> np.ndarray:
            return module.least_squares(residuals, self.start, method="lm").x

        def curve_fit(_: float) -> np.ndarray:
            return module.curve_fit(model, x, y, self.start)[0]

        run = least_squares if self.form == "least_squares" else curve_fit
        return Call(name, run, lambda p: np.sum(residuals(p) ** 2))

    def peers(self) -> list[Call]:
        if self.form in ("opaque", "curve_fit", "least_squares"):
            return [self.through(scipy.optimize, "SciPy")]
        peer = Peer(self)
        if self.intervals:
            return [peer.profile() if self.intervals == "profile" else peer.bootstrap()]
        if self.limit:
            return [Call("SLSQP", peer.slsqp)]
        if self.bounds:
            return [peer.least_squares("trf"), peer.least_squares("dogbox")]
        has_loss = self.loss in ("huber", "soft-l1", "cauchy", "arctan")
        return [Call("leastsq", peer.leastsq), *[peer.least_squares("trf")] * has_loss]

    def native(self) -> dict[str, Any]:
        lower, upper = self.bounds or (None, None)
        return {
            **self.data,
            **{key: getattr(self, key) for key in ("start", "form", "loss", "loss_scale", "limit")},
            **{"kind": "fit", "family": "tied " * self.tied + self.curve.name},
            **{"formula": self.curve.formula, "names": " ".join(self.curve.names)},
            **{"lower": lower, "upper": upper, "tie": self.tie, "subject_to": self.constraint},
            **{"no_start": self.no_start, "intervals": self.intervals, "resamples": RESAMPLES},
        }

    def command(self) -> list[str]:
        words = ["fit", "data.csv", self.curve.formula]
        words += [] if self.no_start else assignments(self.curve.names, self.start)
        options = self.options()
        for name, (lower, upper) in options.pop("bounds", {}).items():
            words += ["--bound", f"{name}={lower}:{upper}"]
        words += [f"--tie={name}={formula}" for name, formula in options.pop("tie", {}).items()]
        return words + [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]

    def gnuplot(self, tolerance: float) -> str | None:
        if self.options().keys() - {"tie"} or len(self.data["x"]) > 10_000:
            return None
        names, formula = self.curve.names, self.curve.formula.replace("^", "**")
        if self.tied:
            formula = formula.replace(names.pop(), f"({self.tie})")
        columns = "1:2:3 yerrors" if "sigma" in self.data else "1:2"
        return (
            f"set fit quiet nolog errorvariables limit {tolerance};"
            f"{';'.join(assignments(names, self.start))};"
            f"fit {formula} 'data.csv' skip 1 using {columns} via {','.join(names)}; print FIT_WSSR"
        )


class Peer:
    """SciPy on one fit, with a hand-written Jacobian."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.function = fit, fit.curve.function
        self.x, self.y, self.sigma = fit.data["x"], fit.data["y"], fit.data.get("sigma")

    def residuals(self, p: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        tied = (0.1 * p[0],) * self.fit.tied
        r = self.function(self.x, *p, *tied) - (self.y if y is None else y)
        return r if self.sigma is None else r / self.sigma

    def jacobian(self, p: np.ndarray, *_: np.ndarray) -> np.ndarray:
        slopes = self.fit.curve.jacobian(self.x, *p, *(0.1 * p[0],) * self.fit.tied)
        if self.fit.tied:
            slopes[0] += 0.1 * slopes[-1]
        return slopes[: len(p)] if self.sigma is None else slopes / self.sigma

    def minpack(self, tolerance: float, *problem: Any) -> tuple[np.ndarray, float]:
        """`problem` is the residuals, the start, further arguments and the Jacobian."""
        found = scipy.optimize.leastsq(*problem, full_output=True, col_deriv=True, ftol=tolerance)
        return found[0], found[2]["fvec"] @ found[2]["fvec"]

    def leastsq(self, tolerance: float) -> float:
        """What curve_fit runs. Under a loss, a residual becomes the signed root of its charge."""
        if self.fit.loss == "squares":
            return self.minpack(tolerance, self.residuals, self.fit.start, (), self.jacobian)[1]
        last: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

        def roots(p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if p.tobytes() not in last:
                last.clear()
                last[p.tobytes()] = self.roots_of_loss(self.residuals(p))
            return last[p.tobytes()]

        problem = (
            lambda p: roots(p)[0],
            self.robust_start(),
            (),
            lambda p: self.jacobian(p) * roots(p)[1],
        )
        return self.minpack(tolerance, *problem)[1]

    def robust_start(self) -> np.ndarray:
        """With no scale given: a rough plain fit, whose residuals' median size would give one."""
        if self.fit.loss_scale or self.fit.loss not in ROBUST:
            return self.fit.start
        plain = self.minpack(1e-3, self.residuals, self.fit.start, (), self.jacobian)[0]
        np.median(np.abs(self.residuals(plain)))
        return plain

    def roots_of_loss(self, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With their derivatives by the residuals."""
        if self.fit.loss == "poisson":
            loss = 2 * (r - scipy.special.xlog1py(self.y, r / np.maximum(self.y, 1)))
            weight = 1 / (r + self.y)
        else:
            loss, weight = ROBUST[self.fit.loss]((r / self.fit.scale) ** 2)
            loss *= self.fit.scale**2
        root = np.copysign(np.sqrt(np.abs(loss)) + 1e-300, r)
        return root, weight * r / root

    def least_squares(self, method: str) -> Call:
        fit = self.fit
        options = {"method": method, "x_scale": "jac", "bounds": fit.bounds or (-np.inf, np.inf)}
        if fit.scale:
            options |= {"loss": fit.loss.replace("-", "_"), "f_scale": fit.scale}

        def run(ftol: float) -> float:
            problem = self.residuals, self.robust_start(), lambda p: self.jacobian(p).T
            return 2 * scipy.optimize.least_squares(*problem, ftol=ftol, **options).cost

        return Call(f"least_squares {method}", run)

    def slsqp(self, tolerance: float) -> float:
        def mean_square(p: np.ndarray) -> tuple[float, np.ndarray]:
            r = self.residuals(p)
            return r @ r / len(r), self.jacobian(p) @ r * (2 / len(r))

        fit, ends = self.fit, np.r_[1, np.zeros(len(self.fit.start) - 2), 1]
        limit = {"type": "ineq", "fun": lambda p: fit.limit - ends @ p, "jac": lambda _: -ends}
        options = {"method": "SLSQP", "jac": True, "constraints": limit, "tol": tolerance / 100}
        return len(self.x) * scipy.optimize.minimize(mean_square, fit.start, **options).fun

    def profile(self) -> Call:
        """Both ends of each 95% interval, by secant steps on the root of the objective's rise."""

        def held_at(j: int, value: float, rest: np.ndarray, tolerance: float) -> Any:
            others, p = np.arange(len(rest) + 1) != j, np.insert(rest, j, value)

            def whole(q: np.ndarray) -> np.ndarray:
                p[others] = q
                return p

            problem = lambda q: self.residuals(whole(q)), rest, ()
            return self.minpack(tolerance, *problem, lambda q: self.jacobian(whole(q))[others])

        def run(tolerance: float) -> float:
            best, least = self.minpack(tolerance, self.residuals, self.fit.start, (), self.jacobian)
            wanted = 1.96 * np.sqrt(least / (len(self.x) - len(best)))
            for j, side in itertools.product(range(len(best)), (-1e-3, 1e-3)):
                rest, offset = np.delete(best, j), side * best[j]
                for _ in range(20):
                    rest, objective = held_at(j, best[j] + offset, rest, tolerance)
                    rise = np.sqrt(objective - least)
                    if not abs(rise - wanted) > 1e-4 * wanted:
                        break
                    offset *= wanted / rise
            return least

        return Call("leastsq loop", run)

    def bootstrap(self) -> Call:
        def run(tolerance: float) -> float:
            best, least = self.minpack(tolerance, self.residuals, self.fit.start, (), self.jacobian)
            r = self.residuals(best)
            for draw in np.random.default_rng(0).choice(r, (RESAMPLES, len(r))):
                drawn = self.y + r - draw
                self.minpack(100 * tolerance, self.residuals, best, (drawn,), self.jacobian)
            return least

        return Call("leastsq loop", run)


def sample(
    random: Generator, curve: Curve, x: np.ndarray, truth: Sequence[float], noise: float
) -> dict[str, np.ndarray]:
    return {"x": x, "y": curve.function(x, *truth) + random.normal(0, noise, len(x))}


def small(random: Generator, form: str = "") -> Fit:
    curve, x = Curve("two Gaussians", curves.GAUSSIAN, 2, 0), np.linspace(2688, 3153, 100)
    data = sample(random, curve, x, [0.476, 2905, 38.8, 0.565, 2985, 25.4], 0.019)
    return Fit(curve, data, np.array([0.545, 2900, 25, 0.675, 2980, 25]), form)


def spectrum(random: Generator, form: str = "", peaks: int = 10, rows: int = 4000) -> Fit:
    curve = Curve("pseudo-Voigts", curves.PSEUDO_VOIGT, peaks, 2)
    terms = random.uniform([0.4, 65, 15, 0.3], [1, 95, 30, 0.7], (peaks, 4))
    terms[:, 1] += 93 * np.arange(peaks)
    truth, x = np.append(terms, [0.1, 1e-4]), np.linspace(0, 93 * peaks + 70, rows)
    offsets = 0.1 * truth
    offsets[1:-2:4] = 0.3 * terms[:, 2]
    start = truth + random.choice([-1, 1], len(truth)) * offsets
    return Fit(curve, sample(random, curve, x, truth, 0.01), start, form)


def large(random: Generator, form: str = "", rows: int = 1_000_000) -> Fit:
    curve, x = Curve("three Gaussians", curves.GAUSSIAN, 3, 1), np.linspace(0, 100, rows)
    data = sample(random, curve, x, [1, 30, 4, 0.7, 50, 6, 0.5, 70, 5, 0.1], 0.02)
    return Fit(curve, data, np.array([1.2, 31, 4.8, 0.56, 49, 4.8, 0.6, 71, 6, 0.12]), form)


def drawn(random: Generator, rows: int, feature: str = "", curve: Curve | None = None) -> Fit:
    """`feature` is a loss, a form, a kind of intervals, or one of the words below."""
    families = (curves.DECAYS, curves.OSCILLATION) if feature == "tied" else curves.FAMILIES
    curve = curve or families[random.integers(len(families))]
    truth = curve.typical * random.uniform(0.9, 1.1, len(curve.typical))
    if feature == "tied":
        truth[-1] = 0.1 * truth[0]
    x, noise = np.linspace(0, 10, rows), 0.01
    start = truth * random.uniform(0.93, 1.07, len(truth))
    fit = Fit(curve, sample(random, curve, x, truth, noise), start)
    if feature == "weighted":
        fit.data["sigma"] = noise * random.uniform(0.8, 1.2, rows)
    elif feature == "bounded":
        fit.bounds = 0 * truth, np.r_[0.98 * truth[0], 10 * truth[1:]]
        start[0] = 0.9 * truth[0]
    elif feature == "tied":
        fit.tied, fit.start = True, start[:-1]
    elif feature == "constrained":
        fit.limit = float(0.98 * (truth[0] + truth[-1]))
    elif feature == "no start":
        fit.no_start = True
    elif feature.removesuffix(SCALED) in ROBUST:
        fit.data["y"][3::20] += random.uniform(0.2, 1, len(x[3::20]))
        fit.loss = feature.removesuffix(SCALED)
        if feature.endswith(SCALED):
            fit.loss_scale = noise * (2.5 if fit.loss != "tukey" else 4.7)
    elif feature == "poisson":
        linear = [name[0] in "abhv" for name in curve.names]
        fit.data["y"] = random.poisson(50 * curve.function(x, *truth)).astype(float)
        fit.loss, fit.start = feature, np.where(linear, 50 * start, start)
    elif feature in ("profile", "bootstrap"):
        fit.intervals = feature
    else:
        fit.form = feature
    return fit


def any_size(random: Generator, curve: Curve) -> Fit:
    """From about 10 to 10,000,000 rows."""
    rows = int(10 ** random.uniform(1, 7)) + len(curve.typical)
    features = ["", "weighted", "bounded", "cauchy"][: 4 if rows < 300_000 else 3]
    return drawn(random, rows, str(random.choice(features)), curve)
