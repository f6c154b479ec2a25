"""Arrays and tables: reading them, making them, and handing them to the library."""

from __future__ import annotations

import copy
import math
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import talweg._core as _core
from talweg._core import InputError
from talweg._docstrings import with_keywords
from talweg._labels import paired

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from talweg._keywords import ReadKeywords, SimulateKeywords

Doubles = NDArray[np.float64]

#: Beyond this, neighbouring integers become one double.
EXACT_INTEGERS = 2**53
#: Larger ones must span this many doubles, so that their differences keep four digits.
FEWEST_STEPS = 1e4


def doubles(numbers: Any, what: str = "the array") -> Doubles:
    """Contiguous doubles, copied only if need be. A masked or missing value becomes NaN."""
    if _core.holds_doubles(numbers):
        return numbers  # type: ignore[no-any-return]
    if type(numbers) in (list, tuple) and set(map(type, numbers)) <= {float, int, np.float64}:
        return np.array(numbers, float)
    if numbers is None:
        raise InputError(f"{what} is None, where numbers are needed")
    if hasattr(numbers, "iloc") and numbers.ndim == 1 and _core.holds_doubles(numbers.values):
        return numbers.values  # type: ignore[no-any-return]
    array = as_array(numbers)
    if array.dtype.kind not in "biufO":
        raise InputError(f"{what} holds {array.dtype.name}, where real numbers are needed")
    if array.dtype.kind in "iu" and array.itemsize == 8 and array.size:
        require_resolved(array, what)
    try:
        if hasattr(array, "mask"):
            array = np.ma.filled(array.astype(float), np.nan)
        return np.require(array, float, ["C", "A", "E"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} cannot be read as real numbers: {error}") from None


def as_array(values: Any) -> NDArray[Any]:
    """As np.asanyarray, but it keeps pandas' missing values and the masks of a list's items."""
    if hasattr(values, "iloc"):
        dtypes = values.dtypes if values.ndim == 2 else [values.dtype]
        nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
        has_holes = nullable and values.isna().to_numpy().any()
        return np.asarray(values.to_numpy(object, na_value=np.nan) if has_holes else values)
    if type(values) in (list, tuple) and any(
        hasattr(kind, "mask") for kind in {*map(type, values)}
    ):
        return np.array([doubles(each) for each in values])
    array: NDArray[Any] = np.asanyarray(values)
    return array


def require_resolved(integers: NDArray[Any], what: str) -> None:
    """Refuses integers, such as timestamps in nanoseconds, whose differences doubles blur."""
    if hasattr(integers, "mask"):
        integers = np.ma.compressed(integers)
    low, high = (int(integers.min()), int(integers.max())) if integers.size else (0, 0)
    size = max(-low, high)
    if size > EXACT_INTEGERS and 0 < high - low < FEWEST_STEPS * size / EXACT_INTEGERS:
        raise InputError(
            f"{what} holds integers from {low} to {high}, which doubles cannot tell apart well "
            "enough; subtract an offset first"
        )


def require_like_shapes(named: Mapping[Any, Any]) -> None:
    """Elements pair in C order, which for a transposed image is nonsense."""
    first: dict[int, tuple[Any, Any, list[int]]] = {}
    for name, array in named.items():
        shape = getattr(array, "shape", ())
        if len(shape) > 1 and len(lengths := [n for n in shape if n != 1]) > 1:
            other = first.setdefault(math.prod(shape), (name, shape, lengths))
            if lengths != other[2]:
                raise InputError(f"{name} has the shape {shape}, but {other[0]} has {other[1]}")


def range_along(x: Any, ends: Any) -> Any:
    """A range's ends, rounded as x is: 0.3 in single precision lies above 0.3."""
    if getattr(x, "dtype", None) != np.float32 or not isinstance(ends, tuple | list):
        return ends
    with np.errstate(over="ignore"):
        return [float(np.float32(end)) if isinstance(end, float) else end for end in ends]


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

    #: How the file spelled its numbers. Set by `read`.
    _spellings: Any = None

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

    def with_columns(self, columns: Sequence[Column]) -> Table:
        """A table from the same source."""
        table = copy.copy(self)
        table.columns = list(columns)
        return table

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


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


#: The files that were read as data, which are never written over.
_data_files: set[tuple[int, ...]] = set()


def _identity(path: str | bytes | os.PathLike[str]) -> tuple[int, ...] | None:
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


def spelled(table: Table, by: str | None, always: bool = False) -> Table:
    """The table with `by` as the file's text, `always` or if its numbers merge two groups."""
    found = _core.restored_labels(table, by, always) if by and table._spellings else None
    if found is None:
        return table
    place, values, levels = found
    columns = list(table.columns)
    columns[place] = Column(columns[place].name, values, "", levels)
    return table.with_columns(columns)


def is_lazy(array: Any) -> bool:
    """Whether it is a Dask array."""
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def is_dated(values: Any) -> bool:
    return getattr(getattr(values, "dtype", None), "kind", None) in ("M", "m")


def in_seconds(name: str, values: Any) -> Column:
    """Dates and durations, as the reader of files gives them."""
    if values.dtype.kind == "m":
        return Column(name, doubles(values / np.timedelta64(1, "s")).reshape(-1), "s")
    zoned = not isinstance(values.dtype, np.dtype)
    moments = np.asarray(values, "M8[us]") if zoned else np.asanyarray(values)
    return in_seconds(name, moments - np.datetime64(0, "s"))._replace(unit="s since 1970-01-01")


def as_text(name: str, items: Iterable[Any]) -> Column:
    def text(item: Any) -> str | None:
        if item is None or type(item).__name__ in ("NAType", "MaskedConstant"):
            return None
        if not hasattr(item, "__len__") and item != item:
            return None
        return item.decode() if isinstance(item, bytes) else str(item)

    texts = [item if type(item) is str else text(item) for item in items]
    levels = [level for level in dict.fromkeys(texts) if level is not None]
    codes: dict[str | None, float] = {level: code for code, level in enumerate(levels)}
    codes[None] = np.nan
    return Column(name, np.fromiter(map(codes.__getitem__, texts), float, len(texts)), "", levels)


def items_of(values: Any) -> list[Any]:
    """The elements as they are: NumPy would turn integers beside a gap into floats."""
    for method in ("to_pylist", "to_list"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asanyarray(values)
    return list(array.flat) if is_dated(array) else array.ravel().tolist()


def as_column(name: str, values: Any) -> Column:
    """Numbers where they can be read as such, and text otherwise."""
    array = np.asanyarray(values) if not is_dated(values) else values
    if is_dated(array):
        return in_seconds(name, array)
    if array.dtype.kind in "biuf" or not any(isinstance(v, str | bytes) for v in array.flat):
        try:
            return Column(name, doubles(values, f"the column {name!r}").reshape(-1))
        except InputError:
            pass  # They serve as labels, and are refused if a formula needs numbers.
    return as_text(name, items_of(values))


def is_complex(values: Any) -> bool:
    if type(values) is np.ndarray:
        return bool(values.dtype.kind == "c")
    if isinstance(values, list | tuple):
        return any(issubclass(kind, complex | np.complexfloating) for kind in {*map(type, values)})
    return getattr(getattr(values, "dtype", None), "kind", None) == "c"


def complex_parts(name: str, values: Any) -> list[Column]:
    """The columns that a complex response is fitted as. A value that lacks one part lacks both."""
    numbers = np.ma.filled(np.asanyarray(values, complex), np.nan).reshape(-1)
    numbers = np.where(np.isfinite(numbers), numbers, complex(np.nan, np.nan))
    return [Column(f"{name}.{part}", doubles(getattr(numbers, part))) for part in ("real", "imag")]


def as_labels(name: str, values: Any) -> Column:
    """A column that tells groups apart. Dates are text, and so are integers that would merge."""
    column = as_column(name, values)
    if column.unit:
        return as_text(name, np.asanyarray(values).flat)
    if (np.abs(column.values) >= EXACT_INTEGERS).any():
        items = items_of(values)
        if any(isinstance(item, int | np.integer) for item in items):
            return as_text(name, items)
    return column


def as_table(data: Any, by: str | None = None) -> Table:
    """From a Table, a file's path, a mapping, a DataFrame or a structured array.

    The column `by`, a name or a number from 1, holds labels.
    """
    if isinstance(data, Table):
        return spelled(data, by)
    if is_path(data):
        return spelled(read(data), by)
    if not is_table(data):
        raise TypeError(f"the data must be a table, a dict or a DataFrame, not {type(data)}")
    if isinstance(data, np.ndarray):
        names = data.dtype.names or ()
    else:
        names = getattr(data, "column_names", None) or getattr(data, "columns", data)
    if isinstance(data, Mapping):
        data = paired({"data": data})["data"]
        require_like_shapes(data)
    columns = []
    for number, key in enumerate(names, 1):
        name = key if isinstance(key, str) else ""
        is_by = by is not None and by.lower() in (name.lower(), str(number))
        if is_complex(data[key]):
            columns += complex_parts(name, data[key])
        else:
            columns.append((as_labels if is_by else as_column)(name, data[key]))
    return Table(columns)


@with_keywords(_core.read_keywords())
def read(path: str | os.PathLike[str], **options: Unpack[ReadKeywords]) -> Table:
    """Read delimited text, `.xlsx`, JCAMP-DX or `.npy`. All is found from the file by default."""
    table: Table = _core.read(data_path(path), dict(options))
    return table


def read_array(path: str | os.PathLike[str]) -> Doubles:
    """Read an `.npy` array, or a TIFF stack, whose axes are its pages, rows and columns."""
    return array_in(path)[0]


def array_in(path: str | os.PathLike[str]) -> tuple[Doubles, int | None]:
    """With the axis along which curves run, unless the file suggests several."""
    values, shape, axis = _core.read_array(data_path(path))
    return values.reshape(shape), axis


@with_keywords(_core.simulate_keywords())
def simulate(
    model: str, values: Mapping[str, float] | None = None, **options: Unpack[SimulateKeywords]
) -> Table:
    """Synthetic data: a table of the model's variable and its response."""
    made: Table = _core.simulate(model, {**options, "values": values})
    return made
