"""Families of models for starts.py, each with a way to draw its data and true parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Drawn = tuple[dict[str, Array], dict[str, float]]


class Draw:
    """Random numbers for one problem. `w` is the unit of x, and `h` that of y."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.w = self.log(1e-4, 1e4)
        self.h = self.log(1e-4, 1e4)

    def even(self, least: float, most: float) -> float:
        return float(self.rng.uniform(least, most))

    def log(self, least: float, most: float) -> float:
        return float(np.exp(self.even(np.log(least), np.log(most))))

    def sign(self) -> float:
        return float(self.rng.choice([-1, 1]))

    def height(self) -> float:
        return self.h * self.even(0.3, 1)

    def offset(self) -> float:
        return self.h * self.even(-1, 1)

    def phase(self) -> float:
        return self.even(-np.pi, np.pi)

    def grid(self, least: float, most: float, fewest: int = 30) -> Array:
        rows = int(self.log(fewest, 20 * fewest))
        if self.rng.random() < 0.3:
            return np.sort(self.rng.uniform(least, most, rows))
        return np.linspace(least, most, rows)

    def x(self, least: float = 0, most: float = 1, fewest: int = 30) -> dict[str, Array]:
        return {"x": self.w * self.grid(least, most, fewest)}

    def doses(self) -> dict[str, Array]:
        return {"x": self.w * 10 ** self.grid(-2, 2, 12)}

    def peaks(self, count: int, **extra: float) -> Drawn:
        """Heights a, centres m and widths s, at least two widths apart, on an offset axis."""
        origin = self.sign() * self.log(0.01, 100)
        centres = (np.arange(count) + self.rng.uniform(0.2, 0.8, count)) / count
        truth = {}
        for k, centre in enumerate(self.rng.permutation(centres)):
            truth[f"a{k}"] = self.height()
            truth[f"m{k}"] = self.w * (origin + centre)
            truth[f"s{k}"] = self.w * self.log(0.04, 0.2) / count
        return self.x(origin, origin + 1, 60 * count), truth | extra


@dataclass
class Family:
    name: str
    formula: str
    draw: Callable[[Draw], Drawn]


def terms(pattern: str, count: int) -> str:
    return " + ".join(pattern.replace("#", str(k)) for k in range(count))


def spot(d: Draw) -> Drawn:
    side = np.arange(d.rng.integers(9, 40)) * d.w
    u, v = (axis.ravel() for axis in np.meshgrid(side, side))
    truth = {name: side[-1] * d.even(0.2, 0.8) for name in ("u0", "v0")}
    truth |= {name: d.log(0.8 * d.w, side[-1] / 4) for name in ("su", "sv")}
    return {"u": u, "v": v}, truth | {"a": d.height(), "c": d.offset()}


GAUSSIAN = "a#*exp(-(x - m#)^2/(2*s#^2))"

