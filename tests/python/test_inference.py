"""Tests, comparisons and inverse predictions, against SciPy's solvers and closed forms."""

import json
import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import talweg

LOGISTIC = "y ~ c + (d - c)/(1 + (dose/e)^b)"
DECAY = "a*exp(-k*x) + c"


def logistic(dose, c, d, e, b):
    return c + (d - c) / (1 + (dose / e) ** b)


def assay(seed=0, potencies=(1, 1.5, 3), noise=(0.3, 0.3, 0.3)):
    dose = np.tile(np.repeat([0, 0.1, 0.3, 1, 3, 10, 30], 3), len(potencies))
    group = np.repeat(np.arange(len(potencies)), 21)
    y = logistic(dose, 1, 10, np.array(potencies)[group], 1.3)
    y += np.array(noise)[group] * np.random.default_rng(seed).normal(size=y.size)
    return {"dose": dose, "y": y, "drug": np.array(list("ABCDEF"))[group]}, group


def decay(seed=0, rows=30):
    x = np.linspace(0, 4, rows)
    return x, 5 * np.exp(-1.3 * x) + 0.1 + np.random.default_rng(seed).normal(0, 0.1, rows)


def least(residuals, start):
    """The sum of squares, the point, and its covariance for a variance of 1."""
    found = optimize.least_squares(residuals, start, "3-point", xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return 2 * found.cost, found.x, np.linalg.inv(found.jac.T @ found.jac)


def fit_assay(data, **options):
    options.setdefault("bounds", {"b": (0, None)})
    return talweg.fit(LOGISTIC, data, by="drug", **options)


def assert_f_test(test, free, held, freedom, left):
    ratio = (held - free) / freedom / (free / left)
    assert (test.degrees_of_freedom, test.residual_degrees_of_freedom) == (freedom, left)
    assert test.statistic == pytest.approx(ratio, rel=1e-6)
    assert test.p_value == pytest.approx(stats.f.sf(ratio, freedom, left), rel=1e-4)


@pytest.mark.parametrize(
    ("hypothesis", "held", "start"),
    [
        ("c == 0", lambda p: (*p, 0), [5, 1]),
        ("c == 0 and k = 1.3", lambda p: (p[0], 1.3, 0), [5]),
        ("half == 0.5", lambda p: (p[0], 2 * np.log(2), p[1]), [5, 0]),
        ("a*k == 20", lambda p: (p[0], 20 / p[0], p[1]), [5, 0]),
        ("c == 0 and 2*c == 0", lambda p: (*p, 0), [5, 1]),
    ],
)
@pytest.mark.parametrize("opaque", [False, True])
def test_a_hypothesis_has_the_f_test_of_the_smaller_model(hypothesis, held, start, opaque):
    x, y = decay()

    def curve(x, a, k, c):
        return a * np.exp(-k * x) + (float(c) if opaque else c)

    result = talweg.fit(curve, x, y, test=hypothesis, derive={"half": "log(2)/k"})
    smaller = least(lambda p: curve(x, *held(p)) - y, start)[0]
    assert_f_test(result.tests[0], result.objective, smaller, 3 - len(start), 27)


def test_a_known_scale_gives_the_chi_square_test():
    x, y = decay()
    free = talweg.fit(DECAY, x, y, sigma=0.1, test=["c == 0"])
    rise = talweg.fit("a*exp(-k*x)", x, y, sigma=0.1).objective - free.objective
    assert free.tests[0][1:] == pytest.approx((rise, 1, np.inf, stats.chi2.sf(rise, 1)))


def test_a_term_that_is_tested_away_takes_its_rate_with_it():
    x, y = decay()
    y += 2 * np.exp(-9 * x) - 0.1
    result = talweg.fit("a*exp(-k*x) + b*exp(-m*x)", x, y, test="b == 0")
    assert_f_test(
        result.tests[0], result.objective, talweg.fit("a*exp(-k*x)", x, y).objective, 2, 26
    )


@pytest.mark.parametrize(
    ("hypothesis", "potencies", "freedom"),
    [
        ("e[A] == e[B]", [0, 0, 1], 1),
        ("e == e[C]", [0, 0, 0], 2),
        ("e[A] == e[B] == e[C] and e['C'] == e[A]", [0, 0, 0], 2),
    ],
)
def test_groups_that_share_parameters_are_tested_together(hypothesis, potencies, freedom):
    data, group = assay()
    result = fit_assay(data, share=["c", "d", "b"], test=hypothesis)
    own = np.array(potencies)[group]
    held = least(
        lambda p: logistic(data["dose"], p[0], p[1], p[3:][own], p[2]) - data["y"],
        [1, 10, 1, *np.ones(3 - freedom)],
    )
    assert_f_test(result.tests[0], result.objective, held[0], freedom, 57)


def test_groups_fitted_apart_are_tested_against_their_pooled_scatter():
    data, _ = assay()
    result = fit_assay(data, test=["b == b[A]", "c == 1"])
    assert_f_test(result.tests[0], result.objective, fit_assay(data, share="b").objective, 2, 51)
    assert_f_test(result.tests[1], result.objective, fit_assay(data, fix={"c": 1}).objective, 3, 51)


def test_a_term_can_be_tested_away_in_one_group():
    x, y = decay()
    y = np.r_[y, decay(1)[1]] + 2 * np.exp(-9 * np.r_[x, x]) - 0.1
    data = {"x": np.r_[x, x], "y": y, "g": ["A"] * 30 + ["B"] * 30}
    model, options = "a*exp(-k*x) + b*exp(-m*x)", {"by": "g", "start": [5, 1, 2, 9]}
    result = talweg.fit(model, data, test="b[B] == 0", **options)
    smaller = talweg.fit(model, data, fix={"b[B]": 0, "m[B]": 1}, **options)
    assert_f_test(result.tests[0], result.objective, smaller.objective, 2, 52)


def test_groups_of_very_different_scatter_get_the_test_of_welch():
    random = np.random.default_rng(1)
    first, second = random.normal(0, 1, 30), random.normal(5, 20, 8)
    data = {"x": np.arange(38.0), "y": np.r_[first, second], "g": ["A"] * 30 + ["B"] * 8}
    options = {"test": "m[A] == m[B]", "derive": {"gap": "m[A] - m[B]"}, "intervals": "profile"}
    result = talweg.fit("y ~ m", data, by="g", **options)
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert result.warns("unequal_scatter")
    assert result.tests[0].p_value == pytest.approx(welch.pvalue, rel=1e-5)
    assert result.intervals["gap"] == pytest.approx(tuple(welch.confidence_interval()), rel=1e-5)


def test_a_ratio_between_groups_has_the_error_and_the_profile_of_a_parameter():
    data, group = assay()
    derive = {"ratio": "e[B]/e[A]", "each": "e/e[A]", "again": "each[B]"}
    result = fit_assay(data, share=["c", "d", "b"], derive=derive, intervals="profile")
    flags = {"B": 1.0 * (group == 1), "C": 1.0 * (group == 2)}
    direct = talweg.fit(
        "y ~ c + (d - c)/(1 + (dose/(e*r^B*s^C))^b)",
        data | flags,
        start={"c": 1, "d": 10, "e": 1, "r": 1, "s": 1, "b": 1},
        intervals="profile",
    )
    for found, name in [
        (result.derived["ratio"], "r"),
        (result.derived["again"], "r"),
        (result.groups["C"].derived["each"], "s"),
    ]:
        wanted = direct.parameters[name]
        assert (*found[1:3], *found.interval) == pytest.approx(
            (*wanted[1:3], *wanted.interval), 1e-5
        )
    assert result.groups["A"].derived["each"][1:3] == (1, 0)


def test_groups_fitted_apart_keep_their_own_errors_in_a_difference():
    data, _ = assay(noise=(0.05, 0.5, 0.3))
    result = fit_assay(data, derive={"gap": "e[B] - e[A]"}, intervals="bootstrap", resamples=400)
    error = np.hypot(*(result.groups[name].stderr["e"] for name in "AB"))
    assert result.stderr["gap"] == pytest.approx(error, rel=1e-6)
    assert np.ptp(result.intervals["gap"]) == pytest.approx(2 * 2.1 * error, rel=0.25)


def test_rates_are_compared_where_only_some_groups_lie_far_from_the_origin():
    x, y = decay()
    data = {"x": np.r_[x, x + 30], "y": np.r_[y, decay(1)[1]], "g": ["A"] * 30 + ["B"] * 30}
    result = talweg.fit(DECAY, data, by="g", derive={"r": "k[A]/k[B]", "first": "a[A] + 0*k[B]"})
    first, second = result.groups.values()
    assert result.values["r"] == pytest.approx(first.values["k"] / second.values["k"])
    assert result.derived["first"][1:3] == pytest.approx(first.parameters["a"][1:3])


@pytest.mark.parametrize("share", [[], ["d", "b"]])
@pytest.mark.parametrize("fixed", ["A", "B"])
def test_a_value_can_be_fixed_in_one_group(share, fixed):
    data, group = assay(potencies=(1, 2))
    result = fit_assay(data, share=share, fix={f"e[{fixed}]": 1.4})
    other = "B" if fixed == "A" else "A"

    def residuals(p):
        d, b = (p[3], p[4]) if share else (p[3:5][group], p[5:][group])
        e = np.where(data["drug"] == fixed, 1.4, p[0])
        return logistic(data["dose"], p[1:3][group], d, e, b) - data["y"]

    cost, point, covariance = least(
        residuals, [1, 1, 1, 10, 1] if share else [1, 1, 1, 10, 10, 1, 1]
    )
    assert (result.objective, result.degrees_of_freedom) == pytest.approx((cost, 42 - point.size))
    assert result.groups[fixed].parameters["e"].role == "fixed"
    assert not any(each.warnings for each in result.groups.values() if not each.warns("poor_fit"))
    if share:
        error = np.sqrt(covariance[0, 0] * cost / (42 - point.size))
        assert result.groups[other].stderr["e"] == pytest.approx(error, rel=1e-5)


@pytest.mark.parametrize("share", [[], ["s"]])
def test_each_group_follows_its_own_start_and_bounds(share):
    x = np.tile(np.linspace(0, 10, 60), 2)
    y = np.exp(-((x - 2) ** 2)) + np.exp(-((x - 8) ** 2))
    data = {"x": x, "y": y, "g": ["A"] * 60 + ["B"] * 60}
    result = talweg.fit(
        "a*exp(-((x - m)/s)^2)",
        data,
        start={"a": 0.4, "s": 1, "m": 2.2, "m[B]": 7.7},
        bounds={"a[B]": (None, 0.5)},
        **{"by": "g", "share": share, "search": False},
    )
    first, second = (each.values for each in result.groups.values())
    assert (first["m"], second["m"], second["a"]) == pytest.approx((2, 8, 0.5), abs=0.01)
    assert first["a"] > 0.8


def test_lack_of_fit_is_the_f_test_against_weighted_pure_error():
    data, _ = assay(potencies=[1])
    order = np.random.default_rng(0).permutation(21)
    dose, y, weights = data["dose"][order], data["y"][order], 1.0 + np.arange(21) % 4
    result = talweg.fit("d/(1 + x/e)", dose, y, weights=weights)
    means = [np.average(y[dose == x], weights=weights[dose == x]) for x in dose]
    assert_f_test(result.lack_of_fit, np.sum(weights * (y - means) ** 2), result.objective, 5, 14)


def test_replicates_are_found_in_long_data_and_never_invented():
    random = np.random.default_rng(0)
    x = random.permutation(np.repeat(random.uniform(size=30_000), 2))
    y = x + random.normal(size=x.size)
    assert talweg.fit("a*x", x, y).lack_of_fit.residual_degrees_of_freedom == 30_000
    assert talweg.fit("a*x", x + random.uniform(size=x.size), y).lack_of_fit is None
    x, y = decay()
    assert talweg.fit(DECAY, np.tile(x, 2), np.tile(y, 2)).lack_of_fit is None


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_models_are_ranked_by_aicc_with_the_options_that_name_them(sigma):
    x, y = decay()
    rivals = ["a*exp(-k*x)", "a/(1 + x/h)^n"]
    result = talweg.fit(DECAY, x, y, sigma=sigma, versus=rivals, start={"c": 0}, fix={"n": 3})
    fits = [talweg.fit(model, x, y, sigma=sigma) for model in (DECAY, rivals[0], "a/(1 + x/h)^3")]
    costs = np.array([each.objective for each in fits])
    k = np.array([3, 2, 2]) + (sigma is None)
    aicc = (costs if sigma else 30 * np.log(costs / 30)) + 2 * k + 2 * k * (k + 1) / (29 - k)
    weights = np.exp((aicc.min() - aicc) / 2)
    for ranking in (result.comparison, talweg.compare_fits(*fits)):
        assert [each.delta_aicc for each in ranking] == pytest.approx(aicc - aicc.min())
        assert [each.weight for each in ranking] == pytest.approx(weights / weights.sum())


def test_models_of_several_responses_are_tested_and_ranked():
    x, y = decay()
    data = {"x": x, "u": y, "v": decay(1)[1] / 2}
    model = "u ~ a*exp(-k*x); v ~ b*exp(-{}*x)"
    result = talweg.fit(model.format("m"), data, test="k == m", versus=model.format("k"))
    assert_f_test(result.tests[0], result.objective, result.comparison[1].objective, 1, 56)


def test_a_rival_takes_the_response_and_the_predictor_of_the_first_model():
    x, y = decay()
    data = {"well": np.arange(30.0) ** 2, "signal": y + 1, "t": x}
    result = talweg.fit("log(signal) ~ a - k*t", data, versus="a + b*x + c*x^2")
    cost = np.polyfit(x, np.log(y + 1), 2, full=True)[1][0]
    assert result.comparison[1].objective == pytest.approx(cost)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test": "a == a"}, "removes no freedom"),
        ({"test": "c == 1", "fix": {"c": 0}}, "removes no freedom"),
        ({"test": "c == 0", "subject_to": "c == 0"}, "removes no freedom"),
        ({"test": "k[A] == k[B]", "by": "g", "share": "k"}, "removes no freedom"),
        ({"test": "c > 0"}, "must be an equation"),
        ({"test": "c == 0 or k == 1"}, "must be an equation"),
        ({"test": "q == 0"}, "uses 'q'"),
        ({"test": "k[A] == 1"}, "the fit has none"),
        ({"test": "k[Z] == 1", "by": "g"}, "no group 'Z'"),
        ({"test": "k[A == 1", "by": "g"}, "never closed"),
        ({"derive": {"r": "q[A]"}, "by": "g"}, "names no value"),
        ({"fix": {"k[A]": 1}, "by": "g", "share": "k"}, "is shared"),
        ({"subject_to": "k[A] <= k[B]", "by": "g"}, "same for every group"),
        ({"versus": "a*x", "loss": "huber"}, "no likelihood"),
        ({"versus": "log(y + 1) ~ a*x"}, "same response"),
        ({"versus": "a*x + b*gappy"}, "29 rows"),
        ({"versus": "a*x", "start": {"z": 1}}, "not in the model"),
    ],
)
def test_a_question_with_no_answer_is_refused(options, words):
    x, y = decay()
    data = {"x": x, "y": y, "g": ["A", "B"] * 15, "gappy": np.r_[np.nan, x[1:] ** 2]}
    with pytest.raises(talweg.InputError, match=words):
        talweg.fit(DECAY, data, **options)


