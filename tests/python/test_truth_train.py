"""Seeded training problems with wild units, offsets, degenerate columns and rare classes.

Each answer is checked by NumPy and SciPy alone: none may be `converged` away from the optimum or
`unbounded` where there is one, and none may give a finite error to a coefficient that the data do
not determine.
"""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.special import expit, xlogy
from truth import require_no_false_answer

import talweg


def draw_design(random):
    """Features near 1 in size, on a grid so that offsets and sums of them are exact."""
    rows = int(random.choice([5, 12, 40, 200, 200, 1500]))
    width = random.choice([random.integers(1, 9), 250, 1100], p=[0.9, 0.07, 0.03])
    plain = random.normal(size=(rows if width < 10 else min(rows, 200), width))
    rows = len(plain)
    plain += random.choice([0, 0, 1, 30]) * random.normal(size=(rows, 1))
    for column in plain.T:
        kind = random.integers(12)
        if kind == 0:
            column[:] = column > 0
        elif kind == 1:
            column *= random.random(rows) < 0.05
        elif kind == 2:
            column[:] = random.standard_t(2, rows)
    plain = np.round(plain / max(plain.std(), 1) * 2**16) / 2**16
    extra = [
        np.full((rows, 1), random.choice([0.0, 3.0])),
        plain[:, :1],
        plain[:, :1] - 2 * plain[:, -1:] + random.integers(2),
        np.eye(3)[random.integers(3, size=rows)],
        *[plain[:, :0]] * 5,
    ][random.integers(9)]
    return random.permutation(np.hstack([plain, extra]), axis=1)


def draw_response(random, loss, plain):
    scores = (
        plain
        @ random.normal(size=plain.shape[1])
        / np.sqrt(plain.shape[1] / 4)
        * random.choice([0, 0.3, 1, 5])
    )
    if loss == "logistic":
        y = random.random(len(plain)) < expit(scores + random.choice([0, 0, -4]))
        y[:2] = 0, 1
        return y.astype(float)
    if loss == "poisson":
        y = random.poisson(np.exp(np.clip(scores, -6, 4) + random.choice([-2, 0, 6])))
        return y + (np.arange(len(y)) == 0.0)
    noise = random.standard_t(2 if loss == "huber" else 30, len(plain))
    return np.round((scores + random.choice([1e-4, 0.1, 3]) * noise) * 2**30) / 2**30


def row_losses(loss, scores, y, scale):
    """Each row's loss, its slope and its curvature."""
    if loss == "logistic":
        chance = expit(scores)
        return np.logaddexp(0, (1 - 2 * y) * scores), chance - y, chance * expit(-scores)
    if loss == "poisson":
        mean = np.exp(np.minimum(scores, 300))
        return mean - y + xlogy(y, y) - y * scores, mean - y, mean
    slope = np.clip(scores - y, -scale, scale)
    return slope * (scores - y - slope / 2), slope, 1.0 * (slope == scores - y)


def is_separable(loss, design, y):
    """Whether some direction lowers a row's loss for ever, and raises none."""
    if loss == "logistic":
        gains, level = design * (2 * y - 1)[:, None], design[:0]
    else:
        gains, level = -design[y == 0], design[y > 0]
    best = scipy.optimize.linprog(
        -gains.sum(axis=0), -gains, np.zeros(len(gains)), level, np.zeros(len(level)), (-1, 1)
    )
    return best.fun < -1e-7


def lowest_from(point, smooth, l1):
    """The least objective that L-BFGS-B finds, with each variable split into two signs."""

    def split(parts):
        value, gradient = smooth(parts[: len(point)] - parts[len(point) :])
        return value + np.tile(l1, 2) @ parts, np.r_[l1 + gradient, l1 - gradient]

    parts = np.maximum(np.r_[point, -point], 0)
    options = {"ftol": 0, "gtol": 0, "maxfun": 150}
    bounds = [(0, None)] * len(parts)
    return scipy.optimize.minimize(split, parts, jac=True, bounds=bounds, options=options).fun


def check_errors(result, loss, design, to_user, weights, terms):
    """`to_user` takes the variables of `design` to the parameters."""
    errors = np.array(list(result.stderr.values()))
    _, sizes, directions = np.linalg.svd(np.vstack([design, np.zeros((design.shape[1],) * 2)]), 0)
    determined = sizes > 1e-11 * sizes[0]
    free = np.linalg.norm(directions[~determined] @ to_user.T, axis=0)
    undetermined = free > 1e-7 * np.linalg.norm(to_user, axis=1)
    assert np.isnan(errors[undetermined]).all(), "an undetermined parameter has an error"
    assert result.warns("undetermined") == (not determined.all())
    freedom = len(design) - determined.sum()
    if result.method != "newton" or loss == "huber" or freedom == 0:
        return
    losses, _, curvatures = terms
    root = np.linalg.qr(np.sqrt(weights * curvatures)[:, None] * design @ directions[determined].T)
    spread = np.linalg.norm(to_user @ directions[determined].T @ np.linalg.inv(root.R), axis=1)
    spread *= np.sqrt(2 * weights @ losses / freedom) if loss == "squares" else 1
    known = np.isfinite(errors) if undetermined.any() else ~undetermined
    assert errors[known] == pytest.approx(
        spread[known], rel=2e-3, abs=1e-9 * spread[known].max(initial=0)
    )


