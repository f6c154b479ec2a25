"""Shared fits under constraints and penalties, against the same fits written out as one formula."""

import numpy as np
import pytest
from pytest import approx

import talweg

X, RUN = np.tile(np.linspace(0, 4, 25), 3), np.repeat([0, 1, 2], 25)
NOISE = 0.03 * np.random.default_rng(0).normal(size=75)
DATA = {"x": X, "run": RUN, "y": (1 + RUN) * np.exp(-1.3 * X) + 0.5 + NOISE}
WRITTEN_OUT = "y ~ where(run == 0, a0, where(run == 1, a1, a2))*exp(-k*x) + c"


def for_each_group(formula):
    return [formula.replace("a", f"a{run}") for run in range(3)] if "a" in formula else formula


@pytest.mark.parametrize(
    ("option", "formula"),
    [
        ("subject_to", "k + c <= 1.7"),
        ("subject_to", "k*c == 0.6"),
        ("subject_to", "k + c <= 5"),
        ("subject_to", "a + c <= 3"),
        ("subject_to", "1.5 <= a*k <= 3.5"),
        ("subject_to", "a <= 2.5"),
        ("penalty", "5*(k - 1)^2"),
        ("penalty", "0.1*(a - 2*k)^2"),
        ("penalty", "-0.2*log(a*k)"),
    ],
)
def test_restrictions_hold_in_every_group(option, formula):
    options = {"intervals": "profile"}
    shared = talweg.fit(
        "y ~ a*exp(-k*x) + c", DATA, by="run", share=["k", "c"], **options, **{option: formula}
    )
    dense = talweg.fit(WRITTEN_OUT, DATA, **options, **{option: for_each_group(formula)})
    assert shared.converged and dense.converged
    assert shared.objective == approx(dense.objective, rel=1e-7)
    assert shared.degrees_of_freedom == dense.degrees_of_freedom
    assert shared.warns("at_constraint") == dense.warns("at_constraint")
    assert shared.intervals["k"] == approx(dense.intervals["k"], rel=1e-4)
    for run, group in enumerate(shared.groups.values()):
        for own, name in (("a", f"a{run}"), ("k", "k"), ("c", "c")):
            assert group.values[own] == approx(dense.values[name], rel=1e-6)
            assert group.stderr[own] == approx(dense.stderr[name], rel=1e-4, nan_ok=True)


def test_a_constraint_can_choose_the_order_of_like_terms():
    y = (1 + RUN) * np.exp(-5 * X) + np.exp(-0.5 * X) + NOISE / 10
    model = "y ~ a*exp(-k*x) + b*exp(-q*x)"
    for relation, k in (("k >= q", 5), ("k <= q", 0.5)):
        result = talweg.fit(model, DATA | {"y": y}, by="run", share=["k", "q"], subject_to=relation)
        assert result.converged and result.values["k"] == approx(k, rel=0.02)


def test_constraints_that_contradict_each_other_are_infeasible():
    result = talweg.fit(
        "y ~ a*exp(-k*x) + c", DATA, by="run", share=["k"], subject_to=["a + k <= 1", "a + k >= 2"]
    )
    assert result.status == "infeasible"


@pytest.mark.parametrize("condition", [{"subject_to": "t >= 30"}, {"subject_to": "c == 0"}])
def test_a_value_that_runs_off_under_a_constraint_is_no_minimum(condition):
    # The rows curve upward, which this model nears only as t grows without end.
    data = {"x": X, "run": RUN, "y": (1 + RUN) * X * (1 + 0.01 * X)}
    model, start = "y ~ a*(1 - exp(-x/t)) + c", {"a": 50, "t": 40, "c": 0}
    options = {"by": "run", "share": ["t"], "bounds": {"t": (0, None)}, **condition}
    assert not talweg.fit(model, data, start=start, **options).converged
