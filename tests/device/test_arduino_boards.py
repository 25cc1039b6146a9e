"""The boards that go through arduino-cli. A stand-in for it builds the sketch for this computer."""

import json
import os
import sys
import time
from contextlib import closing

import pytest

import mcutrain
from mcutrain.device import serving
from mcutrain.device.serial_port import SerialPort
from mcutrain.errors import McutrainError
from tests.device import arduino_cli
from tests.device.models import claiming_to_be, two_layers
from tests.device.piped import Piped
from tests.programs import random_stream

MODEL = two_layers()


class Bench:
    def __init__(self, home, desk):
        self.home, self.desk = home, desk
        self.set()

    def set(self, **state):
        (self.home / "state.json").write_text(json.dumps(state))

    def calls(self):
        path = self.home / "calls.txt"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def plug(self, usb_id, comes_back_as=None, serial_number=None):
        """A board that runs what is flashed, if need be on another port."""
        terminal = self.desk.plug(usb_id, "", serial_number)
        later = self.desk.terminal() if comes_back_as else terminal

        def live(stopped):
            while not (self.home / "flashed").exists():
                if stopped():
                    return
                time.sleep(0.02)
            if comes_back_as:
                self.desk.ports[:] = [
                    each for each in self.desk.ports if each.device != terminal.port
                ]
                self.desk.plug(comes_back_as, "", terminal=later)
            with closing(Piped(self.home / "flashed")) as program:
                serving.relay(program, later, stopped)

        self.desk.start(live)
        return later.port


@pytest.fixture
def bench(desk, tool, tmp_path, monkeypatch):
    tool("g++")
    home = tmp_path / "arduino, 1"
    home.mkdir()
    program = home / "arduino-cli"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{arduino_cli.__file__}" "$@"\n')
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ARDUINO_STAND_IN", str(home))
    return Bench(home, desk)


def test_a_nano_33_is_found_flashed_and_followed_to_its_new_port(bench):
    stranger = bench.desk.plug("1a86:7523", "").port
    bench.set(reported=stranger)
    port = bench.plug("2341:005a", comes_back_as="2341:805a")
    first = bench.desk.ports[-1].device

    def vanished(candidate, baud):
        """A pseudo-terminal outlives its board, as a real port does not."""
        if candidate == first and (bench.home / "flashed").exists():
            raise mcutrain.LinkError("gone")
        return SerialPort(candidate, baud)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mcutrain.device.flashing.arduino.SerialPort", vanished)
        stream = random_stream(0)
        assert mcutrain.flash(stream, board="nano33ble").port == port
    fqbn = "arduino:mbed_nano:nano33ble"
    assert bench.calls() == [["compile", fqbn], ["upload", fqbn, first]]
    assert mcutrain.verify(stream, board="nano33ble", samples=60)


def test_an_esp32_needs_its_port_named_and_then_answers_on_its_uart_too(bench):
    port = bench.plug("303a:1001")
    with pytest.raises(McutrainError, match=f"If it is {port}.* say so with --port"):
        mcutrain.flash(MODEL, board="esp32-c3")
    assert bench.calls() == []
    mcutrain.flash(claiming_to_be(MODEL, two_layers(2)), board="esp32-c3", port=port)
    verdict = mcutrain.verify(MODEL, board="esp32-c3", port=port, samples=20)
    assert verdict.mismatches > 0
    assert verdict.first_mismatch.layer.startswith("layer 2 of 2")


def test_any_board_is_deployed_to_by_its_fqbn(bench, cli):
    port, fqbn = bench.plug("2341:804f"), "arduino:samd:mkrzero"
    options = ["--board", fqbn, "--port", port, "--samples", 20, "--steps", 50, "--force"]
    result = cli("deploy", "digits5x7", *options)
    assert result.exit_code == 0, result.output
    assert "87.9 KiB of 960 KiB" in result.stdout
    assert f"outputs identical, on the device on {port}" in result.stdout
    assert [call[:2] for call in bench.calls()] == [["compile", fqbn], ["upload", fqbn]]
    assert "does not know the core" in cli("deploy", "digits5x7", *options[:2], "--emulate").stderr


