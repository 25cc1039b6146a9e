"""Plain C that loads each input once for a block of rows, and passes over it if it is 0.

It suits a core with registers for the block's sums. On RV32 a product then takes three
instructions, or none, where rows one after another take four and a half.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from mcutrain.codegen.c.kernels import adapters
from mcutrain.codegen.c.kernels.layer import Layer, Lines, Plan
from mcutrain.codegen.spelling import Table

_BLOCK_ROWS = range(3, 9)  # more would spill on a core with 16 registers
# In the units of `portable`, where a product of a plain row costs 8.
_PRODUCT_CYCLES, _INPUT_CYCLES = 5.5, 7


def plans(layer: Layer) -> Iterable[Plan]:
    """Plans for an image, an imported layer, or one whose weights may have to stay bytes behind a
    cache. Other layers gain less than the code is worth, and weights of 2 or 4 bits stay packed."""
    is_cached = layer.cache_bytes is not None and not layer.is_compact
    if (layer.geometry or layer.is_imported or is_cached) and not layer.is_low_bit:
        return adapters.by_patch(_plans)(layer)
    return ()


def _plans(layer: Layer) -> Iterator[Plan]:
    for rows in _BLOCK_ROWS:
        yield _plan(layer, rows, None)
        if layer.lines and layer.lines.length < layer.columns:
            yield _plan(layer, rows, layer.lines)


def _plan(layer: Layer, rows: int, lines: Lines | None) -> Plan:
    """The last block is padded."""
    padding = -layer.rows % rows
    by_block = np.pad(layer.weights, ((0, padding), (0, 0))).reshape(-1, rows, layer.columns)
    weights = Table.of(f"{layer.name}_weights", by_block.swapaxes(1, 2))
    bias = Table.of(f"{layer.name}_bias", np.pad(layer.bias, (0, padding)))
    each_input = _INPUT_CYCLES + rows * layer.density * _PRODUCT_CYCLES
    if lines:
        each_input += _INPUT_CYCLES / lines.length
    return Plan(
        "c/kernels/portable_blocks.c.j2",
        {"weights": weights, "bias": bias, "rows": rows, "lines": lines},
        cycles=round(len(by_block) * layer.columns * each_input)
        + layer.rows * (14 + layer.scaling_cycles),
        code_bytes=120 + 20 * rows + (60 if layer.scaling_cycles else 0),
        weight_bytes=weights.bytes + bias.bytes + layer.scaling_bytes,
        stack_bytes=48 + 4 * rows,
        in_place=lines is not None,
    )
