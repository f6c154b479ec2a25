"""Fits at the limits: values that run off, wild rows, idle parameters, and the textbook rules."""

import numpy as np
import pytest
import scipy.optimize
from pytest import approx

import talweg

DECAY = "a*exp(-k*x) + c"
X = np.linspace(0, 4, 40)
NOISE = 0.02 * np.random.default_rng(0).normal(size=(3, 40))
Y = 3 * np.exp(-1.3 * X) + 0.5 + NOISE[0]
BENT_UP = 2 * X + 0.02 * X**2 + NOISE
GROUPS = {"x": np.tile(X, 3), "run": np.repeat([0, 1, 2], 40)}


@pytest.mark.parametrize("loss", ["squares", "huber"])
@pytest.mark.parametrize("model", ["a*x/(k + x)", "a*(1 - exp(-x/k))", "a*tanh(x/k)"])
def test_a_curve_that_levels_off_has_no_best_fit_to_data_that_do_not(model, loss):
    result = talweg.fit(model, X, BENT_UP[0], bounds={"k": (0, None)}, loss=loss)
    assert not result.converged and "runs off to infinity" in result.message
    assert np.isnan(result.stderr["k"])


def test_an_exact_straight_line_runs_off_too():
    result = talweg.fit("a*x/(k + x)", X, 2 * X, start={"a": 10, "k": 3})
    assert result.status == "flat" and "a and k" in result.message


def test_a_shared_value_can_run_off():
    data = GROUPS | {"y": BENT_UP.ravel()}
    result = talweg.fit("a*x/(k + x)", data, by="run", share=["k"], bounds={"k": (0, None)})
    assert not result.converged and "runs off to infinity" in result.message


def test_a_bound_gives_a_runaway_a_minimum():
    result = talweg.fit("a*x/(k + x)", X, BENT_UP[0], bounds={"k": (0, 1e9)})
    assert result.converged and result.values["k"] == 1e9


def test_a_factor_that_is_uncertain_by_decades_has_not_run_off():
    kelvin = np.linspace(300, 900, 40)
    rate = np.exp(10 - 6000 / kelvin) * kelvin
    result = talweg.fit("a*x^n*exp(-q/x)", kelvin, rate + NOISE[0] * rate.max())
    assert result.converged and result.stderr["a"] > 5 * result.values["a"]


@pytest.mark.parametrize("model", ["a*b*exp(-k*x) + c", "a*sin(b)*exp(-k*x) + c"])
def test_a_vast_value_that_is_only_redundant_has_not_run_off(model):
    result = talweg.fit(model, X, Y, start={"a": 3e12, "b": 1e-12, "k": 1, "c": 0})
    assert result.converged and result.warns("undetermined")


@pytest.mark.parametrize("loss", ["huber", "soft-l1"])
@pytest.mark.parametrize("start", [None, [1, 1, 0]])
@pytest.mark.parametrize("wild", [1e12, -3.4e38])
def test_a_wild_row_pulls_no_harder_than_a_far_one(loss, start, wild):
    far = np.where(np.arange(40) == 7, np.copysign(1e3, wild), Y)
    peer = scipy.optimize.least_squares(
        lambda p: p[0] * np.exp(-p[1] * X) + p[2] - far,
        [3, 1.3, 0.5],
        loss=loss.replace("-", "_"),
        f_scale=0.03,
        ftol=None,
        xtol=1e-12,
    )
    result = talweg.fit(
        DECAY, X, np.where(np.arange(40) == 7, wild, Y), start, loss=loss, loss_scale=0.03
    )
    assert result.converged and list(result.values.values()) == approx(peer.x, rel=1e-5)
    assert result.objective == approx(2 * 0.03 * abs(wild))
    assert result.outliers[7] == approx(wild / result.scatter)


def test_a_parameter_with_no_effect_on_its_group_has_no_error():
    y = np.concatenate([Y, Y, np.where(X == 0, 3.5, 0.5 - np.abs(NOISE[2]))])
    result = talweg.fit(DECAY, GROUPS | {"y": y}, by="run", share=["a", "c"])
    first, _, sudden = result.groups.values()
    assert result.converged and first.stderr["k"] > 0 and np.isnan(sudden.stderr["k"])


