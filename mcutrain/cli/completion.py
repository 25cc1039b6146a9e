"""What a shell offers after Tab for parameters that are plain text: files, boards, data sets."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem

_PATH_METAVARS = ("FILE", "DIR", "PATH", "IMAGE", "MODEL", "DATA", "PAGE", "PORT")


class _NameOrFile(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        # A shell takes either our words or its own file names, and never both.
        names = [name for name in _names(param.name, incomplete) if name.startswith(incomplete)]
        return [*map(CompletionItem, names)] or [CompletionItem(incomplete, type="file")]


def _names(parameter: str | None, incomplete: str) -> list[str]:
    if parameter == "board":
        from mcutrain.targets.boards import boards

        return [board.name for board in boards()]
    if parameter == "data" and not any(f.name.startswith(incomplete) for f in Path().iterdir()):
        from mcutrain.data.builtin import BUILT_IN
        from mcutrain.data.series.builtin import SERIES

        return [*BUILT_IN, *SERIES]
    return []


def with_completion(command: click.Command) -> click.Command:
    """Let a command's arguments, and its options that name a file or a board, be completed."""
    for param in command.params:
        named = (param.metavar or str(param.name).upper()).startswith((*_PATH_METAVARS, "BOARD"))
        if param.type is click.STRING and (named or isinstance(param, click.Argument)):
            param.type = _NameOrFile()
    return command
