"""The data sets that need no file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.model.columns import Feature, Readings

GLYPH_SHAPE = (7, 5, 1)
_FONT = """
.###. ..#.. .###. ##### ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# ...#. ..##. #.... .#... ....# #...# #...#
#..## ..#.. ....# ..#.. .#.#. ####. #.... ...#. #...# #...#
#.#.# ..#.. ...#. ...#. #..#. ....# ####. ..#.. .###. .####
##..# ..#.. ..#.. ....# ##### ....# #...# .#... #...# ....#
#...# ..#.. .#... #...# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### .###. ...#. .###. .###. .#... .###. .##..
"""


def glyphs() -> Readings:
    """The ten clean digits, shape (10, 35): rows of pixels from the top, 1 for ink."""
    ink = np.array([[pixel == "#" for pixel in stroke] for stroke in _FONT.split()], np.float32)
    return ink.reshape(7, 10, 5).transpose(1, 0, 2).reshape(10, 35)


def noisy_digits(rows: int, flipped: float = 0.1, seed: int = 0) -> Dataset:
    """The digits in turn, each pixel flipped with the probability `flipped`."""
    answers = np.arange(rows) % 10
    flips = np.random.default_rng(seed).random((rows, 35)) < flipped
    return Dataset(
        name="digits5x7",
        features=tuple(Feature(f"r{row}c{column}") for row in range(7) for column in range(5)),
        readings=np.abs(glyphs()[answers] - flips),
        task="classify",
        targets=("digit",),
        classes=tuple(range(10)),
        answers=answers,
        image=GLYPH_SHAPE,
        notes=(f"Digits of 5 x 7 pixels, with {flipped:.0%} of the pixels flipped at random.",),
    )


def digits5x7() -> Dataset:
    """10,000 noisy digits to learn from, and 1,000 fresh ones to be scored on."""
    return replace(noisy_digits(10_000, seed=57), test=noisy_digits(1_000, seed=75))


def xor() -> Dataset:
    """The four rows of exclusive or."""
    return Dataset(
        name="xor",
        features=(Feature("a"), Feature("b")),
        readings=np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]),
        task="classify",
        targets=("xor",),
        classes=(0, 1),
        answers=np.array([0, 1, 1, 0]),
    )


BUILT_IN: dict[str, Callable[[], Dataset]] = {"digits5x7": digits5x7, "xor": xor}


def is_built_in(name: str) -> bool:
    """Whether a name means a built-in set. A file of that name comes first."""
    return name in BUILT_IN and not Path(name).is_file()
