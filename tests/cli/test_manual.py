"""The manual's examples run and print what it shows, and what it names exists.

Each page's examples run in order, in a folder that holds only `examples/`. In a `console` block,
the lines under a `$ ` command must be printed by it, in that order; so must a `text` block that
follows an example. `...` stands for anything. A block under `<!-- not run: REASON -->` is left out.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

import talweg as package

ROOT = Path(__file__).resolve().parents[2]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Example(NamedTuple):
    language: str
    code: str
    shown: str = ""


def examples(page, language):
    found = []
    for left_out, kind, text in FENCED.findall(page.read_text()):
        if left_out:
            continue
        if kind == "text":
            found[-1] = found[-1]._replace(shown=text)
        elif kind == "console":
            for session in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                found.append(Example("sh", *session.split("\n", 1)))
        else:
            assert kind in ("sh", "python", "cpp", "cmake"), f"{page.name}: a block of '{kind}'"
            found.append(Example(kind, text))
    return [example for example in found if example.language == language]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def each_page_with(language):
    return each([page for page in MANUAL if examples(page, language)])


def prose(page):
    return FENCED.sub("", page.read_text())


def pictures(page):
    return re.findall(r"\]\(images/([^)]+)\)", page.read_text())


def is_drawn_in_python(picture, page):
    return any(f'"{picture}"' in example.code for example in examples(page, "python"))


def assert_shows(example, printed):
    def plain(line):
        # The count of iterations follows the rounding of the instruction set.
        return re.sub(r"\(\d+ iterations?\)", "", " ".join(line.split()))

    rest = map(plain, printed.splitlines())
    for line in map(plain, example.shown.splitlines()):
        if line not in ("", "..."):
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.fullmatch(pattern, other) for other in rest), (
                f"{example.code}\ndid not print\n{line}\nbut\n{printed}"
            )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@each_page_with("sh")
def test_commands_run_and_make_the_pictures_shown(talweg, folder, page):
    # `./dev run` builds the command and runs it. The rest of ./dev is what runs these tests.
    preamble = f"""set -euo pipefail
        talweg() {{ {shlex.quote(str(talweg.path))} "$@"; }}
        ./dev() {{ [[ $1 != run ]] || talweg "${{@:2}}"; }}
    """
    for example in examples(page, "sh"):
        done = subprocess.run(
            ["bash", "-c", preamble + example.code], input="", capture_output=True, text=True
        )
        status = 1 if example.code.endswith("# exits with 1") else 0
        # A printed file sends the report to standard error.
        errors = "" if re.search(r"--(trace|curve|out) - ", example.code) else done.stderr
        assert (done.returncode, errors) == (status, ""), example.code + done.stdout
        assert_shows(example, done.stdout)
    for picture in pictures(page):
        assert (folder / picture).exists() or is_drawn_in_python(picture, page)


@each_page_with("python")
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_python_examples_run(folder, capsys, page):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    names = {}
    for example in examples(page, "python"):
        exec(compile(example.code, page.name, "exec"), names)
        assert_shows(example, capsys.readouterr().out)
    pyplot.close("all")
    for picture in pictures(page):
        assert (folder / picture).exists() or not is_drawn_in_python(picture, page)


def test_cpp_examples_compile_and_run(talweg, folder):
    headers = ["cassert", "cmath", "iostream", "talweg/talweg.hpp"]
    lines = [*(f"#include <{header}>" for header in headers), "int main() {"]
    for page in MANUAL:
        # Each block sees those before it on its page, and may use their names anew.
        blocks = [f'{{\n#line 1 "{page.name}"\n{each.code}' for each in examples(page, "cpp")]
        lines += [*blocks, "}" * len(blocks)]
    (folder / "manual.cpp").write_text("\n".join([*lines, "}"]))
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-I", ROOT / "include"]
    libraries = [talweg.path.with_name("libtalweg.a"), "-lfmt", "-ltbb", "-lsleef", "-ldl"]
    libraries.append("-lpugixml")
    flags = shlex.split(os.environ.get("LDFLAGS", ""))
    subprocess.run([*compiler, "manual.cpp", *libraries, *flags, "-o", "manual"], check=True)
    printed = subprocess.run(["./manual"], check=True, stdout=subprocess.PIPE, text=True).stdout
    for page in MANUAL:
        for example in examples(page, "cpp"):
            assert_shows(example, printed)


@each(MANUAL)
def test_no_example_hides_from_these_tests_in_an_indented_block(page):
    assert re.findall(r"\n\n {4}\S.*", prose(page)) == []


@each([*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"])
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")([\w./-]*)(?:#([\w-]+))?[)"]', prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_every_page_and_image_is_linked_to():
    text = "".join(page.read_text() for page in MANUAL)
    files = [*MANUAL[1:], *(ROOT / "docs/images").iterdir()]
    assert [file.name for file in files if file.name not in text] == []


def helps(talweg):
    names = re.findall(r"^  ([a-z]+) ", talweg("--help").stdout, re.MULTILINE)
    return {name: talweg(name, "--help").stdout for name in names}


def test_help_has_an_example_for_each_command(talweg):
    for name, text in helps(talweg).items():
        assert re.search(rf"Example:\n.*talweg {name} ", text)


def test_the_manual_names_every_option_and_no_other(talweg):
    option = r"(?<![\w-])--[a-z][\w-]*"
    offered = set(re.findall(option, " ".join(helps(talweg).values())))
    pages = [page for page in MANUAL if page.name != "performance.md"]  # It names the benchmarks'.
    named = set(re.findall(option, " ".join(map(prose, pages))))
    assert named - {"--help", "--version"} == offered


@each(MANUAL)
def test_python_names_exist(page):
    names = re.findall(r"\btalweg\.(?!hpp)(\w+)", prose(page))
    assert [name for name in names if not hasattr(package, name)] == []
