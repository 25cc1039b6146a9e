"""Labels along a recording, as Audacity exports them: a start, an end and a text on each line."""

import re
from itertools import dropwhile, pairwise
from typing import NamedTuple

from mcutrain.data.tables.reading import decoded
from mcutrain.errors import McutrainError, quoted

_SECONDS = r"\d{1,9}(?:[.,]\d*)?(?:e[+-]?0?\d)?"  # with a decimal comma in some locales
_SEPARATORS = "\t;,"  # a spreadsheet may have changed the tabs


class Span(NamedTuple):
    """The samples from `start` up to `stop`."""

    start: int
    stop: int
    label: str


def spans_of(name: str, content: bytes, rate: int, length: int) -> list[Span]:
    """In time order, for a recording of `length` samples. Another kind of text has none."""
    spans = []
    for number, cells in _rows(decoded(name, content).splitlines()):
        place = f"{name}, line {number}"
        if not (_has_times(cells) and any(cells[2:3])):
            raise McutrainError(f"{place}: a label needs two times in seconds, and then a text.")
        start, stop = (round(float(it.replace(",", ".")) * rate) for it in cells[:2])
        span = Span(start, min(stop, length), cells[2])
        if start >= length:
            raise McutrainError(
                f"{place}: {quoted(span.label)} starts after the sound ends, at "
                f"{length / rate:.2f} s. Export the sound and its labels again."
            )
        if stop <= start:
            raise McutrainError(
                f"{place}: {quoted(span.label)} has no length. Select the sound, then label it."
            )
        spans.append(span)
    spans.sort()
    for before, after in pairwise(spans):
        if 2 * before.stop > after.start + after.stop:  # a little overlap is a slip of the mouse
            raise McutrainError(
                f"{name}: {quoted(before.label)} and {quoted(after.label)} overlap at "
                f"{after.start / rate:.2f} s. Give each moment one label."
            )
    return spans


def _rows(lines: list[str]) -> list[tuple[int, list[str]]]:
    """The cells of each line from the first label on, with the line's number."""
    for separator in _SEPARATORS:
        rows = (
            (number, [cell.strip().strip('"') for cell in line.split(separator)])
            for number, line in enumerate(lines, 1)
            # A line that starts with a backslash has the frequencies of the label before it.
            if line.strip(" " + separator) and not line.startswith("\\")
        )
        labels = list(dropwhile(lambda row: not any(map(_is_time, row[1][:2])), rows))
        if any(_has_times(cells) for _, cells in labels):
            return labels
    return []


def _has_times(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(_is_time, cells[:2]))


def _is_time(cell: str) -> bool:
    return re.fullmatch(_SECONDS, cell, re.IGNORECASE) is not None
