"""Reading files, and writing them so that a failure or Ctrl-C loses nothing."""

import os
import secrets
import shutil
from collections.abc import Mapping
from io import BufferedIOBase, BytesIO
from pathlib import Path, PureWindowsPath
from typing import IO

from mcutrain.errors import McutrainError

PathLike = str | os.PathLike[str]

_MODEL_OPENING = b'{\n"format": "mcutrain-model"'
_PIECE_BYTES = 2**20
_NEVER_DATA = (".html", ".svg", ".uf2", ".hex", ".bin", ".elf")


def destination(path: PathLike) -> Path:
    """The file that writing to `path` would reach, through links and folders yet to be made.

    Every check on an output must look there: `new/../data.csv` names nothing, and reaches a file.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        return Path(path)  # what /dev/stdout links to cannot be opened by its own name
    return Path(os.path.realpath(path))


def write_file(path: PathLike, content: str | bytes) -> Path:
    """Write one file atomically, making its folder if need be. Text is written as UTF-8."""
    write_files({Path(path): content})
    return Path(path)


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write files that belong together: none is replaced until all are safely on the disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            refuse_unwritable(path)  # replacing a file would get round its being read-only
            data = content.encode() if isinstance(content, str) else content
            reached = destination(path)
            if reached.exists() and not reached.is_file():  # never replace a pipe or /dev/null
                reached.write_bytes(data)
            else:
                drafts[path] = reached.with_name(f".mcutrain-{secrets.token_hex(4)}")
                _write_draft(drafts[path], data, replacing=reached)
        for path, draft in drafts.items():
            draft.replace(destination(path))
    except OSError as error:
        raise McutrainError(f"cannot write {path}: {error.strerror}.") from error
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()


def _write_draft(draft: Path, data: bytes, replacing: Path) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("xb") as file:
        if replacing.exists():
            shutil.copymode(replacing, draft)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def printable(name: str) -> str:
    """Text with a file's name in it, where bytes that are not UTF-8 are shown by their codes."""
    return name.encode(errors="backslashreplace").decode()


def refuse_unwritable(output: PathLike) -> None:
    """Raise now if writing `output` is bound to fail, and not after long work."""
    path = destination(output)
    nearest = next(filter(os.path.exists, (path, *path.absolute().parents)))
    if nearest.is_dir() == (nearest == path):
        cause = "it is a folder" if nearest == path else f"{nearest} is not a folder"
        raise McutrainError(f"cannot write {output}: {cause}.")
    for needed in (nearest, nearest.parent) if nearest.is_file() else (nearest,):
        if not os.access(needed, os.W_OK):
            raise McutrainError(f"cannot write {output}: {needed} is read-only.")


def refuse_overwriting(output: PathLike, *inputs: object) -> None:
    """Raise if `output` is one of `inputs`, or data in a folder among them.

    Inputs that are not paths are passed over, and "-" is the file behind standard input.
    """
    written = destination(output)
    if not written.is_file():
        return
    paths = (each for each in inputs if isinstance(each, str | os.PathLike))
    for source in (Path("/dev/stdin" if each == "-" else each) for each in paths):
        inside = written.is_relative_to(source.resolve()) and _may_be_data(written)
        if inside or (source.exists() and written.samefile(source)):
            raise McutrainError(f"{output} is also an input. Choose another name for the output.")


def _may_be_data(path: Path) -> bool:
    """Models and firmware are often kept in the folder of their data, and made again there."""
    return path.suffix not in _NEVER_DATA and read_file(path, len(_MODEL_OPENING)) != _MODEL_OPENING


def read_file(path: PathLike, most_bytes: int = -1, role: str = "") -> bytes:
    """A user's file, or its start. `role` names it in an error, as in "the model"."""
    try:
        with Path(path).open("rb") as file:
            return file.read() if most_bytes < 0 else read_at_most(file, most_bytes)
    except OSError as error:
        named = f"{role} {path}" if role else path
        raise McutrainError(f"cannot read {named}: {error.strerror}.") from error


def read_at_most(file: IO[bytes] | BufferedIOBase, most_bytes: int) -> bytes:
    """`file.read(n)` would set aside n bytes at once, however few there are to read."""
    content = BytesIO()
    while piece := file.read(min(most_bytes - content.tell(), _PIECE_BYTES)):
        content.write(piece)
    return content.getvalue()


def file_name(path: str) -> str:
    """A name without its folders, which say nothing to a reader and may be private."""
    return PureWindowsPath(path).name  # which takes both kinds of slash
