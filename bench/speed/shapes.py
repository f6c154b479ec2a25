"""Sums of like terms on an offset, in twelve shapes and four sizes.

native/shapes.cpp has the same shapes, with hand-written derivatives.
"""

from typing import Any

import numpy as np
from batches import Batch, stacked
from curves import Curve, Term
from fits import Fit, sample
from numpy.random import Generator

NOISE = 0.01
# U is the distance from a term's centre, in its widths. The code was tuned on the first six.
SHAPES = {
    "Gaussians": "exp(-U^2/2)",
    "Lorentzians": "1/(1 + U^2)",
    "root peaks": "1/sqrt(1 + U^2)",
    "arctangents": "atan(U)",
    "powers": "(1 + U^2)^-1.7",
    "wave packets": "cos(3*U)/(1 + U^2)",
    "dispersions": "U/(1 + U^2)",
    "flat tops": "1/(1 + U^4)",
    "root steps": "U/sqrt(1 + U^2)",
    "tanh steps": "tanh(U)",
    "slow tails": "(1 + U^4)^-0.6",
    "ripples": "sin(2*U)/sqrt(1 + U^2)",
}
# Terms, rows and fits.
SIZES = {
    "small": (2, 100, 1),
    "spectrum": (12, 6000, 1),
    "large": (4, 1_000_000, 1),
    "batch": (1, 40, 20_000),
}


def native_job(curve: Curve, curves: np.ndarray, starts: np.ndarray) -> dict[str, Any]:
    return {"kind": "shapes", "terms": curve.count, "curves": curves, "starts": starts}


class ShapeFit(Fit):
    def native(self) -> dict[str, Any]:
        y = self.data["y"]
        own = native_job(self.curve, y, self.start) | {"unit": len(y) * NOISE**2, "y": None}
        return super().native() | own


class ShapeBatch(Batch):
    def native(self) -> dict[str, Any]:
        own = native_job(self.curve, self.data["curves"], self.starts()) | {"unit": NOISE**2}
        return super().native() | own


def drawn(random: Generator, shape: str, terms: int, rows: int, fits: int) -> Fit | Batch:
    """Heights and widths start 15% off, and centres a fifth of a width."""
    formula = "h#*(" + SHAPES[shape].replace("U", "((x - c#)/w#)") + ")"
    curve, x = Curve(shape, Term(formula), terms, 1), np.linspace(0, 10 * terms, rows)
    each = random.uniform([0.5, 4, 0.8], [1, 6, 1.4], (fits, terms, 3))
    each[..., 1] += 10 * np.arange(terms)
    offsets = each[..., [0, 2, 2]] * [0.15, 0.2, 0.15] * random.choice([-1, 1], each.shape)
    truth = np.c_[each.reshape(fits, -1), np.full(fits, 0.1)]
    starts = np.c_[(each + offsets).reshape(fits, -1), np.full(fits, 0.12)]
    if fits > 1:
        return ShapeBatch(curve, x, stacked(random, curve, x, truth, starts, NOISE), NOISE)
    return ShapeFit(curve, sample(random, curve, x, truth[0], NOISE), starts[0], "curve_fit")