def test_a_shared_fit_that_starts_off_the_data_is_flat():
    data = GROUPS | {"y": np.tile(Y, 3)}
    start = {"a": 1, "m": 500, "c": 0}
    result = talweg.fit(
        "a*exp(-(x - m)^2) + c", data, start=start, by="run", share=["m"], method="lm"
    )
    assert result.status == "flat"


def test_a_penalty_settles_only_what_it_can_tell_apart():
    model, start = "a*b*exp(-k*x) + c", [2, 1, 1, 0]
    for target in (2.5, 3.5):
        product = talweg.fit(model, X, Y, start, penalty=f"(a*b - {target})^2")
        assert product.converged and np.isnan(product.stderr["a"]) and product.stderr["k"] > 0
    assert talweg.fit(model, X, Y, start, penalty="0.01*(a^2 + b^2)").stderr["a"] > 0


def test_a_width_keeps_the_sign_of_its_start():
    peak = 2 * np.exp(-(((X - 2) / 0.2) ** 2)) + NOISE[0]
    for width in np.geomspace(0.3, 30, 40):
        result = talweg.fit("a*exp(-((x - m)/s)^2)", X, peak, [2, 2.05, width], method="lm")
        assert result.values["s"] == approx(0.2, rel=0.02)


def gradient_norm(result):
    a, k, c = result.values.values()
    fall = np.exp(-k * X)
    return np.linalg.norm(2 * np.array([fall, -a * X * fall, X**0]) @ (a * fall + c - Y))


@pytest.mark.parametrize("gtol", [10, 1e-2, 1e-9])
def test_gtol_stops_at_the_first_point_that_meets_it(gtol):
    result = talweg.fit(DECAY, X, Y, [1, 3, 0], gtol=gtol)
    assert result.converged and "gtol" in result.message and gradient_norm(result) <= gtol
    earlier = talweg.fit(DECAY, X, Y, [1, 3, 0], gtol=gtol, max_iter=result.iterations - 1)
    assert earlier.status == "iteration_limit" and gradient_norm(earlier) > gtol


def test_xtol_and_ftol_measure_the_last_step():
    for rule, measure in [
        ("xtol", lambda r: list(r.values.values())),
        ("ftol", lambda r: r.objective),
    ]:
        last = talweg.fit(DECAY, X, Y, [1, 3, 0], **{rule: 0.01})
        path = [
            talweg.fit(DECAY, X, Y, [1, 3, 0], gtol=0, max_iter=last.iterations - back)
            for back in (2, 1, 0)
        ]
        steps = [np.linalg.norm(step) for step in np.diff([measure(r) for r in path], axis=0)]
        assert last.converged and rule in last.message and steps[0] > 0.01 >= steps[1]
        assert last.values == path[-1].values


def test_a_rule_that_rounding_forbids_is_stalled_and_one_met_on_a_plateau_is_flat():
    assert talweg.fit(DECAY, X, Y, [1, 3, 0], gtol=1e-30).status == "stalled"
    assert talweg.fit("a*exp(-(x - m)^2)", X, Y, [1, 20], gtol=1e-6).status == "flat"


@pytest.mark.parametrize(
    "more", [{}, {"loss": "cauchy"}, {"subject_to": "a <= 2.9"}, {"by": "run", "share": ["k"]}]
)
def test_the_rules_serve_every_kind_of_fit(more):
    data = GROUPS | {"y": (Y + NOISE).ravel()}
    result = talweg.fit(f"y ~ {DECAY}", data, gtol=1e-5, **more)
    assert result.converged and "gtol" in result.message
    usual = talweg.fit(f"y ~ {DECAY}", data, **more)
    assert result.values["k"] == approx(usual.values["k"], rel=1e-5)
    assert result.stderr["k"] == approx(usual.stderr["k"], rel=1e-3)


