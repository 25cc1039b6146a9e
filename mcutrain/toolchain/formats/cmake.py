"""The formats `cmake`, `esp-idf` and `zephyr`: the C files, with what a CMake project needs."""

from dataclasses import replace

from mcutrain.codegen.templates import render
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.formats import c as c_format
from mcutrain.toolchain.formats.c import build
from mcutrain.toolchain.formats.catalogue import Options, Project

__all__ = ["build", "emit"]

_TEMPLATES = {
    "cmake": {"CMakeLists.txt": "projects/CMakeLists.txt.j2"},
    "esp-idf": {"CMakeLists.txt": "projects/esp-idf/CMakeLists.txt.j2"},
    "zephyr": {
        "CMakeLists.txt": "projects/zephyr/CMakeLists.txt.j2",
        "zephyr/module.yml": "projects/zephyr/module.yml.j2",
    },
}


def emit(model: Model, board: Board, options: Options) -> Project:
    """The files of the format `c`, and those that describe them to the project."""
    project = c_format.emit(model, board, options)
    optimisation = "-Os" if options.optimize == "size" else "-O2"
    own = {
        path: render(template, name=options.name, optimisation=optimisation)
        for path, template in _TEMPLATES[options.format].items()
    }
    return replace(project, files={**project.files, **own})
