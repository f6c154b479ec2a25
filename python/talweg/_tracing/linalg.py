"""Products of arrays, constant sparse matrices, and dense linear algebra."""

from __future__ import annotations

import math
import string
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import talweg._core as _core
from talweg._tracing.functions import inexact, total
from talweg._tracing.indexing import rule, selection
from talweg._tracing.ufuncs import GENERALIZED
from talweg._tracing.values import (
    Rule,
    Value,
    as_result,
    by_parts,
    dtype_of,
    kind_of,
    lifted,
    operand,
    reshaped,
    spread,
    unproxied,
    where,
)


def transposed(a: Value) -> Value:
    return a._view(a._places.swapaxes(-1, -2))


def with_shape(a: Value, shape: Sequence[int]) -> Value:
    return as_result(a._take(a._places.reshape(shape)))


def stored_matrix(a: Value) -> tuple[Value, bool]:
    """A matrix or its transpose, whichever needs no rearranging; and whether it is the latter."""
    return (transposed(a), True) if not a._whole and transposed(a)._whole else (a, False)


def real_product(a: Value, b: Value) -> Value:
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if a.size == 0 or b.size == 0:
        return lifted(np.zeros((*batch, rows, columns)))
    shape = (*batch, rows, columns)
    if b.ndim == 2:
        a, batch = reshaped(a, (-1, inner)) if batch else a, ()
    (a, turn_a), (b, turn_b) = (stored_matrix(spread(t, (*batch, *t.shape[-2:]))) for t in (a, b))
    return _core.matrix_product(a, b, turn_a, turn_b, shape)


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def sparse_product(matrix: Any, b: Value) -> Value:
    entries, b = matrix.tocoo(), lifted(b)
    if matrix.ndim != 2 or b.ndim > 2 or b.shape[0] != matrix.shape[1]:
        raise ValueError("the shapes do not match")
    shape = (matrix.shape[0], *b.shape[1:])
    terms = b[entries.col] * entries.data.reshape(-1, *[1] * (b.ndim - 1))
    places = np.arange(math.prod(shape)).reshape(shape)[entries.row]
    return by_parts(_core.scatter, terms, places, shape)


@rule("scipy.sparse.__matmul__", "scipy.sparse.dot", "scipy.sparse.spmatrix.__mul__")
def matmul(a: Any, b: Any) -> Value:
    a, b = unproxied(a), unproxied(b)
    if is_sparse(a):
        return sparse_product(a, b)
    if is_sparse(b):
        return sparse_product(b.T, lifted(a).T).T
    a, b = operand(a), operand(b)
    kind = kind_of(np.result_type(dtype_of(a), dtype_of(b)))
    a, b = lifted(a), lifted(b)
    if not (a.shape and b.shape) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError("the shapes do not match")
    if a.ndim == b.ndim == 1 and kind == "f":
        return _core.total(a * b)
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if right._kind == "c":
        parts = [by_parts(real_product, left, part) for part in (right.real, right.imag)]
        product = parts[0] + 1j * parts[1]
    else:
        product = by_parts(real_product, left, right)
    product = product != 0 if kind == "b" else product._as(kind, False)
    rows, columns = product.shape[-2:]
    return with_shape(
        product, (*product.shape[:-2], *[rows][: a.ndim - 1], *[columns][: b.ndim - 1])
    )


rule("scipy.sparse.__rmatmul__", "scipy.sparse.spmatrix.__rmul__")(lambda a, b: matmul(b, a))
GENERALIZED["matmul"] = matmul
GENERALIZED["vecdot"] = lambda a, b: matmul(lifted(a).conj()[..., None, :], lifted(b)[..., None])[
    ..., 0, 0
][()]


@rule("dot")
def dot(a: Any, b: Any) -> Value:
    a, b = (np.asarray(t) if type(t) in (int, float) else t for t in (operand(a), operand(b)))
    if 0 in (np.ndim(a), np.ndim(b)):
        return np.multiply(a, b)
    return matmul(a, b) if b.ndim <= 2 else np.tensordot(a, b, (-1, -2))


@rule("cross")
def cross(a: Any, b: Any, *, axis: int = -1) -> Value:
    a, b = (np.moveaxis(operand(each), axis, -1) for each in (a, b))
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    if not a.shape[-1] == b.shape[-1] == 3:
        raise NotImplementedError("vectors of different lengths")
    after, before = (..., [1, 2, 0]), (..., [2, 0, 1])
    return np.moveaxis(a[after] * b[before] - a[before] * b[after], -1, axis)


