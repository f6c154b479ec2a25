"""Pictures, as PNG files of 1,280 by 960 pixels: a fit with its residuals, and a contour map."""

from typing import Any

import fits
import numpy as np
from contenders import Call
from numpy.random import Generator
from workload import Workload, verified

import talweg

TERMINAL = "set terminal pngcairo size 1280,960 fontscale 2; set output 'peer.png';"


def pyplot() -> Any:
    import matplotlib.pyplot

    matplotlib.use("Agg")
    return matplotlib.pyplot


def save(axes: Any) -> None:
    axes.figure.savefig("picture.png", dpi=200)
    pyplot().close(axes.figure)


class FitPicture(fits.Fit):
    """The fit is timed too. The peers draw no confidence band, and no single terms."""

    def __init__(self, random: Generator, rows: int) -> None:
        fit = fits.drawn(random, rows)
        super().__init__(fit.curve, fit.data, fit.start)
        pyplot()

    def talweg(self) -> Call:
        fit = super().talweg()

        def run(tolerance: float) -> Any:
            result = fit.run(tolerance)
            save(result.plot())
            return result

        return Call("Talweg", run, verified)

    def peers(self) -> list[Call]:
        peer, (x, y) = fits.Peer(self), self.data.values()

        def run(tolerance: float) -> float:
            p, objective = peer.minpack(tolerance, peer.residuals, self.start, (), peer.jacobian)
            _, (above, below) = pyplot().subplots(2, sharex=True, height_ratios=[3, 1])
            smooth = np.linspace(x[0], x[-1], 500)
            above.plot(x, y, ".", label="data")
            above.plot(smooth, peer.function(smooth, *p), label="fit")
            above.legend(loc="upper right")
            below.plot(x, -peer.residuals(p), ".")
            save(above)
            return objective

        return [Call("leastsq, Matplotlib", run)]

    def plot(self, source: str) -> str:
        return (
            f"{TERMINAL} f(x) = {self.curve.formula.replace('^', '**')}; set samples 500;"
            f"set multiplot layout 2,1; plot {source} using 1:2, f(x);"
            f"plot {source} using 1:($2 - f($1)); unset multiplot"
        )

    def native(self) -> dict[str, Any]:
        picture = {"kind": "picture", "picture": "picture.png", "plot": self.plot("$data")}
        return super().native() | picture

    def command(self) -> list[str]:
        return [*super().command(), "--plot=picture.png"]

    def gnuplot(self, tolerance: float) -> str | None:
        fitting = super().gnuplot(tolerance)
        return fitting and fitting + ";" + self.plot("'data.csv' skip 1")


class Contours(Workload):
    """Rosenbrock's function on a square grid. There is no objective to compare."""

    def __init__(self, random: Generator, side: int) -> None:
        self.a, self.side, self.data = round(random.uniform(50, 150), 1), side, {}
        self.formula = f"(1 - x)**2 + {self.a}*(y - x**2)**2"
        self.about = f"{side:,} by {side:,} points"
        pyplot()

    def talweg(self) -> Call:
        options = {"view": {"x": (-2, 2), "y": (-2, 2)}, "resolution": self.side}
        return Call(
            "Talweg", lambda _: save(talweg.landscape(self.formula, **options).plot()), lambda _: 0
        )

    def peers(self) -> list[Call]:
        def run(_: float) -> float:
            x = np.linspace(-2, 2, self.side)
            height = np.log10((1 - x) ** 2 + self.a * (x[:, None] - x**2) ** 2 + 1e-3)
            figure, axes = pyplot().subplots()
            figure.colorbar(axes.contourf(x, x, height, 15))
            axes.contour(x, x, height, 15, colors="white", linewidths=0.5)
            save(axes)
            return 0

        return [Call("Matplotlib", run)]

    def command(self) -> list[str]:
        view = ["--view=x=-2:2", "--view=y=-2:2", f"--resolution={self.side}"]
        return ["landscape", self.formula, *view, "--plot=picture.png"]

    def reported(self, output: str) -> float:
        return 0

    def gnuplot(self, tolerance: float) -> str | None:
        if self.side > 200:
            return None
        return (
            f"{TERMINAL} set samples {self.side}; set isosamples {self.side}; set view map;"
            f"height(x, y) = log10({self.formula} + 1e-3);"
            "set contour; set cntrparam levels 15; unset key;"
            "set xrange [-2:2]; set yrange [-2:2]; set urange [-2:2]; set vrange [-2:2];"
            "splot '++' using 1:2:(height($1, $2)) with image nocontours,"
            "height(x, y) with lines nosurface;"
            "print 0"
        )
