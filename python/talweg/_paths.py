"""Paths on their way to the library. A data file that has been read is never written over."""

from __future__ import annotations

import os
import stat

from talweg._core import InputError

_data_files: set[tuple[int, ...]] = set()


def _identity(path: str | os.PathLike[str]) -> tuple[int, ...] | None:
    """The same under every name of a file, until the file is changed."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def data_path(path: str | os.PathLike[str]) -> bytes:
    if identity := _identity(path):
        _data_files.add(identity)
    return os.fsencode(path)


def output_path(path: str | os.PathLike[str]) -> str:
    if _identity(path) in _data_files:
        raise InputError(f"{os.fspath(path)} was read as data; choose another name to write to")
    return os.fspath(path)
