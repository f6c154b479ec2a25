"""Each job's keywords. tools/write_options.py writes this from the headers."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, time
from typing import Any, Literal, TypedDict

from numpy import datetime64
from numpy.typing import ArrayLike

Ends = tuple[float | None, float | None]
Moment = float | str | date | time | datetime64 | None
Constraint = str | tuple[Callable[..., Any], ArrayLike | None, ArrayLike | None]

class FitKeywords(TypedDict, total=False):
    bounds: Mapping[str, Ends] | None
    fix: Mapping[str, ArrayLike] | None
    tie: Mapping[str, str] | None
    subject_to: str | Sequence[str] | None
    penalty: str | Sequence[str] | None
    derive: Mapping[str, str] | None
    test: str | Sequence[str] | None
    versus: str | Sequence[str] | None
    measured: Mapping[str, ArrayLike] | None
    sigma: ArrayLike | None
    weights: ArrayLike | None
    sigma_x: ArrayLike | None
    covariance: ArrayLike | None
    trials: ArrayLike | None
    range: tuple[Moment, Moment] | None
    where: str | None
    by: ArrayLike | None
    share: str | Sequence[str] | None
    loss: str | None
    loss_scale: float | None
    intervals: Literal["symmetric", "profile", "bootstrap"] | None
    level: float | None
    resamples: int | None
    global_search: bool | None
    method: Literal["lm", "sgd", "momentum", "nesterov", "adam"] | None
    step: float | None
    batch_size: int | None
    epochs: int | None
    tolerance: float | None
    gtol: float | None
    xtol: float | None
    ftol: float | None
    max_iter: int | None
    max_evaluations: int | None
    max_seconds: float | None
    seed: int | None
    search: bool | None
    threads: int | None
    trace: Literal["require"] | None

class BatchKeywords(FitKeywords, total=False):
    device: Literal["cpu", "cuda"] | None
    float32: bool | None
    axis: int | None
    progress: Callable[[int, int], object] | None

class PeaksKeywords(FitKeywords, total=False):
    count: int | None
    at: ArrayLike | None
    shape: str | None
    baseline: str | None
    direction: str | None
    doublet: float | tuple[float, float] | None
    partner_widths: bool | None
    all_rows: bool | None

class RootKeywords(TypedDict, total=False):
    start: ArrayLike | Mapping[str, float] | None
    bounds: Mapping[str, Ends] | Sequence[Ends] | Ends | None
    fix: Mapping[str, ArrayLike] | None
    data: Any
    method: str | None
    step: float | None
    xtol: float | None
    ftol: float | None
    max_iter: int | None
    max_evaluations: int | None
    max_seconds: float | None
    trace: bool | Literal["require"] | None
    callback: Callable[[Any], bool | None] | None
    args: Any

class MinimizeKeywords(RootKeywords, total=False):
    tie: Mapping[str, str] | None
    subject_to: Constraint | Sequence[Constraint] | None
    penalty: str | Sequence[str] | None
    derive: Mapping[str, str] | None
    x: str | None
    y: str | None
    range: tuple[Moment, Moment] | None
    where: str | None
    global_search: bool | None
    momentum: float | None
    tolerance: float | None
    gtol: float | None
    radius: float | None
    batch_size: int | None
    epochs: int | None
    seed: int | None
    grid: int | Sequence[int] | None
    population: int | None
    hops: int | None
    hop_size: float | None
    temperature: float | None
    polish: bool | None
    errors: bool | None
    errordef: float | None
    intervals: Literal["symmetric", "profile"] | None
    level: float | None
    hessian: bool | None
    threads: int | None
    gradient: Callable[..., Any] | None

class LandscapeKeywords(MinimizeKeywords, total=False):
    axes: str | Sequence[str] | None
    view: Mapping[str, Ends] | None
    log_x: bool | None
    log_y: bool | None
    resolution: int | None
    methods: str | Sequence[str] | None
    losses: str | Sequence[str] | None
    slice: bool | None

class ReadKeywords(TypedDict, total=False):
    separator: str | None
    decimal: str | None
    header: bool | None
    skip: int | None
    table: int | str | None
    missing: str | Sequence[str] | None
    text: str | Sequence[str] | None
    skip_bad_rows: bool | None
    encoding: str | None

class TrainKeywords(ReadKeywords, total=False):
    loss: str | None
    loss_scale: float | None
    x: str | Sequence[str] | None
    ignore: str | Sequence[str] | None
    weights: ArrayLike | None
    names: str | Sequence[str] | None
    l1: float | None
    l2: float | None
    intercept: bool | None
    method: str | None
    step: float | None
    batch_size: int | None
    epochs: int | None
    schedule: str | None
    average: bool | None
    shuffle: bool | None
    momentum: float | None
    seed: int | None
    holdout: float | None
    patience: int | None
    tolerance: float | None
    max_iter: int | None
    max_evaluations: int | None
    max_seconds: float | None
    memory: int | None
    threads: int | None
    callback: Callable[[Any], bool | None] | None

class SimulateKeywords(TypedDict, total=False):
    range: tuple[float, float] | None
    points: int | None
    noise: float | None
    poisson: bool | None
    events: bool | None
    sigma: str | None
    sigma_x: str | None
    covariance: ArrayLike | None
    trials: int | None
    seed: int | None