def test_a_divisor_whose_best_value_lies_beyond_infinity_is_found():
    x = np.geomspace(0.02, 1.1, 12)
    y = 200 * x / (0.06 + x - x**2 / 10) + np.random.default_rng(0).normal(0, 1, 12)
    result = talweg.fit("V*x/(K + x + x^2/Ki)", x, y)
    expected = scipy.optimize.curve_fit(
        lambda x, top, half, inverse: top * x / (half + x + inverse * x**2), x, y, [200, 0.06, 0]
    )[0]
    assert result.converged
    assert 1 / result.values["Ki"] == approx(expected[2], rel=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_shallow_minimum_is_not_said_to_run_off():
    def curve(x, a, d, c, b, g):
        return d + (a - d) / (1 + (x / c) ** b) ** g

    x, start = np.repeat(np.geomspace(0.05, 12.5, 8), 2), [0.05, 2.4, 3, 1, 0.5]
    shallow = 0
    for seed in range(30):
        y = curve(x, *start) + np.random.default_rng(seed).normal(0, 0.02, 16)
        peer = scipy.optimize.least_squares(lambda p, y=y: curve(x, *p) - y, start, max_nfev=300)
        if peer.success and 0.05 < peer.x[4] < 5:
            shallow += 1
            assert talweg.fit(curve, x, y, start).converged, seed
    assert shallow > 10


@pytest.mark.parametrize("loss", ["squares", "poisson", "huber", "cauchy", "tukey"])
def test_a_peak_that_misses_the_data_is_flat_under_any_loss(loss):
    x = np.linspace(0, 10, 60)
    y = np.random.default_rng(0).poisson(5 + 50 * np.exp(-((x - 5) ** 2)))
    model, start = "a*exp(-(x - m)^2/s^2) + c", {"a": 10, "m": 500, "s": 1, "c": 1}
    assert talweg.fit(model, x, y, start, loss=loss, method="lm").status == "flat"
    assert talweg.fit(model, x, y, start, loss=loss).values["m"] == approx(5, abs=0.1)


def test_a_level_valley_that_leads_down_is_not_a_minimum():
    x = np.linspace(0, 1, 100)
    y = 300 / (1 + np.exp((2.5 - x) / 0.3)) + np.random.default_rng(0).normal(0, 1e-6, 100)
    start = {"a": 7e13, "m": 10.385, "s": 0.3}
    result = talweg.fit("a/(1 + exp((m - x)/s))", x, y, start, method="lm")
    assert not result.converged or result.values["m"] == approx(2.5, abs=0.01)


@pytest.mark.parametrize("share", [0.05, 0.4])
@pytest.mark.parametrize("scattered", [True, False])
def test_a_robust_fit_keeps_to_the_larger_of_two_populations(share, scattered):
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = np.linspace(0, 1, 60)
        curve = 2 * np.exp(-4 * x) + 0.5
        shifted = (random.permutation(60) if scattered else np.roll(np.arange(60), 18)) < 60 * share
        y = curve + 0.005 * (random.normal(size=60) + 60 * shifted)
        result = talweg.fit("a*exp(-k*x) + c", x, y, [2.2, 3.5, 0.6], loss="tukey")
        assert np.median(np.abs(result.predict(x) - curve)) < 0.005, seed


def test_a_loss_that_has_let_go_of_all_the_rows_has_not_converged():
    x = np.linspace(0, 1, 30)
    result = talweg.fit("a + b*x", x, 1 + 2 * x, [50, 0], loss="tukey", loss_scale=0.1, method="lm")
    assert result.status == "flat"


@pytest.mark.parametrize("seed", range(5))
def test_wild_rows_do_not_loosen_the_tolerance_of_precise_data(seed):
    x = np.linspace(0, 1, 100)
    y = 2 * np.exp(-4 * x) + 0.5 + np.random.default_rng(seed).normal(0, 1e-6, x.size)
    fits = []
    for distance in (1e-3, 1e38):
        wild = y + distance * (np.arange(x.size) % 7 == 3)
        fits.append(
            talweg.fit("a*exp(-k*x) + c", x, wild, [1, 3, 0], loss="huber", loss_scale=1e-6)
        )
    # Beyond the scale a row's pull is constant, so both have the same minimum.
    assert fits[1].x == pytest.approx(fits[0].x, abs=2e-9)


@pytest.mark.filterwarnings("ignore:the fit did not converge")
def test_a_trial_curve_that_underflows_is_no_fault_of_the_data():
    x = np.linspace(0, 1, 40)
    y = 300 / (1 + np.exp((2.5 - x) / 0.3)) + np.random.default_rng(0).normal(0, 0.02, 40)
    for middle in (100, 105, 110):
        start = {"a": 300, "m": middle, "s": 0.3}
        result = talweg.fit("a/(1 + exp((m - x)/s))", x, y, start, loss="welsch")
        assert result.predict(x) == approx(y, abs=0.1)
