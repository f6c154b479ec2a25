"""bundle.py PROGRAM: bundle adjustment beside Ceres, in processor time on one core.

PROGRAM is the target bench_bundle. Ceres has automatic derivatives, its dense Schur solver and its
default tolerances. Talweg has plain NumPy, and its time includes tracing that and the verdict.
"""

import os
import subprocess
import sys
import time
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import scipy.optimize  # noqa: F401 - the result is of its class, and the import is not timed.

from talweg import optimize


def race(program: str, cameras: int, points: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    point = np.repeat(np.arange(points), 4)
    camera = np.argsort(random.random((points, cameras)))[:, :4].ravel()

    def project(z: Any) -> Any:
        lens = z[: 9 * cameras].reshape(-1, 9)[camera]
        place = z[9 * cameras :].reshape(-1, 3)[point]
        angle = np.sqrt(np.sum(lens[:, :3] ** 2, axis=1, keepdims=True))
        axis = lens[:, :3] / angle
        along = np.sum(axis * place, axis=1, keepdims=True) * axis
        moved = along + np.cos(angle) * (place - along) + np.sin(angle) * np.cross(axis, place)
        moved = moved + lens[:, 3:6]
        flat = -moved[:, :2] / moved[:, 2:]
        radius = np.sum(flat**2, axis=1, keepdims=True)
        return flat * (lens[:, 6:7] * (1 + radius * (lens[:, 7:8] + radius * lens[:, 8:])))

    def drawn(mean: list[float], spread: list[float], point_spread: float) -> Any:
        lenses = random.normal(mean, spread, (cameras, 9)).ravel()
        return np.r_[lenses, random.normal(0, point_spread, 3 * points)]

    truth = drawn([0, 0, 0, 0, 0, -8, 500, 0, 0], [0.3] * 3 + [0.5] * 3 + [0] * 3, 1.2)
    seen = random.normal(project(truth), 0.5)
    start = truth + drawn([0] * 9, [0.01] * 3 + [0.05] * 3 + [5, 0, 0], 0.05)

    words = [cameras, points, *start]
    for row in zip(camera, point, *seen.T, strict=True):
        words += row
    text = " ".join(map(str, words))
    peer = subprocess.run([program], input=text, capture_output=True, text=True, check=True)
    seconds, cost, steps = map(float, peer.stdout.split())
    begin = time.process_time()
    result = optimize.least_squares(lambda z: (project(z) - seen).ravel(), start)
    own = time.process_time() - begin
    print(
        f"{cameras} cameras, {points} points: {seconds / own:.2f}x; {own:.3f} s against"
        f" {seconds:.3f}; cost {result.cost:.9g} against {cost:.9g};"
        f" {result.njev} Jacobians against {steps + 1:.0f}{'' if result.success else '; FAILED'}"
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for seed, size in enumerate(((20, 2000), (50, 10_000))):
        race(sys.argv[1], *size, seed)
