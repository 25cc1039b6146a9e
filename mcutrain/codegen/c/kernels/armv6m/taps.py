"""A depthwise convolution, one patch at a time, for eight channels at once.

Nothing is shared between patches, so nothing has to be set up for a row. That suits rows of one
pixel, as in a convolution over time, and filters too large to slide. A word holds one tap's weights
for four channels. About 6.5 cycles a product.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels import adapters
from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, can_finish, finish_of
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table

_LONGEST_LINE = 16  # taps; a branch reaches back over no more
_BLOCK = core.MOST_ACCUMULATORS


@dataclass(frozen=True, eq=False)
class Taps:
    """The loops for one patch, which lies as in the image."""

    layer: Layer
    image: Geometry
    finish: Finish

    @property
    def is_one_run(self) -> bool:
        """Whether all taps are evenly spaced."""
        return self.image.patch_height == 1 or self.image.span == self.image.line

    @property
    def written_out(self) -> int:
        """The taps in a round of the loop: a line, unless they are one run."""
        return 1 if self.is_one_run else self.image.patch_width

    @property
    def step(self) -> int:
        """The elements from the last tap of a round to the first of the next."""
        if self.is_one_run:
            return self.image.channels
        return self.image.line - self.image.span + self.image.channels

    @property
    def blocks(self) -> list[range]:
        """The channels that are summed together."""
        return [
            range(self.layer.rows)[at : at + _BLOCK] for at in range(0, self.layer.rows, _BLOCK)
        ]

    @cached_property
    def table(self) -> Table:
        """Each block's weights by tap, as bytes, and then the constants of its channels."""
        stream: list[int] = []
        for block in self.blocks:
            weights = np.pad(self.layer.weights[block].T, ((0, 0), (0, -len(block) % 4)))
            stream += weights.astype(np.int8, order="C").view("<u4").ravel().tolist()
            stream += self.finish.constants(block, [0] * len(block))
        return Table.of_words(f"{self.layer.name}_constants", stream)


def plans(layer: Layer) -> Iterator[Plan]:
    """A plan for 8-bit weights and one filter for each channel."""
    image, patch = layer.geometry, adapters.patch_of(layer)
    if not (image and image.is_depthwise and layer.rows == image.channels and patch.lines):
        return
    if not (layer.coding and can_finish(layer)):
        return
    taps = Taps(patch, image, finish_of(patch))
    if taps.written_out > _LONGEST_LINE:
        return
    blocks, finish = taps.blocks, taps.finish
    each = 7 if layer.inputs.low.min() < 0 else 6
    rounds = image.taps // taps.written_out
    shapes = {len(block) for block in blocks}
    words = image.taps * sum(-(-len(block) // 4) for block in blocks)
    plan = Plan(
        "c/kernels/armv6m_taps.c.j2",
        {"taps": taps},
        cycles=core.call_cycles(min(layer.rows, core.ACCUMULATORS))
        + layer.rows * (each * image.taps + finish.cycles + 1)
        + len(blocks) * (image.taps + 3 * rounds + 25),
        code_bytes=150 + sum(n * (12 * taps.written_out + finish.code_bytes) + 50 for n in shapes),
        weight_bytes=4 * (words + finish.table_words(len(blocks))),
        stack_bytes=core.STACK_BYTES + 4,
        in_place=True,
    )
    yield replace(adapters.over_patches(layer, patch, plan), condition=core.CONDITION)
