"""Drawing any result with Matplotlib, and writing it as a page."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import talweg._core as _core
from talweg._data import output_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from typing_extensions import Unpack

    class Look(TypedDict, total=False):
        title: str
        x_label: str
        y_label: str
        log_x: bool
        log_y: bool
        reverse_x: bool
        reverse_y: bool
        size: tuple[float, float]
        guess: bool
        group: str
        overlay: bool
        levels: str | Sequence[float]


def back_end() -> Any:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "pictures are drawn by Matplotlib; install it: pip install matplotlib"
        ) from error
    from talweg import _plot_matplotlib

    return _plot_matplotlib


def draw(description: Any, ax: Any) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        first: Axes = back_end().draw_figure(pyplot.figure(), description)
    else:
        first = back_end().draw_into(ax, description)
    return first


def album_of(result: Any, look: dict[str, Any]) -> Any:
    if not hasattr(result, "_album"):
        raise _core.InputError(f"only a result can be drawn, not {type(result).__name__}")
    return result._album(look)


def plot(result: Any, picture: str = "", *, ax: Any = None, **look: Unpack[Look]) -> Axes:
    """Draw a result with Matplotlib, and return the main axes. `ax.figure.axes` has the rest.

    picture: by default the first of these.
        A fit: "fit", "responses", "states", "image", "plane", "profiles", "correlation".
        Peaks: "fit", "profiles", "correlation". `root`: "convergence".
        `minimize`: "convergence", "landscape", "profiles". `compare`: the first two.
        A landscape: "contours", "surface", "gradient". A batch: "maps", "errors", "objective".
        A trained model: "learning", "coefficients".
    ax: axes to draw on. Give two for a fit and its residuals, or one for the fit alone.
    title, x_label, y_label, log_x, log_y, reverse_x, reverse_y: of the axes.
    size: (width, height) in inches. overlay: draw all groups in one panel.
    guess: draw the model at its starting values too. group: draw only this group.
    levels: of a landscape's contours: "auto", "linear", "log", or a list.
    """
    back_end()
    options = dict(look)
    return draw(album_of(result, options).figure(picture, options), ax)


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
        _core.write_file(
            output_path(path),
            album.html(look.get("title"), [], [f"Pictures are missing: {error}."], command),
        )
        raise
    _core.write_file(output_path(path), album.html(look.get("title"), pictures, [], command))
