"""From a .tflite file to a model: exactly if it is int8, and otherwise by calibration."""

import math
from collections.abc import Sequence
from pathlib import Path

from mcutrain.errors import McutrainError, UsageError
from mcutrain.importers.tflite.exact import Exact, lower_exactly
from mcutrain.importers.tflite.file import Subgraph, read_subgraphs
from mcutrain.importers.tflite.layers import RANGES
from mcutrain.importers.tflite.walk import check_size
from mcutrain.model.columns import Feature, numbered
from mcutrain.model.model import Label, Model, Result, Task
from mcutrain.model.records import Training
from mcutrain.model.tensor import InputTensor

_COLOURS = (1, 3)


def read_model(path: Path) -> list[Subgraph]:
    """The subgraphs of a file with one input, that is small enough to import."""
    subgraphs = read_subgraphs(path)
    check_size(str(path), subgraphs)
    if (count := len(subgraphs[0].inputs)) != 1:
        raise McutrainError(
            f"{path} cannot be imported: it has {count} inputs, and a model takes one tensor."
        )
    return subgraphs


def sample_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A tensor's shape without its batch of 1."""
    return shape[1:] if len(shape) > 1 and shape[0] == 1 else shape


def exact_model(
    name: str,
    subgraphs: list[Subgraph],
    task: Task | None,
    classes: Sequence[Label],
    float_inputs: bool,
) -> Model:
    """The model of an int8 file. Its outputs are the output tensors' integers, end to end."""
    exact = lower_exactly(name, subgraphs)
    source, shape = exact.input, sample_shape(exact.input.shape)
    takes_floats = float_inputs or exact.takes_floats
    tensor = InputTensor(shape, float(source.scale), source.zero_point, takes_floats)
    low, high = map(float, RANGES[source.type])
    if takes_floats:
        low, high = ((end - source.zero_point) * float(source.scale) for end in (low, high))
    task, classes = _task_and_classes(name, exact, task, classes)
    names = ["label" if task == "classify" else "output"]
    if len(exact.outputs) > 1:
        names = [f"output{number}" for number in numbered(len(exact.outputs))]
    is_image = len(shape) == 3 and shape[2] in _COLOURS and not exact.program.push
    return Model(
        exact.program,
        task,
        features=tuple(Feature(each, low=low, high=high) for each in numbered(source.size)),
        targets=tuple(
            Result(each, output.size, float(output.scale), output.zero_point)
            for each, output in zip(names, exact.outputs, strict=True)
        ),
        classes=classes,
        image=shape if is_image else (),
        tensor=tensor,
        training=Training(model="imported TFLite", holds_rows=False),
    )


def _task_and_classes(
    name: str, exact: Exact, task: Task | None, classes: Sequence[Label]
) -> tuple[Task, tuple[Label, ...]]:
    """A file that ends in one softmax classifies. Any other gives quantities, unless told."""
    shape = exact.outputs[0].shape
    count = math.prod(shape)
    has_scores = len(exact.outputs) == 1 and count > 1 and count == shape[-1]
    if task is None:
        task = "classify" if classes or (has_scores and exact.ends_in_softmax) else "regress"
    if task != "classify":
        if classes:
            raise UsageError("--classes is for a classifier.")
        return task, ()
    if not has_scores:
        raise UsageError(
            f"{name} does not give one score for each of several classes. "
            "Leave out --task and --classes."
        )
    if classes and not len(classes) == len(set(classes)) == count:
        raise UsageError(f"--classes must give {count:,} different labels, one for each score.")
    return task, tuple(classes or range(count))
