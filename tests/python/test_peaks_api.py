"""talweg.peaks, and the line shapes against SciPy."""

import pickle

import numpy as np
import pytest
from scipy import signal, special, stats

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


def bell(x, height, center, fwhm):
    return height * np.exp(-4 * np.log(2) * ((x - center) / fwhm) ** 2)


ROWS = np.arange(400.0)
TOLD = {"shape": "gaussian", "baseline": "constant", "count": 1}
NOISES = {
    "white": lambda random, y: y + 10 * random.normal(size=y.size),
    "counts": lambda random, y: random.poisson(y),
    "few counts": lambda random, y: 40 * random.poisson(y / 40),
    "counts on nothing": lambda random, y: 10 * random.poisson((y - y.min()) / 10),
    "proportional": lambda random, y: y * (1 + 0.03 * random.normal(size=y.size)),
    "detector": lambda random, y: random.poisson(y) + 8 * random.normal(size=y.size),
    "drifting": lambda random, y: y + np.exp(ROWS / 130) * random.normal(size=y.size),
    "correlated": lambda random, y: y + signal.lfilter([9], [1, -0.6], random.normal(size=y.size)),
}


@pytest.mark.parametrize("kind", NOISES)
def test_errors_cover_the_truth_whatever_the_noise(kind):
    random, curve = np.random.default_rng(1), 20 + bell(ROWS, 2000, 180.3, 18)
    truth = [180.3, 2000, 18, 2000 * 18 * np.sqrt(np.pi / np.log(16))]
    scores = []
    for _ in range(300):
        order = random.permutation(ROWS.size)
        peak = talweg.peaks(ROWS[order], NOISES[kind](random, curve)[order], **TOLD).peaks[0]
        scores.append([(m.value - t) / m.stderr for m, t in zip(peak[:4], truth, strict=True)])
    assert np.mean(np.abs(scores) < 1.96, axis=0) == pytest.approx([0.95] * 4, abs=0.04)
    assert np.std(scores, axis=0) == pytest.approx([1] * 4, abs=0.15)


@pytest.mark.parametrize("intervals", ["symmetric", "profile", "bootstrap"])
def test_counts_have_unweighted_values_and_the_errors_of_a_sandwich(intervals):
    y = np.random.default_rng(2).poisson(20 + bell(ROWS, 2000, 180.3, 18))
    result = talweg.peaks(ROWS, y, **TOLD, intervals=intervals, derive={"top": "height1 + b0"})
    values = {name: parameter.value for name, parameter in result.parameters.items()}
    plain = talweg.fit(result.model, ROWS, y, start=values)
    assert values == pytest.approx(plain.values)
    assert result.objective == pytest.approx(plain.objective)

    height, center, fwhm, level = plain.values.values()
    unit, u = bell(ROWS, 1, center, fwhm), (ROWS - center) / fwhm
    slope = 8 * np.log(2) * height * unit * u / fwhm
    jacobian = np.column_stack([unit, slope, slope * u, np.ones(ROWS.size)])
    influence = np.linalg.pinv(jacobian)
    covariance = influence * (level + height * unit) @ influence.T
    errors = np.sqrt(np.diag(covariance))
    scales = np.outer(errors, errors)
    np.testing.assert_allclose(result.covariance / scales, covariance / scales, atol=0.02)
    band = np.sqrt(np.sum(jacobian @ covariance * jacobian, axis=1))
    np.testing.assert_allclose(result.bands(ROWS).stderr, band, rtol=0.02)
    top = np.sqrt(covariance[np.ix_([0, 3], [0, 3])].sum())
    assert result.stderr["top"] == pytest.approx(top, rel=0.02)
    reaches = [np.ptp(result.intervals[name]) / 2 for name in [*plain.values, "top"]]
    assert reaches == pytest.approx(1.96 * np.append(errors, top), rel=0.08)


def test_white_noise_has_the_errors_of_fit():
    result = talweg.peaks(X, Y + NOISE)
    plain = talweg.fit(result.model, X, Y + NOISE, start=result.values)
    assert result.stderr == pytest.approx(plain.stderr, rel=1e-4)


@pytest.mark.parametrize("correlation", [0, 0.6])
@pytest.mark.parametrize("seed", range(4))
def test_a_crowd_of_peaks_is_not_taken_for_noise(seed, correlation):
    random, x = np.random.default_rng(seed), np.arange(9000.0)
    centers = 300 + np.cumsum(random.uniform(28, 80, 150))
    lines = bell(x[:, None], random.uniform(0.2, 1, 150), centers, random.uniform(16, 30, 150))
    noise = signal.lfilter([0.003], [1, -correlation], random.normal(size=x.size))
    found = talweg.peaks(x, 1 + lines.sum(axis=1) + noise, shape="gaussian").peaks
    assert [peak.center.value for peak in found] == pytest.approx(centers, abs=1)


@pytest.mark.parametrize("splitting", [-25, -8, 8, 25])
def test_a_numbered_name_means_that_peak_of_the_table(splitting):
    lines = [(1, 40, 2), (0.5, 40 + splitting, 2), (0.8, 60, 3), (0.4, 60 + splitting, 3)]
    lines.sort(key=lambda line: line[1])
    y = 0.2 + sum(bell(X, *line) for line in lines) + NOISE
    options = {"shape": "gaussian", "doublet": (splitting, 0.5), "count": 4}
    for k, line in enumerate(lines, 1):
        held = dict(zip([f"height{k}", f"center{k}", f"fwhm{k}"], line, strict=True))
        result = talweg.peaks(X, y, **options, fix=held, derive={"gap": "center3 - center2"})
        table = [(p.height.value, p.center.value, p.fwhm.value) for p in result.peaks]
        assert table[k - 1] == line
        np.testing.assert_allclose(table, lines, rtol=0.01)
        assert result.derived["gap"].value == pytest.approx(table[2][1] - table[1][1])
    with pytest.raises(talweg.InputError, match="belong to one doublet"):
        talweg.peaks(X, y, **options, fix={f"fwhm{k}": 2 for k in (1, 2, 3)})


def test_prediction_bands_follow_the_noise_of_counts(tmp_path):
    x = np.arange(2000.0)
    mean = 20 + 3000 * np.exp(-0.5 * ((x - 900) / 60) ** 2)
    found = talweg.peaks(x, np.random.default_rng(0).poisson(mean))
    found.save(tmp_path / "peaks.json")
    for result in (found, talweg.load(tmp_path / "peaks.json")):
        bands = result.bands(x[[100, 800, 900]])
        reach = (bands.prediction_upper - bands.prediction_lower) / 2
        assert reach == pytest.approx(1.96 * np.sqrt(mean[[100, 800, 900]]), rel=0.15)
