"""Random NumPy programs, each compared with its trace at several points.

`python random_programs.py FIRST COUNT` runs those seeds, and prints each program that disagrees.

A program grows a line at a time. NumPy runs each line as it is written, so the next can be chosen
to suit the shapes and types there are, and a line that raises is dropped.
"""

import collections
import random
import re
import sys
import traceback
import warnings
from functools import partial

import numpy as np

import talweg._core as _core
from talweg._minimize import prepare

SIZE = 6
#: One program in so many is traced as the model of a fit.
MODEL_EVERY = 5
NUMBERS = np.random.default_rng(0).uniform(-2, 2, 4096)

# Upper-case letters stand for variables: A and B for any, M for a mask, W for an array to write
# to, and P for a copy of A or a part of it. Each lower-case word in braces has a method below.
EXPRESSIONS = """
A + B; A - B; A * B; A / (3 + abs(B)); A * {number}; {number} - A; A ** 2; -A; +A; abs(A)
A + {data}; A % {divisor}; A // {divisor}; np.fmod(A, {divisor}); np.floor(A); np.ceil(A)
np.trunc(A); np.sign(A); np.sin(A); np.tanh(A); np.exp(-A * A); np.sqrt(1 + A * A); np.sinc(A)
np.hypot(A, B); np.square(A); np.maximum(A, B); np.minimum(A, {data}); np.fmax(A, B)
np.logaddexp(A, B); np.heaviside(A, 0.5); np.add(A, B, dtype={dtype})
np.multiply(A, B, order={order}); np.subtract(A, {data}, casting='unsafe'); A > B; A <= {number}
A != B; A > {data}; M & (A > 0); M | (B < 0); M ^ M; ~M; M + M; M * A; M + 1; M * 2.5
np.logical_and(A, B); np.logical_not(A); np.logical_xor(A, M); A & 1; np.isfinite(A)
sum([M, M, A > 1]); np.where(M, A, B); np.where(M, 1, 2); np.where(A, {number}, B)
np.select([M, A > 1], [A, B], {number}); np.clip(A, -1, {number}); A.clip(None, B)
np.piecewise(A, [A < 0], [np.sin, {number}]); np.nan_to_num(A)
np.piecewise(A, [A < 0], [lambda t: t - t.sum(), 1]); A[{key}]; A[{key}]; A[{key}]; A[{key}]
A[{key}]; np.sum(A[A > 0] ** 2); A[M].mean(); A.T; A.real; A.imag; A.conj(); A.flat[0]; A.item(0)
A.ravel(); A.ravel({order}); A.flatten({order}); A.reshape({reshaped})
A.reshape({reshaped}, order={order}); A.copy(); A.copy({order}); np.copy(A); A.astype({dtype})
A.astype(float, copy=False); A.squeeze(); A.view(); np.asarray(A); np.asarray(A, {dtype})
np.array(A); np.array(A, order={order}, ndmin=2); np.asanyarray(A); np.ascontiguousarray(A)
np.asfortranarray(A); np.atleast_1d(A); np.atleast_2d(A); np.array([A, B])
np.array([A, A * 2], {dtype}); np.swapaxes(A, 0, -1); np.moveaxis(A, {axis}, 0)
np.expand_dims(A, {axis}); np.broadcast_to(A, (2, *np.shape(A))); np.broadcast_arrays(A, B)[1]
np.flip(A, {axes}); np.rot90(A); np.roll(A, {count}, {axes}); np.tile(A, 2); np.repeat(A, 2, {axes})
np.take(A, {indices}, {axes}); np.take(A, [7, -9], mode={mode}); np.delete(A, 0, {axes})
np.insert(A, 1, {number}, {axes}); np.append(A, B); np.concatenate([A, B], {axes})
np.concatenate([A, {data}]); np.stack([A, B], {axis}); np.hstack([A, B]); np.vstack([A, B])
np.column_stack([A, B]); np.r_[A, {number}, B]; np.c_[A, B]; np.split(A, [1], {axis})[1]; np.diag(A)
np.diagonal(A); np.tril(A, {count}); np.triu(A); np.resize(A, 5); np.pad(A, {width})
np.pad(A, {width}, {padding}); np.pad(A, 1, constant_values=(B, 2)); np.zeros({shape})
np.ones({shape}, {dtype}); np.zeros({shape}, order={order}); np.full({shape}, A); np.eye(3)
np.zeros_like(A); np.ones_like(A, {dtype}); np.full_like(A, B); {data}; {data}; np.linspace(A, 2, 3)
np.sum(A); A.sum({axes}); np.sum(A, {axes}, keepdims=True); np.sum(A, where=M)
A.sum(initial={number}); np.sum(A, dtype={dtype}); np.sum([A, B], 0); sum(A); np.prod(A, {axes})
A.mean({axes}); np.var(A, {axes}); np.mean(A, where=M); np.average(A, {axis}, 2 + np.cos(B))
A.max({axes}); np.min(A, {axes}, keepdims=True); np.max(A, where=M, initial=-1); np.ptp(A)
np.any(A, {axes}); M.all({axes}); np.count_nonzero(A); np.nansum(A); np.nanmean(A, {axes})
np.trace(A); np.cumsum(A); A.cumsum({axis}); np.cumprod(A, {axis}); np.{ufunc}.reduce(A, {axes})
np.{ufunc}.accumulate(A, {axis}); np.{ufunc}.outer(A, B); np.median(A); np.diff(A, axis={axis})
np.diff(A, 2); np.diff(A, prepend={number}); np.gradient(A, axis={axis}); np.sort(A)
np.trapezoid(A, axis={axis}); np.polyval(A, B); np.polyval([1, 2, 3], A)
np.interp(A, [-1, 0, 2], [3, 1, 2]); np.convolve(A, B, {span}); np.correlate(A, B, {span})
np.convolve(A, [1, 2, 4], {span}); np.cross(A, B)
np.bincount(np.arange(np.size(A)) % 3, np.ravel(A), {count}); np.meshgrid(A, B)[0]; np.kron(A, B)
A @ B; A @ B.T; A.T @ A; A.dot(B); np.dot(A, B); {data}.T.dot(A); np.inner(A, B); np.outer(A, B)
np.vdot(A, B); np.tensordot(A, B, 1); np.einsum({subscripts}, A); np.einsum({pairing}, A, B)
np.linalg.norm(A + 3, {norm}, {axes}); np.linalg.solve(A @ A.T + np.eye(len(A)), A)
np.linalg.det(A); np.linalg.inv(np.outer(A, A) + np.eye(np.size(A))); A + 1j * B; np.exp(1j * A)
np.angle(A + 3); len(A) * A; A if isinstance(A, np.ndarray) else -A
"""
# NumPy 2.4 crashes if the `out` of cumsum has no axes, which the slice rules out.
STATEMENTS = """
W[{key}] = A; W[{key}] = A; W[{key}] = P; W[{key}] = {number}; W[{key}] += A; W[{key}] *= P
W[...] = A; W[M] = {number}; W[W > 0] = A; W[M] += 1; W[M] = np.sin(A[M]) * B[M]; W += A; W -= P
W *= A; W /= 2; W **= 2; W %= {divisor}; W &= M; A += B; A *= {number}; W.fill(A); W.T[{key}] = A
W.ravel()[0] = A; W.reshape(-1)[::2] += 1; W.real = A; W.flat[0] = +A; W.sort(); np.add(A, B, out=W)
np.multiply(A, 2, W); np.sin(A, out=W, where=M); np.add(A, 1, out=W, casting='unsafe')
np.less(A, B, out=W); np.clip(W, -1, 1, out=W); np.clip(A, 0, 1, W); np.sum(A, 0, out=W)
np.cumsum(2*W, 0, out=W[:]); np.dot(A, B, out=W); np.take(A, [1, 0], out=W)
np.concatenate([A, B], out=W); np.nan_to_num(W, copy=False); np.copyto(W, A)
np.copyto(W, A, where=M); np.putmask(W, M, A); np.putmask(W, W > 0, [1, 2]); np.put(W, [0, -1], +A)
np.place(W, {data} > 0, +A); np.fill_diagonal(W, +A); np.add.at(W, {indices}, A)
np.add.at(W, {key}, P); np.{ufunc}.at(W, {indices}, A)
"""
EXPRESSIONS, STATEMENTS = (
    [each.strip() for each in text.replace("\n", ";").split(";") if each.strip()]
    for text in (EXPRESSIONS, STATEMENTS)
)
WORDS = {
    "number": ["0.7", "-1.3", "2", "1", "True", "np.float64(0.4)", "np.float32(0.3)", "np.int8(3)"],
    "divisor": ["0.37", "-0.61", "2"],
    "dtype": ["float", "float", "bool", "int", "complex", "np.float32", "np.int8"],
    "order": ["'C'", "'F'", "'K'", "'A'"],
    "axis": ["0", "-1", "1"],
    "axes": ["None", "0", "-1", "1", "(0, 1)"],
    "count": ["0", "1", "-1", "4"],
    "indices": ["[0, 1, 0]", "[-1]", "0", "[[0, 1], [1, 1]]"],
    "mode": ["'wrap'", "'clip'"],
    "width": ["1", "(0, 2)"],
    "padding": ["'edge'", "'wrap'", "'reflect'", "'symmetric'", "'mean'"],
    "reshaped": ["-1", "(2, -1)", "(-1, 3)", "(-1, 1)", "(1, 2, -1)"],
    "ufunc": ["add", "multiply", "maximum", "minimum", "subtract", "logical_or", "logaddexp"],
    "span": ["'full'", "'same'", "'valid'"],
    "norm": ["None", "1", "2", "3", "np.inf", "'fro'"],
    "subscripts": ["'ij->ji'", "'ii'", "'ii->i'", "'ij->j'", "'...i->...'", "'i'"],
    "pairing": [
        "'i,i'",
        "'ij,j'",
        "'ij,kj->ki'",
        "'ij,ij->i'",
        "'...i,...i'",
        "'i,j'",
        "'ij,k->j'",
    ],
}
#: These end most traces, and with them the test of the other lines, so they are kept rare.
UNTRACED = ("sort(", "median", "view()", "copy=False)", "t.sum()", "item(", "np.mean(")
SLICES = [
    ":",
    "1:",
    ":-1",
    "::2",
    "::-1",
    "0",
    "-1",
    "1",
    "None",
    "...",
    "[1, 0]",
    "[0, 0, 1]",
    ":0",
]