def test_a_hypothesis_that_cannot_be_met_has_no_p_value():
    result = talweg.fit(DECAY, *decay(), bounds={"c": (0, None)}, test="c == -1")
    assert result.converged and result.warns("not_tested") and np.isnan(result.tests[0].p_value)


def test_everything_is_saved_pickled_and_tabulated(tmp_path):
    data, _ = assay()
    options = {"test": "e[A] == e[B]", "versus": "d/(1 + dose/e)", "derive": {"r": "e[A]/e[B]"}}
    result = fit_assay(data, share=["d"], intervals="symmetric", **options)
    result.save(tmp_path / "fit.json")
    for again in (talweg.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(result))):
        for name in ("tests", "comparison", "lack_of_fit", "derived", "text"):
            assert getattr(again, name) == getattr(result, name)
        table = again.table()
        assert list(table["drug"]) == ["A", "B", "C"]
        assert table["e_upper"][1] == result.groups["B"].intervals["e"][1]
    assert json.loads(result.json)["tests"][0]["hypothesis"] == "e[A] == e[B]"


def test_the_inverse_of_a_line_has_the_interval_of_fieller():
    x = np.arange(1.0, 13)
    y = 2 + 0.5 * x + np.random.default_rng(0).normal(0, 0.4, 12)
    result = talweg.fit("a + b*x", x, y)
    found = result.inverse([5, 30, np.nan], 0.9)
    (a, b), reach = result.x, (stats.t.ppf(0.95, 10) * result.scatter) ** 2
    spread = np.sum((x - x.mean()) ** 2)
    for row, response in enumerate([5, 30]):
        rise = response - y.mean()
        ends = np.roots([b**2 - reach / spread, -2 * b * rise, rise**2 - reach * 13 / 12])
        wanted = [(response - a) / b, *np.sort(ends) + x.mean()]
        assert [each[row] for each in found[:3]] == pytest.approx(wanted, rel=1e-10)
    assert found.notes == ["", "extrapolated", ""] and np.isnan(found.value[2])


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_responses_near_and_beyond_a_plateau_are_said_to_be_so(unit):
    data, _ = assay(potencies=[1])
    result = talweg.fit(LOGISTIC, data | {"dose": data["dose"] * unit}, bounds={"b": (0, None)})
    c, d = result.values["c"], result.values["d"]
    found = result.inverse([c - 0.1, c + 0.3, 5, d - 0.1, d + 0.1])
    assert found.notes == ["out_of_range", "", "", "", "out_of_range"]
    assert result.predict(found.value[1:4]) == pytest.approx([c + 0.3, 5, d - 0.1], rel=1e-10)
    assert (found.prediction_upper[1], found.prediction_lower[3]) == (np.inf, 0)
    assert result.bands(found.prediction_lower[2]).prediction_lower == pytest.approx(5)
    with pytest.warns(RuntimeWarning, match="outside the curve's range"):
        assert np.isnan(result.predict(c - 1, inverse=True))