@rule("inner")
def inner(a: Any, b: Any) -> Value:
    return dot(a, b if np.ndim(a) == 0 or np.ndim(b) < 2 else transposed(lifted(b)))


rule("vdot")(lambda a, b: matmul(np.ravel(operand(a)).conj(), np.ravel(operand(b))))


def explicit_labels(subscripts: str, arrays: Sequence[Value]) -> tuple[list[str], str]:
    """Each operand's labels and the result's, with letters in place of the ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    counts = [a.ndim - len(term.replace("...", "")) for a, term in zip(arrays, terms, strict=True)]
    spare = "".join(c for c in string.ascii_letters if c not in subscripts)[: max(counts)]
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    terms = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, counts, strict=True)]
    return terms, output.replace("...", spare)


def arranged(a: Value, labels: str, order: Sequence[str]) -> Value:
    """The axes in this order. Those that repeat give their diagonal, and the rest are summed."""
    dropped = sorted(set(labels) - set(order))
    view = a._view(np.asarray(np.einsum(f"{labels}->{''.join([*order, *dropped])}", a._places)))
    return total(view, tuple(range(len(order), view.ndim))) if dropped else view


def contracted(a: Value, first: str, b: Value, second: str, needed: str) -> tuple[Value, str]:
    """The product of two operands, summed over the labels that are not needed later."""
    both = [c for c in dict.fromkeys(first) if c in second]
    batch, summed = [c for c in both if c in needed], [c for c in both if c not in needed]
    rows, columns = (
        [c for c in dict.fromkeys(labels) if c in needed and c not in both]
        for labels in (first, second)
    )
    sizes = dict(zip(first + second, a.shape + b.shape, strict=True))

    def matrices(t: Value, labels: str, *groups: list[str]) -> Value:
        shape = [math.prod(map(sizes.__getitem__, group)) for group in groups]
        return reshaped(arranged(t, labels, [c for group in groups for c in group]), shape)

    a, b = matrices(a, first, batch, rows, summed), matrices(b, second, batch, summed, columns)
    labels = "".join(batch + rows + columns)
    return reshaped(matmul(a, b), [sizes[c] for c in labels]), labels


@rule("einsum")
def einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Value:
    """The operands are contracted from left to right."""
    arrays = [*map(lifted, operands)]
    terms, output = explicit_labels(subscripts, arrays)
    if len(arrays) == 1 and set(output) == set(terms[0]):
        places = arrays[0]._places
        return selection(arrays[0], places, np.einsum(subscripts, places))
    if all(each._kind in "bi" for each in arrays):
        raise NotImplementedError("whole numbers")
    sizes: dict[str, int] = {}
    for a, term in zip(arrays, terms, strict=True):
        sizes.update((c, n) for c, n in zip(term, a.shape, strict=True) if sizes.get(c, 1) == 1)
    arrays = [
        spread(inexact(a), tuple(map(sizes.__getitem__, term)))
        for a, term in zip(arrays, terms, strict=True)
    ]
    result, labels = arrays[0], terms[0]
    for k in range(1, len(arrays)):
        needed = "".join([*terms[k + 1 :], output])
        result, labels = contracted(result, labels, arrays[k], terms[k], needed)
    result = arranged(result, labels, output)
    return with_shape(result, result.shape)


@rule("linalg.norm", "scipy.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    x = inexact(x)
    along = {} if axis is None and not keepdims else {"axis": axis, "keepdims": keepdims}
    of_vectors = x.ndim == 1 if axis is None else np.size(axis) == 1
    if ord is None or ord == "fro" or (ord == 2 and of_vectors):
        return np.sqrt(total(abs(x) ** 2 if x._kind == "c" else x * x, **along))
    if not of_vectors or ord == 0:
        raise NotImplementedError(f"ord={ord!r}")
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), **along)
    return total(abs(x) ** ord, **along) ** (1 / ord)


def square(a: Any) -> Value:
    a = operand(a)
    if dtype_of(a).kind in "fc" and dtype_of(a) != np.float64:
        raise NotImplementedError(f"the type {a.dtype}")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.size == 0:
        raise ValueError("the matrix is not square")
    return lifted(a, float)


@rule("linalg.solve")
def solve(a: Any, b: Any) -> Value:
    a, b = square(a), inexact(b)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    # Before version 2, NumPy took such a b for a stack of vectors.
    if b.shape[-2] != a.shape[-1] or (b.ndim == a.ndim - 1 and np.__version__ < "2"):
        raise NotImplementedError("these shapes")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (spread(each, (*batch, *each.shape[-2:])) for each in (a, b))
    return by_parts(lambda part: _core.solve(a, part), b)


@rule("linalg.inv")
def inv(a: Any) -> Value:
    return solve(a, np.broadcast_to(np.eye(np.shape(a)[-1]), np.shape(a)))


class Determinant(NamedTuple):
    sign: Value
    logabsdet: Value


@rule("linalg.slogdet")
def slogdet(a: Any) -> Determinant:
    return Determinant(*_core.log_determinant(square(a)))


def minors(a: Value, columns: list[int]) -> Value:
    """Laplace's expansion of the last rows, whose derivatives hold for a singular matrix too."""
    row = a.shape[-1] - len(columns)
    terms = (
        (-1) ** k * a[..., row, column] * minors(a, columns[:k] + columns[k + 1 :])
        for k, column in enumerate(columns)
    )
    return sum(terms) if columns else 1.0


