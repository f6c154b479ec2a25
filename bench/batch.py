"""20,000 fits of a round spot to 7 x 7 pixels, beside a loop over SciPy's curve_fit."""

import argparse
import time

import numpy as np
from scipy.optimize import curve_fit

import talweg

FITS, LOOPED = 20_000, 500


def spot(grid, a, x0, y0, s, c):
    x, y = grid
    return a * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * s**2)) + c


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    random = np.random.default_rng(parser.parse_args().seed)
    grid = np.indices((7, 7), float).reshape(2, -1)
    truth = np.tile([500, 3, 3, 1.2, 10], (FITS, 1))
    truth[:, 1:3] += random.uniform(-0.5, 0.5, (FITS, 2))
    spots = spot(grid, *truth.T[..., None]) + random.normal(0, 10, (FITS, 49))
    starts = truth * random.uniform(0.9, 1.1, truth.shape)

    def batch(start, threads):
        return talweg.fit_batch(spot, grid, spots, start, threads=threads).objective[:LOOPED].sum()

    def loop():
        fits = zip(spots[:LOOPED], starts, strict=False)
        found = [curve_fit(spot, grid, *each, full_output=True)[2]["fvec"] for each in fits]
        return np.square(found).sum()

    contenders = {
        "Talweg": (lambda: batch(starts, 1), FITS),
        "Talweg, two threads": (lambda: batch(starts, 2), FITS),
        "Talweg, no start": (lambda: batch(None, 1), FITS),
        "curve_fit loop": (loop, LOOPED),
    }
    print(f"\nbatch from Python, tracing included (objective: of the first {LOOPED} fits)")
    rates = []
    for name, (run, fits) in contenders.items():
        times = []
        for _ in range(5):
            begin = time.perf_counter()
            objective = run()
            times.append(time.perf_counter() - begin)
        rates.append(fits / np.median(times))
        print(
            f"  {name:<22}{rates[-1]:>12,.0f} fits/s  "
            f"objective {objective:<16.10g}{rates[0] / rates[-1]:>8.2f}x"
        )


if __name__ == "__main__":
    main()
