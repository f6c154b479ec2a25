"""Drawing a figure's description with Matplotlib. What to draw is decided in the library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colors, ticker
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from talweg._core import InputError

# Text from a file is never mathematics or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
DASHES = {
    "solid": "-",
    "dashed": (0, (3, 2.4)),
    "dotted": (0, (0.2, 2)),
    "dash_dot": (0, (4.5, 2.2, 0.2, 2.2)),
}
MARKERS = {
    "none": "",
    "dot": "o",
    "ring": "o",
    "square": "s",
    "triangle": "^",
    "diamond": "D",
    "cross": "x",
    "plus": "+",
}


class PlainNumbers(ticker.ScalarFormatter):
    """Typesets only an axis's offset and factor as mathematics, which is slow."""

    def get_offset(self) -> str:
        self.set_useMathText(True)
        text = super().get_offset()
        self.set_useMathText(False)
        return text


def color_of(code: int) -> str:
    return f"#{code:06x}"


def draw_series(ax: Any, series: Any) -> Any:
    """Returns what stands for it in the legend."""
    x, y, color = series.x, series.y, color_of(series.color)
    if series.mark == "band":
        return ax.fill_between(
            x, y, series.y_end, color=color, alpha=series.opacity, linewidth=0, zorder=2
        )
    if series.mark == "error_bars":
        return ax.vlines(x, y, series.y_end, color=color, linewidth=series.width, zorder=2)
    if series.mark == "arrows":
        steps = series.x_end - x, series.y_end - y
        ax.quiver(
            x,
            y,
            *steps,
            color=color,
            angles="xy",
            scale_units="xy",
            scale=1,
            units="inches",
            width=series.width / 72,
            headwidth=4.5,
            headlength=6,
            headaxislength=5.5,
            zorder=2,
        )
        return ax.plot(
            [],
            [],
            color=color,
            linestyle="",
            marker=r"$\rightarrow$",
            markersize=12,
            markeredgewidth=0,
        )[0]
    outlined = series.marker in ("ring", "cross", "plus")
    return ax.plot(
        *((x, y, series.z) if series.z.size else (x, y)),
        color=color,
        linewidth=series.width,
        linestyle=DASHES[series.dash] if series.mark == "line" else "",
        solid_capstyle="round",
        dash_capstyle="round",
        marker=MARKERS[series.marker],
        markersize=series.size * (0.71 if series.marker == "diamond" else 1),
        markeredgewidth=series.width if outlined else 0,
        fillstyle="none" if outlined else "full",
        **({"axlim_clip": True} if series.z.size else {}),
    )[0]


def label_axis(axis: Any, description: Any) -> None:
    axis.set_label_text(description.label, **PLAIN)
    if description.ticks:
        named = dict(tick for tick in description.ticks if tick[1])
        rotation = 90 if description.turned else 0
        axis.set_ticks(list(named), list(named.values()), rotation=rotation, **PLAIN)
        unnamed = [place for place, text in description.ticks if not text]
        axis.set_ticks(unnamed, [""] * len(unnamed), minor=True)
    elif not description.log or max(description.limits) < 8 * min(description.limits):
        # The axes of a surface meet at corners, where their last ticks would collide.
        solid = axis.axes.name == "3d"
        axis.set_major_locator(
            ticker.MaxNLocator(
                5 if solid else "auto",
                steps=[1, 2, 5, 10],
                integer=description.whole,
                min_n_ticks=3,
                prune="both" if solid else None,
            )
        )
        axis.set_major_formatter(formatter := PlainNumbers(useMathText=False))
        formatter.set_powerlimits((-4, 6))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_tick_params(which="both", labelsize=9)


def edges_of(centres: Any) -> tuple[float, float]:
    half = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return centres[0] - half, centres[-1] + half


def draw_grid(ax: Any, panel: Any) -> None:
    grid = panel.grid
    shades = colors.LinearSegmentedColormap.from_list("talweg", [color_of(c) for c in grid.colors])
    norm = colors.LogNorm if grid.scale.log else colors.Normalize
    scale = ScalarMappable(
        norm(*grid.scale.limits), shades.with_extremes(bad=color_of(grid.missing))
    )
    coloring = {"norm": scale.norm, "cmap": scale.cmap}
    if panel.z:
        x, y = np.meshgrid(grid.x, grid.y)
        ax.plot_surface(
            x,
            y,
            grid.heights,
            facecolors=scale.to_rgba(grid.values),
            rstride=1,
            cstride=1,
            shade=False,
            linewidth=0.3,
            zorder=1,
        )
        ax.view_init(42, -64)
        ax.set_box_aspect(None, zoom=0.9)
    elif panel.x.log or panel.y.log:
        ax.pcolormesh(grid.x, grid.y, grid.values, shading="nearest", rasterized=True, **coloring)
    else:
        ax.imshow(
            grid.values,
            extent=(*edges_of(grid.x), *edges_of(grid.y)),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            interpolation_stage="data",
            **coloring,
        )
    bar = ax.figure.colorbar(
        scale, cax=ax.inset_axes((1.12, 0.1, 0.035, 0.8) if panel.z else (1.03, 0, 0.04, 1))
    )
    label_axis(bar.ax.yaxis, grid.scale)


