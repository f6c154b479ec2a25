"""A batch's arguments, sorted into what all fits share and what each has of its own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._arguments import NOISE, covariance_matrix
from talweg._batch_card import in_place, is_on_card, on_host
from talweg._core import InputError
from talweg._data import doubles, in_seconds, is_dated, is_lazy, range_along
from talweg._model import Function, curve, is_named, parameters_of
from talweg._untraced import warn_of_slowness

#: An array's kind, and its name where there can be several of that kind.
Key = tuple[str, str]
Shape = tuple[int, ...]

RESPONSE: Key = ("response", "")
FOR_EACH_FIT = ("start", "fix", "skip")
#: A callback takes about a millisecond for each fit, which from here on is worth a warning.
MANY_FITS = 1000
#: The arrays that fits on a GPU read where they lie on the card.
READ_ON_CARD = ("response", "sigma", "weights", "trials", "start")


def as_array(numbers: Any, may_stay_on_card: bool = False) -> Any:
    numbers = numbers.data if hasattr(numbers, "coords") else numbers
    if is_lazy(numbers) or (
        may_stay_on_card and is_on_card(numbers) and hasattr(numbers, "reshape")
    ):
        return numbers
    array = numbers if is_dated(numbers) else on_host(numbers)
    return in_seconds("", array).values.reshape(array.shape) if is_dated(array) else array


def wants_gpu(options: Mapping[str, Any]) -> bool:
    return str(options.get("device")).lower() == "cuda"


def axis_of(labels: Any) -> Any:
    """A DataFrame's columns as x, if they are numbers or times. A file's header gives text."""
    try:
        return labels if is_dated(labels) else np.asarray(labels, float)
    except (TypeError, ValueError):
        return None


def fits_into(shape: Shape, whole: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(length in (1, other) for length, other in pairs)


def stretched(array: Any, shape: Shape) -> Any:
    if array.shape == shape:
        return array
    array = as_array(array)
    return np.broadcast_to(doubles(array) if np.ma.isMA(array) else array, shape)


def flat(array: Any, what: str) -> Any:
    """Contiguous, and in its own type if the library reads that."""
    if array.dtype == bool:
        array = np.ma.filled(array, True).view(np.uint8)
    if array.dtype in (np.float32, np.int16, np.uint16, np.uint8) and not np.ma.is_masked(array):
        return np.require(array, None, ["C", "A", "E"]).reshape(-1)
    return doubles(array, what).reshape(-1)


def predictors_of(x: Any, whole: Shape) -> dict[str, Any]:
    if is_named(x) and getattr(x, "ndim", None) != 1:  # A Series has keys too.
        return {name: as_array(x[name]) for name in x.keys()}  # noqa: SIM118 - a DataFrame too.
    several = isinstance(x, tuple) and np.ndim(x[0]) > 0
    if not several:
        x = as_array(x)
        several = x.ndim > 1 and not fits_into(x.shape, whole)
    return {f"x{k + 1}": as_array(each) for k, each in enumerate(x)} if several else {"x": x}


class Outcome(NamedTuple):
    """The library's result, its curve, and the flat maps that are on a card instead."""

    native: Any
    curve: Any
    on_card: dict[Key, Any]

    def maps(self) -> dict[Key, Any]:
        return {**self.native.maps(), **self.on_card}


