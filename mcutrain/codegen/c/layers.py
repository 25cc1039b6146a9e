"""Which steps are offered to kernels, and as what."""

from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.passes.fusing import Fused, FusedLayer
from mcutrain.codegen.schedule import Step
from mcutrain.codegen.target import Target
from mcutrain.program.operations import Add, Conv, Dense, Lookup, Pool, Requantise, Take, Value

_SHORT_ROW = 16  # weights: past this, a kernel's packed products repay its setting up


def takes_kernel(layer: Value, target: Target) -> bool:
    """One short row is quickest as a plain sum, unless 32-bit products are slow, as on an AVR."""
    if not isinstance(layer, Dense) or target.instructions == "avr":
        return isinstance(layer, Dense | Conv)
    return layer.size > 1 or layer.source.size > _SHORT_ROW or not layer.weights.any()


def layer_of(symbol: str, step: Step, target: Target, takes_images: bool) -> Layer | None:
    """The job of a step's kernel, if it takes one."""
    value = step.value
    layer, result = (value.layer, value.result) if isinstance(value, FusedLayer) else (value, value)
    if not isinstance(layer, Dense | Conv) or not takes_kernel(layer, target):
        return None
    types = step.operands[0].type, step.place.type
    is_reading = step.operands[0].array.name == "scaled" and not takes_images
    return Layer.of(symbol, layer, result, types, _density(layer, is_reading))


def _density(layer: Dense | Conv, is_reading: bool) -> float:
    """About half of all rectified values, flags and pixels are 0, but hardly any readings."""
    inputs = layer.patch_bounds
    if inputs.low.min() < 0 or not _is_rectified(layer.source):
        return 1.0
    return 0.5 if inputs.high.max() == 1 or not is_reading else 1.0


def _is_rectified(value: Value) -> bool:
    if isinstance(value, Fused):
        return _is_rectified(value.result)
    if isinstance(value, Requantise | Add):
        return value.zero_point <= value.low == 0
    if isinstance(value, Take | Pool):
        return getattr(value, "kind", "max") == "max" and _is_rectified(value.source)
    return not value.bounds.low.any() and not isinstance(value, Lookup)
