"""The other solvers of `talweg.optimize`, and what programs read of their results."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize as so
from pytest import approx
from scipy.sparse.linalg import LinearOperator

import talweg
import talweg.optimize as to


def opaque(function):
    return lambda x, *rest: function(np.array([float(each) for each in x]), *rest)


def test_every_other_name_is_scipys_own():
    for name in so.__all__:
        assert (getattr(to, name) is getattr(so, name)) == (name not in to.NATIVE)
    assert type(to.minimize(so.rosen, [0, 0])) is so.OptimizeResult
    assert type(to.brentq(np.cos, 1, 2, full_output=True)[1]) is so.RootResults


def test_the_native_solvers_need_no_scipy():
    script = """if True:
        import sys
        sys.modules["scipy"] = None
        from talweg.optimize import *
        import talweg.optimize
        assert isinstance(minimize(lambda x: x @ x, [1, 2], bounds=Bounds(1, 3)), OptimizeResult)
        assert differential_evolution(lambda x: x @ x + 1, [(-1, 2)]).success
        assert abs(fsolve(lambda x: x * x - 4, 1) - 2) < 1e-12
        assert not hasattr(talweg.optimize, "linprog")"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_inverse_hessian_of_lbfgs_is_an_operator():
    result = to.minimize(lambda x: x @ ([2, 5] * x), [1, 1], method="L-BFGS-B")
    for inverse in (result.hess_inv, pickle.loads(pickle.dumps(result)).hess_inv):
        assert isinstance(inverse, LinearOperator)
        assert inverse * np.ones(2) == approx([0.25, 0.1]) == inverse(np.ones(2))
        assert inverse.todense() == approx(np.diag([0.25, 0.1]))


def test_a_callback_of_trust_constr_is_given_the_state():
    states, circle = [], so.NonlinearConstraint(lambda x: x @ x, 0, 1)
    result = to.minimize(
        so.rosen,
        [2, 2],
        method="trust-constr",
        constraints=circle,
        callback=lambda x, state: states.append(state),
    )
    assert result.optimality < 1e-6
    for state in pickle.loads(pickle.dumps(states)):
        assert state.grad == approx(so.rosen_der(state.x))
        assert state.constr_violation == approx(max(state.x @ state.x - 1, 0))
        assert state.jac[0] == approx(2 * state.x[None])


@pytest.mark.parametrize(
    ("method", "limit"),
    [
        *(("Nelder-Mead", "maxfev"), ("Nelder-Mead", "maxiter"), ("Powell", "maxfev")),
        *(("Powell", "maxiter"), ("COBYLA", "maxiter"), ("COBYQA", "maxfev")),
        *(("COBYQA", "maxiter"), ("L-BFGS-B", "maxfun"), ("TNC", "maxfun"), ("SLSQP", "maxiter")),
    ],
)
def test_the_status_at_a_limit_is_scipys(method, limit):
    options = {limit: 2 if limit == "maxiter" and method != "COBYLA" else 12}
    ours, theirs = (
        m.minimize(opaque(so.rosen), np.zeros(4), method=method, options=options) for m in (to, so)
    )
    assert (ours.status, ours.success) == (theirs.status, theirs.success)


def test_options_with_a_like_are_honoured():
    points = []

    def recorded(x):
        points.append(np.array(x, float))
        return so.rosen(points[-1])

    to.minimize(recorded, [0, 0], method="COBYLA", options={"rhobeg": 0.7, "maxiter": 12})
    assert any(each.tolist() == [0.7, 0] for each in points)
    early = to.minimize(recorded, [0, 0], method="COBYQA", options={"f_target": 0.1})
    assert early.success and 1e-6 < early.fun <= 0.1


def test_a_grid_of_integers_gives_the_function_integers():
    table = np.random.default_rng(0).normal(size=(5, 7))
    found = to.brute(lambda k: table[k[0], k[1]], (slice(0, 5), slice(0, 7)), finish=None)
    assert tuple(found) == np.unravel_index(table.argmin(), table.shape)


