"""The data and options of a fit, in their many forms, as one call for the library."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import (
    Column,
    Doubles,
    Table,
    as_labels,
    as_table,
    doubles,
    is_path,
    is_table,
    require_like_order,
)
from talweg._model import Function, curve, signature


def columns_for_function(
    function: Function, table: Table, x: str | None, y: str | None, options: dict[str, Any]
) -> tuple[Doubles, Doubles, Table, dict[str, Any]]:
    """The predictor and response that a formula would take from a table, the columns that a
    condition may name, and the options with their columns as arrays."""
    names = [column.name for column in table.columns]
    argument = "".join(signature(function)[0][:1])
    variable = (
        argument if x is None and "x" not in names and argument in filter(None, names) else "x"
    )
    chosen = {name: options.get(name) for name in ("sigma", "weights", "by", "loss")}
    places = _core.columns_taken(
        f"slope_ * `{variable}`", table, {**chosen, "x": x, "y": y, "start": {"slope_": 1}}
    )
    predictor, response, sigma, weights, by = (
        table.columns[k] if k is not None and k < len(names) else None for k in places
    )
    if predictor is None or response is None:
        raise InputError(f"the data need two columns of numbers; the columns are {list(table)}")
    options = {**options, "sigma": sigma.values if sigma else chosen["sigma"]}
    if options["sigma"] is None:
        options["sigma"] = "none"
    if weights:
        options["weights"] = weights.values
    others = [column for column in table.columns if column.name not in ("x", "y", "")]
    if by:
        options["by"] = by.name if any(by is each for each in others) else by
    return predictor.values, response.values, Table(others), options


def require_pairing(x: Any, y: Any, options: Mapping[str, Any]) -> None:
    """Refuses arrays whose elements would be paired wrongly."""
    named = {f"x{k}": each for k, each in enumerate(x, 1)} if type(x) is tuple else {"x": x}
    named.update({"y": y, **{name: options.get(name) for name in ("sigma", "weights", "by")}})
    require_like_order(named)
    if getattr(y, "ndim", 1) < 2:
        return
    for name, array in named.items():
        shapes = [[n for n in getattr(each, "shape", ()) if n != 1] for each in (array, y)]
        if min(map(len, shapes)) > 1 and shapes[0] != shapes[1] and array.size == y.size:
            raise InputError(f"{name} has the shape {array.shape}, but y has {y.shape}")


def prepare(
    model: str | Function, x: Any, y: Any, options: dict[str, Any], data: Any = None
) -> Any:
    """A `_core.FitCall`. With `data`, x and y are None or name its columns."""
    named_y = y is None or isinstance(y, str)
    if data is None and named_y:
        if not (is_table(x) or is_path(x)):
            raise TypeError("give x and y as arrays, or give a table in place of x")
        data, x = x, None
    if data is not None and not (named_y and (x is None or isinstance(x, str))):
        raise TypeError("with a table of data, x and y name its columns")
    if len(options) > 1 or type(y) is not np.ndarray or y.ndim > 1 or type(x) is not np.ndarray:
        require_pairing(x if data is None else data, y, options)
    by = options.get("by")
    table = None if data is None else as_table(data, by if isinstance(by, str) else None)
    y = doubles(y, "y") if table is None else y
    rows = y.size if table is None else table.rows
    for name in ("sigma", "weights"):
        if name in options and np.isscalar(options[name]) and not isinstance(options[name], str):
            options = {**options, name: np.full(rows, options[name], float)}
    labels = None if by is None or isinstance(by, str) else as_labels("by", by)
    others = None
    if table is not None and isinstance(model, str):
        x, y, options = table, None, {"x": x, "y": y, **options}
    elif table is not None and callable(model):
        x, y, others, options = columns_for_function(
            model, table, x, y, {**options, "by": None if labels else by}
        )
        labels = options["by"] if isinstance(options["by"], Column) else labels
    if labels:
        taken = [] if table is None else list(table)
        name = "by"
        while name in taken:
            name += "_"
        others = Table([*(others.columns if others else ()), labels._replace(name=name)])
        options = {**options, "by": name}
    return _core.FitCall(curve(model, x, rows, options), y, options, others)
