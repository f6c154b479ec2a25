"""A slice of the random problems of bench/starts.py: no start does as well as the truth."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

from starts import SETS, draw_problem, scipy_cost, talweg_cost


@pytest.mark.filterwarnings("ignore")
def test_fits_with_no_start_end_as_low_as_scipy_from_the_truth(talweg):
    missed = []
    for family in (family for families in SETS.values() for family in families):
        problem = draw_problem(family, [1000, 0, *family.name.encode()])
        reference = scipy_cost(problem, list(problem.truth.values()))
        cost, _ = talweg_cost(talweg.path, problem, {})
        if not cost <= 1.0001 * reference:
            missed.append(family.name)
    assert len(missed) <= 2, missed
