"""Seeded convex problems under bounds and constraints, in wild units. Some have no feasible point.

Each is built around its answer from the conditions of optimality, so the truth is known.
"""

import numpy as np
import pytest
from truth import COUNT, require_no_false_answer

import talweg


def check_constrained(seed, sizes):
    random = np.random.default_rng(seed)
    size = int(random.integers(*sizes))
    units = 10.0 ** (random.integers(-12, 13, size) * random.choice([0, 1]))
    scale, row_scale = 10.0 ** random.integers(-9, 10, 2)
    # About a third of the variables end on their bound of zero.
    truth = random.uniform(0.5, 2, size) * (random.random(size) < 0.7)
    truth[0] = 1
    slack = random.choice([0, 0, 0.5], size - 1) + (truth[1:] == 0)

    def pairs(z):
        return z[:-1] + z[1:] + 0.3 * z[1:] ** 2

    limits = pairs(truth) + slack
    multipliers = random.uniform(0.1, 1, size - 1) * (slack == 0)
    slope = (truth == 0) * random.uniform(0.1, 1, size)
    slope[:-1] -= multipliers
    slope[1:] -= multipliers * (1 + 0.6 * truth[1:])
    lower = np.zeros(size)
    is_feasible = random.random() < 0.75
    if not is_feasible:
        lower[0] = limits[0] * (1 + 10.0 ** random.integers(-4, 1))

    def objective(x):
        z = x / units - truth
        return scale * np.sum(slope * z + z**2 + 0.1 * z**4)

    result = talweg.minimize(
        objective,
        (lower + random.lognormal(0, random.choice([0.1, 2]), size)) * units,
        bounds=[(end, None) for end in lower * units],
        subject_to=[(lambda x: row_scale * (limits - pairs(x / units)), 0, None)],
    )
    if not is_feasible:
        assert not result.converged, "no point is feasible"
        return True
    assert result.status != "infeasible", "a point is feasible"
    if result.converged:
        assert np.allclose(result.x / units, truth, 0, 1e-4), "that is not the minimum"
    return result.converged


@pytest.mark.parametrize(("sizes", "count"), [((2, 12), COUNT), ((410, 600), COUNT // 6)])
def test_no_constrained_minimum_is_false(sizes, count):
    require_no_false_answer(lambda seed: check_constrained(seed, sizes), 0.95, count)
