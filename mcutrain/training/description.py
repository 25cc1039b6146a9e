"""What a model is made of, for people and for scripts."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mcutrain.program.graph import Program
from mcutrain.program.modelfile import ModelLike, load
from mcutrain.program.operations import Ints


@dataclass(frozen=True)
class LayerWidths:
    """The size of one step with weights, and the bits that its numbers need."""

    operation: str
    inputs: int
    outputs: int
    weights: int
    input_bits: int
    weight_bits: int


def layer_widths(program: Program) -> list[LayerWidths]:
    """Each step of a run that has weights."""
    return [
        LayerWidths(
            layer.operation,
            layer.source.size,
            layer.size,
            layer.weights.size,
            int((layer.source.bounds.high - layer.source.bounds.low).max()).bit_length(),
            _weight_bits(layer.weights),
        )
        for layer in program.layers
    ]


def _weight_bits(weights: Ints) -> int:
    if np.isin(weights, (-3, -1, 1, 3)).all():
        return 2
    needed = int(max(weights.max(), ~weights.min())).bit_length() + 1
    return next(bits for bits in (4, 8, 12, 16) if needed <= bits)


def info(model: ModelLike) -> dict[str, Any]:
    """A model's inputs, outputs, layers, training and scores, as JSON."""
    model = load(model)
    return {
        "task": model.task,
        "hash": f"{model.hash:08x}",
        "inputs": [asdict(feature) for feature in model.features],
        "window": model.window,
        "horizon": model.horizon,
        "image": model.image,
        "outputs": [asdict(result) | {"offset": at} for result, at in model.offsets.items()],
        "classes": model.classes,
        "weights": model.program.weight_count,
        "layers": [asdict(layer) for layer in layer_widths(model.program)],
        "training": dict(model.training),
        "scores": dict(model.scores),
    }
