"""A depthwise convolution, one channel at a time, with the channel's weights on the stack.

The kernel slides along a row. Each input is loaded once, and is added into the sums of all the
outputs that it feeds, unless it is 0. A 3 x 3 filter takes 15 cycles for an input that is not 0
and 5 for one that is, so about 45 an output. Columns of padding are left out of the code, and a
line of padding gets weights of 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, can_finish, finish_of
from mcutrain.codegen.c.kernels.armv6m.requantise import Requantiser
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table

_MOST_TAPS = 128  # they and the rest of the frame stay within an offset from sp
_MOST_LINES = 31  # a word has a bit for each
_LONGEST_LOOP_BYTES = 2000  # a branch reaches no further
_TURNS = (1, 3)  # of the sums in a round of the loop: for size, and for speed


@dataclass(frozen=True)
class ColumnProducts:
    """What the inputs of one column do. Sums are numbered by their register."""

    starts: tuple[int, ...]
    first_weight: int
    """Where its weights start in each line of them."""
    feeds: tuple[int, ...]
    """The sum for each of its weights."""
    ends: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Slide:
    """The code of a row: `head`, `body` for `rounds` rounds, and `tail`."""

    layer: Layer
    image: Geometry
    finish: Finish
    turns: int

    @property
    def sums(self) -> int:
        """The outputs that are summed at once."""
        return min(-(-self.image.patch_width // self.image.across), self.image.output_width)

    @property
    def multiplier(self) -> int:
        """The filters for each channel."""
        return self.layer.rows // self.image.channels

    @property
    def order(self) -> list[int]:
        """The weights of a line, so that those that any one column needs lie together."""
        return sorted(range(self.image.patch_width), key=lambda x: x % self.image.across)

    @cached_property
    def columns(self) -> list[ColumnProducts]:
        """From the first column of the image to the last that any patch reads."""
        image, order, columns = self.image, self.order, []
        lefts = [output * image.across - image.left for output in range(image.output_width)]
        last = min(lefts[-1] + image.patch_width, image.width) - 1
        for x in range(last + 1):
            least = max((x + image.left - image.patch_width) // image.across + 1, 0)
            outputs = range(least, min((x + image.left) // image.across + 1, image.output_width))
            fed = sorted((order.index(x - lefts[each]), each % self.sums) for each in outputs)
            starting = (each for each in outputs if x == max(lefts[each], 0))
            ending = (each for each in outputs if x in (lefts[each] + image.patch_width - 1, last))
            columns.append(
                ColumnProducts(
                    starts=tuple(each % self.sums for each in starting),
                    first_weight=fed[0][0] if fed else 0,
                    feeds=tuple(number for _, number in fed),
                    ends=tuple(each % self.sums for each in ending),
                )
            )
        return columns

    @cached_property
    def parts(self) -> tuple[list[ColumnProducts], list[ColumnProducts], int, list[ColumnProducts]]:
        """The head, the body, its rounds and the tail, with the most rounds that there can be."""
        columns, period = self.columns, self.turns * self.sums * self.image.across

        def rounds(start: int) -> int:
            body, count = columns[start : start + period], 1
            while body and columns[start + count * period :][:period] == body:
                count += 1
            return count

        start = max(range(self.image.patch_width + 1), key=rounds)
        body, count = columns[start : start + period], rounds(start)
        if count == 1 or self.code_bytes(body) > _LONGEST_LOOP_BYTES:
            return columns, [], 0, []
        return columns[:start], body, count, columns[start + count * period :]

    @property
    def skips(self) -> bool:
        """Inputs of 0 are passed over."""
        return self.layer.density < 1

    @property
    def held(self) -> list[str]:
        """The names of a channel's constants that its outputs all use, the most used first."""
        if isinstance(self.finish, Requantiser):
            return ["start", "limit", "slope"]
        names = [f"operand{index}" for index in range(len(self.finish.streamed))]
        span = ["span"] if self.finish.span is not None else []
        return ["start", *span, *names, *(["addend"] if self.finish.held else [])]

    @cached_property
    def table(self) -> Table:
        """For each filter, its weights as bytes, `held`, and any constants of TFLite's rule."""
        image, layer, stream = self.image, self.layer, []
        weights = layer.weights.reshape(layer.rows, image.patch_height, -1)[:, :, self.order]
        padded = np.pad(weights.reshape(layer.rows, -1), ((0, 0), (0, -image.taps % 4)))
        words = padded.astype(np.int8, order="C").view("<u4").tolist()
        shared = len(self.finish.held)
        for row in np.arange(layer.rows).reshape(-1, self.multiplier).T.ravel().tolist():
            constants = self.finish.constants([row], [0])
            stream += words[row] + constants[shared:]
            if "addend" in self.held:
                stream += constants[:shared]
        return Table.of_words(f"{layer.name}_constants", stream)

    def cycles(self, column: ColumnProducts) -> float:
        """Expected."""
        feeds = len(column.feeds)
        work: float = 2 * feeds + min(2 * feeds, feeds + 2)
        if self.skips and feeds > 1:
            work = 3 + self.layer.density * (work - 1)
        loading = 2 * self.image.patch_height + (3 if self.image.patch_height > 3 else 0)
        products = loading + self.image.patch_height * work if feeds else 0
        return products + 1 + len(column.starts) + len(column.ends) * (self.finish.cycles - 2)

    def code_bytes(self, columns: list[ColumnProducts]) -> int:
        """At most, since branches must reach over it."""
        lines = self.image.patch_height
        ending = 30 + self.finish.code_bytes
        return sum(
            lines * (10 + 6 * len(each.feeds)) + 14 + 4 * len(each.starts) + ending * len(each.ends)
            for each in columns
        )


def plans(layer: Layer) -> Iterator[Plan]:
    """Plans for 8-bit weights, if every patch holds some of the image."""
    image = layer.geometry
    if not (image and image.is_depthwise and layer.coding and can_finish(layer)):
        return
    if image.taps > _MOST_TAPS or image.patch_height > _MOST_LINES or image.has_empty_patches:
        return
    if centred := core.centred(layer):
        slides = [Slide(centred, image, finish_of(centred), turns) for turns in _TURNS]
        if slides[0].sums <= core.ACCUMULATORS:
            yield from (_plan(layer, each) for each in slides[: 1 if layer.is_compact else None])


def _plan(layer: Layer, slide: Slide) -> Plan:
    image, (head, body, rounds, tail) = slide.image, slide.parts
    row = sum(map(slide.cycles, slide.columns)) + 6 * rounds + 14
    calls = min(1 + image.top + image.bottom + image.output_height // 4, image.output_height)
    words = -(-image.taps // 4) + slide.finish.words + (1 if "addend" in slide.held else 0)
    return Plan(
        "c/kernels/armv6m_depthwise.c.j2",
        {"slide": slide},
        cycles=round(layer.rows * (image.output_height * row + calls * (40 + 3.5 * image.taps))),
        code_bytes=300 + slide.code_bytes(head + body + tail) * 2 // 3,
        weight_bytes=4 * layer.rows * words,
        stack_bytes=core.STACK_BYTES + 80 + 4 * image.taps,
        condition=core.CONDITION,
        lead=_lead(layer, slide),
    )


def _lead(layer: Layer, slide: Slide) -> int | None:
    """A channel overwrites only itself, if the output is laid out as the input is."""
    if slide.multiplier == 1 and layer.input_type.size == layer.output_type.size:
        return layer.pixel_lead
    return None
