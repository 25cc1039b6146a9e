"""Depthwise convolutions of any size, four channels at a time. 2.1 cycles a product.

A word of each of two taps is shuffled into four pairs of halfwords, one for each channel, which
`smlad` multiplies by 256 times the weights, so that the sum is ready for the scaler.
"""

from collections.abc import Iterator

import numpy as np

from mcutrain.codegen.c.kernels.armv7em import core
from mcutrain.codegen.c.kernels.armv7em.lines import PaddedLines
from mcutrain.codegen.c.kernels.armv7em.scaler import Scaler
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table

_CHANNELS = 4
_PAIR_INSTRUCTIONS, _GROUP_INSTRUCTIONS, _GLUE_BYTES = 16, 14, 220


def plans(layer: Layer) -> Iterator[Plan]:
    """The one plan, if each channel has one filter."""
    image = layer.geometry
    if not image or not image.is_depthwise or layer.rows != image.channels:
        return
    if layer.rows < _CHANNELS or not core.takes_bytes(layer):
        return
    padded = PaddedLines(image, image.output_width) if image.is_padded else None
    pitch = padded.pitch if padded else image.line
    if max(pitch, 4 * image.across * layer.rows) > core.LARGEST_OFFSET // 2:
        return
    if not (scaler := Scaler.of(layer)):
        return

    # An odd last tap is paired with itself, at a weight of 0.
    taps = np.add.outer(
        np.arange(image.patch_height) * pitch, np.arange(image.patch_width) * image.channels
    ).ravel()
    pairs = np.pad(taps, (0, image.taps % 2), "edge").reshape(-1, 2)
    weights = 256 * np.pad(layer.weights, ((0, 0), (0, image.taps % 2)))
    firsts = core.overlapping_starts(layer.rows, _CHANNELS)
    rows = firsts[:, None] + np.arange(_CHANNELS)
    words = core.halfwords(weights[:, ::2], weights[:, 1::2])
    parts = (firsts, 256 * scaler.start[rows], words[rows].swapaxes(1, 2), scaler.table[rows])
    records = np.hstack([part.reshape(len(rows), -1) for part in parts])

    finishing = _CHANNELS * (len(scaler.constants) + scaler.instructions + 1)
    instructions = len(pairs) * _PAIR_INSTRUCTIONS + finishing + _GROUP_INSTRUCTIONS
    if 4 * records.shape[1] > core.LARGEST_OFFSET:
        return
    group_cycles = instructions + len(pairs) * (3 if layer.rows % 4 else 1) + 8
    cycles = image.pixels * (len(firsts) * group_cycles + core.CALL_CYCLES + 8)
    table = Table.of_words(f"{layer.name}_constants", records)
    yield Plan(
        "c/kernels/armv7em_channels.c.j2",
        {"table": table, "scaler": scaler, "pairs": pairs.tolist(), "padded": padded},
        cycles=cycles + (padded.cycles if padded else 0),
        code_bytes=4 * instructions + _GLUE_BYTES,
        weight_bytes=table.bytes,
        stack_bytes=core.STACK_BYTES + 32,
        condition=core.CONDITION,
        scratch_bytes=padded.size if padded else 0,
        lead=layer.pixel_lead,
    )
