"""`doctor`: what stands between this computer and a board, and the cure."""

from contextlib import closing
from dataclasses import dataclass

from mcutrain.device import discovery
from mcutrain.device.protocol.link import Link
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import LinkError
from mcutrain.program.modelfile import ModelLike, load
from mcutrain.toolchain.boards import Board, BoardLike, Serial, boards, find_board


@dataclass(frozen=True)
class Finding:
    """One port, drive or absence. `healthy` is None for a device that was left alone."""

    healthy: bool | None
    text: str


def doctor(
    model: ModelLike | None = None, *, board: BoardLike | None = None, port: str | None = None
) -> tuple[Finding, ...]:
    """Examine `port`, or every board that is connected, and whether it runs `model`.

    Only a port that is named, or is beyond doubt a known board's, is written to.
    """
    due_hash = None if model is None else load(model).hash
    kinds = [find_board(board)] if board else [each for each in boards() if each.flashing]
    if port is not None:
        return (_examine(port, (kinds[0].serial if board else Serial()).baud, due_hash),)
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
            return _examine(port.device, kind.serial.baud, due_hash)
    if any(kind.serial.usb_product and port.has_vendor_of(kind) for kind in kinds):
        return Finding(
            False,
            f"{port} runs other firmware. To replace it, hold BOOTSEL while you plug it in and "
            f"run `mcutrain flash`. If it has your own harness, name it: --port {port.device}",
        )
    return Finding(None, f"{port} was left alone. If it is your board: --port {port.device}")


def _examine(port: str, baud: int, due_hash: int | None) -> Finding:
    try:
        with closing(SerialPort(port, baud)) as transport:
            identity = Link(transport).identity
    except LinkError as error:
        return Finding(False, str(error))
    runs = f"{port} runs the harness with model {identity.model_hash:08x}"
    if due_hash not in (None, identity.model_hash):
        return Finding(False, f"{runs}, which is stale: yours is {due_hash:08x}. Flash it again.")
    return Finding(True, f"{runs} ({identity.inputs} inputs, {identity.outputs} outputs).")
