"""talweg.train against independent solvers, and its verdicts on data that have no answer."""

import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sparse
from scipy.special import expit, xlogy
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import ElasticNet, LogisticRegression

import talweg

LOSSES = ["squares", "huber", "logistic", "poisson"]
METHODS = ["sgd", "momentum", "nesterov", "adam"]


def problem(loss, rows=600, columns=6, seed=0, density=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    X[:, 1] += 2 * X[:, 0]
    X *= random.random(X.shape) < density
    score = X @ random.normal(size=columns) / np.sqrt(2 * columns * density) + 0.3
    if loss == "logistic":
        return X, (random.random(rows) < expit(2 * score)).astype(float)
    if loss == "poisson":
        return X, random.poisson(np.exp(score)).astype(float)
    return X, score + 0.5 * random.standard_t(3, rows)


def options_for(loss):
    return {"loss": loss, "loss_scale": 0.7 if loss == "huber" else None}


def charges(loss, score, y):
    """Each row's loss, slope and curvature."""
    if loss == "logistic":
        return np.logaddexp(0, score) - y * score, expit(score) - y, expit(score) * expit(-score)
    if loss == "poisson":
        mean = np.exp(score)
        return mean - y + xlogy(y, y) - y * score, mean - y, mean
    residual = score - y
    slope = np.clip(residual, -0.7, 0.7) if loss == "huber" else residual
    return slope * (residual - slope / 2), slope, 1.0 * (slope == residual)


def exact(loss, X, y, weights=None, l2=0.0):
    """The coefficients with the intercept last, the objective and the Hessian, by plain Newton."""
    A = np.column_stack([X, np.ones(len(y))])
    share = np.ones(len(y)) if weights is None else weights
    share = share / share.sum()
    ridge = np.append(np.full(X.shape[1], l2), 0)
    w = np.zeros(A.shape[1])
    for length in [0.2] * 6 + [1] * 12:
        _, slope, curvature = charges(loss, A @ w, y)
        hessian = A.T @ (A * (share * curvature)[:, None]) + np.diag(ridge)
        w -= length * np.linalg.solve(hessian, A.T @ (share * slope) + ridge * w)
    return w, share @ charges(loss, A @ w, y)[0] + ridge @ w**2 / 2, hessian


def worst_violation(result, loss, X, y, l1, l2=0.0):
    """How far the answer is from the conditions that define the optimum."""
    slope = charges(loss, X @ result.coef + result.intercept, y)[1] / len(y)
    gradient = X.T @ slope + l2 * result.coef
    off = np.where(result.coef == 0, abs(gradient) - l1, abs(gradient + l1 * np.sign(result.coef)))
    return max(off.max(), abs(slope.sum()))


def awkward(X):
    """Features nine decades apart, and a timestamp."""
    X = X * np.logspace(-4, 5, X.shape[1])
    X[:, 2] = 1.7e9 + 1e3 * X[:, 2] / X[:, 2].std()
    return X


@pytest.fixture
def tables():
    folder = os.environ.get("TALWEG_REFERENCE_DATA")
    if not folder:
        pytest.skip("TALWEG_REFERENCE_DATA is not set")
    return Path(folder) / "tables"


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l2", [0, 0.05])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_weighted_answers_match_an_exact_solver(loss, l2, form):
    X, y = problem(loss, columns=20, density=0.2)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y))
    result = talweg.train(form(X), y, weights=weights, l2=l2, **options_for(loss))
    w, objective, _ = exact(loss, X, y, weights, l2)
    assert result.converged and not result.warnings
    np.testing.assert_allclose(result.x, w, rtol=1e-8, atol=1e-10)
    assert result.objective == pytest.approx(objective, rel=1e-11)


@pytest.mark.parametrize("loss", LOSSES)
def test_many_rows_give_the_exact_answer_on_any_number_of_threads(loss):
    X, y = problem(loss, rows=150_000, columns=11)
    one, two = (talweg.train(X, y, threads=count, **options_for(loss)) for count in (1, 2))
    assert np.array_equal(one.x, two.x)
    assert worst_violation(one, loss, X, y, 0) < 1e-10


