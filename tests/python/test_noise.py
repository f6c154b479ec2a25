"""Each kind of noise, against closed forms, SciPy and ODRPACK."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import talweg

DECAY = "a*exp(-k*x) + c"
X = np.linspace(0.2, 6, 30)
PEAK = "n*exp(-(x - m)^2/(2*w^2))/(w*sqrt(2*pi))"


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def opaque(function):
    """The same function, which cannot be traced."""
    return lambda x, a, k, c: function(np.array(x, float), float(a), float(k), float(c))


def decay_slopes(x, a, k, _):
    return np.column_stack([np.exp(-k * x), -a * x * np.exp(-k * x), np.ones_like(x)])


def errors(result):
    return np.array(list(result.stderr.values()))


def codes(result):
    return [warning.code for warning in result.warnings]


def relative_noise(seed=0):
    return decay(X, 40, 0.9, 1) * np.random.default_rng(seed).normal(1, 0.05, X.size)


def both_errors(seed=0, rows=30):
    random = np.random.default_rng(seed)
    x = np.linspace(0.2, 6, rows)
    xerr, yerr = random.uniform(0.03, 0.15, rows), random.uniform(0.1, 0.4, rows)
    y = random.normal(decay(x, 40, 0.9, 1), yerr)
    return {"x": random.normal(x, xerr), "y": y, "xerr": xerr, "yerr": yerr}


def correlated(seed=0):
    covariance = 0.09 * 0.8 ** np.abs(np.subtract.outer(range(X.size), range(X.size)))
    noise = np.linalg.cholesky(covariance) @ np.random.default_rng(seed).normal(size=X.size)
    return decay(X, 40, 0.9, 1) + noise, covariance


def bioassay(seed=0):
    dose, n = 2.0 ** np.arange(8), np.arange(30.0, 38)
    dead = np.random.default_rng(seed).binomial(n.astype(int), 1 / (1 + (10 / dose) ** 1.5))
    return {"dose": dose, "n": n, "dead": dead}


def peak_events(seed=0, signal=200, background=300, width=0.03):
    random = np.random.default_rng(seed)
    return np.concatenate([random.normal(0.4123, width, signal), random.uniform(0, 1, background)])


def fit_events(model, events, start=None, **options):
    return talweg.fit(model, events, start=start, loss="events", range=(0, 1), **options)


# Sigma and weights as formulas.


@pytest.mark.parametrize("model", [DECAY, decay, opaque(decay)])
def test_a_formula_of_columns_is_the_column_that_it_gives(model):
    y = relative_noise()
    by_array = talweg.fit(DECAY, X, y, weights=1 / y**2)
    for result in (
        talweg.fit(model, X, y, weights="1/y^2"),
        talweg.fit(model, {"x": X, "signal": y, "u": y / 2}, weights="1/(2*u*signal)"),
    ):
        assert_allclose(result.x, by_array.x, rtol=1e-6)
        assert_allclose(errors(result), errors(by_array), rtol=1e-5)


def test_a_whole_number_is_a_column_and_any_other_a_constant():
    y = relative_noise()
    table = {"x": X, "y": y, "spread": np.full(X.size, 0.5)}
    plain = talweg.fit(DECAY, X, y).objective
    assert talweg.fit(DECAY, table, sigma="3").objective == pytest.approx(plain / 0.25)
    assert talweg.fit(DECAY, table, sigma="3.0").objective == pytest.approx(plain / 9)
    assert talweg.fit(DECAY, table, sigma=3).objective == pytest.approx(plain / 9)


def test_rows_whose_formula_gives_no_weight_are_left_out():
    y = relative_noise()
    result = talweg.fit(DECAY, X, y, weights="x < 5")
    assert result.points == np.sum(X < 5)
    assert_allclose(result.x, talweg.fit(DECAY, X[X < 5], y[X < 5]).x, rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"subject_to": "c >= 1.2"}])
def test_weights_from_the_fit_are_those_of_the_final_curve(options):
    y = relative_noise()
    result = talweg.fit(DECAY, X, y, weights="1/fit^2", **options)
    scale = {"loss_scale": result.loss_scale} if "loss" in options else {}
    again = talweg.fit(DECAY, X, y, weights=result.predict(X) ** -2, **options, **scale)
    assert result.converged
    assert_allclose(result.x, again.x, rtol=1e-6)
    assert_allclose(errors(result), errors(again), rtol=1e-5, atol=1e-12)


def test_a_variance_that_equals_the_fit_gives_poissons_estimates():
    counts = np.random.default_rng(1).poisson(decay(X, 40, 0.9, 1))
    assert 0 in counts
    result = talweg.fit(DECAY, X, counts, sigma="sqrt(fit)")
    poisson = talweg.fit(DECAY, X, counts, loss="poisson")
    assert_allclose(result.x, poisson.x, rtol=1e-6)
    assert_allclose(errors(result), errors(poisson), rtol=1e-5)


@pytest.mark.parametrize(
    "noise", [{"sigma": "0.05*fit"}, {"sigma": "0.05*y"}, {"weights": "1/fit^2"}]
)
def test_a_formula_gives_the_prediction_band_at_new_rows(noise):
    result = talweg.fit(DECAY, X, relative_noise(), **noise)
    share, freedom = (0.05, np.inf) if "sigma" in noise else (result.scatter, X.size - 3)
    for each in (result, pickle.loads(pickle.dumps(result))):
        bands = each.bands([1.0, 7.0])
        reach = stats.t.ppf(0.975, freedom) * np.hypot(bands.stderr, share * bands.value)
        assert_allclose(bands.prediction_upper - bands.value, reach, rtol=1e-9)


# Errors in x.


def test_a_line_with_equal_errors_is_demings():
    random = np.random.default_rng(2)
    x, y = random.normal(X, 0.5), random.normal(1 + 2 * X, 0.25)
    (xx, xy), (_, yy) = np.cov(x, y)
    ratio = (0.25 / 0.5) ** 2
    slope = (yy - ratio * xx + np.sqrt((yy - ratio * xx) ** 2 + 4 * ratio * xy**2)) / (2 * xy)
    result = talweg.fit("a + b*x", x, y, sigma=0.25, sigma_x=0.5)
    assert_allclose(result.x, [y.mean() - slope * x.mean(), slope], rtol=1e-7)


@pytest.mark.parametrize("model", [DECAY, decay, opaque(decay)])
@pytest.mark.parametrize("rows", [30, 1500])
def test_errors_in_x_agree_with_odrpack(model, rows):
    odrpack = pytest.importorskip("odrpack")
    data = both_errors(rows=rows)
    peer = odrpack.odr_fit(
        lambda x, beta: decay(x, *beta),
        *(data["x"], data["y"], [40, 0.9, 1]),
        weight_x=data["xerr"] ** -2,
        weight_y=data["yerr"] ** -2,
        sstol=1e-14,
    )
    result = talweg.fit(model, data)
    assert codes(result) == []
    assert result.objective == pytest.approx(peer.sum_square, rel=1e-9)
    assert_allclose(result.x, peer.beta, rtol=1e-5)
    assert_allclose(result.covariance, peer.cov_beta, rtol=1e-3)


def test_errors_in_x_are_found_by_name_unless_turned_off():
    data = both_errors()
    x, y, xerr, yerr = data.values()
    wanted = talweg.fit(DECAY, x, y, sigma=yerr, sigma_x=xerr).objective
    for table in (data, {"t": x, "sigma_x": xerr, "v": y, "dy": yerr}):
        assert talweg.fit(DECAY, table).objective == pytest.approx(wanted)
    assert talweg.fit(DECAY, {"x": x, "y": y, "dx": xerr, "dy": yerr}).objective == wanted
    exact = talweg.fit(DECAY, x, y, sigma=yerr).objective
    assert talweg.fit(DECAY, data, sigma_x="none").objective == pytest.approx(exact)
    assert talweg.fit(DECAY, data, sigma_x="0.0").objective == pytest.approx(exact)
    assert talweg.fit(DECAY, {"x": x, "y": y, "dx": xerr, "yerr": yerr}).objective == exact


def test_errors_in_x_that_cannot_be_used_are_not_passed_over_in_silence():
    assert "sigma_x_unused" in codes(talweg.fit("a*cumsum(x) + c", both_errors()))


def test_a_scatter_of_y_that_is_not_given_is_the_one_that_makes_chi_square_its_freedom():
    x, y, xerr, _ = both_errors().values()
    result = talweg.fit(DECAY, x, y, sigma_x=xerr)
    known = talweg.fit(DECAY, x, y, sigma_x=xerr, sigma=result.scatter)
    assert known.reduced_chi_square == pytest.approx(1, rel=1e-6)
    assert_allclose(result.x, known.x, rtol=1e-6)
    assert_allclose(errors(result), errors(known), rtol=1e-5)
    rescaled = talweg.fit(DECAY, x, 1e6 * y, sigma_x=xerr)
    assert_allclose(rescaled.x, result.x * [1e6, 1, 1e6], rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_objective_is_the_distance_from_a_peak_whose_width_is_near_the_errors(seed):
    def peak(x, a, m, w):
        return a * np.exp(-((x - m) ** 2) / (2 * w**2))

    random = np.random.default_rng(seed)
    x, y = random.normal(X, 0.15), random.normal(peak(X, 5, 3, 0.6), 0.1)
    result = talweg.fit(peak, x, y, sigma=0.1, sigma_x=0.15)
    shifts = np.linspace(-6, 6, 40_001)[:, None]
    distances = ((peak(x + 0.15 * shifts, *result.x) - y) / 0.1) ** 2 + shifts**2
    assert result.converged
    assert result.objective == pytest.approx(distances.min(axis=0).sum(), rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_a_row_on_a_level_stretch_is_measured_from_the_slope_beside_it(seed):
    model, truth = "a + b*max(x - c, 0)", {"a": 1, "b": 4, "c": 5}
    data = talweg.simulate(model, truth, range=(0, 10), sigma="0.2", sigma_x="0.3", seed=seed)
    result = talweg.fit(model, data)
    shifts = np.linspace(-6, 6, 6001)[:, None]
    distances = ((result.predict(data["x"] + 0.3 * shifts) - data["y"]) / 0.2) ** 2 + shifts**2
    assert result.converged
    assert result.objective == pytest.approx(distances.min(axis=0).sum(), abs=1)


def test_a_robust_loss_measures_outliers_by_their_distance():
    data = both_errors(rows=60)
    clean = talweg.fit(DECAY, data)
    data["y"][[40, 50]] += 3
    result = talweg.fit(DECAY, data, loss="tukey")
    assert list(result.outliers) == [40, 50]
    assert np.all(np.abs(result.x - clean.x) < errors(clean))


# A covariance.


@pytest.mark.parametrize("model", [DECAY, opaque(decay)])
def test_a_covariance_gives_generalized_least_squares(model):
    y, covariance = correlated()
    y[4] = np.nan
    kept = ~np.isnan(y)
    inverse = np.linalg.inv(covariance[np.ix_(kept, kept)])
    result = talweg.fit(model, X, y, covariance=covariance)
    slopes, misses = decay_slopes(X[kept], *result.x), (y - decay(X, *result.x))[kept]
    assert codes(result) == ["rows_skipped"]
    assert result.objective == pytest.approx(misses @ inverse @ misses)
    assert_allclose(slopes.T @ inverse @ misses * errors(result), 0, atol=1e-5)
    assert_allclose(result.covariance, np.linalg.inv(slopes.T @ inverse @ slopes), rtol=1e-5)


# Successes.


def test_successes_have_the_estimates_and_errors_of_logistic_regression():
    data = bioassay()
    dose, n, dead = data.values()
    result = talweg.fit("1/(1 + exp(-a - b*log(dose)))", data, loss="binomial", trials="n")
    design = np.column_stack([np.ones(dose.size), np.log(dose)])
    p = 1 / (1 + np.exp(-design @ result.x))
    assert_allclose(design.T @ (dead - n * p), 0, atol=1e-6)
    assert_allclose(result.covariance, np.linalg.inv(design.T * n * p * (1 - p) @ design), 1e-6)
    saturated = stats.binom.logpmf(dead, n, dead / n) - stats.binom.logpmf(dead, n, p)
    assert result.objective == pytest.approx(2 * saturated.sum())

    singly = np.concatenate([np.arange(count) < k for k, count in zip(dead, n, strict=True)])
    rows = {"dose": np.repeat(dose, n.astype(int)), "dead": singly}
    each = talweg.fit("1/(1 + exp(-a - b*log(dose)))", rows, loss="binomial")
    assert_allclose(each.x, result.x, rtol=1e-6)
    assert_allclose(each.covariance, result.covariance, rtol=1e-5)


def test_a_probability_can_end_at_either_edge():
    x, dead = np.arange(7.0), np.array([0, 0, 0, 9, 19, 20, 20])
    model = "c + (d - c)/(1 + exp((m - x)/s))"
    result = talweg.fit(model, x, dead, loss="binomial", trials=20)
    inner = talweg.fit(model, x, dead, loss="binomial", trials=20, fix={"c": 0, "d": 1})
    bands = result.bands(x)
    assert result.converged
    assert "at_constraint" in codes(result)
    assert result.objective <= inner.objective + 1e-6
    assert np.all((bands.lower >= 0) & (bands.upper <= 1))


def test_successes_that_a_step_separates_have_no_best_fit():
    result = talweg.fit("1/(1 + exp(-a - b*x))", X, X > 3, loss="binomial")
    assert not result.converged
    nearly = talweg.fit("1/(1 + exp(-a - b*x))", X[:5], [0, 0, 4, 9, 9], loss="binomial", trials=9)
    assert not nearly.converged


# Events.


def test_a_gaussian_alone_has_the_samples_moments():
    events = np.random.default_rng(3).normal(0.5, 0.02, 400)
    for model in (PEAK, opaque(lambda x, n, m, w: n * stats.norm.pdf(x, m, w))):
        result = fit_events(model, events, [300, 0.49, 0.03])
        width = events.std()
        assert_allclose(result.x, [400, events.mean(), width], rtol=1e-6)
        assert_allclose(errors(result), [20, width / 20, width / np.sqrt(800)], rtol=1e-3)
        likelihood = np.sum(np.log(400 * stats.norm.pdf(events, events.mean(), width))) - 400
        assert result.objective == pytest.approx(-2 * likelihood, abs=1e-6)


@pytest.mark.parametrize("width", [0.03, 1e-4, 1e-7])
def test_a_peak_is_found_and_integrated_however_narrow(width):
    events = peak_events(width=width)
    result = fit_events(PEAK + " + b", np.append(events, [-1, 2]))
    n, m, w, b = result.x
    assert (result.points, codes(result)) == (500, [])
    assert np.all(np.abs(result.x - [200, 0.4123, width, 300]) < 3.5 * errors(result))
    cost = n + b - np.sum(np.log(n * stats.norm.pdf(events, m, w) + b))
    assert result.objective == pytest.approx(2 * cost, abs=1e-5)


def test_a_fixed_peak_that_holds_one_event_is_not_missed():
    events = np.append(peak_events(signal=0), 0.654321)
    result = fit_events("n*exp(-(x - 0.654321)^2/2e-16)/(1e-8*sqrt(2*pi)) + b", events)
    assert_allclose(result.x, [1, 300], rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "density", "events"),
    [
        ("a*x^k", lambda x, a, k: a * x**k, lambda random: random.uniform(size=300) ** 1.5),
        (
            "a*exp(-k*abs(x - 0.3))",
            lambda x, a, k: a * np.exp(-k * abs(x - 0.3)),
            lambda random: random.laplace(0.3, 0.03, 300),
        ),
    ],
)
def test_errors_come_from_the_hessian_even_with_a_pole_or_a_kink(model, density, events):
    x = events(np.random.default_rng(4))
    result = fit_events(model, x)

    def cost(steps):
        values = result.x + steps * errors(result)
        whole = integrate.quad(density, 0, 1, tuple(values), points=[0.3], epsabs=1e-10)[0]
        return whole - np.log(density(x, *values)).sum()

    moves = 0.01 * np.eye(2)
    hessian = [
        [(cost(u + v) - cost(u - v) - cost(v - u) + cost(-u - v)) / 4e-4 for u in moves]
        for v in moves
    ]
    assert_allclose(optimize.approx_fprime(np.zeros(2), cost, 1e-4), 0, atol=1e-3)
    assert_allclose(np.linalg.inv(hessian), result.correlation, rtol=2e-3)


def test_a_background_that_vanishes_ends_at_zero():
    events = peak_events(background=0)
    result = fit_events(PEAK + " + b", events)
    assert result.converged
    assert "at_constraint" in codes(result)
    assert_allclose(result.x, [200, events.mean(), events.std(), 0], rtol=1e-4, atol=1e-4)


def test_a_density_of_the_wrong_shape_is_a_poor_fit_and_rounding_is_not():
    events = peak_events(signal=5000, background=20_000)
    assert "poor_fit" in codes(fit_events("a + b*x", events))
    assert codes(fit_events(PEAK + " + b", events.round(3))) == []


# Every kind with every feature.

KINDS = {
    "fit": lambda seed: (DECAY, {"x": X, "y": relative_noise(seed)}, {"weights": "1/fit^2"}),
    "sigma_x": lambda seed: (DECAY, both_errors(seed), {}),
    "covariance": lambda seed: (
        DECAY,
        {"x": X, "y": correlated(seed)[0]},
        {"covariance": correlated()[1]},
    ),
    "binomial": lambda seed: (
        "1/(1 + (a/dose)^k)",
        bioassay(seed),
        {"loss": "binomial", "trials": "n"},
    ),
    "events": lambda seed: (
        "a*exp(-k*x)",
        {"x": np.random.default_rng(seed).exponential(0.4, 500)},
        {"loss": "events", "range": (0, 1)},
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@each_kind
def test_bounds_ties_and_constraints_agree_with_a_fixed_value(kind):
    model, data, noise = kind(0)
    limit = 0.9 * talweg.fit(model, data, **noise).values["k"]
    fixed = talweg.fit(model, data, fix={"k": limit}, **noise)
    for held in (
        {"bounds": {"k": (None, limit)}},
        {"subject_to": f"2*k <= {2 * limit}"},
        {"tie": {"k": "2*h"}, "fix": {"h": limit / 2}},
    ):
        result = talweg.fit(model, data, **held, **noise)
        assert result.converged
        assert result.values["a"] == pytest.approx(fixed.values["a"], rel=1e-5)
        assert result.objective == pytest.approx(fixed.objective, rel=1e-5)


@each_kind
@pytest.mark.parametrize("intervals", ["profile", "bootstrap"])
def test_intervals_are_near_the_symmetric_ones(kind, intervals):
    model, data, noise = kind(0)
    usual = talweg.fit(model, data, intervals="symmetric", **noise)
    result = talweg.fit(model, data, intervals=intervals, resamples=400, **noise)
    for name, estimate in usual.parameters.items():
        assert_allclose(
            result.parameters[name].interval, estimate.interval, rtol=0, atol=0.7 * estimate.stderr
        )


@each_kind
def test_groups_are_fitted_apart_or_together(kind):
    (model, first, noise), (_, second, _) = kind(1), kind(2)
    alone = [talweg.fit(model, each, **noise) for each in (first, second)]
    if "covariance" in noise:
        noise = {"covariance": np.kron(np.eye(2), noise["covariance"])}
    apart = talweg.fit_together(model, [first, second], **noise)
    assert_allclose([each.x for each in apart.groups.values()], [each.x for each in alone], 1e-6)
    assert apart.objective == pytest.approx(sum(each.objective for each in alone), rel=1e-6)
    twice = talweg.fit_together(model, [first, first], share=["k"], **noise)
    assert twice.values["k"] == pytest.approx(alone[0].values["k"], rel=1e-6)
    assert twice.objective == pytest.approx(2 * alone[0].objective, rel=1e-6)
    assert twice.stderr["k"] == pytest.approx(alone[0].stderr["k"] / np.sqrt(2), rel=0.02)


@each_kind
def test_a_saved_result_is_whole(kind, tmp_path):
    model, data, noise = kind(0)
    result = talweg.fit(model, data, intervals="profile", **noise)
    result.save(tmp_path / "fit.json")
    loaded = talweg.load(tmp_path / "fit.json")
    assert json.loads(loaded.json) == json.loads(result.json)
    assert str(loaded) == str(result)
    assert_allclose(loaded.bands(data), result.bands(data), rtol=1e-12)


@pytest.mark.parametrize(
    "noise",
    [
        {"weights": "1/y^2"},
        {"sigma": "0.05*fit"},
        {"sigma": 0.5, "sigma_x": 0.05},
        {"sigma": 0.5, "sigma_x": np.linspace(0.01, 0.1, X.size)},
        {"covariance": correlated()[1]},
        {"loss": "binomial", "trials": 60},
        {"loss": "binomial", "trials": np.full((12, X.size), 60)},
    ],
    ids=lambda noise: "-".join(noise),
)
def test_a_batch_agrees_with_single_fits(noise):
    curves = np.array([relative_noise(seed) for seed in range(12)])
    curves = curves.round() if "trials" in noise else curves
    batch = talweg.fit_batch(DECAY, X, curves, **noise)
    single = {**noise, "trials": 60} if "trials" in noise else noise
    for place in (0, 11):
        result = talweg.fit(DECAY, X, curves[place], **single)
        for name, estimate in result.parameters.items():
            assert abs(batch.values[name][place] - estimate.value) < 1e-3 * estimate.stderr
            assert batch.stderr[name][place] == pytest.approx(estimate.stderr, rel=1e-3)


@each_kind
def test_a_fit_and_a_guess_are_drawn_with_residuals_of_unit_size(kind):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    model, data, noise = kind(0)
    best = talweg.fit(model, data, **noise)
    result = talweg.fit(model, data, start=best.values, **noise)
    beneath = result.plot(guess=True).figure.axes[1]
    drawn = np.concatenate(
        [line.get_ydata() for line in beneath.lines if line.get_marker() != "None"]
    )
    pyplot.close("all")
    if noise.get("loss") == "events" or "covariance" in noise:
        assert np.mean(drawn**2) == pytest.approx(1, rel=0.7)
    else:
        assert np.sum(drawn**2) == pytest.approx(result.objective, rel=0.2)


def with_entry(row, column, value):
    covariance = correlated()[1]
    covariance[row, column] = value
    return {"covariance": covariance}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": "sqrt(x - 1)"}, "sigma is -?nan in data row 1"),
        ({"sigma": "fit - 5"}, r"sigma, fit - 5, is -\S+ in data row \d+, where the fit is"),
        ({"weights": "x - 1"}, "the weight is -0.8 in data row 1"),
        ({"sigma": "2"}, "is the response.*The constant is 2.0"),
        ({"sigma": "7"}, "The constant is 7.0"),
        ({"sigma": "k*fit"}, "no column 'k' to use in sigma.*no parameters"),
        ({"sigma_x": -1.0}, "sigma_x is -1 in data row 1"),
        ({"sigma_x": "0.1*fit"}, "cannot depend on the fitted value"),
        ({"sigma_x": 0.1, "loss": "poisson"}, "errors in x cannot be used"),
        ({"covariance": np.eye(4)}, "is 4 by 4, but the data have 30 rows"),
        ({"covariance": np.ones((45, 20))}, "square"),
        (with_entry(2, 2, -1), "row 3 a variance of -1"),
        (with_entry(2, 5, 0), "not symmetric"),
        ({"covariance": np.eye(30) * 1.5 - 0.5}, "not positive definite"),
        ({"covariance": np.eye(30), "sigma": 1}, "describes all of the noise"),
        ({"covariance": np.eye(30), "method": "adam"}, "minibatch"),
        ({"loss": "binomial", "trials": 20}, r"data row 1 has \S+ successes in 20 trials"),
        ({"loss": "binomial"}, "with no trials it must be 0 or 1"),
        ({"trials": 50}, "trials are for the loss 'binomial'"),
        ({"loss": "events"}, "needs the range"),
        ({"loss": "events", "range": (0, None)}, "needs the range"),
    ],
)
def test_bad_noise_is_refused(options, message):
    with pytest.raises(talweg.InputError, match=message):
        talweg.fit(DECAY, {"x": X, "y": relative_noise()}, **options)


def test_proportions_are_not_taken_for_successes():
    with pytest.raises(talweg.InputError, match="looks like a proportion"):
        talweg.fit("a*x", X, X / 10, loss="binomial", trials=20)


def test_groups_that_share_parameters_must_be_independent():
    y, covariance = correlated()
    with pytest.raises(talweg.InputError, match="different groups"):
        talweg.fit(DECAY, X, y, by=np.arange(X.size) % 2, share=["k"], covariance=covariance)
