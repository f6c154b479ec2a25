"""Writes the manual's tables of options, and the keywords' types, from the public headers.

With --check it writes nothing, and fails if a file is out of date.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
STUB = ROOT / "python/talweg/_keywords.pyi"
TEXT = r'"(?:[^"\\]|\\.)*"'
ROW = re.compile(
    rf"X\((?P<type>.+?), (?P<name>\w+), (?P<initial>[^\"]+), (?P<placeholder>{TEXT}), "
    rf"(?P<help>(?:{TEXT} ?)+)(?P<extras>.*)\)"
)
# In a page: <!-- options: fit -->, and the table that follows it.
MARKED_TABLE = re.compile(r"^<!-- options: (\w+) -->\n(?:\|.*\n)*", re.MULTILINE)

STUB_HEAD = '''"""Each job's keywords. tools/write_options.py writes this from the headers."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, time
from typing import Any, Literal, TypedDict

from numpy import datetime64
from numpy.typing import ArrayLike

Ends = tuple[float | None, float | None]
Moment = float | str | date | time | datetime64 | None
Constraint = str | tuple[Callable[..., Any], ArrayLike | None, ArrayLike | None]
'''
# What Python takes for each C++ type. Any other is the name of a choice.
PYTHON_TYPES = {
    "bool": "bool",
    "double": "float",
    **dict.fromkeys(("int", "size_t", "uint64_t"), "int"),
    **dict.fromkeys(("ColumnChoice", "span<const double>"), "ArrayLike"),
    **dict.fromkeys(("vector<string>", "vector<Method>", "vector<Loss>"), "str | Sequence[str]"),
    **dict.fromkeys(("vector<NamedValue>", "vector<Measured>"), "Mapping[str, ArrayLike]"),
    "vector<double>": "ArrayLike",
    "vector<size_t>": "int | Sequence[int]",
    "vector<Bound>": "Mapping[str, Ends]",
    "vector<Constraint>": "Constraint | Sequence[Constraint]",
    "vector<Definition>": "Mapping[str, str]",
    "function<bool(const Iterate&)>": "Callable[[Any], bool | None]",
    "function<bool(const TrainProgress&)>": "Callable[[Any], bool | None]",
    "function<void(size_t, size_t)>": "Callable[[int, int], object]",
    "Data": "Any",
    "Doublet": "float | tuple[float, float]",
    "Interval": "tuple[float, float]",
    "Range": "tuple[Moment, Moment]",
    "Values": "ArrayLike | Mapping[str, float]",
}


class Keywords(NamedTuple):
    """How a job's Python function differs from its table."""

    base: str = ""
    #: Those that the function names as arguments.
    arguments: tuple[str, ...] = ()
    #: Those that the package adds, or takes in more forms.
    own: tuple[tuple[str, str], ...] = ()


REQUIRE = 'Literal["require"]'
JOBS = {
    "fit": Keywords(arguments=("start", "x", "y"), own=(("by", "ArrayLike"), ("trace", REQUIRE))),
    "batch": Keywords("fit"),
    "peaks": Keywords("fit"),
    "root": Keywords(
        own=(
            ("bounds", "Mapping[str, Ends] | Sequence[Ends] | Ends"),
            ("args", "Any"),
            ("trace", f"bool | {REQUIRE}"),
        )
    ),
    "minimize": Keywords("root", own=(("gradient", "Callable[..., Any]"),)),
    "landscape": Keywords("minimize"),
    "read": Keywords(own=(("table", "int | str"),)),
    "train": Keywords("read", arguments=("y",)),
    "simulate": Keywords(arguments=("values",)),
}


class Row(NamedTuple):
    """As `OptionRow` in src/core/options.hpp."""

    type: str
    name: str
    initial: str
    placeholder: str
    help: str
    keyword: str
    flag: str


def rows_of(job: str) -> Iterator[Row]:
    header = (ROOT / f"include/talweg/{job}.hpp").read_text().replace("\\\n", "")
    table = header.split(f"#define TALWEG_{job.upper()}_OPTIONS(X)")[1].split("\n")[0]
    for written in re.split(r"(?<=\)) (?=X\()", " ".join(table.split())):
        row = ROW.fullmatch(written)
        if row is None:
            sys.exit(f"{job}.hpp: cannot read the row {written}")
        extras = dict(re.findall(r'\.(keyword|flag) = (?:none|"([^"]*)")', row["extras"]))
        keyword = extras.get("keyword", row["name"])
        yield Row(
            re.sub(r"^optional<(.*)>$", r"\1", row["type"].replace("std::", "")),
            row["name"],
            row["initial"],
            json.loads(row["placeholder"]),
            "".join(map(json.loads, re.findall(TEXT, row["help"]))),
            "" if ".internal" in row["extras"] else keyword,
            extras.get("flag", keyword).replace("_", "-"),
        )


def python_type(row: Row) -> str:
    if row.type in PYTHON_TYPES:
        return PYTHON_TYPES[row.type]
    if "|" in row.placeholder and row.type != "char":
        return f"Literal{json.dumps(row.placeholder.split('|'))}"
    return "str"


def keyword_types(job: str) -> dict[str, str]:
    """With those of its base."""
    base, arguments, own = JOBS[job]
    types = {row.keyword: python_type(row) for row in rows_of(job) if row.keyword} | dict(own)
    types = {name: kind for name, kind in types.items() if name not in arguments}
    return types | (keyword_types(base) if base else {})


def stub() -> str:
    text = STUB_HEAD
    for job, (base, _, _) in JOBS.items():
        inherited = keyword_types(base) if base else {}
        parent = f"{base.title()}Keywords" if base else "TypedDict"
        text += f"\nclass {job.title()}Keywords({parent}, total=False):\n"
        for name, kind in keyword_types(job).items():
            if name not in inherited:
                text += f"    {name}: {kind}{'' if kind == 'Any' else ' | None'}\n"
    return text


def spellings(row: Row) -> str:
    """The flag, and then the names in Python and C++ that do not follow from it."""
    names = [f"`{row.keyword}`"] if row.keyword not in ("", row.flag.replace("-", "_")) else []
    if row.name != row.keyword:
        names.append(f"C++ `{row.name}`")
    if not row.flag:
        return ", ".join(names)
    if not row.keyword:
        names.append("not in Python")
    usage = f"`--{row.flag} {row.placeholder}".strip() + "`"
    return f"{usage} ({', '.join(names)})" if names else usage


def manual_table(job: str) -> str:
    lines = [f"<!-- options: {job} -->", "| Option | Meaning |", "|---|---|"]
    for row in rows_of(job):
        meaning = row.help
        if row.initial[0].isdigit() and row.initial != "0":
            meaning += f"; {row.initial} by default"
        cells = (cell.replace("|", r"\|") for cell in (spellings(row), meaning))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main() -> int:
    files = {STUB: stub()}
    for page in (ROOT / "docs").glob("*.md"):
        files[page] = MARKED_TABLE.sub(lambda mark: manual_table(mark[1]), page.read_text())
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    if "--check" in sys.argv:
        for path in stale:
            print(f"{path.relative_to(ROOT)} is out of date; run ./dev lint --fix")
        return 1 if stale else 0
    for path in stale:
        path.write_text(files[path])
    return 0


if __name__ == "__main__":
    sys.exit(main())
