"""What a user may decide about the columns, in place of what would be inferred."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from mcutrain.errors import UsageError, quoted
from mcutrain.model.model import Task
from mcutrain.model.schema import Code

Names = str | int | Sequence[str | int] | None
"""Columns, by name or by number from 1. One string may hold several, parted by commas."""
Codes = str | float | Sequence[str | float] | None
"""Cells that are missing readings. "COLUMN=CODE" is for one column, and "none" infers no code."""


@dataclass(frozen=True)
class Choices:
    """Each is the flag of its name. What is None is inferred."""

    target: Names = None
    task: Task | None = None
    features: Names = None
    ignore: Names = None
    missing: Codes = None
    group: str | int | None = None
    classes: Names = None

    @property
    def named_classes(self) -> tuple[str, ...]:
        """The classes to look for in the names of a folder's files."""
        return tuple(_items(self.classes, "--classes takes names such as walk,run"))

    @property
    def declared_codes(self) -> list[tuple[str | None, Code]]:
        """Each code of `missing`, with its column's name, or None if it is for every column."""
        codes: list[tuple[str | None, Code]] = []
        for item in self._missing_items:
            column, _, code = item.rpartition("=")
            if item.lower() != "none":
                codes.append((column.strip() or None, _code(code.strip())))
        return codes

    @property
    def infers_codes(self) -> bool:
        """Whether error codes are looked for, beside the declared ones."""
        return "none" not in map(str.lower, self._missing_items)

    @property
    def about_columns(self) -> list[str]:
        """The flags given that only a table can follow."""
        given = {"--features": self.features, "--ignore": self.ignore, "--group": self.group}
        flags = [flag for flag, value in given.items() if value is not None]
        return [*flags, "--missing"] if self.declared_codes else flags

    @property
    def _missing_items(self) -> list[str]:
        return _items(self.missing, "--missing takes cells such as -200,err")


def _items(given: Any, usage: str) -> list[str]:
    items = () if given is None else given
    if isinstance(items, str):
        items = items.split(",")
    elif isinstance(items, Real):
        items = [items]
    if not isinstance(items, Iterable):
        raise UsageError(f"{usage}, not {quoted(items)}.")
    return [text for item in items if (text := str(item).strip())]


def _code(text: str) -> Code:
    try:
        number = float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text
