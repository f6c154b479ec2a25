"""Scalable problems after the descriptions of COPS 3.0 and of Lukšan and Vlček (1999).

Each is written once, in operations that NumPy arrays and CasADi's symbols share. Differential
equations are discretized by the trapezoidal rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

INF = np.inf
Array = Any


@dataclass
class Problem:
    """Each function is given the variables and a function that sums. Constraints give lists."""

    cost: Callable[[Array, Callable[[Array], Any]], Any]
    start: Array
    zero: Callable[[Array, Callable[[Array], Any]], list[Array]] | None = None
    negative: Callable[[Array, Callable[[Array], Any]], list[Array]] | None = None
    lower: Array = field(default=-INF)
    upper: Array = field(default=INF)
    #: A constant dense Hessian, for Ipopt alone: CasADi would take minutes to derive it.
    hessian: Array | None = None


def blocks(z: Array, count: int, length: int) -> list[Array]:
    return [z[k * length : (k + 1) * length] for k in range(count)]


def trapezoids(h: Any, states: list[Array], rates: list[Array]) -> list[Array]:
    return [y[1:] - y[:-1] - h / 2 * (f[1:] + f[:-1]) for y, f in zip(states, rates, strict=True)]


def windows(x: Array, width: int, stride: int = 1) -> list[Array]:
    """Entry j holds variable j of each window."""
    last = (x.shape[0] - width) // stride * stride
    return [x[j : j + last + 1 : stride] for j in range(width)]


def box(n: int, *sides: tuple[float, float]) -> dict[str, Array]:
    lower, upper = np.repeat(np.array(sides, float).T, n, axis=1)
    return {"lower": lower, "upper": upper}


def with_time(limits: dict[str, Array], least: float) -> dict[str, Array]:
    return {"lower": np.r_[limits["lower"], least], "upper": np.r_[limits["upper"], INF]}


FREE = (-INF, INF)


def hanging_chain(n: int = 2000) -> Problem:
    h, t = 1 / (n - 1), np.linspace(0, 1, n)

    def integral(f: Array, total: Any) -> Any:
        return h / 2 * total(f[1:] + f[:-1])

    def zero(z: Array, total: Any) -> list[Array]:
        x, u = blocks(z, 2, n)
        length = integral(np.sqrt(1 + u**2), total)
        return [*trapezoids(h, [x], [u]), length - 4, x[0] - 1, x[n - 1] - 3]

    start = np.r_[8 * t * (t / 2 - 0.25) + 1, 8 * (t - 0.25)]
    return Problem(lambda z, total: integral(z[:n] * np.sqrt(1 + z[n:] ** 2), total), start, zero)


def cam_shape(n: int = 1000) -> Problem:
    angle = 2 * np.pi / (5 * (n + 1))

    def negative(r: Array, _: Any) -> list[Array]:
        def convex(a: Array, b: Array, c: Array) -> Array:
            return 2 * a * c * np.cos(angle) - a * b - b * c

        last, rises = r[n - 1], [r[1:] - r[:-1], r[0] - 1, 2 - r[n - 1]]
        ends = [(1, 1, r[0]), (1, r[0], r[1]), (r[n - 2], last, 2), (last, 2, last)]
        slopes = [sign * rise - 1.5 * angle for rise in rises for sign in (1, -1)]
        return [convex(*windows(r, 3)), *(convex(*end) for end in ends), *slopes]

    return Problem(lambda r, total: -np.pi * total(r) / n, np.full(n, 1.5), None, negative, 1, 2)


def robot_arm(n: int = 400) -> Problem:
    t = np.linspace(0, 1, n)

    def zero(z: Array, _: Any) -> list[Array]:
        rho, theta, phi, *speeds, u_rho, u_theta, u_phi = blocks(z, 9, n)
        inertia = ((5 - rho) ** 3 + rho**3) / 3
        pushes = [u_rho / 5, u_theta / (inertia * np.sin(phi) ** 2), u_phi / inertia]
        states = [rho, theta, phi, *speeds]
        first, last = [4.5, 0, np.pi / 4, 0, 0, 0], [4.5, 2 * np.pi / 3, np.pi / 4, 0, 0, 0]
        ends = [y[0] - a for y, a in zip(states, first, strict=True)]
        ends += [y[n - 1] - b for y, b in zip(states, last, strict=True)]
        return trapezoids(z[9 * n] / (n - 1), states, speeds + pushes) + ends

    turn = [2 * np.pi / 3 * t**2, np.full(n, np.pi / 4), 0 * t, 4 * np.pi / 3 * t]
    start = np.concatenate([np.full(n, 4.5), *turn, np.zeros(4 * n), [1]])
    limits = box(n, (0, 5), (-np.pi, np.pi), (0, np.pi), *[FREE] * 3, *[(-1, 1)] * 3)
    return Problem(lambda z, _: z[9 * n], start, zero, **with_time(limits, 0))


def particle_steering(n: int = 2000) -> Problem:
    t = np.linspace(0, 1, n)

    def zero(z: Array, _: Any) -> list[Array]:
        *states, u = blocks(z, 5, n)
        _, y, vx, vy = states
        rates = [vx, vy, 100 * np.cos(u), 100 * np.sin(u)]
        ends = [*(state[0] for state in states), y[n - 1] - 5, vx[n - 1] - 45, vy[n - 1]]
        return trapezoids(z[5 * n] / (n - 1), states, rates) + ends

    limits = with_time(box(n, *[FREE] * 4, (-np.pi / 2, np.pi / 2)), 0)
    return Problem(
        lambda z, _: z[5 * n], np.r_[0 * t, 5 * t, 45 * t, 0 * t, 0 * t, 1], zero, **limits
    )


def goddard_rocket(n: int = 1000) -> Problem:
    t = np.linspace(0, 1, n)

    def zero(z: Array, _: Any) -> list[Array]:
        height, speed, mass, thrust = blocks(z, 4, n)
        drag = 310 * speed**2 * np.exp(-500 * (height - 1))
        rates = [speed, (thrust - drag) / mass - 1 / height**2, -2 * thrust]
        ends = [height[0] - 1, speed[0], mass[0] - 1, mass[n - 1] - 0.6]
        return trapezoids(z[4 * n] / (n - 1), [height, speed, mass], rates) + ends

    start = np.r_[np.ones(n), t * (1 - t), 1 - 0.4 * t, np.full(n, 1.75), 1]
    limits = with_time(box(n, (1, INF), (0, INF), (0.6, 1), (0, 3.5)), 0)
    return Problem(lambda z, _: -z[n - 1], start, zero, **limits)


def catalyst_mixing(n: int = 2000) -> Problem:
    def zero(z: Array, _: Any) -> list[Array]:
        a, b, u = blocks(z, 3, n)
        rates = [u * (10 * b - a), u * (a - 10 * b) - (1 - u) * b]
        return [*trapezoids(1 / (n - 1), [a, b], rates), a[0] - 1, b[0]]

    start = np.r_[np.ones(n), np.zeros(2 * n)]
    return Problem(
        lambda z, _: z[n - 1] + z[2 * n - 1] - 1, start, zero, **box(n, FREE, FREE, (0, 1))
    )


class Grid:
    """The unit square, with n points on a side."""

    def __init__(self, n: int) -> None:
        self.h = 1 / (n - 1)
        self.x, self.y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, n)] * 2))
        self.depth = np.minimum(np.minimum(self.x, 1 - self.x), np.minimum(self.y, 1 - self.y))
        self.edge = self.depth < self.h / 2
        self.corner = np.arange(n * n).reshape(n, n)[:-1, :-1].ravel()
        self.n = n

    def slopes(self, v: Array) -> list[tuple[Array, Array]]:
        """On the lower and the upper triangle of each cell."""
        a, b, c, d = (v[self.corner + offset] for offset in (0, 1, self.n, self.n + 1))
        return [((b - a) / self.h, (c - a) / self.h), ((d - c) / self.h, (d - b) / self.h)]


def elastic_torsion(n: int = 100) -> Problem:
    grid = Grid(n)

    def cost(v: Array, total: Any) -> Any:
        stretch = sum(total(p**2 + q**2) for p, q in grid.slopes(v))
        return grid.h**2 * (stretch / 4 - 5 * total(v))

    return Problem(cost, grid.depth, lower=-grid.depth, upper=grid.depth)


def minimal_surface(n: int = 70) -> Problem:
    grid = Grid(n)
    frame = 1 - (2 * grid.x - 1) ** 2
    obstacle = 1.0 * (np.maximum(abs(grid.x - 0.5), abs(grid.y - 0.5)) <= 0.25)

    def cost(v: Array, total: Any) -> Any:
        return grid.h**2 / 2 * sum(total(np.sqrt(1 + p**2 + q**2)) for p, q in grid.slopes(v))

    lower, upper = np.where(grid.edge, frame, obstacle), np.where(grid.edge, frame, INF)
    return Problem(cost, np.maximum(frame, lower), lower=lower, upper=upper)


def repeated(n: int, *values: float) -> Array:
    return np.resize(np.array(values, float), n)


def as_inequalities(problem: Problem) -> Problem:
    return Problem(problem.cost, problem.start, negative=problem.zero)


def chained_rosenbrock(n: int = 100_000) -> Problem:
    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c = windows(x, 3)
        return [
            3 * b**3 + 2 * c - 5 + np.sin(b - c) * np.sin(b + c) + 4 * b - a * np.exp(a - b) - 3
        ]

    def cost(x: Array, total: Any) -> Any:
        return total(100 * (x[:-1] ** 2 - x[1:]) ** 2 + (x[:-1] - 1) ** 2)

    return Problem(cost, repeated(n, -1.2, 1), zero)


def chained_wood(n: int = 2000) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        a, b, c, d = windows(x, 4, 2)
        valleys = 100 * (a**2 - b) ** 2 + (a - 1) ** 2 + 90 * (c**2 - d) ** 2 + (c - 1) ** 2
        return total(valleys + 10 * (b + d - 2) ** 2 + (b - d) ** 2 / 10)

    def zero(x: Array, _: Any) -> list[Array]:
        band = windows(x, 7)
        return [(2 + 5 * band[5] ** 2) * band[5] + 1 + sum(y * (1 + y) for y in band)]

    return Problem(cost, repeated(n, -2, 1), zero)


def chained_powell(n: int = 10_000) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        a, b, c, d = windows(x, 4, 2)
        return total((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4)

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, y, z = x[0], x[1], x[n - 2], x[n - 1]
        return [3 * a**3 + 2 * b - 5 + np.sin(a - b) * np.sin(a + b), 4 * y - y * np.exp(y - z) - 3]

    return Problem(cost, repeated(n, 3, -1, 0, 1), zero)


def chained_cragg_levy(n: int = 5000) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        a, b, c, d = windows(x, 4, 2)
        steep = (np.exp(a) - b) ** 4 + 100 * (b - c) ** 6 + np.tan(c - d) ** 4
        return total(steep + a**8 + (d - 1) ** 2)

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c = windows(x, 3)
        return [8 * b * (b**2 - a) - 2 * (1 - b) + 4 * (b - c**2)]

    return Problem(cost, repeated(n, 1, 2, 2, 2), zero)


def broyden_tridiagonal(n: int = 10_000) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        a, b, c = windows(x, 3)
        return total(np.fabs((3 - 2 * b) * b - a - c + 1) ** (7 / 3))

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c, d, e = windows(x[1:-1], 5)
        middle = 8 * c * (c**2 - b) - 2 * (1 - c) + 4 * (c - d**2)
        return [middle + b**2 - a + d - e**2, x[0], x[n - 1]]

    return Problem(cost, np.r_[0, -np.ones(n - 2), 0], zero)


def boundary_value(n: int = 1000) -> Problem:
    h, t = 1 / (n + 1), np.arange(2, n) / (n + 1)

    def cost(x: Array, total: Any) -> Any:
        a, b, c, d, e = windows(x, 5, 5)
        first = a**2 + b**2 + c**2 + d**2 + e**2 - 10 + 0.002008
        second, third = b * c - 5 * d * e + 0.0019, a**3 + b**3 + 1 + 0.000261
        return total(np.exp(a * b * c * d * e) + 10 * (first**2 + second**2 + third**2))

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c = windows(x, 3)
        return [2 * b + h**2 * (b + t + 1) ** 3 / 2 - a - c]

    return Problem(cost, repeated(n, -1, 2), zero)


def chained(n: int, stride: int, terms: Any, conditions: Any, start: tuple[float, ...]) -> Problem:
    """A small problem of Hock and Schittkowski, on overlapping windows of five variables."""
    n = 5 + (n - 5) // stride * stride
    return Problem(
        lambda x, total: total(terms(*windows(x, 5, stride))),
        repeated(n, *start),
        lambda x, _: conditions(*windows(x, 5, stride)),
    )


def hs46_terms(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    return (a - b) ** 2 + (c - 1) ** 2 + (d - 1) ** 4 + (e - 1) ** 6


def hs47_terms(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    return (a - b) ** 2 + (b - c) ** 2 + (c - d) ** 4 + (d - e) ** 4


def hs51_terms(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    return (a - b) ** 4 + (b + c - 2) ** 2 + (d - 1) ** 2 + (e - 1) ** 2


def hs52_conditions(a: Array, b: Array, c: Array, d: Array, e: Array) -> list[Array]:
    return [a**2 + 3 * b, c**2 + d - 2 * e, b**2 - e]


def chained_hs46(n: int = 10_000) -> Problem:
    def conditions(a: Array, b: Array, c: Array, d: Array, e: Array) -> list[Array]:
        return [a**2 * d + np.sin(d - e) - 1, b + c**4 * d**2 - 2]

    return chained(n, 3, hs46_terms, conditions, (2, 1.5, 0.5))


def chained_hs47(n: int = 10_000) -> Problem:
    def conditions(a: Array, b: Array, c: Array, d: Array, e: Array) -> list[Array]:
        return [a + b**2 + c**2 - 3, b + c**2 + d - 1, a * e - 1]

    return chained(n, 4, hs47_terms, conditions, (2, 1.5, -1, 0.5))


def chained_hs48(n: int = 5000) -> Problem:
    def conditions(a: Array, b: Array, c: Array, d: Array, e: Array) -> list[Array]:
        return [a + b**2 + c + d + e - 5, c**2 - 2 * (d + e) - 3]

    def terms(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
        return (a - 1) ** 2 + (b - c) ** 2 + (d - e) ** 4

    return chained(n, 3, terms, conditions, (3, 5, -3))


def chained_hs51(n: int = 50_000) -> Problem:
    def conditions(a: Array, b: Array, c: Array, d: Array, e: Array) -> list[Array]:
        return [a**2 + 3 * b - 4, c**2 + d - 2 * e, b**2 - e]

    return chained(n, 4, hs51_terms, conditions, (2.5, 0.5, 2, -1))


def chained_hs52(n: int = 5000) -> Problem:
    def terms(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
        return (4 * a - b) ** 2 + (b + c - 2) ** 4 + (d - 1) ** 2 + (e - 1) ** 2

    return chained(n, 4, terms, hs52_conditions, (2,))


def journal_bearing(n: int = 100) -> Problem:
    grid = Grid(n)
    angle = 2 * np.pi * grid.x
    weights = ((1 + 0.1 * np.cos(angle + np.pi * grid.h)) ** 3)[grid.corner]

    def cost(v: Array, total: Any) -> Any:
        flows = [(p / (2 * np.pi)) ** 2 + (q / 20) ** 2 for p, q in grid.slopes(v)]
        work = total(weights * (flows[0] + flows[1])) / 4 - total(0.1 * np.sin(angle) * v)
        return 40 * np.pi * grid.h**2 * work

    start = np.where(grid.edge, 0, np.maximum(np.sin(angle), 0))
    return Problem(cost, start, lower=0, upper=np.where(grid.edge, 0, INF))


def hang_glider(n: int = 400) -> Problem:
    t = np.linspace(0, 1, n)

    def zero(z: Array, _: Any) -> list[Array]:
        x, y, vx, vy, lift = blocks(z, 5, n)
        offset = (x / 100 - 2.5) ** 2
        rise = vy - 2.5 * (1 - offset) * np.exp(-offset)
        force = 1.13 * 14 / 2 / 100 * np.sqrt(vx**2 + rise**2)
        drag = 0.034 + 0.069662 * lift**2
        pushes = [-force * (lift * rise + drag * vx), force * (lift * vx - drag * rise) - 9.81]
        ends = [x[0], y[0] - 1000, y[n - 1] - 900]
        ends += [part for k in (0, n - 1) for part in (vx[k] - 13.23, vy[k] + 1.288)]
        return trapezoids(z[5 * n] / (n - 1), [x, y, vx, vy], [vx, vy, *pushes]) + ends

    start = np.r_[13.23 * t, 1000 - 100 * t, np.repeat([13.23, -1.288, 0.7], n), 1]
    limits = with_time(box(n, (0, INF), FREE, (0, INF), FREE, (0, 1.4)), 0.1)
    return Problem(lambda z, _: -z[n - 1], start, zero, **limits)


def gas_oil(n: int = 2001) -> Problem:
    """Three rate constants from noisy concentrations, which are simulated here."""
    t = np.linspace(0, 1, n)
    oil = 1 / (1 + 13 * t)
    gas = np.zeros(n)
    for k in range(1, n):
        gas[k] = gas[k - 1] + (12 * oil[k] ** 2 - 8 * gas[k - 1]) / (n - 1)
    seen = np.random.default_rng(0).normal([oil[::100], gas[::100]], 0.01)

    def cost(z: Array, total: Any) -> Any:
        return sum(
            total((y[::100] - data) ** 2) for y, data in zip(blocks(z, 2, n), seen, strict=True)
        )

    def zero(z: Array, _: Any) -> list[Array]:
        a, b = blocks(z, 2, n)
        rates = [-(z[2 * n] + z[2 * n + 2]) * a**2, z[2 * n] * a**2 - z[2 * n + 1] * b]
        return [*trapezoids(1 / (n - 1), [a, b], rates), a[0] - 1, b[0]]

    start = np.r_[np.repeat(seen, 100, axis=1)[:, :n].ravel(), 0, 0, 0]
    return Problem(cost, start, zero, lower=np.r_[np.full(2 * n, -INF), 0, 0, 0])


def broyden_banded(n: int = 4999) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        band = windows(x, 7)
        terms = (2 + 5 * band[5] ** 2) * band[5] + 1 + sum(y * (1 + y) for y in band)
        return total(np.fabs(terms) ** (7 / 3))

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c = windows(x, 3, 2)
        return [4 * b - (a - c) * np.exp(a - b - c) - 3]

    return Problem(cost, np.full(n, 3.0), zero)


def trigonometric(n: int = 5000) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        a, b, c = windows(x, 3)
        return total(np.arange(1, n - 1) * (1 - np.cos(b) + np.sin(a) - np.sin(c)))

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c, d = (x[k] for k in range(4))
        w, v, y, z = (x[k] for k in range(n - 4, n))
        return [
            4 * (a - b**2) + b - c**2,
            8 * b * (b**2 - a) - 2 * (1 - b) + 4 * (b - c**2) + c - d**2,
            8 * y * (y**2 - v) - 2 * (1 - y) + 4 * (y - z**2) + v**2 - w,
            8 * z * (z**2 - y) - 2 * (1 - z) + y**2 - v,
        ]

    return Problem(cost, np.ones(n), zero)


def generalized_brown(n: int = 10_000) -> Problem:
    def cost(x: Array, total: Any) -> Any:
        a, b = windows(x, 2, 2)
        return total((a**2) ** (b**2 + 1) + (b**2) ** (a**2 + 1))

    def zero(x: Array, _: Any) -> list[Array]:
        a, b, c = windows(x, 3)
        return [(3 - 2 * b) * b + 1 - a - 2 * c]

    return Problem(cost, repeated(n, -1, 1), zero)


def chained_hs49(n: int = 10_000) -> Problem:
    def conditions(a: Array, b: Array, c: Array, d: Array, e: Array) -> list[Array]:
        return [a**2 + b + c + 4 * d - 7, c**2 - 5 * e - 6]

    return chained(n, 3, hs46_terms, conditions, (10, 7, -3))


def chained_hs50(n: int = 5000) -> Problem:
    def conditions(*x: Array) -> list[Array]:
        return [x[k] ** 2 + 2 * x[k + 1] + 3 * x[k + 2] - 6 for k in range(3)]

    return chained(n, 4, hs47_terms, conditions, (35, 11, 5, -5))


def chained_hs53(n: int = 100_000) -> Problem:
    return chained(n, 4, hs51_terms, hs52_conditions, (2,))


def portfolio(n: int = 1000) -> Problem:
    """Long only, with a dense covariance."""
    random = np.random.default_rng(0)
    loadings = random.normal(0, 0.1, (n, 20))
    covariance = loadings @ loadings.T + np.diag(random.uniform(0.01, 0.1, n))
    gains = random.normal(0.05, 0.03, n)
    return Problem(
        lambda w, total: total(w * (covariance @ w - 0.1 * gains)),
        np.full(n, 1 / n),
        lambda w, total: [total(w) - 1],
        lower=0,
        hessian=2 * covariance,
    )


def ordered(n: int = 10_001) -> Problem:
    """The nearest rising sequence to a noisy one."""
    y = np.linspace(0, 3, n) ** 2 + np.random.default_rng(0).normal(0, 0.5, n)
    return Problem(
        lambda x, total: total((x - y) ** 2), np.zeros(n), None, lambda x, _: [x[:-1] - x[1:]]
    )


Makers = dict[str, Callable[[], Problem]]
# The method was tuned on these.
TUNED: Makers = {
    make.__name__: make
    for make in (
        *(hanging_chain, cam_shape, robot_arm, particle_steering, goddard_rocket, catalyst_mixing),
        *(elastic_torsion, minimal_surface, chained_rosenbrock, chained_wood, chained_powell),
        *(chained_cragg_levy, broyden_tridiagonal, boundary_value),
        *(chained_hs46, chained_hs47, chained_hs51, chained_hs52),
    )
} | {
    "rosenbrock_inequalities": lambda: as_inequalities(chained_rosenbrock(2000)),
    "hs48_inequalities": lambda: as_inequalities(chained_hs48()),
}
# These were written afterwards.
FRESH: Makers = {
    make.__name__: make
    for make in (
        *(journal_bearing, hang_glider, gas_oil, broyden_banded, trigonometric, generalized_brown),
        *(chained_hs49, chained_hs50, chained_hs53),
    )
} | {"hs47_inequalities": lambda: as_inequalities(chained_hs47(5000))}
QUADRATIC: Makers = {"portfolio": portfolio, "ordered": ordered}
