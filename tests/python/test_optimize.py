"""talweg.optimize agrees with SciPy where SciPy is right, and is right where it is not."""

import inspect
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.optimize as so
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

from talweg import optimize as to

START = [1.3, 0.7, 0.8, 1.9, 1.2]
X = np.linspace(0, 4, 60)
NOISE = np.random.default_rng(2).normal(0, 0.02, X.size)


def rosen(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def opaque(function):
    return lambda x, *rest: function(np.fromiter(map(float, x), float), *map(float, rest))


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


both_ways = pytest.mark.parametrize("wrap", [lambda f: f, opaque], ids=["traced", "callback"])


@pytest.mark.parametrize("name", ["curve_fit", "least_squares", "minimize", "root_scalar", "brute"])
def test_signatures_are_scipys(name):
    def described(module):
        arguments = inspect.signature(getattr(module, name)).parameters.values()
        return [(a.name, a.kind, callable(a.default) or a.default) for a in arguments]

    assert described(to) == described(so)


@both_ways
@pytest.mark.parametrize("method", [None, *so._minimize.MINIMIZE_METHODS])
def test_each_of_scipys_methods_finds_the_minimum(method, wrap):
    result = to.minimize(wrap(rosen), START, method=method)
    assert result.success and isinstance(result, so.OptimizeResult)
    assert result.method in ("lm", "newton", "bfgs", "lbfgs", "cg", "nelder-mead", "quadratic")
    assert_allclose(result.x, 1, atol=1e-5)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "SLSQP", "CG", "TNC", "Newton-CG"])
def test_a_result_has_scipys_fields_and_survives_pickling(method):
    theirs = so.minimize(so.rosen, START, method=method, jac=so.rosen_der)
    ours = pickle.loads(pickle.dumps(to.minimize(so.rosen, START, method=method, jac=so.rosen_der)))
    assert set(theirs) <= set(ours)
    if "hess_inv" in theirs:
        assert_allclose(ours.hess_inv @ so.rosen_hess(ours.x), np.eye(5), atol=1e-6)


def test_a_gradient_that_comes_with_the_value_need_not_be_traceable():
    def both(x):
        gradient = np.zeros_like(x)
        gradient[::2] = 2 * (x[::2] - 1)
        gradient[1::2] = 2 * (x[1::2] - 1)
        return np.sum((x - 1) ** 2), gradient

    result = to.minimize(both, np.zeros(5000), jac=True)
    assert result.evaluation == "traced"
    assert_allclose(result.x, 1)


def test_a_wrong_gradient_is_reported_and_does_no_harm():
    with pytest.warns(so.OptimizeWarning, match="not that of the function"):
        assert_allclose(to.minimize(rosen, START, jac=lambda x: -so.rosen_der(x)).x, 1)


@both_ways
def test_constraints_of_every_kind_agree_with_slsqp(wrap):
    def constraints(module):
        return [
            module.LinearConstraint([[1, 2]], ub=1),
            module.NonlinearConstraint(
                wrap(lambda x: [x[0] ** 2 + x[1], x[0] ** 2 - x[1]]), -np.inf, 1
            ),
            {"type": "eq", "fun": wrap(lambda x, total: 2 * x[0] + x[1] - total), "args": (1,)},
        ]

    bounds = so.Bounds([0, -0.5], [1, 2])
    expected = so.minimize(rosen, [0.5, 0], constraints=constraints(so), bounds=bounds, tol=1e-13)
    for module in (so, to):
        result = to.minimize(wrap(rosen), [0.5, 0], constraints=constraints(module), bounds=bounds)
        assert result.success
        assert_allclose(result.x, expected.x, atol=1e-6)
        assert_allclose(result.multipliers[0], expected.multipliers[0], rtol=1e-4)


@pytest.mark.parametrize("test", [lambda p: p.sum() >= 1, lambda p: float(p[0]) >= 1])
def test_a_constraint_that_is_true_or_false_is_refused(test):
    with pytest.raises(TypeError, match="not True or False"):
        to.minimize(lambda p: p @ p, [1, 1], constraints={"type": "ineq", "fun": test})


