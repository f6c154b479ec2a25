"""The time that each solver of `talweg.optimize` takes beside SciPy's, with the same arguments.

    python bench/scipy_solvers.py [--seed N] [WORD...]
    python bench/scipy_solvers.py --cluster ATOMS [--runs N] [--seconds S] [--without-scipy]

The second form hops from random starts until it meets the lowest Lennard-Jones energy known.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.optimize

import talweg.optimize

LOWEST_ENERGIES = {13: -44.326801, 38: -173.928427}
#: A name, a call of the module's solver, and the value that the answer is judged by.
Case = tuple[str, Callable[[Any], Any], Callable[[Any], float]]


def sized_cases(random: np.random.Generator, size: int, rows: int) -> Iterator[Case]:
    a, shifts = random.uniform(1, 3), random.uniform(-1, 1, size)
    t = np.linspace(0, 5, rows)
    y = a * np.exp(-1.3 * t) + 0.5 + 0.02 * random.normal(size=rows)

    def system(x):
        padded = np.concatenate([[0], x, [0]])
        return (3 - a * x) * x + 1 - padded[:-2] - 2 * padded[2:]

    def residuals(p):
        return p[0] * np.exp(-p[1] * t) + p[2] - y

    def springs(x):
        return np.sum(np.cosh(x - shifts)) + a * np.sum((x[1:] - x[:-1]) ** 2)

    def missed(x):
        return np.linalg.norm(system(x))

    ones, quiet = np.ones(size), {"disp": False}
    yield f"fsolve {size}", lambda m: m.fsolve(system, -ones), missed
    yield f"root {size}", lambda m: m.root(system, -ones).x, missed
    yield (
        f"leastsq {rows}",
        lambda m: m.leastsq(residuals, [1, 1, 0])[0],
        lambda p: np.sum(residuals(p) ** 2),
    )
    yield f"fmin_bfgs {size}", lambda m: m.fmin_bfgs(springs, ones, **quiet), springs
    yield (
        f"fmin_l_bfgs_b {size}",
        lambda m: m.fmin_l_bfgs_b(springs, ones, approx_grad=True)[0],
        springs,
    )
    limit = {"f_eqcons": lambda x: np.sum(x * x) - 1, "iprint": 0}
    yield f"fmin_slsqp {size}", lambda m: m.fmin_slsqp(springs, ones, **limit), springs
    matrix, target = random.normal(size=(2 * size, size)), random.normal(size=2 * size)

    def distance(x):
        return np.linalg.norm(matrix @ x - target)

    yield f"nnls {size}", lambda m: m.nnls(matrix, target)[0], distance
    yield f"lsq_linear {size}", lambda m: m.lsq_linear(matrix, target, (0, 0.1)).x, distance


def search_cases(random: np.random.Generator, size: int) -> Iterator[Case]:
    shifts, box = random.uniform(-2, 2, size), [(-5, 5)] * size

    def ripples(x):
        return np.sum((x - shifts) ** 2 + 3 * (1 - np.cos(2 * np.pi * (x - shifts)))) + 1

    def bowl(x):
        return np.sum(np.cosh(x - shifts))

    yield f"fmin {size}", lambda m: m.fmin(bowl, np.ones(size), disp=False), bowl
    for name in ("differential_evolution", "dual_annealing"):
        yield (
            f"{name} {size}",
            lambda m, name=name: getattr(m, name)(ripples, box, rng=1).x,
            ripples,
        )
    yield f"basinhopping {size}", lambda m: m.basinhopping(ripples, np.ones(size), rng=1).x, ripples


def scalar_cases(random: np.random.Generator) -> Iterator[Case]:
    e, anomalies = random.uniform(0.1, 0.9), random.uniform(0.5, 3, 10_000)

    def kepler(x, anomaly=anomalies[0]):
        return x - e * np.sin(x) - anomaly

    def well(x):
        return np.exp(x) - 3 * e * x

    yield "brentq", lambda m: m.brentq(kepler, 0, 4), lambda x: abs(kepler(x))
    yield "bisect", lambda m: m.bisect(kepler, 0, 4), lambda x: abs(kepler(x))
    yield "newton", lambda m: m.newton(kepler, 2.0), lambda x: abs(kepler(x))
    yield (
        "newton 10000",
        lambda m: m.newton(kepler, anomalies, args=(anomalies,)),
        lambda x: abs(kepler(x, anomalies)).max(),
    )
    yield "minimize_scalar", lambda m: m.minimize_scalar(well).x, well
    yield "fminbound", lambda m: m.fminbound(well, -3, 3), well


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The least of as many runs as fit in a twentieth of a second, and at least of two."""
    times: list[float] = []
    while sum(times) < 0.05 or (len(times) < 2 and times[0] < 0.2):
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
    return min(times), answer


