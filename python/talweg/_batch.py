"""Fitting one model to many curves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import talweg._core as _core
from talweg._batch_job import RESPONSE, make_job
from talweg._batch_result import BatchResult, unlabelled
from talweg._core import InputError
from talweg._data import is_lazy
from talweg._docstrings import with_keywords
from talweg._model import Function, is_named

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from talweg._keywords import BatchKeywords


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


@with_keywords(_core.batch_keywords())
def fit_batch(
    model: str | Function,
    x: Any,
    y: Any,
    start: Any = None,
    *,
    mask: Any = None,
    curve_axes: int | None = None,
    **keywords: Unpack[BatchKeywords],
) -> Any:
    """Fit a formula, or a function written with NumPy, to each curve of `y`.

    The last axis of `y` is the curve, and each array of the result has the shape of the others.
    `x`, `sigma` and `weights` broadcast against `y`. Several predictors are a dict by name, or a
    tuple; if they are 2-D grids, the last two axes are an image. `curve_axes` overrides that.
    If `x` is None it counts from 0, or is the numbers that label a DataFrame's columns.

    start, fix: as for `fit`, and any value may be an array with a number for each fit.
    mask: True leaves out a point or, in the shape of the fits, a whole fit.

    With an xarray DataArray, `x` may name the curve's dimension, and the results are labelled. With
    Dask they are lazy, and the result's `compute()` finds them all in one pass.

    A curve that cannot be fitted gets its own status. The keywords are those of `fit`, and:
    """
    options: dict[str, Any] = {**keywords, "start": start, "mask": mask}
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