def check_training(seed):
    random = np.random.default_rng(seed)
    loss = ["squares", "logistic", "poisson", "huber", "logistic"][seed % 5]
    plain = draw_design(random)
    rows, width = plain.shape
    y = draw_response(random, loss, plain)
    intercept = bool(random.random() < 0.85)
    l1, l2 = [(0, 0), (0, 0), (0, 0), (0, 1e-3), (1e-2, 0), (1e-3, 1e-5)][random.integers(6)]
    if width > 100:
        l1, l2 = [(0, 1e-3), (0, 1), (1e-2, 0), (0.1, 0), (1e-2, 1e-5)][random.integers(5)]
    units = (
        2.0 ** random.integers(-40, 41, width)
        if l1 + l2 == 0
        else 2.0 ** random.integers(-4, 5, width)
    )
    offsets = random.choice([0, 0, 0, 2**10, 2**24], width) * intercept
    on_scale = loss in ("squares", "huber") and l1 + l2 == 0
    y_unit = 2.0 ** random.integers(-40, 41) if on_scale else 1
    y_offset = random.choice([0, 2**12]) * intercept * on_scale
    weights = random.lognormal(0, 2, rows) if random.random() < 0.25 else np.ones(rows)
    method = random.choice([None] * 6 + ["sgd", "sgd", "adam", "nesterov"])
    X = (plain + offsets) * units
    if random.random() < 0.2:
        X = scipy.sparse.csr_matrix(X)
    options = dict(loss=loss, l1=l1, l2=l2, intercept=intercept, weights=weights, method=method)
    result = talweg.train(X, (y + y_offset) * y_unit, **options, max_iter=method and 300)

    design = np.hstack([plain, np.ones((rows, int(intercept)))])
    if (
        loss in ("logistic", "poisson")
        and l1 + l2 == 0
        and result.status in ("converged", "unbounded")
    ):
        assert (result.status == "unbounded") == is_separable(loss, design, y), result.status
    else:
        assert result.status != "unbounded"
    if not result.converged:
        return result.status == "unbounded"

    slopes = result.coef * units / y_unit
    point = np.r_[slopes, [result.intercept / y_unit - y_offset + slopes @ offsets] * intercept]
    scale = result.loss_scale / y_unit if loss == "huber" else np.inf
    per_unit = np.r_[1 / units, [0] * intercept]

    def smooth(point):
        losses, slopes, _ = row_losses(loss, design @ point, y, scale)
        ridge = l2 * per_unit**2 * point
        shares = weights / weights.sum()
        return shares @ losses + ridge @ point / 2, (shares * slopes) @ design + ridge

    value = smooth(point)[0] + l1 * per_unit @ np.abs(point)
    # The intercept's last digit, which offsets make large.
    rounding = 1e-15 * (np.abs(slopes) @ offsets + y_offset + 1e2)
    slack = 1e-6 * value + 1e3 * rounding**2 + 1e-11 * (loss == "poisson")
    assert result.objective / y_unit**2 == pytest.approx(value, abs=slack)
    lowest = lowest_from(point, smooth, l1 * per_unit)
    slack += 1e-3 * value + 1e-16 * smooth(0 * point)[0] if method else 0
    assert value <= lowest + slack, f"{method}: {value} is above {lowest}"
    if l1 + l2 == 0:
        to_user = np.diag(np.r_[y_unit / units, [y_unit] * intercept])
        to_user[width:, :width] = -y_unit * offsets
        terms = row_losses(loss, design @ point, y, scale)
        check_errors(result, loss, design, to_user, weights, terms)
    return True


def test_no_trained_model_has_a_false_verdict():
    require_no_false_answer(check_training, 0.95)


def test_minibatches_are_not_misled_by_the_curvature_of_a_few_rows():
    check_training(500628)


@pytest.mark.parametrize("scale", [1e-6, 1e-10, 1e-14, 1e-50, 1e-300])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_tiny_scale_gives_least_absolute_deviations(scale, noise):
    random = np.random.default_rng(3)
    X = random.normal(size=(40, 2))
    y = X @ [2, -1] + 1 + noise * random.standard_t(2, 40) + 30 * (np.arange(40) < 3)
    design = np.c_[X, np.ones(40)]
    least = -scipy.optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(3), bounds=(-1, 1)).fun
    result = talweg.train(X, y, loss="huber", loss_scale=scale)
    assert result.converged and result.loss_scale == scale
    assert np.abs(design @ result.x - y).sum() == pytest.approx(least, rel=1e-6)
    assert result.objective / scale == pytest.approx(least / 40, rel=1e-6)


@pytest.mark.parametrize("scale", [None, 0.1])
def test_an_outlier_is_discounted_or_refused_however_far(scale):
    x = np.arange(30.0)
    y = 2 * x + 0.01 * (-1) ** x
    result = talweg.train(x, np.where(x == 7, 1e9, y), loss="huber", loss_scale=scale)
    assert result.converged and result.x == pytest.approx([2, 0], abs=0.02)
    with pytest.raises(talweg.InputError, match=r"1e\+20.*missing"):
        talweg.train(x, np.where(x == 7, 1e20, y), loss="huber", loss_scale=scale)


def test_a_vast_scale_gives_least_squares():
    x = np.arange(9.0)
    y = 2 * x + x % 2
    trained = talweg.train(x, y, loss="huber", loss_scale=1e160)
    fitted = talweg.fit("a*x + b", x, y, loss="huber", loss_scale=1e160)
    for result in (trained, fitted):
        assert result.converged and result.x == pytest.approx(np.polyfit(x, y, 1))