def test_the_image_of_an_esp32_is_the_whole_flash(bench, tmp_path):
    image = mcutrain.build(MODEL, tmp_path / "net.bin", board="esp32:esp32:esp32s3")
    assert (tmp_path / "net.bin").read_text() == "merged.bin"
    assert (image.board.name, image.flash_bytes, image.ram_bytes) == ("esp32-s3", 90_000, 45_056)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"missing": ["esp32:esp32"]}, "`arduino-cli core install esp32:esp32 --additional-urls"),
        ({"flash": [2_000_000, 1_310_720]}, "Verify sketch need 1,953.1 KiB of flash .* 1,280 KiB"),
        ({"linker": "ld: region `dram0_0_seg' overflowed by 2048 bytes"}, "2 KiB too large"),
        ({"linker": "In file x:\nmodel.c:1: error: no such"}, "build failed: model.c:1: error"),
        ({"linker": "heap region overflowed into stack\ncollect2: error"}, "no RAM for the stack"),
        ({"printed": "Upgrading target\nFailed to upgrade target."}, "failed: Failed to upgrade"),
        ({"uploader": "A fatal error occurred: Failed to connect"}, "failed: A fatal error"),
    ],
)
def test_each_failure_of_arduino_cli_is_one_line_with_its_cause(bench, state, cause):
    bench.set(**state)
    with pytest.raises(McutrainError, match=cause):
        mcutrain.flash(MODEL, board="esp32", port=bench.plug("10c4:ea60"))


def test_another_board_behind_the_same_kind_of_probe_is_never_programmed(bench):
    v1 = bench.desk.plug("0d28:0204", "", "9901000012").port
    with pytest.raises(McutrainError, match="no BBC micro:bit v2 was found"):
        mcutrain.flash(MODEL, board="microbit-v2")
    with pytest.raises(McutrainError, match="is not that of a BBC micro:bit v2"):
        mcutrain.flash(MODEL, board="microbit-v2", port=v1)
    v2 = bench.desk.plug("0d28:0204", "", "9904360012").port
    with pytest.raises(McutrainError, match="several debug probes"):
        mcutrain.flash(MODEL, board="microbit-v2", port=v2)
    assert bench.calls() == []


def test_circuitpython_is_not_replaced_by_a_sketch_unless_its_port_is_named(bench):
    port = bench.plug("2341:805a", serial_number="E0CFB8EC")
    report = "Adafruit CircuitPython 9.2.8\r\nBoard ID:arduino_nano_33_ble\r\nUID:E0CFB8EC\r\n"
    (bench.desk.mount("CIRCUITPY", file="code.py") / "boot_out.txt").write_text(report)
    with pytest.raises(McutrainError, match="runs CircuitPython, which a sketch would erase"):
        mcutrain.flash(MODEL, board="nano33ble")
    assert bench.calls() == []
    assert mcutrain.flash(MODEL, board="nano33ble", port=port).port == port


def test_without_arduino_cli_the_way_to_install_it_is_given(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(McutrainError, match=r"not on the PATH.* core install Seeeduino:nrf52"):
        mcutrain.build(MODEL, board="xiao-nrf52840")


@pytest.mark.parametrize(
    ("board", "core", "tools"),
    [
        ("nano33ble", "cortex-m4", ()),
        ("esp32-c3", "rv32imc", ()),
        ("esp32-s3", "xtensa", ("xtensa-lx106-elf-gcc", "qemu-xtensa")),
    ],
)
def test_emulating_runs_the_core_and_says_so(tool, board, core, tools):
    for name in tools:
        tool(name)
    verdict = mcutrain.verify(random_stream(2), board=board, emulate=True, samples=40)
    assert verdict
    assert f"an emulated {core}" in verdict.ran_on
    assert "the core only" in verdict.ran_on


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_rts_is_never_raised_without_dtr_which_would_reset_an_esp32(monkeypatch, platform):
    states = []

    class Lines:
        dtr = rts = True
        is_open = False

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if self.is_open:
                states.append((self.dtr, self.rts))

        def open(self):
            if platform == "win32":  # a driver that sets RTS first
                states.append((False, self.rts))
            self.is_open = True

        def close(self):
            self.dtr = False  # as Windows does, before RTS

        def reset_output_buffer(self):
            pass

    monkeypatch.setattr("serial.serial_for_url", lambda *arguments, **options: Lines())
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        SerialPort("COM3", 115_200).close()
    assert (True, True) in states
    assert (False, True) not in states