def test_impossible_constraints_fail():
    apart = [{"type": "ineq", "fun": lambda x: x - 1}, {"type": "ineq", "fun": lambda x: -x}]
    assert not to.minimize(lambda x: x[0] ** 2, [0.5], constraints=apart).success


@both_ways
def test_limits_and_callbacks_stop_a_run(wrap):
    def stop(intermediate_result):
        raise StopIteration

    seen = []
    result = to.minimize(
        wrap(rosen), START, callback=seen.append, options={"maxiter": 3, "return_all": True}
    )
    assert (result.status, result.nit, len(seen), len(result.allvecs)) == (1, 3, 3, 4)
    assert to.minimize(wrap(rosen), START, callback=stop).status == 99
    limited = to.minimize(wrap(rosen), START, method="Nelder-Mead", options={"maxfev": 30})
    assert not limited.success and limited.nfev < 45


def test_an_option_that_is_unknown_or_changes_the_meaning_does_not_pass_in_silence():
    with pytest.raises(ValueError, match="keep_feasible"):
        to.minimize(rosen, [0, 0], constraints=to.LinearConstraint([1, 1], 0, 1, True))
    with pytest.warns(so.OptimizeWarning, match="maxitre"):
        to.minimize(rosen, START, options={"maxitre": 5})
    with pytest.raises(ValueError, match="Unknown solver"):
        to.minimize(rosen, START, method="simplex")
    with pytest.raises(TypeError):
        to.curve_fit(decay, X, X, maxiter=5)
    with pytest.raises(ValueError, match="scalar"):
        to.minimize(opaque(lambda x: x), START)
    with pytest.raises(ValueError):
        to.minimize(lambda x: x, START)


@both_ways
def test_scipys_wrong_minima_are_right_here(wrap):
    def tiny(x):
        return 1e-12 * np.sum((x - 3) ** 2)

    def saddle(x):
        return x[0] ** 2 + (x[1] ** 2 - 1) ** 2

    assert so.minimize(tiny, [0]).x == 0 and so.minimize(saddle, [1, 0]).fun > 0.99
    assert_allclose(to.minimize(wrap(tiny), [0]).x, 3, rtol=1e-6)
    assert to.minimize(wrap(saddle), [1, 0]).fun < 1e-10


@both_ways
def test_a_fit_is_right_at_any_scale(wrap):
    def line(x, height, center, width):
        return height * np.exp(-(((x - center) / width) ** 2))

    x, truth = 1.7e9 + X, [1e-12, 1.7e9 + 2, 0.5]
    y, start = line(x, *truth), [2e-12, 1.7e9 + 2.2, 0.7]
    fitted = to.curve_fit(wrap(line), x, y, start)[0]
    solved = to.least_squares(wrap(lambda p: line(x, *p) - y), start).x
    for found in (fitted, solved):
        assert_allclose(found - [0, 1.7e9, 0], [1e-12, 2, 0.5], rtol=1e-5)


def test_a_model_that_solves_an_equation_numerically_is_fitted():
    def logistic(t, rate, capacity):
        return scipy.integrate.odeint(lambda y, _: rate * y * (1 - y / capacity), 0.1, t)[:, 0]

    y = logistic(X, 2, 3) + NOISE
    expected, covariance = so.curve_fit(logistic, X, y, [1, 2], epsfcn=1e-8)
    found = to.curve_fit(logistic, X, y, [1, 2])
    assert_allclose(found[0], expected, rtol=1e-4)
    assert_allclose(found[1], covariance, rtol=0.05)
    assert to.least_squares(lambda p: logistic(X, *p) - y, [1, 2]).success


