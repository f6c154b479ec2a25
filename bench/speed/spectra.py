"""Finding and fitting peaks. The peers are told the shape, a rough width and the baseline."""

from typing import Any

import curves
import numpy as np
import scipy
from batches import leastsq_loop
from contenders import Call
from curves import Curve
from numpy.random import Generator
from workload import Workload, verified

import talweg

NOISE, LEVEL, SPACING = 0.01, 0.35, 15


class Peaks(Workload):
    """Peaks that stand well apart, since the peers find no shoulders."""

    # Left to choose, Talweg may take a baseline with one coefficient more or fewer.
    margin = 0.02

    def __init__(self, random: Generator, count: int, rows: int, told: bool) -> None:
        self.shape, self.told = str(random.choice(["gaussian", "lorentzian"])), told
        self.term = curves.GAUSSIAN if self.shape == "gaussian" else curves.LORENTZIAN
        self.about = f"{count} {self.shape} peaks, {rows:,} rows"
        terms = random.uniform([0.6, 6, 0.7], [1, 9, 1.2], (count, 3))
        terms[:, 1] += SPACING * np.arange(count)
        x = np.linspace(0, SPACING * count, rows)
        y = Curve("", self.term, count, 2).function(x, *terms.ravel(), 0.1, 0.2 / x[-1])
        self.data = {"x": x, "y": y + random.normal(0, NOISE, rows)}

    def options(self) -> dict[str, str]:
        return {"shape": self.shape, "baseline": "linear"} if self.told else {}

    def talweg(self) -> Call:
        x, y = self.data.values()
        return Call("Talweg", lambda _: talweg.peaks(x, y, **self.options()), verified)

    def peers(self) -> list[Call]:
        (x, y), find_peaks = self.data.values(), scipy.signal.find_peaks

        def find_and_fit(tolerance: float) -> float:
            line = y[0], (y[-1] - y[0]) / x[-1]
            above = y - line[0] - line[1] * x
            found = find_peaks(above, LEVEL, distance=SPACING / 2 / x[1])[0]
            start = np.append(np.c_[above[found], x[found], np.ones(len(found))], line)
            return leastsq_loop(Curve("", self.term, len(found), 2), x, [y], [start], tolerance)

        return [Call("find_peaks, leastsq", find_and_fit)]

    def native(self) -> dict[str, Any]:
        hints = {"level": LEVEL, "width": 1, "expected": len(self.data["x"]) * NOISE**2}
        return {"kind": "peaks", "shape": self.shape, "told": self.told, **hints, **self.data}

    def command(self) -> list[str]:
        return ["peaks", "data.csv", *(f"--{key}={value}" for key, value in self.options().items())]