def data(first, shape, dtype=float):
    size = int(np.prod(shape))
    return (
        (NUMBERS[first : first + size] * (1 if dtype is float else 2)).astype(dtype).reshape(shape)
    )


NAMES = {"np": np, "data": data, "kept": data(7, (2, 3))}


class Writer(dict):
    """Writes one line. As a mapping, it gives the text for each word in braces."""

    def __init__(self, choose, variables):
        self.choose, self.variables = choose, variables
        self.shape = ()

    def __missing__(self, word):
        return self.choose.choice(WORDS[word]) if word in WORDS else getattr(self, f"_{word}")()

    def _shape(self):
        return self.choose.choice([self.shape, self.shape, (3,), (2, 3), (3, 3)])

    def _data(self):
        dtype = self.choose.choice(["float", "float", "float", "int", "bool", "np.float32"])
        return f"data({self.choose.randrange(99)}, {self.shape}, {dtype})"

    def _key(self):
        if self.shape and self.choose.random() < 0.12:
            return f"data({self.choose.randrange(99)}, {self.shape}) > 0"
        return ", ".join(
            self.choose.choices(SLICES, k=self.choose.randint(1, len(self.shape) or 1))
        )

    def pick(self, test):
        """The later variables are the likelier."""
        names = [name for name, value in self.variables.items() if test(value)] or ["p"]
        return self.choose.choices(names, range(1, len(names) + 1))[0]

    def line(self, form):
        subject = self.pick(lambda v: "W" not in form or isinstance(v, np.ndarray))
        self.shape = np.shape(self.variables[subject])

        def suits(value):
            return (
                np.shape(value) in ((), self.shape, self.shape[-1:]) or self.choose.random() < 0.3
            )

        first = self.pick(suits) if "W" in form else subject
        mask = self.pick(lambda v: suits(v) and np.asarray(v).dtype == bool)
        chosen = {
            "W": subject,
            "A": first,
            "B": self.pick(suits),
            "M": mask if mask != "p" else f"({subject} > 0.2)",
            "P": f"{subject}[{self._key()}]",
        }
        return re.sub(r"\b[ABMWP]\b", lambda letter: chosen[letter[0]], form).format_map(self)


