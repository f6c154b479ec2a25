"""Pairing the elements of pandas and xarray arrays by their labels. Neither library is imported."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from talweg._core import InputError

PLAIN = {np.ndarray, type(None), str, float, int}
#: The inputs that hold predictors.
PREDICTORS = ("x", "X", "data")
BY_POSITION = "to pair by position, give .to_numpy()"

#: By the name of each dimension, its length and its labels, which may be None.
Axes = dict[Hashable, tuple[int, Any]]


def is_xarray(value: Any) -> bool:
    return hasattr(value, "get_axis_num") and hasattr(value, "coords")


def is_labelled(value: Any) -> bool:
    return hasattr(value, "iloc") or is_xarray(value)


def text_labels(array: Any, dim: Hashable) -> list[str] | None:
    """The coordinate of a DataArray's dimension, if it holds names."""
    labels = list(array.indexes.get(dim, [None]))
    return labels if all(isinstance(label, str) for label in labels) else None


def unstacked(array: Any, dims: Collection[Hashable]) -> Any:
    """A DataArray's parts along its one dimension besides `dims`: by name, or else in order."""
    others = [dim for dim in array.dims if dim not in dims]
    if len(others) != 1:
        return array if others else [array]
    (dim,) = others
    parts = [array.isel({dim: k}, drop=True) for k in range(array.sizes[dim])]
    return dict(zip(names, parts, strict=True)) if (names := text_labels(array, dim)) else parts


