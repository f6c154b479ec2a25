"""Models of several statements: named values, several responses and complex data."""

import json
import pickle

import numpy as np
import pytest
from scipy.optimize import least_squares

import talweg

CIRCUIT = "Z := Rs + 1/(1/Rp + 2j*pi*f*C); re ~ real(Z); im ~ imag(Z)"
TRUTH = np.array([20, 250, 4e-6])


def impedance(f, rs, rp, c):
    return rs + 1 / (1 / rp + 2j * np.pi * f * c)


def spectrum(seed=0, truth=TRUTH):
    random = np.random.default_rng(seed)
    f = np.geomspace(0.1, 1e5, 40)
    z = impedance(f, *truth) + random.normal(size=40) + 1j * random.normal(size=40)
    dre, dim = random.uniform(0.5, 2, (2, 40))
    return {"f": f, "re": z.real, "im": z.imag, "dre": dre, "dim": dim}


def by_scipy(data, dre=1.0, dim=1.0):
    def residuals(scaled):
        z = impedance(data["f"], *scaled * TRUTH)
        both = np.concatenate([(z.real - data["re"]) / dre, (z.imag - data["im"]) / dim])
        return both[np.isfinite(both)]

    found = least_squares(residuals, np.ones(3), jac="3-point", xtol=1e-14, ftol=1e-14)
    unit_errors = np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac))) * TRUTH
    return found.x * TRUTH, unit_errors, 2 * found.cost


def test_responses_share_one_scatter():
    data = spectrum()
    result = talweg.fit(CIRCUIT, data)
    values, errors, cost = by_scipy(data)
    assert (result.responses, result.predictors, result.points) == (["re", "im"], ["f"], 80)
    assert result.x == pytest.approx(values, rel=1e-7)
    assert list(result.stderr.values()) == pytest.approx(errors * np.sqrt(cost / 77), rel=1e-5)
    spread = 40 * (np.var(data["re"]) + np.var(data["im"]))
    assert result.r_squared == pytest.approx(1 - cost / spread, rel=1e-9)


@pytest.mark.parametrize("form", ["text", "names", "arrays"])
def test_each_response_has_its_own_sigma_and_an_empty_cell_drops_only_its_own(form):
    data = spectrum(1)
    data["re"][3] = data["dre"][3] = data["im"][7] = np.nan
    sigma = {
        "text": "re=dre, im=2*dim/2",
        "names": {"im": "dim", "re": "dre"},
        "arrays": {"re": data["dre"], "im": data["dim"]},
    }[form]
    result = talweg.fit(CIRCUIT, data, sigma=sigma)
    values, errors, cost = by_scipy(data, data["dre"], data["dim"])
    assert result.points == 78
    assert result.objective == pytest.approx(cost, rel=1e-9)
    assert result.x == pytest.approx(values, rel=1e-7)
    assert list(result.stderr.values()) == pytest.approx(errors, rel=1e-5)


def test_complex_data_are_their_two_parts():
    data = spectrum(2)
    f, z = data["f"], data["re"] + 1j * data["im"]
    values = by_scipy(data)[0]
    model = "Rs + 1/(1/Rp + 2j*pi*f*C)"
    for result in (
        talweg.fit(model.replace("f", "x"), f, z),
        talweg.fit(model, {"f": f}, list(z)),
        talweg.fit(impedance, f, z),
        talweg.fit(impedance, f, z, [10, 100, 1e-6]),
        talweg.fit(f"Z ~ {model}", {"f": f, "Z": z}),
    ):
        assert result.x == pytest.approx(values, rel=1e-7)
        assert result.predict([5.0, 500]) == pytest.approx(impedance(np.array([5, 500]), *values))
    assert talweg.fit(f"re + 1j*im ~ {model}", data).x == pytest.approx(values, rel=1e-7)


