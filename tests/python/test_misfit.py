"""A misfit is named, and a start that leads to one gives way to a minimum that has none."""

import numpy as np
import pytest
import scipy.stats
from pytest import approx

import talweg

X = np.linspace(0, 10, 200)
TONE = "c + a*sin(2*pi*f*x + p)"
START = {"c": 3, "a": 1, "f": 1, "p": 0.3}


def tone(frequency, random, phase=0.3):
    return 3 + np.sin(2 * np.pi * frequency * X + phase) + random.normal(0, 0.1, X.size)


def stacked(curves):
    groups = np.repeat(np.arange(len(curves)), X.size)
    return {"x": np.tile(X, len(curves)), "y": np.concatenate(curves), "g": groups}


@pytest.mark.parametrize("loss", ["squares", "huber", "cauchy", "poisson"])
@pytest.mark.parametrize("frequency", [0.7, 1.25, 1.6])
def test_a_start_in_a_side_lobe_gives_way(loss, frequency):
    random = np.random.default_rng(1)
    y = (
        random.poisson(30 * tone(frequency, random))
        if loss == "poisson"
        else tone(frequency, random)
    )
    result = talweg.fit(TONE, X, y, START, loss=loss)
    assert result.values["f"] == approx(frequency, abs=0.005)
    assert result.values["a"] > 0
    assert not result.warns("poor_fit")


@pytest.mark.parametrize("loss", ["squares", "huber"])
def test_a_start_in_a_side_lobe_gives_way_on_long_data(loss):
    x = np.linspace(0, 10, 40_000)
    y = 3 + np.sin(2 * np.pi * 1.25 * x + 0.3) + np.random.default_rng(2).normal(0, 0.1, x.size)
    assert talweg.fit(TONE, x, y, START, loss=loss).values["f"] == approx(1.25, abs=1e-3)


@pytest.mark.parametrize("loss", ["huber", "soft-l1", "cauchy"])
def test_outliers_on_one_side_are_no_misfit(loss):
    random = np.random.default_rng(3)
    x = np.linspace(0, 10, 50_000)
    y = 2 * np.exp(-0.4 * x) + 0.5 + random.normal(0, 0.01, x.size)
    y[3::20] += random.uniform(0.2, 1, x.size // 20)
    start = {"a": 1, "k": 1, "c": 0}
    result = talweg.fit("a*exp(-k*x) + c", x, y, start, loss=loss, loss_scale=0.025)
    assert result.values["k"] == approx(0.4, abs=1e-3)
    assert not result.warns("poor_fit")


def test_no_search_keeps_the_start_and_says_that_it_fits_poorly():
    y = tone(1.25, np.random.default_rng(1))
    assert talweg.fit(TONE, X, y, START).warns("restarted")
    kept = talweg.fit(TONE, X, y, START, search=False)
    assert kept.values["f"] == approx(1, abs=0.1)
    assert kept.warns("poor_fit")


def test_one_line_among_many_stays_where_it_was_started():
    y = sum(h * np.exp(-(((X - m) / 0.3) ** 2)) for h, m in [(5, 2), (1, 5), (3, 8)])
    y += np.random.default_rng(2).normal(0, 0.02, X.size)
    result = talweg.fit("a*exp(-((x - m)/s)^2)", X, y, {"m": 5.1, "s": 0.3})
    assert result.values["m"] == approx(5, abs=0.02)
    assert result.warns("poor_fit")
    assert not result.warns("restarted")


@pytest.mark.parametrize("share", [[], ["c"]])
@pytest.mark.parametrize("count", [4, 60])
def test_groups_with_one_start_each_find_their_own_frequency(count, share):
    random = np.random.default_rng(3)
    frequencies = random.uniform(0.7, 1.3, count)
    result = talweg.fit(
        TONE, stacked([tone(f, random) for f in frequencies]), start=START, by="g", share=share
    )
    assert [each.values["f"] for each in result.groups.values()] == approx(frequencies, abs=0.005)


def test_a_shared_frequency_leaves_its_side_lobe():
    random = np.random.default_rng(4)
    data = stacked([tone(1.25, random, phase) for phase in random.uniform(-3, 3, 30)])
    result = talweg.fit(TONE, data, start=START, by="g", share="f")
    assert result.values["f"] == approx(1.25, abs=0.001)
    assert result.warns("restarted")
    assert talweg.fit(TONE, data, start=START, by="g", share="f", search=False).warns("poor_fit")


def test_a_chi_square_is_a_misfit_just_when_the_stated_errors_rule_it_out():
    x = np.arange(40.0)
    noise = np.random.default_rng(0).normal(size=40)
    for chance, poor in [(0.5, False), (0.003, False), (0.0003, True), (1e-12, True)]:
        cost = talweg.fit("a + b*x", x, x + noise).objective
        sigma = np.full(40, np.sqrt(cost / scipy.stats.chi2.isf(chance, 38)))
        assert talweg.fit("a + b*x", x, x + noise, sigma=sigma).warns("poor_fit") == poor


@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"by": "g", "share": "b"}])
def test_the_information_criteria_are_the_likelihoods_whatever_the_size_of_the_weights(options):
    random = np.random.default_rng(5)
    data = stacked([1 + X + random.normal(size=X.size) for _ in range(2)])
    weights = random.lognormal(0, 1, 2 * X.size)
    found = [
        talweg.fit("a + b*x", data, weights=weights * size, **options) for size in (1, 1e-60, 1e90)
    ]
    assert [each.aic for each in found] == approx([found[0].aic] * 3)
    assert [each.bic for each in found] == approx([found[0].bic] * 3)
    rows, fitted = weights.size, weights.size - found[0].degrees_of_freedom
    deviations = np.sqrt(found[0].objective / rows / weights)
    likelihood = scipy.stats.norm.logpdf(data["y"], found[0].predict(data), deviations).sum()
    assert found[0].aic == approx(-2 * likelihood - rows * (1 + np.log(2 * np.pi)) + 2 * fitted)


@pytest.mark.parametrize("shape", ["a*exp(-((x - m)/s)^2) + c", "lorentzian(x, a, m, s) + c"])
@pytest.mark.parametrize("seed", range(4))
def test_a_position_alone_picks_a_small_line_among_large_ones(seed, shape):
    random, x = np.random.default_rng(seed), np.linspace(0, 100, 600)
    centers = np.array([20, 45, 70]) + random.uniform(-5, 5, 3)
    lines = zip([10, 2, 6], centers, random.uniform(0.8, 2, 3), strict=True)
    y = sum(a * np.exp(-(((x - m) / s) ** 2)) for a, m, s in lines) + random.normal(0, 0.05, x.size)
    assert talweg.fit(shape, x, y, {"m": centers[1] + 0.3}).values["m"] == approx(
        centers[1], abs=0.1
    )
    beside = talweg.fit(shape, x, y, {"m": centers[0] + 3})
    assert beside.values["m"] == approx(centers[0], abs=0.1)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("frequency", [2.6, 4.1, 5.0, 6.7, 8.8])
def test_a_fast_tone_is_a_misfit_in_any_order_of_the_rows(frequency, shuffled):
    random = np.random.default_rng(6)
    order = random.permutation(X.size) if shuffled else np.arange(X.size)
    start = {**START, "f": frequency - 0.4}
    result = talweg.fit(TONE, X[order], tone(frequency, random)[order], start)
    assert result.values["f"] == approx(frequency, abs=0.005)
