"""Fits over Dask arrays. Each chunk is an ordinary task, and Dask does the scheduling."""

# Dask has few annotations.
# mypy: disable-error-code="no-untyped-call, attr-defined"

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from talweg._arguments import prepare
from talweg._batch_card import is_on_card, on_host
from talweg._batch_job import RESPONSE, Job, Key, Outcome, as_array, fits_into, predictors_of
from talweg._batch_result import BatchResult, Labels, Maps, kind_of, status_words
from talweg._core import InputError
from talweg._data import doubles
from talweg._fit_result import FitResult
from talweg._model import Function, parameters_of


def chunk_kind(chunk: Any, job: Job) -> Callable[[Any], Any]:
    """Dask joins only arrays that take NumPy's functions, which those of JAX do not."""
    kind = kind_of(chunk, job.options)
    return kind if hasattr(chunk, "__array_function__") else on_host


def fit_chunk(job: Job, keys: list[Key], *chunks: Any) -> Any:
    """Every map of one chunk's fits, along a last axis. Dask has a thread for each core already."""
    outcome = job.run(dict(zip(keys, chunks, strict=True)), threads=job.options.get("threads", 1))
    kind = chunk_kind(chunks[0], job)
    maps = [kind(each).astype(float, copy=False) for each in outcome.maps().values()]
    return np.stack(maps, axis=-1).reshape(*chunks[0].shape[:-1], len(maps))


class LazyBatchResult(Maps):
    """The outcome of `fit_batch` on a Dask array. Its maps are Dask arrays.

    Computing any of them runs every fit, so use `compute`, `persist` or one `dask.compute`.
    """

    def __init__(self, packed: Any, dry_run: Outcome, labels: Labels) -> None:
        self._packed = packed
        self._dry_run = dry_run
        self._labels = labels
        kinds = enumerate(dry_run.maps().items())
        maps = {key: packed[..., k].astype(like.dtype) for k, (key, like) in kinds}
        super().__init__(maps, labels.label)

    @classmethod
    def of(cls, job: Job, own: dict[Key, Any], labels: Labels) -> LazyBatchResult:
        job.options.pop("progress", None)
        dry_run = job.dry_run(own)
        response = da.asarray(own[RESPONSE])
        if response.numblocks[-1] > 1:
            response = response.rechunk({**dict.fromkeys(range(response.ndim - 1), "auto"), -1: -1})
        outer = response.chunks[:-1]
        arrays = [da.asarray(each).rechunk((*outer, -1)) for each in own.values()]
        packed = da.map_blocks(
            partial(fit_chunk, job, list(own)),
            *arrays,
            chunks=(*outer, (len(dry_run.maps()),)),
            meta=chunk_kind(response._meta, job)(np.empty((0,) * response.ndim)),
            token="fit_batch",
        )
        return cls(packed, dry_run, labels)

    @property
    def status(self) -> Any:
        """Each fit's status as a word, as for a single fit, or "masked"."""
        codes, notes = self._maps["status", ""], self._maps["notes", ""]
        return self._label(da.map_blocks(status_words, codes, notes, meta=status_words([], [])))

    def compute(self, **options: Any) -> BatchResult:
        """Run the fits, and bring the results here. The options are those of `dask.compute`."""
        (packed,) = dask.compute(self._packed, **options)
        maps = {key: packed[..., k].reshape(-1) for k, key in enumerate(self._maps)}
        on_card = {key: each for key, each in maps.items() if key[1] and is_on_card(each)}
        others = {key: on_host(each) for key, each in maps.items() if key not in on_card}
        native = self._dry_run.native.with_maps(self.shape or (1,), others)
        return BatchResult(Outcome(native, self._dry_run.curve, on_card), self.shape, self._labels)

    def persist(self, **options: Any) -> LazyBatchResult:
        """Run the fits, and leave the results with the workers."""
        return LazyBatchResult(self._packed.persist(**options), self._dry_run, self._labels)

    def __repr__(self) -> str:
        return f"<fits of {list(self.values)} in the shape {self.shape}, not yet computed>"


#: The rows of the pilot fit, which gives the start.
SAMPLE_ROWS = 100_000
#: Small chunks are sampled together, since a sharp feature stands out only among many rows.
FEWEST_ROWS_SAMPLED = 16_384


