"""The importers' public functions. Each imports its library only when it is called."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import mcutrain
from mcutrain.data.choices import Codes, Names
from mcutrain.errors import UsageError
from mcutrain.files import PathLike
from mcutrain.importers.conversion import convert
from mcutrain.importers.options import ImportOptions
from mcutrain.model.model import Model, Task
from mcutrain.model.modelfile import check_destination
from mcutrain.options import parse, plain
from mcutrain.progress import Progress, silent

Numbers = float | str | Sequence[float] | None


def import_tflite(
    path: PathLike,
    data: Any = None,
    y: Any = None,
    *,
    output: PathLike | None = None,
    float_inputs: bool = False,
    target: Names = None,
    task: Task | None = None,
    classes: str | Iterable[Any] | None = None,
    features: Names = None,
    ignore: Names = None,
    missing: Codes = None,
    group: str | int | None = None,
    window: int | None = None,
    hop: int = 1,
    mean: Numbers = None,
    std: Numbers = None,
    bits: int | str | Sequence[int] | None = None,
    confidence: bool = False,
    reject: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """The model of a .tflite file, or of the C array that `xxd -i` makes of one.

    An int8 file needs no `data`, and gives TFLite Micro's outputs bit for bit. Given `data` and
    `y`, it takes the names of its columns and classes from them, and is scored on them. Any other
    file is calibrated on `data`, as by `import_onnx`.

    Rows of data hold what TFLite Micro would be given: the integers of a quantised input tensor.
    With `float_inputs` they hold the real values that those stand for.

    `output`, `target`, `task`, `classes`, `features`, `ignore`, `missing`, `group`, `window`, `hop`
    and `progress` are as for `import_onnx`. So are `mean`, `std`, `bits`, `confidence`, `reject`
    and `seed`, which are for a file that is calibrated.
    """
    options = _options(locals(), output, path, data)
    from mcutrain.importers.tflite.model import imported

    return _finished(
        imported(Path(path), data, y, options, float_inputs, progress), options, output
    )


def import_onnx(
    path: PathLike,
    data: Any,
    y: Any = None,
    *,
    output: PathLike | None = None,
    target: Names = None,
    task: Task | None = None,
    classes: str | Iterable[Any] | None = None,
    features: Names = None,
    ignore: Names = None,
    missing: Codes = None,
    group: str | int | None = None,
    window: int | None = None,
    hop: int = 1,
    mean: Numbers = None,
    std: Numbers = None,
    bits: int | str | Sequence[int] | None = None,
    confidence: bool = False,
    reject: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """The integer model of an ONNX file, calibrated on `data`: a file, a folder, a data frame, or
    an array with its answers `y`. `model.scores` compares it with the original on a fifth of the
    rows, which calibrate nothing.

    output: A model file to write.
    target, features, ignore, missing, group: The roles of the columns, as for `train`.
    task: "classify" or "regress", if the model ends in no softmax and the data has no answers.
    classes: The label of each output. By default the model's own, or the data's in sorted order.
    window: The readings in one input, where the data has a row for each reading.
    hop: The readings from one decision of `push` to the next.
    mean, std: The original was given `(reading - mean) / std`. One number, or one for each column.
    bits: 8, 4 or 2 bits per weight, or one width per layer.
    confidence: Also give the best class's probability.
    reject: Answer class -1 when that probability is below this.
    seed: The same seed gives the same model.
    progress: Called with a stage's name, the steps done and their total.
    """
    options = _options(locals(), output, path, data)
    from mcutrain.importers.onnx.model import trace_onnx

    traced = trace_onnx(Path(path))
    if data is None:
        raise UsageError(f"{path} must be calibrated. Give some rows of its inputs with --data.")
    return _finished(convert(traced, data, y, options, progress), options, output)


def from_sklearn(
    pipeline: Any,
    X: Any,
    y: Any = None,
    *,
    output: PathLike | None = None,
    target: Names = None,
    task: Task | None = None,
    classes: str | Iterable[Any] | None = None,
    features: Names = None,
    ignore: Names = None,
    missing: Codes = None,
    group: str | int | None = None,
    window: int | None = None,
    hop: int = 1,
    mean: Numbers = None,
    std: Numbers = None,
    bits: int | str | Sequence[int] | None = None,
    confidence: bool = False,
    reject: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """The integer model of a fitted MLP, linear model or trees, with the `pipeline`'s first steps.

    `X` is what the pipeline takes, or a file of such rows, and `y` its answers. `output`, `target`,
    `task`, `classes`, `features`, `ignore`, `missing`, `group`, `window`, `hop`, `mean`, `std`,
    `bits`, `confidence`, `reject`, `seed` and `progress` are as for `import_onnx`.
    """
    options = _options(locals(), output, X)
    from mcutrain.importers.pipelines import trace_pipeline

    return _finished(convert(trace_pipeline(pipeline), X, y, options, progress), options, output)


def _options(
    arguments: Mapping[str, Any], output: PathLike | None, *inputs: object
) -> ImportOptions:
    """The options among a call's arguments. All that can be is checked before the work starts."""
    if output is not None:
        check_destination(output, *inputs)
    given = {}
    for name in (each.name for each in fields(ImportOptions)):
        if (value := arguments[name]) is not None:
            # An option is read several times, and a generator can be read only once.
            given[name] = tuple(value) if isinstance(value, Iterator) else value
    return parse(ImportOptions, given, "import")


def _finished(model: Model, options: ImportOptions, output: PathLike | None) -> Model:
    if options.hop > 1 and model.window == 1:
        raise UsageError("--hop is for a network over a window. Give --window too.")
    config = {name: it for name, it in vars(options).items() if name != "classes"}
    config["classes"] = options.labels or None
    if model.tensor and model.tensor.takes_floats and model.tensor.scale:
        config["float_inputs"] = True
    training = replace(model.training, version=mcutrain.__version__, config=plain(config))
    model = replace(model, training=training)
    if output is not None:
        model.save(output)
    return model