def with_named_labels(table: Any, texts: Collection[Any]) -> Any:
    """A DataFrame or a Dataset, with each index or coordinate that a text names as a column."""
    if hasattr(table, "data_vars"):
        labels = list(table.coords)
    elif hasattr(table, "iloc") and table.ndim == 2:
        labels = [name for name in table.index.names if name and name not in table.columns]
    else:
        return table
    text = " ".join(each for each in texts if isinstance(each, str))
    named = [name for name in labels if re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", text)]
    if hasattr(table, "data_vars"):
        return {name: table[name] for name in (*table, *named)}
    columns = {str(name): table.index.get_level_values(name) for name in named}
    return table.assign(**columns) if columns else table


def holds_labels(value: Any) -> bool:
    """Whether it is a tuple, a list or a dict, with a labelled array among its items."""
    if type(value) in (list, tuple):
        return (
            bool(value)
            and not isinstance(value[0], (float, int, str))
            and any(map(is_labelled, value))
        )
    named = isinstance(value, Mapping) and not hasattr(value, "columns")
    return named and any(map(is_labelled, value.values()))


def any_labels(inputs: Iterable[Any]) -> bool:
    return "pandas" in sys.modules and any(
        type(each) not in PLAIN and (is_labelled(each) or holds_labels(each)) for each in inputs
    )


def each_array(name: str, value: Any, visit: Callable[[str, Any], Any]) -> Any:
    """Maps an input, or each array in it if some are labelled."""
    if type(value) in PLAIN or not holds_labels(value):
        return visit(name, value)
    if isinstance(value, Mapping):
        return {key: visit(f"{name}[{key!r}]", each) for key, each in value.items()}
    return type(value)(visit(f"{name}[{k}]", each) for k, each in enumerate(value))


def input_of(name: str) -> str:
    return name.partition("[")[0]


def is_default(index: Any) -> bool:
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


class Leader:
    """The array whose layout the others take."""

    def __init__(self, name: str, array: Any, curves: bool) -> None:
        self.name, self.curves, self.from_xarray = name, curves, is_xarray(array)
        axes = self.own_axes(name, array)
        distinct = len({dim for dim, _ in axes} - {None}) == len(axes)
        self.axes: Axes = {dim if distinct else k: axis for k, (dim, axis) in enumerate(axes)}
        #: The inputs whose elements have changed places, with the fewest dimensions that it takes
        #: for a plain array to be affected.
        self.moved: dict[str, int] = {}

    def own_axes(self, name: str, array: Any) -> list[tuple[Hashable, tuple[int, Any]]]:
        """A DataFrame of predictors has only its rows to pair."""
        if is_xarray(array):
            return [(dim, (size, array.indexes.get(dim))) for dim, size in array.sizes.items()]
        table = input_of(name) in PREDICTORS and not self.curves
        return [(index.name, (len(index), index)) for index in array.axes[: 1 if table else 2]]

    def axes_of(self, name: str, array: Any) -> Axes:
        """An unnamed axis of pandas is the leader's first, or for curves its last."""
        axes, dims = self.own_axes(name, array), list(self.axes)
        named = len({dim for dim, _ in axes} & set(dims)) == len(axes)
        if named or (is_xarray(array) and self.from_xarray):
            return dict(axes)
        flattened = len(axes) < len(dims) and self.from_xarray and not self.curves
        if flattened or (len(axes) > len(dims) and is_xarray(array)):
            return {}
        dims = dims[-len(axes) :] if self.curves else dims
        return {dim: axis for dim, (_, axis) in zip(dims, axes, strict=False)}

    def places(self, name: str, dim: Hashable, size: int, labels: Any, columns: bool) -> Any:
        """Where each of the leader's elements lies along an array's axis, or None if in order."""
        length, wanted = self.axes[dim]
        if labels is None or wanted is None:
            if size != length:
                raise InputError(
                    f"{name} has {size} values along {dim!r}, but {self.name} {length}"
                )
            return None
        if labels.equals(wanted):
            return None
        if not (labels.is_unique and wanted.is_unique):
            repeats = (wanted if labels.is_unique else labels).to_series()
            raise InputError(
                f"{name} and {self.name} differ in their labels, and "
                f"{repeats[repeats.duplicated()].iloc[0]} repeats, so they cannot be paired by "
                f"label; {BY_POSITION}"
            )
        places = labels.get_indexer(wanted) if labels.nlevels == wanted.nlevels else None
        absent = wanted if places is None else wanted[places < 0]
        if len(absent) == 0:
            return places
        # The row numbers that pandas makes up say nothing about times or names, and two tables'
        # columns may well have names of their own.
        pairs = (labels, wanted), (wanted, labels)
        unrelated = any(is_default(a) and b.dtype.kind not in "iu" for a, b in pairs)
        if size == length and (unrelated or (columns and len(absent) == length)):
            return None
        if size != length and name.startswith("x["):
            return None  # A function may be given further arrays, of any length.
        raise InputError(
            f"{name} has no value for {len(absent)} of the labels of {self.name}, such as "
            f"{absent[0]}. To keep the labels that both have, use align with join='inner'; "
            f"{BY_POSITION}"
        )

    def lined_up(self, name: str, array: Any) -> Any:
        """The array itself, if it has the leader's layout already."""
        axes = self.axes_of(name, array)
        others = [dim for dim in axes if dim not in self.axes]
        # Several predictors may be stacked along a dimension of their own.
        if len(others) > (name in PREDICTORS and len(axes) > 1):
            raise InputError(
                f"{name} has the dimension {others[0]!r}, but {self.name} has {tuple(self.axes)}. "
                f"Rename or select it; {BY_POSITION}"
            )
        for axis, (dim, (size, labels)) in enumerate(axes.items()):
            columns = axis == 1 and not is_xarray(array)
            places = None if dim in others else self.places(name, dim, size, labels, columns)
            if places is not None:
                self.moved[name] = 1
                array = (
                    array[{array.dims[axis]: places}]
                    if is_xarray(array)
                    else array.take(places, axis)
                )
        order = [*self.axes, *others] if list(axes)[-1:] == others else [*others, *self.axes]
        present = [dim for dim in order if dim in axes]
        if list(axes) == order or not (axes or array.ndim == 0):
            return array
        if list(axes) != present:
            self.moved.setdefault(name, 2)
        elif not is_xarray(array) and (not self.curves or present == order[-len(present) :]):
            return array
        values = array.data if is_xarray(array) else array.to_numpy()
        values = values.transpose([list(axes).index(dim) for dim in present])
        values = values[tuple(slice(None) if dim in axes else None for dim in order)]
        if self.curves:
            return values
        return np.broadcast_to(values, [(self.axes.get(dim) or axes[dim])[0] for dim in order])


def varies(value: Any, dimensions: int) -> bool:
    """Whether it matters in which order a plain array of at least so many dimensions is read."""
    if isinstance(value, Mapping):
        return any(varies(each, dimensions) for each in value.values())
    if np.ndim(value) < dimensions or np.size(value) == 0:
        return False
    array = np.asarray(value)
    return bool((array != array.flat[0]).any())


def paired(inputs: dict[str, Any], *, curves: bool = False, grid: bool = False) -> dict[str, Any]:
    """The inputs, with each labelled array in the layout of "y", or else of the first of them.

    Dimensions pair by name, and indexes and coordinates by value. An input may be a tuple or a dict
    of arrays. Plain arrays stay as they are.

    curves: for a batch. A pandas column runs along the last axis, and nothing is stretched.
    grid: with no response, DataArrays broadcast against one another.
    """
    if not any_labels(inputs.values()):
        return inputs
    arrays: dict[str, Any] = {}
    for name, value in inputs.items():
        each_array(name, value, arrays.__setitem__)
    labelled = {name: array for name, array in arrays.items() if is_labelled(array)}
    if len(labelled) < 2:
        return inputs

    def precedence(name: str) -> tuple[Any, ...]:
        array, table = labelled[name], name in PREDICTORS
        return name != "y", not table or curves, -array.ndim, array.size

    first = min(labelled, key=precedence)
    leader = Leader(first, labelled[first], curves)
    if grid and leader.from_xarray:
        for name, array in labelled.items():
            for dim, axis in leader.axes_of(name, array).items():
                leader.axes.setdefault(dim, axis)
    lined_up = {name: leader.lined_up(name, array) for name, array in labelled.items()}
    # A plain array is in the order of the data, so those must have only one.
    led_by_data = input_of(first) in ("y", *PREDICTORS)
    for name, dimensions in leader.moved.items():
        if input_of(name) in ("y", *PREDICTORS) or not led_by_data:
            for other, value in arrays.items():
                if other not in labelled and varies(value, dimensions):
                    raise InputError(
                        f"{first} and {name} have their labels in different orders, and {other} "
                        "has none to say which it follows; label it too, or put all in one order"
                    )
    return {name: each_array(name, value, lined_up.get) for name, value in inputs.items()}
