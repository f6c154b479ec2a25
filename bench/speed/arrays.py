"""Large objectives in plain NumPy. Talweg gets the function alone, and each peer its gradient too.

The gradient is written by hand, or comes from JAX. Every time includes tracing and compiling.
"""

import os
from functools import partial

import numpy as np
import scipy
from contenders import Call
from numpy.random import Generator
from workload import Workload

import talweg
import talweg.optimize


def jax_numpy():
    """JAX starts threads, so it is imported only in the row's own process."""
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax, jax.numpy


class Smooth(Workload):
    """`cost(p, xp)` is written once, for NumPy or JAX as `xp`."""

    start: np.ndarray
    lower: np.ndarray | None = None
    tolerance = 1e-9

    def cost(self, p, xp=np):
        raise NotImplementedError

    def by_hand(self, p):
        """The cost and its gradient."""
        raise NotImplementedError

    @property
    def bounds(self):
        return None if self.lower is None else scipy.optimize.Bounds(self.lower, np.inf)

    def talweg(self) -> Call:
        def run(_):
            found = talweg.optimize.minimize(self.cost, self.start, bounds=self.bounds)
            return found.fun if found.success else np.inf

        return Call("Talweg", run)

    def lbfgsb(self, with_gradient, tolerance: float) -> float:
        options = {"ftol": tolerance, "gtol": tolerance, "maxiter": 10**5, "maxfun": 10**5}
        given = {"jac": True, "method": "L-BFGS-B", "bounds": self.bounds, "options": options}
        return scipy.optimize.minimize(with_gradient, self.start, **given).fun

    def peers(self) -> list[Call]:
        jax, jnp = jax_numpy()

        def with_jax(tolerance):
            return self.lbfgsb(jax.jit(jax.value_and_grad(lambda p: self.cost(p, jnp))), tolerance)

        by_hand = Call("L-BFGS-B, gradient by hand", partial(self.lbfgsb, self.by_hand))
        return [by_hand, Call("L-BFGS-B, gradient by JAX", with_jax)]


class Obstacle(Smooth):
    """The least area of a surface that is held at its edges, and lies above a hill."""

    def __init__(self, random: Generator, side: int) -> None:
        self.about, self.data, self.side = f"{side**2:,} bounded variables", {}, side
        self.spacing = 1 / (side + 1)
        grid = self.spacing * np.mgrid[1 : side + 1, 1 : side + 1]
        distances = np.sum((grid.T - random.uniform(0.35, 0.65, 2)) ** 2, axis=-1)
        self.start = self.lower = np.maximum(random.uniform(0.2, 0.4) - 4 * distances, 0).ravel()

    def cells(self, p, xp):
        """Each cell's rise along both axes, and its area."""
        heights = xp.pad(p.reshape(self.side, self.side), 1)
        rises = [heights[1:, :-1] - heights[:-1, :-1], heights[:-1, 1:] - heights[:-1, :-1]]
        return rises, self.spacing * xp.sqrt(self.spacing**2 + rises[0] ** 2 + rises[1] ** 2)

    def cost(self, p, xp=np):
        return self.cells(p, xp)[1].sum()

    def by_hand(self, p):
        rises, areas = self.cells(p, np)
        first, second = (self.spacing**2 * rise / areas for rise in rises)
        gradient = first[:-1, 1:] + second[1:, :-1] - first[1:, 1:] - second[1:, 1:]
        return areas.sum(), gradient.ravel()


class Completion(Smooth):
    """A matrix of low rank, from a fifth of its entries."""

    def __init__(self, random: Generator, rows: int, columns: int, rank: int = 5) -> None:
        self.data, self.shape, self.rank = {}, (rows, columns), rank
        self.known = np.nonzero(random.random(self.shape) < 0.2)
        truth = random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns))
        self.entries = random.normal(truth[self.known], 0.1)
        self.start = random.normal(0, 0.1, (rows + columns) * rank)
        self.about = f"{self.start.size:,} variables, {self.entries.size:,} entries"

    def factors(self, p):
        both = p.reshape(-1, self.rank)
        return both[: self.shape[0]], both[self.shape[0] :]

    def cost(self, p, xp=np):
        (left, right), (rows, columns) = self.factors(p), self.known
        misses = xp.sum(left[rows] * right[columns], axis=1) - self.entries
        return (misses @ misses + p @ p) / 2

    def by_hand(self, p):
        left, right = self.factors(p)
        misses = (left @ right.T)[self.known] - self.entries
        table = scipy.sparse.csr_array((misses, self.known), self.shape)
        return (misses @ misses + p @ p) / 2, np.vstack([table @ right, table.T @ left]).ravel() + p


class Network(Workload):
    """A fixed number of Adam's steps on all rows, for a network with two hidden layers."""

    STEPS, RATE, FEATURES = 60, 0.003, 10
    margin = 1e-4

    def __init__(self, random: Generator, rows: int, width: int) -> None:
        self.data, self.x = {}, random.normal(size=(rows, self.FEATURES))
        self.y = np.sin(self.x[:, :1] * self.x[:, 1:2])
        # The last row of each matrix holds the layer's biases.
        self.shapes = [(self.FEATURES + 1, width), (width + 1, width), (width + 1, 1)]
        self.ends = np.cumsum([0, *map(np.prod, self.shapes)])
        self.start = random.normal(0, 0.1, self.ends[-1])
        self.about = f"{self.start.size:,} weights, {rows:,} rows"

    def forward(self, p, xp):
        """Each layer's matrix and input, and the errors."""
        layers, signal = [], self.x
        for first, end, shape in zip(self.ends, self.ends[1:], self.shapes, strict=False):
            layers.append((p[first:end].reshape(shape), xp.tanh(signal) if layers else signal))
            matrix, entering = layers[-1]
            signal = entering @ matrix[:-1] + matrix[-1]
        return layers, signal - self.y

    def cost(self, p, xp=np):
        return xp.mean(self.forward(p, xp)[1] ** 2)

    def by_hand(self, p):
        layers, errors = self.forward(p, np)
        back, parts = 2 * errors / errors.size, []
        for matrix, entering in reversed(layers):
            parts = [(entering.T @ back).ravel(), back.sum(axis=0), *parts]
            if entering is not self.x:
                back = back @ matrix[:-1].T * (1 - entering**2)
        return np.concatenate(parts)

    def adam(self, gradient_at) -> np.ndarray:
        p, first, second = self.start, 0, 0
        for count in range(1, self.STEPS + 1):
            gradient = np.asarray(gradient_at(p))
            first += 0.1 * (gradient - first)
            second += 0.001 * (gradient**2 - second)
            scale = np.sqrt(second / (1 - 0.999**count)) + 1e-8
            p = p - self.RATE * first / (1 - 0.9**count) / scale
        return p

    def talweg(self) -> Call:
        options = {"method": "adam", "step": self.RATE, "max_iter": self.STEPS}
        return Call("Talweg", lambda _: talweg.minimize(self.cost, self.start, **options).objective)

    def peers(self) -> list[Call]:
        jax, jnp = jax_numpy()

        def with_jax(_):
            return self.adam(jax.jit(jax.grad(lambda p: self.cost(p, jnp))))

        by_hand = Call("back-propagation by hand", lambda _: self.adam(self.by_hand), self.cost)
        return [by_hand, Call("JAX", with_jax, self.cost)]
