"""Flashing a sketch with arduino-cli, which knows each board's boot loader and how to enter it."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcutrain.device import discovery
from mcutrain.device.runtimes import circuitpython
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import LinkError
from mcutrain.errors import UsageError
from mcutrain.targets.boards import Board
from mcutrain.toolchain import arduino_cli
from mcutrain.toolchain.image import Image


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board is meant, writing to none."""
    if drive is not None:
        raise UsageError(f"the {board.title} is flashed through its port. Choose it with --port.")
    arduino_cli.find_program(board)
    if port is None and not discovery.board_ports(board):
        raise discovery.not_found(board, "Plug it in with a data cable.")
    if board.serial.probe_board_ids:
        _require_the_only_probe(board)
    return partial(_upload, port or _find_sketch(board))


def _find_sketch(board: Board) -> str:
    """CircuitPython on a Nano 33 BLE has a sketch's USB id, and its files in the same flash."""
    port = discovery.find_port(board)
    if circuitpython.runs_on(port):
        raise LinkError(
            f"the {board.title} on {port} runs CircuitPython, which a sketch would erase. "
            "Add --format circuitpython to keep it, or name the board with --port to replace it."
        )
    return port


def _require_the_only_probe(board: Board) -> None:
    """OpenOCD is not told the port, and programs whatever is behind the first probe it finds."""
    probes = discovery.ports_with_id(board)
    if len(probes) > 1:
        raise LinkError(
            f"several debug probes are connected: {discovery.in_words(probes)}. Arduino's uploader "
            f"takes the first that it finds, so leave only the {board.title} plugged in."
        )
    if probes and not discovery.board_ports(board):
        raise LinkError(f"the debug probe on {probes[0]} is not that of a {board.title}.")


def _upload(port: str, image: Image) -> str:
    SerialPort(port, image.board.serial.baud).close()  # which explains a missing or busy port
    port = discovery.listed_name(port)  # arduino-cli follows only a port that it finds by this name
    before = discovery.usb_ports()
    reported = arduino_cli.upload(image, port)
    deadline_s = time.monotonic() + discovery.APPEAR_S
    while True:
        for candidate in _candidates(port, reported, before):
            with suppress(LinkError):
                SerialPort(candidate, image.board.serial.baud).close()
                return candidate
        if time.monotonic() >= deadline_s:
            raise LinkError(
                f"the sketch was uploaded, but the port of the {image.board.title} did not come "
                "back. Press its reset button once, and run `mcutrain verify`."
            )
        time.sleep(discovery.POLL_S)


def _candidates(port: str, reported: str, before: list[discovery.Port]) -> list[str]:
    """Where the board may be now. One with USB of its own leaves the bus, and may get a new name.

    arduino-cli waits 5 s for that, and reports any port that appears, whoever made it.
    """
    vendors = {each.vendor for each in before if each.device == port}
    known = {each.device for each in before}
    new = [each for each in discovery.usb_ports() if each.device not in known]
    returned = [each.device for each in new if each.vendor in vendors]
    strangers = (known | {each.device for each in new}) - {*returned}
    return [each for each in (reported, *returned) if each and each not in strangers] + [port]
