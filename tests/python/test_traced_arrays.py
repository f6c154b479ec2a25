"""Arrays, linear algebra and SciPy in a trace: values and slopes against the real calls."""

import os
import threading
import types
from dataclasses import dataclass

import numpy as np
import pytest
import random_programs
from pytest import approx
from scipy import integrate, linalg, optimize, signal, sparse, spatial, special, stats

import talweg
import talweg.optimize

RANDOM = np.random.default_rng(5)
POINT, DIRECTION = RANDOM.uniform(0.3, 1.5, (2, 12))
SQUARE, DATA = RANDOM.normal(size=(6, 6)), RANDOM.uniform(0.05, 0.95, 12)
SPARSE = sparse.random(9, 12, 0.3, "csr", random_state=RANDOM)
COUNTS = np.arange(12) % 5


def assert_traced_rightly(function):
    def weighed(p):
        values = np.ravel(function(p))
        return values @ np.cos(np.arange(values.size))

    # The trace is checked against a real call at the point.
    gradient = talweg.grad(weighed)
    slope = (weighed(POINT + 1e-6 * DIRECTION) - weighed(POINT - 1e-6 * DIRECTION)) / 2e-6
    assert gradient(POINT) @ DIRECTION == approx(slope, rel=2e-5, abs=1e-7)
    assert gradient.evaluation == "traced", gradient.reason


def test_random_programs_are_traced_rightly_or_not_at_all():
    count = int(os.environ.get("TALWEG_PROGRAM_COUNT", 1000))
    outcomes = random_programs.run(range(count))
    assert not outcomes["wrong"], outcomes["wrong"][0]
    assert len(outcomes["traced"]) > 0.7 * count
    assert len(outcomes["rounding"]) < 0.005 * count


def test_results_that_numpy_keeps_in_single_precision_are_not_traced_as_doubles():
    assert not random_programs.run([7016067, 7023333])["wrong"]


@pytest.mark.parametrize("ufunc", [np.add, np.multiply])
def test_a_write_by_index_to_a_traced_constant_is_not_dropped(ufunc):
    def function(p):
        counts = np.ones_like(p[:2, None], int)
        ufunc.at(counts, [-1], 2)
        return np.sum(counts) * p[0] ** 3  # At zero, no check of the trace could see the loss.

    gradient = talweg.grad(function)
    gradient(np.zeros(2))
    assert gradient(np.ones(2))[0] == approx(3 * (1 + ufunc(1, 2)), rel=1e-6)
    assert f"{ufunc.__name__}.at" in gradient.reason


def general(p):
    return SQUARE + np.outer(p[:6], p[6:])


def definite(p):
    """Above the diagonal it is not symmetric, so it shows which triangle is read."""
    return SQUARE @ SQUARE.T + np.diag(1 + p[:6]) + 0.01 * np.triu(general(p), 1)


def turns(p):
    matrix = np.eye(3)
    matrix[0, 0] = matrix[1, 1] = np.cos(p[0])
    matrix.flat[1::2] += p[1]
    return matrix.dot(p[3:6])


def imports_inside(p):
    from numpy import zeros

    padded = zeros(14)
    padded[1:-1] = p
    return np.diff(padded) ** 2


@dataclass
class Mesh:
    matrices: dict

    def stiffness(self, p):
        return self.matrices["sparse"].T @ np.tanh(self.matrices["sparse"].dot(np.asarray(p)))

    def __call__(self, p):
        return self.stiffness(p)[:6] + self.matrices["dense"][0].dot(p[:6])


def sums_impedances(p):
    total = np.zeros(5, complex)
    for resistance, time in p.reshape(-1, 2):
        total += resistance / (1 + 1j * np.arange(5) * time)
    return np.r_[total.real, total.imag]


def scatters(p):
    total = np.zeros((3, 5))
    np.add.at(total, (COUNTS % 3, COUNTS), p**2)
    np.maximum.at(total[0], COUNTS, p)
    return total


