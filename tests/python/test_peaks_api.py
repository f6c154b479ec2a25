"""talweg.peaks, and the line shapes against SciPy."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import talweg

X = np.linspace(0, 100, 500)
NOISE = np.random.default_rng(0).normal(0, 0.002, X.size)
Y = 0.5 + 8 * special.voigt_profile(X - 40, 1.5, 1) + 4 * special.voigt_profile(X - 60, 1.5, 1)


def evaluate(formula, x):
    return talweg.fit(f"a*{formula}", x, x, fix={"a": 1}).predict(x)


@pytest.mark.parametrize("gamma", [0, 1e-12, 1e-5, 0.1, 1, 6.3, 10, 1e5])
def test_voigt_agrees_with_wofz(gamma):
    x = np.concatenate([np.linspace(-25, 25, 1001), np.geomspace(25, 1e6, 50)])
    truth = special.wofz((x + 1j * gamma) / np.sqrt(2)).real / np.sqrt(2 * np.pi)
    found = evaluate(f"voigt_profile(x, 1, {gamma})", x)
    np.testing.assert_allclose(found, truth, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("tau", [0.05, 1, 30])
def test_emg_agrees_with_exponnorm(tau):
    x = np.linspace(-8, 30, 200)
    found = evaluate(f"emg(x, 1/sqrt(2*pi), 0, sqrt(8*log(2)), {tau})", x)
    np.testing.assert_allclose(found, stats.exponnorm.pdf(x, tau), rtol=1e-10)


def test_voigt_peaks_are_found_and_measured():
    result = talweg.peaks(X, Y + NOISE, shape="voigt")
    assert result.converged
    assert (len(result.peaks), result.baseline) == (2, "constant")
    first = result.peaks[0]
    assert abs(first.area.value - 8) < 4 * first.area.stderr
    assert first.details["lorentzian_fwhm"].value == pytest.approx(2, abs=0.1)
    half_way = first.center.value + first.fwhm.value / 2
    assert result.peak_curve(0, [half_way])[0] == pytest.approx(first.height.value / 2)
    parts = result.baseline_curve(X) + result.peak_curve(0, X) + result.peak_curve(-1, X)
    np.testing.assert_allclose(parts, result.predict(X))
    assert pickle.loads(pickle.dumps(result)).peaks[0].area.value == first.area.value


def test_options_reach_the_fit():
    table = {"energy": X, "signal": 2 - Y + NOISE}
    sigma = np.full(X.size, 0.002)
    result = talweg.peaks(table, "signal", dips=True, doublet=20, sigma=sigma, range=(10, 90))
    assert [round(peak.center.value) for peak in result.peaks] == [40, 60]
    assert result.values["ratio"] == pytest.approx(0.5, abs=0.01)
    assert result.objective / result.points == pytest.approx(1, abs=0.25)


def test_bad_arguments_are_refused():
    with pytest.raises(talweg.InputError, match="no shape"):
        talweg.peaks(X, Y, shape="square")
    with pytest.raises(talweg.InputError, match="rows"):
        talweg.peaks(X, Y[1:])
    with pytest.raises(TypeError, match="colour"):
        talweg.peaks(X, Y, colour="red")


@pytest.mark.parametrize("fwhm", [1.2, 1.6, 2])
def test_a_narrow_line_beside_wide_ones_keeps_its_top(fwhm):
    x = np.arange(400.0)
    lines = [(100, 80, 30), (60, 150, 20), (300, 220.4, fwhm), (100, 300, 60)]
    y = 10 + sum(h * 0.5 ** (4 * ((x - c) / w) ** 2) for h, c, w in lines)
    result = talweg.peaks(x, y + np.random.default_rng(0).normal(0, 1, 400))
    assert not result.warns("spikes")
    assert result.peaks[2].height.value == pytest.approx(300, rel=0.1)


def test_counts_on_an_empty_background_have_no_spikes():
    x, random = np.arange(400.0), np.random.default_rng(1)
    rate = 20 * 0.5 ** ((x - 100) ** 2 / 9) + 20 * 0.5 ** ((x - 250.3) ** 2 / 9)
    for _ in range(15):
        assert not talweg.peaks(x, random.poisson(rate), loss="poisson").warns("spikes")
