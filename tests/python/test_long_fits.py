"""Long fits, which go by way of a sample, against SciPy and against fits of all their rows."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import talweg

ROWS = 30_011


def peaks(x, *p):
    terms = zip(p[0:-1:3], p[1::3], p[2::3], strict=True)
    return sum(h / (1 + ((x - c) / w) ** 2) for h, c, w in terms) + p[-1]


def drawn(seed, shuffled):
    random = np.random.default_rng(seed)
    x = np.linspace(0, 30, ROWS)
    truth = np.r_[1, 5, 1, 0.6, 15, 1.5, 0.8, 25, 0.7, 0.1] * random.uniform(0.95, 1.05, 10)
    if shuffled:
        x = random.permutation(x)
    return x, peaks(x, *truth) + random.normal(0, 0.05, ROWS), truth


def assert_as_with_every_row(x, y, start, **options):
    """A limit on the iterations asks for one plain descent."""
    found = talweg.fit(peaks, x, y, start, **options)
    plain = talweg.fit(peaks, x, y, start, max_iter=200, **options)
    assert found.converged and plain.converged
    assert np.all(np.abs(found.x - plain.x) < 1e-4 * np.sqrt(np.diag(plain.covariance)))
    np.testing.assert_allclose(np.diag(found.covariance), np.diag(plain.covariance), rtol=1e-5)
    return found


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_long_fit_has_the_digits_and_errors_of_all_its_rows(shuffled):
    x, y, truth = drawn(1, shuffled)
    found = assert_as_with_every_row(x, y, truth * 1.02)
    peer = least_squares(lambda p: peaks(x, *p) - y, found.x, "3-point", method="lm", ftol=1e-15)
    covariance = np.linalg.inv(peer.jac.T @ peer.jac) * 2 * peer.cost / (ROWS - len(truth))
    np.testing.assert_allclose(found.x, peer.x, rtol=1e-8)
    np.testing.assert_allclose(np.diag(found.covariance), np.diag(covariance), rtol=1e-6)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "poisson"])
def test_long_fits_under_other_losses_end_where_plain_descents_do(loss):
    x, y, truth = drawn(2, True)
    if loss == "poisson":
        truth[::3] *= 100
        assert_as_with_every_row(
            x, np.random.default_rng(0).poisson(peaks(x, *truth)), truth * 1.02, loss=loss
        )
    else:
        y[::40] += 1
        assert_as_with_every_row(x, y, truth * 1.02, loss=loss, loss_scale=0.1)


@pytest.mark.parametrize("rows_wide", [1, 3, 10, 30])
@pytest.mark.parametrize("height", [0.15, 1])
def test_a_peak_that_a_sample_barely_sees_is_not_lost(rows_wide, height):
    for seed in range(3):
        x, _, truth = drawn(seed, False)
        truth[3:6] = height * (2 if rows_wide < 10 else 1), truth[4], rows_wide * x[1]
        y = peaks(x, *truth) + np.random.default_rng(seed).normal(0, 0.03, ROWS)
        assert_as_with_every_row(x, y, truth)


def test_rows_that_a_sample_never_meets_count_in_full():
    x, y, truth = drawn(3, False)
    sigma = np.ones(ROWS)
    sigma[::23] = 1e-3
    assert_as_with_every_row(x, y, truth * 1.02, weights=sigma**-2)


def test_exact_data_are_fitted_where_a_sample_is_too_small_to_square():
    x = np.arange(float(ROWS))
    y = 2 * np.exp(-(((x - 2300) / 0.6) ** 2))
    found = talweg.fit("h*exp(-((x - c)/w)^2)", x, y, {"h": 1.8, "c": 2300.1, "w": 0.65})
    np.testing.assert_allclose(found.x, [2, 2300, 0.6], rtol=1e-7)


def test_a_long_fit_has_the_same_bits_on_any_number_of_threads():
    x = np.linspace(0, 30, 600_000)
    truth = drawn(4, False)[2]
    y = peaks(x, *truth) + np.random.default_rng(4).normal(0, 0.05, len(x))
    one, two = (talweg.fit(peaks, x, y, truth * 1.02, threads=count) for count in (1, 2))
    assert one.x.tobytes() == two.x.tobytes()
    assert one.covariance.tobytes() == two.covariance.tobytes()
    y[-5] = np.nan
    assert talweg.fit(peaks, x, y, truth, threads=2).points == len(x) - 1
