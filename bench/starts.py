"""How often a fit with no start is as good as one started at the truth, beside SciPy's rate.

    starts.py TALWEG [--count N] [--seed N] [--set NAME] [--family NAME] [--no-peer]

Each problem has its own size, noise and spacing, and its own units for x and y. The reference is
the lower of Talweg's and SciPy's fits from the truth. SciPy with no start
takes the best of several: ones, and random ones on the scales of the data.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from lab_families import LABORATORY
from scipy import special
from scipy.optimize import curve_fit
from start_families import LATER, TUNING, Array, Draw, Family

SETS = {"tuning": TUNING, "later": LATER, "laboratory": LABORATORY}
FUNCTIONS = {
    name: getattr(np, name)
    for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tanh", "cosh", "abs", "where", "pi")
} | {
    "erf": special.erf,
    "erfc": special.erfc,
    "atan": np.arctan,
    "max": np.maximum,
    "min": np.minimum,
}


@dataclass
class Problem:
    formula: str
    predictors: dict[str, Array]
    truth: dict[str, float]
    y: Array
    sigma: Array | None

    def curve(self, values: Sequence[float]) -> Array:
        names = FUNCTIONS | self.predictors | dict(zip(self.truth, values, strict=True))
        return np.asarray(eval(self.formula.replace("^", "**"), names))


def draw_problem(family: Family, seed: Sequence[int]) -> Problem:
    draw = Draw(np.random.default_rng(seed))
    predictors, truth = family.draw(draw)
    problem = Problem(family.formula, predictors, truth, np.empty(0), None)
    clean = problem.curve(list(truth.values()))
    noise = np.full(clean.size, np.std(clean) * draw.log(0.003, 0.15))
    if draw.rng.random() < 0.25:
        problem.sigma = noise = noise * np.sqrt(0.1 + np.abs(clean) / np.mean(np.abs(clean)))
    problem.y = clean + noise * draw.rng.normal(size=clean.size)
    return problem


def talweg_cost(talweg: Path, problem: Problem, start: dict[str, float]) -> tuple[float, bool]:
    """The objective, and whether the fit converged."""
    columns = problem.predictors | {"y": problem.y}
    if problem.sigma is not None:
        columns["sigma"] = problem.sigma
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table = np.column_stack(list(columns.values()))
        np.savetxt(file.name, table, delimiter=",", header=",".join(columns), comments="")
        starts = [f"{name}={float(value)!r}" for name, value in start.items()]
        command = [str(talweg), "fit", file.name, "y ~ " + problem.formula, *starts, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{problem.formula}: {done.stderr}")
    objective = json.loads(done.stdout)["objective"]
    return (np.inf if objective is None else objective), done.returncode == 0


def scipy_cost(problem: Problem, start: Sequence[float]) -> float:
    try:
        found = curve_fit(lambda _, *p: problem.curve(p), None, problem.y, start, problem.sigma)[0]
    except (RuntimeError, TypeError, ValueError):
        return np.inf
    residuals = (problem.curve(found) - problem.y) / (1 if problem.sigma is None else problem.sigma)
    return float(np.nan_to_num(residuals @ residuals, nan=np.inf))


def blind_starts(problem: Problem, seed: int, count: int = 20) -> np.ndarray:
    """Each value is 1, a response, a predictor, or a part of its span or the inverse of that."""
    random, x = np.random.default_rng(seed), next(iter(problem.predictors.values()))
    shape = count, len(problem.truth)
    width = np.ptp(x) * 10 ** random.uniform(-2, 0, shape)
    kinds = (
        np.ones(shape),
        random.choice(problem.y, shape),
        random.choice(x, shape),
        width,
        1 / width,
    )
    starts = np.choose(random.integers(len(kinds), size=shape), kinds)
    starts[0] = 1
    return starts


def score(name: str, families: Sequence[Family], count: int, options: argparse.Namespace) -> None:
    tally: Counter[str] = Counter()
    seconds = []
    for number in range(count):
        family = families[number % len(families)]
        problem = draw_problem(
            family, [options.seed, number // len(families), *family.name.encode()]
        )
        reference, has_minimum = talweg_cost(options.talweg, problem, problem.truth)
        began = time.perf_counter()
        cost, converged = talweg_cost(options.talweg, problem, {})
        seconds.append(time.perf_counter() - began)
        if options.peer:
            reference = min(reference, scipy_cost(problem, list(problem.truth.values())))
            costs = (scipy_cost(problem, start) for start in blind_starts(problem, number))
            tally["scipy"] += any(each <= reference * 1.0001 for each in costs)
        if cost <= reference * 1.0001 and (converged or not has_minimum):
            tally["talweg"] += 1
        else:
            print(
                f"  missed {family.name} {number // len(families)}: {cost / reference:.4g} times"
                f" the cost, {problem.y.size} rows{'' if converged else ', not converged'}"
            )
    peer = f", SciPy {tally['scipy'] / count:.1%}" if options.peer else ""
    print(
        f"{name}: {count} problems from {len(families)} families:"
        f" Talweg {tally['talweg'] / count:.1%}{peer};"
        f" median {1e3 * np.median(seconds):.0f} ms, longest {1e3 * max(seconds):.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("talweg", type=Path)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", choices=[*SETS, "all"], default="all")
    parser.add_argument("--family")
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = {
        name: [family for family in families if options.family in (None, family.name)]
        for name, families in SETS.items()
        if options.set in (name, "all")
    }
    total = sum(map(len, sets.values()))
    for name, families in sets.items():
        if families:
            score(name, families, round(options.count * len(families) / total), options)


if __name__ == "__main__":
    main()
