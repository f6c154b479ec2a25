"""Results in files: the JSON that the command prints, and that `talweg predict` reads."""

from __future__ import annotations

import os
from typing import Any

import talweg._core as _core
from talweg._data import output_path
from talweg._fit_result import FitResult
from talweg._result import Result


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write a result as JSON. The file appears whole, or not at all."""
    _core.write_file(output_path(path), result.json)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the result of `fit`, `peaks` or `train` that was saved, or printed with `--json`."""
    source = os.fspath(path)
    text = _core.read_saved(source)
    kind = _core.saved_kind(text, source)
    if kind == "train":
        from talweg._train import TrainResult

        return TrainResult(_core.saved_training(text, source))
    if kind == "peaks":
        from talweg._peaks import PeaksResult

        return PeaksResult(_core.saved_peaks(text, source), None)
    return FitResult(_core.saved_fit(text, source))
