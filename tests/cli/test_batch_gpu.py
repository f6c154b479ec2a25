"""Batches on the device 'cuda', against the CPU's answers.

They run on a real GPU if TALWEG_TEST_GPU is set. Otherwise tests/cuda/host stands in for the driver
and NVRTC, and the same generated source runs on the host.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
REAL = bool(os.environ.get("TALWEG_TEST_GPU"))
SPOT = "a*exp(-((x - x0)^2 + (y - y0)^2)/(2*s^2)) + c"
DECAY = ["a*exp(-k*x)", "a=9", "k=0.3"]
PACKAGE = ROOT / "build/release/python/talweg"
stand_in_only = pytest.mark.skipif(REAL, reason="it sets up the stand-in")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    variables = {**os.environ, "XDG_CACHE_HOME": str(folder), "TMPDIR": str(folder)}
    if REAL:
        return variables
    host = ROOT / "tests/cuda/host"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}"]
    subprocess.run(
        ["c++", *flags, host / "libraries.cpp", "-o", folder / "libcuda.so.1"], check=True
    )
    (folder / "libnvrtc.so.12").symlink_to("libcuda.so.1")
    paths = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {**variables, "LD_LIBRARY_PATH": ":".join(paths)}


@pytest.fixture
def compare(talweg, environment, tmp_path):
    def run(data, *arguments, gpu_options=(), **variables):
        np.save(tmp_path / "data.npy", data)
        command = ["batch", tmp_path / "data.npy", *arguments]
        cpu = talweg.json(*command)
        gpu = talweg.json(*command, "--device", "cuda", *gpu_options, env=environment | variables)
        assert gpu["statuses"] == cpu["statuses"]
        assert gpu["warnings"] == cpu["warnings"]
        assert gpu["points"] == cpu["points"]
        assert gpu["fitted_singly"] <= cpu["fitted_singly"] + len(data) // 50
        for name, expected in cpu["parameters"].items():
            value, error = (np.array(expected[key], float) for key in ("value", "stderr"))
            found = {key: np.array(each, float) for key, each in gpu["parameters"][name].items()}
            np.testing.assert_allclose(found["stderr"], error, rtol=0.01)
            assert not np.any(abs(found["value"] - value) > 0.01 * error)
        return gpu

    return run


def spots(count):
    random = np.random.default_rng(1)
    y, x = np.mgrid[:7, :7]
    x0, y0 = random.uniform(2.5, 3.5, (2, count, 1, 1))
    return random.poisson(500 * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / 2.88) + 10)


def test_a_thread_to_each_fit_agrees_with_the_cpu(compare, environment):
    data = spots(203).astype(float)
    data[5], data[6, 2, 2] = np.nan, np.nan
    starts = ["a=400", "x0=3", "y0=3", "s=1.1", "c=5"]
    assert compare(data, SPOT, *starts)["fitted_singly"] == 0
    compare(data[:3], SPOT, *starts)
    compare(data, SPOT)
    assert len(list(Path(environment["XDG_CACHE_HOME"]).glob("talweg/*.kernel"))) == 1


def test_single_precision_agrees_under_the_poisson_loss_and_a_bound(compare):
    arguments = [
        "a=400",
        "x0=3",
        "y0=3",
        "s=1.1",
        "c=11",
        "--loss",
        "poisson",
        "--bound",
        "c=10.1:",
    ]
    gpu = compare(spots(200), SPOT, *arguments, gpu_options=["--float32"])
    assert min(gpu["parameters"]["c"]["value"]) == 10.1


@pytest.mark.parametrize("points", [300, 2100])
def test_a_team_to_each_fit_agrees_with_the_cpu(compare, points):
    random = np.random.default_rng(points)
    x = np.linspace(0, 10, points)
    data = 50 * x**2 / (random.uniform(4, 16, (9, 1)) + x**2) + random.normal(size=(9, points))
    data[2, 7:90] = np.nan
    arguments = ["top*x^n/(h^n + x^n)", "n=1.5", "h=2", "--x", "0:10", "--sigma", "1"]
    assert compare(data, *arguments, "--derive", "slope=top*n/h")["fitted_singly"] == 0


@pytest.mark.parametrize("points", [100, 700])
def test_the_same_fits_have_a_misfit(compare, points):
    random = np.random.default_rng(points)
    sizes = np.linspace(0, 25 / np.sqrt(points), 45)[:, None]
    ripples = np.sin(np.resize([0.015, 0.1, 0.5], sizes.shape) * np.arange(points))
    (warning,) = compare(random.normal(sizes * ripples), "a + b*x")["warnings"]
    assert warning["code"] == "poor_fit"


def decays(count):
    random = np.random.default_rng(2)
    heights = random.uniform(8, 12, (count, 1))
    return random.normal(heights * np.exp(-0.3 * np.arange(6)), 0.05)


def test_what_each_block_leaves_is_fitted_as_on_the_cpu(compare):
    data = decays(33_000)
    data[::1000], data[500::1000, 1:] = 0, np.nan
    assert compare(data, *DECAY, "--threads", "1", "--no-search")["fitted_singly"] >= 33


@pytest.mark.parametrize(("points", "scale"), [(60, []), (150, ["--loss-scale", "0.3"])])
def test_robust_scales_and_errors_are_found_on_the_card(compare, talweg, tmp_path, points, scale):
    random = np.random.default_rng(points)
    x = np.linspace(0, 8, points)
    data = random.normal(random.uniform(8, 12, (12, 1)) * np.exp(-0.3 * x), 0.1)
    data[:, 7::23] += 3
    data[1, 20:25] = np.nan
    arguments = [*DECAY, "--loss", "cauchy", *scale]
    gpu = compare(data, *arguments, "--x", "0:8")
    assert gpu["fitted_singly"] == 0
    np.savetxt(tmp_path / "one.csv", np.c_[x, data[1]], delimiter=",", header="x,y", comments="")
    for name, single in talweg.json("fit", tmp_path / "one.csv", *arguments)["parameters"].items():
        found = {key: gpu["parameters"][name][key][1] for key in ("value", "stderr")}
        assert found["value"] == pytest.approx(single["value"], abs=0.1 * single["stderr"])
        assert found["stderr"] == pytest.approx(single["stderr"], rel=0.05)


def test_starts_are_chosen_and_mirrored_widths_are_turned_on_the_card(compare):
    random = np.random.default_rng(3)
    centres, widths = random.choice([3, 7], (300, 1)), random.uniform(0.3, 0.5, (300, 1))
    data = random.normal(30 / (1 + ((np.linspace(0, 10, 60) - centres) / widths) ** 2), 0.3)
    model = ["a/(1 + ((x - m)/w)^2)", "--x", "0:10"]
    found = compare(data, *model)
    assert found["fitted_singly"] <= 10
    assert found["parameters"]["m"]["value"] == pytest.approx(centres[:, 0], abs=0.03)
    found = compare(data[centres[:, 0] == 3], *model, "a=30", "m=3", "w=1.5")
    assert found["fitted_singly"] == 0
    assert min(found["parameters"]["w"]["value"]) > 0.25


def test_what_single_precision_doubts_is_fitted_again_on_the_card(compare):
    data = np.random.default_rng(4).normal(np.arange(20), 0.1, (40, 20))
    found = compare(data, "a + b*x", "--x", "2000:2019", gpu_options=["--float32"])
    assert found["fitted_singly"] == 0


@stand_in_only
@pytest.mark.parametrize("memory", [1400, 20_000])
def test_a_full_card_gives_the_same_fits_in_smaller_blocks(compare, memory):
    data = decays(501)
    whole, cut = compare(data, *DECAY), compare(data, *DECAY, STAND_IN_MEMORY=str(memory))
    assert cut["parameters"] == whole["parameters"]


@stand_in_only
def test_a_card_with_no_room_for_one_fit_is_a_clear_error(talweg, environment, tmp_path):
    np.save(tmp_path / "data.npy", decays(9))
    full = environment | {"STAND_IN_MEMORY": "100"}
    done = talweg("batch", tmp_path / "data.npy", *DECAY, "--device", "cuda", env=full)
    assert done.returncode == 2
    assert "memory is full" in done.stderr


def run_python(code, environment, site=PACKAGE.parent):
    """The code can call `fit`, which returns the rates of some decays."""
    head = """
