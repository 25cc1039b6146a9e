"""What the ARMv6-M kernels share. Cycles are those of a Cortex-M0+ with a one-cycle multiplier."""

from dataclasses import replace

from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.program.operations import Bounds

CONDITION = "defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
ACCUMULATORS = 6  # r12, lr and r8 to r11
MOST_ACCUMULATORS = 8  # with r6 and r7
STACK_BYTES = 56

INSTRUCTIONS = {
    "remainder": "adds",
    "pre_shift": "lsrs",
    "multiplier": "muls",
    "addend": "adds",
    "shift": "asrs",
    "zero_point": "adds",
}
"""What applies each constant of a `Rescaling`, after the clamp."""


def call_cycles(accumulators: int) -> int:
    """To call a kernel and return, with a layer's share of saving the high registers."""
    saving_r9 = 3 if accumulators >= ACCUMULATORS else 0
    return 18 + 2 * max(accumulators - 2, 0) + saving_r9


def centred(layer: Layer) -> Layer | None:
    """The same sums from inputs less the padding value, so that padding adds nothing.

    None if that value does not fit the instruction that takes it off.
    """
    if not (layer.geometry and layer.geometry.is_padded and layer.geometry.padding_value):
        return layer
    centre = layer.geometry.padding_value
    if abs(centre) > 255:
        return None
    inputs = Bounds(layer.inputs.low - centre, layer.inputs.high - centre)
    return replace(layer, inputs=inputs, bias=layer.bias + centre * layer.weights.sum(axis=1))
