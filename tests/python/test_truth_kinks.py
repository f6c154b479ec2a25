"""Random formulas with kinks, jumps and constraints: a converged answer is feasible, and a search
with NumPy finds nothing lower beside it."""

import numpy as np
import pytest
from truth import COUNT, FUNCTIONS, require_no_false_answer

import talweg

NAMES = {**FUNCTIONS, "max": np.maximum, "min": np.minimum, "where": np.where}
SHAPES = [
    *("({a} + {b})", "({a} - {b})", "({a}*{b})", "{c}*{a}", "({a})**2", "sin({a})", "exp({a})"),
    *("abs({a})", "abs({a} - {b})", "max({a}, {b})", "min({a}, {b})", "max(0, {a})"),
    *("sqrt(({a})**2 + ({b})**2)", "where({a} > {c}, {b}, {c})"),
]


def draw_problem(random):
    """A formula, expressions that must not be positive, and a start."""
    names = list("uvw"[: random.integers(1, 4)])

    def term(depth):
        c = random.choice([0.5, 1, 2, round(random.uniform(0.1, 3), 2)])
        if depth == 0:
            return random.choice(["{a}", "{a}", "({a} - {c})", "({a} + {c})"]).format(
                a=random.choice(names), c=c
            )
        return random.choice(SHAPES).format(a=term(depth - 1), b=term(random.integers(depth)), c=c)

    terms = [term(random.integers(1, 4)) for _ in range(random.integers(1, 4))]
    if random.random() < 0.5:
        terms += [f"0.1*{name}**2" for name in names]
    limits = [
        f"{random.choice([1, -1])}*({term(random.integers(1, 3))} - {random.choice([0, 0.5, 2])})"
        for _ in range(random.choice([0, 0, 1, 2]))
    ]
    formula = " + ".join(terms)
    used = [name for name in names if name in "".join([formula, *limits]).replace("where", "")]
    start = {name: random.choice([0, 1, *random.normal(0, 2, 2).round(2)]) for name in used}
    return formula, limits, start


def values_at(formula, names, points):
    with np.errstate(all="ignore"):
        return eval(formula, NAMES, dict(zip(names, points.T, strict=True))) + 0 * points[:, 0]


def lowest_on_sphere(formula, limits, names, centre, radius, random):
    lowest, best, spread = np.inf, 0, 1
    for _ in range(4):
        shape = (300, centre.size)
        ways = best + spread * random.normal(size=shape) * (random.random(shape) < 0.8)
        ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-9)
        points = centre + radius * np.maximum(abs(centre), 1) * ways
        values = values_at(formula, names, points)
        for limit in limits:
            values[~(values_at(limit, names, points) < 0)] = np.inf
        k = np.argmin(np.nan_to_num(values, nan=np.inf))
        if values[k] < lowest:
            lowest, best, spread = values[k], ways[k], spread / 8
    return lowest


def check(seed, opaque):
    random = np.random.default_rng(seed)
    formula, limits, start = draw_problem(random)
    names = list(start)
    try:
        if opaque:
            limits = []
            code = eval(f"lambda {', '.join(names)}: {formula}", NAMES)
            with np.errstate(all="ignore"):
                result = talweg.minimize(
                    lambda x: code(*np.array([*map(float, x)])), [*start.values()]
                )
        else:
            result = talweg.minimize(formula, start, subject_to=[f"{c} <= 0" for c in limits])
    except talweg.InputError:  # Every variable cancelled.
        return False
    if not result.converged:
        return False
    x = result.x if opaque else np.array([result.values[name] for name in names])
    story = f"{formula} under {limits} from {start}: {x}"
    nudges = np.vstack([0 * x, np.eye(x.size), -np.eye(x.size)])
    for limit in limits:
        # A limit whose terms are vast is met if the last digits of x are worth its breach.
        breach, *beside = values_at(limit, names, x * (1 + 1e-14 * nudges))
        # Under abs they step over the zero, which shows as a steep rise on both sides.
        in_a_notch = (np.reshape(beside, (2, -1)).min(axis=0) > 2 * breach).any()
        assert breach <= 1e-7 * (1 + abs(x).max()) or min(beside) <= 0 or in_a_notch, story
    here = values_at(formula, names, x[None])[0]
    falls = [
        (here - lowest_on_sphere(formula, limits, names, x, radius, random)) / (1 + abs(here))
        for radius in (1e-7, 1e-5, 1e-3)
    ]
    assert not (falls[0] > -1e-14 and falls[1] > -1e-15 and falls[2] > 1e-11), story
    return True


@pytest.mark.parametrize(
    ("seed", "opaque"),
    [(1101016, False), (3302693, False), (3300179, False), (1100407, True), (1100589, True)],
)
def test_thin_ridges_and_vast_limits_get_no_false_verdict(seed, opaque):
    check(seed, opaque)


@pytest.mark.parametrize(("opaque", "count"), [(False, 3 * COUNT), (True, COUNT // 2)])
def test_no_kinked_formula_gets_a_false_verdict(opaque, count):
    # Some 69% converge; most of the rest have no minimum. The margin is three deviations.
    least = 0.69 - 3 * np.sqrt(0.69 * 0.31 / count)
    require_no_false_answer(lambda seed: check(seed, opaque), least, count)