import numpy as np, talweg
def fit(count=5, **options):
    x = np.arange(6.0)
    y = np.linspace(8, 12, count)[:, None] * np.exp(-0.25 * x) + 1e-3 * (-1) ** x
    start = {"a": 9, "k": 0.3}
    return talweg.fit_batch("a*exp(-k*x)", x, y, start, device="cuda", **options).values["k"]
"""
    variables = environment | {"PYTHONPATH": str(site)}
    command = [sys.executable, "-c", head + code]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@stand_in_only
def test_threads_take_turns_on_a_full_card(environment):
    code = """
from concurrent.futures import ThreadPoolExecutor
for rates in ThreadPoolExecutor(6).map(fit, range(100, 700, 50)):
    np.testing.assert_allclose(rates, 0.25, rtol=1e-3)
"""
    run_python(code, environment | {"STAND_IN_MEMORY": "40000"})


ON_CARD = f"""
import sys
sys.path.append({str(ROOT / "tests/cuda/host")!r})
import card_arrays as card, dask.array as da
x, rates = np.linspace(0, 6, 120), np.linspace(0.2, 0.4, 60).reshape(6, 10)
y = np.random.default_rng(0).normal(9 * np.exp(-rates[..., None] * x), 0.01)
sigma, start = np.full(y.shape, 0.01), dict(a=9, k=0.3)

