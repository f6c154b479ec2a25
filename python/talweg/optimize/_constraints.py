"""Bounds and constraints. The classes stand in for SciPy's, where it is not installed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import talweg._core as _core
from talweg._data import Doubles
from talweg._minimize import box_of, limits
from talweg._model import Function
from talweg.optimize._common import with_arguments


class Bounds:
    """`lb <= x <= ub`. Every point that is evaluated keeps to them."""

    def __init__(self, lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False) -> None:
        try:
            self.lb, self.ub, self.keep_feasible = np.broadcast_arrays(
                *np.atleast_1d(lb, ub, keep_feasible)
            )
        except ValueError:
            raise ValueError("`lb`, `ub`, and `keep_feasible` must be broadcastable.") from None

    def __repr__(self) -> str:
        return f"Bounds({self.lb!r}, {self.ub!r})"

    def residual(self, x: Any) -> tuple[Doubles, Doubles]:
        """The slack above the lower bounds and below the upper ones."""
        return x - self.lb, self.ub - x


class LinearConstraint:
    """`lb <= A @ x <= ub`."""

    def __init__(
        self, A: Any, lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False
    ) -> None:
        self.A = A if hasattr(A, "toarray") else np.atleast_2d(A).astype(float)
        if self.A.ndim != 2:
            raise ValueError("`A` must have exactly two dimensions.")
        try:
            self.lb, self.ub = (
                np.broadcast_to(e, self.A.shape[:1]).astype(float) for e in (lb, ub)
            )
        except ValueError:
            raise ValueError("`lb` and `ub` must be broadcastable to the rows of `A`.") from None
        self.keep_feasible = keep_feasible

    def residual(self, x: Any) -> tuple[Doubles, Doubles]:
        """The slack above the lower limits and below the upper ones."""
        return self.A @ x - self.lb, self.ub - self.A @ x


@dataclass(eq=False)
class NonlinearConstraint:
    """`lb <= fun(x) <= ub`."""

    fun: Function
    lb: Any
    ub: Any
    jac: Any = "2-point"
    hess: Any = None
    keep_feasible: Any = False
    finite_diff_rel_step: Any = None
    finite_diff_jac_sparsity: Any = None


def dense(matrix: Any) -> Any:
    if hasattr(matrix, "toarray"):
        return matrix.toarray()
    return matrix @ np.eye(matrix.shape[1]) if hasattr(matrix, "matvec") else matrix


def box_for(bounds: Any, size: int) -> Doubles:
    """A row (lower, upper) for each variable, from a Bounds or from pairs."""
    box = limits(bounds.lb, bounds.ub) if hasattr(bounds, "lb") else box_of(list(bounds))
    if len(box) not in (1, size):
        raise ValueError("The number of bounds is not compatible with the length of `x0`.")
    if (box[:, 0] > box[:, 1]).any():
        raise ValueError("An upper bound is less than the corresponding lower bound.")
    return np.ascontiguousarray(np.broadcast_to(box, (size, 2)))


def from_dict(given: dict[str, Any], number: int) -> NonlinearConstraint:
    if "type" not in given:
        raise KeyError(f"Constraint {number} has no type defined.")
    if not isinstance(given["type"], str):
        raise TypeError("Constraint's type must be a string.")
    if given["type"].lower() not in ("eq", "ineq"):
        raise ValueError(f"Unknown constraint type '{given['type']}'.")
    if "fun" not in given:
        raise ValueError(f"Constraint {number} has no function defined.")
    fun, jac = (with_arguments(given.get(key), given.get("args", ())) for key in ("fun", "jac"))

    def as_number(x: Any) -> Any:
        value = fun(x)
        first = value[0] if type(value) in (list, tuple) and value else value
        if type(first) is bool or getattr(first, "dtype", None) == np.bool_:
            raise TypeError(f"Constraint {number} must return a number, not True or False.")
        return value

    return NonlinearConstraint(as_number, 0, 0 if given["type"].lower() == "eq" else np.inf, jac)


def listed(constraints: Any) -> list[Any]:
    """One constraint or several, each as a LinearConstraint or a NonlinearConstraint."""
    alone = isinstance(constraints, dict) or hasattr(constraints, "lb")
    found = []
    for number, given in enumerate([constraints] if alone and constraints else constraints or ()):
        if isinstance(given, dict):
            found.append(from_dict(given, number))
        elif not hasattr(given, "lb"):
            raise TypeError("Constraints must be dicts, LinearConstraints or NonlinearConstraints.")
        elif np.any(given.keep_feasible):
            raise ValueError("keep_feasible cannot be honoured: only bounds hold at every iterate")
        elif hasattr(given, "A") or hasattr(given, "fun"):
            found.append(given)
        else:
            found.append(NonlinearConstraint(lambda x: x, given.lb, given.ub))
    return found


def values_of(constraint: Any, x: Doubles) -> Doubles:
    return np.ravel(constraint.A @ x if hasattr(constraint, "A") else constraint.fun(x.copy()))


def violations(constraints: list[Any], x: Doubles) -> list[Doubles]:
    """How far each value of each constraint lies outside its limits."""
    sides = ((each, values_of(each, x)) for each in constraints)
    return [np.maximum(np.maximum(each.lb - at, at - each.ub), 0) for each, at in sides]


def constraint_code(
    given: Any, start: Doubles, adapted: Callable[[Function], Function] = lambda each: each
) -> tuple[Any, Doubles]:
    """A `_core.Code` for one of the `listed` constraints, and its limits."""
    if hasattr(given, "A"):
        matrix = given.A if hasattr(given.A, "tocoo") else np.asarray(given.A, float)
        if matrix.shape[1] != start.size:
            raise ValueError(
                f"`A` has {matrix.shape[1]} columns, but `x0` has {start.size} values."
            )
        given = NonlinearConstraint(lambda x: matrix @ x, given.lb, given.ub, lambda _: matrix)
    derivatives = {"jacobian": lambda x: dense(given.jac(x))} if callable(given.jac) else {}
    return _core.Code(adapted(given.fun), start, derivatives, ""), limits(given.lb, given.ub)
