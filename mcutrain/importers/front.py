"""The importers' public functions. Each imports its library only when it is called."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcutrain.files import PathLike
from mcutrain.importers.conversion import _classes, convert
from mcutrain.model.model import Model, Task
from mcutrain.model.modelfile import check_destination
from mcutrain.progress import Progress, silent


def import_onnx(
    path: PathLike,
    data: Any,
    y: Any = None,
    *,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """The integer model of an ONNX file, calibrated on a file, a data frame, or `X` and `y`.

    The options are the command's flags: `target`, `task`, `classes`, `mean`, `std`, `bits`,
    `confidence`, `reject` and `seed`. `model.scores` compares the model with the original on a
    fifth of the rows, which calibrate nothing.
    """
    from mcutrain.importers.onnx.model import trace_onnx

    if output is not None:
        check_destination(output, path, data)
    return _saved(convert(trace_onnx(Path(path)), data, y, options, progress), output)


def import_tflite(
    path: PathLike,
    *,
    output: PathLike | None = None,
    task: Task | None = None,
    classes: str | Iterable[Any] = (),
    float_inputs: bool = False,
) -> Model:
    """The model of an int8 .tflite file, or of a C array of one."""
    from mcutrain.importers.tflite.model import exact_model, read_model

    if output is not None:
        check_destination(output, path)
    subgraphs = read_model(Path(path))
    return _saved(exact_model(str(path), subgraphs, task, _classes(classes), float_inputs), output)


def from_sklearn(
    pipeline: Any,
    X: Any,
    y: Any = None,
    *,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """The integer model of a fitted MLP or linear model, with the pipeline's steps before it.

    `X` is what the pipeline takes, or a file of such rows. All else is as for `import_onnx`.
    """
    from mcutrain.importers.pipelines import trace_pipeline

    if output is not None:
        check_destination(output, X)
    return _saved(convert(trace_pipeline(pipeline), X, y, options, progress), output)


def _saved(model: Model, output: PathLike | None) -> Model:
    if output is not None:
        model.save(output)
    return model
