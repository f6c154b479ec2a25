"""Seeded batches with wild units, offsets, degenerate models, bad starts and bad pixels.

Each fit is checked by NumPy and SciPy alone: none may be `converged` away from a minimum, and none
may give a finite error to a parameter that its data do not determine.
"""

import numpy as np
import pytest
import scipy.optimize
from truth import COUNT, CURVES, FIRST_SEED, draw_units, evaluate, in_units, lowest_nearby

import talweg

FITS = 12
BATCHES = COUNT // 3


def draw_curves(random, formula, truth, u):
    """Each fit's true values, and its curve. Some are faint, have gaps, or are dead."""
    values = {name: value * random.lognormal(0, 0.15, (FITS, 1)) for name, value in truth.items()}
    values["a"] *= random.choice([1, 1, 1, 0.05], (FITS, 1))
    curves = evaluate(formula, u=u, **values)
    curves += random.choice([0, 1e-6, 0.02, 0.02, 0.3]) * random.normal(size=curves.shape)
    curves[random.random(curves.shape) < random.choice([0, 0, 0.2], (FITS, 1))] = np.nan
    curves[random.integers(FITS)] = random.choice([np.nan, 0, 1])
    return values, curves


def check_errors(residuals, point, errors, variance):
    """Against the inverse of JᵀJ, where that is well conditioned."""
    jacobian = np.array(
        [residuals(point + 1e-30j * way).imag / 1e-30 for way in np.eye(len(point))]
    )
    lengths = np.linalg.norm(jacobian, axis=1)
    assert np.isnan(errors[lengths == 0]).all()
    if np.isfinite(lengths).all() and lengths.all():
        _, sizes, directions = np.linalg.svd(jacobian.T / lengths, full_matrices=False)
        assert sizes[-1] > 1e-14 or np.isnan(errors).any()
        if sizes[-1] > 1e-4 and variance > 1e-16 and np.isfinite(errors).all():
            spread = np.linalg.norm(directions.T / sizes, axis=1) / lengths
            assert errors == pytest.approx(spread * np.sqrt(variance), rel=0.02)


def check_batch(seed):
    """The number of fits that converged, and the faults."""
    random = np.random.default_rng(seed)
    formula, truth, undetermined = CURVES[seed % len(CURVES)]
    units = draw_units(random, [*truth, "u", "y"])
    offset = float(random.choice([0, 0, 1e3, 1e6])) * units["u"]
    own_x = random.random((FITS, random.integers(12, 120)))
    x = (own_x if random.random() < 0.25 else np.sort(own_x[0])) * units["u"] + offset
    u = np.broadcast_to((x - offset) / units["u"], own_x.shape)
    values, curves = draw_curves(random, formula, truth, u)
    spread = random.choice([0.1, 0.1, 1, 3])
    start = {n: values[n][:, 0] * random.lognormal(0, spread, FITS) * units[n] for n in truth}
    keywords = [{"start": start}, {"start": start, "method": "lm"}, {}][random.integers(3)]
    sigma = random.uniform(0.01, 0.04, u.shape) if random.random() < 0.3 else None
    model = in_units(formula, units).replace("(u/", f"((x - {offset!r})/")
    keywords |= {"sigma": None if sigma is None else sigma * units["y"], "threads": 1}
    result = talweg.fit_batch(f"{units['y']!r}*({model})", x, curves * units["y"], **keywords)

    def check_fit(k):
        used = np.isfinite(curves[k])
        weights = 1 if sigma is None else 1 / sigma[k, used]

        def residuals(point):
            named = dict(zip(truth, point, strict=True))
            return (evaluate(formula, u=u[k, used], **named) - curves[k, used]) * weights

        point = np.array([result.values[name][k] / units[name] for name in truth])
        errors = np.array([result.stderr[name][k] / units[name] for name in truth])
        cost, tiny = np.sum(residuals(point) ** 2), 1e-20 * np.max(weights) ** 2
        floor = cost * (1 - 1e-5) - tiny
        reported = result.objective[k] / (units["y"] ** 2 if sigma is None else 1)
        assert result.points[k] == used.sum()
        assert reported == pytest.approx(cost, rel=1e-5, abs=tiny)
        assert lowest_nearby(lambda p: np.sum(residuals(p) ** 2), point, random) >= floor
        if not result.warns("undetermined")[k]:
            assert 2 * scipy.optimize.least_squares(residuals, point, max_nfev=20).cost >= floor
        # A flat curve does determine a height, as zero.
        assert np.ptp(curves[k, used]) == 0 or all(
            np.isnan(result.stderr[name][k]) for name in undetermined
        )
        freedom = max(used.sum() - len(point), 1)
        check_errors(residuals, point, errors, cost / freedom if sigma is None else 1)

    faults = []
    for k in np.flatnonzero(result.converged):
        try:
            with np.errstate(all="ignore"):
                check_fit(k)
        except AssertionError as fault:
            faults.append(f"seed {seed}, fit {k}: {str(fault)[:160]}")
    return result.converged.sum(), faults


@pytest.mark.parametrize("seed", [3300148, 3300200, 3300278])
def test_a_cost_that_underflows_on_a_dead_pixel_is_not_taken_for_a_step(seed):
    assert check_batch(seed)[1] == []


def test_no_fit_of_a_batch_is_falsely_converged():
    outcomes = [check_batch(seed) for seed in range(FIRST_SEED, FIRST_SEED + BATCHES)]
    converged = sum(count for count, _ in outcomes)
    faults = [fault for _, found in outcomes for fault in found]
    print(f"{converged} of {FITS * BATCHES} converged, {len(faults)} falsely")
    assert not faults, "\n".join(faults[:20])
    assert converged >= 0.8 * FITS * BATCHES
