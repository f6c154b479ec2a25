"""talweg.fit_batch, against SciPy and against single fits."""

import pickle

import numpy as np
import pytest
from scipy.optimize import curve_fit

import talweg

X = np.linspace(0, 5, 40)
DECAY = "a*exp(-k*x) + c"


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def decays(shape, x=X):
    random = np.random.default_rng(1)
    rates = random.uniform(0.7, 2, shape)
    return rates, decay(x, 100, rates[..., None], 10) + random.normal(size=(*shape, len(X)))


@pytest.mark.parametrize("model", [DECAY, decay])
@pytest.mark.parametrize("start", [None, [90, 1, 5], {"k": 1}])
def test_maps_agree_with_scipy(model, start):
    _, y = decays((4, 5))
    result = talweg.fit_batch(model, X, y, start=start)
    assert result.converged.all()
    assert result.status.shape == result.objective.shape == (4, 5)
    for index in np.ndindex(4, 5):
        values, covariance = curve_fit(decay, X, y[index], [100, 1, 10], ftol=1e-14, xtol=1e-14)
        error = np.sqrt(covariance[1, 1])
        assert result.values["k"][index] == pytest.approx(values[1], abs=0.002 * error)
        assert result.stderr["k"][index] == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, np.int16, np.int64, ">f8"])
def test_any_type_and_order_of_array_gives_the_same(dtype):
    y = decays((6,))[1].round()
    expected = talweg.fit_batch(DECAY, X, y, {"k": 1}).values["k"]
    found = talweg.fit_batch(DECAY, X, np.asfortranarray(y.astype(dtype)), {"k": 1}).values["k"]
    np.testing.assert_array_equal(found, expected)


def shifted(x, a, k, c):
    return a * np.exp(-k * (x - x[0])) + c


@pytest.mark.parametrize("model", [DECAY, decay, shifted])
def test_each_fit_may_have_its_own_x_sigma_start_and_fixed_value(model):
    x = X + np.linspace(0, 0.5, 7)[:, None]
    rates, y = decays((7,), x)
    sigma, offsets = 1 + x, np.linspace(9, 11, 7)
    result = talweg.fit_batch(model, x, y, {"a": 80, "k": rates}, sigma=sigma, fix={"c": offsets})
    for k in range(7):
        single = talweg.fit(model, x[k], y[k], {"k": 1}, sigma=sigma[k], fix={"c": offsets[k]})
        for name in "ak":
            error = single.stderr[name]
            assert result.values[name][k] == pytest.approx(single.values[name], abs=0.002 * error)


def test_starts_in_order_may_be_an_array_with_parameters_last():
    rates, y = decays((8,))
    starts = np.column_stack([np.full(8, 90), rates, np.full(8, 5)])
    for model in (DECAY, decay):
        assert talweg.fit_batch(model, X, y, starts).values["k"] == pytest.approx(rates, rel=0.1)


def test_images_are_fitted_over_two_axes():
    def spot(grid, a, x0, y0, s):
        x, y = grid
        return a * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * s**2))

    y, x = np.mgrid[:7, :9]
    centres = np.linspace(3, 5, 11)
    images = np.array([spot((x, y), 50, each, 3, 1.2) for each in centres])
    formula = "a*exp(-((x - x0)^2 + (y - y0)^2)/(2*s^2))"
    for model, grid in ((formula, {"x": x, "y": y}), (spot, (x, y))):
        assert talweg.fit_batch(model, grid, images, [40, 4, 3, 1]).values["x0"] == pytest.approx(
            centres
        )


def test_masks_leave_out_points_and_whole_fits():
    _, y = decays((5,))
    expected = talweg.fit(DECAY, X[3:], y[0, 3:]).values["k"]
    y[:, :3] = 1e6
    for result in (
        talweg.fit_batch(DECAY, X, y, mask=X[3] > X),
        talweg.fit_batch(DECAY, X, np.ma.masked_greater(y, 1e5)),
    ):
        assert result.values["k"][0] == pytest.approx(expected, rel=1e-5)
        assert not result.warnings
    result = talweg.fit_batch(DECAY, X[3:], y[:, 3:], mask=np.arange(5) == 2)
    assert list(result.status[1:3]) == ["converged", "masked"]
    assert np.isnan(result.values["k"][2])


def test_a_bad_curve_has_its_own_status():
    _, y = decays((4,))
    y[1] = np.nan
    result = talweg.fit_batch(DECAY, X, y)
    assert list(result.converged) == [True, False, True, True]
    assert list(result.warns("bad_data")) == [False, True, False, False]
    assert "3 converged" in repr(result)


