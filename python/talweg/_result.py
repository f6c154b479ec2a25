"""What every result has: a verdict, values with their errors, and ways to show and keep them."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar, overload

import talweg._core as _core
from talweg._core import InputError
from talweg._data import Doubles, output_path
from talweg._kept import Watch

T = TypeVar("T")


class Estimate(NamedTuple):
    """A value and its standard error, which is NaN where there is none."""

    name: str
    value: float
    stderr: float
    interval: tuple[float, float] | None
    role: str


class Caveat(NamedTuple):
    """A warning. `code` is a fixed word, such as "undetermined" or "at_bound"."""

    code: str
    parameters: list[str]
    message: str


class Profile(NamedTuple):
    """The best objective at each value of one quantity. Its interval ends at `threshold`."""

    name: str
    values: Doubles
    objective: Doubles
    threshold: float


class Field(Generic[T]):
    """An attribute that is fetched from the library's result when first read, or when pickled."""

    def __init__(self, doc: str, convert: Callable[[Any], T] | None = None) -> None:
        self.__doc__ = doc
        self.convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, result: None, owner: type) -> Field[T]: ...
    @overload
    def __get__(self, result: object, owner: type) -> T: ...
    def __get__(self, result: Any, owner: type) -> Any:
        if result is None:
            return self
        value = getattr(result._native, self.name)
        result.__dict__[self.name] = value = self.convert(value) if self.convert else value
        return value


def estimates(rows: list[Any]) -> dict[str, Estimate]:
    return {row[0]: Estimate(*row) for row in rows}


def profiles_by_name(rows: list[Any]) -> dict[str, Profile]:
    return {row[0]: Profile(*row) for row in rows}


def each_as(kind: Callable[..., T]) -> Callable[[list[Any]], list[T]]:
    """Converts the library's tuples to named ones."""
    return lambda rows: [kind(*row) for row in rows]


class Report:
    """Something from the library that prints, in a terminal and in Jupyter, and can be pickled."""

    text = Field[str]("The report that the command prints.")
    json = Field[str]("The JSON that the command prints.")

    #: How the model ran: "formula", "traced" or "callback".
    evaluation = "formula"
    #: Why a function ran as a callback.
    reason = ""
    #: What was asked for, so that a picture can run it again. It is not pickled.
    _arguments: tuple[Any, ...] | None = None
    #: Over the data that were too large to copy.
    _watch: Watch | None = None

    def __init__(self, native: Any) -> None:
        self._native = native

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """Draw the result with Matplotlib."""
        from talweg._draw import plot

        return plot(self, *arguments, **options)

    def _kept(self, name: str) -> Any:
        if (value := getattr(self, name, None)) is None:
            raise InputError(
                "a result that was saved or pickled no longer has its data, so it cannot be drawn"
            )
        if self._watch and name != "_native":
            self._watch.require_unchanged()
        return value

    def _album(self, look: dict[str, Any]) -> Any:
        """Its `_core.Album`. It may add to `look`, and takes out what only it uses."""
        return self._kept("_native").album()

    def __repr__(self) -> str:
        if self.evaluation == "traced":
            return self.text + "\nThe function was traced, so its derivatives are exact."
        if self.evaluation == "callback":
            return f"{self.text}\nThe function ran as a callback: {self.reason}."
        return self.text.rstrip("\n")

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(repr(self))}</pre>"

    def __getstate__(self) -> dict[str, Any]:
        for kind in type(self).__mro__:
            for name, attribute in vars(kind).items():
                if isinstance(attribute, Field):
                    getattr(self, name)
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_native", "_arguments", "_watch")
        }


class Result(Report):
    """The outcome of a run. A run that fails is a result too, with its status and best point."""

    status = Field[str]('"converged", "iteration_limit", "stalled", "flat", "not_finite", ...')
    message = Field[str]("The verdict in words and, after a failure, what to try.")
    method = Field[str]("The method that ran.")
    objective = Field[float]("The objective at the answer.")
    iterations = Field[int]("How many steps were taken.")
    evaluations = Field[int]("How many times the objective was evaluated.")
    x = Field[Doubles]("The parameters' values, in order.")
    parameters = Field("Each parameter's Estimate, by name.", estimates)
    derived = Field("Each derived quantity's Estimate, by name.", estimates)
    warnings = Field("A Caveat for each warning.", each_as(Caveat))

    @property
    def converged(self) -> bool:
        """Whether a check apart from the solver found the answer to be real."""
        return self.status == "converged"

    @property
    def values(self) -> dict[str, float]:
        """The value of each parameter and derived quantity."""
        return {e.name: e.value for e in self._estimates()}

    @property
    def stderr(self) -> dict[str, float]:
        """The standard errors. NaN for a parameter that is fixed or undetermined."""
        return {e.name: e.stderr for e in self._estimates()}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The confidence intervals, where there are any."""
        return {e.name: e.interval for e in self._estimates() if e.interval}

    def warns(self, code: str) -> bool:
        """Whether there is a warning with this code."""
        return any(warning.code == code for warning in self.warnings)

    def _estimates(self) -> list[Estimate]:
        return [*self.parameters.values(), *self.derived.values()]


class Predictor(Result):
    """A result whose JSON holds all that it needs to predict."""

    def _from_json(self) -> Any:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, for `talweg.load` and `talweg predict`."""
        _core.write_file(output_path(path), self.json)

    def _compiled(self) -> Any:
        """The library's result, which after unpickling is read back from the JSON."""
        if "_native" not in vars(self):
            self._native = self._from_json()
        return self._native
