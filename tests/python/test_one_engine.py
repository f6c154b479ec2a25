"""Shared and sparse fits get the verdict, the search and the conventions of a single fit."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from pytest import approx

import talweg
from talweg.optimize import least_squares

X = np.linspace(0, 4, 60)


def stacked(curves):
    return {
        "x": np.tile(X, len(curves)),
        "y": np.concatenate(curves),
        "g": np.repeat(np.arange(len(curves)), X.size),
    }


@pytest.mark.parametrize("groups", [2, 150])
def test_a_shared_parameter_started_on_a_maximum_leaves_it(groups):
    data = stacked([np.cos(X + np.pi)] * groups)
    result = talweg.fit("cos(x + p)", data, start={"p": 0}, by="g", share="p", method="lm")
    assert result.converged
    assert abs(result.values["p"]) == approx(np.pi)


def test_one_group_among_many_leaves_its_own_maximum():
    phases = np.where(np.arange(200) == 137, np.pi, 0)
    data = stacked([np.cos(X + phase) for phase in phases])
    result = talweg.fit("c + cos(x + p)", data, start=[0, 0], by="g", share="c", method="lm")
    assert result.converged
    assert result.objective < 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_groups_take_the_signs_and_phases_of_single_fits(seed):
    random = np.random.default_rng(seed)
    heights, phases = random.uniform(1, 3, 6), random.uniform(-3, 3, 6)
    curves = [
        a * np.sin(7 * X + p) + random.normal(0, 0.01, X.size)
        for a, p in zip(heights, phases, strict=True)
    ]
    groups = talweg.fit("a*sin(w*x + p)", stacked(curves), by="g", share="w").groups.values()
    assert [each.values["a"] for each in groups] == approx(heights, abs=0.02)
    assert [each.values["p"] for each in groups] == approx(phases, abs=0.02)
    assert all(each.values["w"] == approx(7, abs=0.01) for each in groups)


def test_only_the_groups_without_a_signal_are_undetermined():
    heights = np.where(np.arange(300) % 3 == 0, 0, 2)
    data = stacked([1 + a * np.exp(-1.5 * X) for a in heights])
    result = talweg.fit("c + a*exp(-k*x)", data, start=[1.1, 1, 1], by="g", share="c")
    assert result.converged
    assert [each.warns("undetermined") for each in result.groups.values()] == list(heights == 0)


def test_shared_counts_can_end_where_the_model_is_zero():
    random = np.random.default_rng(3)
    counts = [random.poisson(a * np.maximum(X - 0.8, 0)) for a in (2, 5, 9)]
    result = talweg.fit("c + a*x", stacked(counts), by="g", share="c", loss="poisson")
    assert result.converged
    # With c at zero, the most likely slope is the sum of the counts over that of x.
    assert result.values["c"] == approx(0, abs=1e-5)
    slopes = [each.values["a"] for each in result.groups.values()]
    assert slopes == approx([each.sum() / X.sum() for each in counts], rel=1e-4)


@pytest.mark.parametrize("anchored", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_network_is_undetermined_only_if_it_can_shift(seed, anchored):
    random, count = np.random.default_rng(seed), 150
    first = np.repeat(np.arange(count), 5)
    second = (first + random.integers(1, count, first.size)) % count
    places = random.normal(size=(count, 2))
    measured = np.linalg.norm(places[first] - places[second], axis=1)
    measured += random.normal(0, 0.001, first.size)

    def residuals(x):
        x = np.array([float(value) for value in x])
        ends = x.reshape(count, 2)
        lengths = np.linalg.norm(ends[first] - ends[second], axis=1)
        return np.r_[lengths - measured, anchored * (x[:3] - places.ravel()[:3])]

    rows = np.r_[np.tile(np.arange(first.size), 4), first.size + np.arange(3)]
    columns = np.r_[2 * first, 2 * first + 1, 2 * second, 2 * second + 1, 0, 1, 2]
    pattern = scipy.sparse.coo_matrix((np.ones(rows.size), (rows, columns)))
    start = (places + random.normal(0, 0.003, places.shape)).ravel()
    found = least_squares(residuals, start, jac_sparsity=pattern)
    assert found.success
    assert len(found.undetermined) == (0 if anchored else approx(2 * count, abs=2))
    peer = scipy.optimize.least_squares(residuals, start, jac_sparsity=pattern, ftol=1e-12)
    assert found.cost <= peer.cost * (1 + 1e-6)
