"""The kernel in plain C, for any core and any layer."""

from dataclasses import replace

import numpy as np

from mcutrain.codegen.c.kernels import adapters
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import INT8, UINT8, Table

_UNROLLED = 4
_FOLDED_COLUMNS = 16
_MOST_WRITTEN_OUT = 32  # products of a filter with groups


def is_folded(layer: Layer) -> bool:
    """Whether the layer is one row so short that compilers turn its weights into immediates."""
    return layer.rows == 1 and layer.columns <= _FOLDED_COLUMNS


def plan(layer: Layer, replaced: Plan | None = None) -> Plan:
    """The plan for any layer. To stand in for another plan, it takes the same parameters."""
    if layer.geometry and layer.geometry.groups > 1:
        plain = _grouped(layer)
    else:
        (plain,) = adapters.by_patch(lambda patch: [_dense(patch)])(layer)
    return replace(plain, scratch_bytes=replaced.scratch_bytes) if replaced else plain


def _grouped(layer: Layer) -> Plan:
    """Filters one after another, for each patch."""
    weights = Table.of(f"{layer.name}_weights", layer.weights)
    bias = Table.of(f"{layer.name}_bias", layer.bias)
    writes_out = layer.columns <= _MOST_WRITTEN_OUT
    each = (9 if writes_out else 16) * layer.columns + 12 + layer.scaling_cycles
    return Plan(
        "c/kernels/portable_grouped.c.j2",
        {"weights": weights, "bias": bias, "writes_out": writes_out},
        cycles=layer.pixels * layer.rows * each,
        code_bytes=300 + (10 * layer.columns if writes_out else 0),
        weight_bytes=weights.bytes + bias.bytes + layer.scaling_bytes,
        stack_bytes=64,
        lead=layer.pixel_lead,
    )


def _dense(layer: Layer) -> Plan:
    """Rows one after another. Weights of 2 and 4 bits are packed, each row from a new byte."""
    coding = layer.coding if layer.is_low_bit else None
    if coding:
        group = 8 // coding.bits
        codes = np.pad(layer.codes, ((0, 0), (0, -layer.columns % group)))
        packed = (codes.reshape(-1, group) << np.arange(0, 8, coding.bits)).sum(axis=1)
        weights = Table(f"{layer.name}_weights", packed, UINT8)
    else:
        group = _UNROLLED
        weights = Table.of(f"{layer.name}_weights", layer.weights)
        if layer.coding:
            weights = Table(weights.name, weights.values, INT8)
    bias = Table.of(f"{layer.name}_bias", layer.bias)
    largest = max(-layer.products.low.min(), layer.products.high.max())
    each = 5 if is_folded(layer) else 8
    return Plan(
        "c/kernels/portable.c.j2",
        {"weights": weights, "bias": bias, "coding": coding, "group": group}
        | {"short_products": largest < 2**15},
        cycles=layer.rows * (each * layer.columns + 12 + layer.scaling_cycles),
        code_bytes=150 if layer.scaling_cycles else 90,
        weight_bytes=weights.bytes + bias.bytes + layer.scaling_bytes,
        stack_bytes=32,
    )
