"""Pictures of results, landscapes, and reports as a page."""

from __future__ import annotations

import importlib
import io
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import talweg._core as _core
from talweg import _fit, _minimize
from talweg._arguments import prepare
from talweg._core import InputError
from talweg._data import Doubles
from talweg._model import Function
from talweg._paths import output_path
from talweg._result import Field, Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from typing_extensions import Unpack

    class Look(TypedDict, total=False):
        title: str
        x_label: str
        y_label: str
        log_x: bool
        log_y: bool
        size: tuple[float, float]
        guess: bool
        group: str
        levels: str | Sequence[float]


def back_end() -> Any:
    try:
        importlib.import_module("matplotlib")
    except ImportError as error:
        raise ImportError(
            "pictures are drawn by Matplotlib; install it: pip install matplotlib"
        ) from error
    return importlib.import_module("talweg._plot_matplotlib")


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
        for names, axes, values, minima, paths, regions in rows
    ]


class Landscape(Report):
    """The outcome of `landscape`. `plot` draws its "contours", "surface" or "gradient"."""

    sheets = Field("A Sheet for each loss of a fit, or one for a function.", sheets_of)

    @property
    def minima(self) -> list[_minimize.LocalMinimum]:
        """Those of the first sheet, best first."""
        return self.sheets[0].minima


def landscape(
    objective: str | Function | _fit.FitResult,
    x0: Any = None,
    *,
    axes: str | Sequence[str] | None = None,
    view: Mapping[str, tuple[float | None, float | None]] | None = None,
    methods: str | Sequence[str] | None = None,
    losses: str | Sequence[str] | None = None,
    slice: bool = False,
    log_x: bool = False,
    log_y: bool = False,
    resolution: int | None = None,
    maximize: bool = False,
    **options: Any,
) -> Landscape:
    """Survey a function, or the cost of a fit, over one or two variables. `.plot()` draws it.

    axes: the variables to show. view: their ranges by name; by default, their bounds.
    methods: draw the path of each from `x0`. The other options are those of `minimize`.
    losses: for the result of a fit, a sheet for each, as `["squares", "welsch"]`.
    slice: for a fit, hold the other parameters at their estimates rather than refit them.
    """
    shown = {
        "axes": axes,
        "view": view,
        "methods": methods,
        "losses": losses,
        "slice": slice,
        "log_x": log_x,
        "log_y": log_y,
        "resolution": resolution,
    }
    if not isinstance(objective, _fit.FitResult):
        return Landscape(
            _core.landscapes(_minimize.prepare(objective, x0, options, maximize).call, shown)
        )
    if not isinstance(call := kept(objective, "_call"), _core.FitCall):
        raise InputError("a landscape is drawn of a result of `fit`; fit this result's model first")
    if x0 is not None or maximize or options:
        raise TypeError("the landscape of a fit takes its start and its options from that fit")
    return Landscape(_core.landscapes(call, shown))


def kept(result: Any, name: str) -> Any:
    if (value := getattr(result, name, None)) is None:
        raise InputError(
            "a result that was saved or pickled no longer has its data, so it cannot be drawn"
        )
    return value


def with_coordinates(native: Any, labelled: Any) -> Any:
    """A batch whose fits have an xarray map's coordinates as their keys, the last axis first."""
    axes = [labelled[dim] for dim in reversed(labelled.dims)]
    if len(axes) > 2 or any(axis.dtype.kind not in "iuf" for axis in axes):
        return native
    keys = [axis.broadcast_like(labelled).transpose(*labelled.dims).values.ravel() for axis in axes]
    return _core.with_keys(native, [str(axis.name) for axis in axes], [k.tolist() for k in keys])


def album_of(result: Any, look: dict[str, Any]) -> Any:
    """The `_core.Album` of any result. It may add to `look`, and takes out what only it uses."""
    native = kept(result, "_native")
    if isinstance(result, Landscape):
        levels = look.pop("levels", "auto")
        return _core.album(
            native, levels if isinstance(levels, str) else ",".join(str(float(v)) for v in levels)
        )
    if isinstance(result, _fit.FitResult):
        call = kept(result, "_call")
        if native.group:
            look["group"], native = native.group, call.run()
        return _core.album(native, call)
    if isinstance(result, _minimize.MinimizeResult | _minimize.Comparison):
        return _core.album(native, _minimize.prepare(*kept(result, "_arguments")).call)
    if isinstance(result, _minimize.RootResult) and result.trace is None:
        equations, x0, options = kept(result, "_arguments")
        traced: dict[str, Any] = {**options, "trace": True, "callback": None}
        native = _minimize.root(equations, x0, **traced)._native
    if hasattr(objective := getattr(result, "objective", None), "coords"):
        native = with_coordinates(native, objective)
    return _core.album(native)


def draw(description: Any, ax: Any) -> Axes:
    if ax is None:
        first: Axes = back_end().draw_figure(
            importlib.import_module("matplotlib.pyplot").figure(), description
        )
    else:
        first = back_end().draw_into(ax, description)
    return first


def plot(result: Any, picture: str = "", *, ax: Any = None, **look: Unpack[Look]) -> Axes:
    """Draw a result with Matplotlib, and return the main axes. `ax.figure.axes` has the rest.

    picture: by default the first of these.
        A fit or peaks: "fit", "profiles", "correlation".
        `minimize` or `compare`: "convergence", "landscape". `root`: "convergence".
        A landscape: "contours", "surface", "gradient". A batch: "maps", "errors", "objective".
        A trained model: "learning", "coefficients".
    ax: axes to draw on. Give two for a fit and its residuals, or one for the fit alone.
    title, x_label, y_label, log_x, log_y, size: the size is (width, height) in inches.
    guess: draw the model at its starting values too. group: draw only this group.
    levels: of a landscape's contours: "auto", "linear", "log", or a list.
    """
    back_end()
    options = dict(look)
    return draw(album_of(result, options).figure(picture, options), ax)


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
    look = {
        name: options.pop(name, None)
        for name in ("title", "x_label", "y_label", "log_x", "log_y", "size", "group")
    }
    return draw(
        _core.guess_figure(prepare(model, x, y, {**options, "start": start}, data), look), ax
    )


def svg_of(description: Any) -> str:
    figure = back_end().Figure()
    back_end().draw_figure(figure, description)
    figure.savefig(text := io.StringIO(), format="svg", dpi=150, metadata={"Date": None})
    return text.getvalue()


def report(
    result: Any, path: str | os.PathLike[str], *, command: str = "", **look: Unpack[Look]
) -> None:
    """Write one self-contained page with a result's verdict, tables and pictures.

    `command` is shown as the way to reproduce it. The other options are those of `plot`. Without
    Matplotlib the page is written with no pictures, and ImportError is then raised.
    """
    options = dict(look)
    album = album_of(result, options)
    try:
        pictures = [(each.caption, svg_of(each)) for each in album.report_figures(options)]
    except ImportError as error:
        _core.write_page(
            output_path(path),
            album.html(look.get("title"), [], [f"Pictures are missing: {error}."], command),
        )
        raise
    _core.write_page(output_path(path), album.html(look.get("title"), pictures, [], command))
