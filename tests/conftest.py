"""Fixtures that the whole suite shares."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from mcutrain.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"
NO_DATA = "no real data beside the repository"
NO_FIRMWARE = "MCUTRAIN_MICROPYTHON_UF2 names no stock firmware, which no registry has"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failing_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failing_skips_in_ci((yield))


def failing_skips_in_ci(report):
    """CI installs every tool and library, so there only data and stock firmware may be absent."""
    skipped = report.skipped and not hasattr(report, "wasxfail")
    excused = skipped and any(reason in str(report.longrepr) for reason in (NO_DATA, NO_FIRMWARE))
    if skipped and os.environ.get("CI") and not excused:
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the repository. A test that needs it skips without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip(NO_DATA)
    return SHARED


@pytest.fixture(scope="session")
def tool():
    """`tool("avr-gcc")` gives a program's path. Without it the test skips, or fails in CI."""

    def find(name):
        path = shutil.which(name) or (name if Path(name).exists() else None)
        if path is None:
            pytest.skip(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def cli():
    """`cli("train", path, "-o", model)` runs a command; a traceback fails the test."""

    def run(*arguments, **options):
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, words, catch_exceptions=False, **options)

    return run
