"""Finding and fitting a spectrum's peaks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._data import Doubles, as_table, doubles
from talweg._fit_result import FitResult
from talweg._result import Estimate, Field, estimates


class Peak(NamedTuple):
    """One peak, measured on its own curve. `details` has the rest of its shape, such as eta."""

    center: Estimate
    height: Estimate
    fwhm: Estimate
    area: Estimate
    details: dict[str, Estimate]
    formula: str


def _peaks_from(rows: list[Any]) -> list[Peak]:
    found = []
    for measures, formula in rows:
        center, height, fwhm, area = estimates(measures[:4]).values()
        found.append(Peak(center, height, fwhm, area, estimates(measures[4:]), formula))
    return found


class PeaksResult(FitResult):
    """The outcome of `peaks`: an ordinary fit of `model`, and the peaks in it."""

    peaks = Field("Each Peak, in order of their centres.", _peaks_from)
    shape = Field[str]('"gaussian", "lorentzian", "pseudo-voigt", "voigt" or "emg".')
    baseline = Field[str]('"none", "constant", "linear", "poly:N", "spline:N" or "shirley".')
    criterion = Field[str]("What was chosen from the data, and by what rule.")
    baseline_formula = Field[str]("The baseline's term of the model.")

    def __init__(self, native: Any, call: Any) -> None:
        super().__init__(native)
        self._call = call

    def peak_curve(self, index: int, x: Any) -> Doubles:
        """One peak alone, without the baseline, at any x."""
        values: Doubles = _core.term_values(self._compiled(), self.peaks[index].formula, x)
        return values

    def baseline_curve(self, x: Any) -> Doubles:
        """The baseline at any x."""
        values: Doubles = _core.term_values(self._compiled(), self.baseline_formula, x)
        return values


def peaks(
    x: Any,
    y: Any = None,
    *,
    count: int | None = None,
    shape: str | None = None,
    baseline: str | None = None,
    dips: bool = False,
    direction: str | None = None,
    share: str | Sequence[str] | None = None,
    doublet: float | tuple[float, float] | None = None,
    all_rows: bool = False,
    **options: Any,
) -> PeaksResult:
    """Find a spectrum's peaks, and fit them and its baseline together.

    Give x and y, or a table and perhaps the name of its y column. The count, shape and baseline
    are chosen from the data unless given.

    shape: "gaussian", "lorentzian", "pseudo-voigt", "voigt" or "emg".
    baseline: "none", "constant", "linear", "poly:N", "spline", "spline:N" or "shirley".
    dips: fit dips; the same as direction="down". A direction of "both" allows either. By
        default peaks point "up", unless the features are clearly dips.
    share: what all peaks have in common, such as "fwhm" or "eta".
    doublet: give each peak a partner: a splitting, or (splitting, ratio of heights).
    all_rows: fit spikes and the flat tops of clipped peaks too.

    The other keywords are those of `fit`: sigma, weights, range, fix, tie, bounds and so on.
    """
    if dips and direction is not None:
        raise TypeError("give dips or direction, not both")
    if y is None or isinstance(y, str):
        table: Any = as_table(x)
        options["y"] = y
    else:
        table = {"x": doubles(x, "x"), "y": doubles(y, "y")}
    options.update(
        count=count,
        shape=None if shape == "auto" else shape,
        baseline=None if baseline == "auto" else baseline,
        direction="down" if dips else direction,
        share=share,
        all_rows=all_rows,
        doublet=None if doublet is None else np.atleast_1d(doublet).tolist(),
    )
    call = _core.PeaksCall(table, options)
    return PeaksResult(call.run(), call)
