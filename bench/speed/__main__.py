"""Times Talweg beside its peers from C++, Python and the command line, and ranks the ratios.

A name is a set of rows, or else a part of the names of some: "huber", "batch", "lbfgs, large".

  standard  fixed models and sizes
  families  sums of twelve shapes, as small fits, spectra, long fits and batches
  drawn     fits of 10 to 10,000,000 rows, as the seed decides
  wide      every feature, small and large, on models that change with the seed
  gpu       a batch on a GPU

The default is standard and wide; with a seed, drawn and wide. All runs have one core. A ratio is
the best peer's time over Talweg's, and a peer's tolerance is tightened until it ends as low.
"""

import argparse
import os
import sys
from pathlib import Path

# The checkout's package is timed, whatever is installed.
PACKAGE = str(Path(__file__).resolve().parents[2] / "build/release/python")
# The libraries read these as they load, so they are set before any is imported.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
AVX2 = {
    "TALWEG_SIMD": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME")
    add("--seed", type=int, help="draw other models and data")
    add("--interface", action="append", choices=["c++", "python", "command"], help="only this one")
    add("--avx2", action="store_true", help="keep Talweg and its peers to AVX2")
    add("--peers", action="store_true", help="print every peer, not just the best")
    add("--markdown", action="store_true", help="also print the ratios as a Markdown table")
    modes = parser.add_mutually_exclusive_group().add_argument
    modes("--growth", action="store_true", help="time Talweg alone at one and ten times the size")
    modes("--costs", action="store_true", help="time Talweg alone on plain and harder batches")
    modes("--threads", action="store_true", help="time Talweg alone on one core and on two")
    modes("--profile", action="store_true", help="run only Talweg, 2 s a row, as for perf")
    options = parser.parse_args()
    os.environ |= ONE_THREAD | (AVX2 if options.avx2 else {}) | {"PYTHONPATH": PACKAGE}
    sys.path.insert(0, PACKAGE)

    from runner import run

    run(options)


if __name__ == "__main__":
    main()
