"""The distributions of scipy.stats.

Their public methods pick out the valid elements, which a trace cannot do. So each is written again
here with `where`, around the formulas that the distribution itself defines, as `_logpdf` and so on.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from talweg._tracing.functions import total
from talweg._tracing.indexing import rule
from talweg._tracing.linalg import cholesky, solve
from talweg._tracing.mirror import seen
from talweg._tracing.values import Rule, Tracer, Value, lifted, unproxied, where


def standardized(method: Rule) -> Rule:
    """Calls `method(distribution, x, shapes, scale)` with x in standard units."""

    @functools.wraps(method)
    def call(distribution: Any, x: Any, *rest: Any, **more: Any) -> Value:
        shapes, location, scale = unproxied(distribution)._parse_args(*rest, **more)
        *shapes, location, scale = (lifted(each, float) for each in (*shapes, location, scale))
        distribution, valid = seen(distribution), scale > 0
        valid = np.logical_and(distribution._argcheck(*shapes), valid)
        x = (lifted(x, float) - location) / scale
        return where(valid, method(distribution, x, shapes, scale), math.nan)

    return call


def is_infinite(end: Any) -> bool:
    """An end that needs no test, which would look like a kink."""
    return isinstance(end, float) and type(end) is not Tracer and math.isinf(end)


def between_ends(distribution: Any, x: Value, shapes: Any, inside: Value, ends: Any) -> Value:
    """`ends` are the values below and above the support. A discrete one includes its first end."""
    first, last = distribution._get_support(*shapes)
    if not is_infinite(last):
        inside = where(x >= last, ends[1], inside)
    if not is_infinite(first):
        inside = where(x < first if hasattr(distribution, "pmf") else x <= first, ends[0], inside)
    return inside


def on_support(distribution: Any, x: Value, shapes: Any, logarithm: Value) -> Value:
    if all(map(is_infinite, distribution._get_support(*shapes))):
        return logarithm
    return where(distribution._support_mask(x, *shapes) | (x != x), logarithm, -math.inf)


@rule("scipy.stats.rv_continuous.logpdf")
@standardized
def logpdf(distribution: Any, x: Value, shapes: Any, scale: Value) -> Value:
    return on_support(distribution, x, shapes, distribution._logpdf(x, *shapes) - np.log(scale))


@rule("scipy.stats.rv_discrete.logpmf")
@standardized
def logpmf(distribution: Any, k: Value, shapes: Any, _: Value) -> Value:
    logarithm = where(np.floor(k) < k, -math.inf, distribution._logpmf(k, *shapes))
    return on_support(distribution, k, shapes, logarithm)


def cumulative(name: str, ends: tuple[float, float]) -> Rule:
    @standardized
    def method(distribution: Any, x: Value, shapes: Any, _: Value) -> Value:
        return between_ends(distribution, x, shapes, getattr(distribution, name)(x, *shapes), ends)

    return method


rule("scipy.stats.rv_continuous.pdf")(lambda *given, **more: np.exp(logpdf(*given, **more)))
rule("scipy.stats.rv_discrete.pmf")(lambda *given, **more: np.exp(logpmf(*given, **more)))
ENDS = {"cdf": (0.0, 1.0), "sf": (1.0, 0.0), "logcdf": (-math.inf, 0.0), "logsf": (0.0, -math.inf)}
for name, ends in ENDS.items():
    kinds = ("continuous", "discrete")
    rule(*(f"scipy.stats.rv_{kind}.{name}" for kind in kinds))(cumulative(f"_{name}", ends))


@rule("scipy.apply_where")
def apply_where(
    condition: Any, arrays: Any, first: Rule, second: Any = None, *, fill_value: Any = None
) -> Value:
    """The helper by which SciPy's formulas choose between elementwise functions."""
    arrays = arrays if isinstance(arrays, tuple) else (arrays,)
    return where(condition, first(*arrays), fill_value if second is None else second(*arrays))


@rule("scipy._lazywhere")
def lazywhere(condition: Any, arrays: Any, f: Rule, fillvalue: Any = None, f2: Any = None) -> Value:
    """Its name before SciPy 1.16."""
    return apply_where(condition, tuple(arrays), f, f2, fill_value=fillvalue)


@rule("scipy.stats.multivariate_normal_gen.logpdf")
def normal_logpdf(_: Any, x: Any, mean: Any, cov: Any) -> Value:
    x, mean, cov = (lifted(each, float) for each in (x, mean, cov))
    if (
        mean.ndim != 1
        or mean.size == 1
        or cov.ndim != 2
        or x.shape[-1:] != mean.shape
        or x.ndim > 2
    ):
        raise NotImplementedError("these shapes")
    factor = cholesky(cov)
    squares = total(solve(factor, (x - mean).T) ** 2, 0)
    logarithm = -(squares + mean.size * math.log(2 * math.pi)) / 2 - total(np.log(np.diag(factor)))
    return logarithm[0] if logarithm.shape == (1,) else logarithm


rule("scipy.stats.multivariate_normal_gen.pdf")(lambda *a, **k: np.exp(normal_logpdf(*a, **k)))
