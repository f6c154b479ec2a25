"""Pictures and reports from the command line."""

import base64
import html
import json
import os
import re
import shlex
import shutil
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PEAKS = ROOT / "examples/two_peaks.csv"
MODEL = "gaussian(x, h1, c1, w1) + gaussian(x, h2, c2, w2)"
BANANA = ("(1 - x)^2 + 100*(y - x^2)^2", "x=-1.2", "y=1")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# If obeyed, each would leave a file named "ran" in the test's own folder, or break the picture.
AWKWARD = [
    "`touch ran`",
    '"; system "touch ran',
    "'\nsystem 'touch ran'\n#",
    "a_b^2 @c $d$ {/:Bold e} 5%s",
    "<script>alert(1)</script> ]]> &#x &amp;",
    "\\U+221E \\n \\140 back\\",
]

pytestmark = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")


def visible(text):
    return text.replace("\N{WORD JOINER}", "")


def texts_of(svg):
    tree = ElementTree.fromstring(svg)
    assert not tree.findall(".//{*}script")
    return [visible("".join(text.itertext())).strip() for text in tree.findall(".//{*}text")]


@pytest.fixture
def drawn(talweg, tmp_path):
    """Runs a command with --plot, and gives the texts in its picture."""

    def run(*arguments, status=0):
        done = talweg(*arguments, "--plot", "drawn.svg", cwd=tmp_path)
        assert (done.returncode, done.stderr) == (status, "")
        return texts_of((tmp_path / "drawn.svg").read_bytes())

    return run


@pytest.fixture
def decays(tmp_path):
    """Two groups with error bars, and one outlier."""
    t = np.tile(np.linspace(0.1, 4, 20), 2)
    y = np.repeat([5, 3], 20) * np.exp(-t) + 1 + np.random.default_rng(1).normal(0, 0.05, 40)
    y[7] += 2
    rows = [
        f"{a},{b},0.05,{'hot' if k < 20 else 'cold'}"
        for k, (a, b) in enumerate(zip(t, y, strict=True))
    ]
    (tmp_path / "decays.csv").write_text("\n".join(["t (s),signal (mV),sigma,state", *rows]))
    return tmp_path / "decays.csv", "a*exp(-k*t) + c"


def test_the_ending_chooses_the_format(talweg, tmp_path):
    for name, opening in (("a.png", b"\x89PNG"), ("it's `a`.PDF", b"%PDF"), ("a.svg", b"<?xml")):
        assert (
            talweg(
                "fit", PEAKS, MODEL, "--plot", tmp_path / name, "--size", "4x3", "--dpi", 100
            ).returncode
            == 0
        )
        assert (tmp_path / name).read_bytes().startswith(opening)
    assert struct.unpack(">II", (tmp_path / "a.png").read_bytes()[16:24]) == (400, 300)


@pytest.mark.parametrize(
    "options", [("--plot", "a.jpg"), ("--size", "big"), ("--size", "900x900"), ("--guess",)]
)
def test_a_bad_request_is_refused_before_the_fit(talweg, tmp_path, options):
    done = talweg("fit", PEAKS, MODEL, *options, cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])


def test_a_fit_shows_all_its_parts(drawn, decays):
    texts = drawn("fit", *decays, "k=2", "--by", "state", "--loss", "huber", "--guess", "--log-y")
    assert {"t (s)", "signal (mV)", "residual/\u03c3", "state = hot", "state = cold"} <= set(texts)
    assert {"data", "fit", "95% confidence band", "baseline", "outliers", "guess"} <= set(texts)
    assert "state = hot" not in drawn("fit", *decays, "--by", "state", "--group", "cold")


def test_each_term_and_each_peak_is_named(drawn):
    assert sum(text.startswith("term in") for text in drawn("fit", PEAKS, MODEL)) == 2
    assert sum(text.startswith("peak ") for text in drawn("peaks", PEAKS)) == 2


def test_a_guess_can_be_drawn_without_a_fit(drawn, decays):
    texts = drawn("fit", *decays, "a=1", "k=9", "c=0", "--guess-only")
    assert "guess" in texts
    assert "fit" not in texts


def test_the_correlation_map_shows_the_results_numbers(talweg, drawn):
    correlation = talweg.json("fit", PEAKS, MODEL)["correlation"]
    shown = [
        text.replace("\u2212", "-")
        for text in drawn("fit", PEAKS, MODEL, "--picture", "correlation")
    ]
    cells = [float(text) for text in shown if re.fullmatch(r"-?\d\.\d\d", text)]
    assert cells == pytest.approx(np.ravel(correlation), abs=0.0051)


