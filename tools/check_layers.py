"""Checks that the folders of the C++ source, and the Python modules, depend in one direction."""

import ast
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A folder of src/ may use those on earlier rows, and those beside it if they do not use it.
LAYERS = [
    ["kernel"],
    ["core"],
    ["linalg"],
    ["io"],
    ["expr"],
    ["eval", "cuda"],
    ["solve"],
    ["ode"],
    ["problem"],
    ["start"],
    ["fit", "minimize", "train"],
    ["peaks", "batch"],
    ["report"],
]
RANK = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}
# The command and the bindings use the public API, and these internal headers alone.
FOR_INTERFACES = {
    *("core/fail", "core/interrupt", "core/options", "core/output_file", "core/text"),
    "io/columns",
    *("fit/predict/fitted", "io/spellings", "peaks/curves", "report/saved", "report/text"),
}
INTERNAL_HEADERS = {
    "cli": {
        *FOR_INTERFACES,
        # Files that are safe to write, and text that is safe to show.
        *("core/partial_files", "core/printable", "core/reserved_outputs", "io/csv_writer"),
        # Jobs that only the command does on files.
        "batch/files",
        "report/table_report",
    },
    "python": {
        *FOR_INTERFACES,
        # The tracer builds graphs, and checks them against the function.
        *("core/random", "core/recent", "eval/evaluator", "eval/kernels"),
        *("expr/arrays", "expr/call", "expr/complex", "expr/derivative", "expr/matrices"),
        *("expr/analysis", "expr/functions", "expr/operations", "expr/print"),
        *("problem/curve/definition", "problem/objective/tape", "ode/solution"),
        # Giving up a function that crawls at a trial's values.
        *("core/order", "start/trial_calls"),
        # Maps that stay on a GPU, for DLPack.
        *("batch/fitter", "cuda/gpu_solver"),
        # The units of a table that is trained on as one array.
        "io/units",
        # Fits whose rows, or whose predictions, Python computes.
        *("fit/chunked", "fit/predict/predictor", "problem/curve/problem"),
        # SciPy's least squares and its solvers in one unknown, which have no public counterpart.
        *("problem/objective/compiled", "solve/sparse/differences"),
        *("solve/differences/callbacks", "solve/roots/roots"),
        *("linalg/bounded_squares", "solve/local/scalar", "solve/roots/elementwise"),
    },
}
PRIVATE_LIBRARIES = ("hwy/", "oneapi/", "tbb/", "Eigen/", "fmt/", "nlohmann/", "cuda", "nvrtc")
INCLUDE = re.compile(r'^#include ["<]([^">]+)[">]', re.MULTILINE)

# For each folder or module: what it uses, and a file in which it does so.
Uses = dict[Path, dict[Path, Path]]


def includes() -> Iterator[tuple[Path, str]]:
    for top in ("include", "src", "cli", "python/src"):
        for path in sorted((ROOT / top).rglob("*.[ch]pp")):
            for included in INCLUDE.findall(path.read_text()):
                yield path.relative_to(ROOT), included


def layer_fault(path: Path, included: str) -> str | None:
    used = included.split("/")[0]
    if path.parts[0] == "include":
        exposed = used in RANK or included.startswith(PRIVATE_LIBRARIES)
        return "a public header exposes it" if exposed else None
    if path.parts[0] in INTERNAL_HEADERS:
        listed = included.removesuffix(".hpp") in INTERNAL_HEADERS[path.parts[0]]
        return "it is not among INTERNAL_HEADERS" if used in RANK and not listed else None
    layer = path.parts[1]
    if layer not in RANK:
        return f"{layer} has no place among the layers"
    if layer == "kernel" and used not in ("kernel", "talweg", "math.h"):
        return "kernels are embedded for the GPU, which has no other headers"
    if layer == "solve" and used == "expr":
        return "solvers never see the graph"
    return f"{used} lies below {layer}" if RANK.get(used, 0) > RANK[layer] else None


def needless_exceptions() -> Iterator[str]:
    used = {(path.parts[0], included) for path, included in includes()}
    for top, headers in INTERNAL_HEADERS.items():
        for header in sorted(headers):
            if (top, f"{header}.hpp") not in used:
                yield f"{top} does not include {header}.hpp: take it out of INTERNAL_HEADERS"


def folder_uses() -> Uses:
    """Between the folders that hold the files, and between their ancestors where those part."""
    uses: Uses = {}
    for path, included in includes():
        for header in (path.parent / included, Path("src", included)):
            if not (ROOT / header).is_file():
                continue
            user, used = path.parent, (ROOT / header).resolve().relative_to(ROOT).parent
            lineages = ([*reversed(folder.parents), folder] for folder in (user, used))
            for one, other in [*zip(*lineages, strict=False), (user, used)]:
                if one != other:
                    uses.setdefault(one, {})[other] = path
    return uses


def module_uses() -> Uses:
    """Imports inside functions count too."""
    uses: Uses = {}
    for path in sorted((ROOT / "python/talweg").rglob("*.py")):
        user = path.relative_to(ROOT)
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            package = node.module or "" if isinstance(node, ast.ImportFrom) else ""
            for name in (package, *(f"{package}.{each.name}" for each in node.names)):
                used = Path("python", name.strip(".").replace(".", "/") + ".py")
                if used != user and (ROOT / used).is_file():
                    uses.setdefault(user, {})[used] = user
    return uses


def cycle_faults(uses: Uses) -> Iterator[str]:
    while True:
        try:
            TopologicalSorter(uses).prepare()
        except CycleError as error:
            ring = list(pairwise(reversed(error.args[1])))
            yield "a cycle: " + "; ".join(f"{uses[user][used]} uses {used}" for user, used in ring)
            del uses[ring[0][0]][ring[0][1]]
        else:
            return


def main() -> int:
    faults = [
        f"{path} includes {included}: {reason}"
        for path, included in includes()
        if (reason := layer_fault(path, included))
    ]
    faults += [*needless_exceptions(), *cycle_faults(folder_uses()), *cycle_faults(module_uses())]
    print("\n".join(faults) or "Every folder and module keeps to its layer")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
