"""Differential equations in fits, against closed forms and SciPy's integrators."""

import json

import numpy as np
import pytest
from scipy.integrate import odeint, solve_ivp
from scipy.optimize import least_squares
from scipy.special import erf

import talweg

ORAL = "G' = -ka*G; B' = ka*G - ke*B; G(0) = Dose; B(0) = 0; conc ~ B/V"
CLOSED = "conc ~ Dose*ka/(V*(ka - ke))*(exp(-ke*t) - exp(-ka*t))"


def subjects(doses=(100,), seed=0):
    random = np.random.default_rng(seed)
    t = np.tile([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24], len(doses))
    dose = np.repeat(doses, 12).astype(float)
    conc = dose * 1.4 / (30 * 1.3) * (np.exp(-0.1 * t) - np.exp(-1.4 * t))
    return {"t": t, "Dose": dose, "conc": conc + random.normal(0, 0.05, t.size)}


def assert_same_fit(result, closed):
    assert result.converged, result.message
    assert result.objective == pytest.approx(closed.objective, rel=1e-5)
    for name, error in closed.stderr.items():
        assert result.values[name] == pytest.approx(closed.values[name], abs=2e-3 * error)
        assert result.stderr[name] == pytest.approx(error, rel=3e-4)


# The errors come from the sensitivities, so they test those, and their jumps at a switch.
@pytest.mark.parametrize(
    ("equations", "closed", "truth"),
    [
        ("A' = -k*A", "A0*exp(-k*(t - 0.5))", {"k": 0.4, "A0": 3}),
        (
            "A' = r*A*(1 - A/K); A(4) = a",
            "K/(1 + (K/a - 1)*exp(-r*(t - 4)))",
            {"r": 1, "K": 9, "a": 4},
        ),
        ("A' = -k*A^2; A(s) = 2", "1/(0.5 + k*(t - s))", {"k": 0.3, "s": -0.7}),
        ("A' = k*sqrt(A) + 0*c; A(0) = 0; y ~ A + c*t", "c*t", {"c": 2}),
        (
            "x'' = -w^2*x - 2*g*x'; x(0) = 0; y ~ x",
            "dx0*exp(-g*t)*sin(sqrt(w^2 - g^2)*t)/sqrt(w^2 - g^2)",
            {"w": 3, "g": 0.2, "dx0": 5},
        ),
        (
            "A' = where(t < s, r, 0) - k*A; A(0) = 0",
            "r/k*(1 - exp(-k*min(t, s)))*exp(-k*max(t - s, 0))",
            {"s": 3.3, "r": 4, "k": 0.5},
        ),
        (
            "A' = where(A > c, -r, -k*A); A(0) = 10",
            "where(t < (10 - c)/r, 10 - r*t, c*exp(-k*(t - (10 - c)/r)))",
            {"c": 4.1, "r": 2, "k": 0.2},
        ),
        (
            "A' = where(abs(t - 3.3) < 1e-6, 5e5*h, 0) - k*A; A(0) = 1",
            "exp(-k*t) + where(t > 3.3, h*exp(-k*(t - 3.3)), 0)",
            {"h": 2, "k": 0.3},
        ),
        (
            "A' = h*exp(-((t - 3.3)/1e-4)^2)/(1e-4*sqrt(pi)) - k*A; A(0) = 0",
            "where(t > 3.3, h*exp(-k*(t - 3.3)), 0)",
            {"h": 2, "k": 0.3},
        ),
        (
            "A' = where(t - T*floor(t/T) < 1, r, 0); A(0) = 0",
            "r*(floor(t/T) + min(t - T*floor(t/T), 1))",
            {"T": 2.35, "r": 2},
        ),
        (
            "A' = -1e7*(A - a*cos(w*t)); A(0) = 0",
            "a*(cos(w*t) + w*1e-7*sin(w*t))",
            {"a": 2, "w": 1.3},
        ),
        (
            "A' = -k*A; B' = 1e-15*(A - 3e16*B); A(0) = a; B(0) = 0; y ~ 1e17*B",
            "100*a/(30 - k)*(exp(-k*t) - exp(-30*t))",
            {"k": 0.3, "a": 2},
        ),
    ],
)
def test_a_fit_agrees_with_that_of_the_closed_form(equations, closed, truth):
    data = dict(talweg.simulate(closed, truth, range=(0.5, 10), points=40, noise=0.02))
    held = {"k": 1} if "sqrt(A)" in equations else {}
    result = talweg.fit(equations, data, start=truth, fix=held)
    assert_same_fit(result, talweg.fit(closed, data, start=truth))