@pytest.mark.parametrize("loss", ["squares", "logistic", "poisson"])
def test_standard_errors_are_the_textbook_ones(loss):
    X, y = problem(loss)
    _, objective, hessian = exact(loss, X + 5, y)
    scatter = 2 * objective * len(y) / (len(y) - len(hessian)) if loss == "squares" else 1
    errors = np.sqrt(scatter * np.diag(np.linalg.inv(hessian)) / len(y))
    found = talweg.train(X + 5, y, loss=loss).stderr
    np.testing.assert_allclose(list(found.values()), errors, rtol=1e-5)
    assert np.isnan(list(talweg.train(X, y, loss=loss, l2=0.1).stderr.values())).all()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_units_and_offsets_change_only_the_units_of_the_answer(loss, form):
    X, y = problem(loss, columns=30, density=0.1)
    X[:, 2] = np.random.default_rng(2).normal(size=len(y))
    plain = talweg.train(X, y, loss=loss)
    found = talweg.train(form(awkward(X)), y, loss=loss)
    assert found.converged and not found.warnings
    factors = awkward(X).std(axis=0) / X.std(axis=0)
    np.testing.assert_allclose(found.coef * factors, plain.coef, rtol=1e-6, atol=1e-8)


def test_a_polynomial_too_ill_conditioned_for_normal_equations_is_recovered():
    x = np.linspace(1, 2, 200)
    X = np.vander(x, 9, increasing=True)[:, 1:]
    result = talweg.train(X, 1 + X.sum(axis=1))
    assert result.converged and result.warns("collinear")
    np.testing.assert_allclose(result.x, 1, rtol=1e-4)


@pytest.mark.parametrize("shape", [(300, 20), (40, 120), (150, 400)])
def test_the_elastic_net_matches_coordinate_descent(shape):
    X, y = problem("squares", *shape)
    for l1, l2 in [(0.02, 0), (0.01, 0.03)]:
        peer = ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-14, max_iter=100_000)
        result = talweg.train(X, y, l1=l1, l2=l2)
        np.testing.assert_allclose(result.coef, peer.fit(X, y).coef_, atol=1e-8)
        assert np.array_equal(result.coef == 0, peer.coef_ == 0)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("l1", "l2"), [(0, 1e-3), (4e-4, 0)])
@pytest.mark.parametrize("columns", [50, 600, 3000])
def test_penalised_sparse_problems_meet_the_conditions_of_an_optimum(loss, l1, l2, columns):
    X, y = problem(loss, rows=1000, columns=columns, density=10 / columns)
    result = talweg.train(sparse.csr_matrix(X), y, l1=l1, l2=l2, **options_for(loss))
    assert result.converged
    assert worst_violation(result, loss, X, y, l1, l2) < 1e-9


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rows", [200, 20_000])
def test_minibatches_need_no_tuning_and_no_scaling(method, loss, rows):
    X, y = problem(loss, rows)
    result = talweg.train(awkward(X), y, method=method, **options_for(loss))
    assert result.converged
    assert 0 <= result.objective / exact(loss, X, y)[1] - 1 < 1e-3
    score = awkward(X) @ result.coef + result.intercept
    assert charges(loss, score, y)[0].mean() == pytest.approx(result.objective, rel=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("penalty", [{"l2": 1e-3}, {"l1": 1e-3}])
@pytest.mark.parametrize("columns", [30, 2000])
def test_minibatches_reach_penalised_sparse_optima(method, penalty, columns):
    X, y = problem("logistic", rows=2000, columns=columns, density=8 / columns)
    X = sparse.csr_matrix(X)
    best = talweg.train(X, y, loss="logistic", **penalty)
    result = talweg.train(X, y, loss="logistic", method=method, **penalty)
    assert result.converged
    assert result.objective < best.objective * 1.001


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_given_step_makes_the_textbook_update(method, form):
    X, y = problem("logistic", rows=203, columns=10, density=0.2)
    A = np.column_stack([X, np.ones(len(y))])
    w, velocity, second = np.zeros((3, 11))
    for count, first in enumerate(list(range(0, len(y), 60)) * 3, start=1):
        rows = slice(first, first + 60)
        at = w + 0.9 * velocity if method == "nesterov" else w
        gradient = A[rows].T @ (expit(A[rows] @ at) - y[rows]) / len(y[rows])
        if method == "adam":
            velocity = 0.9 * velocity + 0.1 * gradient
            second = 0.999 * second + 0.001 * gradient**2
            spread = np.sqrt(second / (1 - 0.999**count)) + 1e-8
            w = w - 0.05 * velocity / (1 - 0.9**count) / spread
        else:
            velocity = 0.9 * (method != "sgd") * velocity - 0.05 * gradient
            w = w + velocity
    settings = {"step": 0.05, "batch_size": 60, "epochs": 3, "shuffle": False}
    result = talweg.train(form(X), y, loss="logistic", method=method, **settings)
    np.testing.assert_allclose(result.x, w, rtol=1e-10, atol=1e-14)
    assert len(result.history) == 4


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [("inverse", [1, 1 / 2, 1 / 3]), ("cosine", [1, 3 / 4, 1 / 4]), ("constant", [1, 1, 1])],
)
def test_schedules_scale_the_step(schedule, factors):
    X, y = problem("squares")
    A = np.column_stack([X, np.ones(len(y))])
    w = np.zeros(7)
    for factor in factors:
        w -= 0.1 * factor * A.T @ (A @ w - y) / len(y)
    result = talweg.train(X, y, method="gd", step=0.1, epochs=3, schedule=schedule)
    np.testing.assert_allclose(result.x, w)


