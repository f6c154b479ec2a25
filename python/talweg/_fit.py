"""Fitting a model to one set of data, or to several."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

import talweg._core as _core
from talweg._arguments import lined_up, prepare
from talweg._complex_parts import parts_of, stacked_parts
from talweg._core import InputError
from talweg._data import (
    Column,
    Table,
    as_column,
    as_table,
    doubles,
    is_complex,
    is_lazy,
    is_path,
    is_table,
    require_like_shapes,
    spelled,
)
from talweg._docstrings import with_keywords
from talweg._fit_result import FitResult
from talweg._labels import paired
from talweg._model import Function, complex_formula, parameters_of, quiet_trials
from talweg._untraced import accepts_require

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

    from talweg._keywords import FitKeywords


def run(call: Any) -> Any:
    """The library's result."""
    if call.curve.evaluation != "callback":
        return call.run()
    with quiet_trials():
        return call.run()


@accepts_require
@with_keywords(_core.fit_keywords())
def fit(
    model: str | Function,
    x: Any = None,
    y: Any = None,
    start: ArrayLike | Mapping[str, float] | None = None,
    *,
    data: Any = None,
    **options: Unpack[FitKeywords],
) -> FitResult:
    """Fit a formula, or a function `f(x, a, b, ...)` written with NumPy, to data.

    The data are arrays `x` and `y`, or a table: a dict, a DataFrame, a `Table` or a file's path. A
    table goes in place of `x`, or as `data`, with `x` and `y` naming its columns if need be. Rows
    with a masked, missing or infinite value are left out, with a warning. The arrays of pandas and
    xarray are paired by their labels.

    What goes by name is a dict: `bounds={"c": (0, None)}`, `fix={"c": 0}`, `tie={"s1": "2*s0"}`,
    `derive={"half_life": "log(2)/k"}`, `measured={"irf": (x, y)}`. `sigma`, `weights`, `sigma_x`
    and `trials` are arrays, numbers, columns or formulas, and `by` is an array or a column. `range`
    is a pair, either end of which may be None. With `loss="events"`, `x` holds the events and there
    is no `y`.

    Bad input raises InputError. A fit that fails is returned, with its status and best point.
    """
    given: dict[str, Any] = {**options, "start": start}
    if is_lazy(y) and data is None:
        from talweg._dask import fit_chunks

        return fit_chunks(model, *lined_up(model, x, y, given, None)[:3])
    as_formula = complex_formula(model, x, given) if callable(model) and is_complex(y) else None
    model = as_formula or model
    large: list[Any] = []
    fitted, by_parts = model, False
    if callable(model) and is_complex(y):
        (fitted, x, y, given), by_parts = stacked_parts(model, x, y, given), True
    call = prepare(fitted, x, y, given, data, large)
    function = None if isinstance(model, str) else parameters_of(model, given)[0]
    began = perf_counter()
    result = FitResult(run(call), call, function)
    if as_formula:
        result.evaluation = "traced"
    if by_parts and function:
        result._function = partial(parts_of, function)
        vars(result)["responses"] = ["y.real", "y.imag"]
    large += call.curve.keep()
    if large:
        result._watch_over(large, perf_counter() - began)
    return result


def table_of(name: str, data: Any) -> Table:
    if is_table(data) or is_path(data):
        return as_table(data)
    if len(data) not in (2, 3):
        raise InputError(f"the data set {name!r} must be a table, (x, y) or (x, y, sigma)")
    labels = ("x", "y", "sigma")
    arrays = paired(dict(zip(labels, data, strict=False)))
    require_like_shapes(arrays)
    columns = [Column(k, doubles(v, k).reshape(-1)) for k, v in arrays.items()]
    if len({column.values.size for column in columns}) > 1:
        raise InputError(f"the arrays of the data set {name!r} differ in length")
    return Table(columns)


def with_labels(table: Table, formulas: str) -> Table:
    """Columns that are compared with quoted text become the file's text, which stacking loses."""
    for column in table.columns:
        name, text = rf"(?<![\w.])`?{re.escape(column.name)}`?(?![\w.])", "[\"']"
        compared = rf"{name}\s*[=!]=\s*{text}|{text}\s*[=!]=\s*{name}"
        if column.name and not column.unit and re.search(compared, formulas, re.IGNORECASE):
            table = spelled(table, column.name, always=True)
    return table


def stacked(tables: Mapping[str, Table]) -> Table:
    """The rows of all, and a column "group" that says whose they are."""
    first_name, first = next(iter(tables.items()))
    for name, table in tables.items():
        if set(table) != set(first):
            raise InputError(
                f"the data set {name!r} has the columns {list(table)}, "
                f"but {first_name!r} has {list(first)}"
            )
        if table.rows == 0:
            raise InputError(f"the data set {name!r} has no rows")
    if "group" in list(first):
        raise InputError("the data sets already have a column 'group'; rename it")
    columns = [
        as_column(column.name, np.concatenate([table[key] for table in tables.values()]))
        for key, column in zip(first, first.columns, strict=True)
    ]
    for place, key in enumerate(first):
        units = {table.columns[list(table).index(key)].unit for table in tables.values()} - {""}
        if len(units) == 1:
            columns[place] = columns[place]._replace(unit=units.pop())
    codes = np.repeat(np.arange(len(tables), dtype=float), [t.rows for t in tables.values()])
    unread = sum(table.unread_rows for table in tables.values())
    # The ending of the source's name can mark a column as sigma.
    source = "the data sets" + os.path.splitext(first.source)[1]
    return Table([*columns, Column("group", codes, "", list(tables))], source, "", unread)


def fit_together(
    model: str | Function,
    sets: Sequence[Any] | Mapping[str, Any],
    start: ArrayLike | Mapping[str, float] | None = None,
    **options: Unpack[FitKeywords],
) -> FitResult:
    """One fit for each data set, or one of them all if `share` names parameters in common.

    Each set is `(x, y)`, `(x, y, sigma)`, a table or a file's path, and all have the same columns.
    The result's `groups` go by the keys of `sets`, or by numbers from "1". Options are `fit`'s.
    """
    named = list(sets.items() if isinstance(sets, Mapping) else enumerate(sets, 1))
    formulas = f"{model}; {options.get('where')}"
    tables = {str(name): with_labels(table_of(str(name), data), formulas) for name, data in named}
    if len(tables) < len(named):
        raise InputError("two of the data sets' names are the same as text")
    if not tables:
        raise InputError("there are no data sets to fit")
    if options.get("by") is not None:
        raise InputError("the data sets are the groups; for `by`, use `fit` on one table")
    options["by"] = "group"
    result = fit(model, start=start, data=stacked(tables), **options)
    first_row = 0
    for name, table in tables.items():
        if name in result.groups:
            member = result.groups[name]
            vars(member)["outliers"] = {row - first_row: r for row, r in member.outliers.items()}
        first_row += table.rows
    return result