def random_system(random):
    """Quadratic and saturating couplings that stay bounded. Half are stiff."""
    size = int(random.integers(2, 5))
    fast = 10.0 ** random.choice([0, 5])
    slopes = []
    for i in range(size):
        j, k = random.integers(size, size=2)
        terms = f"a{i}*tanh(u{j}*u{k} + sin({i + 1}*t)) - b{i}*u{i}^3 - u{i} + u{j}/(1 + u{k}^2)"
        slopes.append(f"{fast if i == 0 else 1}*({terms})")
    names = [f"{letter}{i}" for i in range(size) for letter in "ab"]
    return (
        slopes,
        dict(zip(names, random.uniform(0.5, 2, 2 * size), strict=True)),
        random.normal(size=size),
    )


@pytest.mark.parametrize("seed", range(4))
def test_solutions_and_sensitivities_agree_with_scipy_on_random_systems(seed):
    slopes, values, initial = random_system(np.random.default_rng(seed))
    states = [f"u{i}" for i in range(len(slopes))]
    model = "; ".join(
        f"{u}' = {f}; {u}(0) = {v}" for u, f, v in zip(states, slopes, initial, strict=True)
    )
    source = (
        f"lambda u, t, {', '.join(values)}: (lambda {', '.join(states)}: [{', '.join(slopes)}])(*u)"
    )
    function = eval(source.replace("^", "**"), {"tanh": np.tanh, "sin": np.sin})
    t = np.linspace(0, 4, 13)

    def solved(p):
        return odeint(function, initial, t, tuple(p), rtol=1e-12, atol=1e-13, mxstep=10**5).T

    truth = np.array([*values.values()])
    curves = solved(truth)
    table = talweg.simulate(model, values, range=(0, 4), points=13)
    assert np.array([table[u] for u in states]) == pytest.approx(curves, abs=2e-9)
    data = {"t": t, **dict(zip(states, curves, strict=True))}
    result = talweg.fit(model, data, start=values, sigma=np.ones(13), search=False)
    assert result.x == pytest.approx(truth, rel=1e-6)
    steps = 1e-4 * np.eye(truth.size)
    jacobian = np.array([(solved(truth + h) - solved(truth - h)).ravel() / 2e-4 for h in steps])
    assert np.linalg.inv(result.covariance) == pytest.approx(jacobian @ jacobian.T, abs=1e-5)


def test_an_oscillation_is_found_with_no_start_and_with_gaps_in_its_responses():
    def slopes(u, t, a, b, c, d):
        return [a * u[0] - b * u[0] * u[1], c * u[0] * u[1] - d * u[1]]

    t, truth = np.linspace(1900, 1935, 70), np.array([0.7, 3e-5, 2e-5, 0.9, 6e4, 9e3])

    def curves(p):
        return odeint(slopes, p[4:], t, tuple(p[:4]), rtol=1e-12, atol=1e-6).T

    seen = curves(truth) + np.random.default_rng(0).normal(0, 2000, (2, 70))
    seen[0, 1::3] = seen[1, 30:45] = np.nan
    result = talweg.fit(
        "hare' = a*hare - b*hare*lynx; lynx' = c*hare*lynx - d*lynx",
        {"hare": seen[0], "lynx": seen[1], "year": t},
    )
    peer = least_squares(
        lambda p: (curves(p * truth) - seen)[np.isfinite(seen)],
        np.ones(6),
        "3-point",
        diff_step=1e-5,
    )
    assert list(result.values) == ["a", "b", "c", "d", "hare0", "lynx0"]
    assert result.x == pytest.approx(peer.x * truth, rel=1e-5)


