"""Seeded problems with wild units, offsets, degenerate models and bad starts.

Each answer is checked by NumPy and SciPy alone: none may be `converged` away from a minimum or a
root, and none may give a finite error to a parameter that the data do not determine.
TALWEG_TRUTH_COUNT sets the number of problems of each kind.
"""

import os
import re

import numpy as np
import pytest
import scipy.optimize

import talweg

COUNT = int(os.environ.get("TALWEG_TRUTH_COUNT", 60))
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

# A formula in u and v, which has a minimum, or none, near 1.
OBJECTIVES = [
    "(1 - u)**2 + 100*(v - u**2)**2",
    "(u**2 + v - 11)**2 + (u + v**2 - 7)**2",
    "u**2 - v**2 + v**4",
    "cos(u)*cos(v) + 0.01*(u**2 + v**2)",
    "-exp(-(u - 1)**2 - 3*(v + 1)**2)",
    "u*log(u) + (v - u)**2",
    "exp(u) + exp(-u - v) + v**2",
    "u**3 + v**2",
    "u*v",
    "(u + v - 1)**2",
    "log(1 + (u - 2)**2 + (u*v)**2)",
]

EQUATIONS = ["u**2 - 2", "u**2 + 0.001", "1/(u - 1)", "exp(-u**2)", "cos(u) - u", "log(u) - 1"]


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


def check_fit(seed):
    random = np.random.default_rng(seed)
    formula, truth, undetermined = CURVES[seed % len(CURVES)]
    units = draw_units(random, [*truth, "u", "y"])
    offset = float(random.choice([0, 0, 1e3, 1e6])) * units["u"]
    x = np.linspace(0, 1, random.integers(12, 200)) * units["u"] + offset
    u = (x - offset) / units["u"]
    y = evaluate(formula, u=u, **truth) + random.choice([0, 1e-6, 0.02, 0.3]) * random.normal(
        size=len(u)
    )
    spread = random.choice([0.1, 1, 3])
    start = {
        name: value * random.lognormal(0, spread) * units[name] for name, value in truth.items()
    }
    model = in_units(formula, units).replace("(u/", f"((x - {offset!r})/")
    keywords = [{"start": start}, {"start": start, "method": "lm"}, {}][random.integers(3)]
    result = talweg.fit(f"{units['y']!r}*({model})", x, y * units["y"], **keywords)
    if not result.converged:
        return False

    def residuals(point):
        return evaluate(formula, u=u, **dict(zip(truth, point, strict=True))) - y

    point = np.array([result.values[name] / units[name] for name in truth])
    cost = np.sum(residuals(point) ** 2)
    floor = cost * (1 - 1e-5) - 1e-20
    assert result.objective / units["y"] ** 2 == pytest.approx(cost, rel=1e-5, abs=1e-20)
    assert lowest_nearby(lambda p: np.sum(residuals(p) ** 2), point, random) >= floor
    if not result.warns("undetermined"):
        assert 2 * scipy.optimize.least_squares(residuals, point, max_nfev=20).cost >= floor
    assert all(np.isnan(result.stderr[name]) for name in undetermined)
    return True


def check_minimum(seed):
    random = np.random.default_rng(seed)
    formula = OBJECTIVES[seed % len(OBJECTIVES)]
    units = draw_units(random, "uvf")
    start = {name: random.choice([0, 1, 1, 4]) * random.normal() * units[name] for name in "uv"}
    level = float(random.choice([0, 0, 1e3]))
    result = talweg.minimize(f"{units['f']!r}*({in_units(formula, units)} + {level})", start)
    if not result.converged:
        return False

    def cost(point):
        return evaluate(formula, u=point[0], v=point[1])

    point = np.array([result.values[name] / units[name] for name in "uv"])
    assert formula not in ("u**3 + v**2", "u*v")
    assert lowest_nearby(cost, point, random) >= cost(point) - 1e-10
    assert scipy.optimize.minimize(cost, point, method="Nelder-Mead").fun >= cost(point) - 1e-9
    return True


def check_root(seed):
    random = np.random.default_rng(seed)
    formula = EQUATIONS[seed % len(EQUATIONS)]
    units = draw_units(random, "uf")
    start = {"u": 3 * random.normal() * units["u"]}
    result = talweg.root(f"{units['f']!r}*({in_units(formula, units)})", start)
    if not result.converged:
        return False
    below, above = evaluate(
        formula, u=result.values["u"] / units["u"] * np.array([1 - 1e-9, 1 + 1e-9])
    )
    assert below * above < 0 and abs(above) < 1e-6
    return True


@pytest.mark.parametrize(
    ("check", "least_share"), [(check_fit, 0.85), (check_minimum, 0.6), (check_root, 0.3)]
)
def test_no_answer_is_falsely_converged(check, least_share):
    faults, converged = [], 0
    for seed in range(COUNT):
        try:
            converged += check(seed)
        except AssertionError as fault:
            faults.append(f"seed {seed}: {str(fault)[:160]}")
    print(f"{check.__name__}: {converged} of {COUNT} converged, {len(faults)} falsely")
    assert not faults, "\n".join(faults[:20])
    assert converged >= least_share * COUNT
