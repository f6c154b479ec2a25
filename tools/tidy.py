"""Runs clang-tidy on all the C++, given a configured build folder and, optionally, source folders.

Most of clang-tidy's time goes on headers from outside the project, so each folder is checked as one
file that includes the rest. Version 22 only parses those headers, and takes half the time of 19.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each file in these is a program of its own, so they cannot be joined.
PROGRAMS = ("examples", "fuzz")


def flags_by_source(build: Path) -> dict[Path, list[str]]:
    """A file that is compiled for several instruction sets is checked for the widest."""
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        own = [word for word in words[1 : words.index("-o")] if not word.startswith(("-f", "-O"))]
        flags[Path(entry["file"])] = max(own, flags.get(Path(entry["file"]), []), key=len)
    return flags


def check(build: Path, sources: list[Path], flags: list[str]) -> str:
    joined = build / "tidy" / "_".join(sources[0].relative_to(ROOT).parts)
    joined.parent.mkdir(exist_ok=True)
    joined.write_text("".join(f'#include "{source}"\n' for source in sources))
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy", joined, "--"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True, cwd=build)
    return (done.stdout or done.stderr) if done.returncode else ""


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    listed = subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).split()
    wanted = tuple(sys.argv[2:]) or ""
    groups: dict[Path, list[Path]] = {}
    for name in filter(lambda name: name.startswith(wanted), listed):
        path = ROOT / name
        groups.setdefault(path if name.startswith(PROGRAMS) else path.parent, []).append(path)
    flags = flags_by_source(build)
    library_flags = flags[ROOT / "src/core/text.cpp"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = list(
            pool.map(
                lambda sources: check(build, sources, flags.get(sources[0], library_flags)),
                groups.values(),
            )
        )
    print(
        "".join(dict.fromkeys(reports))
        or f"clang-tidy passes {sum(map(len, groups.values()))} files"
    )
    return 1 if any(reports) else 0


if __name__ == "__main__":
    sys.exit(main())
