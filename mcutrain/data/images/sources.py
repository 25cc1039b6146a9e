"""Where images come from: a picture, a folder of pictures for each class, or IDX files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mcutrain.data.images import idx
from mcutrain.data.images.pictures import Pixels, is_picture, read_picture
from mcutrain.data.naming import named_parts, natural_order
from mcutrain.data.tables.table import MAX_CELLS
from mcutrain.errors import McutrainError, listed
from mcutrain.files import printable
from mcutrain.model.model import Label

MAX_FILES = 1_000_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".ods")
_UNREAD_SUFFIXES = (".gif", ".heic", ".tif", ".tiff", ".webp")


@dataclass(frozen=True, eq=False)
class Images:
    """Images as they were read: `stacks` of (count, height, width, channels), in order."""

    stacks: list[Pixels]
    labels: list[Label] | None = None
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def holds_images(name: str) -> bool:
    """Whether a path is a picture, an IDX file, or a folder that is mostly those."""
    path = Path(name)
    if not path.is_dir():
        return is_picture(path) or idx.is_idx(path)
    files = list(_files(path))
    tables = [each for each in files if each.suffix.lower() in _TABLE_SUFFIXES]
    # Pictures that lie beside tables are plots of them.
    beside_tables = {each.parent for each in tables}
    pictures = sum(is_picture(each) and each.parent not in beside_tables for each in files)
    return bool(idx.image_files(path)) or pictures > 2 * len(tables)


def parts_of(path: Path) -> tuple[Path, Path | None]:
    """The images to train on, and those that a folder sets aside by naming them "test"."""
    if not path.is_dir():
        return path, None
    files = idx.image_files(path)
    parts = files or sorted(each for each in path.iterdir() if each.is_dir())
    named = named_parts([each.name for each in parts])
    if len(files) == 1:
        return files[0], None
    if named:
        return path / named[0], path / named[1]
    if files:
        raise McutrainError(f"{path} has {listed([each.name for each in files])}. Name one.")
    return path, None


def read_images(path: Path, side: int) -> Images:
    """A picture, a folder or an IDX file. Large pictures are reduced, but not below `side`."""
    if idx.is_idx(path):
        stack, numbers = idx.read_labelled(path)
        stack = stack.reshape(*stack.shape[:3], -1)
        return Images([stack], None if numbers is None else numbers.tolist())
    found = sorted(_files(path), key=natural_order) if path.is_dir() else [path]
    files = list(filter(is_picture, found))
    if not files:
        raise McutrainError(f"{path} holds no PNG or JPEG files.")
    unread = [each for each in found if each.suffix.lower() in _UNREAD_SUFFIXES]
    notes = [_left_out("that are not PNG or JPEG", unread)] if unread else []
    loose = [each for each in files if path in (each, each.parent)]
    if 0 < len(loose) < len(files):
        notes.append(_left_out("that are in no class's folder", loose))
        files = [each for each in files if each.parent != path]
    names = [] if loose == files else [each.relative_to(path).parts[0] for each in files]
    labels = _labels(list(map(printable, names))) if names else None
    return Images(_stacks(path, files, side), labels, tuple(map(str, files)), tuple(notes))


def _files(folder: Path) -> Iterator[Path]:
    """All files in a folder and below it, without hidden ones and what archivers leave."""
    count = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        if (count := count + len(names) + 1) > MAX_FILES:
            raise McutrainError(f"{folder} has over {MAX_FILES:,} files, the limit.")
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _left_out(which: str, files: list[Path]) -> str:
    return f"Files {which}, left out: {len(files):,} ({listed([each.name for each in files], 3)})."


def _labels(names: list[str]) -> list[Label]:
    """Folders' names, as numbers if all are plain numbers."""
    plain = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in set(names))
    return [int(name) if plain else name for name in names]


def _stacks(source: Path, files: list[Path], side: int) -> list[Pixels]:
    stacks, values = [], 0
    for path in files:
        stacks.append(read_picture(path, side)[None])
        if (values := values + stacks[-1].size) > 4 * MAX_CELLS:
            raise McutrainError(f"the pictures of {source} are too many. Use a smaller --size.")
    return stacks
