"""`a[mask]`, for a mask that depends on a parameter.

Its length is not known, so it keeps all of `a`. That serves for elementwise arithmetic, for a sum
or a mean, and for assigning back under the same mask.
"""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from talweg._tracing.values import Value, is_symbolic, lifted, refuse, where

PICKS = "it picks elements by a parameter's value, where np.where would be traced"


def is_mask_for(key: Any, array: Value) -> bool:
    return bool(is_symbolic(key) and key._kind == "b" and key.shape == array.shape)


class Masked(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values: Value, mask: Value) -> None:
        self._values: Value = np.copy(values)
        self._mask: Value = np.copy(mask)

    def under(self, mask: Value) -> Value:
        """All the values, if they were picked by this mask."""
        if mask.shape != self._mask.shape or mask._node != self._mask._node:
            refuse(PICKS)
        return self._values

    def _whole(self, operand: Any) -> Value:
        if isinstance(operand, Masked):
            return operand.under(self._mask)
        return refuse(PICKS) if np.ndim(operand) else operand

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **more: Any) -> Any:
        (out,) = more.pop("out", (None,))[:1]
        if (
            method != "__call__"
            or more
            or ufunc.signature
            or ufunc.nout > 1
            or not isinstance(out, Masked | None)
        ):
            refuse(PICKS)
        result = ufunc(*map(self._whole, inputs))
        if out is None:
            return Masked(result, self._mask)
        out.under(self._mask)[...] = result
        return out

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if function not in (np.sum, np.mean) or len(arguments) > 1 or keywords:
            refuse(PICKS)
        return getattr(self, function.__name__)()

    def sum(self) -> Value:
        return np.sum(where(self._mask, self._values, lifted(False)))

    def mean(self) -> Value:
        return self.sum() / np.sum(self._mask)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(PICKS)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        refuse(PICKS)

    __len__ = __getitem__ = __setitem__ = __bool__ = __float__ = __repr__ = __array__
