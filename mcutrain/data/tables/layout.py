"""Finding the table among a file's rows: past titles and units, and short of totals."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import is_missing, is_value
from mcutrain.data.tables.table import LABEL_NAMES, Note, check_size
from mcutrain.errors import McutrainError
from mcutrain.model.columns import numbered

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

TEXT = np.dtypes.StringDType()
_HEAD_ROWS = 120
_SAMPLED_ROWS = 12
_LISTED_LINES = 6
_BATCH_CELLS = 2**14
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Grid:
    """The text of a table's cells, shape (rows, columns). The rest is as in `Table`."""

    names: tuple[str, ...]
    named: bool
    cells: NDArray[np.generic]
    lines: NDArray[np.intp]
    blocks: NDArray[np.intp]
    notes: tuple[Note, ...]
    delimiter: str = ","


def find_grid(source: str, rows: Iterator[Row], finished: bool = True) -> Grid:
    """The table in `rows`. If its last line is not `finished`, that may have been cut short."""
    head: list[Row] = []
    filled: list[Row] = []
    for line, cells in rows:
        head.append((line, cells))
        if not _is_blank(cells):
            check_size(source, 0, len(cells))
            filled.append((line, cells))
        if len(filled) == _HEAD_ROWS:
            break
    if not filled or (len(filled) == 1 and not any(map(is_value, filled[0][1]))):
        raise McutrainError(f"{source} has no rows of data.")
    shape = _Shape([cells for _, cells in filled])
    header, first = shape.header_and_first_row()
    if first == len(filled):
        raise McutrainError(f"{source} has no rows of data.")
    titles = [] if header is None else filled[header][1]
    names = shape.names(titles, first)
    skipped = [str(line) for index, (line, _) in enumerate(filled[:first]) if index != header]
    above = Note(f"Lines above the data, left out: {', '.join(skipped)}.", "title")
    notes = [above] if skipped else []
    if header is None:
        notes.append(Note("There is no header, so columns go by number from 1."))
    body = chain((row for row in head if row[0] >= filled[first][0]), rows)
    collector = _Collector(source, titles, len(names), finished, shape.valued[0])
    texts = collector.cells(body)
    lines, blocks = np.array(collector.lines), collector.blocks()
    notes += left_out_note(collector.messages) + collector.notes
    return Grid(names, header is not None, texts, lines, blocks, tuple(notes))


def left_out_note(lines: Sequence[int]) -> list[Note]:
    """A note on the messages among a log's rows, if there were any."""
    shown = ", ".join(map(str, lines[:_LISTED_LINES]))
    more = f" and {len(lines) - _LISTED_LINES:,} more" * (len(lines) > _LISTED_LINES)
    note = Note(f"Lines that are not readings, left out: {shown}{more}.", "messages")
    return [note] if lines else []


def _is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def _may_be_reading(cell: str) -> bool:
    return cell.lstrip(" +-.")[:1].isdigit() or is_missing(cell)


def _extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds anything."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


