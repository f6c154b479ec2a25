"""Minimizing, maximizing and solving equations."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

import talweg._core as _core
from talweg._core import InputError
from talweg._data import Doubles, doubles
from talweg._docstrings import with_keywords
from talweg._kept import Watch, kept
from talweg._model import Function, is_named, signature
from talweg._result import Field, Report, Result, each_as, profiles_by_name
from talweg._untraced import accepts_require

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

    from talweg._keywords import MinimizeKeywords, RootKeywords

    Start = ArrayLike | Mapping[str, float] | None

AnyReport = TypeVar("AnyReport", bound=Report)

#: Problems with more variables than this are not kept for reuse, since they hold much memory.
MOST_KEPT_VARIABLES = 1000
#: A trace is checked against real calls at the start and at the answer; and it takes some to make.
CALLS_TO_CHECK_TRACE, MOST_CALLS_TO_TRACE = 2, 6


class Iterate(NamedTuple):
    """What a callback sees. The start is iteration 0."""

    iteration: int
    x: Doubles
    objective: float
    gradient_norm: float


class Trace(NamedTuple):
    """Every iterate from the start on, with a row of `x` for each."""

    x: Doubles
    objective: Doubles
    gradient_norm: Doubles


class ConstraintState(NamedTuple):
    """`multiplier` is the rate at which the optimum changes as the constraint's limit is raised."""

    text: str
    value: float
    multiplier: float
    active: bool
    violation: float


class LocalMinimum(NamedTuple):
    x: Doubles
    objective: float
    hits: int


def optional_trace(arrays: Any) -> Trace | None:
    return Trace(*arrays) if arrays else None


class MinimizeResult(Result):
    """The outcome of `minimize` or `maximize`."""

    model = Field[str]("The formula, if the objective was one.")
    maximized = Field[bool]("Whether the objective was maximized.")
    gradient = Field[Doubles]("At the answer. Empty if the method needed none.")
    gradient_evaluations = Field[int]("How many of the evaluations included the gradient.")
    hessian = Field[Doubles | None]("With `hessian=True`.")
    inverse_hessian = Field[Doubles | None]("Along the directions that constraints leave free.")
    constraints = Field("The state of each.", each_as(ConstraintState))
    level = Field[float]("The confidence level of intervals.")
    profiles = Field("A Profile for each quantity.", profiles_by_name)
    minima = Field("After a global search, best first.", each_as(LocalMinimum))
    surface = Field[tuple[list[Doubles], Doubles] | None]("After a grid search: axes and values.")
    trace = Field("With `trace=True`.", optional_trace)

    def _album(self, look: dict[str, Any]) -> Any:
        return prepare(*self._kept("_arguments"))[0].album(self._kept("_native"))


class RootResult(Result):
    """The outcome of `root`. `objective` is the 2-norm of the residuals."""

    residuals = Field[Doubles]("Each equation's value at the answer.")
    trace = Field("With `trace=True`.", optional_trace)

    def _album(self, look: dict[str, Any]) -> Any:
        if self.trace is not None:
            return super()._album(look)
        equations, x0, options = self._kept("_arguments")
        return root(equations, x0, **options | {"trace": True, "callback": None})._album(look)


class Comparison(Report, Mapping[str, MinimizeResult]):
    """The outcome of `compare`: a result for each method, by name."""

    def __init__(self, native: Any, codes: Sequence[Any], arguments: tuple[Any, ...]) -> None:
        super().__init__(native)
        runs = native.runs
        self._results = {name: finished(MinimizeResult(r), codes, arguments) for name, r, _ in runs}
        #: The time that each method took.
        self.seconds: dict[str, float] = {name: seconds for name, _, seconds in runs}
        #: The result with the best objective, among those that converged if any did.
        self.best = self._results[native.best]

    _album = MinimizeResult._album

    def __getitem__(self, method: str) -> MinimizeResult:
        return self._results[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)


def limits(lower: Any, upper: Any) -> Doubles:
    """A row (lower, upper) for each value. None is no limit."""

    def side(ends: Any, default: float) -> Doubles:
        ends = np.ravel(ends)
        return np.array(
            [default if e is None else np.squeeze(e) for e in ends]
            if ends.dtype == object
            else ends,
            float,
        )

    return np.column_stack(np.broadcast_arrays(side(lower, -np.inf), side(upper, np.inf)))


def box_of(bounds: Any) -> Doubles:
    """From (lower, upper), or from such a pair for each variable."""
    pairs = np.array(bounds, object, ndmin=2)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError("bounds are a dict by name, a pair (lower, upper), or a list of pairs")
    return limits(pairs[:, 0], pairs[:, 1])


