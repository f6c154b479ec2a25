"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(r"^(?: {4})?(?:talweg|\./dev run) ([a-z]+ .*)$", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r'(?:\]\(|src=")([\w./-]+)[#)"]', page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_commands_run_or_lack_only_the_readers_own_file(talweg, tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for words in commands(page):
        if not any(word in ("|", ">") or word.isupper() or "..." in word for word in words):
            done = talweg(*words, cwd=tmp_path, input="")
            assert done.returncode < 2 or "No such file" in done.stderr, (words, done.stderr)


@each_page
def test_python_examples_that_stand_alone_run(tmp_path, page):
    for code in blocks(page, "python"):
        compile(code, page.name, "exec")
        if code.startswith("import numpy"):
            environment = {**os.environ, "PYTHONPATH": str(ROOT / "build/release/python")}
            subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)


def test_the_readme_shows_what_its_command_prints(talweg):
    readme = ROOT / "README.md"
    printed = talweg(*commands(readme)[0], cwd=ROOT).stdout
    shown = blocks(readme, "text")[0].removesuffix("  ...\n")
    # The count of iterations follows the rounding of the instruction set.
    assert re.sub(r"\d+ iter", "", shown) in re.sub(r"\d+ iter", "", printed)


def test_help_has_an_example_for_each_command(talweg):
    for name in re.findall(r"^  ([a-z]+) ", talweg("--help").stdout, re.MULTILINE):
        assert re.search(rf"Example:\n.*talweg {name} ", talweg(name, "--help").stdout)