@pytest.mark.parametrize("route", ["args", "closure", "method"])
def test_an_arrays_dot_method_is_traced(route):
    matrix = np.random.default_rng(0).normal(size=(30_000, 8))
    target = np.tanh(matrix.sum(axis=1) / 4)

    class Holder:
        def __init__(self):
            self.matrix = matrix

        def loss(self, w):
            return loss(w, self.matrix)

    def loss(w, rows):
        return np.mean((np.tanh(rows.dot(w)) - target) ** 2)

    routes = {"args": loss, "closure": lambda w: loss(w, matrix), "method": Holder().loss}
    result = to.minimize(routes[route], np.zeros(8), (matrix,) if route == "args" else ())
    assert result.evaluation == "traced"
    assert_allclose(result.x, 0.25)


@pytest.mark.parametrize("dtype", [float, int, np.float32])
@pytest.mark.parametrize(
    ("model", "evaluation"),
    [
        (lambda x, a, b: a * np.exp(-b * x / 20), "traced"),
        (lambda x, a, b: a + b * (x - x.mean()) / x.std(), "traced"),
        (lambda x, a, b: a + b * (x - x[0]), "traced"),
        (lambda x, a, b: a * x + b * x.rolling(3, min_periods=1).mean() ** 2, "traced"),
        (lambda x, a, b: a + x * (b * x).std(), "callback"),
        (lambda x, a, b: a + b * x if isinstance(x, pd.Series) else a - b * x, "traced"),
    ],
)
def test_a_pandas_column_keeps_its_own_meaning(model, evaluation, dtype):
    x = pd.Series(np.arange(1, 13), np.arange(12)[::-1], dtype)
    y = model(x.astype(float), 2, 3)
    fitted, _, info, *_ = to.curve_fit(model, x, y, [1, 1], full_output=True)
    assert fitted == pytest.approx([2, 3])
    assert info["evaluation"] == evaluation


def test_a_function_may_use_the_pandas_column_that_it_is_given():
    fitted, _ = to.curve_fit(lambda x, a: a * x.to_numpy(), pd.Series(X), 2 * X, [1])
    assert_allclose(fitted, 2)


def test_a_cost_that_overflows_at_the_start_is_a_failure():
    result = to.least_squares(np.exp, [600.0, 1.0])
    assert not result.success and "not finite" in result.message
    assert result.jac.shape == (2, 2)


def test_masked_rows_are_left_out():
    y = np.ma.masked_array(decay(X, 2, 1, 0.5), X > 3)
    y.data[y.mask] = 1e6
    assert_allclose(to.curve_fit(decay, X, y)[0], [2, 1, 0.5])


@both_ways
def test_full_output_rebuilds_the_covariance(wrap):
    y = decay(X, 2, 1, 0.5) + NOISE
    p, covariance, info, _, _ = to.curve_fit(
        wrap(decay), X, y, [1, 1, 1], absolute_sigma=True, full_output=True
    )
    factor = np.triu(info["fjac"].T[:3])
    assert_allclose(np.linalg.inv(factor.T @ factor), covariance, rtol=1e-4)
    assert_allclose(info["fvec"], decay(X, *p) - y, atol=1e-14)


@both_ways
def test_a_small_maxfev_ends_a_fit(wrap):
    with pytest.raises(RuntimeError, match="Optimal parameters not found"):
        to.curve_fit(wrap(decay), X, decay(X, 2, 1, 0.5), [9, 9, 9], maxfev=3)


@pytest.mark.parametrize("form", ["traced", "sparsity", "sparse", "operator"])
def test_a_large_sparse_system_is_solved(form):
    size = 5000

    def broyden(x):
        f = (3 - x) * x + 1
        f[1:] -= x[:-1]
        f[:-1] -= 2 * x[1:]
        return f

    def jacobian(x):
        return scipy.sparse.diags_array(
            [[-1.0] * (size - 1), 3 - 2 * x, [-2.0] * (size - 1)], offsets=[-1, 0, 1]
        )

    start = -np.ones(size)
    keywords = {
        "sparse": {"jac": jacobian},
        "operator": {"jac": lambda x: aslinearoperator(jacobian(x))},
    }.get(form, {"jac_sparsity": jacobian(start)})
    result = to.least_squares(broyden if form == "traced" else opaque(broyden), start, **keywords)
    assert result.success and result.cost < 1e-24
    assert result.evaluation == ("traced" if form == "traced" else "callback")
    assert_allclose(result.jac @ start, jacobian(result.x) @ start, atol=1e-5)