@dataclass
class Rows:
    """What a worker needs to set up a fit to a chunk: a dict of columns, by kind and name."""

    model: str | Function
    options: dict[str, Any]
    #: Usable rows of the sample, for a chunk that has too few of its own to be set up.
    padding: dict[Key, Any] = field(default_factory=dict)

    def x_of(self, chunk: dict[Key, Any]) -> Any:
        columns = {name: values for (kind, name), values in chunk.items() if kind == "column"}
        if isinstance(self.model, str):
            return columns
        return np.stack(list(columns.values())) if len(columns) > 1 else columns.popitem()[1]

    def call(self, chunk: dict[Key, Any]) -> Any:
        errors = {
            kind: values for (kind, _), values in chunk.items() if kind in ("sigma", "weights")
        }
        return prepare(self.model, self.x_of(chunk), chunk[RESPONSE], {**self.options, **errors})

    def reduce(self, chunk: dict[Key, Any], how: str, *arguments: Any) -> Any:
        """The chunk's share of a pass, which is a "fold" or a "test"."""
        try:
            return getattr(self.call(chunk), how)(*arguments, 0)
        except InputError:
            padded = {k: np.concatenate([doubles(v), self.padding[k]]) for k, v in chunk.items()}
            return getattr(self.call(padded), how)(*arguments, len(self.padding[RESPONSE]))

    def sample(self, chunks: list[dict[Key, Any]], share: float, seed: int) -> dict[Key, Any]:
        """Rows at random, and those at the sharp features that they could miss."""
        chunk = joined([{key: doubles(values) for key, values in c.items()} for c in chunks])
        rows = len(chunk[RESPONSE])
        chosen = np.random.default_rng(seed).choice(rows, math.ceil(share * rows), replace=False)
        if share < 1:
            with suppress(InputError):  # It may have no usable rows.
                chosen = np.append(chosen, np.array(self.call(chunk).key_rows(), int))
        chosen = np.unique(chosen)
        return {key: values[chosen] for key, values in chunk.items()}


def joined(parts: Sequence[dict[Key, Any]]) -> dict[Key, Any]:
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def chunks_of(x: Any, y: Any, options: dict[str, Any]) -> list[Any]:
    """Takes the arrays out of the options. Each chunk is a delayed dict of columns."""
    response = da.asarray(as_array(y))
    if np.isnan(response.size):
        raise InputError(
            "the sizes of y's chunks are unknown; call its compute_chunk_sizes() first"
        )
    columns = {("column", name): each for name, each in predictors_of(x, response.shape).items()}
    for kind in ("sigma", "weights"):
        if not isinstance(options.get(kind), str | None):
            columns[kind, ""] = as_array(options.pop(kind))
    flat = response.reshape(-1)
    pieces = {RESPONSE: flat.to_delayed()}
    for (kind, name), each in columns.items():
        if not fits_into(each.shape, response.shape):
            raise InputError(
                f"{name or kind} has the shape {each.shape}, but y has {response.shape}"
            )
        whole = da.broadcast_to(each, response.shape, response.chunks if each.ndim == 0 else None)
        pieces[kind, name] = whole.reshape(-1).rechunk(flat.chunks).to_delayed()
    return [
        dask.delayed({key: each[k] for key, each in pieces.items()})
        for k in range(flat.npartitions)
    ]


def require_row_by_row(function: Function, x: Any, values: Any) -> None:
    half = x.shape[-1] // 2
    whole, part = (np.broadcast_to(function(v, *values), v.shape[-1]) for v in (x, x[..., half:]))
    if not np.allclose(whole[half:], part, rtol=1e-10, atol=0, equal_nan=True):
        raise InputError("a function that is fitted over chunks must treat each row on its own")


def fit_chunks(model: str | Function, x: Any, y: Any, given: dict[str, Any]) -> FitResult:
    """Fits a sample here, and then folds every chunk at each step, adding up their factors."""
    options = {"threads": 1, **given}
    chunks = chunks_of(x, y, options)
    size = max(math.prod(y.shape), 1)
    share = min(1.0, SAMPLE_ROWS / size)
    step = math.ceil(FEWEST_ROWS_SAMPLED * len(chunks) / size)
    rows = Rows(model, options)
    draw = dask.delayed(rows.sample)
    sample = joined(
        dask.compute(*(draw(chunks[k : k + step], share, k) for k in range(0, len(chunks), step)))
    )
    call = rows.call(sample)
    pilot = call.run()
    function = None if isinstance(model, str) else parameters_of(model, options)[0]
    if function is not None:
        require_row_by_row(function, rows.x_of(sample), pilot.x)
    usable = call.usable_rows(len(pilot.x) + 1)
    rows.padding = {key: values[usable] for key, values in sample.items()}

    def each_chunk(how: str, *arguments: Any) -> Any:
        return dask.compute(*(dask.delayed(rows.reduce)(c, how, *arguments) for c in chunks))

    passes = partial(each_chunk, "fold"), partial(each_chunk, "test")
    return FitResult(call.fit_chunks(pilot, *passes), call, function)
