"""Programs with several threads, each run in a new process since the faults are at its two ends."""

import os
import subprocess
import sys

import pytest

OPENING = """
import threading, time
import numpy as np
from talweg.optimize import curve_fit

x, found = np.linspace(0, 1, 50), []

def fit(number=lambda a: a):
    found.append(curve_fit(lambda x, a, b: number(a) * np.exp(b * x), x, np.exp(x), [2, 2])[0])
"""
PROGRAMS = {
    "the first fits start together": """
threads = [threading.Thread(target=fit) for _ in range(8)]
[each.start() for each in threads], [each.join() for each in threads]
assert len(found) == 8 and np.allclose(found, 1)
""",
    "daemon threads are still fitting at exit": """
def forever(*arguments):
    while True:
        fit(*arguments)

for arguments in [(), (float,)]:
    threading.Thread(target=forever, args=arguments, daemon=True).start()
while len(found) < 50:
    time.sleep(0.01)
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_ends_well(name):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    program = OPENING + PROGRAMS[name]
    assert (
        subprocess.run([sys.executable, "-c", program], env=environment, timeout=60).returncode == 0
    )