@dataclass
class Job:
    """It holds only what the fits share, so it is small enough to send to each worker."""

    model: str | Function
    curve_shape: Shape
    options: dict[str, Any]
    #: The start and the rest as they were given, which say what a function's parameters are.
    mentions: dict[str, Any]
    predictors: list[str] = field(default_factory=list)
    shared: dict[Key, Any] = field(default_factory=dict)

    @property
    def points(self) -> int:
        return math.prod(self.curve_shape)

    def run(self, own: Mapping[Key, Any], **options: Any) -> Outcome:
        """Each array has the fits' axes and then one more."""
        shape = tuple(own[RESPONSE].shape[:-1]) or (1,)
        on_card = {
            key: view
            for key, array in own.items()
            if wants_gpu(self.options) and key[0] in READ_ON_CARD
            if (view := in_place(array, own[RESPONSE]))
        }
        arrays = self.shared | {key: on_host(own[key]) for key in own if key not in on_card}
        if np.ma.is_masked(response := arrays.get(RESPONSE, 0)):
            arrays["mask", ""] = response.mask | (arrays.get(("mask", ""), 0) != 0)
            arrays[RESPONSE] = response.data
        arrays = {key: flat(array, key[1] or f"the {key[0]}") for key, array in arrays.items()}
        prepared = self.curve(arrays)
        if prepared.evaluation == "callback" and math.prod(shape) >= MANY_FITS:
            warn_of_slowness(prepared.reason, "the curves are fitted one at a time")
        views = {key: _core.flat_array(array) for key, array in arrays.items()} | on_card
        native, kept = _core.fit_batch(prepared, shape, self.points, views, self.options | options)
        return Outcome(native, prepared, kept)

    def dry_run(self, keys: Any) -> Outcome:
        """Checks the options on fits that are all masked, and so finds the parameters' names."""
        row = np.arange(1.0, self.points + 1)
        own = {
            key: np.ones((2, 1)) if key[0] in FOR_EACH_FIT else np.stack([row, row]) for key in keys
        }
        return self.run(
            {**own, ("skip", ""): np.ones((2, 1))}, device=None, float32=None, progress=None
        )

    def curve(self, arrays: Mapping[Key, Any]) -> Any:
        """A function is traced on one fit's predictors, so the trace must hold for the others."""
        first = self.curve_of_fit(arrays, 0)
        if isinstance(self.model, str) or all(
            ("column", n) in self.shared for n in self.predictors
        ):
            return first
        if first.holds_for_any_predictors():
            return first
        if len(self.predictors) > 1 or len(self.curve_shape) > 1:
            raise InputError("with several predictors that differ between fits, give a formula")
        first.use_callback(first.reason or "it computes with x alone, which differs between fits")
        return first

    def curve_of_fit(self, arrays: Mapping[Key, Any], fit: int) -> Any:
        columns = {}
        for name in self.predictors:
            rows = arrays["column", name].reshape(-1, self.points)
            columns[name] = doubles(
                rows[min(fit, len(rows) - 1)] if len(rows) else np.ones(self.points)
            )
        if isinstance(self.model, str):
            return curve(self.model, columns, self.points, self.mentions)
        x = np.stack(list(columns.values())).reshape(-1, *self.curve_shape)
        return curve(self.model, x[0] if len(x) == 1 else x, self.points, self.mentions)


