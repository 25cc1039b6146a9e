"""Reading a text file, a workbook, or a folder of them into a `Table`."""

import csv
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.builtin import BUILT_IN
from mcutrain.data.series.builtin import SERIES
from mcutrain.data.tables import bulk, serial_log
from mcutrain.data.tables.cells import decimal_mark, to_column
from mcutrain.data.tables.layout import TEXT, Grid, Row, find_grid
from mcutrain.data.tables.table import Note, Table, check_size, folded
from mcutrain.errors import McutrainError, listed
from mcutrain.files import PathLike, printable

MAX_FILE_BYTES = 4 * 10**9
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SNIFFED_CHARACTERS = 20_000
_SAMPLED_CELLS = 2_000
_BULK_CHARACTERS = 10**6
_BULK_HEAD_LINES = 500


def read_table(path: PathLike, keep_text: bool = False) -> Table:
    """The table in a file, or in standard input for "-". `keep_text` promises `Column.cells`.

    A folder holds a file, or a folder of files, for each class. Their rows are joined, with the
    class in a last column named "label".
    """
    if Path(path).is_dir():
        return _read_folder(Path(path))
    if keep_text or is_workbook(path):
        return _to_table(str(path), _read_grid(Path(path)))
    return table_in(str(path), read_text(path))


def table_in(source: str, text: str) -> Table:
    """The table in text that has been read already."""
    text = serial_log.undressed(text)
    table = _read_in_bulk(source, text) if len(text) > _BULK_CHARACTERS else None
    return table or _to_table(source, _parse(source, text))


def _read_in_bulk(source: str, text: str) -> Table | None:
    line_count = text.count("\n") + (not text.endswith("\n"))
    check_size(source, line_count - 1, 1)
    # NumPy does not take a quote after a space as the start of a quoted cell.
    if line_count <= _BULK_HEAD_LINES or ' "' in text or serial_log.has_named_readings(text):
        return None
    lines = _lines(text)
    try:
        head = _to_table(source, _parse(source, "".join(islice(lines, _BULK_HEAD_LINES))))
    except McutrainError:
        return None  # the head may end inside a quoted cell
    if any(note.left_out == "last line" for note in head.notes):
        return None
    check_size(source, line_count - 1, len(head.columns))
    lines.seek(0)
    return bulk.extend(head, lines, line_count, finished=text.endswith(("\n", "\r")))


