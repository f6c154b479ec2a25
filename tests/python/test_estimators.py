"""The scikit-learn estimators."""

import numpy as np
import pytest
import scipy.sparse as sparse
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from talweg.estimators import LinearRegressor, LogisticClassifier


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    Z = random.normal(size=(count, 4))
    return Z * [1e-3, 1, 1e4, 100] + [0, 0, 0, 1.7e9], Z @ [1, -0.5, 0.8, 0.3] + 0.2, random


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        LinearRegressor(),
        LinearRegressor(l1=0.01, l2=0.01),
        LinearRegressor("huber", loss_scale=1.0, l2=0.01),
        LinearRegressor("poisson", l2=0.01),
        LogisticClassifier(),
        LogisticClassifier(l2=0.01),
    ],
    ids=repr,
)
def test_scikit_learns_own_checks_pass(estimator):
    outcomes = check_estimator(estimator, on_fail=None)
    assert len(outcomes) > 40
    assert [(o["check_name"], o["exception"]) for o in outcomes if o["status"] == "failed"] == []


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_batches_of_a_squared_loss_add_up_to_one_fit(form):
    X, score, random = rows(300)
    y = score + random.normal(size=len(X))
    learner = LinearRegressor(l2=1e-7).fit(X[:20], y[:20])
    for first in range(20, len(y), 7):
        learner.partial_fit(form(X[first : first + 7]), y[first : first + 7])
    np.testing.assert_allclose(learner.coef_, LinearRegressor(l2=1e-7).fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("batch", [1, 200])
def test_a_classifier_learns_from_batches_of_any_size(batch):
    X, score, random = rows(2000)
    y = np.where(random.random(len(X)) < expit(score), "b", "a")
    learner = LogisticClassifier()
    for first in range(0, len(y), batch):
        learner.partial_fit(X[first : first + batch], y[first : first + batch], classes=["a", "b"])
    best = log_loss(y, LogisticClassifier().fit(X, y).predict_proba(X))
    assert log_loss(y, learner.predict_proba(X)) < best * 1.002
