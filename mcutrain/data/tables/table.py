"""A table as its source holds it, before any column is called a feature or a target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, listed, quoted

MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000  # a colour picture of 128 x 128, as an imported network may take
MAX_CELLS = 500_000_000
LABEL_NAMES = ("label", "class", "target", "category")
_LARGEST_READING = float(np.finfo(np.float32).max)
ABSURD = 1e60
"""Larger numbers are held as this. It is no reading either, but sums of squares stay finite."""
_STRETCH_ROWS = 1_024
_UNIT = re.compile(r"[,(\[].*", re.DOTALL)

Kind = Literal["number", "text", "time", "empty"]


@dataclass(frozen=True, eq=False)
class Column:
    """`values` holds numbers, seconds since 1970, or indices into the sorted `labels` of a text
    column. NaN is missing. `fault` is the row of the first cell that is not of the column's kind,
    and a complaint about it; it matters only once the column is used (see `Table.values`).
    """

    name: str
    kind: Kind
    values: NDArray[np.float64]
    labels: tuple[str, ...] = ()
    fault: tuple[int, str] | None = None
    cells: NDArray[np.generic] | None = None  # as they were written, if the source is text
    alias: str | None = None  # what other exports of the same source call it
    lines: NDArray[np.intp] | None = None  # where its cells are not on the lines of their rows

    def __post_init__(self) -> None:
        if self.largest > ABSURD:
            object.__setattr__(self, "values", self.values.clip(-ABSURD, ABSURD))

    @cached_property
    def largest(self) -> float:
        """The size of the value that is furthest from 0."""
        return float(np.fmax.reduce(np.abs(self.values), axis=None, initial=0))


@dataclass(frozen=True)
class Note:
    """A sentence for the user on how a file was read, and which of its lines that left out."""

    text: str
    left_out: Literal["title", "messages", "last line"] | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """`lines` has each row's line in the file, and `blocks` counts the blank gaps above each row.

    Without a header the table is not `named`, and its columns go by number from 1. `void_lines`
    are rows of only separators, and garbled ones.
    """

    source: str
    columns: tuple[Column, ...]
    named: bool = True
    lines: NDArray[np.intp] | None = None
    blocks: NDArray[np.intp] | None = None
    files: NDArray[np.object_] | None = None  # each row's, in a folder
    delimiter: str = ","
    decimal: str = "."
    notes: tuple[Note, ...] = ()
    void_lines: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @property
    def numbers(self) -> NDArray[np.intp]:
        """Each row's number from 1, as a person counts who counts the void rows too."""
        numbers = np.arange(len(self)) + 1
        if self.lines is None or self.files is not None or not self.void_lines:
            return numbers
        return numbers + np.searchsorted(self.void_lines, self.lines)

    @property
    def sentences(self) -> tuple[str, ...]:
        """The text of every note."""
        return tuple(note.text for note in self.notes)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.columns:
            index.setdefault(folded(column.name), []).append(column)
        for column in self.columns:
            if column.alias:
                index.setdefault(folded(column.alias), [column])
        return index

    def find(self, name: str) -> Column | None:
        """The column with this name, spelled exactly or else in another letter case or spacing."""
        alike = self._by_folded_name.get(folded(name), [])
        found = [column for column in alike if column.name == name] or alike
        if len(found) > 1:
            raise McutrainError(f"{self.source} has {len(found)} columns named {quoted(name)}.")
        return found[0] if found else None

    def column(self, name: str | int) -> Column:
        """The column that a user means by a name, with or without its unit, or a number from 1."""
        found = self.find(str(name)) or self._without_unit(str(name))
        if found is None and str(name).isdecimal() and 0 < int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        if found is None:
            names = listed([column.name for column in self.columns])
            raise McutrainError(f"{self.source} has no column {quoted(name)}. It has {names}.")
        return found

    def _without_unit(self, name: str) -> Column | None:
        """`Temp` for a logger's `Temp, °C (LGR S/N: 123)`, if no other column starts so."""
        found = [each for each in self.columns if folded(_UNIT.sub("", each.name)) == folded(name)]
        return found[0] if len(found) == 1 else None

    def values(self, column: Column) -> NDArray[np.float64]:
        """The column's values, or an error that names its first bad cell."""
        if column.fault:
            raise self.error(column, *column.fault)
        if column.largest > _LARGEST_READING:
            row = int(np.argmax(np.abs(column.values) > _LARGEST_READING))
            complaint = "the number is too large for a reading. Correct the cell, or empty it."
            raise self.error(column, row, complaint)
        return column.values

    def error(self, column: Column, row: int, complaint: str) -> McutrainError:
        """An error that says where a cell is."""
        lines = self.lines if column.lines is None else column.lines
        place = f"row {row + 1}" if lines is None else f"line {lines[row]}"
        source = self.source if self.files is None else self.files[row]
        return McutrainError(f"{source}, {place}, column {quoted(column.name)}: {complaint}")


def side_by_side(columns: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Columns as the rows of one array, copied in stretches that fit the cache."""
    rows = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(rows), _STRETCH_ROWS):
        stretch = slice(start, start + _STRETCH_ROWS)
        rows[stretch] = np.array([column[stretch] for column in columns]).T
    return rows


def folded(text: str) -> str:
    """A name or label, without the differences that people do not see or mean."""
    return " ".join(normalize("NFKC", text).casefold().replace("_", " ").split())


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    for unit, size, limit in (
        ("rows", rows, MAX_ROWS),
        ("columns", columns, MAX_COLUMNS),
        ("cells", rows * columns, MAX_CELLS),
    ):
        if size > limit:
            raise McutrainError(f"{source} has over {limit:,} {unit}, the limit. Use part of it.")
