"""`emit` and `build`: a model as source files, or as a board's firmware, in any format."""

import logging
import re
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from mcutrain.codegen.seal import is_sealed, sealed
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.files import (
    PathLike,
    destination,
    read_file,
    refuse_overwriting,
    write_file,
    write_files,
)
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.targets.boards import Board, BoardLike, find_board
from mcutrain.targets.chips import BARE, no_image_error
from mcutrain.targets.cores import PORTABLE
from mcutrain.toolchain.formats.catalogue import FORMATS, Options
from mcutrain.toolchain.image import Image

_log = logging.getLogger(__name__)

_MODEL_NAME = re.compile(rb'(?:The model "|^name=)(\w+)', re.MULTILINE)
_NAMED_WITHIN_BYTES = 300
_EXAMPLES = "examples/"  # sketches to start from, which users are meant to edit


class _Format(Protocol):
    def emit(self, model: Model, board: Board, options: Options) -> dict[str, str]: ...
    def build(self, model: Model, board: Board, options: Options) -> Image: ...


def emit(
    model: ModelLike,
    output: PathLike,
    *,
    board: BoardLike = PORTABLE,
    name: str = "model",
    format: str = "c",
    optimize: str = "speed",
    harness: bool = False,
) -> tuple[Path, ...]:
    """Write a model's source files into the folder `output`, and give their paths.

    `name` starts each file name and symbol. With `harness`, the serial harness is written too, so
    that `verify` can check the model inside your own firmware.

    A file is replaced only if it is still as mcutrain wrote it. An edited example sketch is kept,
    and any other file in the way is an error, before anything is written.
    """
    found = find_board(board)
    options = Options(name, format, optimize, harness=harness)
    texts = _find_format(format, found).emit(load(model), found, options)
    files = {}
    for file_name, text in texts.items():
        path, content = Path(output, file_name), sealed(file_name, text)
        refuse_overwriting(path, model, board)
        old = read_file(destination(path)) if destination(path).is_file() else b""
        if not old or is_sealed(old):
            _refuse_taking_over(path, old, content.encode())
            files[path] = content
        elif file_name.startswith(_EXAMPLES):
            _log.warning("Kept %s, which has been edited. Delete it to get a new one.", path)
        else:
            raise McutrainError(
                f"{path} exists, and mcutrain did not write it as it is now. "
                "Move or delete it, or choose another --name or folder."
            )
    write_files(files)
    return tuple(files)


def build(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    board: BoardLike,
    format: str = "c",
    optimize: str = "speed",
    name: str = "model",
    main: PathLike | None = None,
    cc: str | None = None,
) -> Image:
    """Build firmware that serves the model to `verify`, or that runs the C file `main`.

    It is written to `output` if that is given: as an ELF file if the name ends so, and otherwise in
    the form that the board is flashed with. `cc` names a gcc to use for the built-in compiler.
    """
    found = find_board(board)
    options = Options(name, format, optimize, main=Path(main) if main else None, cc=cc)
    if output is not None:
        refuse_overwriting(output, model, board, main)
    image = _find_format(format, found).build(load(model), found, options)
    if output is not None:
        if image.board.chip == BARE:
            raise no_image_error(found)
        write_file(output, _content(image, Path(output)))
    return image


def check_format(name: str, board: Board) -> None:
    """Refuse a format that does not exist, or that the board does not take."""
    if name not in FORMATS:
        raise UsageError(f"there is no format {quoted(name)}. Choose from {', '.join(FORMATS)}.")
    if name.partition("-")[0] not in board.formats:
        raise McutrainError(
            f"{board.name} does not take the format {name}. Choose from {', '.join(board.formats)}."
        )


def _find_format(name: str, board: Board) -> _Format:
    check_format(name, board)
    return cast(_Format, import_module(FORMATS[name]))


def _refuse_taking_over(path: Path, old_content: bytes, new_content: bytes) -> None:
    """A project file, such as `CMakeLists.txt`, may be that of another model."""
    old = _MODEL_NAME.search(old_content[:_NAMED_WITHIN_BYTES])
    new = _MODEL_NAME.search(new_content[:_NAMED_WITHIN_BYTES])
    if old and new and old[1] != new[1]:
        raise McutrainError(
            f"{path} belongs to the model {quoted(old[1].decode())}. "
            "Give each model a folder of its own."
        )


def _content(image: Image, output: Path) -> bytes:
    suffix = output.suffix.lower()
    if suffix == ".elf" and image.elf:
        return image.elf
    if suffix not in (image.suffix, ""):
        raise McutrainError(
            f"{output}: the {image.board.title} takes a {image.suffix} file. "
            f"Try -o {output.with_suffix(image.suffix)}."
        )
    return image.data