class Variables(NamedTuple):
    """A function's variables: their start, their names if it has any, and how it takes them."""

    start: Doubles
    names: Sequence[str]
    spread: Callable[[Any], Sequence[Any]]

    def bind(self, function: Function, args: Sequence[Any]) -> Function:
        """The function, as one of a vector."""
        if self.spread is whole and not args:
            return function
        return lambda vector: function(*self.spread(vector), *args)


def whole(vector: Any) -> Sequence[Any]:
    return (vector,)


def variables_of(function: Function, x0: Any, extra: int, box: Doubles | None = None) -> Variables:
    """A function takes one array shaped as x0 is, or else an argument for each variable."""
    arguments, required, _ = signature(function)
    names = arguments[: max(required - extra, 0)]
    if x0 is None and box is not None and np.isfinite(box).all():
        middle = np.resize(box.mean(axis=1), max(len(names), len(box)))
        x0 = middle if len(middle) > 1 else middle[0]
    if x0 is None:
        raise InputError("a function needs a start, which says how many variables it has")
    if is_named(x0):
        given = list(x0.keys())
        if set(given) == set(arguments[: len(given)]):
            return Variables(
                doubles([x0[n] for n in arguments[: len(given)]]), arguments[: len(given)], tuple
            )
        if len(names) > 1:
            raise InputError(f"the start names {given}, but the function's variables are {names}")
        return Variables(doubles([x0[name] for name in given]), given, whole)
    start = doubles(x0, "the start")
    if start.ndim == 0 or len(names) == start.size > 1:
        return Variables(start.reshape(-1), names[: start.size], tuple)
    if start.ndim > 1:
        return Variables(start.reshape(-1), (), lambda vector: (vector.reshape(start.shape),))
    return Variables(start, (), whole)


def reuse_key(options: Mapping[str, Any], size: int) -> str:
    """Text that stands for the options, if they are plain enough for that."""
    plain = {**options, "box": options["box"].tolist()} if "box" in options else options
    for name, value in options.items():
        if type(value) not in (bool, int, float, str) and name not in ("box", "names"):
            return ""
    return repr(plain) if size <= MOST_KEPT_VARIABLES else ""


def as_tuple(args: Any) -> tuple[Any, ...]:
    """A function's further arguments, of which a single one may be given bare."""
    return args if isinstance(args, tuple) else (args,)


def shared_options(given: Mapping[str, Any], x0: Any) -> tuple[dict[str, Any], Any, Sequence[Any]]:
    """The options as the library takes them, the start, and the function's further arguments."""
    options = {name: value for name, value in given.items() if value is not None}
    if "start" in options and x0 is not None:
        raise TypeError("the start is given twice")
    if "bounds" in options and not is_named(options["bounds"]):
        options["box"] = box_of(options.pop("bounds"))
    if callback := options.get("callback"):
        options["callback"] = lambda *at: callback(Iterate(*at)) not in (False,)
    return options, options.pop("start", x0), as_tuple(options.pop("args", ()))


def charged_code(
    function: Function, start: Doubles, derivatives: dict[str, Function], options: dict[str, Any]
) -> Any:
    """A `_core.Code`. What the attempt to trace it takes is deducted from the options' budget."""
    if "max_evaluations" not in options and "max_seconds" not in options:
        return _core.Code(function, start, derivatives, "")
    calls, seconds = options.get("max_evaluations"), options.get("max_seconds")
    scant = isinstance(calls, int | float | np.number) and float(calls) <= MOST_CALLS_TO_TRACE
    began = perf_counter()
    code = _core.Code(function, start, derivatives, "the budget is too small" if scant else "")
    if isinstance(calls, int | float | np.number) and not scant:
        checks = CALLS_TO_CHECK_TRACE if code.evaluation == "traced" else 0
        options["max_evaluations"] = calls - code.calls - checks
    if isinstance(seconds, int | float | np.number) and float(seconds) >= 0:
        options["max_seconds"] = max(float(seconds) - (perf_counter() - began), 0)
    return code


