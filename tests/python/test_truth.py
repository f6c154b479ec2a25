"""Seeded minima and roots in wild units: none may be `converged` where NumPy and SciPy disagree."""

import numpy as np
import pytest
import scipy.optimize
from truth import COUNT, draw_units, evaluate, in_units, lowest_nearby, require_no_false_answer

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

WITHOUT_ANSWER = {"u**3 + v**2", "u*v", "u**2 + 0.001", "1/(u - 1)", "exp(-u**2)"}

# The energy of two atoms: a steep wall inside a distance of about 1, and a flat tail beyond it.
POTENTIALS = [
    lambda r: 4 * (r**-12 - r**-6),
    lambda r: np.exp(12 * (1 - r)) - 2 * np.exp(6 * (1 - r)),
    lambda r: 2 * r**-9 - 3 * r**-6,
    lambda r: np.exp(9 * (0.9 - r)) - 1.5 * np.exp(-(r**2)),
]


def check_minimum(seed):
    random = np.random.default_rng(seed)
    formula = OBJECTIVES[seed % len(OBJECTIVES)]
    units = draw_units(random, "uvf")
    start = {name: random.choice([0, 1, 1, 4]) * random.normal() * units[name] for name in "uv"}
    level = float(random.choice([0, 0, 1e3]))
    result = talweg.minimize(f"{units['f']!r}*({in_units(formula, units)} + {level})", start)
    if not result.converged:
        return formula in WITHOUT_ANSWER or ("u*log(u)" in formula and start["u"] <= 0)

    def cost(point):
        return evaluate(formula, u=point[0], v=point[1])

    point = np.array([result.values[name] / units[name] for name in "uv"])
    assert formula not in WITHOUT_ANSWER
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
        return formula in WITHOUT_ANSWER or ("log(u)" in formula and start["u"] <= 0)
    below, above = evaluate(
        formula, u=result.values["u"] / units["u"] * np.array([1 - 1e-9, 1 + 1e-9])
    )
    assert below * above < 0 and abs(above) < 1e-6
    return True


def check_cluster(seed):
    random = np.random.default_rng(seed)
    potential = POTENTIALS[seed % len(POTENTIALS)]
    atoms, unit = random.integers(4, 10), draw_units(random, "r")["r"]
    i, j = np.triu_indices(atoms, 1)

    def energy(x):
        places = x.reshape(-1, 3)
        return np.sum(potential(np.linalg.norm(places[i] - places[j], axis=1)))

    start = random.uniform(-0.5, 0.5, 3 * atoms) * atoms ** (1 / 3) + random.choice([0, 50])
    result = talweg.minimize(lambda x: energy(x / unit), start * unit)
    if not result.converged:
        return False
    x = result.x / unit
    assert np.ptp(x.reshape(-1, 3), axis=0).max() < atoms
    assert lowest_nearby(energy, x, random) >= energy(x) - 1e-10
    return True


def check_wall_beside_wells(seed):
    random = np.random.default_rng(seed)
    formula = "exp(u) + exp(-u) - exp(-(v - 1)**2) - 1/(1 + (w - 0.01*u)**2)"
    units = draw_units(random, "uvw")
    start = random.uniform([10, -1, -3], [30, 3, 3]) * [*units.values()]
    result = talweg.minimize(in_units(formula, units), dict(zip("uvw", start, strict=True)))
    assert not result.converged or result.objective == pytest.approx(0, abs=1e-12)
    return result.converged


def require_right_answers(check, share, count=COUNT):
    """`check` returns whether it found the answer, or there was none to find from that start.

    `share` is how often it does over many seeds. The margin is three deviations of a sample.
    """
    require_no_false_answer(check, share - 3 * np.sqrt(share * (1 - share) / count), count)


def test_minima_are_found_and_none_is_false():
    require_right_answers(check_minimum, 0.99)


def test_roots_are_found_and_none_is_false():
    require_right_answers(check_root, 1)


@pytest.mark.parametrize("check", [check_cluster, check_wall_beside_wells])
def test_a_steep_wall_throws_no_variable_onto_a_flat_tail(check):
    require_right_answers(check, 0.99, COUNT // 2)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e-14])
@pytest.mark.parametrize("start", [2, 1e19])
@pytest.mark.parametrize("term", ["c/{}", "(c/{})^2"])
def test_a_constraint_that_the_bounds_rule_out_is_never_met(term, start, unit):
    result = talweg.minimize(
        f"(a - 3)^2 + exp(-(c/{unit})^2)",
        {"a": 4, "c": start * unit},
        bounds={"a": (2.356, 5), "c": (None if "^" in term else 0, None)},
        subject_to=f"a^2 + {term.format(unit)} == 5.27",
    )
    assert not result.converged
