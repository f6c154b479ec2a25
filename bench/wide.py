"""Every feature from Python, small and large, beside SciPy or lmfit, on one core; worst first.

    wide.py [--seed N] [--growth]

With --growth it times Talweg alone at one and at ten times the size.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator

import lmfit
import numpy as np
import scipy.optimize as so
import scipy.sparse

import talweg
import talweg.optimize

Job = Callable[[], object]
Row = tuple[str, Job, Job]
FORMULA = "a*exp(-k*x) + h/(1 + ((x - m)/g)^2)"
TRUTH = np.array([3, 0.7, 1.5, 6, 0.8])
START = TRUTH * [1.1, 0.9, 0.85, 1.03, 1.15]


def model(x, a, k, h, m, g):
    return a * np.exp(-k * x) + h / (1 + ((x - m) / g) ** 2)


def seconds(job: Job) -> float:
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 0.1 and len(times) < 200):
        begin = time.perf_counter()
        job()
        times.append(time.perf_counter() - begin)
        if times[-1] > 0.5:
            break
    return statistics.median(times)


def fits(random: np.random.Generator, rows: int) -> Iterator[Row]:
    """Both sides return the sum of squares or the loss."""
    x = np.linspace(0, 10, rows)
    y = model(x, *TRUTH) + random.normal(0, 0.05, rows)
    counts = random.poisson(20 * model(x, *TRUTH)).astype(float)

    def ours(response=y, start=START, **options):
        return lambda: talweg.fit(FORMULA, x, response, start, **options).objective

    def peer(residuals=lambda p: model(x, *p) - y, start=START, **options):
        return lambda: 2 * so.least_squares(residuals, start, **options).cost

    def deviance(p):
        mean = model(x, *p)
        terms = 2 * (mean - counts + scipy.special.xlogy(counts, counts / mean))
        return np.sign(mean - counts) * np.sqrt(np.abs(terms))

    def constrained():
        def squares(p):
            return np.mean((model(x, *p) - y) ** 2)

        limit = {"type": "ineq", "fun": lambda p: 4.3 - p[0] - p[2]}
        return rows * so.minimize(squares, START, method="SLSQP", constraints=limit, tol=1e-10).fun

    yield (
        "bounded fit",
        ours(bounds={"a": (0, 9)}),
        peer(bounds=([0, *[-np.inf] * 4], [9, *[np.inf] * 4])),
    )
    yield (
        "tied fit",
        ours(tie={"g": "k"}),
        peer(lambda p: model(x, *p, p[1]) - y, START[:4], method="lm"),
    )
    for loss in ("huber", "soft_l1", "cauchy", "arctan"):
        yield f"{loss} fit", ours(loss=loss, loss_scale=0.1), peer(loss=loss, f_scale=0.1)
    scaled = START * [20, 1, 20, 1, 1]
    yield "Poisson fit", ours(counts, scaled, loss="poisson"), peer(deviance, scaled, method="lm")
    yield "constrained fit", ours(subject_to="a + h <= 4.3"), constrained
    yield "no start (peer given one)", ours(start=None), peer(method="lm")
    if rows <= 1000:
        yield from intervals(x, y, ours)


def intervals(x: np.ndarray, y: np.ndarray, ours: Callable[..., Job]) -> Iterator[Row]:
    def profile():
        parameters = lmfit.create_params(**dict(zip("akhmg", START, strict=True)))
        fitter = lmfit.Minimizer(lambda p: model(x, **p.valuesdict()) - y, parameters)
        result = fitter.minimize()
        lmfit.conf_interval(fitter, result, sigmas=[0.95])
        return result.chisqr

    def bootstrap():
        best = so.curve_fit(model, x, y, START)[0]
        residuals = y - model(x, *best)
        for draw in np.random.default_rng(0).choice(residuals, (200, len(x))):
            so.curve_fit(model, x, y - residuals + draw, best)
        return residuals @ residuals

    yield "profile intervals", ours(intervals="profile"), profile
    yield "bootstrap", ours(intervals="bootstrap", resamples=200), bootstrap


def shared_fit(random: np.random.Generator, groups: int) -> Row:
    x, label = np.tile(np.linspace(0, 4, 50), groups), np.repeat(np.arange(groups), 50)
    y = random.uniform(1, 3, groups)[label] * np.exp(-1.3 * x) + random.normal(0, 0.02, len(x))

    def jacobian(p):
        fall = np.exp(-p[-1] * x)
        own = scipy.sparse.csr_array((fall, (np.arange(len(x)), label)))
        return scipy.sparse.hstack([own, (-p[label] * x * fall)[:, None]], format="csr")

    def peer():
        start = [*[2] * groups, 1]
        return (
            2 * so.least_squares(lambda p: p[label] * np.exp(-p[-1] * x) - y, start, jacobian).cost
        )

    data = {"x": x, "y": y, "set": label}
    options = {"start": {"a": 2, "k": 1}, "by": "set", "share": ["k"]}
    return (
        f"shared fit, {groups} sets",
        lambda: talweg.fit("a*exp(-k*x)", data, **options).objective,
        peer,
    )


def chain(p):
    return np.sum(100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2)


def rastrigin(p):
    return np.sum(10 + (p - 1) ** 2 - 10 * np.cos(2 * np.pi * (p - 1)))


def minimizers(random: np.random.Generator) -> Iterator[Row]:
    peers = {
        "cg": "CG",
        "bfgs": "BFGS",
        "lbfgs": "L-BFGS-B",
        "newton": "trust-exact",
        "nelder-mead": "Nelder-Mead",
    }
    for size in (3, 100):
        start = random.uniform(0.5, 1.5, size)
        for method, name in peers.items():
            if name == "Nelder-Mead" and size > 3:
                continue
            given = {} if name == "Nelder-Mead" else {"jac": so.rosen_der}
            given |= {"hess": so.rosen_hess} if method == "newton" else {}
            yield (
                f"{method}, {size} variables",
                lambda s=start, m=method: talweg.minimize(chain, s, method=m).objective,
                lambda s=start, n=name, g=given: so.minimize(chain, s, method=n, **g).fun,
            )
        ball = {
            "type": "ineq",
            "fun": lambda p: 0.8 - np.mean(p**2),
            "jac": lambda p: -2 * p / len(p),
        }
        options = {"method": "SLSQP", "jac": so.rosen_der, "constraints": ball, "tol": 1e-9}
        yield (
            f"constrained, {size} variables",
            lambda s=start, o=options: talweg.optimize.minimize(chain, s, **o).fun,
            lambda s=start, o=options: so.minimize(chain, s, **o).fun,
        )


def searches() -> Iterator[Row]:
    box, middle = [(-5.12, 5.12)] * 5, np.zeros(5)
    for name, options in (("de", {"method": "de"}), ("global", {"global_search": True})):
        yield (
            f"{name}, 5 variables",
            lambda o=options: talweg.minimize(rastrigin, middle, bounds=box, **o).objective,
            lambda: so.differential_evolution(rastrigin, box, rng=0).fun,
        )
    yield (
        "grid, 100 by 100",
        lambda: rastrigin(talweg.optimize.brute(rastrigin, box[:2], Ns=100)),
        lambda: rastrigin(so.brute(rastrigin, box[:2], Ns=100)),
    )
    for name, options in (
        ("bracketed root", {"bracket": (0, 2)}),
        ("root from a start", {"x0": 1.0}),
    ):
        yield (
            name,
            lambda o=options: talweg.optimize.root_scalar(lambda v: np.cos(v) - v, **o).root,
            lambda o=options: so.root_scalar(lambda v: np.cos(v) - v, **o).root,
        )


def peak_job(random: np.random.Generator, count: int, rows: int, found: bool) -> Job:
    x, centres = np.linspace(0, 10 * count, rows), 10 * np.arange(count) + 5.0
    y = np.exp(-((x[:, None] - centres) ** 2) / 2).sum(1) + random.normal(0, 0.02, rows)
    formula = " + ".join(f"gaussian(x, h{k}, c{k}, w{k})" for k in range(count))
    start = np.ravel([(0.9, centre + 0.2, 2.5) for centre in centres])
    return (lambda: talweg.peaks(x, y)) if found else (lambda: talweg.fit(formula, x, y, start))


def growth(random: np.random.Generator) -> None:
    jobs = {
        "rows of a fit": lambda n: peak_job(random, 3, 100_000 * n, False),
        "parameters of a fit": lambda n: peak_job(random, 10 * n, 5000, False),
        "rows of peaks": lambda n: peak_job(random, 5, 2000 * n, True),
        "peaks and rows of peaks": lambda n: peak_job(random, 5 * n, 500 * n, True),
        "shared sets": lambda n: shared_fit(random, 100 * n)[1],
    }
    for name, job in jobs.items():
        once, tenfold = seconds(job(1)), seconds(job(10))
        print(f"  {name:<26}{once * 1e3:9.2f} ms{tenfold * 1e3:9.2f} ms{tenfold / once:7.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    random = np.random.default_rng(arguments.seed)
    if arguments.growth:
        return growth(random)
    rows = [
        (f"{name}, {size} rows", *jobs)
        for size in (100, 100_000)
        for name, *jobs in fits(random, size)
    ]
    rows += [shared_fit(random, 4), shared_fit(random, 1000), *minimizers(random), *searches()]
    print(f"\n  {'':<40}{'Talweg':>12}{'peer':>12}")
    table = []
    for name, ours, peer in rows:
        reached, theirs = ours(), peer()
        margin = 1e-6 * abs(theirs) + 1e-9
        remark = (
            "ENDS HIGHER"
            if reached > theirs + margin
            else "peer ends higher" * int(theirs > reached + margin)
        )
        table.append((seconds(peer), seconds(ours), name, remark))
    for theirs, own, name, remark in sorted(table, key=lambda row: row[0] / row[1]):
        print(
            f"  {name:<40}{own * 1e3:9.3f} ms{theirs * 1e3:9.3f} ms{theirs / own:8.1f}x  {remark}"
        )


if __name__ == "__main__":
    main()