def test_profiles_are_worked_out_if_need_be(drawn, decays):
    assert {"a", "k", "c", "95% threshold"} <= set(drawn("fit", *decays, "--picture", "profiles"))


def test_convergence_is_drawn_for_minimize_compare_and_root(drawn):
    assert {"gradient norm", "iteration"} <= set(drawn("minimize", *BANANA, "--method", "bfgs"))
    assert {"cg", "newton"} <= set(drawn("compare", *BANANA, "--method", "cg,newton"))
    assert "iteration" in drawn("root", "x^2 == 2", "x=1")
    assert "gd (diverged)" in drawn("minimize", *BANANA, "--method", "gd", "--step", 1, status=1)


@pytest.mark.parametrize("picture", ["contours", "surface", "gradient"])
def test_a_landscape_has_its_levels_and_paths(drawn, picture):
    texts = drawn(
        "landscape",
        *BANANA,
        "--method",
        "cg",
        "--levels",
        "3,33,333",
        "--picture",
        picture,
        "--resolution",
        41,
    )
    assert {"3", "33", "333", "minimum", "start"} <= set(texts)
    assert any(text.startswith("cg, ") for text in texts)


def test_a_landscape_gives_its_grid_and_its_minima(talweg, tmp_path):
    found = talweg.json(
        "landscape", "x^4 - 2*x^2 + x/4", "--view", "x=-2:2", "--out", tmp_path / "grid.csv"
    )
    roots = np.sort(np.roots([4, 0, -4, 0.25]).real)
    assert [m["parameters"]["x"] for m in found["landscapes"][0]["minima"]] == pytest.approx(
        roots[[0, 2]]
    )
    x, height = np.loadtxt(tmp_path / "grid.csv", delimiter=",", skiprows=1).T
    assert height == pytest.approx(x**4 - 2 * x**2 + x / 4)


def test_a_surface_is_shaded_in_the_terminal(talweg):
    assert "@@@" in talweg("landscape", "x*y", "--picture", "surface", "--plot", "-").stdout


def test_a_terminal_picture_leaves_json_alone(talweg):
    assert "* fit" in talweg("fit", PEAKS, "a + b*x", "--plot", "-").stdout
    done = talweg("fit", PEAKS, "a + b*x", "--plot", "-", "--json")
    assert json.loads(done.stdout)["status"] == "converged"
    assert "* fit" in done.stderr


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text_stays_text(talweg, drawn, tmp_path, text):
    name = text.replace("\n", " ")
    quoted = '"' + name.replace('"', '""') + '"'
    (tmp_path / "data.csv").write_text(f"x,{quoted}\n1,1.1\n2,1.9\n3,3.2\n4,3.9\n")
    fit = ("fit", "data.csv", "a + b*x", "--title", text)
    texts = drawn(*fit)
    assert name in texts
    assert set(text.split("\n")) <= set(texts)
    assert text.split("\n")[-1] in visible(talweg(*fit, "--plot", "-", cwd=tmp_path).stdout).split(
        "\n"
    )
    surface = (
        "landscape",
        "x*y",
        "--picture",
        "surface",
        "--resolution",
        5,
        "--x-label",
        text[:12],
    )
    assert name[:12].strip() in drawn(*surface)
    assert talweg(*fit, "--plot", "a.pdf", "--report", "a.html", cwd=tmp_path).returncode == 0
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page
    assert html.unescape(re.search("<h1>(.*)</h1>", page, re.DOTALL)[1]) == text
    assert not (tmp_path / "ran").exists()


def test_without_gnuplot_the_result_is_still_given(talweg, tmp_path):
    bare = {"cwd": tmp_path, "env": {**os.environ, "PATH": str(tmp_path)}}
    for option, name in (("--plot", "a.png"), ("--report", "a.html")):
        done = talweg("fit", PEAKS, MODEL, option, name, **bare)
        assert done.returncode == 2
        assert done.stdout == talweg("fit", PEAKS, MODEL).stdout
        assert "install gnuplot" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"]
    assert "Standard error" in (tmp_path / "a.html").read_text()