# fmt: off
TUNING = [
    Family("decay", "a*exp(-k*x) + c", lambda d: (
        d.x(), dict(a=d.sign() * d.height(), k=d.log(1, 20) / d.w, c=d.offset()))),
    Family("two decays", "a*exp(-x/s) + b*exp(-x/t) + c", lambda d: (
        d.x(fewest=100), dict(a=d.height(), s=d.w * d.log(0.02, 0.05), b=d.height(),
                              t=d.w * d.log(0.2, 0.5), c=d.offset()))),
    Family("stretched decay", "a*exp(-(x/t)^b)", lambda d: (
        d.x(), dict(a=d.height(), t=d.w * d.log(0.05, 0.6), b=d.log(0.4, 3)))),
    Family("gaussian", terms(GAUSSIAN, 1) + " + c", lambda d: d.peaks(1, c=d.offset())),
    Family("three gaussians", terms(GAUSSIAN, 3) + " + c + b*x", lambda d: (
        d.peaks(3, c=d.offset(), b=d.offset() / d.w))),
    Family("six lorentzians", terms("a#*s#^2/((x - m#)^2 + s#^2)", 6) + " + c", lambda d: (
        d.peaks(6, c=d.offset()))),
    Family("pseudo-voigts", terms(
        "a#*(f/(1 + ((x - m#)/s#)^2) + (1 - f)*exp(-log(2)*((x - m#)/s#)^2))", 2), lambda d: (
        d.peaks(2, f=d.even(0.1, 0.9)))),
    Family("spot", "a*exp(-(u - u0)^2/(2*su^2) - (v - v0)^2/(2*sv^2)) + c", spot),
    Family("logistic", "c + a/(1 + exp(-k*(x - m)))", lambda d: (
        d.x(5, 6), dict(c=d.offset(), a=d.height(), k=d.sign() * d.log(6, 50) / d.w,
                        m=d.w * d.even(5.2, 5.8)))),
    Family("hill", "c + a*x^n/(k^n + x^n)", lambda d: (
        d.doses(), dict(c=d.offset(), a=d.height(), n=d.log(0.6, 4), k=d.w * d.log(0.1, 10)))),
    Family("substrate inhibition", "a*x/(k + x + x^2/q)", lambda d: (
        d.doses(), dict(a=d.height(), k=d.w * d.log(0.1, 2), q=d.w * d.log(3, 50)))),
    Family("gompertz", "a*exp(-b*exp(-k*x))", lambda d: (
        d.x(), dict(a=d.height(), b=d.log(2, 50), k=d.log(5, 15) / d.w))),
    Family("power law", "a*(x - m)^b + c", lambda d: (
        d.x(1, 5), dict(a=d.height() / d.w ** (b := d.sign() * d.even(0.3, 0.7)),
                        m=d.w * d.even(0.5, 0.95), b=b, c=d.offset()))),
    Family("rational", "(a + b*x + c*x^2)/(1 + p*x + q*x^2)", lambda d: (
        d.x(), dict(a=d.offset(), b=3 * d.offset() / d.w, c=9 * d.offset() / d.w**2,
                    q=(q := d.log(3, 50)) / d.w**2, p=d.even(-1.8, 0.5) * q**0.5 / d.w))),
    Family("ringing", "a*exp(-g*x)*sin(2*pi*f*x + p) + c", lambda d: (
        d.x(fewest=100), dict(a=d.height(), g=d.log(0.5, 6) / d.w, f=d.log(1.5, 35) / d.w,
                              p=d.phase(), c=d.offset()))),
    Family("two tones", "a*sin(v*x + p) + b*cos(2*pi*(x - m)/t)", lambda d: (
        d.x(fewest=100), dict(a=d.height(), v=d.log(10, 250) / d.w, p=d.phase(), b=d.height(),
                              m=d.w * d.even(0, 1), t=d.w / d.log(2, 40)))),
    Family("fringes", "a*exp(-((x - m)/s)^2)*(1 + b*cos(k*x + p))", lambda d: (
        d.x(-1, 1, 150), dict(a=d.height(), m=d.w * d.even(-0.3, 0.3), s=d.w * d.log(0.2, 0.7),
                              b=d.even(0.3, 1), k=d.log(20, 120) / d.w, p=d.phase()))),
    Family("absorption and elimination", "a*k/(k - q)*(exp(-q*x) - exp(-k*x))", lambda d: (
        d.x(), dict(a=d.height(), k=d.log(10, 40) / d.w, q=d.log(1, 5) / d.w))),
    Family("broken line", "c + a*x + b*max(x - m, 0)", lambda d: (
        d.x(), dict(c=d.offset(), a=d.offset() / d.w, b=2 * d.sign() * d.height() / d.w,
                    m=d.w * d.even(0.15, 0.85)))),
    Family("resonance", "a/sqrt((f^2 - x^2)^2 + (g*x)^2)", lambda d: (
        d.x(0.1, 2, 100), dict(a=d.height(), f=d.w * d.even(0.4, 1.6), g=d.w * d.log(0.03, 0.4)))),
    Family("arrhenius", "exp(a - q/x)", lambda d: (
        d.x(1, 1.4), dict(a=np.log(d.h) + (q := d.log(3, 30)), q=q * d.w))),
    Family("tailed peak", "a*exp(k*(m - x) + (k*s)^2/2)*erfc((m + k*s^2 - x)/(sqrt(2)*s))",
           lambda d: (d.x(2, 3, 80), dict(
               a=d.height(), k=d.log(5, 30) / d.w, m=d.w * d.even(2.15, 2.5),
               s=d.w * d.log(0.015, 0.06)))),
    Family("three decays", terms("a#*exp(-k#*x)", 3), lambda d: (
        d.x(fewest=200), {f"a{k}": d.height() for k in range(3)}
        | {f"k{k}": 5**k * d.log(1, 2) / d.w for k in range(3)})),
    Family("nested amplitudes", "c + a0*(exp(-((x - m0)/s0)^2) + a1*exp(-((x - m1)/s1)^2)"
           " + a2*exp(-((x - m2)/s2)^2))", lambda d: (
        (drawn := d.peaks(3, c=d.offset()))[0],
        drawn[1] | dict(a1=d.log(0.3, 3), a2=d.log(0.3, 3)))),
    Family("crowded peaks", terms(GAUSSIAN, 4), lambda d: (
        d.x(fewest=150), {name + str(k): value for k in range(4) for name, value in dict(
            a=d.height(), m=d.w * (0.3 + 0.13 * k + d.even(-0.02, 0.02)),
            s=d.w * d.even(0.03, 0.06)).items()})),
    Family("step", "where(x < m, a, b) + c*x", lambda d: (
        d.x(), dict(m=d.w * d.even(0.1, 0.9), a=d.height(), b=-d.height(), c=d.offset() / d.w))),
    Family("delayed rise", "where(x < m, c, c + a*(1 - exp(-(x - m)/t)))", lambda d: (
        d.x(), dict(m=d.w * d.even(0.1, 0.6), c=d.offset(), a=d.height(),
                    t=d.w * d.log(0.04, 0.4)))),
    Family("chirp", "a*sin(v*x + b*x^2 + p)", lambda d: (
        d.x(fewest=150), dict(a=d.height(), v=d.log(10, 80) / d.w, b=d.log(5, 60) / d.w**2,
                              p=d.phase()))),
    Family("harmonics", "c + a1*cos(v*x + p1) + a2*cos(2*v*x + p2) + a3*cos(3*v*x + p3)",
           lambda d: (
        d.x(fewest=120), dict(c=d.offset(), v=d.log(10, 80) / d.w)
        | {f"a{k}": d.height() for k in (1, 2, 3)} | {f"p{k}": d.phase() for k in (1, 2, 3)})),
    Family("diffraction", "a*(sin(k*(x - m))/(k*(x - m)))^2*cos(q*(x - m))^2 + c", lambda d: (
        d.x(-1, 1, 200), dict(a=d.height(), k=(k := d.log(4, 12) / d.w), m=d.w * d.even(-0.3, 0.3),
                              q=k * d.even(2, 6), c=d.offset()))),
    Family("order parameter", "a*(1 - x/t)^b", lambda d: (
        d.x(0.2, 1), dict(a=d.height(), t=d.w * (1 + d.log(0.003, 0.2)), b=d.even(0.2, 0.6)))),
    Family("planck", "a/(x^5*(exp(b/x) - 1))", lambda d: (
        d.x(0.1, 3), dict(a=d.height(), b=d.w * d.log(1, 8)))),
    Family("richards", "c + a/(1 + q*exp(-k*x))^(1/n)", lambda d: (
        d.x(fewest=60), dict(c=d.offset(), a=d.height(), q=d.log(20, 2000), k=d.log(10, 20) / d.w,
                             n=d.log(0.5, 3)))),
    Family("log of two decays", "log(a*exp(-k*x) + b*exp(-q*x))", lambda d: (
        d.x(), dict(a=5 * d.height(), k=d.log(10, 30) / d.w, b=d.height(), q=d.log(0.5, 3) / d.w))),
    Family("plane wave", "a*cos(k*u + q*v + p) + c", lambda d: (
        spot(d)[0], dict(a=d.height(), k=d.even(0.1, 1.5) / d.w, q=d.even(-1.5, 1.5) / d.w,
                                   p=d.phase(), c=d.offset()))),
    Family("tilted spot", "c + a*exp(-(((u - u0)*cos(t) + (v - v0)*sin(t))/su)^2"
           " - (((v - v0)*cos(t) - (u - u0)*sin(t))/sv)^2)", lambda d: (
        (drawn := spot(d))[0], drawn[1] | dict(t=d.phase()))),
]