def is_moderate(value):
    return np.size(value) <= 60 and bool(np.all(abs(np.asarray(value, complex)) < 1e4))


def replayed(lines, point):
    variables = {"p": point.copy(), "q": None}
    exec("\n".join(["q = kept * p[0]", *lines]), dict(NAMES), variables)
    return variables


def write_program(seed, point):
    """Its lines, and the names of its variables."""
    choose, lines = random.Random(seed), []
    variables = replayed(lines, point)
    for _ in range(choose.randint(3, 14)):
        writes = choose.random() < 0.35
        line = Writer(choose, variables).line(choose.choice(STATEMENTS if writes else EXPRESSIONS))
        if any(each in line for each in UNTRACED) and choose.random() > 0.1:
            continue
        line = line if writes else f"v{len(variables)} = {line}"
        try:
            exec(line, {**NAMES, **variables}, variables)
            if not all(map(is_moderate, variables.values())):
                raise OverflowError
            lines.append(line)
        except Exception:
            variables = replayed(lines, point)
    return lines, list(variables)


def result_of(names):
    """It weighs every element of every variable, so that a lost write shows."""
    parts = (f"np.sum(({v} * weights(np.shape({v}), {k})).real)" for k, v in enumerate(names))
    return " + ".join(parts)


def source_of(lines, names):
    """As an objective, and as a model whose rows are those of the program's vectors."""
    body = ["p = p * 1.0", "q = kept * p[0]", *lines]
    vectors = f"sum(np.real(v) for v in ({', '.join(names)}) if np.shape(v) == x.shape)"
    objective = ["def program(p):", *body, f"return {result_of(names)}"]
    model = [
        "def model(x, a, b):",
        "p = a * x + b",
        *body,
        f"return {vectors} + {result_of(names)}",
    ]
    return "\n".join(map("\n    ".join, (objective, model)))


