"""Reading a CSV file of two columns of numbers. The objective is the number of rows."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from contenders import Call
from numpy.random import Generator
from workload import Workload

import talweg


def by_pyarrow(_: float) -> int:
    csv = import_module("pyarrow.csv")
    return len(csv.read_csv("table.csv", csv.ReadOptions(use_threads=False)))


class Reading(Workload):
    def __init__(self, random: Generator, rows: int, digits: int) -> None:
        """One block of random rows, repeated: no reader can profit from that."""
        self.about, self.rows = f"{rows:,} rows of {digits} digits", rows
        block = random.normal(50, 20, (min(rows, 100_000), 2))
        text = "".join(f"{x:.{digits}g},{y:.{digits}g}\n" for x, y in block.tolist())
        with Path("table.csv").open("w") as file:
            file.writelines(["x,y\n", *[text] * (rows // len(block))])
        self.data = {}
        # Now, so that no call is timed with an import, and a script imports only its own.
        for module in ("pandas", "pyarrow.csv"):
            import_module(module)

    def talweg(self) -> Call:
        return Call("Talweg", lambda _: len(talweg.read("table.csv")["x"]))

    def peers(self) -> list[Call]:
        peers = [
            Call("pandas", lambda _: len(import_module("pandas").read_csv("table.csv"))),
            Call("PyArrow", by_pyarrow),
            Call("loadtxt", lambda _: len(np.loadtxt("table.csv", delimiter=",", skiprows=1))),
        ]
        return peers if self.rows < 1e6 else peers[:2]

    def native(self) -> dict[str, Any]:
        return {"kind": "reading", "path": "table.csv"}

    def command(self) -> list[str]:
        return ["show", "table.csv"]

    def reported(self, output: str) -> float:
        return json.loads(output)["rows"]

    def gnuplot(self, tolerance: float) -> str | None:
        script = "stats 'table.csv' skip 1 using 1:2 nooutput; print STATS_records"
        return script if self.rows < 1e6 else None