# These were first written after the search had been tuned on those above.
LATER = [
    Family("fano", "a*(q + (x - m)/g)^2/(1 + ((x - m)/g)^2) + c", lambda d: (
        d.x(10, 11, 80), dict(a=d.height(), q=d.sign() * d.log(0.3, 4), m=d.w * d.even(10.2, 10.8),
                              g=d.w * d.log(0.015, 0.1), c=d.offset()))),
    Family("log-normal", "a/(x*s)*exp(-(log(x) - m)^2/(2*s^2)) + c", lambda d: (
        d.x(0.01, 1, 60), dict(a=d.height() * d.w, s=d.log(0.1, 0.8),
                               m=np.log(d.w * d.log(0.1, 0.6)), c=d.offset()))),
    Family("gamma variate", "a*(x/t)^n*exp(-x/t) + c", lambda d: (
        d.x(), dict(a=d.height(), t=d.w * d.log(0.03, 0.15), n=d.even(1, 5), c=d.offset()))),
    Family("carreau", "c + (a - c)*(1 + (t*x)^p)^((n - 1)/p)", lambda d: (
        {"x": d.w * 10 ** d.grid(-3, 3, 40)},
        dict(c=d.h * d.log(0.01, 0.1), a=d.height(), t=d.log(0.1, 10) / d.w, p=d.even(0.8, 2.5),
             n=d.even(0.1, 0.6)))),
    Family("two binding sites", "a*x/(k + x) + b*x/(q + x) + c*x", lambda d: (
        {"x": d.w * 10 ** d.grid(-3, 2, 40)},
        dict(a=d.height(), k=d.w * d.log(0.01, 0.05), b=d.height(), q=d.w * d.log(1, 5),
             c=d.height() / 200 / d.w))),
    Family("tight binding", "c + a*(p + x + k - sqrt((p + x + k)^2 - 4*p*x))/(2*p)", lambda d: (
        d.x(), dict(c=d.offset(), a=d.height(), p=d.w * d.even(0.15, 0.5),
                    k=d.w * d.log(0.005, 0.1)))),
    Family("correlation", "c + (1 + f*exp(-x/r))/(n*(1 + x/t)*sqrt(1 + x/(25*t)))", lambda d: (
        {"x": d.w * 10 ** d.grid(-4, 3, 80)},
        dict(c=d.offset(), f=d.even(0.2, 0.6), r=d.w * d.log(0.002, 0.02), n=1 / d.height(),
             t=d.w * d.log(0.3, 10)))),
    Family("morse", "a*(1 - exp(-k*(x - m)))^2 + c", lambda d: (
        d.x(0.7, 4), dict(a=d.height(), k=d.even(1, 2.5) / d.w, m=d.w * d.even(1, 1.4),
                          c=d.offset()))),
    Family("equation of state", "c + b*x/n*((v/x)^n/(n - 1) + 1) - b*v/(n - 1)", lambda d: (
        d.x(0.7, 1.3, 12), dict(c=d.offset(), b=d.height() / d.w, n=d.even(3, 6),
                                v=d.w * d.even(0.9, 1.1)))),
    Family("pearson", terms("a#*(1 + ((x - m#)/s#)^2/n)^(-n)", 3) + " + c", lambda d: (
        d.peaks(3, n=d.log(1, 5), c=d.offset()))),
    Family("skewed peak", "a0*exp(-((x - m0)/s0)^2/2)*(1 + erf(g*(x - m0)/s0)) + c", lambda d: (
        d.peaks(1, g=d.sign() * d.log(0.7, 4), c=d.offset()))),
    Family("rabi", "a*f^2/(f^2 + (x - m)^2)*sin(t*sqrt(f^2 + (x - m)^2)/2)^2 + c", lambda d: (
        d.x(4, 6, 100), dict(a=d.height(), f=(f := d.w * d.log(0.08, 0.25)),
                             m=d.w * d.even(4.7, 5.3), t=d.even(2, 10) / f, c=d.offset()))),
    Family("etalon", "a/(1 + f*sin(pi*(x - m)/t)^2) + c", lambda d: (
        d.x(fewest=200), dict(a=d.height(), f=d.log(2, 60), m=d.w * d.even(0, 1),
                              t=d.w * d.log(0.08, 0.4), c=d.offset()))),
    Family("beats", "a*exp(-x/t)*cos(v*x + p)*cos(q*x) + c", lambda d: (
        d.x(fewest=200), dict(a=d.height(), t=d.w * d.log(0.3, 2), v=d.log(80, 300) / d.w,
                              p=d.phase(), q=d.log(5, 30) / d.w, c=d.offset()))),
    Family("growing season", "c + a*(tanh((x - m)/s) - tanh((x - q)/t))", lambda d: (
        d.x(fewest=40), dict(c=d.offset(), a=d.height(), m=d.w * d.even(0.2, 0.4),
                             s=d.w * d.log(0.02, 0.1), q=d.w * d.even(0.6, 0.8),
                             t=d.w * d.log(0.02, 0.1)))),
    Family("fermi edge", "(a + b*(x - m))/(exp((x - m)/t) + 1) + c + g/(1 + ((x - q)/s)^2)",
           lambda d: (d.x(20, 21, 100), dict(
               a=d.height(), b=d.offset() / d.w, m=d.w * d.even(20.6, 20.85),
               t=d.w * d.log(0.005, 0.03), c=d.offset(), g=d.height(),
               q=d.w * d.even(20.15, 20.45), s=d.w * d.log(0.02, 0.06)))),
    Family("competitive inhibition", "a*u/(k*(1 + v/q) + u)", lambda d: (
        {"u": d.w * np.repeat(2.0 ** np.arange(-3, 5), 5),
         "v": (unit := d.log(1e-6, 1e3)) * np.tile([0, 1, 3, 10, 30], 8)},
        dict(a=d.height(), k=d.w * d.log(0.3, 3), q=unit * d.log(1, 15)))),
    Family("ring", "a*exp(-(sqrt((u - u0)^2 + (v - v0)^2) - r)^2/(2*s^2)) + c", lambda d: (
        (axes := spot(d)[0]),
        dict(a=d.height(), u0=(side := axes["u"].max()) * d.even(0.35, 0.65),
             v0=side * d.even(0.35, 0.65), r=side * d.even(0.2, 0.35),
             s=side * d.even(0.05, 0.1), c=d.offset()))),
]
# fmt: on
