"""Minimizing: each method, bounds, a constraint, and the global searches.

native/minima.cpp has the same functions for C++.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import curves
import numpy as np
import scipy
from contenders import Call
from numpy.random import Generator
from workload import Workload, assignments, verified

import talweg

SCIPY_METHODS = {
    "": ["L-BFGS-B", "BFGS"],
    "lbfgs": ["L-BFGS-B"],
    "bfgs": ["BFGS"],
    "cg": ["CG"],
    "newton": ["trust-exact", "Newton-CG"],
    "nelder-mead": ["Nelder-Mead"],
}
# SciPy has none of these, so the peer is a loop with a tuned step.
FIRST_ORDER = ("gd", "momentum", "nesterov", "adam")
SAME_CALL = ("minimize", "opaque", "blind")


def tridiagonal(diagonal: np.ndarray, below: Any, above: Any) -> np.ndarray:
    size, matrix = len(diagonal), np.diag(diagonal)
    matrix.flat[size :: size + 1], matrix.flat[1 :: size + 1] = below, above
    return matrix


@dataclass
class Rosenbrock:
    """Of each variable and the next, for every `stride` variables."""

    a: float
    stride: int = 1

    @property
    def name(self) -> str:
        return "chain" if self.stride == 1 else "banana"

    def value(self, p):
        x, y = p[: -1 : self.stride], p[1 :: self.stride]
        return np.sum(self.a * (y - x**2) ** 2 + (1 - x) ** 2)

    def gradient(self, p):
        x, y, gradient = p[: -1 : self.stride], p[1 :: self.stride], np.zeros(len(p))
        gradient[1 :: self.stride] = by_y = 2 * self.a * (y - x**2)
        gradient[: -1 : self.stride] -= 2 * (x * by_y + 1 - x)
        return gradient

    def hessian(self, p):
        x, y = p[:-1], p[1:]
        diagonal = np.append(self.a * (12 * x**2 - 4 * y) + 2, 0)
        diagonal[1:] += 2 * self.a
        return tridiagonal(diagonal, -4 * self.a * x, -4 * self.a * x)

    def residuals(self, p):
        return np.concatenate([self.a**0.5 * (p[1:] - p[:-1] ** 2), 1 - p[:-1]])

    def jacobian(self, p):
        across = tridiagonal(-2 * self.a**0.5 * p, 0, self.a**0.5)[:-1]
        return np.concatenate([across, -np.eye(len(p) - 1, len(p))])

    def formula(self, size: int) -> str:
        terms = range(0, size - 1, self.stride)
        return " + ".join(f"{self.a}*(x{i + 1} - x{i}^2)^2 + (1 - x{i})^2" for i in terms)


@dataclass
class Springs:
    """Convex and well conditioned, and no sum of squares."""

    a: float
    name = "springs"

    def value(self, p):
        return np.sum(np.exp(p) - 3 * p) + self.a * np.sum((p[1:] - p[:-1] - 0.5) ** 2)

    def gradient(self, p):
        gradient, pull = np.exp(p) - 3, 2 * self.a * (p[1:] - p[:-1] - 0.5)
        gradient[1:] += pull
        gradient[:-1] -= pull
        return gradient

    def hessian(self, p):
        diagonal = np.exp(p) + 4 * self.a
        diagonal[[0, -1]] -= 2 * self.a
        return tridiagonal(diagonal, -2 * self.a, -2 * self.a)

    def formula(self, size: int) -> str:
        pulls = [f"{self.a}*(x{i + 1} - x{i} - 0.5)^2" for i in range(size - 1)]
        return " + ".join([f"exp(x{i}) - 3*x{i}" for i in range(size)] + pulls)


@dataclass
class Rastrigin:
    """Its lowest minimum is where every variable is `a`."""

    a: float
    name = "Rastrigin"

    def value(self, p):
        return np.sum(10 + (p - self.a) ** 2 - 10 * np.cos(2 * np.pi * (p - self.a)), axis=0)

    def gradient(self, p):
        return 2 * (p - self.a) + 20 * np.pi * np.sin(2 * np.pi * (p - self.a))

    def formula(self, size: int) -> str:
        shifted = (f"(x{i} - {self.a})" for i in range(size))
        return " + ".join(f"10 + {u}^2 - 10*cos(2*pi*{u})" for u in shifted)


@dataclass
class Minimum(Workload):
    function: Rosenbrock | Springs | Rastrigin
    start: np.ndarray
    # A method's name, "global", or "" for the default.
    method: str = ""
    # "traced": C++ traces it on each call, rather than once. "opaque": a callback with its
    # gradient. "blind": one with none. With these two, or "minimize", Python makes the same call of
    # `talweg.optimize` as of SciPy.
    form: str = ""
    # The same for every variable.
    bounds: tuple[float, float] | None = None
    # The most that the variables' squares may add up to.
    ball: float | None = None
    # Points along each axis.
    grid: int | None = None
    data: dict[str, np.ndarray] = field(default_factory=dict)
    # On the gradient, so that a change in the objective goes as its square.
    tolerance = 1e-5
    margin = 1e-9

    @property
    def about(self) -> str:
        return f"{self.function.name}, {len(self.start):,} variables"

    @property
    def floor(self) -> float:
        return max(1e-10, 1e-13 * len(self.start))

    @property
    def named_method(self) -> str:
        return "" if self.method == "global" else self.method

    def talweg(self) -> Call:
        if self.form in SAME_CALL:
            return self.through(talweg.optimize, "Talweg")
        options = {
            "method": self.named_method,
            "global_search": self.method == "global",
            "bounds": self.bounds,
            "grid": self.grid,
            "subject_to": self.ball and (lambda p: p @ p, None, self.ball),
        }
        given, value = {key: each for key, each in options.items() if each}, self.function.value
        return Call("Talweg", lambda _: talweg.minimize(value, self.start, **given), verified)

    def through(self, module: Any, name: str) -> Call:
        value = self.function.value
        function = value if self.form == "minimize" else curves.untraceable(value)
        options = {"method": "L-BFGS-B", "jac": self.function.gradient}
        options = {} if self.form == "blind" else options
        return Call(name, lambda _: module.minimize(function, self.start, **options).fun)

    def peers(self) -> list[Call]:
        if self.form in SAME_CALL:
            return [self.through(scipy.optimize, "SciPy")]
        if isinstance(self.function, Rastrigin):
            return self.searches()
        if self.method in FIRST_ORDER:
            return [Call("NumPy loop", self.fixed_steps)]
        if self.method == "lm":
            problem = self.function.residuals, self.start, (), self.function.jacobian
            leastsq = scipy.optimize.leastsq
            return [Call("leastsq", lambda t: leastsq(*problem, xtol=t)[0], self.function.value)]
        names = ["SLSQP"] if self.ball else SCIPY_METHODS["lbfgs" if self.bounds else self.method]
        names = names[: 1 if len(self.start) > 100 else None]
        return [Call(name, self.scipy_method(name)) for name in names]

    def scipy_method(self, name: str) -> Callable[..., float]:
        given: dict[str, Any] = {} if name == "Nelder-Mead" else {"jac": self.function.gradient}
        if self.method == "newton":
            given["hess"] = self.function.hessian
        if self.bounds:
            given["bounds"] = scipy.optimize.Bounds(*self.bounds)
        if self.ball:
            inside = {"fun": lambda p: self.ball - p @ p, "jac": lambda p: -2 * p}
            given["constraints"] = {"type": "ineq", **inside}

        def run(tolerance: float, start: np.ndarray = self.start) -> float:
            options = {
                "L-BFGS-B": {"gtol": tolerance, "ftol": tolerance**2},
                "SLSQP": {"ftol": tolerance**2},
                "Newton-CG": {"xtol": tolerance},
                "Nelder-Mead": {"xatol": tolerance, "adaptive": True},
            }.get(name, {"gtol": tolerance}) | {"maxiter": 20_000}
            value = self.function.value
            return scipy.optimize.minimize(value, start, method=name, options=options, **given).fun

        return run

    def fixed_steps(self, tolerance: float) -> float:
        """The steps are the best for the curvatures of Springs, from 3 to 3 + 8a."""
        least, most = 3, 3 + 8 * self.function.a
        keep = (most**0.5 - least**0.5) / (most**0.5 + least**0.5)
        step, momentum = {
            "gd": (2 / (least + most), 0),
            "momentum": (4 / (most**0.5 + least**0.5) ** 2, keep**2),
            "nesterov": (1 / most, keep),
            "adam": (0.1, 0.9),
        }[self.method]
        x, velocity, square = self.start.copy(), 0, 0
        for k in range(1, 20_000):
            ahead = x + momentum * velocity if self.method == "nesterov" else x
            gradient = self.function.gradient(ahead)
            if gradient @ gradient < tolerance**2:
                break
            if self.method == "adam":
                velocity, square = (
                    0.9 * velocity + 0.1 * gradient,
                    0.999 * square + gradient**2 / 1e3,
                )
                step *= 0.99
                x -= step / (1 - 0.9**k) * velocity / (np.sqrt(square / (1 - 0.999**k)) + 1e-8)
            else:
                velocity = momentum * velocity - step * gradient
                x += velocity
        return self.function.value(x)

    def searches(self) -> list[Call]:
        """Each is followed by a local method."""
        value, box = self.function.value, [self.bounds] * len(self.start)
        optimize, refine = scipy.optimize, self.scipy_method("L-BFGS-B")

        def grid() -> np.ndarray:
            axis = np.linspace(*self.bounds, self.grid)
            points = np.reshape(np.meshgrid(axis, axis), (2, -1))
            return points[:, np.argmin(value(points))]

        together = {"rng": 0, "polish": False, "vectorized": True, "updating": "deferred"}
        searches = {"NumPy grid": grid}
        if not self.grid:
            searches = {
                "evolution": lambda: optimize.differential_evolution(value, box, **together).x
            }
        if self.method == "global":
            searches["direct"] = lambda: optimize.direct(value, box).x
            searches["dual_annealing"] = lambda: optimize.dual_annealing(value, box, rng=0).x
        return [
            Call(name, lambda t, find=find: refine(t, find())) for name, find in searches.items()
        ]

    def native(self) -> dict[str, Any]:
        ends = [np.full(len(self.start), end) for end in self.bounds or ()]
        return {
            **{"kind": "minimum", "function": self.function.name, "a": self.function.a},
            **{"start": self.start, "form": self.form, "ball": self.ball, "grid": self.grid},
            **{"method": self.named_method, "global": self.method == "global"},
            **dict(zip(("lower", "upper"), ends, strict=False)),
        }

    def command(self) -> list[str]:
        names = [f"x{i}" for i in range(len(self.start))]
        words = ["minimize", self.function.formula(len(names)), *assignments(names, self.start)]
        if self.method:
            words.append("--global" if self.method == "global" else f"--method={self.method}")
        if self.bounds:
            words += [f"--bound={name}={self.bounds[0]}:{self.bounds[1]}" for name in names]
        if self.ball:
            words.append(f"--subject-to={' + '.join(f'{name}^2' for name in names)} <= {self.ball}")
        return words + [f"--grid={self.grid}"] * bool(self.grid)


def banana(_: Generator, size: int, form: str) -> Minimum:
    return Minimum(Rosenbrock(100, stride=2), np.tile([-1.2, 1], size // 2), form=form)


def drawn(random: Generator, size: int, feature: str = "") -> Minimum:
    """`feature` is a method, a form, "bounded" or "constrained"."""
    start = random.uniform(0.5, 1.5, size)
    if feature in ("global", "de", "grid"):
        function, box = Rastrigin(round(random.uniform(0.6, 2.4), 3)), (-5.12, 5.12)
        grid = size if feature == "grid" else None
        return Minimum(function, start[: 2 if grid else size], feature, bounds=box, grid=grid)
    if feature == "lm" or (feature not in FIRST_ORDER and random.random() < 0.5):
        function = Rosenbrock(round(random.uniform(50, 150), 1))
    else:
        function = Springs(round(random.uniform(2, 10), 2))
    if feature == "bounded":
        return Minimum(function, start * 0.6, bounds=(0, 0.95))
    if feature == "constrained":
        minimum = Minimum(function, start, ball=0.8 * size)
        minimum.margin = 1e-7  # A peer may end a little outside, and so a little lower.
        return minimum
    if feature in ("traced", "opaque", "blind"):
        return Minimum(function, start, form=feature)
    return Minimum(function, start, feature)
