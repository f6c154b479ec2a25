"""Pictures through Matplotlib."""

import base64
import io
import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import talweg

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

X = np.linspace(0, 4, 40)
Y = 5 * np.exp(-X) + 1 + np.random.default_rng(0).normal(0, 0.05, X.size)
DECAY = "a*exp(-k*x) + c"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def banana(p):
    return (1 - p[0]) ** 2 + 100 * (p[1] - p[0] ** 2) ** 2


def legend_of(ax):
    return [text.get_text() for text in ax.figure.legends[0].get_texts()]


def test_a_fit_draws_its_data_its_curve_and_its_residuals():
    result = talweg.fit(lambda x, a, k, c: a * np.exp(-k * x) + c, X, Y, sigma=0.05)
    ax = result.plot()
    points, baseline, curve = ax.lines
    assert np.array_equal(points.get_xydata().T, [X, Y])
    assert curve.get_ydata() == pytest.approx(result.predict(curve.get_xdata()))
    assert baseline.get_ydata() == pytest.approx(result.values["c"])
    assert ax.figure.axes[1].lines[0].get_ydata() == pytest.approx((Y - result.predict(X)) / 0.05)


def test_the_band_of_a_line_is_the_textbooks():
    line = stats.linregress(X, Y)
    x, y = talweg.fit("a + b*x", X, Y).plot().collections[0].get_paths()[0].vertices.T
    half = stats.t.ppf(0.975, 38) * line.stderr * np.sqrt(X.var() + (x - X.mean()) ** 2)
    assert abs(y - line.intercept - line.slope * x) == pytest.approx(half)


def test_it_draws_on_the_axes_that_it_is_given():
    result = talweg.fit(DECAY, X, Y)
    figure, (alone, top, bottom) = plt.subplots(3)
    assert result.plot(ax=alone, log_y=True) is alone
    result.plot(ax=[top, bottom])
    assert (alone.get_yscale(), bottom.get_ylabel(), len(figure.axes)) == ("log", "residual", 3)
    with pytest.raises(talweg.InputError, match="1 or 2 axes"):
        result.plot(ax=figure.axes)


def test_groups_have_a_panel_each_and_can_be_drawn_alone():
    result = talweg.fit(DECAY, X, Y, by=["odd", "even"] * 20)
    assert len(result.plot().figure.axes) == 4
    assert np.array_equal(result.groups["even"].plot().lines[0].get_xdata(), X[1::2])


def test_a_guess_is_the_model_at_its_start():
    curve = talweg.plot_guess(DECAY, X, Y, {"a": 2, "k": 3, "c": 0}).lines[-1]
    assert curve.get_ydata() == pytest.approx(2 * np.exp(-3 * curve.get_xdata()))


def test_a_quick_wave_is_not_drawn_as_a_slow_one():
    x = np.linspace(0, 1, 30) ** 2
    curve = talweg.fit("a*sin(2*pi*601*x)", x, np.sin(2 * np.pi * 601 * x)).plot().lines[0]
    assert min(np.ptp(part) for part in np.array_split(curve.get_ydata(), 100)) > 1.9


def test_an_open_profile_is_shown_where_it_changes():
    result = talweg.fit("a*exp(-k*x)", [0, 1, 2, 3, 4], [5, 0.3, -0.2, 0.1, 0.2])
    ax = result.plot("profiles").figure.axes[1]
    assert ax.lines[-1].get_xdata().max() > 100
    assert ax.get_xlim()[0] < result.values["k"] < ax.get_xlim()[1] < 12


def test_a_landscape_keeps_each_variables_scale_and_is_not_flattened_by_a_pole():
    land = talweg.landscape("(x/1e-9 - 1)^2 + (y/1e12 - 1)^2", [5e-9, 3e12], resolution=11)
    assert 4e-9 < np.ptp(land.sheets[0].axes[0]) < 2e-8
    ax = talweg.landscape("1/(x*y)", view={"x": (-2, 4), "y": (-2, 4)}, resolution=61).plot()
    assert ax.images[0].get_array().std() > 1


def test_a_million_points_keep_their_extremes():
    x = np.linspace(0, 1, 1_000_000)
    y = x + np.random.default_rng(1).normal(0, 0.1, x.size)
    y[[123_456, 654_321]] = 7, -5
    drawn = np.concatenate([line.get_ydata() for line in talweg.fit("a + b*x", x, y).plot().lines])
    assert (np.nanmax(drawn), np.nanmin(drawn)) == (7, -5)
    assert drawn.size < 20_000


@pytest.mark.parametrize("first", ["1899-12-31T23:59:50", "2024-02-28T22:10:00"])
@pytest.mark.parametrize("seconds", [20, 10**5, 10**6, 10**8, 10**10])
def test_dates_are_marked_at_the_moments_that_they_name(tmp_path, first, seconds):
    moments = np.datetime64(first) + np.linspace(0, seconds, 5).astype("timedelta64[s]")
    rows = [f"{moment},{k * k}" for k, moment in enumerate(moments)]
    (tmp_path / "log.csv").write_text("\n".join(["when,y", *rows]))
    ax = talweg.fit("a + b*x", tmp_path / "log.csv").plot().figure.axes[1]
    assert 2 <= len(ax.get_xticks()) <= 11
    for at, label in zip(ax.get_xticks(), ax.get_xticklabels(), strict=True):
        _, named, rest = str(np.datetime64(int(at), "s")).partition(label.get_text())
        assert named
        assert re.search(f"{label.get_text()}(-01)*(T00)?(:00)*$", named + rest)


