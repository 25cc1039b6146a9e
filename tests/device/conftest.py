import sys
from contextlib import ExitStack

import pytest

from tests.device.desk import Desk
from tests.programs import random_network


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """An empty desk, in place of whatever is really plugged in."""
    if sys.platform == "win32":
        pytest.skip("needs pseudo-terminals")
    with ExitStack() as cleanup:
        yield Desk(tmp_path, monkeypatch, cleanup)


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    return random_network(1, [6, 5, 3]).save(tmp_path_factory.mktemp("model") / "model.json")


@pytest.fixture(scope="session")
def other_model_file(tmp_path_factory):
    return random_network(2, [6, 5, 3]).save(tmp_path_factory.mktemp("model") / "other.json")
