"""SciPy's special functions and distances, written over the operations that a graph has."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._tracing.functions import total
from talweg._tracing.indexing import rule
from talweg._tracing.ufuncs import COMPOSITES, axes_of, grouped, logaddexp
from talweg._tracing.values import Value, elementwise, lifted, where

#: Below this, three terms of the series for (exp(x) - 1)/x are exact to rounding.
EXPREL_SERIES = 1e-5
ROOT_2 = math.sqrt(2)

erfc, erfcx, lgamma = (functools.partial(elementwise, f) for f in ("erfc", "erfcx", "gammaln"))


# Each choice below keeps both the value and its derivative from overflowing.
def expit(x: Value) -> Value:
    return where(x > 0, 1 / (1 + np.exp(-x)), np.exp(x) / (1 + np.exp(x)))


def log_ndtr(x: Value) -> Value:
    return where(x < 0, np.log(erfcx(-x / ROOT_2) / 2) - x * x / 2, np.log1p(-erfc(x / ROOT_2) / 2))


def gamma(x: Value) -> Value:
    return where(x > 0, np.exp(lgamma(x)), math.pi / np.sin(math.pi * x) * np.exp(-lgamma(1 - x)))


def betaln(a: Value, b: Value) -> Value:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def beta(a: Value, b: Value) -> Value:
    return where((a > 0) & (b > 0), np.exp(betaln(a, b)), gamma(a) * gamma(b) / gamma(a + b))


def poch(z: Value, m: Value) -> Value:
    return where((z > 0) & (z + m > 0), np.exp(lgamma(z + m) - lgamma(z)), gamma(z + m) / gamma(z))


def xlogy(a: Value, b: Value) -> Value:
    return where((a == 0) & (b <= 0), 0.0, a * np.log(b))


COMPOSITES.update(
    exp10=lambda x: np.exp(math.log(10) * x),
    expit=expit,
    log_expit=lambda x: -logaddexp(lifted(0.0), -x),
    logit=lambda x: np.log(x / (1 - x)),
    ndtr=lambda x: erfc(-x / ROOT_2) / 2,
    log_ndtr=log_ndtr,
    gamma=gamma,
    voigt_profile=functools.partial(elementwise, "voigt_profile"),
    psi=functools.partial(elementwise, "digamma"),
    betaln=betaln,
    beta=beta,
    poch=poch,
    xlogy=xlogy,
    xlog1py=lambda a, b: where((a == 0) & (b <= -1), 0.0, a * np.log1p(b)),
    exprel=lambda x: where(abs(x) < EXPREL_SERIES, 1 + x / 2 + x * x / 6, np.expm1(x) / x),
)


def real(value: Any) -> Value:
    value = lifted(value)
    if value._kind != "f":
        raise NotImplementedError(f"the type {value.dtype}")
    return value


def shift_of(a: Value, axis: Any) -> Value:
    """What to subtract from exponents, so that none overflows."""
    return grouped(_core.exponent_shift, a, axes_of(a, axis))


@rule("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Value:
    a = real(np.atleast_1d(lifted(a)))
    if b is not None:
        b = lifted(b, float)
        a = where(b == 0, -math.inf, a)
    shift = shift_of(a, axis)
    terms = np.exp(a - shift) * (1.0 if b is None else b)
    return np.log(total(terms, axis, keepdims=keepdims)) + total(shift, axis, keepdims=keepdims)


@rule("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Value:
    terms = np.exp(real(x) - shift_of(real(x), axis))
    return terms / total(terms, axis, keepdims=True)


@rule("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Value:
    shifted = real(x) - shift_of(real(x), axis)
    return shifted - np.log(total(np.exp(shifted), axis, keepdims=True))


def distances(differences: Value, metric: Any) -> Value:
    if metric not in ("euclidean", "sqeuclidean", "cityblock"):
        raise NotImplementedError(f"the metric {metric!r}")
    sums = total(abs(differences) if metric == "cityblock" else differences**2, -1)
    return np.sqrt(sums) if metric == "euclidean" else sums


@rule("scipy.spatial.distance.pdist")
def pdist(X: Any, metric: Any = "euclidean") -> Value:
    points = real(X)
    first, second = np.triu_indices(len(points), 1)
    return distances(points[first] - points[second], metric)


@rule("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Value:
    return distances(lifted(XA, float)[:, None] - lifted(XB, float), metric)


@rule("scipy.spatial.distance.squareform")
def squareform(X: Any, *, checks: bool = True) -> Value:
    from scipy.spatial.distance import squareform

    values = real(X)
    return values._take(squareform(values._places + 1, checks=False) - 1)
