"""A small fit from a file as a whole process, beside gnuplot."""

import json
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "examples/two_peaks.csv"
FORMULA = "w0*exp(-(x-m0)**2/(2*s0**2)) + w1*exp(-(x-m1)**2/(2*s1**2))"
STARTS = ["w0=0.545", "m0=2900.0", "s0=25.0", "w1=0.675", "m1=2980.0", "s1=25.0"]
SCRIPT = (
    "set datafile separator ','; set fit quiet nolog errorvariables limit 1e-8;"
    f"{';'.join(STARTS)};"
    f"fit {FORMULA} '{DATA}' skip 2 using 1:2 via w0,m0,s0,w1,m1,s1; set print '-'; print FIT_WSSR"
)
TALWEG = [str(ROOT / "build/release/talweg"), "fit", str(DATA), FORMULA, *STARTS]
GNUPLOT = ["gnuplot", "-e", SCRIPT]


def seconds(command: list[str]) -> float:
    begin = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - begin


def main() -> None:
    rounds = [(seconds(TALWEG), seconds(GNUPLOT)) for _ in range(50)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    objective = json.loads(subprocess.check_output([*TALWEG, "--json"]))["objective"]
    print("\nprocess: 6 parameters, 100 rows")
    for name, taken, reached in (
        ("Talweg", ours, objective),
        ("gnuplot", theirs, float(subprocess.check_output(GNUPLOT))),
    ):
        print(f"  {name:<22}{taken * 1e3:9.2f} ms  objective {reached:<18.12g}{taken / ours:8.2f}x")


if __name__ == "__main__":
    main()
