"""Checks that each folder includes only the layers above it, and what the public headers expose."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["kernel", "core", "io", "expr", "eval", "solve", "cuda", "fit", "report"]
PRIVATE_LIBRARIES = ("hwy/", "oneapi/", "tbb/", "Eigen/", "fmt/", "nlohmann/", "cuda", "nvrtc")
INCLUDE = re.compile(r'^#include ["<]([^">]+)[">]', re.MULTILINE)


def fault(path: Path, included: str) -> str | None:
    used = included.split("/")[0]
    if path.parts[0] == "include":
        exposed = used in LAYERS or included.startswith(PRIVATE_LIBRARIES)
        return "a public header exposes it" if exposed else None
    layer = path.parts[1]
    if layer == "kernel" and used not in ("kernel", "talweg", "math.h"):
        return "kernels are embedded for the GPU, which has no other headers"
    if layer == "solve" and used == "expr":
        return "solvers never see the graph"
    if used in LAYERS and LAYERS.index(used) > LAYERS.index(layer):
        return f"{used} lies below {layer}"
    return None


def main() -> int:
    paths = [path for top in ("include", "src") for path in (ROOT / top).rglob("*.[ch]pp")]
    faults = [
        f"{path.relative_to(ROOT)} includes {included}: {reason}"
        for path in sorted(paths)
        for included in INCLUDE.findall(path.read_text())
        if (reason := fault(path.relative_to(ROOT), included))
    ]
    print("\n".join(faults) or f"{len(paths)} files keep to their layers")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