def straighten(panel: Any) -> None:
    """Matplotlib's solid axes have no logarithmic scale, so the logarithms are drawn."""
    for name in ("x", "y"):
        axis = getattr(panel, name)
        if axis.log:
            axis.label, axis.limits, axis.log = f"log₁₀ {axis.label}", np.log10(axis.limits), False
            for part in (panel.grid, *panel.series):
                setattr(part, name, np.log10(getattr(part, name)))


def draw_panel(ax: Any, panel: Any, legend: dict[str, Any]) -> None:
    if panel.z:
        straighten(panel)
        ax.computed_zorder = False
    for name in ("x", "y", "z") if panel.z else ("x", "y"):
        axis = getattr(panel, name)
        if axis.log:
            ax.set(**{f"{name}scale": "log"})
        label_axis(getattr(ax, f"{name}axis"), axis)
        ax.set(**{f"{name}lim": axis.limits})
    if panel.grid:
        draw_grid(ax, panel)
    for series in panel.series:
        handle = draw_series(ax, series)
        if series.label:
            legend.setdefault(series.label, handle)
    for x, y, text, color, size in panel.labels:
        ax.text(x, y, text, color=color_of(color), size=size, ha="center", va="center", **PLAIN)
    if panel.title:
        ax.set_title(panel.title, size=10, **PLAIN)
    if panel.aspect:
        ax.set_box_aspect(panel.aspect)


def add_legend(owner: Any, entries: dict[str, Any], **placing: Any) -> Any:
    # Matplotlib would read the labels as mathematics, and drop those that begin with "_".
    legend = owner.legend(entries.values(), ["?"] * len(entries), fontsize=9, **placing)
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.update({"text": label, **PLAIN})
    for sample in legend.get_lines():
        sample.set_markersize(max(sample.get_markersize(), 3.5))
    return legend


def places_of(description: Any) -> list[list[Any]]:
    places: list[list[Any]] = []
    for panel in description.panels:
        if not (panel.attached and places):
            places.append([])
        places[-1].append(panel)
    return places


def draw_figure(figure: Figure, description: Any) -> Any:
    """Fills an empty figure, and returns its first axes."""
    figure.set_size_inches(description.size)
    figure.set_layout_engine("constrained", w_pad=0.07, h_pad=0.06)
    places, columns = places_of(description), description.columns
    outer = figure.add_gridspec(-(-len(places) // columns), columns)
    legend: dict[str, Any] = {}
    for index, place in enumerate(places):
        stack = outer[index].subgridspec(
            len(place), 1, height_ratios=[p.weight for p in place], hspace=0
        )
        axes: list[Any] = []
        for row, panel in enumerate(place):
            kind = {"projection": "3d"} if panel.z else {"sharex": axes[0] if axes else None}
            axes.append(figure.add_subplot(stack[row], **kind))
            draw_panel(axes[-1], panel, legend)
        for ax in axes[:-1]:
            ax.tick_params(which="both", labelbottom=False)
            ax.xaxis.get_offset_text().set_visible(False)
            ax.xaxis.label.set_visible(False)
        figure.align_ylabels(axes)
    if description.title:
        figure.suptitle(description.title, size=11, **PLAIN)
    if legend:
        add_footer(figure, legend, description.note)
    elif description.note:
        figure.supxlabel(description.note, size=9, color="#404040", **PLAIN)
    return figure.axes[0]


def add_footer(figure: Figure, entries: dict[str, Any], note: str) -> None:
    """The note and the legend go beneath the panels, in as few rows as fit."""
    for rows in range(1, len(entries) + 1):
        legend = add_legend(
            figure,
            entries,
            loc="outside lower center",
            ncols=-(-len(entries) // rows),
            frameon=False,
            columnspacing=1.4,
        )
        if legend.get_window_extent().width <= figure.bbox.width or rows == len(entries):
            break
        legend.remove()
    if note:
        legend.set_title(note, prop={"size": 9})
        legend.get_title().update({"color": "#404040", **PLAIN})


def draw_into(given: Any, description: Any) -> Any:
    """Draws on the caller's axes: one for each panel, or one for each without those beneath it."""
    axes: Sequence[Any] = list(np.ravel(given))
    panels = description.panels
    if len(axes) != len(panels):
        panels = [place[0] for place in places_of(description)]
    if len(axes) != len(panels):
        counts = " or ".join(map(str, sorted({len(panels), len(description.panels)})))
        raise InputError(f"this picture needs {counts} axes, not {len(axes)}")
    legend: dict[str, Any] = {}
    for ax, panel in zip(axes, panels, strict=True):
        if bool(panel.z) != (ax.name == "3d"):
            raise InputError('a surface, and nothing else, needs axes with projection="3d"')
        draw_panel(ax, panel, legend)
    if description.title:
        axes[0].set_title(description.title, size=11, **PLAIN)
    if legend or description.note:
        add_legend(
            axes[0], legend, title=description.note or None, title_fontsize=8
        ).get_title().update(PLAIN)
    return axes[0]
