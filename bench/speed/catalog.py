"""Every row: its name, how its workload is drawn, and the interfaces that it suits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import arrays
import batches
import curves
import fits
import minima
import shapes
from dynamics import Dynamics
from noise import ErrorsInX, UnbinnedEvents
from pictures import Contours, FitPicture
from race import COMMAND, CPP, INTERFACES, PYTHON
from reading import Reading
from roots import Broyden, Kepler
from spectra import Peaks
from training import Training
from workload import Workload

LIBRARIES = (CPP, PYTHON)
LOSSES = ("squares", "poisson")


@dataclass
class Row:
    feature: str
    size: str
    # Called with a random generator, and then with `arguments`.
    draw: Callable[..., Workload]
    arguments: tuple[Any, ...] = ()
    interfaces: tuple[str, ...] = INTERFACES
    # 0 is all of them.
    cores: int = 1

    @property
    def name(self) -> str:
        return f"{self.feature}, {self.size}" if self.size else self.feature


def pair(
    feature: str,
    draw: Callable[..., Workload],
    sizes: Sequence[Any],
    *options: Any,
    interfaces: tuple[str, ...] = INTERFACES,
) -> Iterator[Row]:
    for name, size in zip(("small", "large"), sizes, strict=True):
        size = size if isinstance(size, tuple) else (size,)
        yield Row(feature, name, draw, (*size, *options), interfaces)


def standard() -> Iterator[Row]:
    """Fixed models and sizes. From Python, the peer is the call that most users make."""
    for name, draw in (("small", fits.small), ("spectrum", fits.spectrum), ("large", fits.large)):
        yield Row(f"{name} fit", "", draw, ("curve_fit",), LIBRARIES)
        if name != "large":
            yield Row(f"{name} fit", "least_squares", draw, ("least_squares",), (PYTHON,))
            yield Row(f"{name} fit", "untraceable", draw, ("opaque",), LIBRARIES)
    yield Row("small fit", "from its text", fits.small, ("text",), (CPP,))
    yield Row("small fit", "from a new text", fits.small, ("new text",), (CPP,))
    yield Row("small fit", "process", fits.small, (), (COMMAND,))
    yield Row("batch of spots", "20,000", batches.spots, (20_000, "curve_fit"), LIBRARIES)
    yield Row("batch of spectra", "4,000", batches.spectra, (4000, "curve_fit"), LIBRARIES)
    for size in (2, 1000, 100_000):
        name = f"banana {size:,}"
        yield Row(name, "", minima.banana, (size, "minimize"), LIBRARIES)
        yield Row(name, "traced each time", minima.banana, (size, "traced"), (CPP,))
        yield Row(name, "untraceable", minima.banana, (size, "opaque"), LIBRARIES)
    yield Row("logistic", "to the optimum", Training, (1_000_000, 50, "logistic"), LIBRARIES)
    yield Row("logistic", "one epoch", Training, (1_000_000, 50, "epoch"), (PYTHON,))
    yield Row("reading", "10,000,000 rows", Reading, (10_000_000, 6), (PYTHON,))


def drawn() -> Iterator[Row]:
    """Fits whose size, weights, bounds and loss all change with the seed."""
    for curve in curves.FAMILIES:
        yield Row(f"drawn {curve.name}", "", fits.any_size, (curve,), (CPP,))


def families() -> Iterator[Row]:
    """Each shape in each size, beside TinySolver; and the small ones beside `curve_fit`."""
    for size, numbers in shapes.SIZES.items():
        for shape in shapes.SHAPES:
            interfaces = LIBRARIES if size == "small" else (CPP,)
            yield Row(f"sum of {shape}", size, shapes.drawn, (shape, *numbers), interfaces)


def wide() -> Iterator[Row]:
    """Every feature, small and large, on a model that changes with the seed."""
    yield from wide_fits()
    yield from wide_minima()
    for kind, systems in (
        ("", {"predator and prey": 76, "SEIR": 60, "Duffing": 100, "gas oil": 30}),
        ("fresh ", {"chemostat": 50, "SIRS": 60, "toggle switch": 40, "three in a chain": 50}),
        ("fresh stiff ", {"quasi-steady radical": 40, "Oregonator, reduced": 60}),
        ("stiff ", {"Robertson": 40, "fast equilibrium": 40, "target-mediated": 40}),
    ):
        for name, rows in systems.items():
            yield Row(f"{kind}differential equations", name, Dynamics, (name, rows), (PYTHON,))
    yield from large_arrays()
    yield from pair("peaks", Peaks, ((3, 300), (20, 5000)), False)
    yield from pair("peaks of a given shape", Peaks, ((3, 300), (20, 5000)), True)
    yield from pair("batch of spots", batches.spots, (50, 3000))
    yield from pair("batch of spectra", batches.spectra, (20, 2000))
    yield from pair("batch with no start", batches.spectra, (20, 2000), "no start")
    tables = (500, 10), (100_000, 20)
    for feature in ("squares", "huber", "logistic", "poisson", "lasso"):
        yield from pair(f"training {feature}", Training, tables, feature)
    yield from pair("training one epoch", Training, tables, "epoch", interfaces=(PYTHON, COMMAND))
    sparse = (1000, 200), (100_000, 20_000)
    yield from pair("training sparse", Training, sparse, "sparse", interfaces=(PYTHON,))
    yield from pair("reading", Reading, ((1000, 6), (2_000_000, 17)))
    yield from pair("picture of a fit", FitPicture, (100, 100_000))
    yield from pair("picture of contours", Contours, (101, 501), interfaces=(PYTHON, COMMAND))


def wide_fits() -> Iterator[Row]:
    rows = 100, 100_000
    yield from pair("fit", fits.drawn, rows)
    yield from pair("fit from a formula", fits.drawn, rows, "text", interfaces=LIBRARIES)
    yield from pair("fit untraceable", fits.drawn, rows, "opaque", interfaces=LIBRARIES)
    for feature in ("weighted", "bounded", "tied", "constrained", *fits.ROBUST, "poisson"):
        yield from pair(f"fit {feature}", fits.drawn, rows, feature)
    for feature in ("huber" + fits.SCALED, "tukey" + fits.SCALED):
        yield from pair(f"fit {feature}", fits.drawn, rows, feature)
    yield from pair("fit with no start", fits.drawn, rows, "no start")
    for kind in ("profile", "bootstrap"):
        yield from pair(f"{kind} intervals", fits.drawn, (100, 2000), kind)
    for feature, draw in (("errors in x", ErrorsInX), ("unbinned events", UnbinnedEvents)):
        yield from pair(feature, draw, (100, 1_000_000), interfaces=(PYTHON, COMMAND))
    yield from pair("groups", batches.Groups, (4, 1000), False)
    yield from pair("shared fit", batches.Groups, (4, 1000), True)


def wide_minima() -> Iterator[Row]:
    yield from pair("minimize", minima.drawn, (3, 1000))
    yield from pair(
        "minimize traced each time", minima.drawn, (3, 1000), "traced", interfaces=(CPP,)
    )
    yield from pair("minimize untraceable", minima.drawn, (3, 1000), "opaque", interfaces=LIBRARIES)
    yield from pair(
        "minimize with no gradient", minima.drawn, (3, 30), "blind", interfaces=(PYTHON,)
    )
    largest = dict.fromkeys(("bounded", *minima.FIRST_ORDER, "cg", "lbfgs"), 1000)
    largest |= dict.fromkeys(("constrained", "bfgs", "newton", "lm"), 100)
    largest |= {"nelder-mead": 10, "global": 8, "de": 8}
    for feature, size in largest.items():
        yield from pair(f"minimize {feature}", minima.drawn, (3, size), feature)
    yield from pair("minimize grid", minima.drawn, (100, 1000), "grid")
    yield Row("root in a bracket", "small", Kepler, (True,))
    yield Row("root from a start", "small", Kepler, (False,))
    yield from pair("root of a system", Broyden, (3, 200))


def large_arrays() -> Iterator[Row]:
    yield Row("NumPy obstacle", "", arrays.Obstacle, (100,), (PYTHON,))
    yield Row("NumPy completion", "", arrays.Completion, (1000, 800), (PYTHON,))
    yield Row("NumPy network", "", arrays.Network, (4000, 128), (PYTHON,))


def gpu() -> Iterator[Row]:
    """From host memory, beside every core of the CPU."""
    yield Row("batch on a GPU", "", batches.spots, (2_000_000, "gpu"), (CPP,), cores=0)


def growth() -> Iterator[Row]:
    """Pairs, of which the second has ten times what the name says."""
    yield from pair("rows of a fit", fits.large, (("", 200_000), ("", 2_000_000)))
    yield from pair("rows of a robust fit", fits.drawn, (100_000, 1_000_000), "cauchy")
    yield from pair("rows with no start", fits.drawn, (100_000, 1_000_000), "no start")
    yield from pair("parameters of a fit", fits.spectrum, (("", 10, 10_000), ("", 100, 10_000)))
    yield from pair("rows of peaks", Peaks, ((5, 5000), (5, 50_000)), False)
    yield from pair("peaks and their rows", Peaks, ((10, 2000), (100, 20_000)), False)
    yield from pair("groups", batches.Groups, (1000, 10_000), False)
    yield from pair("groups of a shared fit", batches.Groups, (1000, 10_000), True)
    yield from pair("fits in a batch", batches.spots, (20_000, 200_000))
    yield from pair("variables", minima.banana, (50_000, 500_000), "traced", interfaces=LIBRARIES)
    yield from pair("unknowns of a system", Broyden, (50, 500))
    yield from pair("rows of training", Training, ((50_000, 20), (500_000, 20)), "logistic")
    yield from pair("features", Training, ((20_000, 30), (20_000, 300)), "logistic")
    yield from pair("rows to read", Reading, (500_000, 5_000_000), 6)


def costs() -> Iterator[Row]:
    """Pairs, of which the first is a plain batch and the second has what the name says."""
    yield from pair("Poisson spots", batches.counted_spots, [(20_000, 500, s) for s in LOSSES])
    yield from pair("faint Poisson spots", batches.counted_spots, [(20_000, 20, s) for s in LOSSES])
    yield from pair(
        "robust spots", batches.counted_spots, [(2000, 500, s) for s in ("squares", "cauchy")]
    )
    yield from pair("spots with no start", batches.spots, ((20_000, ""), (20_000, "no start")))
    yield from pair("spectra with no start", batches.spectra, ((4000, ""), (4000, "no start")))


def threads() -> Iterator[Row]:
    """Pairs, of which the second has two cores."""
    for name, draw, arguments in (
        ("large fit", fits.large, ()),
        ("batch of spots", batches.spots, (20_000,)),
        ("logistic", Training, (1_000_000, 50, "logistic")),
    ):
        for size, cores in (("one core", 1), ("two cores", 2)):
            yield Row(name, size, draw, arguments, LIBRARIES, cores)


SETS = {"standard": standard, "families": families, "drawn": drawn, "wide": wide, "gpu": gpu}