def check(curves, model="a*exp(-k*x)", own={{}}, **options):
    '''Beside the same fits of arrays on the host, which lack the options that are its own.'''
    options = dict(start=start, sigma=sigma, device="cuda") | options
    plain = talweg.fit_batch(model, x, y, **options)
    found = talweg.fit_batch(model, x, curves, **options | own)
    if hasattr(found, "compute"):
        assert isinstance(found.values["k"].blocks[0, 0].compute(), card.Array)
        np.testing.assert_array_equal(found.status.compute(), plain.status)
        found = found.compute()
    for name in plain.values:
        np.testing.assert_array_equal(found.values[name].get(), plain.values[name])
        np.testing.assert_array_equal(found.stderr[name].get(), plain.stderr[name])
    for name in ("converged", "objective", "points", "iterations"):
        np.testing.assert_array_equal(getattr(found, name).get(), getattr(plain, name))
    np.testing.assert_array_equal(found.status, plain.status)
    assert found.text == plain.text
    return found
"""


@stand_in_only
def test_arrays_on_the_card_give_the_same_maps_in_arrays_of_their_kind(environment):
    code = """
y[2, 3], y[4, 4] = 0, np.nan
curves, errors = card.asarray(y), dict(sigma=card.asarray(sigma))
assert np.nanmedian(abs(check(curves, own=errors).values["k"].get() - rates)) < 1e-3
check(curves, own=errors, mask=np.arange(60).reshape(6, 10) % 7 == 0)
check(curves, start=None)
check(curves, own=errors, mask=x > 5, range=(1, 6))
check(card.asarray(np.moveaxis(y, -1, 0)), own=dict(axis=0), sigma=0.01)
check(curves, "c + a*exp(-k*x)", fix=dict(c=0))
starts = np.stack([9 + rates, rates], axis=-1)
check(curves, own=dict(start=card.asarray(starts)), start=starts)
for heights in (9 + rates, np.full(rates.shape, 9, np.uint16)):
    own = dict(start=dict(a=card.asarray(heights), k=0.3))
    check(curves, own=own, start=dict(a=heights, k=0.3))
    check(curves, own=own, start=dict(a=heights, k=0.3), derive=dict(tau="1/k"))
y[4, 4] = y[0, 0]
check(da.from_array(card.asarray(y), (3, 10, -1), asarray=False, name=False))
"""
    run_python(ON_CARD + code, environment)


@stand_in_only
def test_fits_that_are_made_again_replace_those_on_the_card(environment):
    code = """
centres = np.where(rates > 0.35, 5, 1.5)
y = np.random.default_rng(1).normal(9 * np.exp(-((x - centres[..., None]) / 0.2) ** 2), 0.01)
found = check(card.asarray(y), "a*exp(-((x - m)/k)^2)", start=dict(a=9, m=1.5, k=0.2))
np.testing.assert_allclose(found.values["m"].get(), centres, atol=0.01)
assert found.warns("restarted").get().any()
order = np.random.default_rng(2).permutation(len(x))
x, y = x[order], y[..., order]
check(card.asarray(y), "a*exp(-((x - m)/k)^2)", start=dict(a=9, m=1.5, k=0.2))
"""
    run_python(ON_CARD + code, environment)


@stand_in_only
def test_reports_keep_their_digits_if_the_library_has_only_single_precision(environment):
    code = """