def test_averaging_removes_the_noise_of_a_constant_step():
    X, y = problem("squares", rows=5000)
    last, mean = (
        talweg.train(X, y, step=0.02, batch_size=1, epochs=3, average=a) for a in (False, True)
    )
    best = exact("squares", X, y)[1]
    assert mean.objective - best < (last.objective - best) / 10


def test_the_seed_fixes_the_shuffle():
    X, y = problem("squares")
    runs = [talweg.train(X, y, method="sgd", epochs=1, seed=seed).x for seed in (3, 3, 4)]
    assert np.array_equal(runs[0], runs[1]) and not np.array_equal(runs[0], runs[2])


def test_a_step_too_large_is_named_as_divergence():
    X, y = problem("squares")
    result = talweg.train(100 * X, y, step=0.1)
    assert result.status == "diverged" and np.isfinite(result.x).all()


@pytest.mark.parametrize("method", [None, *METHODS])
def test_separable_classes_are_named(method):
    X, y = problem("logistic")
    whole = talweg.train(X, X[:, 0] + X[:, 3] > 0.2, loss="logistic", method=method)
    assert whole.status == "unbounded" and whole.warns("separable")
    flag = (y == 1) & (np.arange(len(y)) < 12)
    part = talweg.train(np.column_stack([X, flag]), y, loss="logistic", method=method)
    assert part.status == "unbounded" and part.warnings[0].parameters == ["x7"]


def test_a_group_of_zero_counts_is_named():
    X, y = problem("poisson")
    flag = (y == 0) & (np.arange(len(y)) < 40)
    result = talweg.train(np.column_stack([X, flag]), y, loss="poisson")
    assert result.status == "unbounded" and result.warnings[0].parameters == ["x7"]


def test_one_huge_value_is_not_taken_for_separation():
    X, y = problem("logistic")
    rest = exact("logistic", X[1:], y[1:])[0]
    X[0, 3] = 99_999_999 * np.sign(rest[3]) * (2 * y[0] - 1)
    result = talweg.train(X, y, loss="logistic")
    assert result.converged
    np.testing.assert_allclose(result.x, rest, rtol=1e-6)


@pytest.mark.parametrize("method", [None, "sgd"])
@pytest.mark.parametrize("loss", LOSSES)
def test_constant_and_collinear_columns_are_named(method, loss):
    X, y = problem(loss)
    wider = np.column_stack([X, np.full(len(y), 0.1), X[:, 0] - 3 * X[:, 4]])
    result = talweg.train(wider, y, method=method, **options_for(loss))
    assert result.converged
    assert [(w.code, w.parameters) for w in result.warnings] == [
        ("undetermined", ["x7", "intercept"]),
        ("undetermined", ["x1", "x5", "x8"]),
    ]
    assert result.objective == pytest.approx(exact(loss, X, y)[1], rel=1e-3 if method else 1e-12)
    assert np.isnan(result.stderr["x5"]) and np.isnan(result.stderr["x2"]) == bool(method)


def test_a_full_set_of_indicators_is_collinear_with_the_intercept():
    y = np.random.default_rng(0).normal(size=400)
    X = sparse.csr_matrix(np.eye(8)[np.arange(400) % 8])
    result = talweg.train(X, y)
    assert result.warnings[0].parameters == [f"x{k}" for k in range(1, 9)] + ["intercept"]
    np.testing.assert_allclose(result.predict(X)[:8], y.reshape(-1, 8).mean(axis=0))


