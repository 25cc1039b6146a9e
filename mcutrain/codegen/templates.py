"""Rendering the templates under `firmware_templates/`."""

from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from pickle import UnpicklingError
from typing import Any

import jinja2
from jinja2.bccache import Bucket


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiled templates, in a private temporary folder. Compiling takes longer than rendering.

    An entry is used only for the very text, options, Jinja and Python that made it. A full disk, or
    a folder that has been cleaned away, only costs the time again.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(pattern="mcutrain-%s.cache")
        self._options = options

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(f"{jinja2.__version__} {self._options} {source}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def new_environment(package: str, folder: str, **options: Any) -> jinja2.Environment:
    """A strict environment for the templates in a package's folder."""
    options |= {"trim_blocks": True, "lstrip_blocks": True}
    compiled = None
    with suppress(OSError, RuntimeError):  # there is no folder that is the user's alone
        compiled = _Compiled(options)
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, folder),
        undefined=jinja2.StrictUndefined,
        bytecode_cache=compiled,
        **options,
    )


@cache
def environment() -> jinja2.Environment:
    """The one Jinja2 environment for device code."""
    return new_environment("mcutrain._templates", "", keep_trailing_newline=True)


def render(template: str, /, **context: object) -> str:
    """Render a template, named by its path below `firmware_templates/`."""
    return environment().get_template(template).render(context)


@cache
def names_in(folder: str) -> list[str]:
    """The templates in a folder, without their suffixes."""
    paths = map(PurePosixPath, environment().list_templates())
    return [path.name.partition(".")[0] for path in paths if str(path.parent) == folder]


def evaluate(template: str, /, **context: object) -> tuple[str, dict[str, Any]]:
    """A template's text, and the variables that it sets at its top level."""
    module = environment().get_template(template).make_module(context)
    return str(module), vars(module)
