"""What `fit_batch` returns: a map of each quantity."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._batch_job import Key
from talweg._core import InputError
from talweg._data import output_path
from talweg._result import Caveat, Field, Report, each_as


def status_words(codes: Any, notes: Any) -> Any:
    words = np.array([*_core.status_names(), "masked"])
    return words[np.where(notes == _core.masked_note, -1, codes).astype(int)]


def unlabelled(array: Any) -> Any:
    return array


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
        #: Each fit's objective, how many points it used, and how many steps it took.
        self.objective = label(maps["objective", ""])
        self.points = label(maps["points", ""])
        self.iterations = label(maps["iterations", ""])
        self.shape: tuple[int, ...] = tuple(self.objective.shape)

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
    warnings = Field("A Caveat for each kind of warning.", each_as(Caveat))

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
        fields = {
            name: getattr(self, name) for name in ("text", "model", "fitted_singly", "warnings")
        }
        return {name: value for name, value in (vars(self) | fields).items() if name != "_native"}