@rule("linalg.det")
def det(a: Any) -> Value:
    largest_expanded, a = 4, square(a)
    if a.shape[-1] <= largest_expanded:
        return minors(a, list(range(a.shape[-1])))
    sign, logarithm = slogdet(a)
    return sign * np.exp(logarithm)


@rule("linalg.cholesky")
def cholesky(a: Any, *, upper: bool = False) -> Value:
    a = square(a)
    return transposed(_core.cholesky(transposed(a))) if upper else _core.cholesky(a)


@rule("linalg.eigvalsh")
def eigvalsh(a: Any, UPLO: str = "L") -> Value:
    return _core.eigenvalues({"L": square(a), "U": transposed(square(a))}[UPLO.upper()])


def triangle(a: Value, lower: bool, offset: int = 0) -> Value:
    return np.tril(a, -offset) if lower else np.triu(a, offset)


def scipy_form(*names: str) -> Callable[[Rule], Rule]:
    """Registers a function of scipy.linalg, on one matrix. It leaves its operands as they are."""

    def register(function: Rule) -> Rule:
        @rule(*(f"scipy.linalg.{name}" for name in names))
        def call(*arguments: Any, check_finite: bool = True, **more: Any) -> Any:
            return function(*arguments, **more)

        return function

    return register


def one_matrix(a: Any) -> Value:
    if np.ndim(a) != 2:
        raise NotImplementedError("a stack of matrices")
    return square(a)


@scipy_form("solve")
def scipy_solve(a: Any, b: Any, lower: bool = False, *, assume_a: Any = None) -> Value:
    a = one_matrix(a)
    if assume_a in ("pos", "sym", "her", "positive definite", "symmetric", "hermitian"):
        a = triangle(a, lower) + transposed(triangle(a, lower, 1))
    elif assume_a not in (None, "gen", "general"):
        raise NotImplementedError(f"assume_a={assume_a!r}")
    return solve(a, b)


@scipy_form("solve_triangular")
def solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Value:
    a = triangle(one_matrix(a), lower)
    a = where(np.eye(len(a), dtype=bool), 1.0, a) if unit_diagonal else a
    return solve(a if trans in (0, "N") else transposed(a), b)


@scipy_form("cho_solve")
def cho_solve(c_and_lower: Any, b: Any) -> Value:
    factor, lower = c_and_lower
    halfway = solve_triangular(factor, b, int(not lower), bool(lower))
    return solve_triangular(factor, halfway, int(lower), bool(lower))


@scipy_form("cho_factor")
def cho_factor(a: Any, lower: bool = False) -> tuple[Value, bool]:
    """SciPy leaves the other triangle unspecified."""
    return cholesky(one_matrix(a), upper=not lower), lower


scipy_form("cholesky")(lambda a, lower=False: cho_factor(a, lower)[0])
scipy_form("inv")(lambda a: inv(one_matrix(a)))
scipy_form("det")(lambda a: det(one_matrix(a)))
scipy_form("eigvalsh")(lambda a, *, lower=True: eigvalsh(one_matrix(a), "L" if lower else "U"))
