"""The incomplete gamma and beta functions, and the distribution functions that come from them.

Their derivatives by the shapes have no closed form. So each is written as a quadrature, which the
graph differentiates by every argument. After a change of variable to u on the whole line, each
density is log-concave, and its smaller tail falls off at least exponentially from its end.
"""

from __future__ import annotations

import math

import numpy as np

from talweg._tracing.special import betaln, lgamma
from talweg._tracing.ufuncs import COMPOSITES
from talweg._tracing.values import Rule, Value, where

# The double-exponential rule for such integrands (Takahasi and Mori, 1974), in units of the scale
# on which the density changes. For shapes from 0.01 to 10^4 it errs by under 1e-9 of the tail.
STEP = 1 / 12
TIMES = np.arange(-3.3, 7.5, STEP)
DISTANCES = np.exp(TIMES - np.exp(-TIMES))
WEIGHTS = STEP * DISTANCES * (1 + np.exp(-TIMES))
#: No density reaches this far, and the exponential of it is still finite.
FARTHEST = 300.0


def tails(log_density: Rule, u: Value, slope: Value, curvature: Value) -> tuple[Value, Value]:
    """The integrals below and above u. `log_density` is given points along a further, last axis."""
    rising = slope > 0
    scale = 1 / (abs(slope) + np.sqrt(curvature))
    points = u[..., None] + where(rising, -scale, scale)[..., None] * DISTANCES
    tail = scale * np.sum(np.exp(log_density(points)) * WEIGHTS, axis=-1)
    tail = where(abs(u) == math.inf, 0.0, tail)
    return where(rising, tail, 1 - tail), where(rising, 1 - tail, tail)


def softplus(u: Value) -> Value:
    return np.logaddexp(u, 0.0)


def gamma_tails(a: Value, x: Value) -> tuple[Value, Value]:
    def log_density(u: Value) -> Value:
        return a[..., None] * u - np.exp(np.minimum(u, FARTHEST)) - lgamma(a)[..., None]

    return tails(log_density, np.log(x), where(a > 0, a - x, math.nan), x)


def beta_tails(a: Value, b: Value, x: Value) -> tuple[Value, Value]:
    def log_density(u: Value) -> Value:
        return a[..., None] * u - (a + b)[..., None] * softplus(u) - betaln(a, b)[..., None]

    slope = where((a > 0) & (b > 0), a - (a + b) * x, math.nan)
    return tails(log_density, np.log(x) - np.log1p(-x), slope, (a + b) * x * (1 - x))


def student_cdf(freedom: Value, t: Value) -> Value:
    def log_density(u: Value) -> Value:
        log_cosh = softplus(2 * u) - u - math.log(2)
        return -freedom[..., None] * log_cosh - betaln(freedom / 2, 0.5)[..., None]

    u = np.arcsinh(t / np.sqrt(freedom))
    return tails(log_density, u, -freedom * np.tanh(u), freedom / np.cosh(u) ** 2)[0]


COMPOSITES.update(
    gammainc=lambda a, x: gamma_tails(a, x)[0],
    gammaincc=lambda a, x: gamma_tails(a, x)[1],
    chdtr=lambda freedom, x: gamma_tails(freedom / 2, x / 2)[0],
    chdtrc=lambda freedom, x: gamma_tails(freedom / 2, x / 2)[1],
    pdtr=lambda k, mean: gamma_tails(np.floor(k) + 1, mean)[1],
    pdtrc=lambda k, mean: gamma_tails(np.floor(k) + 1, mean)[0],
    betainc=lambda a, b, x: beta_tails(a, b, x)[0],
    betaincc=lambda a, b, x: beta_tails(a, b, x)[1],
    fdtr=lambda m, n, x: beta_tails(m / 2, n / 2, m * x / (n + m * x))[0],
    stdtr=student_cdf,
    _binom_cdf=lambda k, n, p: beta_tails(k + 1, n - k, p)[1],
    _nbinom_cdf=lambda k, n, p: beta_tails(n, k + 1, p)[0],
)
