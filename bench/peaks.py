"""How often `talweg.peaks` finds the right number of peaks, and how long it takes.

    python bench/peaks.py [count] [crowded] [noise] [errors] [speed] [voigt] [--seed N] [--trials N]

The peer is SciPy's `find_peaks` followed by `curve_fit`, told the true shape, baseline and noise.
"""

import argparse
import time
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, signal, special, stats

import talweg

SHAPES = ["gaussian", "lorentzian", "pseudo-voigt", "voigt", "emg"]
PARTS = ["count", "crowded", "noise", "errors", "speed", "voigt"]
NOISES = ["white", "counts", "correlated"]


def line(shape: str, u: np.ndarray) -> np.ndarray:
    """A peak of height 1, about one unit of u wide, written with SciPy alone."""
    gaussian, lorentzian = np.exp(-4 * np.log(2) * u**2), 1 / (1 + 4 * u**2)
    if shape == "voigt":
        return special.voigt_profile(u, 0.27, 0.29) / special.voigt_profile(0, 0.27, 0.29)
    if shape == "emg":
        return stats.exponnorm.pdf(u, 1.5, -0.26, 0.3) / stats.exponnorm.pdf(0, 1.5, -0.26, 0.3)
    share = {"gaussian": 0, "lorentzian": 1, "pseudo-voigt": 0.5}[shape]
    return share * lorentzian + (1 - share) * gaussian


@dataclass
class Spectrum:
    x: np.ndarray
    y: np.ndarray
    shape: str
    degree: int
    sigma: float
    centers: np.ndarray
    widths: np.ndarray


def add_noise(rng: np.random.Generator, y: np.ndarray, sigma: float, kind: str) -> np.ndarray:
    if kind == "counts":
        return rng.poisson(y / y.mean() / sigma**2) * sigma**2 * y.mean()
    noise = rng.normal(size=y.size + 50)
    if kind == "correlated":
        noise = signal.lfilter([0.3], [1, -0.7], noise)
    if kind == "random walk":
        noise = noise.cumsum()
    if kind == "drifting":
        noise += 0.1 * rng.normal(size=noise.size).cumsum()
    return y + sigma * noise[50:]


def draw(seed: int, count: int, rows: int = 0, noise: str = "white", shape: str = "") -> Spectrum:
    """Resolvable peaks: at least one mean width apart, and 10 to 300 times the noise."""
    rng = np.random.default_rng(seed)
    rows = rows or int(rng.integers(500, 2500))
    x = np.linspace(0, 1, rows)
    if rng.random() < 0.3:
        x = np.sort(x + rng.uniform(-0.45, 0.45, rows) / rows)
    usual = rng.uniform(0.008, 0.03) * min(1, 12 / max(count, 1))
    widths = usual * rng.uniform(0.7, 1.4, count)
    gaps = (widths[1:] + widths[:-1]) / 2
    slack = np.sort(rng.uniform(0, 0.86 - gaps.sum(), count))
    centers = 0.07 + slack + np.concatenate([[0], np.cumsum(gaps)])[:count]
    shape = shape or SHAPES[seed % len(SHAPES)]
    degree = int(rng.integers(0, 3))
    y = 1 + np.polyval(rng.uniform(-0.25, 0.25, degree + 1), 2 * x - 1)
    for center, width in zip(centers, widths, strict=True):
        y = y + rng.uniform(0.2, 1) * line(shape, (x - center) / width)
    sigma = 1 / np.exp(rng.uniform(np.log(50), np.log(300)))
    order = slice(None, None, int(rng.choice([1, -1])))
    return Spectrum(
        x[order], add_noise(rng, y, sigma, noise)[order], shape, degree, sigma, centers, widths
    )


