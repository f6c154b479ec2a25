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
    complex_parts,
    doubles,
    is_complex,
    is_path,
    is_table,
    range_along,
    require_like_shapes,
)
from talweg._kept import MOST_COPIED, kept
from talweg._labels import PLAIN, is_xarray, paired, unstacked, with_named_labels
from talweg._model import Function, curve, fix_defaults, predictor_table, signature

#: The most calls that an attempt to trace takes, which a budget counts.
TRACE_CALLS = 3
#: The types of options that need no lining up.
UNLABELLED = {*PLAIN, list, tuple, bool}

#: The options that describe the noise row by row: an array, a number, a column or a formula.
NOISE = ("sigma", "weights", "sigma_x", "trials")


def covariance_matrix(covariance: Any) -> Doubles:
    """From an array or a file."""
    if is_path(covariance):
        covariance = np.column_stack(list(as_table(covariance).values()))
    matrix = doubles(covariance, "covariance")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"the covariance must be a square matrix, but has the shape {matrix.shape}"
        )
    return matrix


def is_of_events(options: Mapping[str, Any]) -> bool:
    return str(options.get("loss")).lower() == "events"


def columns_for_function(
    function: Function, table: Table, x: str | None, y: str | None, options: dict[str, Any]
) -> tuple[Column, Doubles | None, Table, dict[str, Any]]:
    """The predictor and response that a formula would take from a table, the columns that a
    condition may name, and the options with their columns as arrays."""
    names = [column.name for column in table.columns]
    argument = "".join(signature(function)[0][:1])
    variable = (
        argument if x is None and "x" not in names and argument in filter(None, names) else "x"
    )
    chosen = {name: options.get(name) for name in (*NOISE, "by", "loss")}
    chosen["range"] = options.get("range") if is_of_events(options) else None
    places = _core.columns_taken(
        f"slope_ * `{variable}`", table, {**chosen, "x": x, "y": y, "start": {"slope_": 1}}
    )
    predictor, response, sigma, weights, by, sigma_x = (
        table.columns[k] if k is not None and k < len(names) else None for k in places
    )
    if predictor is None or (response is None and not is_of_events(options)):
        raise InputError(f"the data need two columns of numbers; the columns are {list(table)}")
    options = {**options}
    for name, column in (("sigma", sigma), ("sigma_x", sigma_x)):
        options[name] = (
            column.values if column else "none" if chosen[name] is None else chosen[name]
        )
    if weights:
        options["weights" if chosen["trials"] is None else "trials"] = weights.values
    others = [column for column in table.columns if column.name not in ("x", "y", "")]
    if by:
        options["by"] = by.name if any(by is each for each in others) else by
    return predictor, response.values if response else None, table.with_columns(others), options


def lined_up(
    model: str | Function, x: Any, y: Any, options: dict[str, Any], data: Any
) -> tuple[Any, Any, dict[str, Any], Any]:
    """The same arguments, with each element of an array beside the response that it belongs to."""
    by_row: dict[str, Any] = {name: options[name] for name in (*NOISE, "by") if name in options}
    if data is not None:
        variable = "".join(signature(model)[0][:1]) if callable(model) else model
        data = with_named_labels(data, [variable, x, y, options.get("where"), *by_row.values()])
    by_row = paired({"y": y, "x": x, "data": data, **by_row})
    x, y, data = by_row.pop("x"), by_row.pop("y"), by_row.pop("data")
    options = {**options, **by_row}
    if getattr(y, "ndim", 1) > 1:
        require_like_shapes({"y": y, **predictors_by_name(x, y.size), **by_row})
    if is_xarray(options.get("start")) and options["start"].ndim == 1:
        options["start"] = unstacked(options["start"], ())
    if options.get("range") is not None:
        options["range"] = range_along(x, options["range"])
    if isinstance(data, Table):
        own = [each.name for each in data.columns if each.values is options.get("by") and each.name]
        options.update({"by": own[0]} if own else {})
    if isinstance(curves := options.get("measured"), dict):
        options["measured"] = {name: paired({name: each})[name] for name, each in curves.items()}
    return x, y, options, data


def predictors_by_name(x: Any, rows: int) -> Mapping[Any, Any]:
    if isinstance(x, dict):
        return x
    several = type(x) is tuple or (type(x) is list and x and hasattr(x[0], "shape"))
    if several or (getattr(x, "ndim", 0) > 2 and x.size > rows == x[0].size):
        return {f"x{k}": each for k, each in enumerate(x, 1)}
    return {"x": x}


