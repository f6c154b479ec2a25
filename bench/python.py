"""Times talweg.optimize beside scipy.optimize, on the same Python functions, tracing included."""

import argparse
import os
import statistics
import subprocess
import sys
import time

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ[variable] = "1"
# One core for both sides. Talweg's pool takes its size from this too.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np  # noqa: E402
import scipy.optimize  # noqa: E402

import talweg.optimize  # noqa: E402


def two_gaussians(x, a1, c1, s1, a2, c2, s2):
    return a1 * np.exp(-((x - c1) ** 2) / (2 * s1**2)) + a2 * np.exp(-((x - c2) ** 2) / (2 * s2**2))


def pseudo_voigts(x, offset, slope, *peaks):
    total = offset + slope * x
    for k in range(0, len(peaks), 4):
        height, center, width, mix = peaks[k : k + 4]
        u = ((x - center) / width) ** 2
        total = total + height * (mix / (1 + 4 * u) + (1 - mix) * np.exp(-4 * np.log(2) * u))
    return total


def three_gaussians(x, offset, *peaks):
    total = offset
    for k in range(0, len(peaks), 3):
        total = total + peaks[k] * np.exp(-0.5 * ((x - peaks[k + 1]) / peaks[k + 2]) ** 2)
    return total


def banana(x):
    return np.sum(100 * (x[1::2] - x[::2] ** 2) ** 2 + (1 - x[::2]) ** 2)


def banana_gradient(x):
    gradient = np.empty_like(x)
    gradient[1::2] = 200 * (x[1::2] - x[::2] ** 2)
    gradient[::2] = -2 * x[::2] * gradient[1::2] - 2 * (1 - x[::2])
    return gradient


def untraceable(function):
    """The same function behind a branch on a parameter."""
    return lambda x, *p: function(x, *p) if np.ravel(p or x)[0] < 1e300 else None


def small(random):
    truth = np.array([1, 4, 0.8, 0.6, 6, 1.1])
    return two_gaussians, np.linspace(0, 10, 100), truth, truth * random.uniform(0.9, 1.1, 6), 0.01


def spectrum(random):
    centers = np.linspace(8, 92, 10) + random.uniform(-1, 1, 10)
    sizes = random.uniform([0.5, 0, 1.5, 0.2], [1, 0, 3, 0.8], (10, 4))
    starts = sizes * random.uniform(0.9, 1.1, (10, 4))
    sizes[:, 1], starts[:, 1] = centers, centers + 0.3 * sizes[:, 2] * random.choice([-1, 1], 10)
    truth, start = np.append([0.1, 0.001], sizes), np.append([0.11, 0.0009], starts)
    return pseudo_voigts, np.linspace(0, 100, 4000), truth, start, 0.01


def large(_):
    truth = [0.1, 1, 30, 4, 0.7, 50, 6, 0.5, 70, 5]
    start = [0.12, 1.2, 31, 4.8, 0.56, 49, 4.8, 0.6, 71, 6]
    return three_gaussians, np.linspace(0, 100, 1_000_000), truth, start, 0.02


def curve_job(workload, seed, wrap=lambda function: function):
    random = np.random.default_rng(seed)
    model, x, truth, start, noise = workload(random)
    y = model(x, *truth) + random.normal(0, noise, x.size)
    function = wrap(model)
    return (
        lambda module: module.curve_fit(function, x, y, start)[0],
        lambda p: np.sum((model(x, *p) - y) ** 2),
    )


def residuals_job(workload, seed, wrap=lambda function: function):
    random = np.random.default_rng(seed)
    model, x, truth, start, noise = workload(random)
    y = model(x, *truth) + random.normal(0, noise, x.size)
    function = wrap(lambda p: model(x, *p) - y)
    return (
        lambda module: module.least_squares(function, start, method="lm").x,
        lambda p: np.sum(function(p) ** 2),
    )


def banana_job(size, wrap=lambda function: function, **options):
    start, function = np.tile([-1.2, 1.0], size // 2), wrap(banana)
    return lambda module: module.minimize(function, start, **options).x, banana


def jobs(seed):
    lbfgs = {"method": "L-BFGS-B", "jac": banana_gradient}
    return {
        "small": lambda: curve_job(small, seed),
        "spectrum": lambda: curve_job(spectrum, seed),
        "large": lambda: curve_job(large, seed),
        "small, least_squares": lambda: residuals_job(small, seed),
        "spectrum, least_squares": lambda: residuals_job(spectrum, seed),
        "banana 2, defaults": lambda: banana_job(2),
        "banana 2": lambda: banana_job(2, **lbfgs),
        "banana 1,000": lambda: banana_job(1000, **lbfgs),
        "banana 100,000": lambda: banana_job(100_000, **lbfgs),
        "untraced small": lambda: curve_job(small, seed, untraceable),
        "untraced spectrum": lambda: curve_job(spectrum, seed, untraceable),
        "untraced spectrum, least_squares": lambda: residuals_job(spectrum, seed, untraceable),
        "untraced banana 2, defaults": lambda: banana_job(2, untraceable),
        "untraced banana 100,000": lambda: banana_job(100_000, untraceable, **lbfgs),
    }


def timed(run, module):
    """The median time of a call, and its answer."""
    times, deadline = [], time.perf_counter() + 0.25
    while len(times) < 3 or time.perf_counter() < deadline:
        begun = time.perf_counter()
        answer = run(module)
        times.append(time.perf_counter() - begun)
    return statistics.median(times), answer


def import_time():
    code = (
        "import numpy, time; begun = time.perf_counter(); import talweg, talweg.optimize;"
        "talweg.fit; print(time.perf_counter() - begun)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the workloads whose names hold this text")
    arguments = parser.parse_args()
    print(f"{'':33}{'SciPy, ms':>11}{'Talweg, ms':>12}{'ratio':>7}  objectives")
    for name, make in jobs(arguments.seed).items():
        if arguments.only not in name:
            continue
        run, objective = make()
        (theirs, a), (ours, b) = timed(run, scipy.optimize), timed(run, talweg.optimize)
        print(
            f"{name:33}{theirs * 1e3:11.3f}{ours * 1e3:12.3f}{theirs / ours:7.1f}  "
            f"{objective(a):.10g}, {objective(b):.10g}"
        )
    print(f"Importing talweg and talweg.optimize after NumPy: {import_time() * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