def scipy_count(spectrum: Spectrum) -> int:
    """Finds maxima that stand out from the noise, and fits a peak at each."""
    x, y = spectrum.x, spectrum.y
    width = spectrum.widths.mean() if spectrum.widths.size else 0.02
    smooth = signal.savgol_filter(y, max(5, int(width * x.size) | 1), 2)
    found, _ = signal.find_peaks(smooth, prominence=5 * spectrum.sigma)
    start = [value for k in found for value in (smooth[k] - np.median(y), x[k], width)]

    def model(x: np.ndarray, *p: float) -> np.ndarray:
        total = np.polyval(p[len(start) :], 2 * x - 1)
        for k in range(0, len(start), 3):
            total = total + p[k] * line(spectrum.shape, (x - p[k + 1]) / p[k + 2])
        return total

    with warnings.catch_warnings(action="ignore"):
        try:
            optimize.curve_fit(model, x, y, [*start, *np.zeros(spectrum.degree), np.median(y)])
        except RuntimeError:
            return -1
    return len(found)


def count_rates(seed: int, trials: int, peer: bool) -> None:
    for noise in NOISES:
        right = shapes = converged = peer_right = 0
        seconds = peer_seconds = 0.0
        for k in range(seed, seed + trials):
            spectrum = draw(k, 1 + k % 12, noise=noise)
            began = time.process_time()
            result = talweg.peaks(spectrum.x, spectrum.y, threads=1)
            between = time.process_time()
            peer_right += peer and scipy_count(spectrum) == spectrum.centers.size
            seconds += between - began
            peer_seconds += time.process_time() - between
            right += len(result.peaks) == spectrum.centers.size
            shapes += result.shape == spectrum.shape
            converged += result.converged
        print(
            f"{noise} noise, {trials} spectra: right count {right}, right shape {shapes}, "
            f"converged {converged}, {1e3 * seconds / trials:.0f} ms each"
            + (f"; SciPy {peer_right}, {1e3 * peer_seconds / trials:.0f} ms each" if peer else "")
        )


class Kind(NamedTuple):
    """A kind of crowded spectrum. Widths and the stretch that holds the bands are shares of x."""

    shape: str
    rows: int
    bands: tuple[int, int]
    widths: tuple[float, float]
    stretch: tuple[float, float]
    counted: bool
    edge: bool = False
    fringes: float = 0


CROWDS = {
    "Raman behind an edge": Kind(
        "lorentzian", 800, (9, 13), (0.01, 0.04), (0.05, 0.58), True, True
    ),
    "Raman on fluorescence": Kind("voigt", 1400, (10, 16), (0.005, 0.02), (0.05, 0.9), True),
    "infrared": Kind("gaussian", 1000, (10, 16), (0.01, 0.045), (0.08, 0.92), False),
    "powder": Kind("pseudo-voigt", 3000, (18, 28), (0.003, 0.005), (0.05, 0.95), True),
    "chromatogram": Kind("emg", 1500, (10, 16), (0.007, 0.014), (0.08, 0.9), False),
    "SERS behind an edge": Kind(
        "pseudo-voigt", 1024, (11, 15), (0.006, 0.025), (0.07, 0.9), True, True
    ),
    "film with fringes": Kind(
        "lorentzian", 1600, (10, 14), (0.004, 0.016), (0.05, 0.95), False, fringes=0.03
    ),
    "NMR": Kind("lorentzian", 2400, (14, 20), (0.002, 0.005), (0.3, 0.75), False),
    "emission": Kind("voigt", 500, (7, 10), (0.015, 0.04), (0.1, 0.9), True),
    "gamma rays": Kind("gaussian", 2048, (15, 22), (0.003, 0.008), (0.04, 0.96), True),
    "EELS behind an edge": Kind("gaussian", 900, (8, 12), (0.01, 0.03), (0.08, 0.9), True, True),
    "electropherogram": Kind(
        "emg", 2000, (12, 18), (0.004, 0.009), (0.1, 0.9), False, fringes=0.01
    ),
    "photoelectrons": Kind("pseudo-voigt", 600, (7, 11), (0.012, 0.03), (0.1, 0.9), True),
}


