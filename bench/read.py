"""Reading a long CSV file: Talweg beside pandas and PyArrow, each on one core."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TALWEG = Path(__file__).resolve().parent.parent / "build" / "release" / "talweg"

# Each peer runs in a process of its own, for its peak memory, and times only the reading.
PEER = """
import sys, time
{setup}
start = time.perf_counter()
table = {read}
print(time.perf_counter() - start)
"""
PEERS = {
    "pandas": PEER.format(setup="import pandas", read="pandas.read_csv(sys.argv[1])"),
    "PyArrow": PEER.format(
        setup="from pyarrow import csv",
        read="csv.read_csv(sys.argv[1], csv.ReadOptions(use_threads=False))",
    ),
}


def write_sample(path: Path, rows: int, digits: int, seed: int) -> None:
    """One block of random rows, repeated: no reader can profit from that."""
    block = np.random.default_rng(seed).normal(50, 20, (min(rows, 100_000), 2))
    lines = [f"{x:.{digits}g},{y:.{digits}g}\n" for x, y in block]
    whole, rest = divmod(rows, len(lines))
    with path.open("w") as file:
        file.write("x,y\n")
        file.writelines(["".join(lines)] * whole + lines[:rest])


def run(command: list[str]) -> tuple[str, float, float]:
    """The output, the seconds, and the peak megabytes of a whole process."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={usage.name}", *command],
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout, time.perf_counter() - start, int(usage.read()) * 1024 / 1e6


def compare(path: Path, rows: int, repeats: int) -> None:
    runs = [run([str(TALWEG), "show", str(path), "--json"]) for _ in range(repeats)]
    output, ours, memory = min(runs, key=lambda outcome: outcome[1])
    if json.loads(output)["rows"] != rows:
        sys.exit("talweg read the wrong number of rows")
    print(f"  {'Talweg':<8}{ours:7.3f} s {memory:6.0f} MB")
    for name, program in PEERS.items():
        runs = [run([sys.executable, "-c", program, str(path)]) for _ in range(repeats)]
        seconds = min(float(outcome[0]) for outcome in runs)
        print(f"  {name:<8}{seconds:7.3f} s {runs[0][2]:6.0f} MB {seconds / ours:6.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        for digits in (6, 17):
            write_sample(path, options.rows, digits, options.seed)
            print(
                f"read: {options.rows:,} rows of 2 numbers with {digits} digits, "
                f"which take {16 * options.rows / 1e6:.0f} MB"
            )
            compare(path, options.rows, options.repeats)


if __name__ == "__main__":
    main()