def test_a_report_is_whole_and_its_command_makes_it_again(talweg, tmp_path):
    talweg("fit", PEAKS, MODEL, "--intervals", "profile", "--report", "a.html", cwd=tmp_path)
    page = (tmp_path / "a.html").read_text()
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "://" not in page
    pictures = [texts_of(base64.b64decode(each)) for each in re.findall(r"base64,([^\"]+)", page)]
    assert ["residual" in pictures[0], "profile" in pictures[1], "correlation" in pictures[2]] == [
        True
    ] * 3
    (tmp_path / "a.html").unlink()
    command = html.unescape(re.search('<pre id="command">(.*?)</pre>', page)[1])
    talweg(*shlex.split(command)[1:], cwd=tmp_path)
    assert (tmp_path / "a.html").read_text() == page


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_chromium_shows_the_report_and_runs_none_of_it(talweg, tmp_path):
    title = "<script>document.title = 'ran'</script><img src=x>"
    talweg("fit", PEAKS, MODEL, "--title", title, "--report", tmp_path / "report.html")
    (tmp_path / "probe.html").write_text("""<iframe src="report.html" width="900" onload="
        const page = this.contentDocument;
        document.body.textContent = JSON.stringify({
          title: page.title, verdict: page.querySelector('.verdict').innerText,
          widths: [...page.images].map(image => image.naturalWidth), scripts: page.scripts.length,
          loads: this.contentWindow.performance.getEntriesByType('resource').length,
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth
        })"></iframe>""")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    done = subprocess.run(
        [CHROMIUM, *flags, (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout)[1]))
    assert seen["title"] == title
    assert seen["verdict"].startswith("Converged")
    assert [width > 300 for width in seen["widths"]] == [True, True]
    assert (seen["scripts"], seen["loads"], seen["overflow"]) == (0, 0, 0)


def test_a_batch_is_drawn_as_maps_or_along_its_axis(drawn, tmp_path):
    rates = np.linspace(1, 2, 12).reshape(3, 4, 1)
    cube = 2 * np.exp(-rates * np.linspace(0, 4, 20)) + np.random.default_rng(2).normal(
        0, 0.01, (3, 4, 20)
    )
    np.save(tmp_path / "cube.npy", cube)
    np.save(tmp_path / "rows.npy", cube[0])
    model = ("a*exp(-k*x)", "--x", "0:4")
    assert {"a", "k", "row", "column"} <= set(drawn("batch", "cube.npy", *model))
    assert {"error of k", "fit"} <= set(drawn("batch", "rows.npy", *model, "--picture", "errors"))


def test_a_large_map_has_its_first_row_at_the_top(talweg, tmp_path):
    image = pytest.importorskip("PIL.Image")
    heights = np.ones((60, 50, 1))
    heights[:15, :10] = 2
    np.save(tmp_path / "cube.npy", heights * np.arange(4))
    talweg("batch", "cube.npy", "a*x", "--plot", "a.png", "--dpi", 50, cwd=tmp_path)
    red, green, blue = np.array(image.open(tmp_path / "a.png").convert("RGB")).T
    yellow = np.argwhere((red > 240) & (green > 220) & (blue < 60))
    violet = np.argwhere((red < 80) & (green < 25) & (blue > 80))
    assert len(yellow) / len(violet) == pytest.approx(150 / 2850, rel=0.3)
    assert all(np.median(yellow, axis=0) < np.median(violet, axis=0) - 30)


def test_a_batch_of_labelled_curves_is_marked_with_their_labels(drawn, decays):
    assert {"state", "hot", "cold"} <= set(drawn("batch", *decays, "--by", "state"))


def test_a_report_has_a_row_for_each_group_and_constraint(talweg, tmp_path, decays):
    options = ("--by", "state", "--report", tmp_path / "a.html")
    groups = talweg.json("fit", *decays, *options)["groups"]
    rows = re.findall(r"<th>(hot|cold)</th><td>([\d.]+) ±", (tmp_path / "a.html").read_text())
    assert {name: float(value) for name, value in rows} == pytest.approx(
        {name: group["parameters"]["a"]["value"] for name, group in groups.items()}, abs=0.01
    )
    talweg("minimize", "x^2", "--subject-to", "x == 3", "--report", tmp_path / "a.html")
    assert "<th>x == 3</th><td>active</td><td>6</td>" in (tmp_path / "a.html").read_text()


def test_training_has_a_learning_curve_and_coefficients(drawn):
    train = ("train", PEAKS, "--y", "y")
    assert {"epoch", "training objective"} <= set(drawn(*train, "--method", "adam"))
    texts = drawn(*train, "--picture", "coefficients")
    assert {"x", "coefficient"} <= {text.partition(" ")[0] for text in texts}