class JobBuilder:
    """Builds a Job, and the arrays that differ between its fits."""

    def __init__(self, job: Job, response: Any) -> None:
        self.job = job
        self.whole: Shape = tuple(response.shape)
        self.shape = self.whole[: -len(job.curve_shape)]
        self.own: dict[Key, Any] = {RESPONSE: response.reshape(*self.shape, job.points)}

    def add_points(self, key: Key, numbers: Any) -> None:
        array, axes = as_array(numbers, key[0] in READ_ON_CARD), len(self.job.curve_shape)
        if not fits_into(array.shape, self.whole):
            raise InputError(
                f"{key[1] or key[0]} has the shape {array.shape}, which does not fit the data's "
                f"{self.whole}; the last axis is the curve, unless `axis` names another"
            )
        if math.prod(array.shape[:-axes]) != 1:
            self.own[key] = stretched(array, self.whole).reshape(*self.shape, self.job.points)
            return
        array = on_host(array).reshape(array.shape[-axes:])
        # It is a copy, since a lazy result uses it later.
        self.job.shared[key] = stretched(array, self.job.curve_shape).flatten()

    def add_fits(self, key: Key, array: Any) -> None:
        if not fits_into(array.shape, self.shape):
            raise InputError(
                f"the {key[0]} of {key[1]!r} has the shape {array.shape}, "
                f"but the fits have {self.shape}"
            )
        self.own[key] = stretched(array, self.shape)[..., None]

    def add_mask(self, numbers: Any) -> None:
        mask, curve_shape = as_array(numbers), self.job.curve_shape
        for_fits = (*self.shape, *(1 for _ in curve_shape))
        if mask.shape == self.shape == curve_shape:
            raise InputError(
                f"the mask could be for fits or for points; give it the shape {for_fits} for fits, "
                f"or {(1, *curve_shape)} for points"
            )
        if mask.shape in (self.shape, for_fits):
            self.add_fits(("skip", ""), mask.reshape(self.shape))
        else:
            self.add_points(("mask", ""), mask)

    def add_values(self, kind: str, values: Mapping[str, Any]) -> None:
        self.job.options[kind] = {}
        for name in values.keys():  # noqa: SIM118 - a pandas Series iterates over values.
            array = as_array(values[name], kind in READ_ON_CARD)
            if array.ndim == 0:
                self.job.options[kind][name] = float(array)
            else:
                self.add_fits((kind, name), array)

    def add_start(self, start: Any) -> None:
        """In order, it is a sequence of numbers and maps, or an array with parameters last."""
        job = self.job
        if not is_named(start):
            in_order = isinstance(start, list | tuple) and all(
                np.shape(each) in ((), self.shape) for each in start
            )
            if not in_order:
                array = as_array(start, may_stay_on_card=True)
                start = [array[..., k] for k in range(array.shape[-1])] if array.ndim else [array]
            values = list(start)
            job.mentions["start"] = [0.0] * len(values)
            if isinstance(job.model, str):
                maps = job.dry_run(self.own).maps()
                names = [name for kind, name in maps if kind == "values"]
            else:
                names = parameters_of(job.model, job.mentions)[1]
            if len(values) != len(names):
                raise InputError(
                    f"the start has {len(values)} values, but the parameters are {names}"
                )
            held = {*job.mentions["fix"], *job.mentions["tie"]}
            start = {
                name: value for name, value in zip(names, values, strict=True) if name not in held
            }
        self.add_values("start", start)


def make_job(
    model: str | Function, x: Any, data: Any, axes: int | None, options: dict[str, Any]
) -> tuple[Job, dict[Key, Any]]:
    """`axes` is how many of the data's last axes make up a curve."""
    response = as_array(data, may_stay_on_card=True)
    if axes is not None and axes < 1:
        raise InputError(f"curve_axes counts the last axes, so it must be at least 1, not {axes}")
    if x is None and hasattr(data, "iloc") and data.ndim == 2:
        x = axis_of(data.columns)
    if response.ndim < (axes or 1) or response.shape[-1] == 0:
        raise InputError(f"the data have the shape {response.shape}, which holds no curves")
    predictors = predictors_of(np.arange(response.shape[-1]) if x is None else x, response.shape)
    if axes is None:
        grids = [each.ndim == 2 for each in predictors.values()]
        axes = 2 if len(grids) > 1 and all(grids) and response.ndim > 2 else 1
    given = {name: value for name, value in options.items() if value is not None}
    if "range" in given:
        given["range"] = range_along(next(iter(predictors.values()), None), given["range"])
    mentions = {
        kind: dict.fromkeys(given[kind].keys() if is_named(given.get(kind)) else ())
        for kind in ("start", "bounds", "fix", "tie")
    }
    start, mask = given.pop("start", None), given.pop("mask", None)
    builder = JobBuilder(
        Job(model, tuple(response.shape[-axes:]), given, mentions, list(predictors)), response
    )
    for name, values in predictors.items():
        builder.add_points(("column", name), values)
    if "covariance" in given:
        given["covariance"] = covariance_matrix(given["covariance"])
    for kind in NOISE:
        if not isinstance(given.get(kind, ""), str):
            builder.add_points((kind, ""), given.pop(kind))
    if mask is not None:
        builder.add_mask(mask)
    if is_named(given.get("fix")):
        builder.add_values("fix", given["fix"])
    if start is not None:
        builder.add_start(start)
    return builder.job, builder.own
