"""Large sparse problems, against closed forms and SciPy."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.spatial
from scipy import sparse
from scipy.sparse.linalg import spsolve

import talweg
from talweg import optimize


def equal(function):
    return optimize.NonlinearConstraint(function, 0, 0)


def below(function, limit=0):
    return optimize.NonlinearConstraint(function, -np.inf, limit)


def solved(cost, start, *constraints, bounds=None):
    result = optimize.minimize(cost, start, constraints=constraints, bounds=bounds)
    assert (result.success, result.method) == (True, "interior-point"), result.message
    return result


@pytest.mark.parametrize("seed", range(6))
def test_order_constraints_give_the_isotonic_regression_in_any_units(seed):
    random = np.random.default_rng(seed)
    n, unit, weight = random.integers(150, 1500), *10.0 ** random.integers(-4, 5, 2)
    y = unit * (np.linspace(0, 3, n) ** 2 + random.normal(0, 0.5, n))
    result = solved(
        lambda x: weight * np.sum((x - y) ** 2), np.zeros(n), below(lambda x: x[:-1] - x[1:])
    )
    assert result.x == pytest.approx(scipy.optimize.isotonic_regression(y).x, abs=1e-9 * unit)


def test_a_projection_on_the_simplex_meets_its_bounds_exactly_and_gives_the_multiplier():
    y = np.random.default_rng(0).normal(0, 0.05, 800)
    level = scipy.optimize.brentq(lambda t: np.maximum(y - t, 0).sum() - 1, -1, 1, xtol=1e-16)
    result = optimize.minimize(
        lambda x: np.sum((x - y) ** 2) / 2,
        np.zeros(y.size),
        method="SLSQP",
        bounds=optimize.Bounds(0, np.inf),
        constraints=equal(lambda x: np.sum(x) - 1),
    )
    assert result.success
    assert np.array_equal(result.x == 0, y < level)
    assert result.x == pytest.approx(np.maximum(y - level, 0), abs=1e-13)
    assert result.multipliers == pytest.approx([-level], rel=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_sparse_linear_programs_agree_with_highs(seed):
    random = np.random.default_rng(seed)
    n = 300
    matrix = sparse.random(200, n, 0.02, "csr", random_state=seed)
    matrix.data = np.round(4 * matrix.data - 1)  # Whole numbers make ties.
    cost, limits = np.round(random.normal(0, 2, n)), random.integers(0, 3, 200)
    rows = optimize.LinearConstraint(matrix, -np.inf, limits)
    result = solved(lambda x: cost @ x, np.zeros(n), rows, bounds=optimize.Bounds(0, 1))
    truth = scipy.optimize.linprog(cost, matrix, limits, bounds=(0, 1))
    assert result.fun == pytest.approx(truth.fun, rel=1e-10)


def test_a_hanging_chain_is_a_catenary():
    links = 600
    t = np.linspace(0, 1, links + 1)

    def lengths(z):
        x, y = z[: t.size], z[t.size :]
        stretch = (np.diff(x) ** 2 + np.diff(y) ** 2) * (links / 2) ** 2 - 1
        return np.hstack([stretch, x[:1], y[:1], x[-1:] - 1, y[-1:]])

    result = solved(lambda z: np.mean(z[t.size :]), np.r_[t, 2 * t * (t - 1)], equal(lengths))
    a = scipy.optimize.brentq(lambda a: a * np.sinh(0.5 / a) - 1, 0.1, 1)
    x, y = result.x.reshape(2, -1)
    assert y == pytest.approx(a * (np.cosh((x - 0.5) / a) - np.cosh(0.5 / a)), abs=1e-4)


def test_repeated_and_redundant_constraints_change_nothing():
    y = np.random.default_rng(1).normal(size=400)
    pairs = equal(lambda x: x[::2] - x[1::2])
    limits = [
        below(lambda x: x, 0.5),
        below(lambda x: 2 * x, 1),
        below(lambda x: x[::2] + x[1::2], 1),
    ]
    result = solved(lambda x: np.sum((x - y) ** 2), np.zeros(400), pairs, pairs, *limits)
    assert result.x == pytest.approx(np.repeat(np.minimum(y.reshape(-1, 2).mean(1), 0.5), 2))


@pytest.mark.parametrize("n", [12, 60, 500])
def test_a_minimax_with_many_equal_terms_converges_at_every_size(n):
    """Each pair of neighbours gives a term, and all are 1 at the answer."""

    def terms(z):
        x = z[:-1]
        return np.hstack([(x - 1) ** 2, (x + 1) ** 2, 1 + (x[1:] - x[:-1]) ** 2]) - z[-1]

    start = np.random.default_rng(n).normal(size=n + 1)
    result = optimize.minimize(lambda z: z[-1], start, constraints=below(terms))
    assert result.success, result.message
    assert result.x == pytest.approx(np.r_[np.zeros(n), 1], abs=1e-8)


def test_the_curvature_of_distant_constraints_does_not_shorten_the_steps():
    """MAXQ, as the least number that is above each square."""
    n = 3000
    start = np.r_[np.arange(1, n + 1) * np.repeat([1.0, -1], n // 2), n**2 + 1]
    result = solved(lambda z: z[-1], start, below(lambda z: z[:-1] ** 2 - z[-1]))
    assert result.fun == pytest.approx(0, abs=1e-12)
    assert result.nit < 100


@pytest.mark.parametrize("n", [9, 14, 30, 51])
def test_a_power_flow_with_redundant_limits_converges_at_every_size(n):
    """Every line is doubled and limited twice, no angle is fixed, and many costs are equal."""
    random = np.random.default_rng(n)
    i = np.r_[np.arange(n), random.integers(0, n, n // 3)]
    j = (i + np.r_[np.ones(n, int), random.integers(2, 5, n // 3)]) % n
    lines = np.tile(np.eye(n)[:, i] - np.eye(n)[:, j], 2)
    demand, cost = random.uniform(0.2, 0.6, n), random.integers(1, 4, n)

    def flows(z):
        return 5 * np.sin(z[:n] @ lines)

    constraints = [
        equal(lambda z: lines @ flows(z) - z[n:] + demand),
        equal(lambda z: np.sum(z[n:]) - demand.sum()),
        optimize.NonlinearConstraint(flows, -0.1, 0.1),
        below(lambda z: flows(z) ** 2, 0.01),
    ]
    bounds = [(None, None)] * n + [(0, 1)] * n
    result = optimize.minimize(
        lambda z: cost @ z[n:], np.zeros(2 * n), bounds=bounds, constraints=constraints
    )
    # The angles are so small that the flows are nearly linear in them.
    linear = np.c_[5 * lines.T, np.zeros(lines.T.shape)]
    balance = lines @ linear - np.eye(n, 2 * n, n)
    limits = np.full(2 * len(linear), 0.1)
    truth = scipy.optimize.linprog(
        np.r_[np.zeros(n), cost], np.r_[linear, -linear], limits, balance, -demand, bounds
    )
    assert result.success, result.message
    assert result.fun == pytest.approx(truth.fun, rel=1e-4)


def test_a_saddle_is_left():
    """The start is stationary on the sphere: it is the second eigenvector."""
    weights = np.arange(1.0, 301)
    sphere = equal(lambda x: np.sum(x**2) - 1)
    assert solved(lambda x: np.sum(weights * x**2), np.eye(300)[1], sphere).fun == pytest.approx(1)


def test_contradictory_constraints_are_infeasible():
    rising = below(lambda x: x[:-1] - x[1:] + 0.01)
    result = optimize.minimize(
        lambda x: np.sum(x**2), np.zeros(500), constraints=rising, bounds=optimize.Bounds(0, 1)
    )
    assert not result.success
    assert "meets the constraints" in result.message


@pytest.mark.parametrize("cost", [lambda x: -np.sum(x), lambda x: np.sum(np.exp(-x))])
def test_an_objective_with_no_minimum_is_not_converged(cost):
    rising = below(lambda x: x[:-1] - x[1:])
    assert not optimize.minimize(cost, np.zeros(402), constraints=rising).success


@pytest.mark.parametrize("cap", [np.inf, 1e13])
def test_a_ray_is_soon_called_unbounded_unless_a_far_limit_ends_it(cap):
    limits = [below(np.diff, 1), below(lambda x: x[0], cap)]
    result = optimize.minimize(lambda x: -np.sum(x), np.zeros(500), constraints=limits)
    assert result.nit < 100
    if cap == np.inf:
        assert "without end" in result.message
    else:
        assert result.x == pytest.approx(cap + np.arange(500), rel=1e-12)


@pytest.mark.parametrize("width", [1, 2, 4, 5, 8, 11])
def test_rows_that_are_picked_by_index_have_the_gradient_worked_by_hand(width):
    random = np.random.default_rng(width)
    runs = np.r_[np.repeat([3, 9, 4], [37, 8, 90]), np.arange(5, 50)]
    i = np.r_[runs, random.integers(0, 50, 123)]
    j = np.r_[random.integers(0, 50, 123), runs]
    seen, (u, v) = random.normal(size=i.size), random.normal(size=(2, 50, width))

    def misfits(p):
        u, v = p.reshape(2, 50, width)
        return np.sum(u[i] * v[j], axis=1) - seen

    expected = np.zeros((2, 50, width))
    np.add.at(expected[0], i, 2 * misfits(np.r_[u, v])[:, None] * v[j])
    np.add.at(expected[1], j, 2 * misfits(np.r_[u, v])[:, None] * u[i])
    gradient = talweg.grad(lambda p: np.sum(misfits(p) ** 2))
    assert gradient(np.r_[u, v].ravel()) == pytest.approx(expected.ravel())
    assert gradient.evaluation == "traced"


def test_many_small_blocks_that_share_variables_agree_with_a_dense_solve():
    random = np.random.default_rng(0)
    count, shared = 300, 12
    own, common = np.repeat(np.arange(count), 6), random.integers(0, shared, 6 * count)
    weights, seen = random.normal(size=(2, own.size))
    matrix = np.c_[np.eye(shared)[common], weights[:, None] * np.eye(count)[own]]
    found = optimize.least_squares(
        lambda p: p[common] + weights * p[shared + own] - seen, np.zeros(shared + count)
    )
    assert found.x == pytest.approx(np.linalg.lstsq(matrix, seen, rcond=None)[0], abs=1e-8)


def test_short_records_serve_as_residuals_and_as_constraints():
    """Each point is to have the direction of its target."""
    targets = np.random.default_rng(0).normal(size=(200, 3))
    lengths = np.linalg.norm(targets, axis=1, keepdims=True)

    def turns(p):
        points = p.reshape(-1, 3)
        return (points / np.linalg.norm(points, axis=1, keepdims=True) - targets / lengths).ravel()

    jacobian = optimize.least_squares(turns, targets.ravel(), max_nfev=1).jac
    across = [(np.eye(3) - np.outer(t, t) / (t @ t)) / np.sqrt(t @ t) for t in targets]
    assert jacobian == pytest.approx(scipy.linalg.block_diag(*across))

    def cubes(p):
        points = p.reshape(-1, 3)
        return (points * np.sum(points**2, axis=1, keepdims=True) - targets * lengths**2).ravel()

    result = solved(lambda p: p @ p, 1.3 * targets.ravel(), equal(cubes))
    assert result.x == pytest.approx(targets.ravel())


def test_an_ill_conditioned_problem_with_only_bounds_is_solved():
    """A string under a load touches the floor from a point that has a closed form."""
    n, load, depth = 4000, 8.0, 0.25
    t = np.linspace(0, 1, n + 1)

    def energy(u):
        return n / 2 * np.sum(np.diff(u) ** 2) + load * np.sum(u) / n

    upper = np.r_[0, np.full(n - 1, np.inf), 0]
    lower = np.r_[0, np.full(n - 1, -depth), 0]
    result = solved(energy, np.zeros(n + 1), bounds=optimize.Bounds(lower, upper))
    clear = np.maximum(np.sqrt(2 * depth / load) - np.minimum(t, 1 - t), 0)
    assert result.x == pytest.approx(load / 2 * clear**2 - depth, abs=1e-9)


def test_a_callback_stops_the_interior_point_method():
    def stop(intermediate_result):
        if intermediate_result.nit == 3:
            raise StopIteration

    rising = below(lambda x: x[:-1] - x[1:])
    y = np.sin(np.arange(500.0))
    result = optimize.minimize(lambda x: np.sum((x - y) ** 2), y, constraints=rising, callback=stop)
    assert (result.success, result.nit) == (False, 3)


def test_gtol_is_not_met_at_a_minimum_of_the_barrier():
    y = np.linspace(-1, 1, 300)
    result = talweg.minimize(
        lambda x: np.sum((x - y) ** 2),
        y**2,
        bounds=[(0, 1)] * 300,
        method="interior-point",
        gtol=1e-6,
    )
    assert result.converged
    assert result.x == pytest.approx(np.maximum(y, 0), abs=1e-6)


def test_the_method_is_refused_for_a_callback():
    with pytest.raises(talweg.InputError, match="second derivatives"):
        talweg.minimize(lambda x: float(x[0]) ** 2, [1.0], method="interior-point")


@pytest.mark.parametrize("wind", [0, 0.3])
def test_a_root_on_a_grid_agrees_with_newton_on_superlu(wind):
    n = 60
    line = sparse.diags([-1 - wind, 2, wind - 1], [-1, 0, 1], (n, n), dtype=float)
    operator, gain = sparse.kronsum(line, line).tocsr(), 6 / (n + 1) ** 2
    u = np.zeros(n * n)
    for _ in range(8):
        jacobian = operator - sparse.diags(gain * np.exp(u))
        u -= spsolve(jacobian.tocsc(), operator @ u - gain * np.exp(u))
    result = talweg.root(lambda v: operator @ v - gain * np.exp(v), np.zeros(n * n))
    assert result.converged
    assert result.x == pytest.approx(u, abs=1e-12)


def test_a_large_singular_system_has_a_root_and_an_inconsistent_one_has_none():
    def flows(u, source):
        flux = np.sinh(np.diff(u))
        return np.diff(np.hstack([[0], flux, [0]])) + source

    source = np.cos(np.linspace(0, np.pi, 300)) / 100
    result = talweg.root(lambda u: flows(u, source), np.zeros(300))
    assert result.converged
    assert np.diff(result.x) == pytest.approx(np.arcsinh(-np.cumsum(source)[:-1]))
    assert talweg.root(lambda u: flows(u, source + 0.01), np.zeros(300)).status == "no_root"


@pytest.mark.parametrize("traced", [True, False])
def test_sparse_least_squares_solves_an_ill_conditioned_chain(traced):
    n = 3000
    t = np.linspace(0, 1, n)
    truth = np.sin(3 * t)

    def image(u):
        return np.hstack([u[:1], u[:-2] - 2 * u[1:-1] + u[2:] - u[1:-1] ** 3 / n**2, u[-1:]])

    seen = image(truth)
    pattern = None if traced else sparse.diags([1.0, 1, 1], [-1, 0, 1], (n, n))
    wrap = (lambda u: u) if traced else (lambda u: np.array(u.tolist()))
    result = optimize.least_squares(lambda u: image(wrap(u)) - seen, t, jac_sparsity=pattern)
    assert result.success
    assert result.x == pytest.approx(truth, abs=1e-7)


def test_a_fit_keeps_to_a_constraint_in_every_row():
    random = np.random.default_rng(2)
    x = np.linspace(0, 1, 20_000)
    y = 1 + 2 * x + random.normal(0, 0.1, x.size)
    result = talweg.fit("a + b*x", x, y, subject_to="fit >= y")
    # Only the corners of the hull can touch the line.
    hull = scipy.spatial.ConvexHull(np.c_[x, y]).vertices
    design = np.c_[np.ones(x.size), x]
    truth = scipy.optimize.minimize(
        lambda p: np.mean((design @ p - y) ** 2),
        [2.0, 2.0],
        jac=lambda p: 2 * (design @ p - y) @ design / x.size,
        constraints=scipy.optimize.LinearConstraint(design[hull], y[hull]),
        tol=1e-14,
    )
    assert result.converged
    assert list(result.values.values()) == pytest.approx(truth.x, rel=1e-6)
    assert result.warns("at_constraint")