@dataclass
class Crowd:
    x: np.ndarray
    y: np.ndarray
    curve: np.ndarray
    centers: np.ndarray
    widths: np.ndarray
    clear: np.ndarray


def draw_crowd(seed: int, name: str) -> Crowd:
    """A band is clear if it is ten times the noise, and 0.8 of their mean width from any other."""
    rng, kind = np.random.default_rng(seed), CROWDS[name]
    x = np.linspace(0, 1, kind.rows)
    count = rng.integers(*kind.bands, endpoint=True)
    centers = rng.uniform(*kind.stretch, count)
    widths = np.exp(rng.uniform(*np.log(kind.widths), count))
    heights = np.exp(rng.uniform(np.log(0.05), 0, count))
    hump = line("gaussian", (x - rng.uniform(0.2, 0.6)) / rng.uniform(0.25, 0.7))
    background = 0.02 + rng.uniform(0.1, 0.4) * hump + rng.uniform(0, 0.5) * np.exp(-x / 0.2)
    passed = np.ones(x.size)
    if kind.fringes:
        background += kind.fringes * np.sin(rng.uniform(12, 25) * x + rng.uniform(0, 7))
    if kind.edge:
        centers[0], widths[0], heights[0] = rng.uniform([0.025, 0.012, 0.8], [0.04, 0.02, 1.5])
        background += rng.uniform(0, 0.3) * special.expit((rng.uniform(0.5, 0.6) - x) / 0.025)
        passed = special.expit((x - rng.uniform(0.012, 0.022)) / rng.uniform(0.003, 0.006))
    bands = line(kind.shape, (x[:, None] - centers) / widths) @ heights
    curve = 0.01 + passed * background + (passed if seed % 2 else 1) * bands
    sigma = np.exp(rng.uniform(np.log(0.002), np.log(0.01))) * np.sqrt(curve ** int(kind.counted))
    apart = 2 * np.abs(centers - centers[:, None]) / (widths + widths[:, None]) + np.eye(count)
    clear = (heights > 10 * np.interp(centers, x, sigma)) & (apart.min(axis=0) > 0.8)
    return Crowd(x, curve + sigma * rng.normal(size=x.size), curve, centers, widths, clear)


def faults_of(crowd: Crowd, result: talweg.PeaksResult) -> list[str]:
    found = np.array([peak.center.value for peak in result.peaks])
    distances = np.abs(found[:, None] - crowd.centers) / crowd.widths
    checks = {
        "not converged": not result.converged,
        "above the noise": result.objective > 1.1 * np.sum((crowd.y - crowd.curve) ** 2),
        "a clear band missed": (distances.min(axis=0, initial=np.inf)[crowd.clear] > 0.3).any(),
        "two or more invented": found.size > crowd.centers.size + 1,
    }
    return [fault for fault, holds in checks.items() if holds]


def crowded_rates(seed: int, trials: int) -> None:
    for name in CROWDS:
        faults, seconds = [], []
        for k in range(seed, seed + trials):
            crowd = draw_crowd(k, name)
            began = time.process_time()
            result = talweg.peaks(crowd.x, crowd.y, threads=1)
            seconds.append(time.process_time() - began)
            faults.append(faults_of(crowd, result))
        counts = Counter(fault for some in faults for fault in some)
        print(
            f"{name}, {trials} spectra: {faults.count([])} sound, "
            f"median {np.median(seconds):.2f} s, longest {max(seconds):.2f} s",
            *(f"; {fault} {count}" for fault, count in counts.items()),
            sep="",
        )


def false_rates(seed: int, trials: int) -> None:
    for noise in [*NOISES, "random walk", "drifting"]:
        false = 0
        for k in range(seed, seed + trials):
            spectrum = draw(k, 0, rows=[50, 200, 700, 3000][k % 4], noise=noise)
            false += len(talweg.peaks(spectrum.x, spectrum.y).peaks) > 0
        print(f"{noise} noise alone, {trials} spectra: a false peak in {false}")


