"""The test of misfit in a batch, and the search for better minima that it sets off."""

import numpy as np
import pytest

import talweg

X = np.linspace(0, 10, 150)
TONE = "a*sin(2*pi*f*x + p)"
PEAK = "a*exp(-(x - m)^2/(2*s^2)) + c"
PEAK_START = {"a": 1, "m": 5, "s": 0.3, "c": 0}


def bump(centres, width=0.3):
    return np.exp(-0.5 * ((X - np.reshape(centres, (-1, 1))) / width) ** 2)


def noisy(curves, size=0.03):
    return curves + np.random.default_rng(1).normal(0, size, curves.shape)


def tones(count):
    frequencies = np.random.default_rng(2).uniform(0.6, 1.5, count)
    return frequencies, noisy(np.sin(2 * np.pi * frequencies[:, None] * X + 0.3), 0.1)


def test_tones_from_one_start_all_find_their_frequency():
    frequencies, curves = tones(600)
    result = talweg.fit_batch(TONE, X, curves, {"a": 1, "f": 1, "p": 0.3})
    assert abs(result.values["f"]) == pytest.approx(frequencies, abs=0.003)
    assert result.warns("restarted")[abs(frequencies - 1) > 0.2].mean() > 0.9
    assert result.warns("poor_fit").sum() <= 4
    assert result.fitted_singly < 200


def test_points_in_random_order_are_tested_by_ranges_of_x():
    random = np.random.default_rng(3)
    centres, order = random.uniform(1, 9, 100), random.permutation(X.size)
    curves = noisy(bump(centres, 0.5))
    result = talweg.fit_batch(PEAK, X[order], curves[:, order], PEAK_START)
    assert result.values["m"] == pytest.approx(centres, abs=0.05)


def test_a_missed_peak_that_passes_for_noise_is_found_by_the_noise_of_the_others():
    centres = np.random.default_rng(4).uniform(3, 7, 300)
    result = talweg.fit_batch(PEAK, X, noisy(bump(centres, 0.08)), {**PEAK_START, "s": 0.08})
    assert result.values["m"] == pytest.approx(centres, abs=0.05)


def test_a_spike_does_not_draw_a_fit_away_from_its_narrow_peak():
    curves = noisy(bump([5] * 100, 0.08))
    curves[::10] += 20 * bump(8, 0.05)
    result = talweg.fit_batch(PEAK, X, curves, {**PEAK_START, "s": 0.08})
    assert result.values["m"] == pytest.approx(5, abs=0.1)


def test_the_threads_do_not_change_which_fits_are_cured():
    _, curves = tones(200)
    one, two = (talweg.fit_batch(TONE, X, curves, {"f": 1, "p": 0}, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.values["f"], two.values["f"])


def test_without_a_search_each_misfit_is_reported_as_by_a_single_fit():
    _, curves = tones(40)
    curves[::3, ::2] = np.nan
    options = {"start": {"a": 1, "f": 1, "p": 0.3}, "search": False}
    result = talweg.fit_batch(TONE, X, curves, **options)
    singles = [talweg.fit(TONE, X, curve, **options).warns("poor_fit") for curve in curves]
    assert result.warns("poor_fit").tolist() == singles
    assert sum(singles) > 20
    assert not result.warns("restarted").any()
    assert "residuals show structure" in result.text


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_faint_structure_is_judged_as_by_a_single_fit(unit):
    x = np.linspace(0, 1, 700)
    sizes = np.linspace(0, 0.8, 120)[:, None]
    curves = unit * noisy(sizes * np.sin(np.resize([9, 60, 400], sizes.shape) * x), 1)
    poor = talweg.fit_batch("a + b*x", x, curves).warns("poor_fit")
    assert poor.tolist() == [talweg.fit("a + b*x", x, y).warns("poor_fit") for y in curves]
    assert 20 < poor.sum() < 100


def test_a_chi_square_that_sigma_rules_out_is_a_misfit():
    curves = noisy(bump([5] * 50))
    for sigma, expected in [(0.03, False), (0.02, True)]:
        result = talweg.fit_batch(PEAK, X, curves, PEAK_START, sigma=sigma)
        assert (result.warns("poor_fit") == expected).all()


def test_the_start_stands_where_every_minimum_has_a_misfit():
    result = talweg.fit_batch(PEAK, X, noisy(bump([5] * 300) + 3 * bump(8)), PEAK_START)
    assert result.values["m"] == pytest.approx(5, abs=0.1)
    assert result.warns("poor_fit").all()
    assert not result.warns("restarted").any()


@pytest.mark.parametrize("shoulder", [0, 0.3])
def test_a_few_wrong_minima_are_found_among_many_others(shoulder):
    """The others are good fits, or have a misfit that no search can cure."""
    centres, heights = np.full(3000, 5.0), np.full((3000, 1), shoulder)
    centres[500::400], heights[500::400] = [1, 1.5, 2, 8, 8.5, 9, 2.5], 0
    curves = noisy(bump(centres) + heights * bump(6))
    result = talweg.fit_batch(PEAK, X, curves, PEAK_START)
    assert result.values["m"] == pytest.approx(centres, abs=0.2)


def test_a_function_is_searched_only_a_few_times_if_every_curve_misfits():
    calls = 0

    def peak(x, a, m, s, c):
        nonlocal calls
        calls += 1
        return float(a) * np.exp(-0.5 * ((x - m) / s) ** 2) + c

    def count(fits):
        before = calls
        talweg.fit_batch(peak, X, noisy(bump([5] * fits) + 0.5 * bump(8)), PEAK_START)
        return calls - before

    assert count(40) < 2 * count(8)
