"""Depthwise convolutions of any size, four channels at a time. 2.2 to 2.6 cycles a product.

A word of each of two lines is shuffled into four pairs of halfwords, one for each channel, which
`smlad` multiplies by 256 times the weights, so that the sum is ready for the scaler. The padding
value is taken from every input and made up for in the start, so taps in the padding are left out.
"""

from collections.abc import Iterator

import numpy as np

from mcutrain.codegen.c.kernels.armv7em import core, edges
from mcutrain.codegen.c.kernels.armv7em.scaler import Requantiser
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table

_CHANNELS = 4
_PAIR_INSTRUCTIONS, _SINGLE_INSTRUCTIONS, _GROUP_INSTRUCTIONS = 16, 11, 16
_LOOP_CYCLES, _PIXEL_CYCLES, _GLUE_BYTES = 8, 20, 160


def plans(layer: Layer) -> Iterator[Plan]:
    """The one plan, if each channel has one filter."""
    image = layer.geometry
    if not image or not image.is_depthwise or layer.rows != image.channels:
        return
    if layer.rows < _CHANNELS or not core.takes_bytes(layer) or image.has_empty_patches:
        return
    if 16 * -(-image.patch_height // 2) > core.LARGEST_OFFSET // 2:
        return
    if not (scaler := Requantiser.of(layer)):
        return

    padding = image.padding_value if image.is_padded else 0
    weights = 256 * layer.weights.reshape(layer.rows, image.patch_height, -1)
    starts = 256 * scaler.start + padding * weights.sum(axis=(1, 2))
    weights = np.pad(weights, ((0, 0), (0, image.patch_height % 2), (0, 0)))
    words = core.halfwords(weights[:, ::2], weights[:, 1::2])
    firsts = core.overlapping_starts(layer.rows, _CHANNELS)
    rows = firsts[:, None] + np.arange(_CHANNELS)
    parts = (firsts, starts[rows], scaler.table[rows], words[rows].transpose(0, 3, 2, 1))
    records = np.hstack([part.reshape(len(rows), -1) for part in parts])
    table = Table.of_words(f"{layer.name}_constants", records)

    lefts = np.arange(image.output_width) * image.across - image.left
    columns = int((np.minimum(lefts + image.patch_width, image.width) - lefts.clip(0)).sum())
    finishing = _GROUP_INSTRUCTIONS + _CHANNELS * (len(scaler.constants) + scaler.instructions + 1)
    each_pixel = len(firsts) * (finishing + 10) + core.CALL_CYCLES + _PIXEL_CYCLES
    bands, cycles, code_bytes = edges.rows_by_lines(image), image.pixels * each_pixel, _GLUE_BYTES
    for band in bands:
        pairs = len({y // 2 for y in band.lines})
        singles = 2 * pairs - len(band.lines)
        instructions = (pairs - singles) * _PAIR_INSTRUCTIONS + singles * _SINGLE_INSTRUCTIONS
        column = instructions + pairs * (3 if layer.rows % 4 else 1)
        column += _LOOP_CYCLES if image.patch_width > 1 else 0
        cycles += (band.end - band.first) * columns * len(firsts) * column
        code_bytes += 4 * (instructions + finishing) + 2 * core.CALL_BYTES
    yield Plan(
        "c/kernels/armv7em_channels.c.j2",
        {"table": table, "scaler": scaler, "bands": bands, "padding": padding},
        cycles=cycles,
        code_bytes=code_bytes,
        weight_bytes=table.bytes,
        stack_bytes=core.STACK_BYTES + 48,
        condition=core.CONDITION,
        lead=layer.pixel_lead,
    )
