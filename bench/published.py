"""How many published test problems Talweg and SciPy solve, from 1, 10 and 100 times the start.

SciPy runs `minimize` as it comes, and again with exact derivatives and a tight tolerance. A claim
of success is false if a careful search from just beside the point finds a clearly lower one.
"""

import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests/cli"))
from hs_problems import HS  # noqa: E402
from mgh_problems import MGH, Problem  # noqa: E402

# These keep an imaginary part, so that derivatives can be taken by a complex step.
FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "sqrt", "pi")} | {
    "atan": np.arctan,
    "abs": lambda u: u * np.sign(u.real),
    "where": lambda test, a, b: a if test else b,
}
Answer = tuple[bool, float, Any]


def compiled(formula: str) -> Callable[[Any], Any]:
    code = compile(formula.replace("^", "**"), "formula", "eval")
    return lambda x: eval(code, FUNCTIONS, {f"x{i}": value for i, value in enumerate(x, 1)})


def exact_gradient(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: np.array([function(x + 1e-100j * e).imag for e in np.eye(len(x))]) * 1e100


def scipy_constraints(problem: Problem, exact: bool) -> list[dict[str, Any]]:
    found = []
    for text in problem.constraints:
        mark = next(mark for mark in ("==", "<=", ">=") if mark in text)
        left, right = text.split(mark)[:: -1 if mark == "<=" else 1]
        function = compiled(f"({left}) - ({right})")
        found.append({"type": "eq" if mark == "==" else "ineq", "fun": function})
        if exact:
            found[-1]["jac"] = exact_gradient(function)
    return found


def by_scipy(problem: Problem, start: Any, tight: bool) -> Answer:
    function = compiled(problem.formula)
    settings = {"jac": exact_gradient(function), "tol": 1e-10, "options": {"maxiter": 3000}}
    result = minimize(
        function,
        start,
        bounds=problem.bounds or None,
        constraints=scipy_constraints(problem, tight),
        **(settings if tight else {}),
    )
    return bool(result.success), float(result.fun), result.x


def by_talweg(problem: Problem, factor: int) -> Answer:
    command = [str(ROOT / "build/release/talweg"), "minimize", *problem.arguments(factor), "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    x = [result["parameters"][f"x{i + 1}"]["value"] for i in range(len(problem.start))]
    return result["status"] == "converged", result["objective"], np.array(x)


def is_feasible(problem: Problem, x: Any) -> bool:
    limits = scipy_constraints(problem, False)
    return all((abs if c["type"] == "eq" else np.negative)(c["fun"](x)) < 1e-6 for c in limits)


def is_false_claim(problem: Problem, value: float, x: Any) -> bool:
    beside = x + 1e-5 * (abs(x) + 1e-3) * np.random.default_rng(0).normal(size=len(x))
    _, lower, there = by_scipy(problem, beside, True)
    improved = lower < value - 1e-4 * abs(value) - 1e-6 and is_feasible(problem, there)
    return improved or not is_feasible(problem, x)


def tally(problems: list[Problem], answers: list[Answer], must_claim: bool) -> str:
    """SciPy is not held to claiming success. A minimum of zero need only be met to 1e-6."""
    solved = false = 0
    for problem, (claimed, value, x) in zip(problems, answers, strict=True):
        near_zero = value is not None and 0 in problem.minima and abs(value) < 1e-6
        if (problem.is_published(value) or near_zero) and is_feasible(problem, x):
            solved += claimed or not must_claim
        elif claimed and is_false_claim(problem, value, x):
            false += 1
    return f"{solved:>3} solved, {false} false"


def main() -> None:
    warnings.simplefilter("ignore")
    print(f"\n{'':<36}{'Talweg':<24}{'SciPy, defaults':<24}SciPy, exact and tight")
    for title, problems in (("Moré-Garbow-Hillstrom", MGH), ("Hock-Schittkowski", HS)):
        for factor in (1, 10, 100):
            columns = [[by_talweg(problem, factor) for problem in problems]]
            for tight in (False, True):
                columns.append(
                    [by_scipy(p, np.array(p.start_times(factor)), tight) for p in problems]
                )
            counts = "".join(f"{tally(problems, own, k == 0):<24}" for k, own in enumerate(columns))
            print(f"{f'{title} ({len(problems)}), {factor}x':<34}{counts}")


if __name__ == "__main__":
    main()