def _lines(text: str) -> io.TextIOWrapper:
    """Unlike a StringIO, this does not hold four bytes for each character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def read_text(path: PathLike) -> str:
    """A file's text, whether it was saved as UTF-8, UTF-16 or Windows-1252."""
    import chardet

    content = sys.stdin.buffer.read() if str(path) == "-" else _existing(Path(path)).read_bytes()
    # Loggers that lose power leave NULs, and terminals colour codes. Neither makes a file binary.
    plain = content.translate(None, b"\0\x1b")
    found = chardet.detect(plain, max_bytes=len(plain) + 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise McutrainError(f"{path} is not text that can be read. Save it as CSV, in UTF-8.")
    return content.decode(found["encoding"], "replace").replace("\0", "")


def is_workbook(path: PathLike) -> bool:
    """Whether a file is named as a spreadsheet's own format."""
    return Path(path).suffix.lower() in _WORKBOOKS


def _existing(path: Path) -> Path:
    if not path.exists():
        sets = "" if path.suffix else f" The built-in sets are {', '.join([*BUILT_IN, *SERIES])}."
        raise McutrainError(f"{path} does not exist.{sets}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise McutrainError(f"{path} has over {MAX_FILE_BYTES:,} bytes, the limit. Use part of it.")
    return path


def _read_grid(path: Path) -> Grid:
    if is_workbook(path):
        return _read_workbook(path)
    return _parse(str(path), serial_log.undressed(read_text(path)))


def _parse(source: str, text: str) -> Grid:
    check_size(source, text.count("\n"), 1)
    if serial_log.has_named_readings(text):
        log = serial_log.NamedReadings(source, text)
        grid = find_grid(source, log.rows(_lines(text)))
        return replace(grid, notes=(*grid.notes, *log.notes))
    delimiter = _delimiter(text)
    lines = map(str.strip, _lines(text)) if delimiter == " " else _lines(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)

    def rows() -> Iterator[Row]:
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise McutrainError(
                f"{source}, line {line}: a quote is misplaced or never closed."
            ) from error

    grid = find_grid(source, rows(), finished=text.endswith(("\n", "\r")))
    return replace(grid, delimiter=delimiter)


def _delimiter(text: str) -> str:
    """The sniffer is shown rows of data only: no title, and no line that may be cut short."""
    lines = [line for line in text[:_SNIFFED_CHARACTERS].splitlines() if line.strip(" ,;\t")]
    whole = lines[:-1] if len(lines) > 2 else lines
    sample = "\n".join(" ".join(filter(None, line.split(" "))) for line in whole[len(whole) // 3 :])
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # where two fit, the comma is a decimal mark
    for candidates in ("\t;|,", " "):
        with suppress(csv.Error):
            return sniffer.sniff(sample, candidates).delimiter
    return ","


def _read_workbook(path: Path) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_path(_existing(path))
        read_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        sheet = max(map(read_sheet, workbook.sheet_names), key=lambda each: each.height)
        values = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise McutrainError(f"{path} is not a workbook that can be read: {error}.") from error
    margin = sheet.start[1] if sheet.start else 0
    cells = ([_spelled(value) for value in row[margin:]] for row in values)
    grid = find_grid(str(path), enumerate(cells, 1))
    if len(workbook.sheet_names) == 1:
        return grid
    note = Note(f"Read the longest sheet, {listed([sheet.name])}.")
    return replace(grid, notes=(note, *grid.notes))


def _spelled(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _to_table(source: str, grid: Grid) -> Table:
    step = grid.cells.size // _SAMPLED_CELLS + 1
    mark = decimal_mark(grid.cells[::step].ravel().tolist())
    columns = tuple(
        to_column(name, cells, mark) for name, cells in zip(grid.names, grid.cells.T, strict=True)
    )
    return Table(
        source,
        columns,
        named=grid.named,
        lines=grid.lines,
        blocks=grid.blocks,
        delimiter=grid.delimiter,
        decimal=mark or ".",
        notes=grid.notes,
    )


def _read_folder(folder: Path) -> Table:
    paths = _data_files(folder)
    grids = [_read_grid(path) for path in paths]
    names, cells, notes = grids[0].names, [], []
    blocks: list[NDArray[np.intp]] = []
    labelled = "label" in map(folded, names)
    for path, grid in zip(paths, grids, strict=True):
        keys = [folded(name) for name in grid.names]
        if sorted(keys) != sorted(map(folded, names)):
            raise McutrainError(
                f"{path} has the columns {listed(grid.names)}, but {paths[0]} has {listed(names)}."
            )
        label = printable(path.stem if path.parent == folder else path.parent.name)
        labels = np.full((len(grid.cells), 0 if labelled else 1), label, TEXT)
        cells.append(np.hstack([grid.cells[:, [keys.index(folded(n)) for n in names]], labels]))
        blocks.append(grid.blocks + (blocks[-1][-1] + 1 if blocks else 0))
        notes += [Note(f"{path.name}: {n.text}", n.left_out) for n in grid.notes if n.left_out]
    joined = replace(
        grids[0],
        names=names if labelled else (*names, "label"),
        cells=np.concatenate(cells),
        lines=np.concatenate([grid.lines for grid in grids]),
        blocks=np.concatenate(blocks),
        notes=(Note(f"Joined {len(paths):,} files."), *notes),
    )
    files = np.repeat(np.array(paths, object), [len(grid.cells) for grid in grids])
    return replace(_to_table(str(folder), joined), files=files)


def _data_files(folder: Path) -> list[Path]:
    found = sorted([*folder.glob("*"), *folder.glob("*/*")])
    visible = [
        path
        for path in found
        if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]
    # Beside CSV files, a .txt is a readme.
    for suffixes in ((".csv", ".tsv", *_WORKBOOKS), (".txt", ".dat", ".log")):
        if paths := [path for path in visible if path.suffix.lower() in suffixes]:
            return paths
    raise McutrainError(f"{folder} holds no tables. Give it a CSV file for each class.")
