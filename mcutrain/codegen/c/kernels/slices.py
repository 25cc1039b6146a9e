"""A convolution as slices of its filters, each small enough to stay in an instruction cache.

A kernel reads all of its code and weights for every pixel. If those outgrow the cache in front of a
slow flash, every byte is fetched again each time. A slice goes over all of a call's pixels before
the next one starts, so each byte is fetched once.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mcutrain.codegen.c.kernels.adapters import PATCHES
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.program.operations import Input, Requantise, Rescale

_KERNEL_BYTES, _ROW_BYTES = 1500, 16  # what a compact kernel takes beside its weights
_ROWS_IN_A_BLOCK = 8
_CALL_BYTES = 24

_Step = TypeVar("_Step", Rescale, Requantise)


def miss_cycles(layer: Layer, plan: Plan) -> int:
    """What the core waits for flash, if the loop over pixels does not fit the layer's cache.

    A cache too small for any kernel with its weights, such as an STM32F4's, is in front of a flash
    on the chip, which is quick. Only inner loops are made to fit that.
    """
    if layer.fits_cache(plan.loop_bytes) or not layer.fits_cache(_KERNEL_BYTES):
        return 0
    return layer.miss_cycles * layer.pixels * plan.loop_bytes


def slices_of(layer: Layer) -> list[Layer]:
    """Slices whose compact plans fit the cache. None if the layer needs no slices, or none fit."""
    row_bytes = layer.columns + _ROW_BYTES
    sizes = range(_ROWS_IN_A_BLOCK, layer.rows + _ROWS_IN_A_BLOCK, _ROWS_IN_A_BLOCK)
    most = max((n for n in sizes if layer.fits_cache(n * row_bytes + _KERNEL_BYTES)), default=0)
    if not (layer.geometry and layer.geometry.groups == 1 and layer.pixels > 1):
        return []
    if not 0 < most < layer.rows:
        return []
    starts = range(0, layer.rows, most)
    return [_slice(layer, n + 1, slice(at, at + most)) for n, at in enumerate(starts)]


def _slice(layer: Layer, number: int, rows: slice) -> Layer:
    return replace(
        layer,
        name=f"{layer.name}_slice{number}",
        weights=layer.weights[rows],
        bias=layer.bias[rows],
        rescale=layer.rescale and _of_rows(layer, layer.rescale, rows),
        requantise=layer.requantise and _of_rows(layer, layer.requantise, rows),
        output_pitch=layer.rows,
    )


def _of_rows(layer: Layer, step: _Step, rows: slice) -> _Step:
    """The scaling of some rows, from a stand-in for their sums that has the same bounds."""
    low, high = layer.sums.low[rows], layer.sums.high[rows]
    constants = {name: getattr(step, name) for name in step.per_channel}
    kept = {
        n: np.resize(each, layer.rows)[rows] for n, each in constants.items() if each is not None
    }
    return step.replace(source=Rescale(Input(len(low)), low, high), **kept)


def can_serve(plan: Plan) -> bool:
    """Whether a plan heeds a slice's `output_pitch`, as the shared loop over patches does."""
    return plan.template == PATCHES


def joined(slices: Sequence[Layer], plans: Sequence[Plan]) -> Plan:
    """The plan that calls each slice in turn."""
    return Plan(
        "c/kernels/slices.c.j2",
        {"slices": list(zip(slices, plans, strict=True))},
        cycles=sum(plan.cycles for plan in plans),
        code_bytes=sum(plan.code_bytes + _CALL_BYTES for plan in plans),
        weight_bytes=sum(plan.weight_bytes for plan in plans),
        stack_bytes=max(plan.stack_bytes for plan in plans) + 32,
        scratch_bytes=max(plan.scratch_bytes for plan in plans),
        inner=(slices[0], plans[0]),
    )
