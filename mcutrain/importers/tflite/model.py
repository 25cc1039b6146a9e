"""From a .tflite file to a model: exactly if it is int8, and otherwise by calibration."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mcutrain.data.images.datasets import from_bytes
from mcutrain.errors import McutrainError, UsageError, counted
from mcutrain.importers.conversion import convert
from mcutrain.importers.options import ImportOptions
from mcutrain.importers.rows import Rows, load_rows
from mcutrain.importers.tflite.exact import Exact, is_int8, lower_exactly
from mcutrain.importers.tflite.file import Subgraph, read_subgraphs
from mcutrain.importers.tflite.geometry import sample_shape
from mcutrain.importers.tflite.layers import RANGES
from mcutrain.importers.tflite.tracing import trace_tflite
from mcutrain.importers.tflite.walk import check_size
from mcutrain.importers.windows import with_push
from mcutrain.metrics.scores import score
from mcutrain.model.columns import Feature, Readings, numbered
from mcutrain.model.model import Label, Model, Result, Task
from mcutrain.model.records import Training
from mcutrain.model.tensor import InputTensor
from mcutrain.options import flag
from mcutrain.progress import Progress

_COLOURS = (1, 3)
_MOST_OUTLIERS = 0.05  # as a share: a log may have glitches, and a drawn digit inks a tenth or more
_FOR_CALIBRATION = ("mean", "std", "bits", "confidence", "reject", "missing")


def imported(
    path: Path,
    data: Any,
    answers: Any,
    options: ImportOptions,
    float_inputs: bool,
    progress: Progress,
) -> Model:
    """The model of a file with one input."""
    name, subgraphs = str(path), read_subgraphs(path)
    check_size(name, subgraphs)
    graph = subgraphs[0]
    if len(graph.inputs) != 1:
        raise McutrainError(
            f"{name} cannot be imported: it has "
            f"{counted(len(graph.inputs), 'input')}, and a model takes one."
        )
    if not is_int8(graph):
        traced = trace_tflite(name, graph, float_inputs)
        if data is None:
            raise UsageError(
                f"{name} computes in {_arithmetic(graph)} and not all in int8, so it must be "
                "calibrated. Give some rows of its inputs with --data."
            )
        return convert(traced, data, answers, options, progress)

    exact = lower_exactly(name, subgraphs)
    for option in _FOR_CALIBRATION:
        if getattr(options, option) != getattr(ImportOptions(), option):
            raise UsageError(f"{name} is int8 and is imported as it is. Leave out {flag(option)}.")
    if exact.program.push and (data is not None or options.window):
        raise UsageError(f"{name} keeps its own state. Leave out --data and --window.")
    if data is not None:
        rows = load_rows(trace_tflite(name, graph, float_inputs), data, answers, options)
        return _scored(name, exact, rows, float_inputs, options.hop)
    model = _model(exact, *_task_and_classes(name, exact, options), float_inputs)
    if options.window is None:
        return model
    if exact.input.size % options.window:
        raise UsageError(
            f"--window must divide the {counted(exact.input.size, 'input')} of {name}."
        )
    return with_push(model, options.window, options.hop)


def _arithmetic(graph: Subgraph) -> str:
    """The type that keeps a graph from being int8."""
    types = (tensor.type for operator in graph.operators for tensor in operator.outputs)
    return next((each for each in types if each not in ("int8", "int32")), graph.inputs[0].type)


def _model(exact: Exact, task: Task, classes: tuple[Label, ...], float_inputs: bool) -> Model:
    """Its outputs are the output tensors' integers, end to end."""
    source, shape = exact.input, sample_shape(exact.input.shape)
    takes_floats = float_inputs or exact.takes_floats
    low, high = map(float, RANGES[source.type])
    if takes_floats:
        low, high = ((end - source.zero_point) * float(source.scale) for end in (low, high))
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
        tensor=InputTensor(shape, float(source.scale), source.zero_point, takes_floats),
        training=Training(model="imported TFLite", holds_rows=False),
    )


def _has_scores(exact: Exact) -> bool:
    shape = exact.outputs[0].shape
    return len(exact.outputs) == 1 and math.prod(shape) == max(shape, default=1) > 1


def _task_and_classes(
    name: str, exact: Exact, options: ImportOptions
) -> tuple[Task, tuple[Label, ...]]:
    """A file that ends in one softmax classifies. Any other gives quantities, unless told."""
    task, classes, count = options.task, options.labels, exact.outputs[0].size
    if task is None:
        task = (
            "classify" if classes or (_has_scores(exact) and exact.ends_in_softmax) else "regress"
        )
    if task != "classify":
        if classes:
            raise UsageError("--classes is for a classifier.")
        return task, ()
    if not _has_scores(exact):
        raise UsageError(
            f"{name} does not give one score for each of several classes. "
            "Leave out --task and --classes."
        )
    if classes and not len(classes) == len(set(classes)) == count:
        raise UsageError(f"--classes must give {count:,} different labels, one for each score.")
    return task, classes or tuple(range(count))


def _check_real_values(name: str, feature: Feature, readings: Readings) -> None:
    """Refuse data in other units than the tensor's, such as bytes for pixels from 0 to 1."""
    span = feature.high - feature.low
    is_far = (readings < feature.low - span) | (readings > feature.high + span)
    if is_far.sum() > _MOST_OUTLIERS * is_far.size:
        raise McutrainError(
            f"the data runs from {readings.min():g} to {readings.max():g}, and {name} takes real "
            f"values from {feature.low:.3g} to {feature.high:.3g}. Scale it as it was for training."
        )


def _scored(name: str, exact: Exact, rows: Rows, float_inputs: bool, hop: int) -> Model:
    """The model with the data's names for its columns and classes, and its scores on all rows."""
    dataset, (least, most) = rows.dataset, RANGES[exact.input.type]
    if not np.array_equal(rows.inputs, np.arange(exact.input.size)):
        raise UsageError(
            f"{name} takes its inputs in another order than a device. Leave out --data."
        )
    readings = dataset.readings[~np.isnan(dataset.readings)]
    is_real = (
        (readings % 1).any() or readings.min(initial=0) < least or readings.max(initial=0) > most
    )
    is_classifier = dataset.task == "classify" and _has_scores(exact)
    model = _model(
        exact,
        "classify" if is_classifier else "regress",
        dataset.classes if is_classifier else (),
        float_inputs or (bool(is_real) and not dataset.files),
    )
    if dataset.files:  # a picture's black and white are the ends of the tensor's range
        dataset = replace(dataset, readings=from_bytes(model.features, dataset.readings))
    elif model.tensor and model.tensor.takes_floats:
        _check_real_values(name, model.features[0], readings)
    named = zip(model.features, dataset.features, strict=True)
    model = replace(
        model,
        features=tuple(replace(own, name=theirs.name) for own, theirs in named),
        schema=dataset.schema,
        training=replace(model.training, notes=list(dataset.notes)),
    )
    if is_classifier:
        model = replace(model, targets=(replace(model.targets[0], name=dataset.targets[0]),))
    elif len(dataset.targets) == model.program.output.size == exact.outputs[0].size:
        each = replace(model.targets[0], size=1)
        model = replace(model, targets=tuple(replace(each, name=it) for it in dataset.targets))
    if dataset.answers is not None and dataset.task == model.task:
        what = "windows" if rows.window > 1 else "rows"
        model = replace(model, scores=score(model, dataset, f"{len(dataset):,} {what}"))
    return with_push(model, rows.window, hop) if rows.window > 1 else model
