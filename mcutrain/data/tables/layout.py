"""Finding the table among a file's rows: its header, below any titles and above any units."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from unicodedata import normalize

import numpy as np

from mcutrain.data.tables.cells import is_missing, is_value
from mcutrain.data.tables.gathering import Gatherer, Outline, Row, is_blank, is_empty_row
from mcutrain.data.tables.grid import Grid, no_rows
from mcutrain.data.tables.table import LABEL_NAMES, Note, check_size
from mcutrain.data.tables.timestamps import is_time
from mcutrain.errors import McutrainError, counted
from mcutrain.model.columns import numbered

_HEAD_ROWS = 120
_SAMPLED_ROWS = 12
_FEWEST_SCALE_MARKS = 5
_TIME_WORD = re.compile(r"time|date|millis|\b(year|month|day|hour|minute|ms|t)\b", re.IGNORECASE)


def find_grid(
    source: str, rows: Iterator[Row], finished: bool = True, delimiter: str = ","
) -> Grid:
    """The table in `rows`. If its last line is not `finished`, that may have been cut short."""
    head, filled = _head(source, rows)
    shape = _Shape([cells for _, cells in filled], delimiter)
    header, first = shape.header_and_first_row()
    wordy = header is None and first > 0 and not any(shape.valued)
    if first == len(filled) or (wordy and first == len(filled) - 1):
        raise no_rows(source)
    titles = [] if header is None else filled[header][1]
    names = shape.names(titles, first)
    if header is not None and len(names) < shape.used:
        raise McutrainError(
            f"{source}, line {filled[header][0]}: the header names "
            f"{counted(len(names), 'column')}, and the "
            f"rows have {shape.used}. Give each column one name."
        )
    skipped = [str(line) for index, (line, _) in enumerate(filled[:first]) if index != header]
    above = Note(f"Lines above the data, left out: {', '.join(skipped)}.", "title")
    notes = [above] if skipped else []
    if header is None:
        notes.append(Note("There is no header, so columns go by number from 1."))
    gatherer = Gatherer(source, Outline(titles, len(names), shape.width, shape.valued), finished)
    cells = gatherer.cells(chain((row for row in head if row[0] >= filled[first][0]), rows))
    top = filled[first if header is None else header][0]
    leading = [line for line, row in head if top < line < filled[first][0] and is_empty_row(row)]
    return Grid(
        names,
        cells,
        named=header is not None,
        lines=np.array(gatherer.lines),
        blocks=gatherer.blocks(),
        void_lines=(*leading, *gatherer.void_lines()),
        notes=(*notes, *gatherer.notes()),
        delimiter=delimiter,
    )


def _head(source: str, rows: Iterator[Row]) -> tuple[list[Row], list[Row]]:
    """The first rows, and those of them that hold anything."""
    head: list[Row] = []
    filled: list[Row] = []
    for line, cells in rows:
        head.append((line, cells))
        if not is_blank(cells):
            check_size(source, 0, len(cells))
            filled.append((line, cells))
        if len(filled) == _HEAD_ROWS:
            break
    if not filled or (len(filled) == 1 and not any(map(is_value, filled[0][1]))):
        raise no_rows(source)
    return head, filled


def _extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds anything."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


class _Shape:
    """What the rows of data look like, judged from the later of a file's first rows.

    They have `width` cells, and most of them reach as far as the first `used`.
    """

    def __init__(self, rows: list[list[str]], delimiter: str) -> None:
        self.rows, self.delimiter = rows, delimiter
        later = rows[len(rows) // 2 :]
        widths = Counter(map(len, later))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.body = [row for row in later if len(row) == self.width]
        self.extents = sorted(map(_extent, self.body))
        self.used = self.extents[len(self.extents) // 2]
        sample = [row[: self.used] for row in self.body[:: len(self.body) // _SAMPLED_ROWS + 1]]
        columns = [[c for c in each if not is_missing(c)] for each in zip(*sample, strict=True)]
        self.valued = [2 * sum(map(is_value, each)) >= max(len(each), 1) for each in columns]
        self.timed = [any(is_time(cell.strip()) for cell in each) for each in columns]

    def header_and_first_row(self) -> tuple[int | None, int]:
        """Which rows are the header and the first data."""
        rows = range(len(self.rows))
        first = next((row for row in rows if self._is_data(row)), len(self.rows) - 1)
        headers = [row for row in range(first) if self._may_be_header(self.rows[row])]
        if not headers:
            if self._is_header_of_numbers(first):
                return first, first + 1
            short = first > 0 and self._is_short_header(self.rows[first - 1])
            return (first - 1 if short else None), first
        header = max(headers, key=lambda row: self._merit(self.rows[row]))
        below = range(header + 1, first)
        return header, next((row for row in below if not self._is_units(self.rows[row])), first)

    def names(self, header: Sequence[str], first: int) -> tuple[str, ...]:
        """A name for each column, or fewer if the header is short."""
        if not header:
            return numbered(self.extents[-1])
        names = [normalize("NFC", cell.strip()) for cell in header]
        starts = [row[0].strip() for row in self.rows[first:] if len(row) >= self.width]
        counts = _counts_rows(starts)
        # NumPy and gnuplot write a header as a comment. To a HOBO logger, "#" names the row number.
        if names[0] == "#" and _extent(names) == self.width + 1 and not self._hash_is_name(counts):
            del names[0]
        names[0] = names[0].removeprefix("# ")
        if len(names) == self.used - 1 and (counts or self._has_row_names(names, starts)):
            names.insert(0, "")
        # Past the columns that most rows fill, a blank in the header is the table's edge.
        named = next((at for at in range(self.used, len(names)) if not names[at]), len(names))
        return tuple(name or f"unnamed {number}" for number, name in enumerate(names[:named], 1))

    def _hash_is_name(self, counts: bool) -> bool:
        return self.delimiter in ",;" or (counts and self.delimiter != " ")

    def _has_row_names(self, names: Sequence[str], starts: Sequence[str]) -> bool:
        """R writes row names under no name at all, and a logger may so add a stamp."""
        if _TIME_WORD.search(names[0]) and not is_time(self.body[0][1].strip()):
            return False  # the first name fits the first column, so it is another that lacks one
        return len(set(starts)) == len(starts) and all(is_time(s) or "." not in s for s in starts)

    def _is_data(self, row: int) -> bool:
        cells = self.rows[row]
        if len(cells) < self.used:
            return False
        fits = {at: self._fits(cells[at], at) for at in range(self.used) if self.valued[at]}
        votes = [
            fits[column] if column in fits else self._repeats(row, column)
            for column in range(self.used)
            if not is_missing(cells[column])
        ]
        return 2 * sum(votes) > len(votes) or (bool(fits) and all(fits.values()))

    def _fits(self, cell: str, column: int) -> bool:
        """Whether a cell is a value of its column's kind: 08:15 above numbers is their name."""
        return is_value(cell) and (self.timed[column] or ":" not in cell)

    def _repeats(self, row: int, column: int) -> bool:
        cell = self.rows[row][column]
        later = self.rows[row + 1 :]
        return any(cell in other[column : column + 1] for other in later if other != self.rows[row])

    def _may_be_header(self, cells: Sequence[str]) -> bool:
        filled = 1 + sum(1 for cell in cells[1:] if cell.strip())  # an index may have no name
        # A log that starts in mid-line opens with a few numbers.
        short = len(cells) < self.used and any(map(is_value, cells))
        return len(cells) >= self.used - 1 and 2 * filled > self.used and not short

    def _merit(self, header: Sequence[str]) -> tuple[int, bool]:
        """Of several headers, the one with the most different words over the table wins."""
        words = {cell.strip() for cell in header[: self.width] if not is_value(cell)} - {""}
        return len(words), _extent(header) <= self.width

    def _is_short_header(self, cells: Sequence[str]) -> bool:
        """Names for only some of the columns. Between spaces, words are as likely a title."""
        words = [cell for cell in cells if cell.strip()]
        if len(words) < 2 or any(map(is_value, words)):
            return False
        if any(map(_TIME_WORD.fullmatch, words)):
            return True
        return self.delimiter != " " and (len(words) > 2 or 2 * len(words) >= self.used)

    def _is_units(self, cells: Sequence[str]) -> bool:
        units = [cell for cell, valued in zip(cells, self.valued, strict=False) if valued]
        if any(map(is_value, units)) or all(map(is_missing, units)):
            return False
        return len(units) > 1 or units[0].strip().startswith(("(", "[", "-", "="))

    def _is_header_of_numbers(self, row: int) -> bool:
        """Names such as 0, 1, 2, or years or wavelengths beside a word."""
        cells = [cell.strip() for cell in self.rows[row]]
        numbers = [cell for cell in cells if cell.isdecimal()]
        counting = numbers in (list(numbered(len(numbers))), ["0", *numbered(len(numbers) - 1)])
        decimals = not all(cell.strip().isdecimal() for cell in self.body[-1] if is_value(cell))
        if counting and len(numbers) >= max(self.used - 2, 3 if decimals else 6):
            return True
        if _is_scale(cells) and not any(map(_is_scale, self.rows[row + 1 : row + 3])):
            return len(self.rows) > row + 1 and not all(map(is_value, cells[: self.used]))
        if len(self.body) < 10 or self.valued[self.used - 1] or len(cells) < self.used:
            return False
        if self._repeats(row, self.used - 1):
            return False
        values = [float(number) for number in numbers]
        rising = len(values) == self.used - 1 >= 3 and values == sorted(set(values))
        return (rising and decimals) or cells[self.used - 1].lower() in (*LABEL_NAMES, "y")


def _is_scale(cells: Sequence[str]) -> bool:
    """Whether a row's numbers rise or fall in equal steps, as no readings do."""
    numbers = [float(cell) for cell in cells if cell.strip().replace(".", "", 1).isdecimal()]
    steps = {round(after - before, 9) for before, after in pairwise(numbers)}
    enough = len(numbers) >= max(_FEWEST_SCALE_MARKS, len(cells) / 2)
    return enough and len(steps) == 1 and min(steps) != 0


def _counts_rows(cells: Sequence[str]) -> bool:
    numbers = [float(cell) for cell in cells if cell.isdecimal()]
    return 2 * sum(after - before == 1 for before, after in pairwise(numbers)) > len(cells)
