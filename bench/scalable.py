"""scalable.py [NAME...]: Talweg beside Ipopt on large problems, in processor time on one core.

Both get the functions alone, and exact derivatives from their own graphs. The times include
building those; Ipopt's time in its solver alone is shown too. An answer counts as solved if its
solver claims so and it is feasible. Where Talweg ends higher than Ipopt, Ipopt is started from
Talweg's answer, and the claim is false if that leads lower nearby.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import casadi
import numpy as np
from scalable_problems import FRESH, QUADRATIC, TUNED, Makers, Problem

from talweg import optimize

MOST_SECONDS = 20
FEASIBLE = 1e-6


class Answer(NamedTuple):
    solved: bool
    objective: float
    iterations: int
    seconds: float
    solver_seconds: float = np.nan


def violation(problem: Problem, x: Any) -> float:
    zero = abs(np.hstack(problem.zero(x, np.sum))) if problem.zero else []
    negative = np.hstack(problem.negative(x, np.sum)) if problem.negative else []
    return float(np.r_[0, zero, negative, problem.lower - x, x - problem.upper].max())


def by_talweg(problem: Problem) -> tuple[Answer, Any]:
    constraints = [
        optimize.NonlinearConstraint(lambda z, f=parts: np.hstack(f(z, np.sum)), lower, 0)
        for parts, lower in ((problem.zero, 0), (problem.negative, -np.inf))
        if parts
    ]
    bounds = optimize.Bounds(problem.lower, problem.upper)
    begin = time.process_time()
    result = optimize.minimize(
        problem.cost, problem.start, (np.sum,), bounds=bounds, constraints=constraints
    )
    seconds = time.process_time() - begin
    solved = bool(result.success) and violation(problem, result.x) <= FEASIBLE
    return Answer(solved, float(result.fun), result.nit, seconds), result.x


def by_ipopt(problem: Problem, start: Any, **settings: Any) -> Answer:
    begin = time.process_time()
    z = (casadi.SX if problem.hessian is None else casadi.MX).sym("z", problem.start.size)
    zero, negative = (
        casadi.vcat(parts(z, casadi.sum1) if parts else [])
        for parts in (problem.zero, problem.negative)
    )
    settings |= {"print_level": 0, "sb": "yes", "max_cpu_time": MOST_SECONDS}
    program = {"x": z, "f": problem.cost(z, casadi.sum1), "g": casadi.vcat([zero, negative])}
    options = {"print_time": 0, "ipopt": settings}
    if problem.hessian is not None:
        given = [z, casadi.MX(0, 1), casadi.MX.sym("weight"), casadi.MX.sym("y", zero.numel())]
        upper = given[2] * casadi.triu(casadi.DM(problem.hessian))
        options["hess_lag"] = casadi.Function("hessian", given, [upper])
    solver = casadi.nlpsol("peer", "ipopt", program, options)
    lower = np.r_[np.zeros(zero.numel()), np.full(negative.numel(), -np.inf)]
    built = time.process_time()
    found = solver(x0=start, lbx=problem.lower, ubx=problem.upper, lbg=lower, ubg=0)
    end, stats = time.process_time(), solver.stats()
    solved = stats["success"] and violation(problem, np.ravel(found["x"])) <= FEASIBLE
    return Answer(solved, float(found["f"]), stats["iter_count"], end - begin, end - built)


def is_lower(one: Answer, other: Answer) -> bool:
    return one.solved and one.objective < other.objective - 1e-5 * abs(other.objective) - 1e-8


def is_false_claim(problem: Problem, answer: Answer, x: Any) -> bool:
    pushes = ("bound_push", "bound_frac", "slack_bound_push", "slack_bound_frac", "mu_init")
    nearby = by_ipopt(problem, x, bound_relax_factor=0, **dict.fromkeys(pushes, 1e-8))
    return is_lower(nearby, answer)


def race(title: str, makers: Makers, known: dict[str, Any]) -> None:
    rows: list[tuple[Answer, Answer]] = []
    false = 0
    for name, make in makers.items():
        problem = make()
        if name not in known:
            known[name] = by_ipopt(problem, problem.start, bound_relax_factor=0)
        (own, x), peer = by_talweg(problem), Answer(*known[name])
        rows.append((own, peer))
        note = ""
        if own.solved and (is_lower(peer, own) or not peer.solved):
            note = "FALSE" if is_false_claim(problem, own, x) else "confirmed"
            false += note == "FALSE"
        sides = "".join(
            f"{side.objective:>16.9g}{' ' if side.solved else '!'}{side.iterations:>5}"
            f"{side.seconds:>7.3f}"
            for side in (own, peer)
        )
        print(f"{name:<24}{x.size:>7}{sides}{peer.solver_seconds:>7.3f} {note}", flush=True)
    if both := [(own, peer) for own, peer in rows if own.solved and peer.solved]:
        counts = [sum(side.solved for side in sides) for sides in zip(*rows, strict=True)]
        whole = median(peer.seconds / own.seconds for own, peer in both)
        alone = median(peer.solver_seconds / own.seconds for own, peer in both)
        print(
            f"{title} ({len(rows)}): Talweg solves {counts[0]} with {false} false,"
            f" Ipopt {counts[1]}; median speed {whole:.1f}x, or {alone:.1f}x of its solver alone\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="problems, or the sets tuned, fresh and quadratic")
    parser.add_argument("--keep", type=Path, help="a file that keeps Ipopt's results between runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    kept = arguments.keep
    known = json.loads(kept.read_text()) if kept and kept.exists() else {}
    by_ipopt(Problem(lambda z, total: total(z**2), np.ones(2)), np.ones(2))  # Loads the library.
    print(f"{'':<24}{'size':>7}{'Talweg: objective, steps, s':>29}{'Ipopt, and its solver':>36}")
    for title, makers in (("tuned", TUNED), ("fresh", FRESH), ("quadratic", QUADRATIC)):
        wanted = {*makers} if title in arguments.names or not arguments.names else arguments.names
        race(title, {name: make for name, make in makers.items() if name in wanted}, known)
        if kept:
            kept.write_text(json.dumps(known))


if __name__ == "__main__":
    main()
