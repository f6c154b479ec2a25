"""Fitting one model to many curves."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

import talweg._core as _core
from talweg._batch_job import RESPONSE, Key, is_lazy, make_job
from talweg._core import InputError
from talweg._model import Function, is_named
from talweg._result import Caveat, Field, Report


def status_words(codes: Any, notes: Any) -> Any:
    words = np.array([*_core.status_names(), "masked"])
    return words[np.where(notes == _core.masked_note, -1, codes).astype(int)]


def unlabelled(array: Any) -> Any:
    return array


class Maps:
    """Arrays in the shape of the fits. They are labelled if the data were."""

    def __init__(self, maps: dict[Key, Any], label: Callable[[Any], Any]) -> None:
        self._maps = maps
        self._label = label
        #: For each parameter, its values, and their standard errors.
        self.values: dict[str, Any] = self._by_name("values")
        self.stderr: dict[str, Any] = self._by_name("stderr")
        #: Each fit's objective, how many points it used, and how many steps it took.
        self.objective = label(maps["objective", ""])
        self.points = label(maps["points", ""])
        self.iterations = label(maps["iterations", ""])
        self.shape: tuple[int, ...] = self.objective.shape

    def _by_name(self, wanted: str) -> dict[str, Any]:
        return {
            name: self._label(each) for (kind, name), each in self._maps.items() if kind == wanted
        }

    @property
    def converged(self) -> Any:
        """Where a fit found a verified minimum."""
        return self._label(self._maps["status", ""] == _core.status_names().index("converged"))

    def warns(self, code: str) -> Any:
        """Where a fit has this warning: "at_bound", "undetermined", "bad_data", ..."""
        bits = {_core.note_names(1 << k): 1 << k for k in range(8) if _core.note_names(1 << k)}
        if code not in bits:
            raise InputError(f"a fit in a batch has no warning {code!r}; it can have {list(bits)}")
        return self._label(self._maps["notes", ""] & bits[code] != 0)


class BatchResult(Maps, Report):
    """The outcome of `fit_batch`."""

    model = Field[str]("The formula. For a function, the one that tracing found.")
    fitted_singly = Field[int](
        "How many fits left the SIMD lanes, or the GPU, for the full solver."
    )
    warnings = Field("A Caveat for each kind of warning.", lambda rows: [Caveat(*r) for r in rows])

    def __init__(
        self, native: Any, prepared: Any, shape: tuple[int, ...], label: Callable[[Any], Any]
    ) -> None:
        Report.__init__(self, native)
        Maps.__init__(
            self, {key: each.reshape(shape) for key, each in native.maps().items()}, label
        )
        self.evaluation, self.reason = prepared.evaluation, prepared.reason

    @cached_property
    def status(self) -> Any:
        """Each fit's status as a word, as for a single fit, or "masked"."""
        return self._label(status_words(self._maps["status", ""], self._maps["notes", ""]))

    @property
    def json(self) -> str:  # type: ignore[override]
        """The JSON that the command prints. It is large, so a pickle does not keep it."""
        text: str = self._native.json
        return text

    def __getstate__(self) -> dict[str, Any]:
        fields = {
            name: getattr(self, name) for name in ("text", "model", "fitted_singly", "warnings")
        }
        return {name: value for name, value in (vars(self) | fields).items() if name != "_native"}


def without_labels(x: Any, data: Any, options: dict[str, Any]) -> tuple[Any, Any, int, Any]:
    """From xarray: x, the data with the curve's dimensions last, their number, and how to label a
    map. Labelled arrays among the options are lined up with the data.
    """
    import xarray

    named = [x] if isinstance(x, str) else x if isinstance(x, list | tuple) else []
    dims = list(named) if named and all(isinstance(each, str) for each in named) else []
    if unknown := set(dims) - set(data.dims):
        raise InputError(f"the data have no dimension {unknown.pop()!r}; they have {data.dims}")
    if dims or x is None:
        dims = dims or [data.dims[-1]]
        x = data[dims[0]] if len(dims) == 1 else {dim: data[dim] for dim in dims}
    dims = dims or list(
        x.dims if isinstance(x, xarray.DataArray) and x.ndim == 1 else data.dims[-1:]
    )
    data = data.transpose(..., *dims)
    outer = data.dims[: -len(dims)]

    def lined_up(value: Any, order: Sequence[Any]) -> Any:
        if isinstance(value, Mapping):
            return {name: lined_up(each, order) for name, each in value.items()}
        if not isinstance(value, xarray.DataArray):
            return value
        xarray.align(value, data, join="exact", copy=False)
        variable: Any = value.variable
        return variable.set_dims(order).data

    if isinstance(mask := options.get("mask"), xarray.DataArray) and set(mask.dims) <= set(outer):
        sizes = {dim: data.sizes[dim] if dim in outer else 1 for dim in data.dims}
        options["mask"] = np.broadcast_to(lined_up(mask, data.dims), tuple(sizes.values()))
    for name, value in options.items():
        options[name] = lined_up(value, outer if name in ("start", "fix") else data.dims)
    coords = {
        name: each.variable for name, each in data.coords.items() if set(each.dims) <= set(outer)
    }
    label = partial(xarray.DataArray, dims=outer, coords=coords)
    return lined_up(x, data.dims), data.data, len(dims), label


def fit_batch(
    model: str | Function,
    x: Any,
    y: Any,
    start: Any = None,
    *,
    sigma: Any = None,
    weights: Any = None,
    mask: Any = None,
    curve_axes: int | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    float32: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Any:
    """Fit a formula, or a function written with NumPy, to each curve of `y`.

    The last axis of `y` is the curve, and each array of the result has the shape of the others.
    `x`, `sigma` and `weights` broadcast against `y`. Several predictors are a dict by name, or a
    tuple; if they are 2-D grids, the last two axes are an image. `curve_axes` overrides that.
    If `x` is None it counts from 0, or is the numbers that label a DataFrame's columns.

    start, fix: as for `fit`, and any value may be an array with a number for each fit.
    mask: True leaves out a point or, in the shape of the fits, a whole fit.
    device, float32: "cuda" runs on the GPU, in double precision unless `float32`.
    progress: called now and then with the number of fits done, and their total.

    The other options are those of `fit`. A curve that cannot be fitted gets its own status.

    With an xarray DataArray, `x` may name the curve's dimension, and the results are labelled. With
    Dask they are lazy, and the result's `compute()` finds them all in one pass.
    """
    options |= {"start": start, "sigma": sigma, "weights": weights, "mask": mask}
    options |= {"device": device, "float32": float32, "progress": progress}
    label = unlabelled
    if hasattr(y, "dims") and hasattr(y, "coords"):
        x, y, curve_axes, label = without_labels(x, y, options)
    elif is_named(y) and not hasattr(y, "__array__"):
        raise TypeError(f"y must be an array of curves, not {type(y).__name__}")
    job, own = make_job(model, x, y, curve_axes, options)
    if any(map(is_lazy, own.values())):
        from talweg._dask import LazyBatchResult

        return LazyBatchResult.of(job, own, label)
    return BatchResult(*job.run(own), own[RESPONSE].shape[:-1], label)
