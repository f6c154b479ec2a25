"""What a workload is: data drawn once, and the same job put to each interface and its peers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from contenders import Call


class Workload:
    """Files are named relative to the working directory, which is a fresh one for each workload."""

    # Its model and size, in a few words.
    about: str
    # The peers' first tolerance. It is tightened for those that end above Talweg.
    tolerance = 1e-8
    # Two objectives agree if they are within this share of each other, or within `floor`.
    margin = 1e-6
    floor = 1e-10
    # The arrays. A process reads them from a file.
    data: dict[str, np.ndarray]

    def talweg(self) -> Call:
        """The job from Python."""
        raise NotImplementedError

    def peers(self) -> list[Call]:
        """The Python peers. The best of them, as a script, is the command line's peer too."""
        raise NotImplementedError

    def native(self) -> dict[str, Any]:
        """The job for bench/native."""
        raise NotImplementedError

    def command(self) -> list[str]:
        """The command's arguments."""
        raise NotImplementedError

    def reported(self, output: str) -> float:
        """The objective in the command's JSON."""
        result = json.loads(output)
        return result["objective"] if result["status"] == "converged" else np.inf

    def gnuplot(self, tolerance: float) -> str | None:
        """A script that does the job and prints the objective.

        None if gnuplot cannot, or if it would take longer than Python does to start and to do it.
        """

    def save(self) -> None:
        if self.data:
            write_csv("data.csv", self.data)

    def load(self) -> None:
        """Reads `data` back, as a script would."""
        self.data = read_csv("data.csv") if Path("data.csv").exists() else {}


def verified(result: Any) -> float:
    return result.objective if result.converged else np.inf


def assignments(names: list[str], values: np.ndarray) -> list[str]:
    return [f"{name}={float(value)!r}" for name, value in zip(names, values, strict=False)]


def write_csv(path: str, columns: Mapping[str, np.ndarray]) -> None:
    from pyarrow import csv, table

    with open(path, "wb") as file:
        file.write(f"{','.join(columns)}\n".encode())
        csv.write_csv(table(dict(columns)), file, csv.WriteOptions(include_header=False))


def read_csv(path: str) -> dict[str, np.ndarray]:
    """PyArrow repays its import only on a long file."""
    if Path(path).stat().st_size < 20e6:
        with open(path) as file:
            names = file.readline().strip().split(",")
            return dict(zip(names, np.loadtxt(file, delimiter=",", ndmin=2).T.copy(), strict=True))
    from pyarrow import csv

    table = csv.read_csv(path)
    return {name: np.asarray(table[name], float) for name in table.column_names}