card.Array.widest = np.float32
curves = card.asarray(y), y
found, plain = (talweg.fit_batch("a*exp(-k*x)", x, each, start, device="cuda") for each in curves)
assert found.values["k"].dtype == np.float32
assert found.json == plain.json
"""
    run_python(ON_CARD + code, environment)


@stand_in_only
def test_maps_pass_through_the_host_if_the_card_has_no_room_for_them(environment):
    code = """
x, rates = x[::20], np.linspace(0.2, 0.4, 4000)
y = card.asarray(9 * np.exp(-rates[:, None] * x))
found = talweg.fit_batch("a*exp(-k*x)", x, y, start, device="cuda")
np.testing.assert_allclose(found.values["k"].get(), rates, rtol=1e-4)
"""
    run_python(ON_CARD + code, environment | {"STAND_IN_MEMORY": "40000"})


@stand_in_only
def test_only_the_verdicts_cross_the_bus_and_the_maps_are_freed(environment):
    code = """
x, count = x[::20], 4000
y = card.asarray(np.random.default_rng(0).normal(9 * np.exp(-0.3 * x), 0.01, (count, len(x))))
starts = card.asarray(np.tile([8, 0.25], (count, 1)))
before = card.bytes_copied()
found = talweg.fit_batch("a*exp(-k*x)", x, y, starts, device="cuda", search=False)
rate, error = found.values["k"], found.stderr["k"]
assert card.bytes_copied() - before < 26 * count
held = card.driver.stand_in_bytes_held()
del found
assert abs(rate.get().mean() - 0.3) < error.get().mean() / 10
del rate, error
assert held - card.driver.stand_in_bytes_held() >= 4 * 8 * count
"""
    run_python(ON_CARD + code, environment)


def test_a_child_of_fork_gets_a_clear_error_and_its_parent_goes_on(environment):
    code = """
import os
before = fit()
if os.fork() == 0:
    try:
        fit()
    except talweg.InputError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
assert np.array_equal(fit(), before)
"""
    assert "forked after CUDA had started" in run_python(code, environment)


@stand_in_only
def test_nvrtc_is_found_where_pip_puts_it(talweg, environment, tmp_path):
    """Only the wheel's compiler makes what the stand-in can load, and no kernel is cached."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libnvrtc.so.12")
        pytest.skip("the NVRTC on the library path comes first")
    site = tmp_path / "lib/python3.99/site-packages"
    wheel = site / "nvidia/cuda_nvrtc/lib"
    wheel.mkdir(parents=True)
    driver = Path(environment["LD_LIBRARY_PATH"].split(":")[0]) / "libcuda.so.1"
    (wheel / "libnvrtc.so.12").symlink_to(driver)
    (tmp_path / driver.name).symlink_to(driver)
    (site / "talweg").symlink_to(PACKAGE)
    variables = {**environment, "LD_LIBRARY_PATH": f"{tmp_path}:{os.getenv('LD_LIBRARY_PATH', '')}"}
    variables |= {"XDG_CACHE_HOME": "", "HOME": ""}
    run_python("np.testing.assert_allclose(fit(), 0.25, rtol=1e-3)", variables, site)

    (tmp_path / "bin").mkdir()
    talweg.path = shutil.copy(talweg.path, tmp_path / "bin")
    np.save(tmp_path / "data.npy", decays(9))
    found = talweg.json("batch", tmp_path / "data.npy", *DECAY, "--device", "cuda", env=variables)
    assert found["fitted_singly"] == 0


def test_a_missing_gpu_is_a_clear_error(talweg, environment, tmp_path):
    np.save(tmp_path / "data.npy", spots(2))
    hidden = {**environment, "CUDA_VISIBLE_DEVICES": "", "STAND_IN_HAS_NO_GPU": "1"}
    for variables in (hidden, {**os.environ, "CUDA_VISIBLE_DEVICES": ""}):
        done = talweg("batch", tmp_path / "data.npy", SPOT, "--device", "cuda", env=variables)
        assert done.returncode == 2
        assert "GPU" in done.stderr


def test_a_model_that_the_gpu_cannot_take_is_refused(talweg, environment, tmp_path):
    np.save(tmp_path / "data.npy", np.ones((2, 9)))
    done = talweg(
        "batch", tmp_path / "data.npy", "cumsum(a*x)", "--device", "cuda", env=environment
    )
    assert done.returncode == 2
    assert "across rows" in done.stderr
