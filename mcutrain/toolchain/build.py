"""`emit` and `build`: a model as source files, or as a board's firmware, in any format."""

import re
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.files import PathLike, refuse_overwriting, write_file, write_files
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.targets.boards import Board, BoardLike, find_board
from mcutrain.targets.cores import PORTABLE
from mcutrain.toolchain.chips import BARE, no_image_error
from mcutrain.toolchain.formats.catalogue import FORMATS, Options
from mcutrain.toolchain.image import Image

_SIGNATURE, _TOP_BYTES = b"mcutrain", 200
_MODEL_NAME = re.compile(rb'(?:The model "|^name=)(\w+)', re.MULTILINE)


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
    """
    found = find_board(board)
    options = Options(name, format, optimize, harness=harness)
    texts = _find_format(format, found).emit(load(model), found, options)
    files = {Path(output, file_name): text for file_name, text in texts.items()}
    for path, text in files.items():
        refuse_overwriting(path, model, board)
        _refuse_replacing_own_work(path, text)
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


def _refuse_replacing_own_work(path: Path, text: str) -> None:
    """Emitted files name mcutrain at their top, so one that does not is the user's own.

    A project file, such as `CMakeLists.txt`, may also be that of another model.
    """
    new_top = text.encode()[:_TOP_BYTES]
    if not path.is_file() or _SIGNATURE not in new_top:
        return
    top = path.read_bytes()[:_TOP_BYTES]
    if top and _SIGNATURE not in top:
        raise McutrainError(
            f"{path} exists, and mcutrain did not write it. Choose another --name or folder."
        )
    old, new = _MODEL_NAME.search(top), _MODEL_NAME.search(new_top)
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
