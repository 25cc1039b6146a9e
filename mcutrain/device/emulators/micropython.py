"""A model and its harness in this computer's own MicroPython, as a transport."""

import os
import shutil
from pathlib import Path

from mcutrain.codegen.micropython.module import emit_harness
from mcutrain.device.emulators.process import Process, last_line
from mcutrain.device.transport import LinkError
from mcutrain.errors import McutrainError

VARIABLE = "MCUTRAIN_MICROPYTHON"
_HEAP = "64M"  # 64-bit objects say nothing of a board's heap, so it is not held to that
_START_S = 60.0
ANNOUNCE = (
    "import sys, model; it = sys.implementation; "
    "print('CircuitPython' if it.name == 'circuitpython' else 'MicroPython', "
    "'.'.join(map(str, it.version[:3])), '(%s tier)' % model.TIER)"
)
"""Imports the model, and prints what runs it."""


def find_interpreter() -> str:
    """The program that the variable names, or else `micropython` on the PATH."""
    wanted = os.environ.get(VARIABLE) or "micropython"
    if not (path := shutil.which(wanted)):
        raise McutrainError(
            f"--emulate runs MicroPython on this computer, and {wanted} was not found. Install it "
            f"(conda install -c conda-forge micropython), or set {VARIABLE} to its path."
        )
    return str(Path(path).absolute())


class UnixPort(Process):
    """MicroPython's Unix port in a process of its own."""

    def __init__(self, module: bytes) -> None:
        script = f"{emit_harness('model')}{ANNOUNCE}\nserve(model)"
        command = [find_interpreter(), "-X", f"heapsize={_HEAP}", "serve.py"]
        super().__init__("MicroPython", command, {"model.py": module, "serve.py": script.encode()})
        try:
            self.description = f"this computer's {self._announcement()}"
        except BaseException:
            self.close()
            raise

    def _announcement(self) -> str:
        heard = b""
        while not heard.endswith(b"\0"):
            if not (data := self.read(_START_S)):
                raise LinkError("MicroPython did not start the model.")
            heard += data
        return last_line(heard[:-1])