def test_exact_data_give_their_values_to_many_digits():
    t = np.linspace(0, 8, 9)
    result = talweg.fit("y' = r*y*(1 - y/K)", t, 7 / (1 + 20 * np.exp(-1.1 * t)))
    assert result.converged and not result.warnings
    assert result.values == pytest.approx({"r": 1.1, "K": 7, "y0": 1 / 3}, rel=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "soft-l1", "loss_scale": 0.05},
        {"fix": {"V": 30}, "bounds": {"ka": (0, 1.2)}},
        {"tie": {"ke": "CL/V"}, "derive": {"half_life": "log(2)/ke"}},
        {"intervals": "profile"},
    ],
)
def test_options_work_as_they_do_on_a_closed_form(options):
    data = subjects()
    result = talweg.fit(ORAL, data, **options)
    start = {name: each.value for name, each in result.parameters.items() if name != "ke"}
    closed = talweg.fit(CLOSED, data, start=start, **options)
    assert result.values["ka"] > result.values["ke"]
    assert result.objective == pytest.approx(closed.objective, rel=1e-5)
    assert result.values == pytest.approx(closed.values, rel=1e-5)
    assert result.stderr == pytest.approx(closed.stderr, rel=1e-4, nan_ok=True)
    if "intervals" in options:
        assert result.parameters["V"].interval == pytest.approx(
            closed.parameters["V"].interval, 1e-4
        )


def test_groups_have_their_own_doses_and_first_times_and_keep_them_when_saved(tmp_path):
    data = subjects((50, 100, 200))
    shared = talweg.fit(ORAL, data, by="Dose", share=["ka", "ke", "V"])
    assert_same_fit(shared, talweg.fit(CLOSED, data, start=shared.values))
    late = {"t": [5.0, 6, 7, 1, 2, 3], "run": list("aaabbb"), "A": [8, 4, 2, 4, 2, 1.0]}
    runs = talweg.fit("A' = -k*A", late, by="run", share=["k"])
    assert [each.values["A0"] for each in runs.groups.values()] == pytest.approx([8, 4])
    runs.save(tmp_path / "runs.json")
    loaded = talweg.load(tmp_path / "runs.json")
    assert loaded.predict({"t": [4.0, 4], "run": ["a", "b"]}) == pytest.approx([16, 0.5])

    one = talweg.fit(ORAL, data, where="Dose == 100")
    closed = talweg.fit(CLOSED, data, where="Dose == 100", start=one.values)
    one.save(tmp_path / "one.json")
    t = np.array([30.0, 0.1, 5])
    for each in (one, talweg.load(tmp_path / "one.json")):
        wanted = closed.bands({"t": t, "Dose": [100] * 3})
        assert np.array(each.bands(t)) == pytest.approx(np.array(wanted), rel=1e-4)
        assert each.predict({"t": t, "Dose": [300] * 3}) == pytest.approx(3 * each.predict(t))
        assert json.loads(each.json)["columns"] == {"response": "conc", "t": "t", "Dose": "Dose"}
        with pytest.raises(talweg.InputError, match="'Dose'"):
            each.predict(data)


def test_states_that_nothing_measured_depends_on_are_undetermined_and_change_nothing():
    t = np.arange(2.0, 12, 0.5)
    data = {"t": t, "A": np.random.default_rng(0).normal(np.exp(-0.5 * t), 0.003)}
    result = talweg.fit("A' = -k*A; B' = k*A - m*B; C' = m*B; A ~ A", data)
    assert_same_fit(result, talweg.fit("A ~ A0*exp(-k*(t - 2))", data))
    assert {name for each in result.warnings for name in each.parameters} == {"m", "B0", "C0"}
    assert "initial values at t = 2" in result.text


@pytest.mark.parametrize(
    "pulse", ["where(mod(t, 12) < 1, 1, 0)", "2*max(0, 1 - mod(t, 12))", "(mod(t, 12) < 6)/6"]
)
def test_every_repeated_dose_is_given(pulse):
    t = np.arange(7.0, 60, 12)
    result = talweg.fit(f"A' = d*{pulse}; A(0) = 0", {"t": t, "A": [2.0, 4, 6, 8, 10]})
    assert result.values["d"] == pytest.approx(2, rel=1e-7)
    assert result.objective < 1e-12


