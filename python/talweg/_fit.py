"""Fitting a model to data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from talweg._arguments import prepare
from talweg._fit_result import FitResult
from talweg._model import Function, parameters_of, quiet_trials

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

    class FitKeywords(TypedDict, total=False):
        bounds: Mapping[str, tuple[float | None, float | None]]
        fix: Mapping[str, float]
        tie: Mapping[str, str]
        subject_to: str | Sequence[str]
        penalty: str | Sequence[str]
        derive: Mapping[str, str]
        measured: Mapping[str, ArrayLike]
        sigma: ArrayLike | None
        weights: ArrayLike | None
        range: tuple[float | None, float | None]
        where: str
        by: ArrayLike
        share: str | Sequence[str]
        loss: str
        loss_scale: float
        intervals: Literal["symmetric", "profile", "bootstrap"]
        level: float
        resamples: int
        global_search: bool
        method: Literal["lm", "sgd", "momentum", "nesterov", "adam"]
        step: float
        batch_size: int
        epochs: int
        tolerance: float
        gtol: float
        xtol: float
        ftol: float
        max_iter: int
        seed: int
        threads: int


def run(call: Any) -> Any:
    """The library's result."""
    if call.curve.evaluation != "callback":
        return call.run()
    with quiet_trials():
        return call.run()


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

    start: values in order, or a dict of some of them. The rest are found from the data.
    bounds, fix, tie: dicts by name, as `{"c": (0, None)}`, `{"c": 0}` and `{"s1": "2*s0"}`.
    subject_to, penalty: constraints such as `"a + c <= 4"`; formulas added to the objective.
    derive: functions of the parameters to report, as `{"half_life": "log(2)/k"}`.
    sigma: absolute standard deviations. weights: relative ones, so the scatter sets the errors.
    range, where: the rows to use, as `(0, 10)` and `'state == "treated"'`.
    by, share: one fit for each label; the parameters that those fits have in common.
    loss, loss_scale: "huber", "soft-l1", "cauchy", "arctan", "tukey", "welsch" or "poisson".
    intervals, level, resamples: "profile" or "bootstrap" intervals.
    measured: curves of any length for the formula to use, as `{"irf": (x, y)}`.
    global_search, method, tolerance, max_iter, seed, threads: as the command's options.
    gtol, xtol, ftol: the textbook stopping rules, in place of the tolerance and the verdict.

    Bad input raises InputError. A fit that fails is returned, with its status and best point.
    """
    given: dict[str, Any] = {**options, "start": start}
    if hasattr(y, "__dask_graph__") and y.__dask_graph__() is not None and data is None:
        from talweg._dask import fit_chunks

        return fit_chunks(model, x, y, given)
    call = prepare(model, x, y, given, data)
    function = None if isinstance(model, str) else parameters_of(model, given)[0]
    return FitResult(run(call), call, function)
