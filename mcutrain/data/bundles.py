"""The tables in a folder or a zip, each by its path."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from io import BytesIO
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from mcutrain.data.naming import natural_order
from mcutrain.data.tables.formats import edge_impulse, phones
from mcutrain.data.tables.reading import MAX_FILE_BYTES, TABLE_SUFFIXES, table_from_bytes
from mcutrain.data.tables.table import Table
from mcutrain.errors import McutrainError
from mcutrain.files import read_at_most, read_file

MAX_FILES = 200_000
_NO_DATA = re.compile(r"read[ _-]?me|licen[cs]e|notes|meta(data)?|changelog", re.IGNORECASE)
_RANKS = {".json": 1, ".jsonl": 1, ".ndjson": 1, ".cbor": 1, ".txt": 2, ".dat": 2, ".log": 2}
_DAMAGE = (BadZipFile, zlib.error, LZMAError, OSError, EOFError, NotImplementedError, UnicodeError)
_FAR_MORE = 5  # times as many files

Files = dict[PurePosixPath, Callable[[], bytes]]
Tables = dict[PurePosixPath, Table]
Samples = dict[PurePosixPath, edge_impulse.Sample]


def is_bundle(name: str) -> bool:
    """Whether a path is a folder, or a zip of one."""
    return Path(name).is_dir() or (name.lower().endswith(".zip") and Path(name).is_file())


def read_bundle(name: str, keep_text: bool) -> tuple[Tables, Samples]:
    """The tables in natural order, and what an Edge Impulse export says of them."""
    with files_in(name) as files:
        return _read(name, files, keep_text)


def files_in(name: str) -> AbstractContextManager[Files]:
    """What reads each file of a folder or a zip, but for the hidden ones."""
    return nullcontext(_in_folder(name)) if Path(name).is_dir() else _unzipped(name, name)


def _in_folder(name: str) -> Files:
    files: Files = {}
    count = size = 0
    for parent, folders, names in os.walk(name, followlinks=True):
        # A link to a folder further up would bring the same files again and again.
        here = Path(parent).resolve()
        inner = (it for it in folders if not here.is_relative_to(Path(parent, it).resolve()))
        folders[:] = [each for each in inner if not _is_hidden(each)]
        count += len(names) + 1
        for file in (Path(parent, each) for each in names if not _is_hidden(each)):
            if file.is_file():
                files[PurePosixPath(file.relative_to(name).as_posix())] = partial(read_file, file)
                size += file.stat().st_size if file.suffix.lower() in TABLE_SUFFIXES else 0
        _check_size(name, count, size)
    return files


@contextmanager
def _unzipped(name: str, file: str | BytesIO) -> Iterator[Files]:
    try:
        with ZipFile(file) as archive:
            members = {
                PurePosixPath(each.filename.replace("\\", "/").lstrip("/")): each
                for each in archive.infolist()
                if not each.filename.endswith("/")
            }
            _check_size(name, len(members), sum(each.file_size for each in members.values()))
            if any(each.flag_bits & 1 for each in members.values()):
                raise McutrainError(f"{name} needs a password. Unpack it, and name the folder.")
            yield {
                path: partial(_member, archive, member)
                for path, member in members.items()
                if path.parts and not any(map(_is_hidden, path.parts))
            }
    except _DAMAGE as error:
        raise McutrainError(
            f"{name} is not a zip that can be read: {error}. Copy it or pack it again."
        ) from error


def _member(archive: ZipFile, member: ZipInfo) -> bytes:
    with archive.open(member) as file:
        return read_at_most(file, member.file_size + 1)  # reading to its end checks its CRC


def _is_hidden(name: str) -> bool:
    """Hidden files, an open workbook's lock, and what archivers leave."""
    return name.startswith((".", "~$", "__MACOSX"))


def _check_size(name: str, files: int, size: int) -> None:
    if files > MAX_FILES:
        raise McutrainError(f"{name} has over {MAX_FILES:,} files, the limit. Use part of it.")
    if size > MAX_FILE_BYTES:
        raise McutrainError(f"{name} has over {MAX_FILE_BYTES:,} bytes, the limit. Use part of it.")


def _read(name: str, files: Files, keep_text: bool) -> tuple[Tables, Samples]:
    tables = dict(_phone_exports(name, files, keep_text)) or {
        path: table_from_bytes(str(Path(name, path)), files[path](), keep_text)
        for path in _data_files(name, files)
    }
    samples = {
        path.parent / below: sample
        for path, read in files.items()
        if path.name == edge_impulse.LABELS_FILE
        for below, sample in edge_impulse.labels_in(str(Path(name, path)), read()).items()
        if path.parent / below in tables
    }
    # If one recording changes its label on the way, all need a column of labels.
    if any(sample.stretches for sample in samples.values()):
        for path, sample in samples.items():
            whole = ((range(len(tables[path])), sample.label),) if sample.label else ()
            stretched = sample._replace(stretches=sample.stretches or whole)
            tables[path] = edge_impulse.with_stretches(tables[path], stretched)
    return {path: tables[path] for path in sorted(tables, key=natural_order)}, samples


def _data_files(name: str, files: Files) -> list[PurePosixPath]:
    """Beside CSV files a .txt or a .json describes them, unless there are far more of those."""
    kinds: list[list[PurePosixPath]] = [[], [], []]
    for path in sorted(files, key=natural_order):
        suffix = path.suffix.lower()
        if suffix in TABLE_SUFFIXES and not _NO_DATA.fullmatch(path.stem):
            kinds[_RANKS.get(suffix, 0)].append(path)
    most = max(map(len, kinds))
    if not most:
        raise McutrainError(f"{name} holds no tables. Give it a CSV file for each class.")
    return next(paths for paths in kinds if _FAR_MORE * len(paths) >= most)


def _phone_exports(
    name: str, files: Files, keep_text: bool
) -> Iterator[tuple[PurePosixPath, Table]]:
    """Each is one recording, in a folder or a zip with a file for each sensor."""
    folders: dict[PurePosixPath, Files] = {}
    for path, read in files.items():
        for folder in path.parents[:2]:
            folders.setdefault(folder, {})[path.relative_to(folder)] = read
    for folder, members in folders.items():
        source = str(Path(name, folder))
        if table := _phone_export(source, members, keep_text):
            # With a suffix added, any dots in the folder's name stay part of its stem.
            yield folder.parent / f"{folder.name or 'export'}.zip", table
    zips = [path for path in files if path.suffix.lower() == ".zip"]
    for path in zips if 2 * len(zips) > len(files) else ():
        source = str(Path(name, path))
        with _unzipped(source, BytesIO(files[path]())) as members:
            if table := _phone_export(source, members, keep_text):
                yield path, table


def _phone_export(source: str, files: Files, keep_text: bool) -> Table | None:
    if not phones.is_export([str(path) for path in files]):
        return None
    contents = {str(path): read() for path, read in files.items() if path.suffix == ".csv"}
    return phones.recording_in(source, contents, keep_text)
