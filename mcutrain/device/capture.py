"""Recording the lines of numbers that a sketch prints, as rows of a CSV file."""

import csv
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mcutrain.data.tables.serial_log import fields_of
from mcutrain.data.tables.writing import csv_text
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import LinkError, Transport
from mcutrain.errors import McutrainError, counted
from mcutrain.files import PathLike, destination
from mcutrain.progress import Progress, silent

_LABEL_COLUMN = "label"
_QUIET_S = 0.1
_LONGEST_LINE = 65_536
_HEADER_SEPARATORS = re.compile(r"\s*[,;\t]\s*")  # words parted by spaces are a message
_NAME = re.compile(r"[^\W\d][\w.()/%°\[\]-]*")


@dataclass(frozen=True)
class Captured:
    """What one recording added to its file."""

    path: Path
    rows: int
    skipped: int
    """Lines that were cut short, were not numbers, or had another number of columns."""
    unplugged: bool


def capture(
    port: str,
    output: PathLike,
    *,
    label: str | None = None,
    baud: int = 115_200,
    seconds: float | None = None,
    stopped: Callable[[], bool] = lambda: False,
    progress: Progress = silent,
) -> Captured:
    """Append readings to `output` until `seconds` pass, `stopped()` is true or the port goes.

    Each row is handed to the system as it arrives. Blank lines part recordings and are kept.
    """
    end_s = time.monotonic() + (math.inf if seconds is None else seconds)
    unplugged = False
    with closing(_Log(Path(output), label)) as log, closing(SerialPort(port, baud)) as device:
        try:
            for line in _lines(device, lambda: stopped() or time.monotonic() >= end_s):
                log.add(line)
                progress(f"Captured {counted(log.rows, 'row')}; Ctrl-C ends", 0, 1)
        except LinkError:
            unplugged = True
    if not log.rows:
        raise McutrainError(
            f"no line of numbers came from {port}. "
            f"Check that the sketch prints some, and at {baud} baud (--baud)."
        )
    return Captured(Path(output), log.rows, log.skipped, unplugged)


def _lines(device: Transport, stopped: Callable[[], bool]) -> Iterator[str | None]:
    """Whole lines, and None for one that may have lost its start."""
    pending = device.read(_QUIET_S)
    cut = bool(pending)  # the device was already talking when the port opened
    last = False
    while True:
        *lines, pending = pending.split(b"\n")
        for line in lines:
            text = line.decode(errors="replace").strip()
            yield None if cut and _readings(text) else text
            cut = False
        if last:
            return
        if len(pending) > _LONGEST_LINE:
            pending, cut = b"", True
        last = stopped()
        pending += device.read(_QUIET_S)


def _readings(line: str) -> list[tuple[str, str]]:
    """The name, if any, and the number in each column; or nothing, for any other kind of line."""
    fields = fields_of(line)
    # Without a name, a number and a word are a message, such as "3 sensors".
    if all(field.is_number and (fields[0].name or not field.unit) for field in fields):
        return [(field.name, field.value) for field in fields]
    return []


class _Log:
    """The file that is appended to. It is not touched until there is a row for it."""

    def __init__(self, path: Path, label: str | None) -> None:
        self.rows = self.skipped = 0
        self._path = destination(path)
        self._label = [] if label is None else [label]
        self._file: BinaryIO | None = None
        self._header = self._existing_header()
        self._names: list[str] = []
        self._first: list[tuple[str, str]] = []
        self._parted = False

    def add(self, line: str | None) -> None:
        readings = _readings(line or "")
        if line == "":
            self._parted = True
        elif not readings:
            self.skipped += 1
            names = _HEADER_SEPARATORS.split(line or "")
            if all(map(_NAME.fullmatch, names)):
                self._names = names
        elif self._file is not None:
            self._write(readings)
        elif len(readings) == len(self._first):
            self._start()
            self._write(readings)
        else:  # two lines must agree on the columns, since a banner may hold a number too
            if self._first:
                self.skipped += 1
            self._first, self._parted = readings, False

    def close(self) -> None:
        if self._first:
            self._start()
        if self._file is not None:
            with self._file:
                os.fsync(self._file.fileno())

    def _existing_header(self) -> list[str]:
        if self._path.exists() and not self._path.is_file():
            raise McutrainError(f"{self._path} is not a file. Name a CSV file with -o.")
        if not self._path.exists() or not self._path.stat().st_size:
            return []
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            line = file.readline(_LONGEST_LINE)
        if not line.strip() or re.search("[;\t\0]", line):
            raise McutrainError(
                f"{self._path} does not start with a comma-separated row in UTF-8, so new rows "
                "would not match it. Choose another file."
            )
        header = next(csv.reader([line]))
        if (header[-1] == _LABEL_COLUMN) != bool(self._label):
            cure = "Leave out --label" if self._label else "Give --label"
            raise McutrainError(
                f'{self._path} has {"no" if self._label else "a"} last column "{_LABEL_COLUMN}". '
                f"{cure}, or choose another file."
            )
        return header

    def _start(self) -> None:
        first, self._first = self._first, []
        if self._header and len(self._header) != len(first) + len(self._label):
            raise McutrainError(
                f"{self._path} has {len(self._header) - len(self._label)} readings in a row and "
                f"the device prints {len(first)}. Choose another file."
            )
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("ab", buffering=0)
        if not self._header:
            self._header = self._column_names(first) + [_LABEL_COLUMN] * len(self._label)
            self._append(csv_text([self._header]))
        else:
            self._append("\n" if self._ends_a_line() else "\n\n")  # a new recording starts
        parted, self._parted = self._parted, False
        self._write(first)
        self._parted = parted

    def _column_names(self, first: list[tuple[str, str]]) -> list[str]:
        for names in ([name for name, _ in first], self._names):
            if len(set(names) - {_LABEL_COLUMN}) == len(first) and all(map(_NAME.fullmatch, names)):
                return names
        return [f"x{number}" for number in range(1, len(first) + 1)]

    def _ends_a_line(self) -> bool:
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() == b"\n"

    def _write(self, readings: list[tuple[str, str]]) -> None:
        if len(readings) + len(self._label) != len(self._header):
            self.skipped += 1
            return
        if self._parted:
            self._append("\n")
        self._append(csv_text([[number for _, number in readings] + self._label]))
        self._parted = False
        self.rows += 1

    def _append(self, text: str) -> None:
        """Write all of `text` or none, since a number that is cut short reads as another."""
        assert self._file is not None
        size, rest = self._file.tell(), text.encode()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._file.truncate(size)
            raise McutrainError(
                f"cannot write to {self._path}: {error.strerror}. The {self.rows:,} rows captured "
                "before are in it. Make room, and capture again."
            ) from error
