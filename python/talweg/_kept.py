"""Keeping a result's data as they were: small arrays are copied, and large ones are watched."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import Column, Table
from talweg._labels import is_labelled

MOST_COPIED = _core.most_copied
#: A longer list that does not start with an array is taken to hold none.
LONGEST_SEARCHED = 16
#: A sample takes one value in so many. It is prime, so that it visits each column of a grid.
SAMPLE_STEP = 1021
#: In the time of a second's work, a checksum of so many bytes takes about a hundredth.
UNNOTICED_BYTES = 5e7


def kept(value: Any, large: list[Any]) -> Any:
    """The value, with a copy of each small array in it. The others are appended to `large`."""
    if isinstance(value, np.ndarray) or is_labelled(value):
        if value.size <= MOST_COPIED:
            return value.copy()
        large.append(value)
    elif type(value) is dict:
        return {key: kept(each, large) for key, each in value.items()}
    elif type(value) in (list, tuple):
        long = len(value) > LONGEST_SEARCHED and not hasattr(value[0], "shape")
        return value[:] if long else type(value)(kept(each, large) for each in value)
    elif isinstance(value, Column):
        return value._replace(values=kept(value.values, large))
    elif isinstance(value, Table):
        return value.with_columns(kept(value.columns, large))
    return value


def checksums(value: Any, step: int) -> list[int]:
    """Of every `step`th value in some arrays. Python objects, such as texts, have none."""
    if isinstance(value, list):
        return [number for each in value for number in checksums(each, step)]
    if hasattr(value, "iloc") and value.ndim == 2:
        return checksums([column for _, column in value.items()], step)
    array = np.asarray(value)
    if array.dtype.hasobject:
        return []
    values = array.flat[::step] if step > 1 else array.ravel("K")
    return [_core.checksum(values.view(np.uint8))]


class Watch:
    """Tells whether large arrays have changed since a run that took some `seconds`.

    A checksum of them all would slow a quick run. There only a sample is summed at first, and
    `repeats` later says whether the run gives the same result again.
    """

    def __init__(
        self, arrays: list[Any], seconds: float = math.inf, repeats: Callable[[], bool] = bool
    ) -> None:
        self.arrays = arrays = list({id(array): array for array in arrays}.values())
        self.repeats = repeats
        size = sum(8 * array.size for array in arrays)
        self.step = 1 if size <= UNNOTICED_BYTES * seconds else SAMPLE_STEP
        self.sums = checksums(arrays, self.step)

    def require_unchanged(self) -> None:
        if checksums(self.arrays, self.step) != self.sums or not (self.step == 1 or self.repeats()):
            raise InputError(
                "the data have changed since this result was found, and were too large for it to "
                "keep a copy; run it again, on a copy if the arrays are to change"
            )
        if self.step > 1:
            self.step, self.sums = 1, checksums(self.arrays, 1)