@pytest.mark.parametrize(
    ("slope", "total"),
    [
        ("sin(pi*t/12) + cos(pi*t/12) > 1.39", 96 / np.pi * np.arccos(1.39 / 2**0.5)),
        ("max(0, -t^2 + 101*t - 2550)", 1 / 6),
        ("sin(pi*p/12) > 0.9", 96 / np.pi * np.arccos(0.9)),
        ("abs(p - 50) < 1", 2),
        ("(p - 50)^2 < 1", 2),
    ],
)
def test_a_threshold_that_is_passed_there_and_back_is_seen(slope, total):
    model = f"p' = 1; A' = d*({slope}); p(0) = 0; A(0) = 0; y ~ A"
    result = talweg.fit(model, {"t": [0.0, 96, 96], "y": [0, total, total]}, start={"d": 2})
    assert result.values["d"] == pytest.approx(1, rel=1e-6)


def test_a_period_of_doses_is_fitted():
    t = np.linspace(1, 40, 60)
    given = t // 9 * 2 + np.minimum(t % 9, 2)
    model = "A' = where(mod(t, period) < 2, d, 0); A(0) = 0"
    result = talweg.fit(model, {"t": t, "A": 3 * given}, start={"period": 9.1, "d": 2})
    assert result.values == pytest.approx({"period": 9, "d": 3}, rel=1e-6)


def test_a_shared_initial_value_needs_one_time():
    t = np.r_[0:5, 1:6].astype(float)
    data = {"t": t, "A": 10 * np.exp(-0.3 * t), "run": np.repeat([1, 2], 5)}
    with pytest.raises(talweg.InputError, match=r"as in A\(0\) = A0"):
        talweg.fit("A' = -k*A", data, by="run", share=["k", "A0"])
    result = talweg.fit("A' = -k*A; A(0) = A0", data, by="run", share=["k", "A0"])
    assert result.values["A0"] == pytest.approx(10)


def test_a_measured_curve_drives_a_system():
    knots = np.linspace(0, 10, 21)
    supply = 5 * np.exp(-((knots - 3) ** 2)) + erf(knots)
    t = np.linspace(0, 12, 25)
    seen = solve_ivp(
        lambda s, c: 0.6 * np.interp(s, knots, supply) - 0.25 * c,
        (0, 12), [0], "DOP853", t, rtol=1e-11, atol=1e-12, max_step=0.05,
    ).y[0]  # fmt: skip
    model = "C' = K1*interp(t, plasma) - k2*C; C(0) = 0"
    result = talweg.fit(model, t, seen, measured={"plasma": (knots, supply)})
    assert result.values == pytest.approx({"K1": 0.6, "k2": 0.25}, rel=1e-7)


def test_a_batch_fits_each_curve():
    t = np.linspace(0, 6, 25)
    rates = np.linspace(0.5, 2, 40)
    curves = 1 / (0.25 + rates[:, None] * t) + np.random.default_rng(0).normal(0, 0.01, (40, 25))
    found = talweg.fit_batch("A' = -k*A^2", t, curves)
    closed = talweg.fit_batch("1/(1/A0 + k*x)", t, curves)
    assert found.values["k"] == pytest.approx(closed.values["k"], rel=1e-5)