def test_without_an_intercept_the_plane_passes_through_zero():
    X, y = problem("squares")
    result = talweg.train(X + 3, y, intercept=False)
    np.testing.assert_allclose(result.coef, np.linalg.lstsq(X + 3, y)[0])
    assert result.intercept == 0 and "intercept" not in result.parameters


def test_hubers_default_scale_follows_the_noise_and_ignores_outliers():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 4000)
    y = 2e-9 * x + 1e-10 * random.normal(size=len(x))
    y[::50] = 1
    result = talweg.train(x, y, loss="huber")
    assert result.loss_scale == pytest.approx(1.345e-10, rel=0.1)
    assert result.coef[0] == pytest.approx(2e-9, rel=2e-3)


def test_hubers_default_scale_does_not_collapse_with_few_rows_for_each_feature():
    X, y = problem("squares", rows=12, columns=8)
    result = talweg.train(X, y, loss="huber")
    assert result.converged and 0.05 < result.loss_scale < 5


def test_zero_counts_are_separable_even_where_the_others_are_fitted_exactly():
    assert talweg.train([0, 0, 1, 1], [0, 0, 3, 3], loss="poisson").status == "unbounded"


@pytest.mark.parametrize("memory", [0, 48])
def test_a_lasso_on_many_features_of_a_file_meets_the_conditions_of_an_optimum(tmp_path, memory):
    X, y = problem("logistic", rows=500, columns=400)
    np.save(tmp_path / "rows.npy", np.column_stack([X, y]))
    result = talweg.train(tmp_path / "rows.npy", 401, loss="logistic", l1=0.03, memory=memory)
    assert result.converged and worst_violation(result, "logistic", X, y, 0.03) < 1e-9
    assert [step.iteration for step in result.history] == list(range(result.iterations + 1))


@pytest.mark.parametrize("columns", [300, 1010])
def test_a_ridge_on_many_nearly_collinear_features_is_exact(columns):
    X, y = problem("logistic", rows=520, columns=8)
    random = np.random.default_rng(1)
    X = X @ random.normal(size=(8, columns)) + 0.01 * random.normal(size=(520, columns))
    X *= np.logspace(-2, 2, columns)
    result = talweg.train(X, y, loss="logistic", l2=1e-3)
    assert result.converged and worst_violation(result, "logistic", X, y, 0, 1e-3) < 1e-7


def test_labels_that_spell_numbers_stay_text():
    table = {"a": [1, 2, 3, 4], "y": ["9", "10", "9", "10"]}
    assert talweg.train(table, "y").classes.tolist() == ["10", "9"]


def test_options_that_have_no_effect_are_named():
    X, y = problem("squares")
    assert talweg.train(X, y, method="sgd", momentum=0.9).warns("unused")
    assert talweg.train(X, y, method="sgd", patience=2).warns("unused")
    assert not talweg.train(X, y, method="adam", momentum=0.8, holdout=0.1, patience=2).warnings
    assert talweg.train(X, y, epochs=5, max_iter=2).iterations == 2


def test_rows_with_missing_values_or_no_weight_are_left_out():
    X, y = problem("squares")
    weights = np.ones(len(y))
    X[0, 2], y[1], weights[2] = np.nan, np.inf, 0
    result = talweg.train(X, y, weights=weights)
    assert result.points == len(y) - 3 and result.warns("rows_skipped")
    np.testing.assert_allclose(result.x, exact("squares", X[3:], y[3:])[0])


@pytest.mark.parametrize("labels", [(-1, 1), (2.5, 7.0), (False, True), ("ham", "spam")])
def test_any_two_labels_serve(labels):
    X, y = problem("logistic")
    result = talweg.train(X, np.array(labels)[y.astype(int)], loss="logistic")
    w = exact("logistic", X, y)[0]
    chance = expit(X @ w[:-1] + w[-1])
    result = pickle.loads(pickle.dumps(result))
    assert result.classes.tolist() == list(labels)
    np.testing.assert_allclose(result.predict_proba(X), np.column_stack([1 - chance, chance]))
    assert result.predict(X).tolist() == [labels[int(p > 0.5)] for p in chance]


