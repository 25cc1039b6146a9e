"""The format `cmake`: the C files as a library target for `add_subdirectory`."""

from mcutrain.codegen.templates import render
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.formats import c as c_format
from mcutrain.toolchain.formats.c import build
from mcutrain.toolchain.formats.catalogue import Options

__all__ = ["build", "emit"]


def emit(model: Model, board: Board, options: Options) -> dict[str, str]:
    """The files of the format `c`, and their `CMakeLists.txt`."""
    lists = render("projects/CMakeLists.txt.j2", name=options.name)
    return {**c_format.emit(model, board, options), "CMakeLists.txt": lists}
