"""How often differential equations are fitted with no start as well as from the truth.

    ode_starts.py [--set NAME] [--count N] [--seed N] [--system NAME]

Each problem has its own values, rows and noise; SciPy solves the equations for its data.
"""

import argparse
import time

import numpy as np
from ode_systems import SETS

import talweg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="later")
    parser.add_argument("--count", type=int, default=10, help="problems for each system")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--system", default="", help="a part of its name")
    options = parser.parse_args()
    solved = []
    for number, system in enumerate(SETS[options.set]):
        if options.system not in system.name:
            continue
        seconds, failures = [], []
        for problem in range(options.count):
            random = np.random.default_rng([options.seed, number, problem])
            rows, noise = (
                random.integers(30, 100),
                np.exp(random.uniform(np.log(0.005), np.log(0.05))),
            )
            truth, data = system.draw(random, rows, noise)
            start = dict(zip(system.values, truth, strict=True))
            reference = talweg.fit(system.model, data, start=start, search=False)
            began = time.process_time()
            found = talweg.fit(system.model, data, threads=1)
            seconds.append(time.process_time() - began)
            ratio = found.objective / reference.objective
            solved.append(ratio < 1.001 and (found.converged or not reference.converged))
            if not solved[-1]:
                failures.append(f"{problem}: {found.status}, {ratio:.3g} times the objective")
        print(
            f"{system.name:24} {options.count - len(failures):3} of {options.count}  median "
            f"{np.median(seconds):.3f} s, longest {max(seconds):.2f} s  {'; '.join(failures)}",
            flush=True,
        )
    print(f"{sum(solved)} of {len(solved)} solved")


if __name__ == "__main__":
    main()
