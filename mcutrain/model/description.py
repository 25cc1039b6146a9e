"""What a model is made of, for people and for scripts."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mcutrain.errors import counted
from mcutrain.model.model import PROBABILITY, Model, Result
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.model.tensor import InputTensor
from mcutrain.program.graph import Program, in_order
from mcutrain.program.operations import Ints, Normalise, Softmax

_MOST_LISTED_LAYERS = 8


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


def shape_line(model: Model) -> str:
    """The family and its size."""
    family, layers = model.training.model or "model", layer_widths(model.program)
    if sums := model.program.trees:
        trees, splits = sum(len(it.roots) for it in sums), sum(len(it.columns) for it in sums)
        weights = sum(layer.weights for layer in layers)
        beside = f", beside {counted(weights, 'weight')}" if weights else ""
        sizes = f"{counted(trees, 'tree')} with {counted(splits, 'split')} in all{beside}"
        return sizes if family == "trees" else f"{family}, {sizes}"
    if not layers:
        return f"{family}, with no weights"
    sizes = "-".join(map(str, [layers[0].inputs, *(layer.outputs for layer in layers)]))
    if model.horizon:  # the linear path lies beside the network, not before it
        hidden = "".join(f"{layer.outputs}-" for layer in layers[1:-1])
        sizes = f"{layers[0].inputs}-{hidden}{layers[0].outputs}"
        family = f"linear path and {family}" if len(layers) > 1 else "linear path"
    elif model.training.shape:
        sizes = model.training.shape
    elif model.training.rules:
        sizes = f"with {counted(len(model.training.rules), 'rule')}"
    elif len(layers) > _MOST_LISTED_LAYERS:
        sizes = f"of {len(layers)} layers"
    elif model.task == "recall":
        sizes = f"of {layers[0].inputs} units"
    bits = " and ".join(map(str, sorted({layer.weight_bits for layer in layers})))
    return f"{family} {sizes}, {counted(model.program.weight_count, 'weight')} of {bits} bits"


def tensor_line(tensor: InputTensor) -> str:
    """An imported input's shape, and what its numbers stand for."""
    line = f"Input tensor: {' x '.join(map(str, tensor.shape))}"
    if tensor.scale is None:
        return line
    given = "real values" if tensor.takes_floats else "its integers"
    return (
        f"{line}, quantised with scale {tensor.scale:.6g} and zero point {tensor.zero_point}. "
        f"Data files hold {given}."
    )


def score_kind(model: Model) -> str:
    """What a classifier's scores are, which decides how they become shares of a whole."""
    output, scores = model.program.output, model.targets[0]
    if model.tensor and any(isinstance(step, Softmax) for step in in_order([output])[-2:]):
        return "probabilities"
    if model.schema.sound_rate:
        return "oddsAgainstBackground"
    if any(extra.name == PROBABILITY for extra in model.extras):
        return "odds"
    is_never_negative = output.bounds.low[: scores.size].min() >= scores.zero_point
    if is_never_negative and scores.scale == 1 / Normalise.ONE:
        return "probabilities"
    return "votes" if is_never_negative else "odds"


def remark_on(model: Model, result: Result) -> str:
    """Whether an output that has a number for each class holds probabilities. Else it is empty."""
    if not model.classes:
        return ""
    if result is not model.targets[0]:
        return "each class's probability" if result.name == PROBABILITY else ""
    kind = score_kind(model)
    if kind == "probabilities":
        return "each class's probability"
    if kind == "votes" or (model.tensor and model.tensor.scale):
        return "a score for each class"
    return "a score for each class, which is not its probability"


def info(model: ModelLike) -> dict[str, Any]:
    """A model's inputs, outputs, layers, training and scores, as JSON."""
    model = load(model)
    return {
        "task": model.task,
        "hash": f"{model.hash:08x}",
        "inputs": [asdict(feature) for feature in model.features],
        "window": model.window,
        "horizon": model.horizon,
        "sample_period": model.sample_period,
        "image": model.image,
        "tensor": model.tensor and asdict(model.tensor),
        "outputs": [asdict(result) | {"offset": at} for result, at in model.layout],
        "classes": model.classes,
        "schema": asdict(model.schema),
        "weights": model.program.weight_count,
        "layers": [asdict(layer) for layer in layer_widths(model.program)],
        "training": dict(model.training),
        "scores": dict(model.scores),
    }
