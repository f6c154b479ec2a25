"""Arrays that lie on a GPU, as those of CuPy, PyTorch and JAX do. They are met through DLPack."""

from __future__ import annotations

import importlib
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

import talweg._core as _core
from talweg import _data

#: DLPack's numbers for a card's own memory and for managed memory, and for the legacy stream.
DLPACK_CUDA = (2, 13)
LEGACY_STREAM = 1


def is_on_card(array: Any) -> bool:
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return False
    return array.__dlpack_device__()[0] in DLPACK_CUDA


def on_host(array: Any) -> Any:
    """CuPy and PyTorch hand NumPy an array on the card only when asked, each by its own method."""
    if isinstance(array, _core.MapOnCard):
        return array.get()
    try:
        return _data.as_array(array)
    except TypeError:
        if not is_on_card(array):
            raise
    fetch = getattr(array, "get", None) or getattr(array, "cpu", None)
    return np.asarray(fetch()) if fetch else np.from_dlpack(array, device="cpu")


def made_current(device: Any) -> Any:
    """CuPy computes on the current card, wherever its operands lie."""
    return device if hasattr(device, "__enter__") else nullcontext()


def in_place(array: Any, curves: Any) -> Any:
    """The library's view of an array on the same card as the curves, or None if it can have none.

    The array's library makes the legacy stream wait for the work that fills it, and the fits wait
    for that stream.
    """
    if not (is_on_card(array) and is_on_card(curves)):
        return None
    if array.__dlpack_device__()[1] != curves.__dlpack_device__()[1]:
        return None
    with made_current(getattr(array, "device", None)):
        flat = array.reshape(-1)
        view = _core.flat_array(flat.__dlpack__(stream=LEGACY_STREAM))
        # A column of an array has gaps, and in every library a product of it has none.
        return view or _core.flat_array((flat * 1).__dlpack__(stream=LEGACY_STREAM))


@dataclass
class ArrayKind:
    """Makes arrays of some library on one of its cards."""

    library: str
    device: Any

    @classmethod
    def of(cls, array: Any) -> ArrayKind:
        namespace = getattr(array, "__array_namespace__", None)
        library = namespace().__name__ if namespace else type(array).__module__.partition(".")[0]
        return cls(library, getattr(array, "device", None))

    def __call__(self, array: Any) -> Any:
        """Takes over a map that the fits left on the card, or sends one there."""
        library = importlib.import_module(self.library)
        if isinstance(array, _core.MapOnCard):
            return library.from_dlpack(array)
        if is_on_card(array) or array.dtype.kind == "U":  # A card holds no text.
            return array
        try:
            return library.asarray(array, device=self.device)
        except TypeError:
            with made_current(self.device):
                return library.asarray(array)
