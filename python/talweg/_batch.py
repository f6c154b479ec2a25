"""Fitting one model to many curves."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import talweg._core as _core
from talweg._arguments import NOISE
from talweg._batch_card import is_on_card
from talweg._batch_job import RESPONSE, as_array, fits_into, make_job
from talweg._batch_result import BatchResult, Labels, kind_of, unlabelled
from talweg._core import InputError
from talweg._data import array_in, is_lazy, is_path
from talweg._docstrings import with_keywords
from talweg._labels import any_labels, is_labelled, is_xarray, paired, unstacked
from talweg._model import Function, is_named
from talweg._untraced import accepts_require

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from talweg._keywords import BatchKeywords


def curve_dimensions(x: Any, data: Any, count: int | None) -> tuple[Any, list[Any]]:
    """For a DataArray: x as arrays, and the dimensions that make up a curve."""
    named = [x] if isinstance(x, str) else x if isinstance(x, list | tuple) else []
    dims = list(named) if named and all(isinstance(each, str) for each in named) else []
    if unknown := set(dims) - set(data.dims):
        raise InputError(f"the data have no dimension {unknown.pop()!r}; they have {data.dims}")
    if count is not None and (count != len(dims) if dims else not 0 < count <= data.ndim):
        raise InputError(
            f"curve_axes is {count}, but the dimensions are {tuple(dims or data.dims)}"
        )
    if dims or x is None:
        dims = dims or list(data.dims[-(count or 1) :])
        return data[dims[0]] if len(dims) == 1 else {dim: data[dim] for dim in dims}, dims
    several = isinstance(x, Mapping) or (isinstance(x, tuple) and np.ndim(x[0]) > 0)
    predictors = list(x.values() if isinstance(x, Mapping) else x if several else [x])
    if count is None:
        count = 2 if holds_grids(x) and data.ndim > 2 else 1
    # The last dimensions along which some predictor varies. A plain one runs along the last of all.
    used = {
        dim
        for each in predictors
        for dim in (each.dims if is_xarray(each) else data.dims[-count:] * bool(np.ndim(each)))
    }
    chosen = sorted(data.dims, key=used.__contains__)[-count:]
    return x, [dim for dim in data.dims if dim in chosen]


def turned(value: Any, order: Sequence[int], shape: Sequence[int]) -> Any:
    """A plain array in the layout that the data were given in, transposed as they are."""
    if isinstance(value, dict):
        return {name: turned(each, order, shape) for name, each in value.items()}
    value = as_array(value, may_stay_on_card=True) if is_on_card(value) else value
    like_data = not is_labelled(value) and getattr(value, "ndim", 0) == len(shape)
    if not (like_data and fits_into(value.shape, (*shape,))):
        return value
    return getattr(value, "permute", value.transpose)(order)  # The first is PyTorch's name.


def lined_up(x: Any, y: Any, options: dict[str, Any], axes: int) -> tuple[Any, Any]:
    """Pairs labelled arrays with the points, or with the fits. The options change in place."""
    fits = y
    if is_xarray(y) and y.size:
        fits = y.isel(dict.fromkeys(y.dims[-axes:], 0), drop=True)
    elif hasattr(y, "iloc") and y.size:
        fits = y.iloc[:, 0] if y.ndim == 2 else None
    mask = options["mask"]
    if is_xarray(mask) and is_xarray(fits):
        masks_fits = set(mask.dims) <= set(fits.dims)
    else:
        masks_fits = (
            is_labelled(mask) and is_labelled(fits) and mask.shape == fits.shape != y.shape[-1:]
        )
    for_fits = {}
    for name in ("start", "fix"):
        value: Any = options.get(name)
        if is_xarray(value):
            value = unstacked(value, fits.dims if is_xarray(fits) else value.dims[:-1])
        for_fits[name] = dict(value.items()) if is_frame(value) else value
        if hasattr(for_fits[name], "iloc"):
            for_fits[name] = value.to_dict()  # Its labels are the parameters' names.
    for_points = {name: options.get(name) for name in NOISE}
    (for_fits if masks_fits else for_points)["mask"] = mask
    options.update(paired({"y": fits, **for_fits}))
    options.update(paired({"y": y, "x": x, **for_points}, curves=True))
    if masks_fits:
        options["mask"] = as_array(options["mask"])[(..., *[None] * axes)]
    return options.pop("x"), options.pop("y")


def holds_grids(x: Any) -> bool:
    """Whether it is several predictors that each cover an image."""
    parts = list(x.values()) if isinstance(x, Mapping) else x if isinstance(x, tuple) else []
    return len(parts) > 1 and all(np.ndim(each) == 2 for each in parts)


def is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 2


def with_axis_last(x: Any, y: Any, axis: int, options: dict[str, Any]) -> tuple[Any, Any]:
    """Moves the curves' axis to the end, in y and in the arrays like it. The options change."""
    y = y if hasattr(y, "shape") and not is_on_card(y) else as_array(y, may_stay_on_card=True)
    order = list(range(y.ndim))
    if not -y.ndim <= axis < y.ndim:
        raise InputError(f"there is no axis {axis}: the data have {y.ndim}, counted from 0")
    order.append(order.pop(axis))
    if order == sorted(order):
        return x, y
    for name in {*NOISE, "mask"} & set(options):
        options[name] = turned(options[name], order, y.shape)
    x = turned(x, order, y.shape)
    if is_xarray(y):
        return x, y.transpose(*(y.dims[k] for k in order))
    return x, y.T if is_frame(y) else turned(y, order, y.shape)