def test_a_response_that_is_met_twice_needs_a_range():
    x = np.linspace(-3, 3, 40)
    result = talweg.fit("a*exp(-(x/s)^2)", x, np.exp(-(x**2)) + 0.01 * np.cos(37 * x))
    assert result.inverse([0.5]).notes == ["ambiguous"]
    wanted = abs(result.values["s"]) * np.sqrt(np.log(2 * result.values["a"]))
    assert result.inverse(0.5, range=(None, 0)).value == pytest.approx(-wanted)


def test_a_pole_is_not_taken_for_an_answer():
    x = np.linspace(0.5, 8, 20)
    result = talweg.fit("v*x/(k + x)", x, 3 * x / (2 + x) + 0.01 * np.cos(37 * x))
    assert result.inverse([4.0]).notes == ["out_of_range"]


def test_unknowns_take_their_group_their_sigma_and_the_response_as_it_was_measured():
    data, _ = assay()
    result = fit_assay(data | {"s": np.full(63, 0.3)}, sigma="s")
    found = result.inverse({"drug": ["C", "A", "A"], "y": [5, 5, 5], "s": [0.3, 0.3, 0.6]})
    assert result.groups["C"].predict(found.value[0]) == pytest.approx(5)
    widths = found.prediction_upper - found.prediction_lower
    assert found.value[1] == found.value[2] and widths[2] > 1.5 * widths[1]
    x, y = decay()
    line = talweg.fit("log(y) ~ a - k*x", x[:15], y[:15])
    assert line.predict(line.inverse([2.0]).value) == pytest.approx(np.log(2))


