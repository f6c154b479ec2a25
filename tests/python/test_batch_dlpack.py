"""Batches of arrays that lie on a card, and reach the host only through DLPack."""

import numpy as np
import pytest

import talweg

MODEL = "a*exp(-k*x)"
X = np.linspace(0, 4, 12)
RATES = np.linspace(0.5, 1.5, 6).reshape(2, 3)
CURVES = 5 * np.exp(-RATES[..., None] * X)


class OnCard:
    """It refuses NumPy as an array of CuPy does."""

    def __init__(self, array):
        self._array = np.asarray(array)
        self.shape, self.ndim, self.dtype = self._array.shape, self._array.ndim, self._array.dtype

    def __array__(self, *arguments, **options):
        raise TypeError("no implicit conversion")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        assert dl_device == (1, 0)
        return self._array.copy().__dlpack__(**options)


def test_every_array_may_lie_on_the_card():
    sigma, mask = np.full(CURVES.shape, 0.1), RATES > 1.4
    given = {"start": {"a": 4, "k": OnCard(RATES + 0.1)}, "sigma": OnCard(sigma)}
    found = talweg.fit_batch(MODEL, OnCard(X), OnCard(CURVES), mask=OnCard(mask), **given)
    np.testing.assert_allclose(found.values["k"], np.where(mask, np.nan, RATES), rtol=1e-4)
    plain = talweg.fit_batch(MODEL, X, CURVES, {"a": 4, "k": RATES + 0.1}, sigma=sigma, mask=mask)
    np.testing.assert_array_equal(found.stderr["k"], plain.stderr["k"])


def test_curves_on_the_card_may_run_along_any_axis():
    stack = np.moveaxis(CURVES, -1, 0)
    found = talweg.fit_batch(MODEL, X, OnCard(stack), axis=0, sigma=OnCard(0.1 + 0 * stack))
    assert found.values["k"] == pytest.approx(RATES, rel=1e-4)
