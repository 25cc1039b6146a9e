"""Tables in plain text: cells parted by a delimiter, or readings that each line names."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from mcutrain.data.tables import bulk, serial_log
from mcutrain.data.tables.cells import is_value
from mcutrain.data.tables.events import without_events
from mcutrain.data.tables.gathering import Row
from mcutrain.data.tables.grid import Grid, to_table
from mcutrain.data.tables.layout import find_grid
from mcutrain.data.tables.table import Table, check_size
from mcutrain.errors import McutrainError

_SNIFFED_CHARACTERS = 20_000
_SNIFFED_LINES = 60
_SPACED_CHARACTERS = 2_000
_NUMERAL = re.compile(r"[-+]?\d")
_SPACE_BETWEEN_VALUES = re.compile(r"(?<=\d) +(?=[-+]?\d)")
_SPACE_AFTER_QUOTE = re.compile(r'(?<=[^,;\t\n])" +(?=[,;\t\r\n]|$)')
_BULK_CHARACTERS = 10**6
_BULK_HEAD_LINES = 500


def read(source: str, text: str, keep_text: bool = False) -> Table:
    """The table in `text`. `keep_text` promises `Column.cells`, which the fast way drops."""
    text = serial_log.undressed(text)
    large = len(text) > _BULK_CHARACTERS and not keep_text
    table = _read_in_bulk(source, text) if large else None
    return without_events(table or to_table(source, parse(source, text)))


def _read_in_bulk(source: str, text: str) -> Table | None:
    line_count = text.count("\n", 0, -1) + 1  # a line break at the very end starts no line
    check_size(source, line_count - 1, 1)
    # NumPy does not take a quote after a space as the start of a quoted cell.
    if line_count <= _BULK_HEAD_LINES or ' "' in text or serial_log.has_named_readings(text):
        return None
    lines = lines_of(text)
    try:
        head = to_table(source, parse(source, "".join(islice(lines, _BULK_HEAD_LINES))))
    except McutrainError:
        return None  # the head may end inside a quoted cell
    if any(note.left_out == "last line" for note in head.notes):
        return None
    check_size(source, line_count - 1, len(head.columns))
    lines.seek(0)
    return bulk.extend(head, lines, line_count, finished=text.endswith(("\n", "\r")))


def lines_of(text: str) -> io.TextIOWrapper:
    """Unlike a StringIO, this does not hold four bytes for each character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def parse(source: str, text: str) -> Grid:
    """The cells of the table in `text`."""
    check_size(source, text.count("\n"), 1)
    if serial_log.has_named_readings(text):
        log = serial_log.NamedReadings(source, text)
        grid = find_grid(source, log.rows(lines_of(text)))
        return replace(grid, notes=(*grid.notes, *log.notes))
    delimiter = _delimiter(text)
    if delimiter != " " and _has_spaces_too(text, delimiter):
        text = _SPACE_BETWEEN_VALUES.sub(delimiter, text)
    if '" ' in text:
        text = _SPACE_AFTER_QUOTE.sub('"', text)
    lines = map(str.strip, lines_of(text)) if delimiter == " " else lines_of(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)

    def rows() -> Iterator[Row]:
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise McutrainError(
                f"{source}, line {line}: a quote is misplaced or never closed. Correct that line."
            ) from error

    return find_grid(source, rows(), text.endswith(("\n", "\r")), delimiter)


def _has_spaces_too(text: str, delimiter: str) -> bool:
    """Whether a sketch with no header parts some values by spaces: `12:00:05 23.8, 24.1`."""
    start = text[:_SPACED_CHARACTERS].lstrip()
    if not start[:1].isdigit() or '"' in start or not _SPACE_BETWEEN_VALUES.search(start):
        return False
    lines = start.splitlines()[:-1] + text[-_SPACED_CHARACTERS:].splitlines()[1:]
    cells = (cell.split() for line in lines for cell in line.split(delimiter))
    spaced = [words for words in cells if len(words) > 1 and all(map(_NUMERAL.match, words))]
    # Neither 1 234 nor a date with its time is two values, but 81 99 is.
    odd = [words for words in spaced if not is_value(" ".join(words))]
    return 2 * len(spaced) > len(lines) and 10 * len(odd) > len(lines)


def _delimiter(text: str) -> str:
    """The sniffer is shown rows of data only: no title, and no line that may be cut short."""
    lines = [line for line in text[:_SNIFFED_CHARACTERS].splitlines() if line.strip(" ,;\t")]
    whole = lines[:-1] if len(lines) > 2 else lines
    later = whole[len(whole) // 3 :][-_SNIFFED_LINES:]
    sample = "\n".join(" ".join(filter(None, line.split(" "))) for line in later)
    marks = [mark for mark in "\t;|," if mark in sample]
    if len(marks) == 1 and len({line.count(marks[0]) for line in later}) == 1 and '"' not in sample:
        return marks[0]  # the sniffer would take a third of a small file's time to say so
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # where two fit, the comma is a decimal mark
    for candidates in ("\t;|,", " "):
        with suppress(csv.Error):
            return sniffer.sniff(sample, candidates).delimiter
    return ","