@both_ways
@pytest.mark.parametrize("loss", ["linear", "soft_l1", "cauchy"])
def test_bounded_robust_least_squares_agrees_with_scipy(loss, wrap):
    y = decay(X, 2, 1, 0.5) + NOISE + (np.arange(X.size) % 17 == 3)
    keywords = {"loss": loss, "f_scale": 0.1, "bounds": ([0, 0, 0.55], 5)}
    function = wrap(lambda p: np.concatenate([decay(X, *p) - y, [0.1 * p[1]]]))
    expected = so.least_squares(function, [1, 1, 1], ftol=1e-14, xtol=1e-14, gtol=1e-14, **keywords)
    result = to.least_squares(function, [1, 1, 1], **keywords)
    assert_allclose(result.x, expected.x, rtol=2e-5)
    assert list(result.active_mask) == list(expected.active_mask)
    assert set(expected) <= set(result)


@pytest.mark.parametrize(
    "method", [None, "bisect", "brentq", "ridder", "toms748", "newton", "secant", "halley"]
)
def test_root_scalar_takes_each_method(method):
    result = to.root_scalar(
        lambda x, a: (x**3 - a, 3 * x**2, 6 * x), 2, method, [0, 3], True, True, x0=1, x1=2
    )
    assert (result.converged, result.flag) == (True, "converged")
    assert result.root == pytest.approx(2 ** (1 / 3), rel=1e-14)


def test_a_second_start_leads_to_the_root_that_scipy_finds():
    for function, x0, x1 in [(np.sin, 1.5, 3), (lambda x: x * x - 4, 0, -1)]:
        theirs = so.root_scalar(function, x0=x0, x1=x1).root
        assert to.root_scalar(function, x0=x0, x1=x1).root == pytest.approx(theirs)


@pytest.mark.parametrize("xtol", [None, 1e-4])
def test_a_bracket_takes_about_as_many_calls_as_scipys(xtol):
    ours, theirs = (
        module.root_scalar(lambda x: math.cos(x) - x, bracket=[0, 2], xtol=xtol)
        for module in (to, so)
    )
    assert ours.converged and ours.function_calls <= theirs.function_calls + 3


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_pole_is_not_a_root():
    assert not to.root_scalar(lambda x: 1 / (x - 1), bracket=[0, 3], xtol=1e-3).converged
    assert so.root_scalar(math.tan, bracket=[1, 2]).converged
    assert not to.root_scalar(math.tan, bracket=[1, 2]).converged
    with pytest.raises(ValueError, match="different signs"):
        to.root_scalar(math.cos, bracket=[0, 1])


@both_ways
@pytest.mark.parametrize("ranges", [[(-3, 3)], [slice(-3, 3, 0.5), (-2, 2)]])
def test_brute_agrees_with_scipy(ranges, wrap):
    function = wrap(lambda x, a: np.sum((x - a) ** 2 + np.sin(5 * x)))
    for finish in (None, so.fmin):
        keywords = {"args": (0.4,), "full_output": True, "finish": finish}
        pairs = zip(
            to.brute(function, ranges, **keywords),
            so.brute(function, ranges, **keywords),
            strict=True,
        )
        for ours, theirs in pairs:
            assert_allclose(ours, theirs, atol=1e-12, strict=True)
    assert_allclose(
        to.brute(function, ranges, (0.4,)), so.brute(function, ranges, (0.4,)), atol=1e-3
    )


@both_ways
def test_brute_passes_over_nan(wrap):
    with np.errstate(invalid="ignore"):
        assert to.brute(wrap(lambda x: x[0] - np.sqrt(x[0])), [(-1, 1)]) == pytest.approx([0.25])
