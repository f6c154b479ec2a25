"""Times one workload's contenders through each interface, in turn and at the same accuracy."""

import copy
import os
import pickle
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from contenders import Contender, Process, Trial, native
from workload import Workload

BUILD = Path(__file__).resolve().parents[2] / "build/release"
CPP, PYTHON, COMMAND = INTERFACES = ("C++", "Python", "command")
ROUNDS, ROUND_SECONDS = 5, 0.01
# A peer that is not the best gets no further round once it has had this long.
ENOUGH_SECONDS = 0.25


@dataclass
class Measure:
    name: str
    tolerance: float
    trial: Trial
    # -1 if it ended clearly lower than Talweg, and 1 if higher.
    side: int = 0
    times: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.times or [self.trial.seconds])


def best_peer(measures: Sequence[Measure]) -> Measure:
    """The fastest of those that reach the best objective."""
    return min(measures[1:], key=lambda peer: (peer.side, peer.seconds))


def qualify(peer: Contender, workload: Workload, target: float) -> Measure:
    """Tightens a peer's tolerance for as long as it ends above the target, within reason."""
    measures: list[Measure] = []
    for rung in range(7):
        tolerance = workload.tolerance / 10**rung
        trial = peer.trial(tolerance)
        slack = workload.margin * min(abs(target), abs(trial.objective)) + workload.floor
        as_low, no_lower = trial.objective <= target + slack, trial.objective >= target - slack
        side = 0 if as_low and no_lower else 1 if target < np.inf and not as_low else -1
        measures.append(Measure(peer.name, tolerance, trial, side))
        if side <= 0:
            return measures[-1]
        spent = sum(each.trial.seconds for each in measures)
        if spent > ENOUGH_SECONDS + 3 * measures[0].trial.seconds:
            break
    return measures[0]


def race(contenders: Sequence[Contender], workload: Workload) -> list[Measure]:
    """Talweg is the first. Each time is a median of rounds, in which the contenders take turns."""
    ours = Measure(contenders[0].name, 0, contenders[0].trial(0))
    measures = [ours, *(qualify(peer, workload, ours.trial.objective) for peer in contenders[1:])]
    for _ in range(ROUNDS):
        for contender, measure in zip(contenders, measures, strict=True):
            spent = measure.trial.seconds + sum(measure.times)
            counts = measure is ours or measure is best_peer(measures)
            if spent > (contender.patience if counts else ENOUGH_SECONDS):
                continue
            repeats = 1 + int(ROUND_SECONDS / measure.seconds)
            measure.times.append(contender.seconds(measure.tolerance, repeats) / repeats)
    return measures


def talweg_command(workload: Workload) -> Process:
    """It is timed with its plain report. The objective comes from another run, with every digit."""
    command = [str(BUILD / "talweg"), *workload.command()]

    def objective(_: str) -> float:
        done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
        return workload.reported(done.stdout)

    return Process("Talweg", lambda _: command, objective)


def script_peer(workload: Workload, python: Sequence[Measure]) -> Process:
    """The best Python peer as a process, at the tolerance that it needed."""
    best, bare = best_peer(python), copy.copy(workload)
    bare.data = {}
    Path("workload.pickle").write_bytes(pickle.dumps(bare))
    script = [sys.executable, str(Path(__file__).with_name("script.py")), best.name]
    return Process(
        f"{best.name} script",
        lambda tolerance: [*script, str(tolerance * best.tolerance / workload.tolerance)],
    )


class Arena:
    """One workload, in a working directory of its own. If `alone`, Talweg has no peers."""

    def __init__(self, workload: Workload, alone: bool) -> None:
        self.workload, self.alone = workload, alone
        self.raced: dict[str, list[Measure]] = {}

    def measures(self, interface: str) -> list[Measure]:
        if interface not in self.raced:
            with self.contenders(interface) as contenders:
                self.raced[interface] = race(contenders, self.workload)
        return self.raced[interface]

    @contextmanager
    def contenders(self, interface: str) -> Iterator[Sequence[Contender]]:
        workload = self.workload
        if interface == CPP:
            program = "bench_avx2" if os.environ.get("TALWEG_SIMD") == "avx2" else "bench_native"
            job = workload.native() | {"alone": self.alone, "tolerance": workload.tolerance}
            with native(BUILD / "bench" / program, job, Path.cwd()) as contenders:
                yield contenders[:1] if self.alone else contenders
        elif interface == PYTHON:
            yield [workload.talweg(), *([] if self.alone else workload.peers())]
        else:
            workload.save()
            ours = talweg_command(workload)
            yield [ours] if self.alone else [ours, self.command_peer()]

    def command_peer(self) -> Process:
        gnuplot = self.workload.gnuplot
        if gnuplot(0) is None:
            return script_peer(self.workload, self.measures(PYTHON))
        prelude = "set datafile separator ','; set print '-';"
        return Process("gnuplot", lambda tolerance: ["gnuplot", "-e", prelude + gnuplot(tolerance)])
