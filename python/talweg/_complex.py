"""Complex values inside a traced function, as pairs of real ones: for `wofz`, or an impedance."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from talweg._blocks import Value, is_tracer
from talweg._functions import formula
from talweg._operands import lifted, where

#: The whole powers that are written as products, which need no logarithm.
MULTIPLIED_POWERS = range(1, 9)


class Complex(np.lib.mixins.NDArrayOperatorsMixin):
    """Both parts are tracers."""

    dtype = np.dtype(complex)
    __array_priority__ = 1000.0

    def __init__(self, real: Value, imag: Value) -> None:
        shape = np.broadcast_shapes(real.shape, imag.shape)
        self.real, self.imag = (
            each + np.broadcast_to(0.0, shape) if each.shape != shape else each
            for each in (real, imag)
        )
        self.shape = shape

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    conj = conjugate

    def __getitem__(self, key: Any) -> Complex:
        return Complex(lifted(self.real, self.real[key]), lifted(self.real, self.imag[key]))

    def __array__(self, *_: Any, **__: Any) -> Any:
        self.real._refuse("it makes an array of complex numbers", needs_values=True)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        # The mixin's `+=` names the left side as `out`; Python then binds that name to the result.
        keywords.pop("out", None)
        return apply(
            self.real, ufunc.__name__ if method == "__call__" and not keywords else method, inputs
        )

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        return apply(self.real, function.__name__, (*arguments, *keywords.values()))


def multiply(a: Complex, b: Complex) -> Complex:
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a: Complex, b: Complex) -> Complex:
    if not b.imag._varies and not np.any(b.imag):
        return Complex(a.real / b.real, a.imag / b.real)
    top, size = multiply(a, b.conjugate()), b.real**2 + b.imag**2
    return Complex(top.real / size, top.imag / size)


def exp(z: Complex) -> Complex:
    return Complex(np.exp(z.real) * np.cos(z.imag), np.exp(z.real) * np.sin(z.imag))


def log(z: Complex) -> Complex:
    return Complex(np.log(z.real**2 + z.imag**2) / 2, np.arctan2(z.imag, z.real))


def power(z: Complex, n: Complex) -> Complex:
    constant = not (n.shape or n.real._varies or n.imag._varies or n.imag)
    if constant and float(n.real) in MULTIPLIED_POWERS:
        return functools.reduce(multiply, [z] * int(n.real))
    logarithm = log(z)
    result = exp(multiply(logarithm, n))
    return Complex(
        *(where(logarithm.real == -np.inf, 0, each) for each in (result.real, result.imag))
    )


RULES: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: Complex(a.real + b.real, a.imag + b.imag),
    "subtract": lambda a, b: Complex(a.real - b.real, a.imag - b.imag),
    "negative": lambda z: Complex(-z.real, -z.imag),
    "multiply": multiply,
    "divide": divide,
    "power": power,
    "square": lambda z: multiply(z, z),
    "sqrt": lambda z: z**0.5,
    "exp": exp,
    "log": log,
    "conjugate": Complex.conjugate,
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "absolute": lambda z: np.hypot(z.real, z.imag),
    "angle": lambda z: np.arctan2(z.imag, z.real),
    "wofz": lambda z: Complex(
        *(formula(f"wofz_{part}")(z.real, z.imag) for part in ("real", "imag"))
    ),
}


def apply(anchor: Value, name: str, inputs: tuple[Any, ...]) -> Any:
    def pair(value: Any) -> Complex:
        if isinstance(value, Complex):
            return value
        parts = (value, 0.0) if is_tracer(value) else (np.real(value), np.imag(value))
        return Complex(*(lifted(anchor, part) for part in parts))

    if name not in RULES:
        anchor._refuse(f"it uses {name} on complex numbers", needs_values=True)
    return RULES[name](*map(pair, inputs))
