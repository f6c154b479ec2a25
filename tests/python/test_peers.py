"""On the small workloads of bench/speed, Talweg ends as low as each Python peer."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench/speed"))

import catalog
from race import PYTHON

# A picture has no objective of its own, and one epoch ends at no optimum.
ROWS = [
    row
    for row in catalog.wide()
    if row.size == "small"
    and PYTHON in row.interfaces
    and not re.search("picture|epoch", row.feature)
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.feature)
def test_no_peer_ends_lower(row, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workload = row.draw(np.random.default_rng(1), *row.arguments)
    ours = workload.talweg()
    reached = ours.score(ours.run(0))
    lowest = min(peer.score(peer.run(workload.tolerance)) for peer in workload.peers())
    assert np.isfinite(lowest)
    assert reached <= lowest + workload.margin * abs(lowest) + workload.floor
