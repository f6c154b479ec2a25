"""What `fit_batch` returns: a map of each quantity."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._batch_card import ArrayKind, is_on_card, on_host
from talweg._batch_job import Key, Outcome, wants_gpu
from talweg._core import InputError
from talweg._data import output_path
from talweg._result import Caveat, Report


def status_words(codes: Any, notes: Any) -> Any:
    words = np.array([*_core.status_names(), "masked"])
    return words[np.where(on_host(notes) == _core.masked_note, -1, on_host(codes)).astype(int)]


def unlabelled(array: Any) -> Any:
    return array


def kind_of(curves: Any, options: Mapping[str, Any]) -> Callable[[Any], Any]:
    """What makes a map an array like the curves."""
    return ArrayKind.of(curves) if wants_gpu(options) and is_on_card(curves) else unlabelled


@dataclass
class Labels:
    """Makes a map an array of the data's kind, and then labels it as they are."""

    label: Callable[[Any], Any]
    kind: Callable[[Any], Any]

    def __call__(self, array: Any) -> Any:
        return self.label(self.kind(array))


class Maps:
    """Arrays in the shape of the fits. They are labelled if the data were."""

    def __init__(self, maps: dict[Key, Any], label: Callable[[Any], Any]) -> None:
        self._maps = maps
        self._label = label
        #: For each parameter, its values, and their standard errors.
        self.values: dict[str, Any] = self._by_name("values")
        self.stderr: dict[str, Any] = self._by_name("stderr")
        self.shape: tuple[int, ...] = tuple(maps["status", ""].shape)

    @cached_property
    def objective(self) -> Any:
        """Each fit's objective."""
        return self._label(self._maps["objective", ""])

    @cached_property
    def points(self) -> Any:
        """How many points each fit used."""
        return self._label(self._maps["points", ""])

    @cached_property
    def iterations(self) -> Any:
        """How many steps each fit took."""
        return self._label(self._maps["iterations", ""])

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

    def __init__(self, outcome: Outcome, shape: tuple[int, ...], labels: Labels) -> None:
        maps = outcome.maps() | {key: labels.kind(each) for key, each in outcome.on_card.items()}
        super().__init__({key: each.reshape(shape) for key, each in maps.items()}, labels)
        self._outcome = outcome._replace(curve=None)
        self.evaluation, self.reason = outcome.curve.evaluation, outcome.curve.reason
        #: The formula. For a function, the one that tracing found.
        self.model: str = outcome.native.model
        #: How many fits left the SIMD lanes, or the GPU, for the full solver.
        self.fitted_singly: int = outcome.native.fitted_singly
        #: A Caveat for each kind of warning.
        self.warnings = [Caveat(*each) for each in outcome.native.warnings]

    @cached_property
    def _native(self) -> Any:
        """Maps leave a card only for a report, a file or a picture, and then as doubles."""
        native, _, on_card = self._outcome
        fetched = {key: on_host(each) for key, each in on_card.items()}
        return native.with_maps(self.shape or (1,), fetched) if fetched else native

    @cached_property
    def status(self) -> Any:
        """Each fit's status as a word, as for a single fit, or "masked"."""
        return self._label(status_words(self._maps["status", ""], self._maps["notes", ""]))

    @property
    def json(self) -> str:  # type: ignore[override]
        """The JSON that the command prints. It is large, so a pickle does not keep it."""
        text: str = self._kept("_native").json
        return text

    def write_maps(self, path: str | os.PathLike[str]) -> None:
        """Write every fit as `--out` does: records for `.npy`, pages for `.tif`, or else CSV."""
        self._kept("_native").write_maps(output_path(path))

    def _album(self, look: dict[str, Any]) -> Any:
        """An xarray map's coordinates are the fits' keys, the last axis first."""
        native, labelled = self._kept("_native"), self.objective
        axes = [labelled[dim] for dim in reversed(getattr(labelled, "dims", ()))]
        if 0 < len(axes) <= 2 and all(axis.dtype.kind in "iuf" for axis in axes):
            keys = [axis.broadcast_like(labelled).transpose(*labelled.dims) for axis in axes]
            names = [str(axis.name) for axis in axes]
            native = native.with_keys(names, [key.values.ravel().tolist() for key in keys])
        return native.album()

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"text": self.text}
        return {name: state[name] for name in state.keys() - {"_native", "_outcome"}}
