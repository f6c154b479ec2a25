"""Logistic regression on 1,000,000 dense rows of 50 features, beside scikit-learn.

Each peer gets the loosest tolerance at which its loss is within 1e-9 of the optimum, relatively.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, SGDClassifier
from threadpoolctl import threadpool_limits

import talweg


def timed(run: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time, and the last answer."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = run()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), answer


class Workload:
    def __init__(self, rows: int, seed: int, repeats: int) -> None:
        random = np.random.default_rng(seed)
        self.X = random.standard_normal((rows, 50))
        chance = expit(self.X @ random.standard_normal(50) * 0.3 + 0.2)
        self.y = (random.random(rows) < chance).astype(float)
        self.repeats = repeats
        self.optimum = self.loss(talweg.train(self.X, self.y, loss="logistic"))

    def loss(self, model: Any) -> float:
        score = model.decision_function(self.X)
        return float(np.mean(np.logaddexp(0, score) - self.y * score))

    def report(self, name: str, run: Callable[[], Any]) -> float:
        seconds, model = timed(run, self.repeats)
        excess = self.loss(model) / self.optimum - 1
        print(f"  {name:<40}{seconds * 1e3:8.0f} ms   loss above the optimum {excess:8.1e}")
        return seconds

    def ours(self, name: str, **options: Any) -> float:
        return self.report(name, lambda: talweg.train(self.X, self.y, loss="logistic", **options))

    def exact_peer(self, solver: str) -> float:
        for tolerance in 10.0 ** -np.arange(4, 11):
            peer = LogisticRegression(C=np.inf, solver=solver, tol=tolerance)
            if self.loss(peer.fit(self.X, self.y)) <= self.optimum * (1 + 1e-9):
                break
        name = f"scikit-learn {solver}, tol {tolerance:.0e}"
        return self.report(name, lambda: peer.fit(self.X, self.y))

    def epoch_peer(self) -> float:
        peer = SGDClassifier("log_loss", penalty=None, max_iter=1, tol=None, random_state=0)
        peer.set_params(learning_rate="constant", eta0=1e-4)
        return self.report("SGDClassifier, tuned", lambda: peer.fit(self.X, self.y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sklearn.set_config(assume_finite=True)
    with threadpool_limits(1):
        work = Workload(arguments.rows, arguments.seed, arguments.repeats)
        print("logistic, to the optimum")
        peer = min(map(work.exact_peer, ["lbfgs", "newton-cholesky", "newton-cg"]))
        one = work.ours("talweg, with standard errors", threads=1)
        two = work.ours("talweg, two threads", threads=2)
        print(f"  {peer / one:.1f}x the fastest peer; {one / two:.2f}x on two threads")
        print("logistic, one shuffled epoch")
        peer = work.epoch_peer()
        one = work.ours("talweg", method="sgd", epochs=1, threads=1)
        print(f"  {peer / one:.1f}x the peer")


if __name__ == "__main__":
    main()
