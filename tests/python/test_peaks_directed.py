"""talweg.peaks on crowded spectra, and with the options that direct it."""

import numpy as np
import pytest
from scipy import integrate, interpolate, signal, special

import talweg

X = np.linspace(0, 100, 600)
NOISE = np.random.default_rng(0).normal(0, 0.002, X.size)


def lorentzian(x, height, center, fwhm):
    return height / (1 + 4 * ((x - center) / fwhm) ** 2)


def pearson7(x, height, center, fwhm, exponent):
    return height * (1 + 4 * (2 ** (1 / exponent) - 1) * ((x - center) / fwhm) ** 2) ** -exponent


def fano(x, amplitude, position, fwhm, asymmetry):
    u, q = 2 * (x - position) / fwhm, 1 / asymmetry
    return amplitude * ((q + u) ** 2 / (1 + u**2) - 1) / q**2


def doniach_sunjic(x, amplitude, position, fwhm, asymmetry):
    u, alpha = 2 * np.sign(asymmetry) * (x - position) / fwhm, abs(asymmetry)
    return amplitude * (np.exp(0.5j * np.pi * alpha) * (1 - 1j * u) ** (alpha - 1)).real


def assert_near(estimate, truth):
    assert abs(estimate.value - truth) < 4 * estimate.stderr < 0.2 * abs(truth)


def centers_of(result):
    return [peak.center.value for peak in result.peaks]


@pytest.mark.parametrize("seed", range(6))
def test_a_dozen_bands_behind_an_edge_are_fitted_to_the_noise(seed):
    random, x = np.random.default_rng(seed), np.linspace(30, 1700, 900)
    centers = np.append(80, 140 + np.cumsum(random.uniform(40, 110, 11)))
    heights = random.uniform(800, 9000, 12)
    heights[0] += 3000  # On the edge's corner, a weak band cannot be told from the baseline.
    bands = lorentzian(x[:, None], heights, centers, random.uniform(15, 40, 12))
    background = 200 + 4000 * np.exp(-(((x - 400) / 600) ** 2)) + 2000 * np.exp(-x / 250)
    curve = 100 + special.expit((x - 55) / 7) * (background + bands.sum(axis=1))
    noise = np.sqrt(0.3 * curve) * random.normal(size=x.size)
    result = talweg.peaks(x, curve + noise)
    assert result.converged
    assert result.objective < 1.1 * np.sum(noise**2)
    assert len(result.peaks) <= 13
    assert np.abs(np.subtract.outer(centers, centers_of(result))).min(axis=1).max() < 3


@pytest.mark.parametrize("side", [1, -1])
def test_tails_are_not_fitted_as_more_reflections(side):
    random, x = np.random.default_rng(1), np.arange(3000.0)
    centers = 100 + np.cumsum(random.uniform(90, 180, 18))
    sharp = np.exp(-0.5 * ((x[:, None] - centers) / 3) ** 2) @ random.uniform(2e3, 6e4, 18)
    # Two decays, so that the shape is only near an emg.
    tailed = sum(w * signal.lfilter([1 - k], [1, -k], sharp) for w, k in [(0.8, 0.88), (0.2, 0.92)])
    result = talweg.peaks(side * x, random.poisson(300 + tailed))
    assert (result.shape, len(result.peaks)) == ("emg", 18)


@pytest.mark.parametrize(
    ("shape", "function", "extra"),
    [
        ("pearson7", pearson7, 1.7),
        ("fano", fano, 0.2),
        ("fano", fano, -0.4),
        ("doniach-sunjic", doniach_sunjic, 0.15),
        ("doniach-sunjic", doniach_sunjic, -0.25),
    ],
)
def test_shapes_on_request_are_fitted_and_measured(shape, function, extra, tmp_path):
    y = 0.5 + function(X, 1, 35, 4, extra) + function(X, 0.6, 62, 3, extra)
    result = talweg.peaks(X, y + NOISE, shape=shape, derive={"first": "area1"})
    assert (result.converged, len(result.peaks)) == (True, 2)
    fine = np.linspace(-5, 75, 400_001)
    curve, peak = function(fine, 1, 35, 4, extra), result.peaks[0]
    assert_near(list(peak.details.values())[-1], extra)
    assert_near(peak.center, fine[curve.argmax()])
    assert_near(peak.height, curve.max())
    assert_near(peak.fwhm, np.ptp(fine[curve > curve.max() / 2]))
    # A Doniach-Sunjic's long tail counts for ten widths, and a Fano's two sides cancel.
    reach = 40 if shape == "doniach-sunjic" else np.inf
    side = np.sign(extra)
    near = integrate.quad(
        lambda u: sum(function(35 + s * u, 1, 35, 4, extra) for s in (1, -1)), 0, reach
    )
    far = integrate.quad(lambda u: function(35 + side * u, 1, 35, 4, extra), reach, np.inf)
    assert_near(peak.area, near[0] + far[0])
    assert result.derived["first"].value == pytest.approx(peak.area.value)
    result.save(tmp_path / "peaks.json")
    loaded = talweg.load(tmp_path / "peaks.json")
    assert (loaded.shape, list(loaded.peaks[0].details)) == (shape, list(peak.details))