def test_tables_and_files_give_named_coefficients(tmp_path):
    X, y = problem("logistic", columns=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=np.where(y, "yes", "no"))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    w = exact("logistic", X, y)[0]
    for source in [(frame, "kind"), (tmp_path / "rows.csv", "kind"), (frame[[*"abc"]], frame.kind)]:
        result = talweg.train(*source)
        assert list(result.values) == ["a", "b", "c", "intercept"]
        np.testing.assert_allclose(result.x, w)
        assert np.array_equal(result.predict(frame[[*"cab"]]), result.predict(X))
        assert result.predict_proba(frame.iloc[0, ::-1]) == pytest.approx(
            result.predict_proba(X[0])
        )


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("memory", [0, 48])
def test_a_libsvm_file_trains_as_its_matrix_does(tmp_path, zero_based, memory):
    X, y = problem("logistic", rows=4000, columns=40, density=0.2)
    dump_svmlight_file(X, y, str(tmp_path / "rows"), zero_based=zero_based)
    result = talweg.train(tmp_path / "rows", loss="logistic", memory=memory)
    np.testing.assert_allclose(result.x, exact("logistic", X, y)[0], rtol=1e-7)
    rough = talweg.train(tmp_path / "rows", loss="logistic", memory=memory, method="sgd")
    assert rough.objective < result.objective * 1.001


def test_a_streamed_file_sorted_by_label_trains_as_well_as_a_shuffled_one(tmp_path):
    X, y = problem("logistic", rows=200_000, columns=12)
    np.save(tmp_path / "sorted.npy", np.column_stack([X, y])[np.argsort(y)])
    result = talweg.train(tmp_path / "sorted.npy", 13, loss="logistic", epochs=1, memory=4)
    assert result.objective < talweg.train(X, y, loss="logistic").objective * 1.001


def test_held_out_rows_stop_an_overfitting_run():
    X, y = problem("squares", rows=125, columns=90)
    result = talweg.train(X, y, step=0.01, batch_size=10, holdout=0.2, epochs=500)
    losses = [step.holdout_loss for step in result.history]
    assert (result.points, result.holdout_points) == (100, 25)
    assert result.holdout_loss == min(losses) == losses[-6]
    assert result.converged and "early" in result.message


@pytest.mark.parametrize("method", [None, "sgd"])
def test_stopping_returns_the_best_model_so_far(method):
    X, y = problem("logistic")
    result = talweg.train(
        X, y, loss="logistic", method=method, callback=lambda step: step.iteration < 1
    )
    assert result.status == "interrupted"
    assert result.objective == result.history[1].objective < result.history[0].objective


def test_ctrl_c_returns_the_best_model_so_far():
    X, y = problem("squares")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        result = talweg.train(X, y, step=1e-3, epochs=10**9)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert result.status == "interrupted"
    assert result.objective < result.history[0].objective


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"y": np.zeros(5)}, "has 5 values"),
        ({"y": np.arange(600) % 3, "loss": "logistic"}, "two classes"),
        ({"y": np.ones(600), "loss": "logistic"}, "only one class"),
        ({"loss": "poisson"}, "needs counts"),
        ({"loss": "hinge"}, "no loss 'hinge'"),
        ({"weights": -np.ones(600)}, "must not be negative"),
        ({"l2": -1}, "not negative"),
        ({"method": "bfgs"}, "no method"),
        ({"method": "newton", "step": 0.1}, "takes no step"),
        ({"holdout": 1}, "held-out"),
        ({"X": np.full((600, 2), np.nan)}, "no rows"),
    ],
)
def test_bad_input_is_refused(change, complaint):
    X, y = problem("squares")
    with pytest.raises(talweg.InputError, match=complaint):
        talweg.train(**{"X": X, "y": y, **change})


def test_breast_cancer_is_separable_and_matches_with_a_penalty(tables):
    path = tables / "breast_cancer.csv"
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    assert talweg.train(path, 31, loss="logistic").warns("separable")
    peer = LogisticRegression(C=1 / (0.01 * len(rows)), solver="newton-cholesky", tol=1e-14)
    peer.fit(rows[:, :-1], rows[:, -1])
    result = talweg.train(path, 31, loss="logistic", l2=0.01)
    np.testing.assert_allclose(result.x, np.append(peer.coef_, peer.intercept_), rtol=1e-6)
    for method in METHODS:
        rough = talweg.train(path, 31, loss="logistic", l2=0.01, method=method)
        assert rough.converged and rough.objective < result.objective * 1.001


def test_heart_scale_matches_an_exact_solver(tables):
    X, y = load_svmlight_file(tables / "heart_scale")
    w, objective, _ = exact("logistic", X.toarray(), 1.0 * (y > 0))
    np.testing.assert_allclose(talweg.train(tables / "heart_scale", loss="logistic").x, w)
    for method in METHODS:
        assert talweg.train(X, y, loss="logistic", method=method).objective < objective * 1.001