def with_errors_by_response(table: Table, options: dict[str, Any]) -> tuple[Table, dict[str, Any]]:
    """Turns `sigma={"re": ...}` into the text "re=..., im=...", and its arrays into columns."""
    for name in ("sigma", "weights"):
        if not isinstance(options.get(name), Mapping):
            continue
        parts = []
        for response, errors in options[name].items():
            if isinstance(errors, str) or np.ndim(errors) == 0:
                parts.append(f"{response}={errors if isinstance(errors, str) else float(errors)}")
                continue
            column = Column(f"{name} of {response}", doubles(errors, name).reshape(-1))
            table = table.with_columns([*table.columns, column])
            parts.append(f"{response}={column.name}")
        options = {**options, name: ", ".join(parts)}
    return table, options


def moves_x(options: Mapping[str, Any]) -> bool:
    """Whether the model is wanted at other values of x than the data's."""
    errors = options.get("sigma_x")
    turned_off = errors is None or (isinstance(errors, str) and errors.lower() == "none")
    return not turned_off or is_of_events(options)


def call_at_any_x(prepared: Any) -> None:
    """What a trace captured from x alone would not follow it to other values."""
    if (
        prepared.evaluation == "traced"
        and prepared.series is not None
        and len(prepared.columns) > 1
    ):
        prepared.use_callback("it computes with x alone, and is wanted between the rows")


def prepare(
    model: str | Function,
    x: Any,
    y: Any,
    options: dict[str, Any],
    data: Any = None,
    large: list[Any] | None = None,
) -> Any:
    """A `_core.FitCall`. With `data`, x and y are None or name its columns.

    With `large`, the arrays besides the curve's own columns are `kept`.
    """
    if callable(model):
        fix_defaults(model, options)
    elif not isinstance(model, str):
        raise TypeError(
            f"the model comes first: a formula or a function, not {type(model).__name__}"
        )
    named_y = y is None or isinstance(y, str)
    if data is None and named_y:
        if is_of_events(options) and not (is_table(x) or is_path(x)):
            x = {"x": x}
        if not (is_table(x) or is_path(x)):
            raise TypeError("give x and y as arrays, or give a table in place of x")
        data, x = x, None
    if data is not None and not (named_y and (x is None or isinstance(x, str))):
        raise TypeError("with a table of data, x and y name its columns")
    plain = type(x) is type(y) is np.ndarray and y.ndim == 1 and "range" not in options
    if not (plain and UNLABELLED.issuperset(map(type, options.values()))):
        x, y, options, data = lined_up(model, x, y, options, data)
    by = options.get("by")
    table = None if data is None else as_table(data, by if isinstance(by, str) else None)
    if table is None and isinstance(model, str) and is_complex(y):
        given = as_table(x) if is_table(x) else predictor_table(x, np.size(y))
        table, x, y = given.with_columns([*given.columns, *complex_parts("y", y)]), None, None
    if table is not None:
        table, options = with_errors_by_response(table, options)
    y = doubles(y, "y") if table is None else y
    rows = y.size if table is None else table.rows
    if options.get("covariance") is not None:
        options = {**options, "covariance": covariance_matrix(options["covariance"])}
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
        others = others or Table([])
        others = others.with_columns([*others.columns, labels._replace(name=name)])
        options = {**options, "by": name}
    if large is not None:
        # The first way is the quicker, which counts in a fit of 20 µs.
        y = y.copy() if type(y) is np.ndarray and rows <= MOST_COPIED else kept(y, large)
        others = others and kept(others, large)
        for name in (*NOISE, "covariance") if len(options) > 1 else ():
            if not ((errors := options.get(name)) is None or np.isscalar(errors)):
                options[name] = kept(doubles(errors, name), large)
    prepared = curve(model, x, rows, options, large)
    if not isinstance(model, str) and len(options) > 1 and moves_x(options):
        call_at_any_x(prepared)
    if (options.get("max_evaluations") or 0) > 0 and prepared.evaluation == "callback":
        options = {**options, "max_evaluations": max(options["max_evaluations"] - TRACE_CALLS, 1)}
    return _core.FitCall(prepared, y, options, others)