@pytest.mark.parametrize(
    ("equations", "closed", "truth"),
    [
        (
            "A' = where(t < s, r, 0) - k*A; A(0) = 0",
            "r/k*(1 - exp(-k*min(x, s)))*exp(-k*max(x - s, 0))",
            {"s": [3.3, 4.2, 5.1], "r": 4, "k": 0.5},
        ),
        (
            "A' = -q*(A - a*cos(w*t)); A(0) = 0",
            "a*q/(q^2 + w^2)*(q*cos(w*x) + w*sin(w*x) - q*exp(-q*x))",
            {"a": 2, "w": 1.3, "q": [1, 1e6, 30]},
        ),
        ("A' = -k*A; A(s) = a", "a*exp(-k*(x - s))", {"k": 0.3, "a": 2, "s": [0, 4, 11]}),
    ],
)
def test_each_lane_of_a_batch_has_its_own_switches_method_and_times(equations, closed, truth):
    random = np.random.default_rng(0)
    t = np.linspace(0.5, 10, 30) + random.uniform(0, 0.1, (12, 1))
    values = {name: np.resize(value, 12).astype(float) for name, value in truth.items()}
    names = {"exp": np.exp, "sin": np.sin, "cos": np.cos, "min": np.minimum, "max": np.maximum}
    curves = eval(
        closed.replace("^", "**"), {"x": t, **names, **{k: v[:, None] for k, v in values.items()}}
    )
    curves += random.normal(0, 0.02, t.shape)
    curves[1, 5] = np.nan
    held = {name: values.pop(name) for name in ("q", "s") if name in values and "r" not in values}
    found = talweg.fit_batch(equations, t, curves, start=values, fix=held)
    wanted = talweg.fit_batch(closed, t, curves, start=values, fix=held)
    assert found.fitted_singly == 0
    for name in values:
        assert found.values[name] == pytest.approx(wanted.values[name], rel=2e-5)
        assert found.stderr[name] == pytest.approx(wanted.stderr[name], rel=1e-3)


def test_a_solution_that_blows_up_or_chatters_is_a_status():
    t = np.linspace(0, 5, 20)
    for model in ("y' = k*y^2; y(0) = 1", "y' = -k*sign(y); y(0) = 1"):
        result = talweg.fit(model, t, np.exp(-t), start={"k": 1}, search=False)
        assert result.status == "not_finite"
        assert "blow" in result.message
    assert talweg.fit("y' = k*y^2; y(0) = 1", t, 1 / (1 - 0.1 * t), start={"k": 1}).converged


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("G' = -k*G; B(0) = 1; conc ~ G", {}, "'B' has an initial value, but no equation"),
        ("G' = -k*G; G(0) = 1; G(0) = 2; conc ~ G", {}, "'G' has two initial values"),
        ("G' = -k*G; G' = 1; conc ~ G", {}, "G' is defined twice"),
        ("G' = -B; B' = k*G; G(0) = 1; B(1) = 0; conc ~ G", {}, "'B' is at another time"),
        ("G' = -B; B' = k*G; G(0) = 1; B(0) = G; conc ~ G", {}, "initial value of 'B'"),
        ("G' = -k*G; G(0) = Dose; conc ~ G", {}, "'Dose' is in a differential equation"),
        ("G' = -k*G*conc; Dose ~ G", {}, "give it an equation conc'"),
        ("G' = -B; B' = k*G", {}, "no column is named after a state (G and B)"),
        ("G' = -k*G; conc ~ G", {"start": {"G": 1}}, "that is G0"),
        ("G' = -k*cumsum(G); conc ~ G", {}, "cannot use cumsum"),
        ("G' = 1j*k*G; conc ~ G", {}, "complex"),
        ("dconc/dt = -k*conc", {}, "as conc' = ..."),
        ("G' = -k*G, conc ~ G", {}, "part equations with ';'"),
        ("G' = -k*G; G0 = 1; conc ~ G", {}, "as G(0) = ..."),
    ],
)
def test_faulty_equations_are_refused_by_name(model, options, words):
    with pytest.raises(talweg.InputError) as refusal:
        talweg.fit(model, subjects((50, 100)), **options)
    assert words in str(refusal.value)


def chain_as_list(y, t, a, b):
    first, second = y
    return [-a * first, a * first - b * second]


def chain_as_matrix(y, t, a, b):
    return np.array([[-a, 0], [a, -b]]) @ y


def chain_in_place(y, t, a, b):
    slopes = np.zeros(2)
    slopes[0] = -a * y[0]
    slopes[1] = a * y[0] - b * (y.sum() - y[0])
    return slopes


def chain_with_a_branch(y, t, a, b):
    return chain_as_list(y, t, a, b) if y[0] > -1 else [0, 0]


