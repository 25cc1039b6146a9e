"""Rendering the templates under `firmware_templates/`."""

from contextlib import suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any

import jinja2
from jinja2.bccache import Bucket

_SYNTAX: dict[str, Any] = {
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
}


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiled templates, in a private temporary folder. Compiling takes longer than rendering.

    An entry is used only for the very text, options, Jinja and Python that made it. A full disk, or
    a folder that has been cleaned away, only costs the time again.
    """

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(f"{jinja2.__version__} {_SYNTAX} {source}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def environment() -> jinja2.Environment:
    """The one Jinja2 environment for device code."""
    compiled = None
    with suppress(OSError, RuntimeError):  # there is no folder that is the user's alone
        compiled = _Compiled(pattern="mcutrain-%s.cache")
    return jinja2.Environment(
        loader=jinja2.PackageLoader("mcutrain._templates", ""),
        undefined=jinja2.StrictUndefined,
        bytecode_cache=compiled,
        **_SYNTAX,
    )


def render(template: str, /, **context: object) -> str:
    """Render a template, named by its path below `firmware_templates/`."""
    return environment().get_template(template).render(context)