def prepare(
    objective: str | Function, x0: Any, given: Mapping[str, Any], maximize: bool
) -> tuple[Any, list[Any]]:
    """A `_core.ObjectiveCall`, and the `_core.Code` of each function: the objective's first."""
    options, x0, args = shared_options(given, x0)
    constraints = options.get("subject_to", ())
    if callable(constraints) or isinstance(constraints, Mapping):
        raise TypeError("a constraint is a formula, or (function, lower, upper)")
    if isinstance(constraints, str) or (constraints and callable(constraints[0])):
        constraints = options["subject_to"] = [constraints]
    if isinstance(objective, str):
        if args or not all(isinstance(each, str) for each in constraints):
            raise InputError("a formula takes no args, and its constraints are formulas too")
        return _core.ObjectiveCall(objective, {**options, "start": x0}, maximize, ""), []
    variables = variables_of(objective, x0, len(args), options.get("box"))
    function, derivatives = variables.bind(objective, args), {}
    if "gradient" in options:
        derivatives["gradient"] = variables.bind(options.pop("gradient"), args)
    codes = [charged_code(function, variables.start, derivatives, options)]
    if constraints:
        options["subject_to"] = [each for each in constraints if isinstance(each, str)]
        for code, lower, upper in (each for each in constraints if not isinstance(each, str)):
            codes.append(_core.Code(variables.bind(code, ()), variables.start, {}, ""))
            options["subject_to"].append((codes[-1], limits(lower, upper)))
    if variables.names:
        options["names"] = variables.names
    key = reuse_key(options, variables.start.size)
    return _core.ObjectiveCall(codes[0], options, maximize, key), codes


def evaluation_of(codes: Sequence[Any]) -> tuple[str, str]:
    """How the functions ran, and why. One callback among them decides it."""
    for k, code in enumerate(codes):
        if code.evaluation == "callback":
            return "callback", f"in constraint {k}, {code.reason}" if k else code.reason
    return "traced" if codes else "formula", ""


def finished(result: AnyReport, codes: Sequence[Any], arguments: tuple[Any, ...]) -> AnyReport:
    result.evaluation, result.reason = evaluation_of(codes)
    objective, x0, options, *rest = arguments
    large: list[Any] = []
    # A start is small beside the work on it, so it is always copied.
    x0 = x0.copy() if isinstance(x0, np.ndarray | list | dict) else x0
    result._arguments = objective, x0, options and kept(options, large), *rest
    if large:
        result._watch = Watch(large)
    return result


@accepts_require
@with_keywords(_core.minimize_keywords())
def minimize(
    objective: str | Function, x0: Start = None, **options: Unpack[MinimizeKeywords]
) -> MinimizeResult:
    """Find the minimum that a start leads to.

    The objective is a formula, or a NumPy function of one array or of several numbers. `x0` gives
    the start in order or by name. A formula's variables need none: they begin at 0.

    `args` are further arguments for the function. `gradient` is a function too; if the objective is
    traced, it is only checked. `bounds` is a dict by name, a pair (lower, upper) for every
    variable, or a list of pairs. A constraint is a relation such as `"x + y <= 1"`, or
    `(function, lower, upper)`. `fix`, `tie` and `derive` are dicts, as in `fit`.

    Bad input raises InputError. A run that fails is returned, with its status and best point.
    """
    call, codes = prepare(objective, x0, options, False)
    return finished(MinimizeResult(call.solve()), codes, (objective, x0, options, False))


@accepts_require
def maximize(
    objective: str | Function, x0: Start = None, **options: Unpack[MinimizeKeywords]
) -> MinimizeResult:
    """Find the maximum that a start leads to. The arguments are those of `minimize`."""
    call, codes = prepare(objective, x0, options, True)
    return finished(MinimizeResult(call.solve()), codes, (objective, x0, options, True))


@accepts_require
def compare(
    objective: str | Function,
    x0: Start = None,
    *,
    methods: Sequence[str] = (),
    maximize: bool = False,
    **options: Unpack[MinimizeKeywords],
) -> Comparison:
    """Run several methods from one start: by default, all that suit. See `minimize`."""
    call, codes = prepare(objective, x0, options, maximize)
    native = call.compare([methods] if isinstance(methods, str) else methods)
    arguments = objective, x0, options, maximize
    return finished(Comparison(native, codes, arguments), codes, arguments)


@accepts_require
@with_keywords(_core.root_keywords())
def root(
    equations: str | Sequence[str] | Function, x0: Start = None, **options: Unpack[RootKeywords]
) -> RootResult:
    """Solve one equation, or a system with as many equations as unknowns.

    The equations are formulas such as `"x^2 == 2"`, or a function that returns their residuals.
    With one unknown, `bounds=(a, b)` and no start, the root is bracketed. The arguments take
    the forms that they do in `minimize`.

    `converged` means a true root: not a pole, a jump, a near miss or an underflow.
    """
    settings, start, args = shared_options(options, x0)
    codes = []
    if callable(equations):
        variables = variables_of(equations, start, len(args), settings.get("box"))
        codes.append(charged_code(variables.bind(equations, args), variables.start, {}, settings))
        settings.update(names=variables.names, start=None if start is None else variables.start)
        native = _core.root(codes[0], settings)
    else:
        formulas = [equations] if isinstance(equations, str) else equations
        native = _core.root(formulas, {**settings, "start": start})
    return finished(RootResult(native), codes, (equations, x0, options))
