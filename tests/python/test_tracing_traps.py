"""Code whose trace differs from it only where a simple check would not look."""

import numpy as np
import pandas as pd
import pytest

import talweg


def scales_a_view(p):
    q = p.copy()
    view = q[1:]
    view *= 2
    return q.sum()


def ignores_what_out_returns(p):
    buffer = np.zeros(3)
    np.multiply(p, 2, out=buffer)
    return buffer.sum() + p.sum()


def reuses_a_buffer(p):
    buffer = np.arange(3.0)
    total = buffer @ p
    buffer += 1
    return total + buffer @ p


def squares_a_view(p):
    q = p + 0
    view = q.ravel()
    view **= 2
    return q.sum()


SQUARE = np.arange(9.0).reshape(3, 3) ** 2
REVERSED = pd.Series([1.0, 2, 3], [2, 1, 0])
OBJECTIVES = {
    "view": scales_a_view,
    "out": ignores_what_out_returns,
    "buffer": reuses_a_buffer,
    "power": squares_a_view,
    "aligned": lambda p: np.sum(pd.Series([1.0, 5, 3]) * p * REVERSED),
    "type test": lambda p: p[0] * (2 if np.isscalar(p[0]) else 1),
    "average": lambda p: np.average(p[:, None] * SQUARE, axis=0, weights=[1, 2, 3]).sum(),
}


@pytest.mark.parametrize("level", [0.0, 1.0])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_gradient_is_right_at_round_points(name, level):
    function, point = OBJECTIVES[name], np.full(3, level)
    slopes = [(function(point + h) - function(point - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert talweg.grad(function)(point) == pytest.approx(slopes, rel=1e-5, abs=1e-6)


def changes_a_few_rows(x, a, b):
    y = a * x + b
    view = y[4001:4004]
    view *= 50
    return y


def adds_through_a_view(x, a, b):
    y = a * x
    view = y[100:]
    view += b
    return y


@pytest.mark.parametrize(
    "model",
    [changes_a_few_rows, adds_through_a_view, lambda x, a, b: a * x + (b if np.isscalar(b) else 0)],
)
def test_a_term_that_a_trace_would_lose_is_fitted(model):
    x = np.linspace(0, 5, 5000)
    assert talweg.fit(model, x, model(x, 2.0, 1.0), [1, 0]).x == pytest.approx([2, 1])


def test_noise_in_a_reused_buffer_is_not_frozen():
    random, buffer, x = np.random.default_rng(0), np.zeros(50), np.arange(50.0)

    def model(x, a):
        buffer[:] = random.normal(size=50)
        return a * x + buffer

    assert talweg.fit(model, x, 2 * x, [1]).evaluation == "callback"


X = np.linspace(0, 10, 51)
COUPLED = {
    "first row": lambda x, a, k: a * np.exp(-k * (x - x[0])),
    "mean": lambda x, a, k: a * np.exp(-k * (x - x.mean())),
    "convolution": lambda x, a, k: np.convolve(a * np.exp(-k * x), np.ones(5) / 5)[: len(x)],
    "running sum": lambda x, a, k: np.cumsum(a * np.exp(-k * x)),
    "normalized": lambda x, a, k: a * np.exp(-k * x) / np.sum(np.exp(-k * x)),
    "derived array": lambda x, a, k: a * np.exp(-k * np.asarray(x) ** 1.5),
}


@pytest.fixture(params=[(name, plain) for name in COUPLED for plain in (False, True)], ids=str)
def coupled(request):
    name, plain = request.param
    return (lambda x, a, k: COUPLED[name](x, float(a), k)) if plain else COUPLED[name]


def test_a_function_sees_the_rows_that_are_not_fitted(coupled):
    y = coupled(X, 2, 0.3)
    ranged = talweg.fit(coupled, X, y, [1, 0.2], range=(1.9, 8.1))
    assert (ranged.points, *ranged.x) == pytest.approx((31, 2, 0.3))
    y[[0, 7]] = np.nan
    assert talweg.fit(coupled, X, y, [1, 0.2]).x == pytest.approx([2, 0.3])


def test_a_function_sees_one_group_at_a_time(coupled):
    y = np.r_[coupled(X, 2, 0.3), coupled(X + 1, 3, 0.4)]
    y[51] = np.nan
    groups = talweg.fit(coupled, np.r_[X, X + 1], y, [1, 0.2], by=np.repeat([0, 1], 51)).groups
    assert [*groups["0"].x, *groups["1"].x] == pytest.approx([2, 0.3, 3, 0.4])


def test_a_callback_may_capture_an_array_when_rows_are_left_out():
    background = np.cos(X)
    y = np.ma.masked_greater(2 * X + background, 15)
    result = talweg.fit(lambda x, a: float(a) * x + background, X, y, [1])
    assert (result.points, *result.x) == pytest.approx((y.count(), 2))


@pytest.mark.parametrize("number", [float, lambda a: a])
def test_several_predictors_lose_their_gaps_and_obey_a_range(number):
    other = np.where(X == 4, np.nan, X**2)
    result = talweg.fit(
        lambda x, a, b: number(a) * x[0] + b * x[1], (X, other), 2 * X + X**2, [1, 2], range=(0, 5)
    )
    assert (result.points, *result.x) == pytest.approx((25, 2, 1))


def test_new_rows_are_not_taken_for_a_derived_array():
    result = talweg.fit(COUPLED["derived array"], X, np.exp(-X), [1, 0.2])
    assert result.bands(X[5:9]).upper == pytest.approx(result.bands().upper[5:9])


def test_new_rows_are_not_taken_for_row_numbers():
    model = COUPLED["running sum"]
    result = talweg.fit(model, X, model(X, 2, 0.3), [1, 0.2], range=(2, 8))
    with pytest.raises(talweg.InputError, match="new rows"):
        result.bands(X[:5])
