"""Arrays and tables: reading them, making them, and handing them to the library."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import talweg._core as _core
from talweg._core import InputError

Doubles = NDArray[np.float64]


def doubles(numbers: Any, what: str = "the array") -> Doubles:
    """Contiguous doubles, copied only if need be. A masked or missing value becomes NaN."""
    if _core.holds_doubles(numbers):
        return numbers  # type: ignore[no-any-return]
    if type(numbers) in (list, tuple) and set(map(type, numbers)) <= {float, int, np.float64}:
        return np.array(numbers, float)
    if numbers is None:
        raise InputError(f"{what} is None, where numbers are needed")
    if hasattr(numbers, "iloc"):
        has_holes = getattr(numbers, "hasnans", False) and not isinstance(numbers.dtype, np.dtype)
        numbers = numbers.to_numpy(object, na_value=np.nan) if has_holes else numbers.to_numpy()
    array = np.asanyarray(numbers)
    if array.dtype.kind not in "biufO":
        raise InputError(f"{what} holds {array.dtype.name}, where real numbers are needed")
    try:
        if hasattr(array, "mask"):
            array = np.ma.filled(array.astype(float), np.nan)
        return np.require(array, float, ["C", "A", "E"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} cannot be read as real numbers: {error}") from None


class Column(NamedTuple):
    """One column of a table. In a column of text, each value is an index into `levels`."""

    name: str
    values: Doubles
    unit: str = ""
    levels: Sequence[str] = ()


class Table(Mapping[Any, NDArray[Any]]):
    """Named columns. `table["t"]` and `table[0]` are arrays, and `dict(table)` suits pandas.

    A column that has no name goes by its place, from 0.
    """

    def __init__(
        self, columns: Sequence[Column], source: str = "", format: str = "", unread_rows: int = 0
    ) -> None:
        self.columns = list(columns)
        self.source = source
        self.format = format
        self.unread_rows = unread_rows

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def units(self) -> dict[str, str]:
        return {column.name: column.unit for column in self.columns if column.unit}

    def __getitem__(self, key: str | int) -> NDArray[Any]:
        keys = list(self)
        if key in keys:
            column = self.columns[keys.index(key)]
        elif isinstance(key, int) and -len(keys) <= key < len(keys):
            column = self.columns[key]
        else:
            raise KeyError(f"there is no column {key!r}; the columns are {keys}")
        if not column.levels:
            return column.values
        texts = np.array([*column.levels, None], dtype=object)
        return np.take(texts, np.nan_to_num(column.values, nan=-1).astype(int))

    def __iter__(self) -> Iterator[str | int]:
        seen = {""}
        for place, column in enumerate(self.columns):
            yield place if column.name in seen else column.name
            seen.add(column.name)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        origin = f" from {self.source}" if self.source else ""
        return f"<Table{origin}: {self.rows} rows of {list(self)}>"


def is_table(data: Any) -> bool:
    if type(data) is np.ndarray:
        return data.dtype.names is not None
    return (
        isinstance(data, Mapping)
        or hasattr(data, "columns")
        or getattr(getattr(data, "dtype", None), "names", None) is not None
    )


def as_column(name: str, values: Any) -> Column:
    """Numbers where they can be read as such, and text otherwise."""
    array = np.asanyarray(values)
    if array.dtype.kind in "biuf" or not any(isinstance(v, str | bytes) for v in array.flat):
        try:
            return Column(name, doubles(values, f"the column {name!r}").reshape(-1))
        except InputError:
            pass  # Dates, say. They serve as labels, and are refused if a formula needs numbers.
    codes: dict[str, int] = {}
    numbers = [
        np.nan
        if v is None or (isinstance(v, float) and v != v) or type(v).__name__ == "NAType"
        else codes.setdefault(v.decode() if isinstance(v, bytes) else str(v), len(codes))
        for v in array.flat
    ]
    return Column(name, np.array(numbers, float), "", list(codes))


def as_table(data: Any) -> Table:
    """From a Table, a file's path, a mapping, a DataFrame or a structured array."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read(data)
    if not is_table(data):
        raise TypeError(f"the data must be a table, a dict or a DataFrame, not {type(data)}")
    if isinstance(data, np.ndarray):
        names = data.dtype.names or ()
    else:
        names = getattr(data, "column_names", None) or getattr(data, "columns", data)
    return Table([as_column(name if isinstance(name, str) else "", data[name]) for name in names])


def read(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    table: int | Literal["all"] | None = None,
    missing: Sequence[str] = (),
    text: Sequence[str] = (),
    skip_bad_rows: bool = False,
) -> Table:
    """Read delimited text, JCAMP-DX or `.npy`. Everything is found from the file by default.

    `separator` and `decimal` are characters. `skip` passes over lines at the top. `table` picks one
    of several tables, from 1. `missing` gives further spellings of a missing value, and `text`
    names columns to keep as text. `skip_bad_rows` leaves out the rows that cannot be read.
    """
    options = {
        "separator": separator,
        "decimal": decimal,
        "header": header,
        "skip": skip,
        "table": _core.all_tables if table == "all" else table,
        "missing": missing,
        "text": text,
        "skip_bad_rows": skip_bad_rows,
    }
    found: Table = _core.read(os.fsencode(path), options)
    return found


def simulate(
    model: str,
    values: Mapping[str, float] | None = None,
    *,
    range: tuple[float, float] = (0, 1),
    points: int = 100,
    noise: float = 0,
    poisson: bool = False,
    seed: int = 0,
) -> Table:
    """Synthetic data: a table of the model's variable and its response.

    `values` gives every name in the formula but one, which is the variable. `noise` is the standard
    deviation of Gaussian noise; `poisson` draws counts instead.
    """
    options = {
        "values": values,
        "range": range,
        "points": points,
        "noise": noise,
        "poisson": poisson,
        "seed": seed,
    }
    made: Table = _core.simulate(model, options)
    return made
