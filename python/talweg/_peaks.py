"""Finding and fitting a spectrum's peaks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import talweg._core as _core
from talweg._data import Doubles, as_table, doubles
from talweg._docstrings import with_keywords
from talweg._fit_result import FitResult
from talweg._kept import Watch, kept
from talweg._labels import paired
from talweg._result import Estimate, Field, estimates

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from talweg._keywords import PeaksKeywords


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
    shape = Field[str]('As the keyword spells it, such as "pseudo-voigt".')
    baseline = Field[str]('As the keyword spells it, such as "linear", "poly:3" or "spline".')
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


@with_keywords(_core.peaks_keywords())
def peaks(
    x: Any, y: Any = None, *, dips: bool = False, **keywords: Unpack[PeaksKeywords]
) -> PeaksResult:
    """Find a spectrum's peaks, and fit them and its baseline together.

    Give x and y, or a table and perhaps the name of its y column. The count, shape and baseline
    are chosen from the data unless given. `dips` is the same as `direction="down"`, and `doublet`
    is a splitting, or (splitting, ratio). The keywords are those of `fit`, and:
    """
    options: dict[str, Any] = dict(keywords)
    if dips:
        if options.get("direction") is not None:
            raise TypeError("give dips or direction, not both")
        options["direction"] = "down"
    if y is None or isinstance(y, str):
        table, options["y"] = as_table(x), y
    else:
        arrays = paired({"x": x, "y": y, **{k: options.get(k) for k in ("sigma", "weights")}})
        table = as_table({name: doubles(arrays.pop(name), name) for name in ("x", "y")})
        options.update(arrays)
    large: list[Any] = []
    call = _core.PeaksCall(kept(table, large), kept(options, large))
    result = PeaksResult(call.run(), call)
    result._watch = Watch(large) if large else None
    return result
