"""How numbers, types and users' text are written in C."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations import Bounds, Ints

_LINE_WIDTH = 92
_LONGEST_NAME = 40


@dataclass(frozen=True)
class CType:
    """An integer type of <stdint.h>."""

    size: int
    signed: bool = True

    def __str__(self) -> str:
        return f"{'' if self.signed else 'u'}int{8 * self.size}_t"


INT8, INT16, INT32 = CType(1), CType(2), CType(4)
UINT8, UINT16, UINT32 = CType(1, False), CType(2, False), CType(4, False)


def narrowest(numbers: Bounds | ArrayLike) -> CType:
    """The smallest type that holds them. None is promoted to unsigned where int has 16 bits."""
    ends = np.asarray([numbers.low, numbers.high] if isinstance(numbers, Bounds) else numbers)
    low, high = ends.min(), ends.max()
    if low >= 0 and high < 2**8:
        return UINT8
    return next((t for t in (INT8, INT16) if max(-low - 1, high) < 2 ** (8 * t.size - 1)), INT32)


@dataclass(frozen=True, eq=False)
class Table:
    """A constant array."""

    name: str
    values: Ints
    type: CType

    @classmethod
    def of(cls, name: str, values: ArrayLike) -> "Table":
        """A table of the narrowest type."""
        return cls(name, np.ravel(values), narrowest(values))

    @classmethod
    def of_words(cls, name: str, values: ArrayLike) -> "Table":
        """A table of 32-bit patterns: the values modulo 2^32."""
        return cls(name, np.ravel(values).astype(np.int64) & 0xFFFFFFFF, UINT32)

    @property
    def bytes(self) -> int:
        """Its size in memory."""
        return self.values.size * self.type.size

    @property
    def uniform(self) -> bool:
        """Whether one literal can stand for all of it."""
        return bool((self.values == self.values[0]).all())

    @property
    def lines(self) -> list[str]:
        """The initialiser, in columns."""
        spell = "0x{:08x}".format if self.type == UINT32 else str
        cells = [spell(value) for value in self.values.tolist()]
        width = max(map(len, cells))
        count = 1 << (_LINE_WIDTH // (width + 1)).bit_length() - 1
        gap = ", " if count * (width + 2) <= _LINE_WIDTH + 4 else ","
        cells = [cell.rjust(width) for cell in cells]
        return [gap.join(cells[at : at + count]) + "," for at in range(0, len(cells), count)]


def string(text: object) -> str:
    """A string literal of the text's UTF-8, which is also safe inside a comment."""
    encoded = str(text).encode(errors="replace")
    # A question mark could start a trigraph, and a star could open or close a comment.
    escaped = re.sub(rb'[^ -~]|["\\?*]', lambda found: b"\\%03o" % found[0][0], encoded)
    return f'"{escaped.decode()}"'


def identifiers(texts: Iterable[object]) -> list[str]:
    """A distinct upper-case name for each text, to follow a prefix."""
    names: dict[str, None] = {}
    for position, text in enumerate(texts):
        plain = unicodedata.normalize("NFKD", re.sub(r"^-(?=\d)", "minus ", str(text)))
        words = re.findall(r"[A-Z0-9]+", plain.encode("ascii", "ignore").decode().upper())
        name = "_".join(words)[:_LONGEST_NAME].rstrip("_") or f"AT_{position}"
        while name in names:
            name += f"_AT_{position}"
        names[name] = None
    return list(names)


def float_literal(number: float) -> str:
    """The nearest normal float."""
    limits = np.finfo(np.float32)
    return f"{np.float32(np.clip(number, float(limits.tiny), float(limits.max)))!s}f"


def assembly(text: str) -> str:
    """Lines of assembly as the string literals of an `__asm__`, with their `@` comments beside."""
    lines = []
    for line in textwrap.dedent(text).strip().splitlines():
        code, _, remark = (part.rstrip() for part in line.partition("@"))
        literal = '"' + code.replace("\\", "\\\\").replace('"', '\\"') + '\\n"' if code else ""
        lines.append(
            f"    {literal:{44 if code else 0}}/*{remark} */" if remark else f"    {literal}"
        )
    return "\n".join(line.rstrip() for line in lines)
