"""What the pictures of groups, several predictors and complex data hold."""

from pathlib import Path

import numpy as np
import pytest

import talweg

pyplot = pytest.importorskip("matplotlib.pyplot")
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LOGISTIC = "activity ~ bottom + (top - bottom)/(1 + (dose/ic50)^hill)"
SPOT = "counts ~ c + a*exp(-((column - u)^2 + (row - v)^2)/(2*s^2))"
CIRCUIT = "Z := Rs + 1/(1/Rp + 2j*pi*f*C); im ~ imag(Z); re ~ real(Z)"


@pytest.fixture(autouse=True)
def no_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def described(result, picture="", **look):
    return result._album(look).figure(picture, look)


def labelled(panel):
    return {series.label: series for series in panel.series if series.label}


def curves(panel):
    return [series for series in panel.series if series.mark == "line" and series.x.size > 100]


def test_an_overlay_has_every_group_and_its_zero_doses():
    data = talweg.read(EXAMPLES / "inhibitors.csv")
    result = talweg.fit(LOGISTIC, data, by="drug", bounds={"hill": (0, None)})
    figure = described(result, overlay=True, log_x=True)
    main, residuals = figure.panels
    zero = next(place for place, text in main.x.ticks if text == "0")
    assert main.x.limits[0] < zero < 1 and "hides" not in figure.note
    for name, curve in zip("AB", curves(main), strict=True):
        points = labelled(main)[f"drug = {name}"]
        assert np.array_equal(points.y, data["activity"][data["drug"] == name])
        assert np.sum(points.x == zero) == 3 and curve.color == points.color
        assert curve.y[0] == pytest.approx(result.groups[name].values["top"])
    assert residuals.x.limits == main.x.limits
    ax = result.plot(overlay=True, log_x=True, reverse_x=True)
    assert ax.xaxis_inverted() and zero in ax.get_xticks()


@pytest.mark.parametrize("options", [{"by": "I", "share": ["V", "K", "J"]}, {"x": "S"}])
def test_curves_follow_the_predictor_that_varies(options):
    inhibitor, substrate = (each.ravel() for each in np.mgrid[0:6:3j, 1:20:8j])
    rate = 10 * substrate / (3 * (1 + inhibitor / 2) + substrate) + 0.01 * np.cos(np.arange(24))
    data = {"I": inhibitor, "S": substrate, "v": rate}
    result = talweg.fit("v ~ V*S/(K*(1 + I/J) + S)", data=data, **options)
    main = described(result, overlay=True).panels[0]
    assert (main.x.label, list(labelled(main))) == ("S", ["I = 0", "I = 3", "I = 6"])
    for level, curve in zip([0, 3, 6], curves(main), strict=True):
        assert curve.y == pytest.approx(result.predict({"S": curve.x, "I": 0 * curve.x + level}))


def test_rows_on_a_grid_are_images_in_any_order():
    table = talweg.read(EXAMPLES / "spot.csv")
    order = np.random.default_rng(0).permutation(table.rows)[1:]
    data = {name: table[name][order] for name in table}
    result = talweg.fit(SPOT, data, start={"u": 13, "v": 9, "s": 3})
    measured, model, residuals = (panel.grid for panel in described(result).panels)
    cells = data["row"].astype(int), data["column"].astype(int)
    assert np.array_equal(measured.values[cells], data["counts"])
    assert model.values[cells] == pytest.approx(result.predict(data))
    assert residuals.values == pytest.approx(measured.values - model.values, nan_ok=True)
    assert np.isnan(measured.values).sum() == 1
    assert described(result, "responses").panels[0].x.label == "model's counts"
    with pytest.raises(talweg.InputError, match="two responses"):
        described(result, "plane")


def test_complex_data_are_paired_in_a_plane_of_equal_units():
    data = {
        name: np.array(values) for name, values in talweg.read(EXAMPLES / "impedance.csv").items()
    }
    data["im"][3] = np.nan
    (plane,) = described(talweg.fit(CIRCUIT, data)).panels
    points = labelled(plane)["data"]
    assert np.array_equal([points.x, points.y], np.delete([data["re"], data["im"]], 3, axis=1))
    assert np.ptp(plane.y.limits) / np.ptp(plane.x.limits) == pytest.approx(plane.aspect)
    z = np.delete(data["re"] + 1j * data["im"], 3)
    result = talweg.fit("Rs + 1/(1/Rp + 2j*pi*x*C)", np.delete(data["f"], 3), z)
    assert np.array_equal(labelled(described(result).panels[0])["data"].y, z.imag)


def test_a_guess_has_the_start_of_each_group():
    start = {"top": 100, "bottom": 0, "hill": 1, "ic50": 10, "ic50[B]": 100}
    result = talweg.fit(LOGISTIC, EXAMPLES / "inhibitors.csv", start=start, by="drug")
    for panel, middle in zip(described(result, guess=True).panels[::2], (10, 100), strict=True):
        guess = labelled(panel)["guess"]
        assert guess.y == pytest.approx(100 / (1 + guess.x / middle))


def test_a_page_names_the_kind_of_each_interval_and_has_the_tests(tmp_path):
    options = {"by": "drug", "share": ["hill"], "intervals": "profile", "test": "top == 100"}
    talweg.report(talweg.fit(LOGISTIC, EXAMPLES / "inhibitors.csv", **options), tmp_path / "a.html")
    tables = (tmp_path / "a.html").read_text().split("<pre")[0]
    for words in ("95% profile interval", "95% symmetric interval", "reject top == 100"):
        assert words in tables
    result = talweg.maximize("4*log(m) - m", [1], errordef=0.5, intervals="profile")
    rises = labelled(described(result, "profiles").panels[0])["profile"]
    assert rises.y == pytest.approx(rises.x - 4 - 4 * np.log(rises.x / 4))