def compare_solvers(seed: int, words: list[str]) -> None:
    random = np.random.default_rng(seed)
    cases = [*sized_cases(random, 3, 50), *sized_cases(random, 200, 100_000)]
    cases += [*search_cases(random, 2), *search_cases(random, 10), *scalar_cases(random)]
    print(f"{'':28}{'Talweg, ms':>12}{'SciPy, ms':>12}{'ratio':>8}{'Talweg':>14}{'SciPy':>14}")
    for name, call, score in cases:
        if words and not any(word in name for word in words):
            continue
        (ours, x), (theirs, y) = (
            best_time(lambda m=module, call=call: call(m))
            for module in (talweg.optimize, scipy.optimize)
        )
        times = f"{1e3 * ours:12.3f}{1e3 * theirs:12.3f}{theirs / ours:8.1f}"
        print(f"{name:28}{times}{score(x):14.7g}{score(y):14.7g}")


def cluster(atoms: int) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """The energy; and for SciPy, the energy with its gradient."""
    first, second = np.triu_indices(atoms, 1)

    def energy(x):
        places = x.reshape(-1, 3)
        sixth = np.sum((places[first] - places[second]) ** 2, axis=1) ** -3
        return 4 * np.sum(sixth * sixth - sixth)

    def with_gradient(x):
        places = x.reshape(-1, 3)
        gaps = places[:, None] - places
        inverse = 1 / (np.einsum("ijk,ijk->ij", gaps, gaps) + np.diag(np.full(atoms, np.inf)))
        sixth = inverse * inverse * inverse
        forces = np.einsum("ij,ijk->ik", 24 * (1 - 2 * sixth) * sixth * inverse, gaps)
        return 2 * np.sum(sixth * sixth - sixth), forces.ravel()

    return energy, with_gradient


def time_to_lowest(module: Any, atoms: int, seed: int, seconds: float) -> tuple[float, int, float]:
    """The seconds of processor time, the hops, and the lowest energy met."""
    energy, with_gradient = cluster(atoms)
    start = np.random.default_rng(seed).uniform(-0.65, 0.65, 3 * atoms) * atoms ** (1 / 3)
    lowest, began = np.inf, time.process_time()

    def is_over(_: Any, value: float, __: bool) -> bool:
        nonlocal lowest
        lowest = min(lowest, value)
        return lowest < LOWEST_ENERGIES[atoms] + 1e-4 or time.process_time() - began > seconds

    function, local = energy, {}
    if module is scipy.optimize:
        function, local = with_gradient, {"jac": True, "method": "L-BFGS-B"}
    found = module.basinhopping(function, start, 10**9, 0.8, 0.4, local, callback=is_over, rng=seed)
    return time.process_time() - began, found.nit, lowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cluster", type=int, choices=LOWEST_ENERGIES)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--without-scipy", action="store_true")
    given = parser.parse_args()
    if not given.cluster:
        return compare_solvers(given.seed, given.words)
    for module in (talweg.optimize, scipy.optimize)[: 2 - given.without_scipy]:
        time_to_lowest(module, 13, 0, given.seconds)  # Imports what the solver needs.
        seeds = range(given.seed, given.seed + given.runs)
        runs = [time_to_lowest(module, given.cluster, seed, given.seconds) for seed in seeds]
        seconds, hops, lowest = np.transpose(runs)
        found = np.sum(lowest < LOWEST_ENERGIES[given.cluster] + 1e-4)
        print(
            f"{module.__name__}: {found} of {given.runs} reach it; mean {seconds.mean():.4f} s, "
            f"{hops.mean():.0f} hops, energy {lowest.mean():.3f}"
        )


if __name__ == "__main__":
    main()