SPACE = types.SimpleNamespace(turns=turns)
IDIOMS = {
    "plain array": turns,
    "namespace": lambda p: SPACE.turns(p),
    "import": imports_inside,
    "object": Mesh({"sparse": SPARSE, "dense": [SQUARE]}),
    "complex": sums_impedances,
    "at": scatters,
    "rosen": optimize.rosen,
    "sparse, right": lambda p: p[:9] @ SPARSE,
    "sparse, matrix": lambda p: SPARSE @ np.outer(p, p[:2]),
    "sparse, star": lambda p: sparse.csr_matrix(SPARSE) * p,
    "sparse, made": lambda p: (sparse.diags([-1.0, 2], [-1, 0], (12, 12)) * 2) @ p,
    "stack of products": lambda p: p.reshape(2, 1, 2, 3) @ general(p).reshape(3, 3, 4),
    "einsum": lambda p: np.einsum("i,ij,j...->...", p[:6], general(p), general(p).T),
    "solve": lambda p: np.linalg.solve(general(p), p.reshape(6, 2)),
    "stack of solves": lambda p: np.linalg.solve(general(p).reshape(4, 3, 3), p[:3]),
    "inv": lambda p: np.linalg.inv(general(p)) + linalg.inv(general(p).T),
    "det": lambda p: np.linalg.det(general(p)) + linalg.det(general(p)[:3, :3]),
    "slogdet": lambda p: np.linalg.slogdet(general(p))[0] * np.linalg.slogdet(general(p))[1],
    "cholesky": lambda p: np.linalg.cholesky(definite(p)) + linalg.cholesky(definite(p)),
    "cho_solve": lambda p: linalg.cho_solve(linalg.cho_factor(definite(p)), p[6:]),
    "triangular": lambda p: linalg.solve_triangular(definite(p), p[6:], "T", True, True),
    "positive": lambda p: linalg.solve(definite(p), p[6:], assume_a="pos", check_finite=False),
    "eigvalsh": lambda p: np.linalg.eigvalsh(definite(p), "U") * linalg.eigvalsh(definite(p)),
    "power": lambda p: np.linalg.matrix_power(general(p), 3),
    "logsumexp": lambda p: special.logsumexp(900 * p.reshape(3, 4), 1, DATA[:4]),
    "softmax": lambda p: special.softmax(p.reshape(3, 4), 0) + special.log_softmax(p[:4]),
    "pdist": lambda p: spatial.distance.squareform(spatial.distance.pdist(p.reshape(4, 3))),
    "cdist": lambda p: spatial.distance.cdist(p.reshape(2, 6), SQUARE, "sqeuclidean"),
    "signal": lambda p: signal.fftconvolve(p[:5], p, "same"),
    "normal": lambda p: stats.multivariate_normal.logpdf(SQUARE, p[6:], definite(p)),
}


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_traced_rightly(name):
    assert_traced_rightly(IDIOMS[name])


# A small array could get by as an array of objects, so these are tried on a long one.
LONG = {
    "cross": lambda p: np.cross(p.reshape(-1, 3), p[::-1].reshape(-1, 3) ** 2),
    "trapezoid": lambda p: np.trapezoid(p, p**2),
    "gradient": lambda p: np.gradient(p.reshape(-1, 6), 0.1, np.cumsum(DATA[:6]))[1],
    "tensordot": lambda p: np.tensordot(p.reshape(-1, 6), SQUARE, 1),
    "r_ and c_": lambda p: np.c_[np.r_[0, p], np.append(p, 1)],
    "full": lambda p: np.full((2, p.size), p),
    "outer": lambda p: np.outer(np.atleast_2d(p), DATA),
    "block": lambda p: np.block([[p, p[:2]], [p[:2], p]]),
    "vander": lambda p: np.vander(p, 4),
    "cov": lambda p: np.cov(p.reshape(3, -1)),
    "integral": lambda p: integrate.cumulative_trapezoid(p, initial=0),
    "series": lambda p: np.polynomial.polynomial.polyval(p, p[:3]),
}


@pytest.mark.parametrize("name", LONG)
def test_numpys_own_code_is_traced_on_long_arrays(name):
    assert_traced_rightly(lambda p: LONG[name](np.sin(np.resize(p, 9000) * np.arange(9000) / 999)))


CONTINUOUS = {
    **dict.fromkeys(("norm", "expon", "cauchy", "laplace", "logistic", "gumbel_r"), 0),
    **dict.fromkeys(("t", "gamma", "chi2", "lognorm", "weibull_min", "exponnorm"), 1),
    **{"uniform": 0, "beta": 2, "f": 2},
}


@pytest.mark.parametrize("method", ["logpdf", "pdf", "cdf"])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_distribution_is_traced_rightly(name, method):
    # Some values lie outside the support.
    x = DATA if method == "logpdf" else 4 * DATA - 1

    def function(p):
        shapes = 3 * p[2 : 2 + CONTINUOUS[name]]
        return getattr(getattr(stats, name), method)(x, *shapes, loc=-p[0] / 9, scale=1 + p[1])

    assert_traced_rightly(function)


@pytest.mark.parametrize("method", ["logpmf", "pmf", "cdf"])
@pytest.mark.parametrize("name", ["poisson", "binom", "nbinom", "bernoulli", "geom"])
def test_a_discrete_distribution_is_traced_rightly(name, method):
    k = np.ones(12) if method == "logpmf" else COUNTS - 1
    first = {"binom": [3], "nbinom": [2.5]}.get(name, [])
    assert_traced_rightly(lambda p: getattr(getattr(stats, name)(*first, p / 2), method)(k))


@pytest.mark.parametrize("shape", [0.01, 0.3, 1, 7.5, 300, 1e4])
def test_the_tails_of_distributions_keep_their_digits(shape):
    shares = [1e-3, 0.02, 0.4, 0.5, 0.6, 0.98, 1 - 1e-9]
    for family in (stats.gamma(shape), stats.beta(shape, 2.5), stats.t(max(shape, 0.3))):
        for x in family.ppf(shares):
            slope = talweg.grad(lambda p, family=family: family.cdf(p[0]))
            assert slope([x]) == approx(family.pdf(x), rel=1e-5)
            assert slope.evaluation == "traced"


