"""The rows of a convolution, by which lines of their patches lie in the padding."""

from dataclasses import dataclass
from itertools import groupby

from mcutrain.codegen.c.kernels.geometry import Geometry


@dataclass(frozen=True)
class RowRange:
    """Those from `first` to before `end`, whose patches have these `lines` in the image."""

    first: int
    end: int
    lines: tuple[int, ...]


def rows_by_lines(image: Geometry) -> list[RowRange]:
    """From top to bottom."""

    def lines(row: int) -> tuple[int, ...]:
        top = row * image.down - image.top
        return tuple(y for y in range(image.patch_height) if 0 <= top + y < image.height)

    found = []
    for key, rows in groupby(range(image.output_height), lines):
        first, *others = rows
        found.append(RowRange(first, first + len(others) + 1, key))
    return found