def test_one_curve_and_none():
    rates, y = decays(())
    assert talweg.fit_batch(DECAY, X, y).values["k"] == pytest.approx(rates, rel=0.1)
    assert talweg.fit_batch(DECAY, X, np.empty((0, len(X)))).values["k"].shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": np.ones(7)}, "sigma has the shape"),
        ({"start": {"k": np.ones(9)}}, "the fits have"),
        ({"start": [1, 2]}, "2 values"),
        ({"start": {"q": 1}}, "'q' is not in the model"),
        ({"device": "tpu"}, "no device"),
        ({"float32": True}, "single precision"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(talweg.InputError, match=message):
        talweg.fit_batch(DECAY, X, decays((3,))[1], **options)


def test_a_result_reports_progress_and_can_be_pickled():
    calls = []
    result = talweg.fit_batch(decay, X, decays((30,))[1], progress=lambda *now: calls.append(now))
    assert calls[-1] == (30, 30)
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.stderr["k"], result.stderr["k"])
    assert repr(copy) == repr(result)


def test_with_no_start_every_width_is_positive():
    random = np.random.default_rng(5)
    x, centres = np.linspace(0, 10, 100), random.uniform(3, 7, (1000, 1))
    curves = 0.1 * np.exp(-((x - centres) ** 2) / 0.72) + 0.03 * random.normal(size=(1000, 100))
    result = talweg.fit_batch("a*exp(-(x - m)^2/(2*s^2)) + c", x, curves)
    assert (result.values["s"] > 0).all()


def test_a_method_other_than_the_default_is_followed():
    x = np.linspace(0, 1, 50)
    curves = np.array([[2.0], [3.0]]) * x
    options = {"start": {"a": 0}, "method": "sgd", "step": 1e-3, "batch_size": 50, "epochs": 1}
    result = talweg.fit_batch("a*x", x, curves, **options)
    assert result.values["a"] == pytest.approx(2e-3 * curves @ x)


def test_x_may_be_a_pandas_column():
    x = pytest.importorskip("pandas").Series([0.0, 1, 2, 3], index=[7, 8, 9, 10])
    result = talweg.fit_batch("a*x + c", x, np.array([[1.0, 3, 5, 7], [0, 3, 6, 9]]))
    assert result.values["a"] == pytest.approx([2, 3])


@pytest.mark.parametrize("start", [None, {"ka": 0.51, "ke": 0.5}, {"ka": 0.05, "ke": 0.2}])
def test_every_fit_takes_the_same_one_of_two_equally_good_branches(start):
    random = np.random.default_rng(7)
    t = np.linspace(0.2, 24, 40)
    fast, slow = random.uniform(0.8, 3, (200, 1)), random.uniform(0.05, 0.3, (200, 1))
    curves = random.normal(8 * fast / (fast - slow) * (np.exp(-slow * t) - np.exp(-fast * t)), 0.02)
    model = "a*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))"
    result = talweg.fit_batch(model, t, curves, start)
    flipped = start is not None and start["ka"] < start["ke"]
    assert result.values["ke" if flipped else "ka"] == pytest.approx(fast[:, 0], rel=0.05)
    assert result.warns("equivalent").all()
    bounded = talweg.fit_batch(model, t, curves, bounds={"ke": (0, 0.5)})
    assert not bounded.warns("equivalent").any()


def test_rising_and_falling_sigmoids_take_the_same_branch():
    random = np.random.default_rng(8)
    x = np.linspace(-5, 5, 40)
    slopes = random.choice([-1.5, 1.5], (100, 1))
    curves = random.normal(1 + 3 / (1 + np.exp(-slopes * (x - 0.5))), 0.02)
    model = "bottom + (top - bottom)/(1 + exp(-s*(x - m)))"
    for start in (None, {"s": 1, "m": 0}, {"bottom": 1, "top": 4, "s": 1, "m": 0}):
        result = talweg.fit_batch(model, x, curves, start)
        for k in range(0, 100, 9):
            single = talweg.fit(model, x, curves[k], start)
            assert result.values["s"][k] == pytest.approx(single.values["s"], rel=1e-3)
        assert result.warns("equivalent").all()


def test_a_long_batch_keeps_every_fit_in_its_place():
    """Lists of fits are made in runs of 65,536, and here one run is masked whole."""
    x, slopes = np.arange(5.0), np.linspace(1, 2, 3 * 65_536 + 7)
    curves = slopes[:, None] * x + 1
    masked = np.random.default_rng(0).random(slopes.size) < 0.3
    masked[65_536:131_072] = True
    curves[::9001, 1:] = np.nan
    refused = np.isnan(curves[:, 1]) & ~masked
    result = talweg.fit_batch("a + b*x", x, curves, mask=masked)
    np.testing.assert_allclose(result.values["b"], np.where(masked | refused, np.nan, slopes))
    np.testing.assert_array_equal(result.warns("bad_data"), refused)
