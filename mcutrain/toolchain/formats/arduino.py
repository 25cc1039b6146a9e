"""The format `arduino`: a library with its sketches, and the build of one of them."""

from dataclasses import replace

from mcutrain.codegen.c import Sources
from mcutrain.codegen.c.header import large_input
from mcutrain.codegen.harness import emit_harness
from mcutrain.codegen.templates import render
from mcutrain.errors import McutrainError, UsageError
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain import arduino_builder, arduino_cli
from mcutrain.toolchain.formats import c as c_format
from mcutrain.toolchain.formats.catalogue import Options, Project
from mcutrain.toolchain.image import Image

_MANIFESTS = ("library.properties", "library.json")  # Arduino's and PlatformIO's
_SKETCHES = ("Predict", "Verify")
_SOUND_SKETCHES = ("ListenPdm", "ListenI2s", "Verify")


def emit(model: Model, board: Board, options: Options) -> Project:
    """The library's files, by their paths within its folder."""
    sources = c_format.sources_of(model, board, replace(options, harness=True))
    return c_format.project_of(model, board, sources, _library(model, board, options.name, sources))


def build(model: Model, board: Board, options: Options) -> Image:
    """The Verify sketch, on Arduino's own core."""
    if options.main or options.cc:
        raise UsageError(
            f"--main and --cc do not go with a sketch, which is how {board.name} is built here. "
            "For your own program, use `mcutrain emit --format arduino`."
        )
    sources = c_format.sources_of(model, board, replace(options, harness=True))
    with c_format.telling_apart(sources, board, "the Verify sketch"):
        image = build_sketch(_library(model, board, options.name, sources), "Verify", board)
    return replace(
        image,
        name=options.name,
        weight_bytes=sources.weight_bytes,
        trace_points=sources.trace_points,
    )


def build_sketch(library: dict[str, str], sketch: str, board: Board) -> Image:
    """Build one of a library's examples, if it fits the board."""
    if board.arduino_fqbn is None:
        raise McutrainError(
            f"mcutrain cannot build a sketch for {board.name}. Give its FQBN as --board. Or use "
            "`mcutrain emit --format arduino`, upload the library's Verify sketch from your IDE, "
            "and run `mcutrain verify --port`."
        )
    tool = arduino_builder if arduino_builder.can_build(board) else arduino_cli
    image: Image = tool.build_sketch(library, _sketch(sketch), board)
    return image


def _library(model: Model, board: Board, name: str, sources: Sources) -> dict[str, str]:
    files = {**sources.files, **emit_harness(name)}
    context = {
        "name": name,
        "board": board.name,
        "core": board.core,
        "baud": board.serial.baud,
        "streams": bool(model.program.push),
        "is_large": large_input(model) is not None and not model.program.push,
        "classifies": bool(model.classes),
        "window": model.window,
        "is_quantised": bool(model.tensor and model.tensor.scale),
        "extras": [extra.name for extra in model.extras],
    }
    sketches = _SOUND_SKETCHES if model.schema.sound_rate else _SKETCHES
    return {
        **{each: render(f"projects/{each}.j2", **context) for each in _MANIFESTS},
        **{f"src/{file}": text for file, text in files.items()},
        **{_sketch(each): render(f"projects/{each}.ino.j2", **context) for each in sketches},
    }


def _sketch(name: str) -> str:
    return f"examples/{name}/{name}.ino"