@pytest.mark.parametrize("form", ["formula", "traced", "callback", "maximized"])
def test_the_profile_of_a_likelihood_ends_where_it_has_risen_enough(form):
    options = {"errordef": 0.5, "intervals": "profile", "level": 0.9}

    def cost(p):
        return p[0] + p[1] - 4 * np.log(p[0] + p[1]) + 3 * p[1] - 5 * np.log(p[1])

    text = "p0 + p1 - 4*log(p0 + p1) + 3*p1 - 5*log(p1)"
    if form in ("formula", "maximized"):
        run = talweg.minimize if form == "formula" else talweg.maximize
        text = text if form == "formula" else f"-({text})"
        result = run(text, [1, 1], derive={"total": "p0 + p1"}, **options)
        ends = np.array(result.intervals["total"])
        rises = ends - 4 - 4 * np.log(ends / 4)
        assert rises == pytest.approx(stats.chi2.ppf(0.9, 1) / 2, rel=1e-5)
    else:
        result = talweg.minimize(
            lambda p: (float if form == "callback" else np.sum)(cost(p)), [1, 1], **options
        )
        assert result.evaluation == form
    for end in result.intervals["p0"]:
        limits = (max(-end, 0) + 1e-9, 50)
        held = optimize.minimize_scalar(lambda b, end=end: cost([end, b]), bounds=limits).fun
        assert held - cost(result.x) == pytest.approx(stats.chi2.ppf(0.9, 1) / 2, rel=1e-4)


