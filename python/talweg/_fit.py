"""Fitting a model to data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import talweg._core as _core
from talweg._arguments import prepare
from talweg._data import is_lazy
from talweg._docstrings import with_keywords
from talweg._fit_result import FitResult
from talweg._model import Function, parameters_of, quiet_trials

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
    with a masked, missing or infinite value are left out, with a warning.

    What goes by name is a dict: `bounds={"c": (0, None)}`, `fix={"c": 0}`, `tie={"s1": "2*s0"}`,
    `derive={"half_life": "log(2)/k"}`, `measured={"irf": (x, y)}`. `sigma`, `weights` and `by` are
    arrays, or name columns. `range` is a pair, either end of which may be None.

    Bad input raises InputError. A fit that fails is returned, with its status and best point.
    """
    given: dict[str, Any] = {**options, "start": start}
    if is_lazy(y) and data is None:
        from talweg._dask import fit_chunks

        return fit_chunks(model, x, y, given)
    call = prepare(model, x, y, given, data)
    function = None if isinstance(model, str) else parameters_of(model, given)[0]
    return FitResult(run(call), call, function)
