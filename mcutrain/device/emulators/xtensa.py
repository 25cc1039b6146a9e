"""An Xtensa core with no chip around it: a Linux process in qemu's user mode."""

import shutil

from mcutrain.device.emulators.process import Process
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board

_DESCRIPTION = (
    "an emulated xtensa (qemu: the core only, with no chip around it, "
    "and only the instructions of the ESP8266's LX106)"
)


def start(board: Board, image: bytes) -> Process:
    """Start the program."""
    qemu = shutil.which("qemu-xtensa")
    if qemu is None:
        raise McutrainError(
            f"emulating the core of {board.name} needs qemu-xtensa (the Debian package qemu-user). "
            "Install it, or run the same C with --board rv32imc."
        )
    return Process(_DESCRIPTION, [qemu, "program.elf"], {"program.elf": image})
