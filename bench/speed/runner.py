"""Chooses the rows, and runs each in a process and a folder of its own."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import catalog
import numpy as np
import printing
import scipy.optimize  # noqa: F401 (here, so that no row has to import it)
from catalog import Row
from printing import Outcome
from race import Arena

import talweg.optimize  # noqa: F401

PROFILE_SECONDS = 2


def chosen_pairs(options: argparse.Namespace) -> Callable[[], Iterator[Row]] | None:
    modes = [mode for mode in ("growth", "costs", "threads") if getattr(options, mode)]
    return getattr(catalog, modes[0]) if modes else None


def chosen_rows(options: argparse.Namespace) -> list[Row]:
    if pairs := chosen_pairs(options):
        rows = pairs()
        return [row for row in rows if any(name in row.feature for name in options.names or [""])]
    every = [*catalog.standard(), *catalog.families(), *catalog.drawn(), *catalog.wide()]
    chosen = {}
    for name in options.names or ["standard" if options.seed is None else "drawn", "wide"]:
        rows = (
            catalog.SETS[name]() if name in catalog.SETS else [r for r in every if name in r.name]
        )
        if not rows:
            sys.exit(f"No row's name holds '{name}'. See ./dev bench --help.")
        chosen |= {row.name: row for row in rows}
    return list(chosen.values())


def measure(row: Row, interfaces: list[str], options: argparse.Namespace) -> list[Outcome]:
    """A row's draws depend only on the seed and its feature, so it can be run again alone."""
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-row.cores :])
    random = np.random.default_rng([options.seed or 0, *row.feature.encode()])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        workload = row.draw(random, *row.arguments)
        arena = Arena(workload, alone=bool(chosen_pairs(options)) or options.profile)
        if not options.profile:
            return [Outcome(row, each, workload.about, arena.measures(each)) for each in interfaces]
        for interface in interfaces:
            with arena.contenders(interface) as (ours,):
                repeats, end = 1, time.perf_counter() + PROFILE_SECONDS
                while time.perf_counter() < end:
                    repeats = 1 + int(0.1 * repeats / ours.seconds(0, repeats))
        return []


def import_seconds() -> float:
    code = (
        "import numpy, time; begun = time.perf_counter(); import talweg, talweg.optimize;"
        "talweg.fit; print(time.perf_counter() - begun)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def run(options: argparse.Namespace) -> None:
    rows, outcomes, failed = chosen_rows(options), [], []
    for number, row in enumerate(rows, 1):
        wanted = options.interface or [interface.lower() for interface in row.interfaces]
        interfaces = [interface for interface in row.interfaces if interface.lower() in wanted]
        if not interfaces:
            continue
        if sys.stderr.isatty():
            print(f"\033[K{number}/{len(rows)} {row.name}", end="\r", file=sys.stderr)
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            running = process.submit(measure, row, interfaces, options)
        if running.exception():
            failed.append(row.name)
            traceback.print_exception(running.exception())
        else:
            outcomes += running.result()
    report(outcomes, options)
    if failed:
        sys.exit(f"These rows failed: {'; '.join(failed)}")


def report(outcomes: list[Outcome], options: argparse.Namespace) -> None:
    if chosen_pairs(options):
        printing.print_pairs(outcomes)
    elif outcomes:
        printing.print_ranking(outcomes, options.peers)
        if options.markdown:
            printing.print_markdown(outcomes)
        if outcomes[0].row == next(catalog.standard()):
            print(f"\nImporting talweg.optimize after NumPy: {printing.duration(import_seconds())}")
