"""Finding the table among a file's rows: past titles and units, and short of totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.cells import is_missing, is_value
from mcutrain.data.table import check_size
from mcutrain.errors import McutrainError
from mcutrain.program.columns import numbered

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

TEXT = np.dtypes.StringDType()
_HEAD_ROWS = 120
_SAMPLED_ROWS = 12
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
    notes: tuple[str, ...]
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
    notes = [f"Lines above the data, left out: {', '.join(skipped)}."] if skipped else []
    if header is None:
        notes.append("There is no header, so columns go by number from 1.")
    body = chain((row for row in head if row[0] >= filled[first][0]), rows)
    cells_, lines, blocks = _collect(source, body, titles, len(names), finished, notes)
    return Grid(names, header is not None, cells_, lines, blocks, tuple(notes))


def _is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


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
        names[0] = names[0].removeprefix("# ")
        starts = [row[0] for row in self.rows[first:]]
        # R writes row names under no name at all.
        if len(names) == self.used - 1 and len(set(starts)) == len(starts):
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
        return len(cells) >= self.used - 1 and 2 * filled > self.used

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
        labels = Counter(other[self.used - 1] for other in self.body)
        return 5 * len(labels) <= len(self.body) and cells[self.used - 1].lower() in _LABEL_NAMES


_LABEL_NAMES = ("label", "class", "target", "y", "category", "type", "name", "state")


def _collect(
    source: str,
    rows: Iterable[Row],
    header: list[str],
    width: int,
    finished: bool,
    notes: list[str],
) -> tuple[NDArray[np.generic], NDArray[np.intp], NDArray[np.intp]]:
    """Cells, lines and blocks, gathered in batches so that few Python strings live at once."""
    lines: list[int] = []
    gaps: list[int] = []
    kept = _rows_of_data(source, rows, header, width, finished, lines, gaps, notes)
    batches = []
    while batch := list(islice(kept, _BATCH_CELLS // width + 1)):
        batches.append(np.array(batch, TEXT))
        check_size(source, len(lines), width)
    if not batches:
        raise McutrainError(f"{source} has no rows of data.")
    cells = np.concatenate(batches)
    if why := _why_not_data(cells, finished):
        notes.append(f"The last line, {lines.pop()}, was left out: {why}.")
        cells = cells[:-1]
    blocks = np.searchsorted(np.unique(gaps), np.arange(len(cells)), side="right")
    return cells, np.array(lines), blocks - blocks[0]


def _rows_of_data(
    source: str,
    rows: Iterable[Row],
    header: list[str],
    width: int,
    finished: bool,
    lines: list[int],
    gaps: list[int],
    notes: list[str],
) -> Iterator[list[str]]:
    rows = iter(rows)
    for line, cells in rows:
        # Logs that were joined, or restarted, repeat their header.
        if cells == header or ((not cells or not cells[0].strip()) and _is_blank(cells)):
            gaps.append(len(lines))
        elif len(cells) == width or (len(cells) > width and _is_blank(cells[width:])):
            lines.append(line)
            yield cells[:width]
        elif cells[0].startswith(("#", "```")):
            continue
        elif len(cells) < width and not finished and next(rows, None) is None:
            notes.append(f"The last line, {line}, was left out: it is cut short.")
        else:
            raise McutrainError(
                f"{source}, line {line}: the table has {width} columns, and this line {len(cells)}."
            )


def _why_not_data(cells: NDArray[np.generic], finished: bool) -> str | None:
    """What gives the last row away as a summary, or as cut short within its last cell."""
    first, last = str(cells[-1, 0]), str(cells[-1, -1])
    if len(cells) < 10:
        return None
    if _SUMMARY.fullmatch(first.strip()) and first not in cells[:-1, 0]:
        return "it sums up the others"
    if finished or is_value(last):
        return None
    others = set(cells[:-1, -1].tolist())
    cut = last not in others and any(other.startswith(last) for other in others)
    return "it is cut short" if cut else None
