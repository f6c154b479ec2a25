"""Roots of one equation and of systems. The objective is the norm of the residuals."""

import math
from typing import Any

import numpy as np
import scipy
from contenders import Call
from minima import tridiagonal
from numpy.random import Generator
from workload import Workload, verified

import talweg


class Kepler(Workload):
    """Kepler's equation, in the bracket from 0 to 4 or from a start of 2."""

    about = "Kepler's equation"
    floor = 1e-12

    def __init__(self, random: Generator, bracketed: bool) -> None:
        self.eccentricity, self.anomaly = random.uniform([0.1, 0.5], [0.9, 3]).tolist()
        self.bracketed, self.data = bracketed, {}

    def value(self, x: float) -> float:
        return x - self.eccentricity * np.sin(x) - self.anomaly

    def talweg(self) -> Call:
        where = {"bracket": (0, 4)} if self.bracketed else {"x0": 2.0}
        root_scalar = talweg.optimize.root_scalar
        return Call("Talweg", lambda _: root_scalar(self.value, **where).root, self.residual)

    def residual(self, x: float) -> float:
        return abs(self.value(x))

    def peers(self) -> list[Call]:
        optimize, value = scipy.optimize, self.value
        if self.bracketed:
            return [Call("brentq", lambda t: optimize.brentq(value, 0, 4, xtol=t), self.residual)]

        def slope(x: float) -> float:
            return 1 - self.eccentricity * math.cos(x)

        return [
            Call("newton", lambda t: optimize.newton(value, 2.0, slope, tol=t), self.residual),
            Call("fsolve", lambda t: optimize.fsolve(value, 2.0, xtol=t)[0], self.residual),
        ]

    def native(self) -> dict[str, Any]:
        orbit = {"eccentricity": self.eccentricity, "anomaly": self.anomaly}
        return {"kind": "root", "bracketed": self.bracketed, **orbit}

    def command(self) -> list[str]:
        equation = f"x - {self.eccentricity}*sin(x) == {self.anomaly}"
        return ["root", equation, "--bound=x=0:4" if self.bracketed else "x=2"]


class Broyden(Workload):
    """Broyden's tridiagonal system."""

    floor = 1e-12

    def __init__(self, random: Generator, size: int) -> None:
        self.a, self.start, self.data = random.uniform(1, 3), np.full(size, -1.0), {}
        self.about = f"Broyden's, {size} unknowns"

    def values(self, x: np.ndarray) -> np.ndarray:
        padded = np.concatenate([[0], x, [0]])
        return (3 - self.a * x) * x + 1 - padded[:-2] - 2 * padded[2:]

    def talweg(self) -> Call:
        return Call("Talweg", lambda _: talweg.root(self.values, self.start), verified)

    def peers(self) -> list[Call]:
        problem = self.values, self.start, (), lambda x: tridiagonal(3 - 2 * self.a * x, -1, -2)
        return [
            Call(
                "fsolve",
                lambda tolerance: scipy.optimize.fsolve(*problem, xtol=tolerance),
                lambda x: np.linalg.norm(self.values(x)),
            )
        ]

    def native(self) -> dict[str, Any]:
        return {"kind": "root", "a": self.a, "start": self.start}

    def command(self) -> list[str]:
        x = ["0", *(f"x{i}" for i in range(len(self.start))), "0"]
        equations = [
            f"(3 - {self.a}*{x[i]})*{x[i]} + 1 - {x[i - 1]} - 2*{x[i + 1]}"
            for i in range(1, len(x) - 1)
        ]
        return ["root", *equations, *(f"{name}=-1" for name in x[1:-1])]