def test_a_b_spline_on_uneven_knots_agrees_with_scipy():
    knots = [10, 11, 30, 34, 90]
    found = talweg.fit("a*bspline_on(x, 10, 11, 30, 34, 90)", X, X, fix={"a": 1}).predict(X)
    truth = np.nan_to_num(interpolate.BSpline.basis_element(knots, extrapolate=False)(X))
    np.testing.assert_allclose(found, truth, atol=1e-13)


def test_a_placed_peak_is_kept_however_weak_and_others_are_still_found():
    y = 1 + lorentzian(X, 1, 30, 4) + lorentzian(X, 0.0015, 70, 4) + NOISE
    assert len(talweg.peaks(X, y).peaks) == 1
    assert centers_of(talweg.peaks(X, y, at=70.5)) == pytest.approx([30, 70], abs=1.5)
    assert centers_of(talweg.peaks(X, y, at=[31, 70.5], count=2)) == pytest.approx(
        [30, 70], abs=1.5
    )


def test_two_positions_part_an_unresolved_pair():
    y = lorentzian(X, 1, 49.6, 6) + lorentzian(X, 1, 50.4, 6) + NOISE
    found = talweg.peaks(X, y, at=np.array([49.5, 50.5]), shape="lorentzian", share="fwhm")
    assert centers_of(found) == pytest.approx([49.6, 50.4], abs=0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 101}, "x runs from 0 to 100"),
        ({"at": np.nan}, "cannot be placed"),
        ({"at": [5, 5]}, "given twice"),
        ({"at": [5, 6], "count": 1}, "the count is 1"),
        ({"at": X}, "the limit is 400"),
        ({"partner_widths": True}, "doublet"),
        ({"partner_widths": True, "doublet": 5, "share": "fwhm"}, "cannot both"),
        ({"derive": {"r": "area1/area2"}}, "no area2, since the fit has 1 peak"),
    ],
)
def test_directions_that_make_no_sense_are_refused(options, message):
    with pytest.raises(talweg.InputError, match=message):
        talweg.peaks(X, lorentzian(X, 1, 30, 4) + NOISE, **options)


def test_a_ratio_of_areas_has_the_error_of_its_formula():
    y = lorentzian(X, 1, 45, 4) + lorentzian(X, 0.5, 51, 6) + NOISE
    derive = {"ratio": "area2/area1", "written": "height2*fwhm2/(height1*fwhm1)"}
    result = talweg.peaks(X, y, shape="lorentzian", derive=derive)
    assert_near(result.derived["ratio"], 0.75)
    assert result.stderr["ratio"] == pytest.approx(result.stderr["written"])


def test_partners_may_have_their_own_widths():
    y = 0.1 + lorentzian(X, 1, 40, 2) + lorentzian(X, 0.3, 52, 3.4) + NOISE
    result = talweg.peaks(X, y, doublet=12, partner_widths=True)
    assert np.diff(centers_of(result)) == pytest.approx([12])
    assert_near(result.peaks[0].fwhm, 2)
    assert_near(result.peaks[1].fwhm, 3.4)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("shape", ["gaussian", "pearson7"])
def test_an_anchored_shirley_step_runs_from_one_end_to_the_other(side, shape):
    step = 2 + 0.3 * special.ndtr((X - 50) / 3)
    y = step + np.exp(-0.5 * ((X - 50) / 3) ** 2) + NOISE / 50
    result = talweg.peaks(side * X, y, baseline="anchored-shirley", shape=shape, count=1)
    assert (result.baseline, len(result.peaks)) == ("anchored-shirley", 1)
    baseline = result.baseline_curve(side * X)
    assert baseline[[0, -1]] == pytest.approx([y[:10].mean(), y[-10:].mean()], abs=1e-4)
    np.testing.assert_allclose(baseline, step, atol=3e-4)


@pytest.mark.parametrize("side", [1, -1])
def test_a_tougaard_background_recovers_its_cross_section(side):
    loss = np.maximum(X[:, None] - X, 0)
    scatter = 2866 * loss / (1643 + loss**2) ** 2 * (X[1] - X[0])
    y = 0.2 + np.linalg.solve(np.eye(X.size) - scatter, 4 * np.exp(-0.5 * (X - 20) ** 2))
    result = talweg.peaks(side * X, y + NOISE, baseline="tougaard")
    assert centers_of(result) == pytest.approx([side * 20], abs=0.01)
    assert result.values["b1"] == pytest.approx(2866, rel=0.02)
    assert result.peaks[0].area.value == pytest.approx(4 * np.sqrt(2 * np.pi), rel=0.005)
