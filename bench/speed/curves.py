"""The curves that are fitted: each as a formula, and with hand-written derivatives for the peers.

native/curves.hpp has the same ones for the C++ peers.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

LN2 = np.log(2)


def pseudo_voigt(x, h, c, w, eta):
    u = ((x - c) / w) ** 2
    return h * (eta / (1 + 4 * u) + (1 - eta) * np.exp(-4 * LN2 * u))


def gaussian_slopes(x, h, c, s):
    u = (x - c) / s
    e = np.exp(-0.5 * u * u)
    by_centre = h / s * e * u
    return e, by_centre, by_centre * u


def lorentzian_slopes(x, h, c, g):
    u = (x - c) / g
    shape = 1 / (1 + u * u)
    by_centre = 2 * h / g * shape * shape * u
    return shape, by_centre, by_centre * u


def pseudo_voigt_slopes(x, h, c, w, eta):
    u = (x - c) * (2 / w)
    lorentz, gauss = 1 / (1 + u * u), np.exp(-LN2 * u * u)
    by_centre = 4 * h / w * u * (eta * lorentz * lorentz + (1 - eta) * LN2 * gauss)
    return eta * lorentz + (1 - eta) * gauss, by_centre, by_centre * u / 2, h * (lorentz - gauss)


def decay_slopes(x, a, k):
    e = np.exp(-k * x)
    return e, -a * x * e


def saturation_slopes(x, v, k):
    share = x / (k + x)
    return share, -v * share / (k + x)


def ringing_slopes(x, a, g, w, phase):
    e, angle = np.exp(-g * x), w * x + phase
    wave, by_phase = e * np.sin(angle), a * e * np.cos(angle)
    return wave, -a * x * wave, by_phase * x, by_phase


@dataclass(frozen=True)
class Term:
    # `#` stands for the term's number.
    formula: str
    # Only a Python peer that takes a Jacobian needs these.
    slopes: Callable[..., tuple[np.ndarray, ...]] | None = None


GAUSSIAN = Term("h#*exp(-(x - c#)^2/(2*s#^2))", gaussian_slopes)
LORENTZIAN = Term("h#/(1 + ((x - c#)/g#)^2)", lorentzian_slopes)
PSEUDO_VOIGT = Term("pseudo_voigt(x, h#, c#, w#, eta#)", pseudo_voigt_slopes)
DECAY = Term("a#*exp(-k#*x)", decay_slopes)
SATURATION = Term("v#*x/(k# + x)", saturation_slopes)
RINGING = Term("a#*exp(-g#*x)*sin(w#*x + phase#)", ringing_slopes)


def as_function(arguments: list[str], formula: str) -> Callable[..., Any]:
    """The NumPy function that a user would write for a formula."""
    known = {name: getattr(np, name) for name in ("exp", "sin", "cos", "sqrt", "tanh")}
    known |= {"atan": np.arctan, "pseudo_voigt": pseudo_voigt}
    return eval(f"lambda {', '.join(arguments)}: {formula.replace('^', '**')}", known)


def untraceable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function behind a branch on a parameter."""
    return lambda x, *p: function(x, *p) if (p or x)[0] < 1e300 else None


@dataclass(frozen=True)
class Curve:
    """`count` terms and a baseline of up to two coefficients."""

    name: str
    term: Term
    count: int
    baseline: int
    # Parameters that suit x from 0 to 10.
    typical: tuple[float, ...] = ()

    @property
    def formula(self) -> str:
        terms = [self.term.formula.replace("#", str(k)) for k in range(self.count)]
        return " + ".join(terms + ["b0", "b1*x"][: self.baseline])

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(re.findall(r"[a-z]+\d+", self.formula)))

    @property
    def function(self) -> Callable[..., Any]:
        return compiled(self)

    def jacobian(self, x: np.ndarray, *p: float) -> np.ndarray:
        """With a row for each parameter."""
        slopes, size = np.empty((len(p), len(x))), (len(p) - self.baseline) // self.count
        for first in range(0, size * self.count, size):
            for j, slope in enumerate(self.term.slopes(x, *p[first : first + size]), first):
                slopes[j] = slope
        for power in range(self.baseline):
            slopes[size * self.count + power] = x if power else 1
        return slopes


@functools.cache
def compiled(curve: Curve) -> Callable[..., Any]:
    return as_function(["x", *curve.names], curve.formula)


ONE_DECAY = Curve("decay", DECAY, 1, 1, (2, 0.6, 0.2))
DECAYS = Curve("decays", DECAY, 2, 1, (2, 3, 1, 0.5, 0.2))
RATIONAL = Curve("rational", SATURATION, 1, 1, (3, 1.5, 0.3))
OSCILLATION = Curve("oscillation", RINGING, 1, 1, (1, 0.3, 3, 0.5, 1))
LORENTZIANS = Curve(
    "Lorentzians", LORENTZIAN, 3, 2, (1, 2, 0.6, 0.7, 5, 0.8, 0.9, 8, 0.7, 0.1, 0.01)
)
FAMILIES = (DECAYS, RATIONAL, OSCILLATION, LORENTZIANS)