def noisy_corner():
    """Rates from 1 to 2 along each row of a map, whose first row is only noise."""
    rates = np.tile(np.linspace(1, 2, 12), (8, 1))
    cube = 3 * np.exp(-rates[..., None] * X) * (np.arange(8) > 0)[:, None, None]
    return cube + np.random.default_rng(3).normal(0, 0.02, cube.shape)


def test_fits_to_noise_do_not_set_a_maps_colours():
    result = talweg.fit_batch("a*exp(-k*x)", X, noisy_corner())
    heights, rates = (ax.images[0].norm for ax in result.plot().figure.axes)
    assert np.nanmax(abs(result.values["k"][0])) > 5
    assert (rates.vmin, rates.vmax) == pytest.approx((1, 2), abs=0.2)
    assert heights.vmin < 0.1
    shown = result.plot("objective").images[0].get_array()
    assert np.array_equal(shown[1:], result.objective[1:])
    with pytest.raises(talweg.InputError, match="logarithmic"):
        result.plot(log_y=True)


def test_a_labelled_map_is_drawn_over_its_coordinates():
    xarray = pytest.importorskip("xarray")
    coords = {"depth": 10 + np.arange(7) / 2, "along": np.arange(12) * 3, "t": X}
    cube = xarray.DataArray(noisy_corner()[1:], coords=coords, dims=list(coords))
    result = talweg.fit_batch("a*exp(-k*x)", "t", cube)
    ax = result.plot().figure.axes[1]
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_ylim()) == ("along", "depth", (9.75, 13.25))
    assert np.array_equal(ax.images[0].get_array(), result.values["k"])


def test_convergence_needs_no_trace_to_have_been_kept():
    traced = talweg.minimize(banana, [-1.2, 1], method="bfgs", trace=True)
    error = (
        talweg.minimize(banana, [-1.2, 1], method="bfgs").plot().figure.axes[2].lines[0].get_ydata()
    )
    assert error == pytest.approx(np.linalg.norm(traced.trace.x - 1, axis=1), abs=1e-7)
    residuals = talweg.root("x^2 == 2", {"x": 1}).plot().lines[0].get_ydata()
    assert residuals[:3] == pytest.approx([1, 1 / 4, 1 / 144])
    assert legend_of(talweg.compare(banana, [-1.2, 1], methods=["cg", "newton"]).plot()) == [
        "cg",
        "newton",
    ]


@pytest.mark.parametrize("picture", ["contours", "surface", "gradient"])
def test_the_landscape_of_a_function(picture):
    land = talweg.landscape(banana, [-1.2, 1], methods=["bfgs"], resolution=21)
    sheet = land.sheets[0]
    assert sheet.values == pytest.approx(banana(np.meshgrid(*sheet.axes, indexing="ij")))
    assert land.minima[0].x == pytest.approx([1, 1])
    ax = land.plot(picture, levels=[1, 10, 100])
    ax.figure.savefig(io.BytesIO())
    assert (ax.name == "3d") == (picture == "surface")


def test_the_landscapes_of_a_fit_lie_side_by_side():
    land = talweg.landscape(talweg.fit(DECAY, X, Y), losses=["squares", "welsch"], resolution=15)
    ax = land.plot()
    assert [each.get_title().split()[0] for each in ax.figure.axes] == ["sum", "welsch"]
    assert "95% joint region" in legend_of(ax)


@pytest.mark.parametrize(
    "text", ["$a_b$ $\\nonsense{$", "_under `q` @a \"'", "<script>x</script>&", "two\nlines"]
)
def test_awkward_text_stays_text(text):
    result = talweg.fit("a + b*x", {"x": X, text: Y, "g": [text, "other"] * 20}, by="g")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        result.plot(title=text).figure.savefig(svg := io.BytesIO(), format="svg")
    shown = [each.text for each in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]
    assert shown.count(text.split("\n")[-1]) >= 3


def test_a_report_holds_its_pictures(tmp_path):
    talweg.report(talweg.fit(DECAY, X, Y), tmp_path / "a.html", title="<b>")
    page = (tmp_path / "a.html").read_text()
    pictures = [
        ElementTree.fromstring(base64.b64decode(each))
        for each in re.findall('base64,([^"]+)', page)
    ]
    assert (len(pictures), "<b>" in page, "Converged" in page) == (2, False, True)


def test_what_cannot_be_drawn_says_why():
    result = talweg.fit(DECAY, X, Y)
    with pytest.raises(talweg.InputError, match="did you mean 'correlation'"):
        result.plot("correlations")
    with pytest.raises(TypeError, match="colour"):
        result.plot(colour="red")
    with pytest.raises(talweg.InputError, match="no longer has its data"):
        pickle.loads(pickle.dumps(result)).plot()


def test_without_matplotlib_the_message_says_what_to_install():
    code = "import sys, talweg; sys.modules['matplotlib'] = None\n"
    code += "print(result := talweg.minimize('x^2')); result.plot()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Converged" in done.stdout
    assert "pip install matplotlib" in done.stderr
