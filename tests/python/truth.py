"""What the checks on seeded problems share: wild units, a look around a point, and the tally.

TALWEG_TRUTH_COUNT sets the number of problems of each kind, and TALWEG_TRUTH_SEED the first seed.
"""

import os
import re

import numpy as np

COUNT = int(os.environ.get("TALWEG_TRUTH_COUNT", 60))
FIRST_SEED = int(os.environ.get("TALWEG_TRUTH_SEED", 0))
FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "sqrt", "tanh")}

# A formula in u, which runs from 0 to 1; its true values; and those that no data can determine.
CURVES = [
    ("a*exp(-k*u) + c", dict(a=2, k=4, c=0.5), ""),
    ("a*exp(-k*u) + b*exp(-q*u)", dict(a=2, k=12, b=1, q=1.5), ""),
    ("a*exp(-(u - m)**2/(2*s**2)) + c", dict(a=2, m=0.5, s=0.1, c=0.3), ""),
    ("a/(1 + ((u - m)/s)**2) + b*u", dict(a=2, m=0.5, s=0.1, b=0.3), ""),
    ("a*u/(k + u)", dict(a=3, k=0.2), ""),
    ("c + a/(1 + exp((m - u)/s))", dict(c=0.2, a=2, m=0.5, s=0.08), ""),
    ("a*exp(-k*u)*sin(w*u + p)", dict(a=2, k=1.5, w=20, p=0.7), ""),
    ("a*(u + 0.1)**b + c", dict(a=2, b=1.7, c=0.4), ""),
    ("a + b*u + c*u**2 + d*u**3", dict(a=1, b=-2, c=3, d=1), ""),
    ("a*b*exp(-k*u) + c", dict(a=2, b=1, k=4, c=0.5), "ab"),
    ("a*exp(b - k*u)", dict(a=2, b=0.5, k=4), "ab"),
    ("a*u/(b + c*u)", dict(a=3, b=0.2, c=1), "abc"),
    ("a*tanh(k*(u - m) + b) + c", dict(a=1, k=6, m=0.5, b=0.3, c=2), "mb"),
]


def evaluate(formula, **names):
    with np.errstate(all="ignore"):
        return eval(formula, FUNCTIONS, names)


def in_units(formula, units):
    """The formula with each name divided by its unit."""
    return re.sub(r"\b[a-z]\b", lambda m: f"({m[0]}/{units[m[0]]!r})", formula)


def draw_units(random, names):
    return {name: float(10.0 ** random.integers(-12, 13)) for name in names}


def lowest_nearby(cost, point, random):
    """The least cost among small moves in many directions."""
    directions = np.vstack([np.eye(len(point)), random.normal(size=(12, len(point)))])
    directions *= np.maximum(np.abs(point), 1e-3)
    reaches = [sign * 10.0**power for sign in (1, -1) for power in (-7, -5, -3)]
    return np.nanmin([cost(point + reach * way) for reach in reaches for way in directions])


def require_no_false_answer(check, least_share, count=COUNT):
    """`check(seed)` asserts that a converged answer is true, and returns whether it converged."""
    faults, converged = [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        try:
            converged += check(seed)
        except AssertionError as fault:
            faults.append(f"seed {seed}: {str(fault).splitlines()[0][:240]}")
    print(f"{converged} of {count} converged, {len(faults)} falsely")
    assert not faults, "\n".join(faults[:40])
    assert converged >= least_share * count