def test_a_saved_result_predicts_every_response_with_its_bands(tmp_path):
    result = talweg.fit(CIRCUIT, spectrum(), sigma={"re": 1, "im": 2})
    result.save(tmp_path / "fit.json")
    f = np.array([3.0, 300, 3e4])
    z = impedance(f, *result.x)
    for each in (result, talweg.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(result))):
        assert each.predict(f) == pytest.approx(np.array([z.real, z.imag]))
        assert each.predict({"f": f, "response name": ["im", "re", "im"]}) == pytest.approx(
            [z.imag[0], z.real[1], z.imag[2]]
        )
        bands = each.bands(f)
        reach = 1.959964 * np.hypot(bands.stderr, [[1], [2]])
        assert bands.prediction_upper - bands.value == pytest.approx(reach)
        assert json.loads(each.json) == json.loads(result.json)


def test_groups_ties_bounds_and_intervals_see_an_ordinary_model():
    parts = [spectrum(3), spectrum(4, TRUTH * [1, 2, 1])]
    data = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    data["cell"] = ["a"] * 40 + ["b"] * 40
    each = talweg.fit(CIRCUIT, data, by="cell")
    assert each.groups["b"].x == pytest.approx(by_scipy(parts[1])[0], rel=1e-6)
    shared = talweg.fit(CIRCUIT, data, by="cell", share=["Rs", "C"], intervals="profile")
    assert shared.points == 160
    assert shared.groups["b"].values["Rp"] == pytest.approx(500, rel=0.01)
    assert shared.predict({"f": [0.0, 0], "cell": ["b", "a"]})[0] == pytest.approx([520, 270], 0.01)
    low, high = shared.parameters["Rs"].interval
    assert high - low == pytest.approx(2 * 1.975 * shared.stderr["Rs"], rel=0.01)
    held = talweg.fit(CIRCUIT, parts[0], tie={"C": "tau/Rp"}, bounds={"Rs": (21, None)})
    assert held.values["Rs"] == 21
    assert held.values["tau"] == pytest.approx(1e-3, rel=0.03)


@pytest.mark.parametrize(
    "model",
    [
        "u := k*x; a*exp(-u)",
        "y ~ a*e\ne := exp(-u)\nu := k\n  *x;",
        "y\n ~ a*exp(\n-k*x)",
        "y := a*exp(-k*x); y ~ y",
        "L := log(y); L ~ log(a) - k*x",
    ],
)
def test_statements_are_parted_by_semicolons_and_by_lines_that_define(model):
    x = np.linspace(0, 3, 12)
    result = talweg.fit(model, x, 4 * np.exp(-1.5 * x))
    assert result.values == pytest.approx({"a": 4, "k": 1.5})


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("u := a*v; v := u; re ~ u*f", {}, "u is defined in terms of itself"),
        ("u := a; u := b; re ~ u*f", {}, "u is defined twice"),
        ("u := a*f", {}, "no response"),
        ("re ~ a*f; b*f", {}, "each needs its name"),
        ("re ~ a*f; re ~ b*f", {}, "re has two models"),
        ("re ~ a*f; img ~ b*f", {}, "'img' is not a column"),
        ("re ~ im*f; im ~ b*f", {}, "'im' on the right"),
        ("re ~ a*f; log(im) ~ b*f", {}, "the response log(im) is"),
        ("re ~ a*cumsum(f); im ~ b*f", {}, "across rows"),
        ("re ~ a + 1j*f", {}, "'re.real' is not a column"),
        (CIRCUIT, {"sigma": "re=dre"}, "'im' has none"),
        (CIRCUIT, {"sigma": "re=dre, img=dim"}, "did you mean 'im'"),
        (CIRCUIT, {"y": "re"}, "y cannot be chosen"),
    ],
)
def test_a_faulty_model_is_refused_by_name(model, options, words):
    with pytest.raises(talweg.InputError) as refusal:
        talweg.fit(model, spectrum(), **options)
    assert words in str(refusal.value)


def test_models_of_several_responses_are_compared_and_their_outliers_found():
    data = spectrum(5)
    rival = CIRCUIT.replace("2j*pi*f*C", "(2j*pi*f)^n*C")
    assert talweg.fit(CIRCUIT, data, versus=[rival]).comparison[1].objective == pytest.approx(
        talweg.fit(rival, data).objective
    )
    data["re"][30] += 40
    data["im"][4] -= 40
    assert list(talweg.fit(CIRCUIT, data, loss="tukey").outliers) == [4, 30]
