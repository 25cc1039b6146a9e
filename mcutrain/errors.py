"""The one family of errors that the library raises, and the words that messages share."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_LONGEST_QUOTE = 60
_LONGEST_MESSAGE = 1_000
_CONTROL_CODE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class McutrainError(ValueError):
    """Bad input or a failed step. The message is one line: what, where, and what to do."""

    def __str__(self) -> str:
        # A library's complaint may quote any amount of a damaged file, line breaks and all.
        line = _visible(" ".join(super().__str__().expandtabs(1).splitlines()))
        kept = _LONGEST_MESSAGE // 3
        return line if len(line) <= _LONGEST_MESSAGE else f"{line[:kept]} ... {line[-kept:]}"


class UsageError(McutrainError):
    """Options that are wrong whatever the input is. The command line exits with 2."""


def quoted(text: object) -> str:
    """A user's text for a message: in quotes, on one line, and not too long."""
    spelled = str(text)
    if len(spelled) > _LONGEST_QUOTE:
        spelled = spelled[:_LONGEST_QUOTE] + "..."
    return _visible(json.dumps(spelled, ensure_ascii=False))


def _visible(text: str) -> str:
    """A terminal would obey a control code, so it is shown by its number."""
    return _CONTROL_CODE.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


def listed(names: Sequence[object], most: int = 8) -> str:
    """Users' names for a message, with the middle of a long list left out."""
    if len(names) <= most:
        return ", ".join(map(quoted, names))
    return f"{listed(names[: most - 2])} ... {quoted(names[-1])}"


def counted(count: int, noun: str) -> str:
    """A number of things for a message, such as "1 input" or "1,024 inputs"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def kibibytes(size: int) -> str:
    """A number of bytes for a message, such as "31.5 KiB"."""
    return f"{size / 1024:,.1f}".removesuffix(".0") + " KiB"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that its absence gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        # This Python's pip finds mcutrain installed, from a clone or a wheel, and adds the extra.
        raise McutrainError(
            f"this needs {error.name}, which is not installed. "
            f'Run: {sys.executable} -m pip install "mcutrain[{extra}]"'
        ) from error
