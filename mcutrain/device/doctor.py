"""`doctor`: what stands between this computer and a board, and the cure."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from mcutrain.device import discovery
from mcutrain.device.protocol.link import Link
from mcutrain.device.runtimes.runtime import runtime_for
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import Transport
from mcutrain.errors import McutrainError, UsageError
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.targets.boards import Board, BoardLike, Serial, boards, find_board
from mcutrain.toolchain.build import check_format
from mcutrain.toolchain.formats.catalogue import FORMATS


@dataclass(frozen=True)
class Finding:
    """One port, drive or absence. `healthy` is None for a device that was left alone."""

    healthy: bool | None
    text: str


def doctor(
    model: ModelLike | None = None,
    *,
    board: BoardLike | None = None,
    port: str | None = None,
    format: str = "c",
) -> tuple[Finding, ...]:
    """Examine `port`, or every board that is connected, and whether it runs `model`.

    Only a port that is named, or is beyond doubt a known board's, is written to. With a MicroPython
    `format`, that board is restarted and its module is examined.
    """
    due_hash = None if model is None else load(model).hash
    real = (each for each in boards() if each.flashing or each.arduino_fqbn)
    kinds = [find_board(board)] if board else list(real)
    if format not in FORMATS or board:
        check_format(format, kinds[0])
    if runtime_for(format) is not runtime_for("c"):
        if board is None:
            raise UsageError(f"--format {format} needs --board.")
        connect = partial(runtime_for(format).connect, kinds[0], port)
        return (_examine(port or f"The {kinds[0].title}", connect, due_hash),)
    if port is not None:
        baud = (kinds[0].serial if board else Serial()).baud
        return (_examine(port, partial(SerialPort, port, baud), due_hash),)
    findings = [*dict.fromkeys(finding for kind in kinds for finding in _boot_loaders(kind))]
    findings += [_port(each, kinds, due_hash) for each in discovery.usb_ports()]
    if all(finding.healthy is None for finding in findings):
        advice = (
            "No board was found. Plug one in with a cable that carries data, not only power. "
            "A Pico without mcutrain's firmware needs BOOTSEL held while it is plugged in."
        )
        findings.append(Finding(False, advice))
    return tuple(findings)


def _boot_loaders(board: Board) -> list[Finding]:
    drives = discovery.boot_drives(board)
    if not drives and discovery.in_boot_loader(board):
        return [Finding(False, discovery.UNMOUNTED)]
    return [
        Finding(True, f"{drive} is a boot drive, ready for `mcutrain flash`.") for drive in drives
    ]


def _port(port: discovery.Port, kinds: list[Board], due_hash: int | None) -> Finding:
    for kind in kinds:
        if port.belongs_to(kind):
            connect = partial(SerialPort, port.device, kind.serial.baud)
            return _examine(port.device, connect, due_hash)
    if any(kind.serial.usb_product and port.has_vendor_of(kind) for kind in kinds):
        return Finding(
            False,
            f"{port} runs other firmware. To replace it, hold BOOTSEL while you plug it in and "
            f"run `mcutrain flash`. If it has your own harness, name it: --port {port.device}",
        )
    return Finding(None, f"{port} was left alone. If it is your board: --port {port.device}")


def _examine(name: str, connect: Callable[[], Transport], due_hash: int | None) -> Finding:
    try:
        with closing(connect()) as transport:
            identity = Link(transport).identity
    except McutrainError as error:
        return Finding(False, str(error))
    runs = f"{name} runs the harness with model {identity.model_hash:08x}"
    if due_hash not in (None, identity.model_hash):
        return Finding(False, f"{runs}, which is stale: yours is {due_hash:08x}. Flash it again.")
    return Finding(True, f"{runs} ({identity.inputs} inputs, {identity.outputs} outputs).")