@pytest.mark.parametrize("seed", range(40))
def test_bounded_linear_least_squares_meets_the_conditions_for_a_minimum(seed):
    random = np.random.default_rng(seed)
    rows, size = random.integers(1, 30, 2)
    matrix = random.normal(size=(rows, size))[
        :, random.integers(0, size, size) if seed % 2 else ...
    ]
    matrix = matrix.reshape(rows, size) * 10 ** random.uniform(-3, 3, size)
    target, lower = random.normal(size=rows), random.normal(size=size)
    upper = np.where(random.random(size) < 0.3, np.inf, lower + random.random(size))
    for x, ends in (
        (to.nnls(matrix, target)[0], (0, np.inf)),
        (to.lsq_linear(matrix, target, (lower, upper)).x, (lower, upper)),
    ):
        slopes = matrix.T @ (matrix @ x - target) / np.linalg.norm(matrix, axis=0)
        held = ((x == ends[0]) & (slopes > 0)) | ((x == ends[1]) & (slopes < 0))
        assert np.array_equal(x, np.clip(x, *ends))
        assert np.abs(slopes[~held]).max(initial=0) < 1e-10 * (1 + np.abs(matrix * x).max())


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_the_solvers_in_one_unknown_are_free_of_units(unit):
    def slope(x):
        return np.exp(x / unit) - 2

    def well(x):
        return np.exp(x / unit) - 2 * x / unit

    found = [
        to.brentq(slope, 0, unit),
        to.bisect(slope, 0, unit),
        to.newton(slope, unit),
        *to.newton(slope, [unit, 2 * unit]),
        to.fminbound(well, 0, 3 * unit),
        to.minimize_scalar(well, (0, unit)).x,
        *to.fsolve(slope, unit),
    ]
    assert np.divide(found, unit) == approx(np.log(2), rel=1e-7)


@pytest.mark.parametrize("function", [lambda x: 1, lambda x: -x, lambda x: np.exp(-x)])
def test_a_scalar_without_a_minimum_is_no_success(function):
    assert not to.minimize_scalar(function).success


def test_a_jump_in_a_bracket_is_returned_with_a_warning():
    with pytest.warns(RuntimeWarning, match="jump"):
        place, result = to.bisect(lambda x: 1 if x > 0.3 else -1, 0, 1, full_output=True)
    assert place == approx(0.3) and not result.converged


def test_fsolve_gives_the_factors_of_the_jacobian_and_warns_of_no_root():
    matrix = np.array([[2.0, 1], [1, 3]])
    _, details, code, _ = to.fsolve(lambda x: matrix @ x - 1, [0, 0], full_output=True)
    triangle = np.zeros((2, 2))
    triangle[np.triu_indices(2)] = details["r"]
    assert code == 1 and details["fjac"].T @ triangle == approx(matrix)
    with pytest.warns(RuntimeWarning):
        to.fsolve(lambda x: x * x + 1, 1)


def test_evolution_shares_a_generation_among_workers():
    sizes = []

    def workers(function, points):
        sizes.append(len(points))
        return map(function, points)

    result = to.differential_evolution(opaque(so.rosen), [(-2, 2)] * 2, workers=workers, rng=0)
    assert result.x == approx(1) and set(sizes) == {30}


def line(x, amplitude=1.0, center=0.0, sigma=1, form="bell"):
    assert form == "bell"
    return amplitude * np.exp(-(((x - center) / sigma) ** 2))


def test_a_model_whose_arguments_all_have_defaults_is_fitted():
    x = np.linspace(0, 20, 100)
    assert talweg.fit(line, x, line(x, 3, 12, 2)).x == approx([3, 12, 2])
    assert talweg.fit(line, x, line(x, 3, 12, 2), fix={"sigma": 2}).x == approx([3, 12, 2])


@pytest.mark.parametrize("start", [[2, 11.5], {"amplitude": 2, "center": 11.5}])
def test_an_argument_that_keeps_its_default_is_reported_as_fixed(start):
    x = np.linspace(0, 20, 100)
    result = talweg.fit(line, x, line(x, 3, 12), start)
    assert [each.role for each in result.parameters.values()] == ["free", "free", "fixed"]
    assert result.predict(x[::7]) == approx(line(x[::7], 3, 12, 1))


@pytest.mark.parametrize(
    "residuals",
    [
        lambda p, t, y: p[0] * np.exp(-p[1] * t) + p[2] - y,
        lambda p, t, y: np.diff(p[0] * np.exp(-p[1] * t) + p[2] * t - y * t) + p[2] - 0.5,
        lambda p, t, y: np.append(p[0] * np.exp(-p[1] * t) + p[2] - y, 30 * (p - 1)),
        lambda p, t, y: float(p[0]) * np.exp(-p[1] * t) + p[2] - y,
    ],
)
def test_leastsq_on_many_rows_agrees_with_scipy(residuals):
    t = np.linspace(0, 5, 6000)
    data = t, 2 * np.exp(-1.3 * t) + 0.5 + 1e-4 * np.sin(40 * t)
    x, status = to.leastsq(residuals, [1, 1, 0], data)
    expected = so.leastsq(residuals, [1, 1, 0], data, ftol=1e-14, xtol=1e-14)[0]
    assert status == 1
    assert x == approx(expected, rel=1e-4)
