"""From one file to a `Table`, whichever of the formats it is in."""

import logging
import re
import sys
from pathlib import Path

from mcutrain.data.builtin import BUILT_IN
from mcutrain.data.series.builtin import SERIES
from mcutrain.data.tables import delimited
from mcutrain.data.tables.formats import arff, documents, workbooks
from mcutrain.data.tables.grid import to_table
from mcutrain.data.tables.long_logs import widened
from mcutrain.data.tables.table import Table
from mcutrain.errors import McutrainError
from mcutrain.files import PathLike, read_at_most, read_file

MAX_FILE_BYTES = 4 * 10**9
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".arff", *workbooks.SUFFIXES),
    *(".json", ".jsonl", ".ndjson", ".cbor", ".txt", ".dat", ".log"),
)
"""Those of the files that are looked for in a folder. A file that is named may have any."""

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_CONTROL_CODE = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROL_CODES = 0.05  # random bytes have a tenth, and a log the few of a board's reset
_SAMPLED_CHARACTERS = 20_000

logging.getLogger("bs4").addHandler(logging.NullHandler())  # it would warn of an empty file


def read_table(path: PathLike, keep_text: bool = False) -> Table:
    """The table in a file, or in standard input for "-". `keep_text` promises `Column.cells`."""
    if is_workbook(path) or str(path).lower().endswith(".cbor"):
        return table_from_bytes(str(path), _content(path), keep_text)
    return table_in(str(path), read_text(path), keep_text)  # the bytes are freed meanwhile


def table_from_bytes(source: str, content: bytes, keep_text: bool = False) -> Table:
    """The table in the content of a file named `source`, such as a member of a zip."""
    if is_workbook(source):
        return widened(to_table(source, workbooks.read(source, content)), keep_text)
    if source.lower().endswith(".cbor"):
        return documents.read_cbor(source, content, keep_text)
    return table_in(source, decoded(source, content), keep_text)


def table_in(source: str, text: str, keep_text: bool = False) -> Table:
    """The table in text that has been read already. Its format is told by how it starts."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if arff.is_arff(text):
        return to_table(source, arff.read(source, text))
    table = documents.read_json(source, text, keep_text)
    return widened(table or delimited.read(source, text, keep_text), keep_text)


def read_text(path: PathLike) -> str:
    """A file's text, whether it was saved as UTF-8, UTF-16 or Windows-1252."""
    return decoded(str(path), _content(path))


def decoded(source: str, content: bytes) -> str:
    """`read_text` for the bytes of a file."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""
    start = text[:_SAMPLED_CHARACTERS]
    if len(_CONTROL_CODE.findall(start)) > _MOST_CONTROL_CODES * len(start):
        raise McutrainError(f"{source} is not text that can be read. Save it as CSV, in UTF-8.")
    return text.replace("\0", "")  # which a logger leaves when it loses power


def is_workbook(path: PathLike) -> bool:
    """Whether a file is named as a spreadsheet's own format."""
    return Path(path).suffix.lower() in workbooks.SUFFIXES


def _content(name: PathLike) -> bytes:
    path = Path(name)
    if str(name) != "-" and not path.exists():
        sets = "" if path.suffix else f" The built-in sets are {', '.join([*BUILT_IN, *SERIES])}."
        raise McutrainError(f"{path} does not exist.{sets}")
    too_large = f"{path} has over {MAX_FILE_BYTES:,} bytes, the limit. Use part of it."
    if str(name) == "-":
        content = read_at_most(sys.stdin.buffer, MAX_FILE_BYTES + 1)
    elif path.stat().st_size > MAX_FILE_BYTES:
        raise McutrainError(too_large)
    else:
        content = read_file(path, MAX_FILE_BYTES + 1)  # a pipe tells no size, and may never end
    if len(content) > MAX_FILE_BYTES:
        raise McutrainError(too_large)
    return content
