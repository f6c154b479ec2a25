"""Robust and counting fits, constraints and intervals, against SciPy and closed forms."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

DECAY = "a*exp(-k*x) + c"
LOSSES = {
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
    "soft-l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
    "tukey": lambda z: (1 - (1 - np.minimum(z, 1)) ** 3) / 3,
    "welsch": lambda z: -np.expm1(-z),
}


def csv(**columns):
    rows = zip(*columns.values(), strict=True)
    return ",".join(columns) + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def values(result, field="value"):
    return np.array([each[field] for each in result["parameters"].values()], float)


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def noisy_decay(rows=40, noise=0.1, seed=0):
    x = np.linspace(0, 4, rows)
    return x, decay(x, 5, 1.3, 0.5) + noise * np.random.default_rng(seed).normal(size=rows)


def polished(cost, start):
    options = {"xatol": 1e-10, "fatol": 1e-13, "maxiter": 5000}
    return optimize.minimize(cost, start, method="Nelder-Mead", options=options)


@pytest.mark.parametrize("loss", LOSSES)
def test_each_robust_loss_reaches_its_own_minimum_with_no_start(talweg, loss):
    x, y = noisy_decay()
    y[[3, 17, 18, 30]] += [4, -6, 9, 3]
    found = talweg.json("fit", "-", DECAY, "--loss", loss, "--loss-scale", 0.4, input=csv(x=x, y=y))
    best = polished(
        lambda p: 0.16 * LOSSES[loss](((decay(x, *p) - y) / 0.4) ** 2).sum(), [5, 1.3, 0.5]
    )
    assert found["status"] == "converged"
    assert found["objective"] == approx(best.fun, rel=1e-9)
    assert values(found) == approx(best.x, rel=1e-5)
    assert [outlier["row"] for outlier in found["outliers"]] == [4, 18, 19, 31]


@pytest.mark.parametrize("loss", ["tukey", "welsch", "cauchy", "arctan"])
@pytest.mark.parametrize("start", [[], ["m=0", "b=0"]])
def test_a_cluster_of_outliers_with_leverage_is_rejected(talweg, loss, start):
    random = np.random.default_rng(1)
    x = np.r_[random.uniform(0, 10, 65), random.normal(14, 0.3, 35)]
    y = np.r_[2 * x[:65] + 1, np.full(35, 3.0)] + 0.2 * random.normal(size=100)
    found = talweg.json("fit", "-", "m*x + b", *start, "--loss", loss, input=csv(x=x, y=y))
    assert values(found) == approx(np.polyfit(x[:65], y[:65], 1), abs=0.05)
    assert found["scatter"] == approx(0.2, rel=0.25)
    assert [outlier["row"] for outlier in found["outliers"]] == list(range(66, 101))


@pytest.mark.parametrize("loss", ["huber", "tukey"])
def test_a_narrow_peak_is_not_taken_for_outliers(talweg, loss):
    random = np.random.default_rng(2)
    x = np.linspace(0, 100, 400)
    y = 3 * np.exp(-((x - 37) ** 2) / 4.5) + 1 + 0.05 * random.normal(size=400)
    y[random.choice(400, 20, replace=False)] += random.uniform(5, 60, 20)
    model = "h*exp(-(x - m)^2/(2*s^2)) + c"
    found = talweg.json("fit", "-", model, "--loss", loss, input=csv(x=x, y=y))
    assert abs(values(found)) == approx([3, 37, 1.5, 1], abs=0.1)
    assert len(found["outliers"]) == 20


def test_the_estimated_scale_is_free_of_units(talweg):
    x, y = noisy_decay()
    y[5] = 1e12
    one, other = (
        talweg.json("fit", "-", DECAY, "--loss", "tukey", input=csv(x=x, y=y * unit))
        for unit in (1, 1e-9)
    )
    assert values(one) == approx([5, 1.3, 0.5], abs=0.15)
    assert values(other) / [1e-9, 1, 1e-9] == approx(values(one), rel=1e-5)
    assert other["loss_scale"] == approx(1e-9 * one["loss_scale"], rel=1e-4)


def test_exact_data_with_outliers_is_fitted_exactly(talweg):
    x = np.arange(20.0)
    y = 2 * x + 1
    y[[2, 11]] = 100
    found = talweg.json("fit", "-", "m*x + b", "--loss", "tukey", input=csv(x=x, y=y))
    assert found["status"] == "converged"
    assert values(found) == approx([2, 1], abs=1e-10)
    assert [outlier["row"] for outlier in found["outliers"]] == [3, 12]


def test_a_wide_robust_scale_gives_the_errors_of_least_squares(talweg):
    x, y = noisy_decay()
    for extra in ({}, {"sigma": np.linspace(0.1, 0.3, 40)}):
        data = csv(x=x, y=y, **extra)
        plain = talweg.json("fit", "-", DECAY, input=data)
        wide = talweg.json("fit", "-", DECAY, "--loss", "huber", "--loss-scale", 1e3, input=data)
        assert values(wide, "stderr") == approx(values(plain, "stderr"), rel=0.01)


@pytest.mark.parametrize("background", [0.3, 0])
@pytest.mark.parametrize("seed", range(4))
def test_poisson_fit_with_mostly_empty_bins(talweg, background, seed):
    x = np.linspace(-10, 10, 120)
    y = np.random.default_rng(seed).poisson(6 * np.exp(-((x - 1) ** 2) / 2) + background)
    model = "a*exp(-(x - m)^2/(2*s^2)) + c"
    found = talweg.json("fit", "-", model, "--loss", "poisson", input=csv(x=x, y=y))

    def deviance(p):
        mean = p[0] * np.exp(-((x - p[1]) ** 2) / (2 * p[2] ** 2)) + abs(p[3])
        return 2 * (stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, mean)).sum()

    assert found["status"] == "converged"
    assert found["objective"] == approx(polished(deviance, [6, 1, 1, 0.2]).fun, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_poisson_fit_that_reaches_zero_in_an_empty_bin(talweg, seed):
    x = np.linspace(0, 10, 50)
    y = np.random.default_rng(seed).poisson(np.maximum(x - 4, 0))
    options = ["--loss", "poisson", "--intervals", "profile"]
    found = talweg.json("fit", "-", "a + b*(x + 1)", *options, input=csv(x=x, y=y))
    slope = y.sum() / x.sum()
    assert found["status"] == "converged"
    assert values(found) == approx([-slope, slope], rel=1e-6)
    assert "at_constraint" in codes(found)
    # Along the edge, the deviance rises by 2n(t - 1 - log t) when the slope is t times the best.
    ratio = found["parameters"]["b"]["interval"][1] / slope
    assert 2 * y.sum() * (ratio - 1 - np.log(ratio)) == approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_a_limit_on_a_width_does_not_make_it_negative(talweg):
    x = np.linspace(-5, 5, 50)
    data = csv(x=x, y=np.exp(-(x**2) / 2))
    found = talweg.json("fit", "-", "a*exp(-x^2/(2*s^2))", "--subject-to", "s <= 0.8", input=data)
    assert found["parameters"]["s"]["value"] == approx(0.8)


def test_derived_errors_follow_the_covariance(talweg):
    x, y = noisy_decay()
    derive = ["--derive", "top=a + c", "--derive", "twice=2*top"]
    found = talweg.json("fit", "-", DECAY, *derive, input=csv(x=x, y=y))
    best, covariance = optimize.curve_fit(decay, x, y, [5, 1, 0])
    error = np.sqrt(np.array([1, 0, 1]) @ covariance @ [1, 0, 1])
    assert found["derived"]["top"]["value"] == approx(best[0] + best[2])
    assert found["derived"]["twice"]["stderr"] == approx(2 * error, rel=1e-4)


def test_a_product_of_undetermined_parameters_can_be_determined(talweg):
    x, y = noisy_decay()
    derive = ["--derive", "p=a*b", "--derive", "q=a + 2*b"]
    found = talweg.json("fit", "-", "a*b*exp(-k*x) + c", *derive, input=csv(x=x, y=y))
    plain = talweg.json("fit", "-", DECAY, input=csv(x=x, y=y))
    assert found["derived"]["p"]["stderr"] == approx(plain["parameters"]["a"]["stderr"], rel=1e-4)
    assert found["derived"]["q"]["stderr"] is None


def test_an_equality_gives_what_a_tie_does(talweg):
    x, y = noisy_decay()
    held = talweg.json("fit", "-", DECAY, "--subject-to", "a*k == 6", input=csv(x=x, y=y))
    tied = talweg.json("fit", "-", DECAY, "--tie", "a=6/k", input=csv(x=x, y=y))
    assert values(held) == approx(values(tied), rel=1e-6)
    assert values(held, "stderr") == approx(values(tied, "stderr"), rel=1e-5)
    assert held["degrees_of_freedom"] == tied["degrees_of_freedom"]


def test_a_constraint_on_many_rows_gives_what_a_tie_does(talweg):
    x, y = noisy_decay(8000)
    held = talweg.json("fit", "-", DECAY, "--subject-to", "a + c <= 5", input=csv(x=x, y=y))
    tied = talweg.json("fit", "-", DECAY, "--tie", "a=5 - c", input=csv(x=x, y=y))
    assert values(held) == approx(values(tied), rel=1e-6)
    assert values(held, "stderr") == approx(values(tied, "stderr"), rel=1e-5)


@pytest.mark.parametrize("method", ["sgd", "adam"])
def test_minibatches_approach_the_least_squares_fit(talweg, method):
    x, y = noisy_decay(2000)
    options = ["a=4", "k=1", "c=0", "--method", method, "--batch-size", 50]
    found = talweg.json("fit", "-", DECAY, *options, input=csv(x=x, y=y))
    assert found["method"] == method
    assert values(found) == approx(optimize.curve_fit(decay, x, y, [4, 1, 0])[0], rel=0.01)


def test_a_slack_constraint_changes_nothing(talweg):
    x, y = noisy_decay()
    held = talweg.json("fit", "-", DECAY, "--subject-to", "0 <= k <= a", input=csv(x=x, y=y))
    assert held["parameters"] == talweg.json("fit", "-", DECAY, input=csv(x=x, y=y))["parameters"]
    assert [constraint["active"] for constraint in held["constraints"]] == [False, False]


@pytest.mark.parametrize("order", ["k1 <= k2", "k1 >= k2"])
def test_a_constraint_can_choose_the_order_of_like_terms(talweg, order):
    x = np.linspace(0, 10, 200)
    y = 3 * np.exp(-0.3 * x) + 5 * np.exp(-3 * x) + 0.01 * np.random.default_rng(3).normal(size=200)
    model = "a1*exp(-k1*x) + a2*exp(-k2*x)"
    found = talweg.json("fit", "-", model, "--subject-to", order, input=csv(x=x, y=y))
    assert values(found) == approx([3, 0.3, 5, 3] if "<" in order else [5, 3, 3, 0.3], rel=0.02)


def test_a_constraint_settles_a_redundant_model(talweg):
    x, y = noisy_decay()
    model = "a*exp(-k*x) + c + d"
    found = talweg.json("fit", "-", model, "--subject-to", "c == d", input=csv(x=x, y=y))
    plain = talweg.json("fit", "-", DECAY, input=csv(x=x, y=y))["parameters"]["c"]
    assert "undetermined" not in codes(found)
    assert found["parameters"]["d"]["stderr"] == approx(plain["stderr"] / 2, rel=1e-5)


@pytest.mark.parametrize("seed", [0, 1, 37])
def test_contradictory_constraints_are_infeasible(talweg, seed):
    x, y = noisy_decay(seed=seed)
    both = ["--subject-to", "a + c <= 1", "--subject-to", "a + c >= 2"]
    assert talweg.json("fit", "-", DECAY, *both, input=csv(x=x, y=y))["status"] == "infeasible"


def test_a_square_penalty_is_ridge_regression(talweg):
    x, y = noisy_decay()
    data = csv(x=x, y=y, sigma=np.ones(40))
    found = talweg.json("fit", "-", "m*x + b", "--penalty", "30*(m^2 + b^2)", input=data)
    design = np.c_[x, np.ones(40)]
    inverse = np.linalg.inv(design.T @ design + 30 * np.eye(2))
    best = inverse @ design.T @ y
    assert values(found) == approx(best, rel=1e-7)
    assert found["objective"] == approx(((design @ best - y) ** 2).sum() + 30 * best @ best)
    assert found["covariance"] == approx(inverse, rel=1e-7)


def test_an_absolute_penalty_can_set_a_parameter_to_zero(talweg):
    x, y = noisy_decay()
    found = talweg.json("fit", "-", DECAY, "--penalty", "50*abs(c)", input=csv(x=x, y=y))
    fixed = talweg.json("fit", "-", DECAY, "--fix", "c=0", input=csv(x=x, y=y))
    assert values(found) == approx(values(fixed), abs=1e-6)


def test_profile_ends_lie_where_the_f_test_says(talweg):
    x, y = noisy_decay(12, 0.4)
    options = ["--intervals", "profile", "--level", 0.9, "--derive", "tau=1/k"]
    found = talweg.json("fit", "-", DECAY, *options, input=csv(x=x, y=y))
    interval = found["parameters"]["k"]["interval"]
    for end in interval:
        cost = np.linalg.lstsq(np.c_[np.exp(-end * x), np.ones(12)], y, rcond=None)[1][0]
        assert cost / found["objective"] == approx(1 + stats.f.ppf(0.9, 1, 9) / 9, rel=1e-6)
    assert found["derived"]["tau"]["interval"] == approx(1 / np.array(interval[::-1]), rel=1e-5)


@pytest.mark.parametrize("kind", ["profile", "bootstrap", "symmetric"])
def test_an_interval_is_one_sided_at_a_bound(talweg, kind):
    x, y = noisy_decay()
    options = ["--bound", "c=0.56:", "--intervals", kind, "--resamples", 300]
    found = talweg.json("fit", "-", DECAY, *options, input=csv(x=x, y=y))
    lower, upper = found["parameters"]["c"]["interval"]
    assert lower == 0.56 < upper < 0.7


def test_a_profile_that_never_rises_enough_is_open(talweg):
    x = np.linspace(0.1, 1, 8)
    y = 20 * x / (6 + x) + 0.12 * np.random.default_rng(0).normal(size=8)
    found = talweg.json("fit", "-", "v*x/(K + x)", "--intervals", "profile", input=csv(x=x, y=y))
    lower, upper = found["parameters"]["K"]["interval"]
    assert lower > 0 and upper is None
    assert "open_interval" in codes(found)


def test_the_bootstrap_depends_on_the_seed_and_not_on_threads(talweg):
    x, y = noisy_decay()
    runs = [
        talweg.json("fit", "-", DECAY, "--intervals", "bootstrap", *more, input=csv(x=x, y=y))
        for more in (["--threads", 1], ["--threads", 2], ["--seed", 1])
    ]
    assert runs[0] == runs[1] != runs[2]


def test_the_bands_of_a_line_are_the_textbook_ones(talweg, tmp_path):
    x, y = noisy_decay()
    talweg("fit", "-", "m*x + b", "--curve", tmp_path / "curve.csv", input=csv(x=x, y=y))
    curve = np.genfromtxt(tmp_path / "curve.csv", delimiter=",", names=True)
    line = np.polyval(np.polyfit(x, y, 1), x)
    leverage = 1 / 40 + (x - x.mean()) ** 2 / (40 * x.var())
    reach = stats.t.ppf(0.975, 38) * np.sqrt(((y - line) ** 2).sum() / 38)
    assert curve["upper"] == approx(line + reach * np.sqrt(leverage))
    assert curve["prediction_lower"] == approx(line - reach * np.sqrt(1 + leverage))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--level", 95], "between 0 and 1"),
        (["--intervals", "bayes"], "profile, bootstrap"),
        (["--derive", "h=1/q"], "uses 'q'"),
        (["--derive", "k=1/a"], "already taken"),
        (["--subject-to", "a + c"], "has no <="),
        (["--subject-to", "a*q <= 1"], "uses 'q'"),
        (["--penalty", "sum(a)"], "only parameters"),
        (["--share", "k"], "only between groups"),
        (["--resamples", 1], "number of resamples"),
    ],
)
def test_bad_options_are_refused(talweg, options, words):
    x, y = noisy_decay()
    done = talweg("fit", "-", DECAY, *options, input=csv(x=x, y=y))
    assert done.returncode == 2
    assert words in done.stderr