def measured(rng: np.random.Generator, curve: np.ndarray, kind: str) -> np.ndarray:
    """The curve, with peaks about 1 high, and noise of this kind."""
    normal = rng.normal(size=curve.size + 50)
    if kind.endswith("counts"):
        gain = 10 ** (rng.uniform(3, 5) if kind == "high counts" else rng.uniform(1.5, 2))
        return rng.poisson(gain * curve) / gain
    if kind == "proportional":
        return curve * (1 + rng.uniform(0.005, 0.05) * normal[50:])
    if kind == "detector":
        gain = 10 ** rng.uniform(3, 4)
        return (rng.poisson(gain * curve) + rng.uniform(3, 20) * normal[50:]) / gain
    if kind == "correlated":
        normal = signal.lfilter([0.7], [1, -rng.uniform(0.3, 0.8)], normal)
    return curve + rng.uniform(0.003, 0.015) * normal[50:]


def coverage(seed: int, trials: int) -> None:
    """How often the truth lies within 1.96 standard errors, with nothing given but the data."""
    for kind in ["white", "high counts", "low counts", "proportional", "detector", "correlated"]:
        hits = []
        for k in range(seed, seed + trials):
            rng = np.random.default_rng(k)
            x, count = np.arange(float(rng.integers(300, 900))), int(rng.integers(1, 4))
            centers = (np.arange(count) + rng.uniform(0.3, 0.7, count)) * x.size / count
            heights, widths = rng.uniform([0.4, 8], [1, 25], (count, 2)).T
            areas = heights * widths * [np.sqrt(np.pi / np.log(16)), np.pi / 2][k % 2]
            curve = line(SHAPES[k % 2], (x[:, None] - centers) / widths) @ heights
            y = measured(rng, curve + 10 ** rng.uniform(-2, 0), kind)
            found = talweg.peaks(x, y, threads=1).peaks
            if len(found) == count:
                values, errors = np.transpose([[(m.value, m.stderr) for m in p[:4]] for p in found])
                hits += list((abs(values - [centers, heights, widths, areas]) < 1.96 * errors).T)
        shares = ", ".join(f"{share:.1%}" for share in np.mean(hits, axis=0))
        print(f"{kind} noise, {len(hits)} peaks: center, height, fwhm and area covered {shares}")


def speed(seed: int) -> None:
    for count, rows in [
        (10, 1000),
        (10, 10**4),
        (10, 10**5),
        (10, 10**6),
        (50, 5000),
        (200, 20000),
    ]:
        for shape in ["gaussian", "pseudo-voigt"]:
            spectrum = draw(seed, count, rows, shape=shape)
            began = time.process_time()
            result = talweg.peaks(spectrum.x, spectrum.y, threads=1)
            print(
                f"{count} {shape} peaks, {rows} rows: found {len(result.peaks)}, {result.status}, "
                f"{time.process_time() - began:.2f} s"
            )


def voigt_error() -> None:
    x = np.concatenate([np.linspace(-12, 12, 4001), np.geomspace(12, 1e8, 500)])
    worst = 0.0
    for gamma in [0, *np.geomspace(1e-12, 1e6, 55)]:
        found = talweg.fit(f"a*wofz_real(x, {float(gamma)})", x, x, fix={"a": 1}).predict(x)
        truth = special.wofz(x + 1j * gamma).real
        worst = max(worst, np.max(np.abs(found - truth)[truth > 1e-300] / truth[truth > 1e-300]))
    print(f"Voigt against scipy.special.wofz: largest relative difference {worst:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    if "count" in options.parts:
        count_rates(options.seed, options.trials, not options.no_peer)
    if "crowded" in options.parts:
        crowded_rates(options.seed, options.trials // 2)
    if "noise" in options.parts:
        false_rates(options.seed, 5 * options.trials)
    if "errors" in options.parts:
        coverage(options.seed, 10 * options.trials)
    if "speed" in options.parts:
        speed(options.seed)
    if "voigt" in options.parts:
        voigt_error()


if __name__ == "__main__":
    main()
