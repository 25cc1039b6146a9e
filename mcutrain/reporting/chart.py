"""A figure that is ready to be drawn, and the colours and words that all figures share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcutrain.errors import kibibytes
from mcutrain.program.operations import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, PALE, FAINT, PAPER = "#1b2430", "#5f6977", "#b9c0ca", "#e4e8ee", "#ffffff"
ON_COLOUR = "#fefefe"
"""Text on a full colour. Unlike `PAPER`, it stays white in the page's dark theme."""
GLYPHS = "glyphs"
"""The id of a picture of ink on paper, which the dark theme turns into its negative."""
BLUE, ORANGE, GREEN, RED = "#2563c9", "#e08214", "#1a9870", "#d1344b"
PALETTE = (
    *(BLUE, ORANGE, GREEN, RED, "#8456c9"),
    *("#8c6239", "#dd6fb5", MUTED, "#a3a81c", "#22aecb"),
)


@dataclass(frozen=True)
class Chart:
    """`draw` fills one pair of axes. Every chart is equally wide, and `height` is in inches."""

    title: str
    caption: str
    draw: Callable[[Axes], object]
    height: float = 3.0


def label(text: object, longest: int = 24) -> str:
    """A user's name for something, on one line and short enough for an axis."""
    spelled = "".join(each if each.isprintable() else " " for each in str(text))
    return spelled if len(spelled) <= longest else spelled[: longest - 1] + "…"


def column_label(name: str, longest: int = 32) -> str:
    """A column's name. One from a file with no header is only a number."""
    return label(f"column {name}" if name.isdecimal() else name, longest)


def colour(index: int) -> str:
    """The colour of a class or a line."""
    return PALETTE[index % len(PALETTE)]


def rgb(code: str) -> Floats:
    """A colour's red, green and blue, from 0 to 1."""
    return np.array([byte / 255 for byte in bytes.fromhex(code[1:])])


def legend(axes: Axes, columns: int = 3) -> None:
    """Name the marks above the axes, where the names hide nothing."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2)


def size_in_words(size: int) -> str:
    """A number of bytes."""
    return f"{size:,} B" if size < 1024 else kibibytes(size)
