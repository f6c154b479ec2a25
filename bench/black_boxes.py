"""How many of Moré and Wild's problems each solver solves within so many calls.

    python bench/black_boxes.py [--seed N] [--keep FILE] [SOLVER...]

A problem is solved to an accuracy τ once some point that was tried has made all but the share τ of
the decrease that any solver made, by the true values. A seed other than 0 moves every start by a
tenth. The peers take minutes, so `--keep` saves their runs and reads them again.
"""

import argparse
import contextlib
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from more_wild import PROBLEMS, Problem

#: In units of n + 1 calls.
BUDGETS = (25, 100)
ACCURACIES = (1e-1, 1e-3, 1e-5, 1e-7)
NOISE = 1e-3


def rippled(residuals: Any, x: Any, _: Any) -> float:
    """The paper's deterministic noise."""
    size = np.abs(x)
    wave = 0.9 * np.sin(100 * size.sum()) * np.cos(100 * size.max()) + 0.1 * np.cos(np.sqrt(x @ x))
    return (1 + NOISE * wave * (4 * wave**2 - 3)) * (residuals @ residuals)


def random(residuals: Any, _: Any, generator: Any) -> float:
    return np.sum((residuals * (1 + generator.uniform(-NOISE, NOISE, residuals.size))) ** 2)


KINDS = {"smooth": lambda r, *_: r @ r, "random": random, "rippled": rippled}


def talweg(function: Callable[[Any], float], start: Any, calls: int) -> None:
    from talweg import minimize

    minimize(function, start, max_evaluations=calls)


def talweg_without_budget(function: Callable[[Any], float], start: Any, _: int) -> None:
    from talweg import minimize

    minimize(function, start)


def cobyqa(function: Callable[[Any], float], start: Any, calls: int) -> None:
    from scipy.optimize import minimize

    minimize(function, start, method="COBYQA", options={"maxfev": calls})


def bobyqa(function: Callable[[Any], float], start: Any, calls: int) -> None:
    from pybobyqa import solve

    solve(function, start, maxfun=calls, do_logging=False)


SOLVERS = {each.__name__: each for each in (talweg, talweg_without_budget, cobyqa, bobyqa)}


class Spent(BaseException):
    pass


def run(solver: str, kind: str, problem: Problem, seed: int) -> list[float]:
    """The true value at the start, and the lowest within each budget."""
    generator = np.random.default_rng(seed)
    start, unit = problem.start, problem.start.size + 1
    if seed:
        start = start * generator.uniform(0.9, 1.1, start.size)
    values: list[float] = []

    def function(given: Any) -> float:
        if len(values) == BUDGETS[-1] * unit:
            raise Spent
        values.append(np.inf)
        x = np.array([float(each) for each in given])
        residuals = problem.residuals(x)
        values[-1] = residuals @ residuals
        return float(KINDS[kind](residuals, x, generator))

    with contextlib.suppress(Spent), warnings.catch_warnings(action="ignore"):
        SOLVERS[solver](function, start.copy(), BUDGETS[-1] * unit)
    first = np.sum(problem.residuals(start) ** 2)
    return [first, *(np.nanmin(values[: budget * unit]) for budget in BUDGETS)]


def print_counts(kind: str, runs: dict[str, Any]) -> None:
    lowest = np.min([np.array(each)[:, -1] for each in runs.values()], axis=0)
    print(f"\n{kind:24}" + "".join(f"{b}(n+1), τ = 1e-1 to 1e-7".rjust(28) for b in BUDGETS))
    for solver, values in runs.items():
        first, *reached = np.transpose(values)
        counts = (
            "".join(
                f"{np.sum(best <= lowest + share * (first - lowest)):5}" for share in ACCURACIES
            )
            for best in reached
        )
        print(f"{solver:24}" + "".join(each.rjust(28) for each in counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solvers", nargs="*", default=list(SOLVERS))
    parser.add_argument("--kinds", nargs="+", default=list(KINDS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    kept = json.loads(given.keep.read_text()) if given.keep and given.keep.exists() else {}
    for kind in given.kinds:
        runs = {}
        for solver in given.solvers:
            key = f"{solver} {kind} {given.seed}"
            runs[solver] = kept.get(key) or [run(solver, kind, p, given.seed) for p in PROBLEMS]
            if given.keep and not solver.startswith("talweg"):
                kept[key] = runs[solver]
                given.keep.write_text(json.dumps(kept))
        print_counts(kind, runs)


if __name__ == "__main__":
    main()
