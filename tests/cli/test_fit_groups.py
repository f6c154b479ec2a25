"""Groups, shared parameters, measured curves, and predictions from a saved fit."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize

DECAY = "a*exp(-k*x) + c"
HEIGHTS = {"low": 1.0, "middle": -3.0, "high": 8.0}


def decays(rows=25):
    random = np.random.default_rng(0)
    x = np.linspace(0, 4, rows)
    parts = [
        pd.DataFrame({"x": x, "y": a * np.exp(-1.3 * x) + 0.5 + 0.05 * random.normal(size=rows)})
        for a in HEIGHTS.values()
    ]
    table = pd.concat(part.assign(run=name) for name, part in zip(HEIGHTS, parts, strict=True))
    return table.sort_values("x", kind="stable").reset_index(drop=True)


def text(table):
    return table.to_csv(index=False)


def field(result, name="value"):
    return [each[name] for each in result["parameters"].values()]


def test_each_group_is_fitted_as_it_would_be_alone(talweg):
    found = talweg.json("fit", "-", DECAY, "--by", "run", input=text(decays()))
    assert list(found["groups"]) == list(HEIGHTS)
    for name, group in found["groups"].items():
        alone = talweg.json("fit", "-", DECAY, "--where", f'run == "{name}"', input=text(decays()))
        assert group["parameters"] == alone["parameters"]
    assert found["objective"] == approx(sum(g["objective"] for g in found["groups"].values()))


@pytest.mark.parametrize("starts", [[], ["k=1"], ["a=1", "k=1", "c=0"]])
def test_shared_parameters_match_one_dense_fit(talweg, starts):
    table = decays()
    found = talweg.json(
        "fit", "-", DECAY, *starts, "--by", "run", "--share", "k,c", input=text(table)
    )
    which = pd.factorize(table["run"])[0]
    best, covariance = optimize.curve_fit(
        lambda x, k, c, *a: np.array(a)[which] * np.exp(-k * x) + c,
        table["x"],
        table["y"],
        [1, 0, 1, -1, 1],
        xtol=1e-14,
        ftol=1e-14,
    )
    heights = [group["parameters"]["a"] for group in found["groups"].values()]
    assert field(found) + [a["value"] for a in heights] == approx(best, rel=1e-7)
    errors = field(found, "stderr") + [a["stderr"] for a in heights]
    assert errors == approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    assert found["degrees_of_freedom"] == 70


@pytest.mark.parametrize(
    "more", [[], ["--loss", "cauchy", "--loss-scale", 0.1], ["--bound", "k=:1.2"]]
)
def test_sharing_agrees_with_a_formula_that_tests_the_group(talweg, more):
    options = ["--intervals", "profile", *more]
    shared = talweg.json(
        "fit", "-", DECAY, "--by", "run", "--share", "k,c", *options, input=text(decays())
    )
    model = 'where(run == "low", a1, where(run == "high", a2, a3))*exp(-k*x) + c'
    dense = talweg.json("fit", "-", model, *options, input=text(decays()))
    for name in "kc":
        for key in ("value", "stderr", "interval"):
            assert shared["parameters"][name][key] == approx(
                dense["parameters"][name][key], rel=1e-5
            )


def test_sharing_everything_is_one_fit_to_all_rows(talweg):
    shared = talweg.json("fit", "-", DECAY, "--by", "run", "--share", "a,k,c", input=text(decays()))
    whole = talweg.json("fit", "-", DECAY, input=text(decays()))
    assert field(shared) == approx(field(whole), rel=1e-5)
    assert field(shared, "stderr") == approx(field(whole, "stderr"), rel=1e-5)


def test_a_shared_factor_that_groups_can_absorb_is_undetermined(talweg):
    model = "s*a*exp(-k*x) + c"
    found = talweg.json("fit", "-", model, "--by", "run", "--share", "s,k", input=text(decays()))
    assert found["status"] == "converged"
    assert found["parameters"]["s"]["stderr"] is None
    assert found["parameters"]["k"]["stderr"] > 0
    assert found["groups"]["low"]["parameters"]["a"]["stderr"] is None


def test_groups_too_small_to_fit_alone_can_share(talweg):
    random = np.random.default_rng(1)
    x = random.uniform(0, 3, 600)
    run = np.arange(600) // 2
    y = random.uniform(2, 9, 300)[run] * np.exp(-1.3 * x) + 0.5 + 0.01 * random.normal(size=600)
    table = pd.DataFrame({"run": run, "t": x, "signal": y})
    found = talweg.json("fit", "-", DECAY, "--by", "run", "--share", "k,c", input=text(table))
    assert field(found) == approx([1.3, 0.5], abs=0.01)
    assert len(found["groups"]) == 300


def test_a_group_with_too_few_rows_is_named_and_left_out(talweg):
    found = talweg.json("fit", "-", DECAY, "--by", "run", input=text(decays()) + "1,2,stray\n")
    assert list(found["groups"]) == list(HEIGHTS)
    assert found["warnings"][0]["code"] == "groups_skipped"
    assert "stray" in found["warnings"][0]["message"]


@pytest.mark.parametrize("share", [[], ["--share", "k"]])
def test_outliers_of_a_group_have_the_rows_of_the_file(talweg, share, tmp_path):
    table = decays()
    table.loc[40, "y"] += 5
    options = ["--by", "run", "--loss", "tukey", "--curve", tmp_path / "curve.csv", *share]
    found = talweg.json("fit", "-", DECAY, *options, input=text(table))
    assert [each["row"] for each in found["groups"][table["run"][40]]["outliers"]] == [41]
    curve = pd.read_csv(tmp_path / "curve.csv")
    assert list(curve[curve["residual"] > 4]["outlier"]) == [1]
    assert list(curve["group"].unique()) == list(HEIGHTS)


def test_files_are_groups(talweg, tmp_path):
    for name, part in decays().groupby("run"):
        part[["x", "y"]].to_csv(tmp_path / f"{name}.csv", index=False)
    options = ["--share", "k", "--intervals", "bootstrap", "--resamples", 400]
    files = talweg.json("fit", *[tmp_path / f"{name}.csv" for name in HEIGHTS], DECAY, *options)
    rows = talweg.json("fit", "-", DECAY, "--by", "run", "--share", "k", input=text(decays()))
    assert list(files["groups"]) == [f"{name}.csv" for name in HEIGHTS]
    assert field(files) == approx(field(rows))
    assert field(files, "interval")[0] == approx(field(rows, "interval")[0], rel=0.004)


def instrument(tmp_path):
    """A decay seen through a response that has a grid of its own."""
    t = np.arange(300) * 0.1
    grid = np.linspace(0, 6, 91)
    response = np.exp(-((grid - 2) ** 2) / 0.3)
    pd.DataFrame({"t": grid, "counts": response}).to_csv(tmp_path / "irf.csv", index=False)
    y = np.convolve(7 * np.exp(-t / 3), np.interp(t - 0.37, grid, response))[:300] + 2
    table = pd.DataFrame({"x": t, "y": y + 0.01 * np.random.default_rng(0).normal(size=300)})
    model = "convolve(a*exp(-x/tau), interp(x - shift, irf.x, irf.y)) + c"
    return table, [model, "--measured", f"irf={tmp_path / 'irf.csv'}"]


@pytest.mark.parametrize(
    "rows",
    [
        [],
        ["--range", "2.2:20"],
        ["--where", "x > 2.2 and (x < 5 or x > 7)"],
        ["--loss", "huber", "--range", "2.2:"],
    ],
)
def test_a_convolution_keeps_its_history_when_rows_are_left_out(talweg, tmp_path, rows):
    table, model = instrument(tmp_path)
    table.loc[100, "y"] = np.nan
    found = talweg.json("fit", "-", *model, *rows, input=text(table))
    assert field(found) == approx([7, 3, 0.37, 2], rel=0.005)
    assert found["scatter"] == approx(0.01, rel=0.2)


def test_a_condition_on_another_column_chooses_the_series(talweg, tmp_path):
    table, model = instrument(tmp_path)
    both = pd.concat([table.assign(run=1, y=5.0), table.assign(run=2)])
    found = talweg.json("fit", "-", *model, "--where", "run == 2 and x > 2.2", input=text(both))
    assert field(found) == approx([7, 3, 0.37, 2], rel=0.005)


def test_a_measured_curve_has_its_own_sum_and_mean(talweg, tmp_path):
    (tmp_path / "ref.txt").write_text("v,junk,u\n1,9,0\n3,9,1\n2,9,2\n")
    x = np.linspace(0, 2, 21)
    table = pd.DataFrame({"x": x, "y": 5 * np.interp(x, [0, 1, 2], [1, 3, 2]) / 2})
    measured = ["--measured", f"ref={tmp_path / 'ref.txt'}:u,v"]
    found = talweg.json("fit", "-", "a*interp(x, ref)/mean(ref)", *measured, input=text(table))
    assert field(found) == approx([5])
    refused = talweg("fit", "-", "a*ref", *measured, input=text(table))
    assert refused.returncode == 2 and "interp" in refused.stderr


def test_the_published_lifetimes_of_atto550(talweg, reference_data):
    spectra = reference_data / "spectra"
    terms = " + ".join(f"a{k}*exp(-0.02743484*(x - 1)/tau{k})" for k in (1, 2))
    found = talweg.json(
        "fit",
        spectra / "tcspc_Atto550_DNA.txt",
        f"convolve({terms}, interp(x - shift, irf)) + c",
        "--measured",
        f"irf={spectra / 'tcspc_irf.txt'}",
    )
    lifetimes = sorted(found["parameters"][name]["value"] for name in ("tau1", "tau2"))
    assert lifetimes == approx([1.01, 3.89], abs=0.005)


def predicted(talweg, tmp_path, fitted, new, *options):
    (tmp_path / "fit.json").write_text(json.dumps(fitted))
    done = talweg("predict", tmp_path / "fit.json", "-", *options, input=text(new))
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.parametrize(
    "options",
    [
        [DECAY, "--tie", "c=d/k", "--level", 0.8],
        [DECAY, "--fix", "k=1.3", "--loss", "huber"],
        [DECAY, "--by", "run", "--share", "k"],
        ['where(run == "high", a, b)*exp(-k*x) + c'],
        ["log(y + 9) ~ a + b*x", "--weights", "w"],
    ],
)
def test_a_saved_fit_predicts_its_own_curve_and_bands(talweg, tmp_path, options):
    table = decays().sort_values("run").assign(w=np.linspace(1, 2, 75))
    fitted = talweg.json("fit", "-", *options, "--curve", tmp_path / "curve.csv", input=text(table))
    curve = pd.read_csv(tmp_path / "curve.csv")
    # Other orders of columns and rows give the texts other codes.
    found = predicted(talweg, tmp_path, fitted, table[["run", "w", "x"]][::-1])[::-1]
    for column in ("fit", "lower", "prediction_upper"):
        assert list(found[column]) == approx(list(curve[column]), rel=1e-10)


def test_a_saved_fit_carries_its_measured_curve(talweg, tmp_path):
    table, model = instrument(tmp_path)
    fitted = talweg.json("fit", "-", *model, "--range", "2.2:", input=text(table))
    (tmp_path / "irf.csv").unlink()
    found = predicted(talweg, tmp_path, fitted, table.rename(columns={"x": "t"}), "--x", "t")
    assert list(found["fit"]) == approx(list(table["y"]), abs=0.05)


def test_bands_keep_their_digits_on_an_axis_far_from_zero(talweg, tmp_path):
    u = np.linspace(-10, 10, 41)
    y = 0.01 * u**3 + np.random.default_rng(0).normal(size=41)
    errors = []
    for x in (u, u + 2000):
        table = pd.DataFrame({"x": x, "y": y})
        fitted = talweg.json("fit", "-", "a + b*x + c*x^2 + d*x^3", input=text(table))
        errors.append(list(predicted(talweg, tmp_path, fitted, table)["error"]))
    assert errors[1] == approx(errors[0], rel=1e-5)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda fit: "x,y\n1,2\n", "parse error"),
        (lambda fit: "[" * 100_000, "nested"),
        (lambda fit: json.dumps({**fit, "format": 2}), "format is 2"),
        (lambda fit: json.dumps({**fit, "model": "q*x"}), "no value for 'q'"),
        (lambda fit: json.dumps({**fit, "covariance_factor": [[1], [1, 2], [3]]}), "wrong length"),
        (lambda fit: json.dumps({**fit, "points": "many"}), "must be number"),
    ],
)
def test_a_damaged_result_is_refused(talweg, tmp_path, damage, words):
    (tmp_path / "bad.json").write_text(damage(talweg.json("fit", "-", DECAY, input=text(decays()))))
    done = talweg("predict", tmp_path / "bad.json", "-", input="x\n1\n2\n")
    assert done.returncode == 2
    assert "bad.json" in done.stderr and words in done.stderr
