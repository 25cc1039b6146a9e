"""The one family of errors that the library raises."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_QUOTE = 60


class McutrainError(ValueError):
    """Bad input or a failed step. The message is one line: what, where, and what to do."""

    def __str__(self) -> str:
        # A library's complaint may quote a user's text, line breaks and all.
        return " ".join(super().__str__().splitlines())


class UsageError(McutrainError):
    """Options that are wrong whatever the input is. The command line exits with 2."""


def quoted(text: object) -> str:
    """A user's text for a message: in quotes, on one line, and not too long."""
    spelled = str(text)
    if len(spelled) > _LONGEST_QUOTE:
        spelled = spelled[:_LONGEST_QUOTE] + "..."
    return json.dumps(spelled, ensure_ascii=False)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional library, so that its absence gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise McutrainError(
            f"this needs {error.name}, which is not installed. "
            f'In a clone of mcutrain, run: pip install ".[{extra}]"'
        ) from error
