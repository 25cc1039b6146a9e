"""`emit` and `build`: a model as source files, or as a board's firmware, in any format."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from msgspec import structs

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
from mcutrain.program.operations import Value
from mcutrain.targets.boards import Board, BoardLike, find_board
from mcutrain.targets.chips import is_bare, no_image_error
from mcutrain.targets.cores import PORTABLE
from mcutrain.toolchain import arduino_builder, arduino_cli
from mcutrain.toolchain.formats import c as c_format
from mcutrain.toolchain.formats.catalogue import (
    FORMATS,
    OWN_TOOLS,
    PYTHON_FORMATS,
    Options,
    Project,
    without_tier,
)
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import NoRoomError, require_room, with_advice

_log = logging.getLogger(__name__)

_MODEL_NAME = re.compile(rb'(?:The model "|^name=)(\w+)', re.MULTILINE)
_NAMED_WITHIN_BYTES = 300
_EXAMPLES = "examples/"  # sketches to start from, which users are meant to edit


class _Format(Protocol):
    def emit(self, model: Model, board: Board, options: Options) -> Project: ...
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
    project = write_project(model, output, board, Options(name, format, optimize, harness=harness))
    return tuple(Path(output, file_name) for file_name in project.files)


def write_project(
    model: ModelLike, output: PathLike, board: BoardLike, options: Options
) -> Project:
    """The work of `emit`. The result has only the files that were written."""
    loaded, found = load(model), find_board(board)
    with _advising(loaded, options):
        project = _find_format(options.format, found).emit(loaded, found, options)
    files = {}
    for file_name, text in project.files.items():
        path, content = Path(output, file_name), sealed(file_name, text)
        refuse_overwriting(path, model, board)
        old = read_file(destination(path)) if destination(path).is_file() else b""
        if not old or is_sealed(old):
            _refuse_taking_over(path, old, content.encode())
            files[file_name] = content
        elif file_name.startswith(_EXAMPLES):
            _log.warning("Kept %s, which has been edited. Delete it to get a new one.", path)
        else:
            raise McutrainError(
                f"{path} exists, and mcutrain did not write it as it is now. "
                "Move or delete it, or choose another --name or folder."
            )
    write_files({Path(output, file_name): content for file_name, content in files.items()})
    try:
        with _advising(loaded, options):
            require_room(found, "RAM", project.ram_bytes - project.copied_bytes, found.ram_bytes)
            require_room(found, "flash", project.flash_bytes, found.flash_bytes)
    except NoRoomError as error:  # these are estimates, and the user's compiler has the last word
        _log.warning("This is unlikely to fit: %s", error)
    return replace(project, files=files)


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
    A board that has an FQBN and no start-up code here is built by arduino-cli.
    """
    loaded, found = load(model), find_board(board)
    check_buildable(format, found)
    options = Options(name, format, optimize, main=Path(main) if main else None, cc=cc)
    if output is not None:
        refuse_overwriting(output, model, board, main)
    builder = _find_format(format, found)
    if uses_arduino_cli(format, found):
        builder = cast(_Format, import_module(FORMATS["arduino"]))
    with _advising(loaded, options):
        image = builder.build(loaded, found, options)
    if output is not None:
        if is_bare(image.board):
            raise no_image_error(found)
        write_file(output, _content(image, Path(output)))
    return image


def build_to_emulate(
    model: Model, board: Board, format: str = "c", optimize: str = "speed", cc: str | None = None
) -> Image:
    """`build`, but where a vendor's tools make the firmware, the same C on the board's core."""
    check_format(format, board)
    if format in OWN_TOOLS or (uses_arduino_cli(format, board) and board.chip is None):
        if board.arduino_fqbn and board.core == PORTABLE:
            raise McutrainError(
                f"mcutrain does not know the core of {board.name}, so it cannot emulate it. "
                "Name the core as --board, such as cortex-m0plus, cortex-m4 or rv32imc."
            )
        board, format = structs.replace(board, arduino_fqbn=None, formats=("c",)), "c"
    return build(model, board=board, format=format, optimize=optimize, cc=cc)


def trace_points(
    model: Model, board: Board, format: str = "c", optimize: str = "speed"
) -> tuple[Value, ...]:
    """What the trace of emitted C reports, whoever has compiled it."""
    return c_format.sources_of(model, board, Options("model", format, optimize)).trace_points


def uses_arduino_cli(format: str, board: Board) -> bool:
    """Whether the firmware is a sketch that arduino-cli builds and uploads."""
    if board.arduino_fqbn is None or format not in ("c", "cmake", "arduino"):
        return False
    return board.chip is None or (format == "arduino" and not arduino_builder.can_build(board))


def check_buildable(format: str, board: Board) -> None:
    """Refuse a format that mcutrain cannot make the board's firmware in."""
    check_format(format, board)
    if format in OWN_TOOLS:
        raise McutrainError(
            f"{format} firmware is built and flashed by {OWN_TOOLS[format]}. Use `mcutrain emit "
            f"--format {format} --harness`, call the harness, and run `mcutrain verify --port`."
        )


def check_format(name: str, board: Board) -> None:
    """Refuse a format that does not exist, or that the board does not take."""
    if name not in FORMATS:
        raise UsageError(f"there is no format {quoted(name)}. Choose from {', '.join(FORMATS)}.")
    if without_tier(name) not in board.formats:
        raise McutrainError(
            f"{board.name} does not take the format {name}. Choose from {', '.join(board.formats)}."
        )


def _find_format(name: str, board: Board) -> _Format:
    check_format(name, board)
    return cast(_Format, import_module(FORMATS[name]))


@contextmanager
def _advising(model: Model, options: Options) -> Iterator[None]:
    try:
        yield
    except NoRoomError as error:
        is_python = without_tier(options.format) in PYTHON_FORMATS
        raise with_advice(error, model, options.optimize, weights_in_ram=is_python) from error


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
    if suffix and (content := arduino_cli.artifact(image.artifacts, suffix)):
        return content
    if suffix not in (image.suffix, ""):
        raise McutrainError(
            f"{output}: the {image.board.title} takes a {image.suffix} file. "
            f"Try -o {output.with_suffix(image.suffix)}."
        )
    return image.data
