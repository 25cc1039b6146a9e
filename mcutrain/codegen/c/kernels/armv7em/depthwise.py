"""Depthwise convolutions of up to 3 x 3, one channel at a time. 14 cycles an output.

The channel's weights stay in registers, times 256 so that the sum is ready for the scaler. Each
column of three inputs is loaded once and added to the three outputs that it feeds. Rows that reach
into the padding have code of their own, which leaves the padding out.

A channel only ever overwrites itself, so the output may lie a line and a pixel before the input.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv7em import core, edges
from mcutrain.codegen.c.kernels.armv7em.edges import RowRange
from mcutrain.codegen.c.kernels.armv7em.scaler import Requantiser
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_SIDE = 3
"""Of the largest patch. It is also the number of accumulators, which outputs take in turn."""
_OUTPUTS_A_ROUND = (3, 6, 12)
_MOST_FETCHED = 2
_CHANNEL_CYCLES, _ROW_CYCLES, _ROUND_CYCLES, _BAND_BYTES = 26, 8, 8, 130


@dataclass(frozen=True)
class LoadedColumn:
    """A column of the padded image, and what is done once it is loaded."""

    x: int
    is_padding: bool
    taps: list[tuple[int, int, bool]]
    """Each output that it feeds, its place in that patch, and whether it is the first to."""
    finished: list[int]

    @property
    def spare(self) -> int:
        """An accumulator that holds no sum yet."""
        busy = {output % _SIDE for output, _, is_first in self.taps if not is_first}
        return min(set(range(_SIDE)) - busy)


@dataclass(frozen=True, eq=False)
class Depthwise:
    """The code for a layer, whose loop along a row takes `unrolled` outputs a round."""

    layer: Layer
    image: Geometry
    scaler: Requantiser
    shares_start: bool
    """The start's low half is also the last weight, which frees a register for the addend."""
    has_long_lines: bool
    """Offsets do not reach across them, so their length takes a register and the pointer moves
    from column to column."""
    unrolled: int

    @property
    def multiplier(self) -> int:
        """The filters of each channel."""
        return self.layer.rows // self.image.channels

    @cached_property
    def bands(self) -> list[RowRange]:
        """Each has its own code."""
        return edges.rows_by_lines(self.image)

    @property
    def held(self) -> list[str]:
        """The registers of the scaler's first constants. The others wait on the stack."""
        free = ["r12", "lr"] if self.shares_start else ["lr"]
        return free[: -1 if self.has_long_lines else None][: len(self.scaler.constants)]

    @property
    def fetched(self) -> int:
        """The constants that are loaded for each output, into the registers of the inputs."""
        return len(self.scaler.constants) - len(self.held)

    @cached_property
    def columns(self) -> list[LoadedColumn]:
        """All that some output reads, from left to right."""
        image = self.image
        feeds: dict[int, list[tuple[int, int, bool]]] = {}
        ends: dict[int, list[int]] = {}
        for output in range(image.output_width):
            left = output * image.across - image.left
            places = [
                place
                for place in range(image.patch_width)
                if image.padding_value or 0 <= left + place < image.width
            ]
            for place in places:
                feeds.setdefault(left + place, []).append((output, place, place == places[0]))
            ends.setdefault(left + places[-1], []).append(output)
        return [
            LoadedColumn(x, not 0 <= x < image.width, feeds[x], ends.get(x, []))
            for x in sorted(feeds)
        ]

    @cached_property
    def parts(self) -> tuple[list[LoadedColumn], list[LoadedColumn], int, list[LoadedColumn]]:
        """The columns before the loop, those of its first round, its rounds, and those after."""
        image = self.image
        # Between these two, every column is inside the image and feeds only whole patches.
        begin = image.patch_width - 1
        last = min((image.output_width - 1) * image.across - image.left, image.width - _SIDE)
        length = self.unrolled * image.across
        rounds = (last - begin + 1) // length
        if rounds < 2:
            return self.columns, [], 0, []
        return (
            [each for each in self.columns if each.x < begin],
            [each for each in self.columns if begin <= each.x < begin + length],
            rounds,
            [each for each in self.columns if each.x >= begin + rounds * length],
        )

    @cached_property
    def table(self) -> Table:
        """For each filter of a channel, and each channel: the upper two lines by column, the
        lowest line, the start and the scaler's constants."""
        weights = 256 * _patches(self.layer, self.image)
        parts = [
            core.halfwords(weights[:, 0], weights[:, 1]),
            core.halfwords(weights[:, 2, :1], weights[:, 2, 1:2]),
            256 * self.scaler.start[:, None],
            *([] if self.shares_start else [weights[:, 2, 2:]]),
            self.scaler.table,
        ]
        records = np.hstack(parts).reshape(self.image.channels, self.multiplier, -1)
        return Table.of_words(f"{self.layer.name}_constants", records.swapaxes(0, 1))

    def _instructions(self, band: RowRange, columns: list[LoadedColumn]) -> tuple[int, int]:
        """How many there are, and how many of them take a second cycle."""
        lines = range(self.image.patch_height) if self.image.padding_value else band.lines
        pairs = 1 if 0 in lines and 1 in lines else 0
        outputs = sum(len(each.finished) for each in columns)
        count = len(columns) * (len(lines) + pairs + (1 if self.has_long_lines else 0))
        count += sum(len(each.taps) for each in columns) * (len(lines) - pairs)
        count += outputs * (self.scaler.instructions + 1 + self.fetched)
        return count, len(columns) + (outputs if self.fetched else 0)

    def plan(self) -> Plan | None:
        """None if its offsets or its loop are too large."""
        layer, image, (before, looped, rounds, after) = self.layer, self.image, self.parts
        written = sum(len(each.finished) for each in before + looped + after)
        reach = written * layer.rows * layer.output_type.size
        if not self.has_long_lines:
            last = max(each.x for each in before + looped) if rounds else image.width - 1
            last = max(last, image.width - 1 - rounds * self.unrolled * image.across)
            reach = max(reach, (image.patch_height - 1) * image.line + last * image.channels)
        if reach > core.LARGEST_OFFSET or self.fetched > _MOST_FETCHED:
            return None
        cycles = size = 0
        for band in self.bands:
            each = sum(self._instructions(band, self.columns)) + _ROW_CYCLES
            each += rounds * _ROUND_CYCLES
            cycles += layer.rows * (_CHANNEL_CYCLES + (band.end - band.first) * each)
            code = 4 * self._instructions(band, before + looped + after)[0] + _BAND_BYTES // 2
            if not layer.fits_cache(code):
                return None
            size += code + _BAND_BYTES
        return Plan(
            "c/kernels/armv7em_depthwise.c.j2",
            {"depthwise": self},
            cycles=cycles + 2 * core.CALL_CYCLES * len(self.bands),
            code_bytes=size,
            weight_bytes=self.table.bytes,
            stack_bytes=core.STACK_BYTES + 48,
            condition=core.CONDITION,
            lead=self._lead,
        )

    @property
    def _lead(self) -> int | None:
        keeps_channels = self.multiplier == 1 and self.layer.output_type.size == 1
        return self.layer.pixel_lead if keeps_channels else None


def plans(layer: Layer) -> Iterator[Plan]:
    """With each row written out, and with loops along it."""
    image = layer.geometry
    if not image or not image.is_depthwise or not core.takes_bytes(layer):
        return
    if max(image.patch_height, image.patch_width) > _SIDE or image.has_empty_patches:
        return
    scaler, shares_start = Requantiser.of(layer, _patches(layer, image)[:, 2, 2]), True
    if not scaler:
        scaler, shares_start = Requantiser.of(layer), False
    if not scaler:
        return
    for unrolled in (*_OUTPUTS_A_ROUND, image.width):
        code = Depthwise(layer, image, scaler, shares_start, False, unrolled)
        if unrolled != image.width and not code.parts[2]:
            continue
        if plan := code.plan() or replace(code, has_long_lines=True).plan():
            yield plan


def _patches(layer: Layer, image: Geometry) -> Ints:
    """The weights as (filter, 3, 3)."""
    weights = layer.weights.reshape(-1, image.patch_height, image.patch_width)
    return np.pad(weights, [(0, 0), *((0, _SIDE - side) for side in weights.shape[1:])])
