"""The pytest plugin for hardware-in-the-loop suites. See docs/guides/devices.md.

pytest loads this in every project of an environment, so it imports nothing heavy until a test
asks for the fixture, and each name carries a prefix.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pytest

import mcutrain

if TYPE_CHECKING:
    from mcutrain.device.device import Device
    from mcutrain.model.model import Model
    from mcutrain.model.modelfile import ModelLike

_RAN_ON = pytest.StashKey[set[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("mcutrain", "models on microcontrollers").addoption
    add("--mcutrain-board", metavar="BOARD", help="a name from `mcutrain boards`, or a TOML file")
    add("--mcutrain-port", metavar="PORT", help="the board's port, if it is not found alone")
    add("--mcutrain-emulate", action="store_true", help="use an emulator, not a board")
    add("--mcutrain-no-flash", action="store_true", help="test the firmware that is on the board")
    add("--mcutrain-format", metavar="FORMAT", default="c", help="as for `mcutrain build`")


@pytest.fixture(scope="session")
def mcutrain_device(pytestconfig: pytest.Config) -> Iterator[Callable[["ModelLike"], "Device"]]:
    """`mcutrain_device(model)` gives a `Device` that runs the model, flashing it if need be."""
    if pytestconfig.option.mcutrain_board is None:
        pytest.fail("name the board: --mcutrain-board pico [--mcutrain-emulate]", pytrace=False)
    bench = _Bench(pytestconfig)
    yield bench.device
    bench.clear()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for ran_on in sorted(terminalreporter.config.stash.get(_RAN_ON, set())):
        terminalreporter.write_line(f"mcutrain: models ran on {ran_on}")


class _Bench:
    """The one board of a test run, and the model that is on it."""

    def __init__(self, config: pytest.Config) -> None:
        self._option = config.option
        self._port: str | None = config.option.mcutrain_port
        self._ran_on = config.stash.setdefault(_RAN_ON, set())
        self._device: Device | None = None

    def device(self, model: "ModelLike") -> "Device":
        try:
            loaded = mcutrain.load(model)
            if self._device is None or self._device.model.hash != loaded.hash:
                self.clear()
                self._device = self._connect(loaded)
            # The same program may come with other labels.
            self._device.model = replace(loaded, program=self._device.model.program)
            if loaded.program.push:
                self._device.reset()
        except mcutrain.McutrainError as error:
            self.clear()
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self._ran_on.add(self._device.ran_on)
        return self._device

    def clear(self) -> None:
        if self._device is not None:
            self._device.close()
        self._device = None

    def _connect(self, model: "Model") -> "Device":
        option = self._option
        board, form = option.mcutrain_board, option.mcutrain_format
        emulate = option.mcutrain_emulate
        if not (emulate or option.mcutrain_no_flash):
            self._port = mcutrain.flash(model, board=board, port=self._port, format=form).port
        return mcutrain.connect(model, board=board, port=self._port, emulate=emulate, format=form)
