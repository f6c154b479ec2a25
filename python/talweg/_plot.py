"""Pictures that are worked out from a problem: its landscape, and a model at its start."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import talweg._core as _core
from talweg import _minimize
from talweg._arguments import prepare
from talweg._core import InputError
from talweg._data import Doubles
from talweg._docstrings import with_keywords
from talweg._draw import back_end, draw
from talweg._fit_result import FitResult
from talweg._model import Function
from talweg._result import Field, Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from typing_extensions import Unpack

    from talweg._keywords import LandscapeKeywords

VIEW_KEYWORDS = _core.landscape_keywords()


class Sheet(NamedTuple):
    """One landscape. `values[i, j]` is the height at `axes[0][i]` and `axes[1][j]`."""

    names: list[str]
    axes: list[Doubles]
    values: Doubles
    #: Those in view, best first.
    minima: list[_minimize.LocalMinimum]
    #: By method.
    paths: dict[str, _minimize.Trace | None]
    #: For each confidence level, the height below which the joint region lies.
    regions: dict[float, float]


def sheets_of(rows: list[Any]) -> list[Sheet]:
    return [
        Sheet(
            names,
            axes,
            values,
            [_minimize.LocalMinimum(*each) for each in minima],
            {method: _minimize.optional_trace(trace) for method, trace in paths},
            dict(regions),
        )
        for names, (axes, values), minima, paths, regions in rows
    ]


class Landscape(Report):
    """The outcome of `landscape`. `plot` draws its "contours", "surface" or "gradient"."""

    sheets = Field("A Sheet for each loss of a fit, or one for a function.", sheets_of)

    @property
    def minima(self) -> list[_minimize.LocalMinimum]:
        """Those of the first sheet, best first."""
        return self.sheets[0].minima

    def _album(self, look: dict[str, Any]) -> Any:
        levels = look.pop("levels", "auto")
        text = levels if isinstance(levels, str) else ",".join(str(float(v)) for v in levels)
        return self._kept("_native").album(text)


@with_keywords(VIEW_KEYWORDS)
def landscape(
    objective: str | Function | FitResult,
    x0: Any = None,
    *,
    maximize: bool = False,
    **keywords: Unpack[LandscapeKeywords],
) -> Landscape:
    """Survey a function, or the cost of a fit, over one or two variables. `.plot()` draws it.

    A function takes the keywords of `minimize`, and its paths start at `x0`. `view` is a dict of
    pairs by name.
    """
    options: dict[str, Any] = dict(keywords)
    shown = {name: options.pop(name, None) for name in VIEW_KEYWORDS}
    if not isinstance(objective, FitResult):
        return Landscape(_minimize.prepare(objective, x0, options, maximize)[0].landscapes(shown))
    if not isinstance(call := objective._kept("_call"), _core.FitCall):
        raise InputError("a landscape is drawn of a result of `fit`; fit this result's model first")
    if x0 is not None or maximize or options:
        raise TypeError("the landscape of a fit takes its start and its options from that fit")
    return Landscape(call.landscapes(shown))


def plot_guess(
    model: str | Function,
    x: Any = None,
    y: Any = None,
    start: Any = None,
    *,
    data: Any = None,
    ax: Any = None,
    **options: Any,
) -> Axes:
    """Draw the data and the model at its start. It takes the arguments of `fit` and `plot`."""
    back_end()
    of_axes = ("x_label", "y_label", "log_x", "log_y", "reverse_x", "reverse_y")
    look = {
        name: options.pop(name, None) for name in ("title", *of_axes, "size", "group", "overlay")
    }
    return draw(prepare(model, x, y, {**options, "start": start}, data).guess_figure(look), ax)
