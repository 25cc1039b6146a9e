"""Flashing through a debug probe's drive, and through avrdude."""

import time
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from intelhex import IntelHex

import mcutrain
from mcutrain.device import serving
from mcutrain.device.emulators.atmega328p import Simavr
from mcutrain.device.emulators.catalogue import boot
from mcutrain.targets.boards import find_board
from tests.programs import random_network

OPTIBOOT = "/usr/share/arduino/hardware/arduino/avr/bootloaders/optiboot/optiboot_atmega328.hex"
PROBES = {
    "microbit": ("0d28:0204", "MICROBIT.HTM", "https://microbit.org/device/?id=9901&v=0249"),
    "microbit v2": ("0d28:0204", "MICROBIT.HTM", "https://microbit.org/device/?id=9904&v=0255"),
    "maintenance": ("0d28:0204", "HELP_FAQ.HTM", "https://microbit.org/device/?id=9901&v=0243"),
    "nucleo-f401re": ("0483:374b", "MBED.HTM", "http://mbed.org/device/?code=072002216B"),
    "nucleo-f411re": ("0483:374b", "mbed.htm", "http://mbed.org/device/?code=074002216B"),
}


def plug_probe(desk, kind, failure=None):
    """A board that runs the first image that it gets, or refuses it with `failure`."""
    usb_id, page, address = PROBES[kind]
    terminal, drive = desk.plug(usb_id, "probe"), desk.mount(f"D{len(desk.mounts)}", address, page)

    def live(stopped):
        while not (files := list(drive.glob("mcutrain.*"))):
            if stopped():
                return
            time.sleep(0.02)
        time.sleep(0.1)
        probe.flashed = files[0].read_bytes()
        if failure:
            (drive / "FAIL.TXT").write_text(failure)
        else:
            (drive / "FAIL.TXT").unlink(missing_ok=True)
        files[0].unlink()
        serving.relay(boot(find_board(kind), probe.flashed), terminal, stopped)

    probe = SimpleNamespace(terminal=terminal, drive=drive, flashed=None)
    desk.start(live)
    return probe


@pytest.mark.parametrize("board", ["microbit", "nucleo-f411re"])
def test_a_probe_is_flashed_and_verified_whatever_failed_before(desk, model_file, board):
    probe = plug_probe(desk, board)
    (probe.drive / "FAIL.TXT").write_text("an older failure")
    assert mcutrain.flash(model_file, board=board).image.data == probe.flashed
    assert mcutrain.verify(model_file, board=board, samples=10)


def test_a_refused_image_fails_with_the_probes_reason_though_firmware_answers(
    desk, cli, model_file
):
    plug_probe(desk, "microbit", "error: The transfer timed out.\r\ntype: transient\r\n")
    result = cli("flash", model_file, "--board", "microbit")
    assert result.exit_code == 1
    assert "The transfer timed out." in result.output


@pytest.mark.parametrize("command", ["flash", "verify"])
@pytest.mark.parametrize(
    ("board", "plugged"),
    [
        ("microbit", ["microbit v2"]),
        ("microbit", ["maintenance"]),
        ("microbit", ["microbit", "microbit"]),
        ("nucleo-f411re", ["nucleo-f401re"]),
        ("nucleo-f411re", ["nucleo-f401re", "nucleo-f411re"]),
    ],
)
def test_a_probe_that_may_be_another_boards_is_left_alone(
    desk, cli, model_file, command, board, plugged
):
    probes = [plug_probe(desk, kind) for kind in plugged]
    assert cli(command, model_file, "--board", board).exit_code == 1
    for probe in probes:
        assert len(list(probe.drive.iterdir())) == 1
        assert probe.terminal.receive(0) == b""


def test_avrdude_flashes_an_uno_through_optiboot(desk, tool, model_file):
    for needed in ("avrdude", "simavr"):
        tool(needed)
    # Debian's build overflows the last 512 bytes and its own version record, so it is put lower.
    records = Path(tool(OPTIBOOT)).read_text().splitlines(keepends=True)
    code = IntelHex(StringIO("".join(each for each in records if not each.startswith(":027FFE"))))
    # Stands for the reset by DTR: set EXTRF, and jump to the boot loader. Flashing replaces it.
    flash = bytes.fromhex("02e0 04bf 0c94003e").ljust(0x7C00, b"\xff") + code.tobinstr()
    chip = Simavr(flash, 16_000_000)
    chip.read(0.45)  # Optiboot blinks first
    desk.serve(chip, desk.plug("2341:0043", "Arduino Uno"))
    mcutrain.flash(model_file, board="uno")
    assert mcutrain.verify(model_file, board="uno", samples=10)


@pytest.fixture
def avrdude_calls(tmp_path, monkeypatch):
    """The arguments of an avrdude that finds no boot loader, one call to a line."""
    program, log = tmp_path / "avrdude", tmp_path / "calls"
    program.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\necho "not in sync" >&2\nexit 1\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda: log.read_text().splitlines() if log.exists() else []


def test_a_nano_must_be_named_and_is_tried_with_both_boot_loaders(
    desk, cli, model_file, avrdude_calls
):
    port = desk.plug("1a86:7523", "USB Serial").port
    assert f"{port} (1a86:7523" in cli("flash", model_file, "--board", "nano").output
    assert avrdude_calls() == []
    result = cli("flash", model_file, "--board", "nano", "--port", port)
    assert (result.exit_code, "(not in sync)" in result.output) == (1, True)
    assert [call.split()[3] for call in avrdude_calls()] == ["-b115200", "-b57600"]


@pytest.mark.parametrize(("sizes", "memory"), [([150, 250, 2], "flash"), ([420, 2], "RAM")])
def test_a_model_too_big_for_an_uno_is_refused_before_flashing(
    desk, cli, tmp_path, avrdude_calls, sizes, memory
):
    desk.plug("2341:0043", "Arduino Uno")
    model = random_network(0, sizes).save(tmp_path / "big.json")
    result = cli("flash", model, "--board", "uno")
    assert result.exit_code == 1
    assert f"of {memory} and the Arduino Uno has" in result.output
    assert "Try " in result.output
    assert avrdude_calls() == []


def test_a_missing_avrdude_is_named(desk, cli, model_file, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs avrdude" in cli("flash", model_file, "--board", "uno").output