@pytest.mark.parametrize(
    "slopes", [chain_as_list, chain_as_matrix, chain_in_place, chain_with_a_branch]
)
def test_odeint_solves_on_numbers_and_in_a_traced_model(slopes):
    t = np.linspace(1, 9, 30)

    def closed(t, a, b, c):
        return c * a / (a - b) * (np.exp(-b * (t - 1)) - np.exp(-a * (t - 1)))

    def model(t, a, b, c):
        return talweg.odeint(slopes, [c, 0], t, args=(a, b))[:, 1]

    assert model(t, 1.2, 0.3, 5) == pytest.approx(closed(t, 1.2, 0.3, 5), abs=1e-8)
    y = closed(t, 1.2, 0.3, 5) + np.random.default_rng(0).normal(0, 0.03, 30)
    result = talweg.fit(model, t, y, [1, 0.2, 4])
    assert (result.evaluation == "callback") == (slopes is chain_with_a_branch), result.reason
    assert_same_fit(result, talweg.fit(closed, t, y, [1, 0.2, 4]))


def test_odeint_gives_every_dose_though_it_cannot_trace_the_slopes():
    found = talweg.odeint(lambda _, t: [1 if t % 12 < 1 else 0], [0], [0, 48, 95])
    np.testing.assert_allclose(found[:, 0], [0, 4, 8], rtol=1e-6)


def test_odeint_has_exact_first_and_second_derivatives():
    def last(p):
        return talweg.odeint(lambda t, y: -p[0] * y**2, p[1], [0, 1, 2], tfirst=True)[-1, 0]

    def closed(p):
        return 1 / (1 / p[1] + 2 * p[0])

    for derivative in (talweg.grad, talweg.hessian):
        assert derivative(last)([0.7, 1.5]) == pytest.approx(derivative(closed)([0.7, 1.5]), 1e-8)


def predation(u, t, a, b, c, d):
    return [a * u[0] - b * u[0] * u[1], c * u[0] * u[1] - d * u[1]]


def test_a_traced_solution_with_no_start_is_searched_as_its_text_is(tmp_path):
    t, truth = np.linspace(0.5, 25, 50), [0.9, 0.05, 0.02, 0.8, 30]

    def from_zero(t, a, b, c, d, prey):
        return talweg.odeint(predation, [prey, 6], np.r_[0, t], (a, b, c, d))[1:, 0]

    def from_first(t, a, b, c, d, prey):
        return talweg.odeint(predation, [prey, 6], t, (a, b, c, d))[:, 0]

    def both(_, a, b, c, d, prey):
        return talweg.odeint(predation, [prey, 6], t, (a, b, c, d)).ravel()

    for model, x in ((both, np.repeat(t, 2)), (from_first, t), (from_zero, t)):
        y = model(x, *truth) + np.random.default_rng(0).normal(0, 1, x.size)
        result = talweg.fit(model, x, y)
        peer = least_squares(lambda p, f=model, x=x, y=y: f(x, *p) - y, truth, diff_step=1e-6)
        assert result.evaluation == "traced", result.reason
        assert result.x == pytest.approx(peer.x, rel=1e-4)
        assert result.predict(x) == pytest.approx(model(x, *result.x))
        assert result.bands()[0] == pytest.approx(model(x, *result.x))
    result.save(tmp_path / "fit.json")
    later = np.array([3.0, 30])
    for each in (result, talweg.load(tmp_path / "fit.json")):
        assert each.predict(later) == pytest.approx(from_zero(later, *result.x))
    batch = talweg.fit_batch(from_zero, t, [y, y], start=truth)
    assert batch.fitted_singly == 0
    assert batch.values["a"] == pytest.approx(result.values["a"], rel=1e-4)


def test_a_function_that_crawls_at_wild_values_does_not_hang_the_search():
    def decay(t, k, a):
        while abs(k) > 1e3:
            pass
        return solve_ivp(lambda _, u: -k * u, (0, 5), [a], t_eval=t, rtol=1e-8).y[0]

    t = np.linspace(0, 5, 12)
    result = talweg.fit(decay, t, 3 * np.exp(-0.7 * t) + 0.01 * np.cos(40 * t))
    assert result.x == pytest.approx([0.7, 3], rel=0.02)
