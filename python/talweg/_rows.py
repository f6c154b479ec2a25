"""Running a function when only some of the data's rows are fitted.

Most functions can be given just those rows. One in which rows depend on one another, through
`x[0]`, a convolution or an ODE, must still see them all, or with `by` all of one group.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import Doubles, doubles
from talweg._model import Function
from talweg._tracing import attempt, predictors

#: About how many rows are compared, to tell whether they depend on one another.
COMPARED_ROWS = 256


def row_numbers(x: Any, rows: int) -> Doubles:
    """0, 1, 2, ..., with NaN for a row in which a predictor is missing."""
    numbers = np.arange(rows, dtype=float)
    one = isinstance(x, np.ndarray) and x.dtype == float and x.size == rows
    for each in [x] if one else predictors(x, rows):
        numbers[~np.isfinite(each).ravel()] = np.nan
    return numbers


def couples_rows(function: Function, x: Doubles, values: Doubles, share: float = 0) -> bool | None:
    """Whether some rows change, by over a `share` of the values' range, when others are left out.

    None if the function fails on a subset.
    """
    x = x[np.isfinite(x)]
    # The first and the last are left out, and the steps are uneven.
    some = np.arange(x.size // 5 + 1, x.size - 1, max(2.5, x.size / COMPARED_ROWS) + 0.25).astype(
        int
    )
    part, whole = attempt(function, x[some], *values), attempt(function, x, *values)
    if whole is None or whole.size != x.size:
        return False
    if part is None or part.size != some.size:
        return None
    expected = whole.ravel()[some]
    finite = np.isfinite(expected)
    found, expected = part.ravel()[finite], expected[finite]
    if _core.same_values(found, expected):
        return False
    return not np.all(abs(found - expected) <= share * np.ptp(expected))


class WholeSeries:
    """The function at some row numbers, from a call with every row that has their label."""

    def __init__(self, function: Function, x: Doubles, labels: Doubles | None) -> None:
        self.function, self.x = function, x
        self.groups = np.unique(x * 0 if labels is None else labels + x * 0, return_inverse=True)[1]
        order = np.argsort(self.groups, kind="stable")
        self.members = np.split(order, np.flatnonzero(np.diff(self.groups[order])) + 1)
        self.values = np.empty(x.size)

    def __call__(self, numbers: Doubles, *parameters: float) -> Doubles:
        rows = numbers.astype(int)
        for group in np.unique(self.groups[rows]):
            members = self.members[group]
            found = doubles(self.function(self.x[members], *parameters), "the model's value")
            if found.size not in (1, members.size):
                raise InputError(f"the model gives {found.size} values for {members.size} rows")
            self.values[members] = found.ravel()
        return self.values.take(rows)
