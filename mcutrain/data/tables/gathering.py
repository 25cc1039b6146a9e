"""Gathering the rows below a header, past messages, garbled lines and cells beside the table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import is_missing, is_value
from mcutrain.data.tables.grid import TEXT, no_rows
from mcutrain.data.tables.table import Note, check_size
from mcutrain.errors import McutrainError, counted

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

MOST_GARBLED = 0.02
"""The share of a log's lines that may be left out. More is no accident of a serial link."""

_LISTED_LINES = 6
_BATCH_CELLS = 2**14
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|m(in|ax)(imum)?|st(d|d? ?dev)|count)\.?:?",
    re.IGNORECASE,
)
_FEWEST_ROWS_ABOVE = 10  # in a shorter table, nothing shows what its rows are like
_LONGEST_FOOTER = 12


@dataclass(frozen=True)
class Outline:
    """What the first rows of a file lead one to expect of the rest."""

    header: list[str]
    columns: int
    usual_cells: int  # on a line: more if it ends in empty ones, fewer if it leaves them off
    valued: Sequence[bool]  # whether each of the first columns holds numbers or times


def is_blank(cells: Sequence[str]) -> bool:
    """Whether no cell holds anything."""
    return not "".join(cells).strip()


def is_empty_row(cells: Sequence[str]) -> bool:
    """Whether a line has separators, unlike a blank one, and nothing else."""
    return len(cells) > 1 and is_blank(cells)


def left_out_note(lines: Sequence[int], what: str = "Lines that are not readings") -> list[Note]:
    """A note on some of the lines among a log's rows, if there are any."""
    return [Note(f"{what}, left out: {_listed(lines)}.", "messages")] if lines else []


def _listed(lines: Sequence[int]) -> str:
    shown = ", ".join(map(str, lines[:_LISTED_LINES]))
    more = len(lines) - _LISTED_LINES
    return f"{shown} and {more:,} more" if more > 0 else shown


def _may_be_reading(cell: str) -> bool:
    return cell.lstrip(" +-.")[:1].isdigit() or is_missing(cell)