@accepts_require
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
    `y` may be the path of an `.npy` array or of a TIFF stack, whose pages are the curve.
    If `x` is None it counts from 0, or is the numbers or times that label a DataFrame's columns.

    start, fix: as for `fit`, and any value may be an array with a number for each fit.
    mask: True leaves out a point or, in the shape of the fits, a whole fit.

    The arrays of pandas and xarray are paired by their labels. With a DataArray, `x` may name the
    curve's dimension, and the results are labelled. With Dask they are lazy, and the result's
    `compute()` finds them all in one pass. On the device "cuda", curves and starts that lie on the
    card are read there, and the results are arrays of their kind.

    A curve that cannot be fitted gets its own status. The keywords are those of `fit`, and:
    """
    options: dict[str, Any] = {**keywords, "start": start, "mask": mask}
    if options.get("max_evaluations") is not None or options.get("max_seconds") is not None:
        raise InputError("a batch takes no budget; limit each fit with max_iter")
    label = unlabelled
    x = dict(x.items()) if is_frame(x) else x
    axis = options.pop("axis", None)
    if axis is not None and curve_axes not in (None, 1):
        raise InputError("axis is for curves; an image lies in the last two axes")
    if is_path(y):
        y, own_axis = array_in(y)
        is_image = curve_axes == 2 or (curve_axes is None and holds_grids(x))
        axis = own_axis if axis is None and not is_image else axis
        if axis is None and not is_image:
            raise InputError(f"the data have the shape {y.shape}; give the curves' axis as axis")
    if axis is not None:
        (x, y), curve_axes = with_axis_last(x, y, axis, options), 1
    if is_xarray(y):
        x, dims = curve_dimensions(x, y, curve_axes)
        given, y, curve_axes = y, y.transpose(..., *dims), len(dims)
        order, outer = given.get_axis_num(y.dims), y.dims[:-curve_axes]
        x = turned(x, order, given.shape)
        for name in {*NOISE, "mask"} & set(options):
            options[name] = turned(options[name], order, given.shape)
        coords = {name: c.variable for name, c in y.coords.items() if set(c.dims) <= set(outer)}
        label = partial(sys.modules["xarray"].DataArray, dims=outer, coords=coords)
    elif is_named(y) and not hasattr(y, "__array__"):
        raise TypeError(f"y must be an array of curves, not {type(y).__name__}")
    if any_labels((x, y, *options.values())):
        x, y = lined_up(x, y, options, curve_axes or 1)
    job, own = make_job(model, x, y, curve_axes, options)
    curves = own[RESPONSE]
    kind = kind_of(getattr(curves, "_meta", curves), options)
    if any(map(is_lazy, own.values())):
        from talweg._dask import LazyBatchResult

        return LazyBatchResult.of(job, own, Labels(label, kind))
    return BatchResult(job.run(own), tuple(curves.shape[:-1]), Labels(label, kind))