def weights(shape, first):
    return data(first, shape) + 1j * data(first + 100, shape)


def turns_on_rounding(lines, names, point):
    """Whether errors in the last digit change the result, as they do that of sign(a - a)."""
    noise, found = np.random.default_rng(0), []

    def disturbed(value, size):
        array = np.asarray(value)
        if array.dtype.kind not in "fc" or not array.flags.writeable:
            return value
        if not isinstance(value, np.ndarray):
            return value + type(value)(noise.normal(0, size))
        value += noise.normal(0, size, array.shape).astype(array.dtype)
        return value

    for size in (0, *[1e-14] * 6):
        variables = {**NAMES, "weights": weights, **replayed([], point)}
        with np.errstate(all="ignore"):
            for line in lines:
                exec(line, variables)
                for name in set(names) & set(variables):
                    variables[name] = disturbed(variables[name], size)
        found.append(eval(result_of(names), variables))
    return not np.ptp(found) < 1e-9 * (1 + abs(found[0]))


def objective_pairs(program, points):
    """For each point: it, the trace's value and the real call. Or the reason for no trace."""
    call, (code,) = prepare(program, points[0], {}, False)
    values = call.values(points) if code.evaluation == "traced" else ()
    if code.reason:
        return code.reason
    return [(p, value, partial(program, p)) for p, value in zip(points, values, strict=True)]


def model_pairs(model, points):
    """The same. A formula that is said to hold for any x must not change with x."""
    pairs, formulas = [], set()
    for x, a, b in [(points[0], 1.0, 0.0), (points[0], 0.7, 0.4), (points[1], 1.0, 0.1)]:
        curve = _core.Curve(model, x, SIZE, ["a", "b"], None)
        if curve.reason:
            return curve.reason
        call = _core.FitCall(curve, points[3], {"fix": {"a": a, "b": b}})
        value = points[2] @ call.run().bands(call, None)[0]
        if curve.reason:
            return curve.reason
        formulas |= {curve.formula} if curve.holds_for_any_predictors() else set()
        expected = partial(lambda *at: points[2] @ model(*at), x.copy(), *np.array([a, b]))
        pairs.append((a * x + b, value if len(formulas) < 2 else np.nan, expected))
    return pairs


def judge(seed):
    """How the program ran, and its source. It is "wrong" if the trace differs from NumPy."""
    points = np.random.default_rng(seed).uniform(-2, 2, (4, SIZE))
    lines, names = write_program(seed, points[0])
    source, scope = source_of(lines, names), {**NAMES, "weights": weights}
    exec(source, scope)
    as_model = seed % MODEL_EVERY == 0
    try:
        pairs = (model_pairs if as_model else objective_pairs)(
            scope["model" if as_model else "program"], points
        )
    except Exception as error:
        if all(frame.filename != "<string>" for frame in traceback.extract_tb(error.__traceback__)):
            return "wrong", f"{source}\n# {error!r}"
        pairs = f"the program itself raises {error!r}"
    if isinstance(pairs, str) and "real call" not in pairs:
        return "refused", f"{source}\n# {pairs}"
    for point, value, real_call in (
        [(points[0], np.nan, float)] if isinstance(pairs, str) else pairs
    ):
        try:
            expected = real_call()
        except Exception:
            continue
        if not abs(value - expected) <= 1e-8 * (1 + abs(expected)):
            outcome = "rounding" if turns_on_rounding(lines, names, point) else "wrong"
            return outcome, f"{source}\n# {value}, not {expected}"
    return "traced", source


def run(seeds):
    """The programs' sources, by outcome."""
    found = collections.defaultdict(list)
    with warnings.catch_warnings(), np.errstate(all="raise", under="ignore"):
        warnings.simplefilter("error")
        for seed in seeds:
            outcome, source = judge(seed)
            found[outcome].append(f"# seed {seed}\n{source}")
    return found


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    outcomes = run(range(first, first + count))
    print(*outcomes["wrong"], {name: len(each) for name, each in outcomes.items()}, sep="\n\n")