class Gatherer:
    """Gathers the rows of data, with their lines, the gaps between them and what was left out.

    If the last line is not `finished`, it may have been cut short.
    """

    def __init__(self, source: str, outline: Outline, finished: bool) -> None:
        self._source, self._outline, self._finished = source, outline, finished
        self.lines: list[int] = []
        self._gaps: list[int] = []
        self._empty: list[int] = []
        self._messages: list[int] = []
        self._garbled: list[tuple[int, int]] = []  # a line, and its number of cells
        self._beside: list[int] = []
        self._below: list[int] = []
        self._padded = 0
        self._last_line: list[Note] = []

    def cells(self, rows: Iterator[Row]) -> NDArray[np.generic]:
        """Rows are packed in batches, so that few Python strings live at once."""
        kept, columns = self._rows_of_data(rows), self._outline.columns
        batches = []
        while batch := list(islice(kept, _BATCH_CELLS // columns + 1)):
            batches.append(np.array(batch, TEXT))
            check_size(self._source, len(self.lines), columns)
        self._refuse_misfits()
        cells = self._without_footer(np.concatenate(batches))
        if why := why_not_data(cells[:, 0], cells[:, -1], self._finished):
            self._note_last_line(self.lines.pop(), why)
            return cells[:-1]
        return cells

    def _without_footer(self, cells: NDArray[np.generic]) -> NDArray[np.generic]:
        """Remarks and summaries below a table. One line of totals is `why_not_data`'s to name."""
        end, least = len(cells), max(len(cells) - _LONGEST_FOOTER, _FEWEST_ROWS_ABOVE)
        while end > least and self._is_footer(cells[end - 1].tolist(), cells[:least, 0]):
            end -= 1
        if end == len(cells) - 1 and _SUMMARY.fullmatch(str(cells[-1, 0]).strip()):
            return cells
        self._below, self.lines = self.lines[end:], self.lines[:end]
        return cells[:end]

    def _is_footer(self, cells: list[str], starts: NDArray[np.generic]) -> bool:
        first = next(filter(str.strip, cells), "")
        if _SUMMARY.fullmatch(first.strip()):
            return first not in starts and (first == cells[0] or self._outline.valued[0])
        valued = [cell for cell, valued in zip(cells, self._outline.valued, strict=False) if valued]
        worded = not any(map(is_value, valued)) and not all(map(is_missing, valued))
        return worded and not all(map(str.strip, cells))

    def blocks(self) -> NDArray[np.intp]:
        """For each row gathered, the number of gaps since the first."""
        blocks = np.searchsorted(np.unique(self._gaps), np.arange(len(self.lines)), side="right")
        return blocks - int(blocks[0])

    def void_lines(self) -> list[int]:
        """The lines that a person would count as rows, though they give no readings."""
        return sorted([*self._empty, *(line for line, _ in self._garbled)])

    def notes(self) -> list[Note]:
        """What was left out."""
        return [
            *left_out_note(self._messages),
            *left_out_note([line for line, _ in self._garbled], "Lines cut short or run together"),
            *left_out_note(self._beside, "Cells beside the table, by line"),
            *left_out_note(self._below, "Lines below the data"),
            *self._last_line,
        ]

    def _note_last_line(self, line: int, why: str) -> None:
        self._last_line.append(Note(f"The last line, {line}, was left out: {why}.", "last line"))

    def _rows_of_data(self, rows: Iterator[Row]) -> Iterator[list[str]]:
        header, columns = self._outline.header, self._outline.columns
        usual = self._outline.usual_cells
        for line, cells in rows:
            if len(cells) > columns and cells != header:
                cells = self._within_the_table(line, cells)
            # Logs that were joined, or restarted, repeat their header.
            if cells == header or ((not cells or not cells[0].strip()) and is_blank(cells)):
                self._gaps.append(len(self.lines))
                if is_empty_row(cells) or len(cells) == columns == 1:
                    self._empty.append(line)
            elif len(cells) == columns:
                self.lines.append(line)
                yield cells
            elif cells[0].startswith(("#", "```")):
                continue
            elif self._outline.valued[0] and not any(map(_may_be_reading, cells)):
                self._messages.append(line)  # such as a board's greeting after a reset
            elif usual <= len(cells) < columns:
                self.lines.append(line)
                self._padded += 1
                yield cells + [""] * (columns - len(cells))
            else:
                self._garbled.append((line, len(cells)))
        if self._garbled and self._garbled[-1][0] == line and not self._finished:
            self._note_last_line(self._garbled.pop()[0], "it is cut short")

    def _within_the_table(self, line: int, cells: list[str]) -> list[str]:
        """A spreadsheet gives each row as many cells as its longest. In other files, only an empty
        cell tells a remark beside the table from two lines that have run together."""
        columns = self._outline.columns
        if is_blank(cells[columns:]):
            return cells[:columns]
        if len(cells) == self._outline.usual_cells or not cells[columns].strip():
            self._beside.append(line)
            return cells[:columns]
        return cells

    def _refuse_misfits(self) -> None:
        count, columns = len(self._garbled), self._outline.columns
        if count > MOST_GARBLED * (count + len(self.lines)):
            line, cells = self._garbled[0]
            advice = "Correct or delete it."
            if count > 1:
                advice = (
                    f"{count:,} lines do not fit, too many to leave out. Correct or delete them."
                )
            raise McutrainError(
                f"{self._source}, line {line}: the table has {counted(columns, 'column')}, "
                f"and this line has {cells}. {advice}"
            )
        if not self.lines:
            raise no_rows(self._source)
        # With no full row, nothing shows that it is the last columns that the rows lack.
        if self._padded == len(self.lines):
            raise McutrainError(
                f"{self._source}, line {self.lines[0]}: the header names "
                f"{counted(columns, 'column')}, and "
                f"the rows have {self._outline.usual_cells}. Give each column one name."
            )


def why_not_data(
    first: NDArray[np.generic], last: NDArray[np.generic], finished: bool
) -> str | None:
    """What in the first and last columns shows the last row to be a summary, or cut short."""
    if len(first) < _FEWEST_ROWS_ABOVE:
        return None
    if _SUMMARY.fullmatch(str(first[-1]).strip()) and first[-1] not in first[:-1]:
        return "it sums up the others"
    if finished or is_value(str(last[-1])):
        return None
    others = set(last[:-1].tolist())
    cut = last[-1] not in others and any(str(other).startswith(str(last[-1])) for other in others)
    return "it is cut short" if cut else None
