"""Small images drawn as lines of text, such as a digit of 5 x 7 pixels."""

import numpy as np

from mcutrain.errors import McutrainError, counted
from mcutrain.model.columns import Readings

_INK = "#X*1@x█"
_PAPER = " ._0-·"


def read_drawings(source: str, text: str, image: tuple[int, ...]) -> Readings | None:
    """A row of 0 and 1 for each drawing, or None if the text is not made of ink and paper."""
    height, width = image[:2]
    if not text.strip() or not set(text) <= set(_INK + _PAPER + "\r\n"):
        return None
    lines = [(number, line.rstrip()) for number, line in enumerate(text.splitlines(), 1)]
    if any(len(line.split()) >= height * width for _, line in lines):
        return None  # a table of 0 and 1, parted by spaces
    # Empty lines part drawings, unless they are the blank rows of a single one.
    strokes = lines if len(lines) == height else [each for each in lines if each[1]]
    if all(line[1::2].isspace() and len(line) == 2 * width - 1 for _, line in strokes):
        strokes = [(number, line[::2]) for number, line in strokes]
    for number, line in strokes:
        if len(line) > width:
            raise McutrainError(f"{source}, line {number}: a drawing is {width} characters wide.")
    if len(strokes) % height:
        raise McutrainError(
            f"{source} has {counted(len(strokes), 'line')}, and a drawing has {height}."
        )
    ink = [[pixel in _INK for pixel in line.ljust(width)] for _, line in strokes]
    return np.array(ink, np.float64).reshape(-1, height * width)
