"""The three ways to run a contender: a Python call, a C++ program's job, and a whole process."""

import ctypes
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Trial(NamedTuple):
    seconds: float
    objective: float
    megabytes: float


class Contender(ABC):
    """Talweg runs with its defaults, and only a peer heeds `tolerance`."""

    name: str
    # It gets no further round once it has had this many seconds.
    patience = 1.0

    @abstractmethod
    def trial(self, tolerance: float) -> Trial:
        """One run. Its memory is a process's whole peak, or what a call adds to the peak."""

    @abstractmethod
    def seconds(self, tolerance: float, repeats: int) -> float:
        """The total time of that many runs."""


def watch_memory(process: int | str) -> Callable[[], float]:
    """Returns a function that gives the megabytes by which the peak has since risen, code aside."""

    def peak() -> float:
        status = Path(f"/proc/{process}/status").read_text()
        whole, code = (int(status.partition(key)[2].split()[0]) for key in ("VmHWM:", "RssFile:"))
        return (whole - code) * 1024 / 1e6

    Path(f"/proc/{process}/clear_refs").write_text("5")
    before = peak()
    return lambda: max(peak() - before, 0)


@dataclass
class Call(Contender):
    name: str
    run: Callable[[float], Any]
    # From an answer to its objective, outside the timing.
    score: Callable[[Any], float] = float

    def trial(self, tolerance: float) -> Trial:
        ctypes.CDLL(None).malloc_trim(0)
        megabytes, begin = watch_memory("self"), time.perf_counter()
        answer = self.run(tolerance)
        seconds, peak = time.perf_counter() - begin, megabytes()
        return Trial(seconds, float(self.score(answer)), peak)

    def seconds(self, tolerance: float, repeats: int) -> float:
        run, begin = self.run, time.perf_counter()
        for _ in range(repeats):
            run(tolerance)
        return time.perf_counter() - begin


@dataclass
class Native(Contender):
    name: str
    index: int
    program: subprocess.Popen[str]

    def ask(self, tolerance: float, repeats: int) -> list[float]:
        print(self.index, tolerance, repeats, file=self.program.stdin, flush=True)
        return [float(word) for word in self.program.stdout.readline().split()]

    def trial(self, tolerance: float) -> Trial:
        self.ask(tolerance, 0)
        megabytes = watch_memory(self.program.pid)
        return Trial(*self.ask(tolerance, 1), megabytes())

    def seconds(self, tolerance: float, repeats: int) -> float:
        return self.ask(tolerance, repeats)[0]


@contextmanager
def native(program: Path, job: Mapping[str, Any], folder: Path) -> Iterator[list[Native]]:
    """Starts the program of bench/native on a job: texts, numbers and arrays by name."""
    for name, value in job.items():
        if isinstance(value, str):
            (folder / f"{name}.txt").write_text(value)
        elif value is not None:
            np.asarray(value, float).tofile(folder / f"{name}.f64")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, folder], **pipes) as running:
        print(0, 0, 0, file=running.stdin, flush=True)
        names = running.stdout.readline().split("\t")[:-1]
        if not running.stdout.readline():
            raise RuntimeError(f"{program} failed")
        yield [Native(name, index, running) for index, name in enumerate(names)]


@dataclass
class Process(Contender):
    name: str
    command: Callable[[float], list[str]]
    # From what it prints to its objective.
    score: Callable[[str], float] = float
    # Each run starts cold anyway, so the first is as good as any.
    patience = 0.25

    def trial(self, tolerance: float) -> Trial:
        with tempfile.NamedTemporaryFile("r") as usage:
            timer = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={usage.name}"]
            command = [*timer, *self.command(tolerance)]
            begin = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            seconds = time.perf_counter() - begin
            if not done.stdout:
                raise RuntimeError(f"{self.name} failed: {done.stderr}")
            return Trial(seconds, float(self.score(done.stdout)), int(usage.read()) * 1024 / 1e6)

    def seconds(self, tolerance: float, repeats: int) -> float:
        command, begin = self.command(tolerance), time.perf_counter()
        for _ in range(repeats):
            subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        return time.perf_counter() - begin
