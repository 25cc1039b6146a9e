"""A program on this computer, whose standard input and output stand for a device's port."""

import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mcutrain.device.transport import LinkError


def last_line(traceback: bytes) -> str:
    """What went wrong, from a program's error output."""
    lines = traceback.decode(errors="replace").strip().splitlines()
    return lines[-1].strip() if lines else "no message"


class Process:
    """The transport to `command`, which runs in a new folder that holds `files`."""

    patience_s = 10.0

    def __init__(
        self, description: str, command: Sequence[str], files: Mapping[str, bytes]
    ) -> None:
        self.description = description
        self._folder = tempfile.TemporaryDirectory(prefix="mcutrain-")
        for name, content in files.items():
            path = Path(self._folder.name, name)
            path.write_bytes(content)
            path.chmod(0o700)  # qemu runs only what is executable
        self._process = subprocess.Popen(
            command,
            cwd=self._folder.name,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        self._last_words = b""
        self._received: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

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

    def _stopped(self) -> LinkError:
        self._listener.join()
        return LinkError(f"{self.description} stopped: {last_line(self._last_words)}.")
