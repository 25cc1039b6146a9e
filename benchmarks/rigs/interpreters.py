"""Real MicroPython interpreters for the tests. Each runs a script beside a module `model`."""

import ast
import os
import select
import subprocess
import tempfile
from pathlib import Path

import mcutrain

MICROBIT_FIRMWARE = "/usr/share/firmware-microbit-micropython/firmware.hex"
UNIX_PORTS = {
    "new": os.environ.get("MCUTRAIN_MICROPYTHON") or "micropython",
    "old": os.environ.get("MCUTRAIN_OLD_MICROPYTHON") or "micropython-1.19",
}


def module_text(model, tier, board="cortex-m0", **options):
    return mcutrain.build(model, board=board, format=f"micropython-{tier}", **options).data.decode()


def on_unix(interpreter, module, script, heap="16M"):
    """The Python literal that the script prints."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.py").write_bytes(module.encode())
        Path(folder, "script.py").write_bytes(script.encode())
        command = [interpreter, "-X", f"heapsize={heap}", "script.py"]
        result = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()[-2000:]
    return ast.literal_eval(result.stdout.decode())


class Microbit:
    """MicroPython 1.9.2 on qemu's micro:bit: a real Cortex-M0 port, with 9 KB of heap."""

    def __init__(self, qemu, firmware):
        self._process = subprocess.Popen(
            [
                *(qemu, "-M", "microbit", "-device", f"loader,file={firmware}"),
                *("-display", "none", "-monitor", "none", "-serial", "stdio"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._send(b"", until=b">>> ")

    def load(self, module):
        """Store the module as a file, and import it into an empty heap."""
        self._reset()
        self.run("file = open('model.py', 'w')")
        for start in range(0, len(module), 500):
            self.run(f"file.write({module[start : start + 500]!r})")
        self.run("file.close()")
        self._reset()
        return self.run(
            "import gc; gc.collect(); free = gc.mem_free()\n"
            "import model; gc.collect(); print(free - gc.mem_free())"
        )

    def enter(self, module):
        """Run the module a statement at a time, for one too long to be compiled whole here."""
        self._reset()
        self.run("import gc")
        for statement in ast.parse(module).body:
            if ast.unparse(statement).startswith("_CODE = b"):
                code = statement.value.value
                self.run(f"_CODE = bytearray({len(code)})")
                for start in range(0, len(code), 128):
                    piece = f"enumerate({code[start : start + 128]}, {start})"
                    self.run(f"for at, byte in {piece}: _CODE[at] = byte")
            elif getattr(statement, "name", "") not in ("encode", "_raw", "decode", "predict"):
                self.run(f"{ast.unparse(statement)}\ngc.collect()")  # or the heap fragments

    def run(self, script):
        """The Python literal that the script prints, if any."""
        self._send(b"\x05", until=b"=== ")  # paste mode echoes, which paces a 64-byte buffer
        data = script.encode()
        for start in range(0, len(data), 32):
            self._send(data[start : start + 32], until=data[start : start + 32])
        printed = self._send(b"\x04", until=b">>> ").removesuffix(b">>> ").decode().strip()
        assert "Error" not in printed, printed
        return ast.literal_eval(printed) if printed else None

    def close(self):
        with self._process:
            self._process.kill()

    def _reset(self):
        self._send(b"\x04", until=b">>> ")

    def _send(self, data, until):
        self._process.stdin.write(data)
        heard = b""
        while not heard.endswith(until):
            assert select.select([self._process.stdout], [], [], 10)[0], heard
            heard += (byte := self._process.stdout.read(1))
            assert byte, heard
        return heard
