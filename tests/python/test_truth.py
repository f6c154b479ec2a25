"""Seeded minima and roots in wild units: none may be `converged` where NumPy and SciPy disagree."""

import numpy as np
import scipy.optimize
from truth import draw_units, evaluate, in_units, lowest_nearby, require_no_false_answer

import talweg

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


def test_no_minimum_is_falsely_converged():
    require_no_false_answer(check_minimum, 0.6)


def test_no_root_is_falsely_converged():
    require_no_false_answer(check_root, 0.3)
