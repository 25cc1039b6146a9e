"""Depthwise filters in plain C, one channel of one row at a time.

A filter's weights stay in variables while it slides along the row. Each input is loaded once, and
added into the sum of every output that it reaches. With registers for all, a product of a 3 x 3
filter takes 2.3 instructions, where one patch after another takes 4.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.c.kernels.portable_finish import CYCLES_AN_INSTRUCTION, Finish
from mcutrain.codegen.spelling import CType, Table

_MOST_TAPS = 49  # each has code of its own


@dataclass(frozen=True)
class Slide:
    """Turn `n` reads the columns that output `n` is the first to need in full, and finishes it.
    Turns below 0 only start the sums of later outputs."""

    image: Geometry

    @property
    def sums(self) -> int:
        """The outputs that one column can reach."""
        return -(-self.image.patch_width // self.image.across)

    @property
    def taps(self) -> range:
        """The columns of its own output's patch that a turn reads."""
        return range(max(self.image.patch_width - self.image.across, 0), self.image.patch_width)

    def column(self, turn: int, tap: int) -> int | None:
        """Where that is in the image. None in the padding."""
        column = turn * self.image.across + tap - self.image.left
        return column if 0 <= column < self.image.width else None

    @property
    def looped(self) -> range:
        """The turns that finish an output and meet no padding, if they are enough for a loop."""
        turns = range(self.image.output_width)
        inner = [n for n in turns if all(self.column(n, tap) is not None for tap in self.taps)]
        return range(inner[0], inner[-1] + 1) if len(inner) > 1 else range(0)


def plans(layer: Layer) -> Iterator[Plan]:
    """One plan, for filters of bytes. Lines outside the image are read from a line of padding."""
    image = layer.geometry
    if not (image and image.is_depthwise and image.taps <= _MOST_TAPS and layer.coding):
        return
    if layer.input_type.size > 2 or image.padding_value not in _range_of(layer.input_type):
        return
    if image.has_empty_patches:
        return
    padding = None
    if image.top or image.bottom:
        values = np.full(image.line, image.padding_value)
        padding = Table(f"{layer.name}_padding", values, layer.input_type)
    slide, finish = Slide(image), Finish.of(layer)
    weights = Table.of(f"{layer.name}_weights", layer.weights)
    turn = 2 * image.taps + image.patch_height * (len(slide.taps) + 1) + 3
    sliding = image.taps + 12 + (image.output_width + (slide.sums - 1) / 2) * turn
    written = image.output_width - len(slide.looped[1:])
    each = sliding * CYCLES_AN_INSTRUCTION + image.output_width * finish.cycles
    yield Plan(
        "c/kernels/portable_depthwise.c.j2",
        {"slide": slide, "finish": finish, "weights": weights, "padding": padding},
        cycles=round(image.output_height * layer.rows * each),
        code_bytes=200 + written * finish.code_bytes + 3 * turn * (written + slide.sums // 2),
        weight_bytes=weights.bytes + finish.weight_bytes + (padding.bytes if padding else 0),
        stack_bytes=96 + 4 * image.taps,
        lead=layer.lead,
    )


def _range_of(kind: CType) -> range:
    count = 1 << 8 * kind.size
    return range(-count // 2, count // 2) if kind.signed else range(count)