def test_a_batch_keeps_a_write_in_place_and_each_fits_own_x():
    def model(x, a, k):
        y = a * np.exp(-k * (x - x[0]))
        np.clip(y, 0, 10, out=y)
        return y

    # The first, middle and last curves begin at one x.
    x = np.linspace(0, 4, 30) + np.array([0, 1, 0, 2, 0])[:, None]
    y = [model(row, a, 1) for row, a in zip(x, [5, 30, 60, 8, 20], strict=True)]
    assert talweg.fit_batch(model, x, y, [9, 1]).values["a"] == approx([5, 30, 60, 8, 20], rel=1e-4)


def test_a_batch_whose_fits_have_their_own_x_is_traced_through_asarray():
    x = RANDOM.uniform(0, 3, (4, 20))
    found = talweg.fit_batch(lambda x, a, k: a * np.exp(-k * np.asarray(x)), x, 2 * np.exp(-x))
    assert found.evaluation == "traced"
    assert found.values["k"] == approx(1)


def test_peaks_that_are_broadcast_make_a_formula_in_x():
    def model(x, *p):
        heights, centers = np.reshape(p, (2, -1))
        return np.exp(-((x[:, None] - centers) ** 2)) @ heights

    x, truth = np.linspace(0, 60, 300), np.r_[np.ones(20), 1 + 3 * np.arange(20)]
    result = talweg.fit(model, x, model(x, *truth), truth + 0.01)
    assert result.predictors == ["x"]
    assert result.predict({"x": DATA}) == approx(model(DATA, *truth))


def test_terms_that_cancel_are_not_taken_for_noise():
    slope = talweg.grad(lambda w: np.sum(w) - 1)
    for size in (10, 50, 77, 1000):
        assert slope(np.full(size, 1 / size)) == approx(1)
        assert slope.evaluation == "traced"


def test_the_remainder_is_exact_and_sinc_is_smooth():
    x = np.arange(500) * 0.001
    result = talweg.fit(lambda x, a: a * (x % 0.1), x, 2 * (x % 0.1))
    assert (result.evaluation, result.objective) == ("traced", approx(0, abs=1e-25))
    for at in (0, 1e-7):
        assert talweg.hessian(lambda p: np.sinc(p[0]))([at]) == approx(-(np.pi**2) / 3)


def test_other_threads_see_their_own_numpy_during_a_trace():
    found, zeros = [], np.zeros

    def look():
        found.append((np.zeros is zeros, type(np.zeros(2))))

    thread = threading.Thread(target=look)

    def function(p):
        u = np.zeros(2)
        u[:] = p
        if not found:
            thread.start()
            thread.join()
        return u @ u

    assert talweg.grad(function)([1, 2]) == approx([2, 4])
    assert found == [(True, np.ndarray)]


def test_a_cache_that_a_mirrored_function_fills_holds_plain_arrays():
    cache = {}

    def function(p):
        p = np.asarray(p)
        if "weights" not in cache:
            cache["weights"] = np.arange(2.0) + 1
        return cache["weights"].dot(p)

    slope = talweg.grad(function)
    assert slope([1, 2]) == approx([1, 2])
    assert (slope.evaluation, type(cache["weights"])) == ("traced", np.ndarray)


CALLS = 0


def test_a_mirrored_function_still_assigns_to_its_globals():
    def function(p):
        global CALLS
        CALLS += 1
        return np.sum(np.asarray(p) ** 2)

    slope = talweg.grad(function)
    assert slope([1, 2]) == approx([2, 4])
    assert (slope.evaluation, CALLS) == ("traced", 3)


def branches(p):
    return np.sum(p**2) if p[0] > 0 else np.sum(p**4)


LINE = branches.__code__.co_firstlineno + 1
WHERE = rf"it branches on a parameter \(test_traced_arrays.py, line {LINE}\)"


def test_a_large_function_that_is_not_traced_says_so_before_it_runs():
    with pytest.warns(RuntimeWarning, match=f"201 calls: {WHERE}") as caught:
        talweg.minimize(branches, np.ones(200), max_iter=0)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "run",
    [
        lambda **require: talweg.minimize(branches, [1, 2], **require),
        lambda **require: talweg.minimize(np.sum, [1], subject_to=(branches, 0, 1), **require),
        lambda **require: talweg.root(branches, [1], **require),
        lambda **require: talweg.grad(branches, **require)([1, 2]),
        lambda **require: talweg.fit(lambda x, a: x * branches(a * x), DATA, DATA, **require),
        lambda **require: talweg.fit_batch(
            lambda x, a: x * branches(a * x), DATA, [DATA], **require
        ),
        lambda **require: talweg.optimize.minimize(branches, [1, 2], **require),
        lambda **require: talweg.optimize.least_squares(branches, [1, 2], **require),
        lambda **require: talweg.optimize.curve_fit(
            lambda x, a: x * branches(a * x), DATA, DATA, **require
        ),
    ],
)
def test_tracing_can_be_required(run):
    with pytest.raises(talweg.InputError, match=WHERE):
        run(trace="require")
    assert run() is not None
