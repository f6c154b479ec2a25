"""Seeded fits with wild units, offsets, degenerate models, bad starts, and the options combined.

NumPy and SciPy alone check each answer, in units where everything is near 1. None may be
`converged` away from a minimum, or give a finite error to a parameter that the data leave open.
"""

from functools import partial

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.special
from truth import (
    COUNT,
    CURVES,
    draw_units,
    evaluate,
    in_units,
    lowest_nearby,
    require_no_false_answer,
)

import talweg

# So nearly straight that noise often puts the best fit at infinity.
MODELS = [
    *CURVES,
    ("a*u/(k + u)", dict(a=60, k=30), ""),
    ("a*(1 - exp(-u/t))", dict(a=60, t=30), ""),
    ("a*exp(-k*u) + c", dict(a=40, k=0.05, c=-37), ""),
    ("a/(1 + exp((m - u)/s))", dict(a=300, m=2.5, s=0.3), ""),
]

# Of z, the squared residual in units of the scale.
ROBUST = {
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
    "soft-l1": lambda z: 2 * z / (np.sqrt(1 + z) + 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
    "tukey": lambda z: (c := np.minimum(z, 1)) * (1 - c + c * c / 3),
    "welsch": lambda z: -np.expm1(-z),
}

FEATURES = ["robust", "poisson", "weights", "bounds", "tie", "constraint", "shared"]


class Problem:
    """A point holds each free parameter once if it is shared, and otherwise once for each group."""

    def __init__(self, seed, feature):
        self.random = random = np.random.default_rng([seed, *feature.encode()])
        self.formula, self.truth, self.redundant = MODELS[seed % len(MODELS)]
        self.features = {name for name in FEATURES if random.random() < 0.15 and feature != "plain"}
        self.features -= {"poisson"} if feature == "robust" else set()
        self.features |= {feature}
        self.features -= {"poisson"} if "sin" in self.formula else set()
        self.units = draw_units(random, [*self.truth, "u", "y"])
        self.options, self.free, self.ties = {}, list(self.truth), {}
        self.limits, self.relation, self.penalty = {}, None, "0"
        self.groups = int(random.integers(2, 5)) if "shared" in self.features else 1
        for name in ("tie", "bounds", "shared", "constraint"):
            if name in self.features:
                getattr(self, f"add_{name}")()
        shared = self.options.get("share", [])
        self.places = [(0, name) for name in shared] + [
            (group, name)
            for group in range(self.groups)
            for name in self.free
            if name not in shared
        ]
        self.draw_data()
        self.draw_start()

    def add_tie(self):
        tied, other = map(str, self.random.choice(self.free, 2, replace=False))
        ratio = self.truth[tied] / self.truth[other] * self.random.uniform(0.9, 1.1)
        self.ties[tied] = f"{ratio!r}*{other}"
        self.free.remove(tied)
        self.options["tie"] = {
            tied: f"{self.units[tied]!r}*{in_units(self.ties[tied], self.units)}"
        }

    def add_bounds(self):
        for name in self.random.choice(self.free, 2):
            value = self.truth[name]
            edge = value + abs(value) * self.random.uniform(-0.3, 0.3)
            choices = [(edge, np.inf), (-np.inf, edge), (edge, edge + abs(value))]
            choices += [(0, np.inf)] * (value > 0)
            self.limits[str(name)] = choices[self.random.integers(len(choices))]
        self.options["bounds"] = {
            name: tuple(end * self.units[name] for end in ends)
            for name, ends in self.limits.items()
        }

    def add_shared(self):
        count = self.random.integers(1, len(self.free) + 1)
        self.options["share"] = list(map(str, self.random.choice(self.free, count, replace=False)))
        self.options["by"] = "group"

    def add_constraint(self):
        one, other = self.random.choice(self.options.get("share", self.free), 2)
        size = str(
            self.random.choice([f"{one} + {other}", f"{one}*{other}", f"{one}**2 + {other}"])
        )
        excess = f"{size} - {evaluate(size, **self.truth) * self.random.uniform(0.8, 1.2)!r}"
        kind = self.random.choice(["<=", ">=", "==", "penalty"])
        if kind == "penalty":
            self.penalty = f"3*({excess})**2"
        else:
            self.relation = (f"-({excess})" if kind == "<=" else excess, kind == "==")
            self.options["subject_to"] = f"{in_units(excess, self.units)} {kind} 0"

    def draw_data(self):
        random, units = self.random, self.units
        rows = random.integers(12, 200 // self.groups)
        self.offset = float(random.choice([0, 0, 1e3, 1e6])) * units["u"]
        x = np.linspace(0, 1, rows) * units["u"] + self.offset
        self.u = (x - self.offset) / units["u"]
        self.y = np.tile(evaluate(self.formula, u=self.u, **self.truth), (self.groups, 1))
        self.precision = np.ones_like(self.y)
        # The objective in the user's units, and a residual.
        self.cost_unit, self.residual_unit = units["y"] ** 2, units["y"]
        if "poisson" in self.features:
            self.cost_unit = units["y"] = float(random.choice([1, 10, 1e4]))
            counts = random.poisson(self.y * units["y"])
            self.y, self.options["loss"] = counts / units["y"], "poisson"
        else:
            self.add_noise()
        self.data = {"x": np.tile(x, self.groups), "y": self.y.ravel() * units["y"]}
        self.data["group"] = np.repeat(np.arange(self.groups), rows)
        if self.penalty != "0":
            self.options["penalty"] = f"{self.cost_unit!r}*{in_units(self.penalty, units)}"

    def add_noise(self):
        random, shape = self.random, self.y.shape
        noise = random.choice([0, 1e-6, 0.02, 0.02, 0.3])
        if "weights" in self.features:
            self.precision = random.lognormal(0, random.choice([0.5, 2]), shape)
            if random.random() < 0.5:
                self.options["weights"] = self.precision.ravel() ** 2
            else:
                self.options["sigma"] = self.units["y"] / self.precision.ravel()
                self.cost_unit = self.residual_unit = 1.0
        self.y += noise * random.normal(size=shape) / self.precision
        if "robust" in self.features:
            wild = random.random(shape) < random.choice([0, 0.05, 0.2])
            self.y += wild * random.normal(size=shape) * random.choice([1, 1, 100, 1e8, 1e38])
            self.options["loss"] = str(random.choice(list(ROBUST)))
            if random.random() < 0.4:
                self.options["loss_scale"] = (2 * noise or 0.01) * self.residual_unit

    def draw_start(self):
        spread = self.random.choice([0.1, 1, 3])
        start = {
            name: self.units[name]
            * np.clip(
                self.truth[name] * self.random.lognormal(0, spread),
                *self.limits.get(name, (-np.inf, np.inf)),
            )
            for name in self.free
        }
        choices = [{"start": start}, {"start": start, "method": "lm"}, {}]
        self.options |= choices[self.random.integers(3)]

    def fit(self):
        model = in_units(self.formula, self.units).replace("(u/", f"((x - {self.offset!r})/")
        return talweg.fit(f"y ~ {self.units['y']!r}*({model})", self.data, **self.options)

    def read(self, result, field):
        parts = list(result.groups.values()) or [result]
        return np.array(
            [getattr(parts[group], field)[name] / self.units[name] for group, name in self.places]
        )

    def values(self, point, group=0):
        known = dict(zip(self.places, point, strict=True))
        values = {name: known.get((group, name), known[0, name]) for name in self.free}
        return values | {name: evaluate(tie, **values) for name, tie in self.ties.items()}

    def curve(self, point):
        return np.array(
            [evaluate(self.formula, u=self.u, **self.values(point, k)) for k in range(self.groups)]
        )

    def charges(self, point, scale):
        """Each row's part of the objective."""
        curve, loss = self.curve(point), self.options.get("loss")
        if loss == "poisson":
            return 2 * scipy.special.kl_div(self.y, np.where(abs(curve) < 1e-13, 0, curve))
        squares = ((curve - self.y) * self.precision) ** 2
        return scale**2 * ROBUST[loss](squares / scale**2) if loss else squares

    def slack(self, point):
        return evaluate(self.relation[0], **self.values(point))

    def box(self):
        return np.transpose([self.limits.get(name, (-np.inf, np.inf)) for _, name in self.places])

    def allows(self, point, margin=0.0):
        if self.relation is None:
            return True
        return (
            abs(self.slack(point)) <= margin if self.relation[1] else self.slack(point) >= -margin
        )


def slopes(function, point):
    """By the complex step, which is exact to rounding."""
    steps = 1e-30j * np.eye(len(point))
    return np.transpose([np.ravel(function(point + step)).imag * 1e30 for step in steps])


def check_minimum(problem, result, point):
    scale = result.loss_scale / problem.residual_unit if result.loss_scale else 1.0
    lower, upper = problem.box()
    charges, curve = problem.charges(point, scale), problem.curve(point)
    # So far out, a row's pull is constant, and its charge would drown those of the others.
    far = (np.abs(problem.y) > 1e6) & (np.abs(curve) < 1e3)
    pulls = 2 * scale * problem.precision * np.sign(problem.y)
    pulls *= problem.options.get("loss") in ("huber", "soft-l1")

    def cost(other):
        other = np.clip(other, lower, upper)
        each = problem.charges(other, scale)
        if far.any():
            each = np.where(far, pulls * (curve - problem.curve(other)), each)
        return each.sum() + evaluate(problem.penalty, **problem.values(other))

    here = cost(point)
    floor = here - 1e-5 * abs(here) - 1e-17 * problem.precision.max() ** 2
    floor -= 1e-7 * ("poisson" in problem.features)
    whole = charges.sum() + evaluate(problem.penalty, **problem.values(point))
    claimed = result.objective / problem.cost_unit
    assert claimed == pytest.approx(whole, 1e-5, 2 * (here - floor)), "the objective is wrong"
    assert problem.allows(point, 1e-6), "the constraint is broken"
    assert np.allclose(point, np.clip(point, lower, upper), 1e-14, 0), "a bound is broken"
    for step in np.diag(point)[(np.abs(point) > 1e8) & (not problem.redundant)]:
        assert np.allclose(problem.curve(point + step), curve, 0, 1e-7), "a value has run off"

    # A loss with a tiny scale, or a fast wave, has other minima very near.
    nearness = min(0.1, 10 * scale)

    def allowed_cost(other):
        other = point + nearness * (other - point)
        return cost(other) if problem.allows(np.clip(other, lower, upper)) else np.inf

    assert not lowest_nearby(allowed_cost, point, problem.random) < floor, "a neighbour is lower"
    # SciPy looks within a few percent, in steps that the curvature makes alike.
    reach = 0.03 * np.maximum(np.abs(point), 1e-3)
    jacobian = slopes(problem.curve, point) * problem.precision.reshape(-1, 1) * reach
    _, sizes, axes = np.linalg.svd(np.nan_to_num(jacobian), full_matrices=False)
    unit = max(abs(here), 1e-20)
    basis = reach[:, None] * axes.T / np.maximum(1, sizes / np.sqrt(unit))

    def moved(step):
        return np.clip(point + basis @ step, lower, upper)

    kind = "eq" if problem.relation and problem.relation[1] else "ineq"
    rule = {"type": kind, "fun": lambda step: problem.slack(moved(step))}
    found = scipy.optimize.minimize(
        lambda step: np.nan_to_num(cost(moved(step)) / unit, nan=1e9, posinf=1e9),
        np.zeros(len(point)),
        method="SLSQP",
        bounds=[(-nearness, nearness)] * len(point),
        constraints=[rule] if problem.relation else [],
        options={"maxiter": 8, "ftol": 1e-8},
    ).x
    if problem.allows(moved(found), 1e-12):
        assert not cost(moved(found)) < floor, f"SciPy gets from {here} to {cost(moved(found))}"


def check_errors(problem, result, point):
    errors = problem.read(result, "stderr")
    rows = slopes(problem.curve, point) * problem.precision.reshape(-1, 1)
    norms = np.linalg.norm(rows, axis=0)
    if not problem.features & {"constraint"}:
        idle = (np.abs(point) > 1e8) & (norms * np.abs(point) < 1e-9)
        assert np.isnan(errors[idle]).all(), "a parameter with no effect has an error"
    if not np.all((norms > 0) & np.isfinite(norms)):
        return
    rows = rows / norms
    for formula in (problem.penalty[2:-3], problem.relation and problem.relation[0]):
        if formula:
            normal = slopes(lambda p, f=formula: evaluate(f, **problem.values(p)), point) / norms
            rows = np.vstack([rows, normal / (np.linalg.norm(normal) or 1)])
    loose = np.linalg.norm(scipy.linalg.null_space(rows, 1e-14), axis=1) > 0.01
    assert np.isnan(errors[loose]).all(), "an undetermined parameter has an error"
    plain = not problem.features & {"robust", "poisson", "constraint"}
    if plain and np.linalg.cond(rows) < 1e6 and not np.isnan(errors).any():
        variance = result.objective / problem.cost_unit / (problem.y.size - len(point))
        expected = np.linalg.norm(np.linalg.pinv(rows), axis=1) / norms
        expected *= 1 if "sigma" in problem.options else np.sqrt(variance)
        assert np.allclose(errors, expected, 1e-3, 1e-12), "the errors are wrong"


def check_fit(feature, seed):
    problem = Problem(seed, feature)
    result = problem.fit()
    if not result.converged:
        return False
    point = problem.read(result, "values")
    check_minimum(problem, result, point)
    check_errors(problem, result, point)
    return True


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("feature", ["plain", *FEATURES])
def test_no_fit_is_falsely_converged(feature):
    least_share = 0.8 if feature == "robust" else 0.9
    require_no_false_answer(partial(check_fit, feature), least_share, COUNT // 3)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("feature", "seed"), [("poisson", 7700444), ("robust", 7700064)])
def test_a_sigmoid_that_runs_off_along_a_narrow_valley_is_no_minimum(feature, seed):
    assert Problem(seed, feature).fit().status in ("flat", "stalled")
