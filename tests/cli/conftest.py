"""Fixtures for tests that run the talweg command."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Command:
    path = Path(os.environ.get("TALWEG_COMMAND", ROOT / "build/release/talweg")).resolve()

    def __call__(self, *arguments, input=None, **options):
        return subprocess.run(
            [self.path, *map(str, arguments)],
            input=input,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            **options,
        )

    def json(self, *arguments, **options):
        done = self(*arguments, "--json", **options)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def talweg():
    return Command()


@pytest.fixture
def reference_data():
    folder = os.environ.get("TALWEG_REFERENCE_DATA")
    if not folder:
        pytest.skip("TALWEG_REFERENCE_DATA is not set")
    return Path(folder)
