"""A transport to a program's standard input and output."""

import os
import select
import subprocess
import time


class Piped:
    description, patience_s = "a program", 20.0
    now_s = staticmethod(time.monotonic)

    def __init__(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, bufsize=0, **pipes)

    def write(self, data):
        self._process.stdin.write(data)

    def read(self, timeout_s):
        output = self._process.stdout.fileno()
        return os.read(output, 4096) if select.select([output], [], [], timeout_s)[0] else b""

    def close(self):
        self._process.kill()
        self._process.communicate()