def test_intervals_of_an_objective_respect_bounds_and_need_its_scale():
    result = talweg.minimize("(a + 1)^2", bounds={"a": (0, None)}, errordef=1, intervals="profile")
    assert result.intervals["a"] == pytest.approx((0, np.sqrt(1 + stats.chi2.ppf(0.95, 1)) - 1))
    with pytest.raises(talweg.InputError, match="need errordef"):
        talweg.minimize("(a + 1)^2", intervals="profile")


def test_fits_to_different_arrays_are_not_compared():
    x = np.arange(1.0, 11)
    y = np.random.default_rng(0).normal(100 + 5 * x, 0.5)
    line = talweg.fit("a + b*x", x, y)
    with pytest.raises(talweg.InputError, match="different values"):
        talweg.compare_fits(line, talweg.fit("c + k*x", x, np.log(y)))
    assert talweg.compare_fits(line, talweg.fit("exp(c + k*x)", x, y))[0].weight > 0.99
    reweighted = talweg.fit("a + b*x", x, y, sigma="0.005*fit", versus="c*x^k")
    assert reweighted.comparison[0].weight > 0.99


def test_a_count_of_zero_has_the_interval_in_which_the_band_holds_it():
    conc, counts = [0, 1, 2, 4, 8, 16], [3, 7, 14, 22, 45, 81]
    result = talweg.fit("a + b*x", conc, counts, loss="poisson")
    end = result.inverse([0.0]).prediction_upper[0]
    inside, outside = result.bands(np.array([end - 0.01, end + 0.01])).prediction_lower
    assert end > 0 and inside == 0 < outside


@pytest.mark.parametrize("mean", [0.3, 1.3, 50])
def test_only_counts_that_scatter_too_much_are_called_overdispersed(mean):
    random, x = np.random.default_rng(0), np.linspace(0, 1, 2000)

    def warns(y, **options):
        return talweg.fit("a + b*x", x, y, {"a": 0.3, "b": 0}, **options).warns("overdispersed")

    share = mean / (mean + 2)
    assert not warns(random.poisson(mean + 0 * x), loss="poisson")
    assert not warns(random.binomial(1, share + 0 * x), loss="binomial")
    assert warns(random.poisson(random.gamma(2, 5 + mean, x.size)), loss="poisson")
    assert warns(random.binomial(20, random.beta(2, 2, x.size)), loss="binomial", trials=20.0)