class _Shape:
    """What the rows of data look like, judged from the later of a file's first rows."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        later = rows[len(rows) // 2 :]
        self.width = Counter(map(len, later)).most_common(1)[0][0]
        self.body = [row for row in later if len(row) == self.width]
        self.used = max(map(_extent, self.body))
        sample = self.body[:: len(self.body) // _SAMPLED_ROWS + 1]
        columns = [[c for c in each if not is_missing(c)] for each in zip(*sample, strict=True)]
        self.valued = [2 * sum(map(is_value, each)) >= max(len(each), 1) for each in columns]

    def header_and_first_row(self) -> tuple[int | None, int]:
        """Which rows are the header and the first data. Of several headers the fullest wins."""
        rows = range(len(self.rows))
        first = next((row for row in rows if self._is_data(row)), len(self.rows) - 1)
        headers = [row for row in range(first) if self._may_be_header(self.rows[row])]
        if not headers:
            return (first, first + 1) if self._is_header_of_numbers(first) else (None, first)
        header = max(headers, key=lambda row: len({cell.strip() for cell in self.rows[row]} - {""}))
        return header, header + 1 + (header + 1 < first and self._is_units(self.rows[header + 1]))

    def names(self, header: Sequence[str], first: int) -> tuple[str, ...]:
        """A name for each column."""
        if not header:
            return numbered(self.used)
        names = [normalize("NFC", cell.strip()) for cell in header]
        # NumPy writes its header as a comment.
        commented = names[0] == "#" and len(names) > self.used
        names[:1] = [] if commented else [names[0].removeprefix("# ")]
        starts = [row[0] for row in self.rows[first:]]
        # R writes row names under no name at all.
        numbering = len(set(starts)) == len(starts) and not any("." in each for each in starts)
        if len(names) == self.used - 1 and numbering:
            names.insert(0, "")
        names = names[: max(self.used, _extent(names))]
        return tuple(name or f"unnamed {number}" for number, name in enumerate(names, 1))

    def _is_data(self, row: int) -> bool:
        cells = self.rows[row]
        if len(cells) < self.used:
            return False
        votes = [
            is_value(cell) if valued else self._repeats(row, column)
            for column, (cell, valued) in enumerate(zip(cells, self.valued, strict=False))
            if not is_missing(cell)
        ]
        values = [is_value(c) for c, v in zip(cells, self.valued, strict=False) if v]
        return 2 * sum(votes) > len(votes) or (bool(values) and all(values))

    def _repeats(self, row: int, column: int) -> bool:
        cell = self.rows[row][column]
        later = self.rows[row + 1 :]
        return any(cell in other[column : column + 1] for other in later if other != self.rows[row])

    def _may_be_header(self, cells: Sequence[str]) -> bool:
        filled = sum(bool(cell.strip()) for cell in cells) + (not cells[0].strip())
        # A log that starts in mid-line opens with a few numbers.
        short = len(cells) < self.used and any(map(is_value, cells))
        return len(cells) >= self.used - 1 and 2 * filled > self.used and not short

    def _is_units(self, cells: Sequence[str]) -> bool:
        units = [cell for cell, valued in zip(cells, self.valued, strict=False) if valued]
        if any(map(is_value, units)) or all(map(is_missing, units)):
            return False
        return len(units) > 1 or units[0].strip().startswith(("(", "["))

    def _is_header_of_numbers(self, row: int) -> bool:
        """Names such as 0, 1, 2, or wavelengths beside a name that no label below it shares."""
        cells = [cell.strip() for cell in self.rows[row]]
        numbers = [cell for cell in cells if cell.isdecimal()]
        counting = numbers in (list(numbered(len(numbers))), ["0", *numbered(len(numbers) - 1)])
        decimals = not all(cell.strip().isdecimal() for cell in self.body[-1] if is_value(cell))
        if counting and len(numbers) >= max(self.used - 2, 3 if decimals else 6):
            return True
        if len(self.body) < 10 or self.valued[self.used - 1] or self._repeats(row, self.used - 1):
            return False
        values = [float(number) for number in numbers]
        rising = len(values) == self.used - 1 >= 3 and values == sorted(set(values))
        return (rising and decimals) or cells[self.used - 1].lower() in (*LABEL_NAMES, "y")


class _Collector:
    """Gathers the rows of data, with their lines, the gaps between them and what was left out."""

    def __init__(
        self, source: str, header: list[str], width: int, finished: bool, starts_with_value: bool
    ) -> None:
        self.source, self.header, self.width, self.finished = source, header, width, finished
        self.starts_with_value = starts_with_value
        self.messages: list[int] = []
        self.lines: list[int] = []
        self.gaps: list[int] = []
        self.notes: list[Note] = []

    def cells(self, rows: Iterator[Row]) -> NDArray[np.generic]:
        """Rows are packed in batches, so that few Python strings live at once."""
        kept = self._rows_of_data(rows)
        batches = []
        while batch := list(islice(kept, _BATCH_CELLS // self.width + 1)):
            batches.append(np.array(batch, TEXT))
            check_size(self.source, len(self.lines), self.width)
        if not batches:
            raise McutrainError(f"{self.source} has no rows of data.")
        cells = np.concatenate(batches)
        if why := why_not_data(cells[:, 0], cells[:, -1], self.finished):
            self._note_last_line(self.lines.pop(), why)
            return cells[:-1]
        return cells

    def blocks(self) -> NDArray[np.intp]:
        """For each row gathered, the number of gaps since the first."""
        blocks = np.searchsorted(np.unique(self.gaps), np.arange(len(self.lines)), side="right")
        return blocks - int(blocks[0])

    def _note_last_line(self, line: int, why: str) -> None:
        self.notes.append(Note(f"The last line, {line}, was left out: {why}.", "last line"))

    def _rows_of_data(self, rows: Iterator[Row]) -> Iterator[list[str]]:
        width = self.width
        for line, cells in rows:
            # Logs that were joined, or restarted, repeat their header.
            if cells == self.header or ((not cells or not cells[0].strip()) and _is_blank(cells)):
                self.gaps.append(len(self.lines))
            elif len(cells) == width or (len(cells) > width and _is_blank(cells[width:])):
                self.lines.append(line)
                yield cells[:width]
            elif cells[0].startswith(("#", "```")):
                continue
            elif self.starts_with_value and not any(map(_may_be_reading, cells)):
                self.messages.append(line)  # such as a board's greeting after a reset
            elif len(cells) < width and not self.finished and next(rows, None) is None:
                self._note_last_line(line, "it is cut short")
            else:
                raise McutrainError(
                    f"{self.source}, line {line}: the table has {width} columns, "
                    f"and this line has {len(cells)}."
                )


def why_not_data(
    first: NDArray[np.generic], last: NDArray[np.generic], finished: bool
) -> str | None:
    """What in the first and last columns shows the last row to be a summary, or cut short."""
    if len(first) < 10:
        return None
    if _SUMMARY.fullmatch(str(first[-1]).strip()) and first[-1] not in first[:-1]:
        return "it sums up the others"
    if finished or is_value(str(last[-1])):
        return None
    others = set(last[:-1].tolist())
    cut = last[-1] not in others and any(str(other).startswith(str(last[-1])) for other in others)
    return "it is cut short" if cut else None
