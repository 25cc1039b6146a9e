"""How a dense layer's weights share words on a Cortex-M4 or M33. `dense.py` has the proofs."""

from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.program.operations import Ints


@dataclass(frozen=True)
class Format:
    """Weights of `bits` bits. Each method takes rows from the start of a block on."""

    bits: int
    fields: int
    """The accumulators that a word of weights serves."""
    overlaps: bool = False
    takes_flags: bool = False

    @property
    def needs_total(self) -> bool:
        """Whether the sum of the inputs is needed, to correct for unsigned codes."""
        return self.takes_flags or self.bits < 8

    def shifts(self, rows: int) -> Ints:
        """How far each row's sum lies to the left once it is parted from the others."""
        if self.overlaps:
            return np.where(np.arange(rows) < rows // 4 * 4, 8, 0)
        return self.bits * (np.arange(rows) % self.fields)

    def codes(self, layer: Layer) -> Ints:
        """The weights as the instruction sees them. Low-bit fields are unsigned but the top."""
        if self.takes_flags:
            return 127 - layer.weights
        if self.bits >= 8:
            return layer.weights
        is_top = np.arange(layer.rows) % self.fields == self.fields - 1
        return layer.codes - np.where(is_top, 1 << self.bits - 1, 0)[:, None]

    def packed(self, by_row: Ints) -> Ints:
        """The lanes of each word, from a row of numbers for each row."""
        rows = np.arange(len(by_row))
        if self.overlaps:
            is_joined = rows < len(rows) // 4 * 4
            following = np.where(is_joined[:, None], np.roll(by_row, -1, axis=0), 0)
            lanes: Ints = (by_row + 256 * following)[~is_joined | (rows % 4 < 3)]
            return lanes
        return np.add.reduceat(by_row << self.shifts(len(rows))[:, None], rows[:: self.fields])

    def starts(self, start: Ints, codes: Ints) -> Ints:
        """What the accumulators start from, so that each row's sum includes `start`."""
        if self.takes_flags:
            return np.array(2 * start - codes.sum(axis=1))
        if self.bits < 8:
            return start[:0]
        if self.overlaps:
            return self.packed(start[:, None]).ravel()
        starts = start << self.shifts(len(start))
        if self.fields == 2:
            starts[1::2] += start[:-1:2]
        return starts

    def is_exact(self, layer: Layer, start: Ints) -> bool:
        """Whether every halfword fits 16 bits, and every shifted sum 32."""
        codes = layer.weights if self.takes_flags else self.codes(layer)
        ends = np.sort([codes * layer.inputs.low, codes * layer.inputs.high], axis=0).sum(axis=-1)
        sums = np.abs(ends + start if self.bits >= 8 else ends)
        if self.takes_flags:
            return bool(sums.max() + layer.columns < 2**30)
        shifted = sums << self.shifts(layer.rows)
        return bool(shifted.max() < 2**31 and self.packed(codes).min() >= -(2**15))

    def separating(self, rows: int, layer: Layer) -> int:
        """The instructions that part the sums of a block, without any shift."""
        if self.overlaps:
            return rows // 4 * 6
        if self.takes_flags:
            return 2 * rows
        differences = rows - -(-rows // self.fields)
        if self.bits < 8:
            assert layer.coding
            return 2 * differences + (rows if layer.coding.step == 2 else 0)
        return differences


HALFWORDS, BYTES = Format(16, 1), Format(8, 2)
OVERLAPPING, FLAGS = Format(8, 1, overlaps=True), Format(8, 1, takes_flags=True)


def formats(layer: Layer) -> list[Format]:
    """Those that can hold a layer's weights, and that its goal allows."""
    if not layer.coding:
        return [HALFWORDS]
    packed = [Format(layer.coding.bits, 16 // layer.coding.bits)] if layer.is_low_bit else []
    if layer.stays_packed:
        return [*packed, BYTES] if layer.is_imported else packed
    are_flags = layer.inputs.low.min() >= 0 and layer.inputs.high.max() <= 1
    if are_flags and layer.input_type.size == 1:
        return [*packed, FLAGS]
    if layer.is_compact or layer.rows < 4:
        return [*packed, BYTES, HALFWORDS]
    return [*packed, BYTES, HALFWORDS, OVERLAPPING]
