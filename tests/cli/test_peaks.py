"""talweg peaks, as a user runs it."""

import csv
import shlex

import numpy as np
import pytest


@pytest.fixture
def spectrum(tmp_path):
    x = np.linspace(1800, 1000, 400)
    y = 2 + 5 / (1 + ((x - 1300) / 10) ** 2) + 3 / (1 + ((x - 1600) / 15) ** 2)
    y += np.random.default_rng(0).normal(0, 0.03, x.size)
    path = tmp_path / "it's a spectrum.csv"
    rows = np.column_stack([np.arange(x.size), x, y])
    np.savetxt(path, rows, delimiter=",", header="x,shift,counts", comments="")
    return [path, "--x", "shift", "--y", "counts"]


def test_peaks_are_listed_from_the_left_with_errors(talweg, spectrum):
    result = talweg.json("peaks", *spectrum)
    assert (result["shape"], result["baseline"]) == ("lorentzian", "constant")
    truths = [(1300, 5, 20, 50 * np.pi), (1600, 3, 30, 45 * np.pi)]
    for peak, truth in zip(result["peaks"], truths, strict=True):
        for name, value in zip(["center", "height", "fwhm", "area"], truth, strict=True):
            assert abs(peak[name]["value"] - value) < 4 * peak[name]["stderr"] < 0.05 * value


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--shape voigt --baseline shirley --range 1100:1700",
        "--shape pseudo-voigt --share fwhm,eta --baseline spline:4 --count 2",
        "--shape fano --baseline tougaard --at 1300,1600 --count 2",
        "--shape pearson7 --baseline anchored-shirley",
        "--doublet 300 --partner-widths --baseline spline",
        "--doublet 300:0.6 --count 2 --shape emg",
        "--doublet=-300 --count 2 --fix center1=1301",
        "--fix center1=1301 --tie fwhm2=1.5*fwhm1 --bound height1=:4",
    ],
)
def test_the_printed_command_repeats_the_fit(talweg, spectrum, options):
    words = shlex.split(talweg("peaks", *spectrum, *options.split()).stdout.splitlines()[-1])
    found = talweg.json("peaks", *spectrum, *options.split())
    assert found["status"] == "converged"
    assert talweg.json(*words[1:])["objective"] == pytest.approx(found["objective"], rel=1e-8)


def test_several_files_are_fitted_each_alone(talweg, spectrum, tmp_path):
    other, out = tmp_path / "other.csv", tmp_path / "peaks.csv"
    other.write_text("\n".join(spectrum[0].read_text().splitlines()[:200]))
    results = talweg.json("peaks", other, *spectrum, "--derive", "twice=2*area1", "--out", out)
    assert [len(result["peaks"]) for result in results] == [1, 2]
    assert results[1]["peaks"] == talweg.json("peaks", *spectrum)["peaks"]
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [(row["file"], row["peak"]) for row in rows] == [
        (str(other), "1"),
        (str(spectrum[0]), "1"),
        (str(spectrum[0]), "2"),
    ]
    assert float(rows[1]["twice"]) == pytest.approx(2 * float(rows[1]["area"]))
    assert talweg("peaks", other, *spectrum).stdout.count("Peaks: ") == 2
    assert "one spectrum" in talweg("peaks", other, *spectrum, "--curve", out).stderr


@pytest.mark.parametrize("count", [0, 2])
def test_the_curves_add_up_to_the_fit(talweg, spectrum, tmp_path, count):
    path = tmp_path / "curves.csv"
    talweg("peaks", *spectrum, "--count", count, "--baseline", "constant", "--curve", path)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert len(rows) == 400
    assert float(next(iter(rows[0].values()))) == 1800
    for row in rows:
        parts = [row["baseline"], *(row[f"peak{k + 1}"] for k in range(count))]
        assert sum(map(float, parts)) == pytest.approx(float(row["fit"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shape gausian", "did you mean 'gaussian'"),
        ("--baseline poly", "poly:N"),
        ("--doublet wide", "3.67:0.75"),
        ("--count 200", "too few rows"),
        ("--range 1000:1004", "too few rows"),
        ("--fix center9=1", "'center9' is not in the model"),
    ],
)
def test_bad_input_is_named(talweg, spectrum, options, message):
    done = talweg("peaks", *spectrum, *options.split())
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "counts", "r_squared", "bands", "near"),
    [
        ("ethanol_IR.csv", (7, 25), 0.99, [885, 1060, 1240, 1392, 2900, 2980, 3665], 12),
        ("renishaw_paracetamol.txt", (30, 60), 0.998, [391, 652, 860, 1615, 1624, 2940], 3),
        ("LBCO_hrpt_neutron.xye", (16, 18), 0.97, [32.14, 39.47, 75.36, 129.1, 157.17], 0.1),
    ],
)
def test_real_spectra_need_no_options(talweg, reference_data, name, counts, r_squared, bands, near):
    result = talweg.json("peaks", reference_data / "spectra" / name)
    centers = np.array([peak["center"]["value"] for peak in result["peaks"]])
    assert result["status"] == "converged"
    assert counts[0] <= centers.size <= counts[1]
    assert result["r_squared"] > r_squared
    assert all(np.min(np.abs(centers - band)) < near for band in bands)


def test_an_area_does_not_hang_on_the_range(talweg, reference_data):
    path, areas = reference_data / "spectra" / "renishaw_paracetamol.txt", []
    for span in ["1500:1700", "1480:1750", "1400:1800", "1100:1800"]:
        peaks = talweg.json("peaks", path, "--range", span)["peaks"]
        band = [peak for peak in peaks if abs(peak["center"]["value"] - 1654) < 4]
        areas.append(max(band, key=lambda peak: peak["height"]["value"])["area"]["value"])
    assert max(areas) < 1.6 * min(areas)
