"""Fixtures that the whole suite shares."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from mcutrain.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the repository. A test that needs it skips without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("no real data beside the repository")
    return SHARED


@pytest.fixture(scope="session")
def tool():
    """`tool("avr-gcc")` gives a program's path. Without it the test skips, or fails in CI."""

    def find(name):
        path = shutil.which(name) or (name if Path(name).exists() else None)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def cli():
    """`cli("train", path, "-o", model)` runs a command; a traceback fails the test."""

    def run(*arguments, **options):
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, words, catch_exceptions=False, **options)

    return run
