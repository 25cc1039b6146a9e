"""A model and its harness in this computer's own MicroPython, as a transport."""

import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from mcutrain.codegen.micropython.module import emit_harness
from mcutrain.device.transport import LinkError
from mcutrain.errors import McutrainError

VARIABLE = "MCUTRAIN_MICROPYTHON"
_HEAP = "64M"  # 64-bit objects say nothing of a board's heap, so it is not held to that
_START_S = 60.0
ANNOUNCE = (
    "import sys, model; print('MicroPython', '.'.join(map(str, sys.implementation.version[:3])), "
    "'(%s tier)' % model.TIER)"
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


def last_line(traceback: bytes) -> str:
    """What went wrong, from MicroPython's error output."""
    lines = traceback.decode(errors="replace").strip().splitlines()
    return lines[-1].strip() if lines else "no message"


class UnixPort:
    """MicroPython's Unix port in a process of its own, speaking through pipes."""

    patience_s = 10.0

    def __init__(self, module: bytes) -> None:
        interpreter = find_interpreter()
        self._folder = tempfile.TemporaryDirectory(prefix="mcutrain-")
        folder = Path(self._folder.name)
        (folder / "model.py").write_bytes(module)
        (folder / "serve.py").write_bytes(
            f"{emit_harness('model')}{ANNOUNCE}\nserve(model)".encode()
        )
        self._process = subprocess.Popen(
            [interpreter, "-X", f"heapsize={_HEAP}", "serve.py"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        self._last_words = b""
        self._received: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        try:
            self.description = f"this computer's {self._announcement()}"
        except BaseException:
            self.close()
            raise

    def now_s(self) -> float:
        return time.monotonic()

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data)
        except OSError as error:
            raise self._stopped() from error

    def read(self, timeout_s: float) -> bytes:
        with suppress(queue.Empty):
            if data := self._received.get(timeout=max(timeout_s, 0)):
                return data
            raise self._stopped()
        return b""

    def close(self) -> None:
        with self._process:
            self._process.kill()
            self._listener.join()
        self._folder.cleanup()

    def _listen(self) -> None:
        assert self._process.stdout
        while data := self._process.stdout.read(65536):
            self._last_words = (self._last_words + data).rpartition(b"\0")[2]
            self._received.put(data)
        self._received.put(b"")

    def _announcement(self) -> str:
        heard = b""
        while not heard.endswith(b"\0"):
            if not (data := self.read(_START_S)):
                raise LinkError("MicroPython did not start the model.")
            heard += data
        return last_line(heard[:-1])

    def _stopped(self) -> LinkError:
        self._listener.join()
        return LinkError(f"MicroPython stopped: {last_line(self._last_words)}.")
