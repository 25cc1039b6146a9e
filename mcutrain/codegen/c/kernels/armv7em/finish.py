"""What turns the sums of a dense layer into its outputs on a Cortex-M4 or Cortex-M33."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from mcutrain.codegen.c.kernels.armv7em.scaler import Requantiser
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.program.operations import Ints, Rescale

_STEPS = ("span", "remainder", "pre_shift", "multiplier", "addend", "shift", "zero_point")


@dataclass(frozen=True, eq=False)
class Finish:
    """Either `operations` or a `scaler`, for each row's sum plus `start`."""

    start: Ints
    operations: dict[str, Ints | int] = field(default_factory=dict)
    """By the name of the constant: one for each row, or an immediate."""
    packs: bool = False
    """Outputs are bytes that fit 16 bits before saturation, so they are saturated in pairs."""
    scaler: Requantiser | None = None


def finishes(layer: Layer) -> Iterator[Finish]:
    """Two instructions for an ordinary ReLU. Otherwise the steps of the layer's `Rescaling`, and a
    scaler if there is one."""
    rescale, rescaling = layer.rescale, layer.rescaling
    if rescale and rescaling:
        bits, peak = _saturation(rescale, layer.rows)
        if bits:
            fraction = np.resize(rescale.multiplier << 32 - rescale.shift, layer.rows)
            packs = layer.output_type.size == 1 and peak < 2**15
            operations: dict[str, Ints | int] = {"fraction": fraction, "saturation": bits}
            yield Finish(layer.bias - rescale.offset, operations, packs)
            return
        shifts = {key: each for key, each in rescaling.literals.items() if "shift" in key}
        operations = {
            key: shifts[key] if key in shifts else np.resize(rescaling.constants[key], layer.rows)
            for key in _STEPS
            if key in rescaling.constants
        }
        yield Finish(layer.bias - rescaling.constants.get("low", 0), operations)
    if not (rescale or layer.requantise):
        yield Finish(layer.bias)
    elif scaler := Requantiser.of(layer):
        yield Finish(scaler.start, scaler=scaler)


def _saturation(rescale: Rescale, rows: int) -> tuple[int, int]:
    """The width at which saturating the result equals clamping the sum, or 0 if there is none;
    and the largest result before that.

    Both are monotonic and agree inside the clamp, so it is enough to compare them at the ends.
    """
    half, bits = 1 << rescale.shift >> 1, int(rescale.bounds.high.max()).bit_length()
    is_fraction = ((rescale.multiplier > 0) & (rescale.multiplier < half)).all()
    if rescale.pre_shift.any() or rescale.zero_point.any() or not is_fraction:
        return 0, 0
    sums = np.reshape([rescale.source.bounds.low, rescale.source.bounds.high], (2, -1, rows))
    ends = ((sums - rescale.offset) * rescale.multiplier + half >> rescale.shift).reshape(2, -1)
    if not np.array_equal(ends.clip(0, 2**bits - 1), [rescale.bounds.low, rescale.bounds.high]):
        return 0, 0
    return bits, int(np.abs(ends).max())
