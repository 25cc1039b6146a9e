"""Copying a module to a CircuitPython drive, which here is a folder."""

import pytest

import mcutrain
from mcutrain.errors import McutrainError
from tests.device.models import two_layers
from tests.programs import random_stream

PICO = {"board": "pico", "format": "circuitpython"}


@pytest.fixture
def mount(desk, monkeypatch):
    monkeypatch.setattr("mcutrain.device.runtimes.circuitpython._RELOAD_S", 0)

    def mounted(name, board_id):
        drive = desk.mount(name, file="code.py")
        (drive / "lib").mkdir()
        report = f"Adafruit CircuitPython 9.2.1 on 2024-11-20; A board\r\nBoard ID:{board_id}\r\n"
        (drive / "boot_out.txt").write_text(report)
        return drive

    return mounted


def contents(drive):
    return {path.name: path.read_bytes() for path in drive.rglob("*") if path.is_file()}


def test_only_the_drive_of_the_board_that_was_named_gains_one_file(mount):
    other, drive = mount("W", "raspberry_pi_pico_w"), mount("CIRCUITPY", "raspberry_pi_pico")
    before = contents(other), contents(drive)
    mcutrain.flash(two_layers(), **PICO)
    image = mcutrain.flash(random_stream(0), **PICO).image
    assert (contents(other), contents(drive)) == (before[0], before[1] | {"model.py": image.data})


@pytest.mark.parametrize("own", ["model.py", "model.mpy", "lib/model.py"])
def test_a_users_own_module_is_neither_replaced_nor_hidden(mount, own):
    drive = mount("CIRCUITPY", "raspberry_pi_pico")
    (drive / own).write_text("mine")
    before = contents(drive)
    with pytest.raises(McutrainError, match="is your own"):
        mcutrain.flash(two_layers(), **PICO)
    assert contents(drive) == before


def test_another_board_needs_its_drive_named_and_a_plain_folder_is_refused(mount, tmp_path):
    drive = mount("CIRCUITPY", "adafruit_feather_rp2040")
    with pytest.raises(McutrainError, match="give its --drive"):
        mcutrain.flash(two_layers(), **PICO)
    with pytest.raises(McutrainError, match="not a CircuitPython drive"):
        mcutrain.flash(two_layers(), drive=tmp_path, **PICO)
    mcutrain.flash(two_layers(), drive=drive, board="portable", format="circuitpython")
    assert "model.py" in contents(drive)
