"""Training options as a TOML file, and the record from which a model can be made again."""

import os
from collections.abc import Mapping, Set
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec

import mcutrain
from mcutrain.data.builtin import is_built_in
from mcutrain.data.opened import Tabular
from mcutrain.data.pinning import Pin
from mcutrain.data.series.builtin import is_built_in_series
from mcutrain.data.splits import Split
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.families.source import Source
from mcutrain.files import PathLike, read_file
from mcutrain.importers.options import ImportOptions
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.options import flag, plain
from mcutrain.workflows.keywords import TrainOptions

_MOST_BYTES = 2**24
_TRAINING_KEYS = TrainOptions.__optional_keys__ - {"config"} | {"board"}


def with_config(data: Any, options: Mapping[str, Any]) -> tuple[dict[str, Any], list[Pin]]:
    """The options that were given, over those of their `config` file, and that file's pins."""
    given = {name: value for name, value in options.items() if value is not None}
    path = given.pop("config", None)
    if path is None:
        return given, []
    stored, pins = _read(path, "train", _TRAINING_KEYS)
    if "test" in stored and isinstance(data, str | os.PathLike):
        stored["test"] = str(Path(data).parent / stored["test"])
    return stored | given, pins


def import_config(path: PathLike) -> dict[str, Any]:
    """The keywords of an import that a `--config` file holds."""
    return _read(path, "import", {"float_inputs", *(each.name for each in fields(ImportOptions))})[
        0
    ]


def _read(path: PathLike, command: str, keys: Set[str]) -> tuple[dict[str, Any], list[Pin]]:
    content = read_file(path, _MOST_BYTES + 1, "the --config file")
    if len(content) > _MOST_BYTES:
        raise McutrainError(f"{path} is over the {_MOST_BYTES >> 20} MiB of a --config file.")
    try:
        document = msgspec.toml.decode(content.decode("utf-8-sig"))
        pins = msgspec.convert(document.pop("inputs", []), list[Pin])
        stored = {name.replace("-", "_"): value for name, value in document.items()}
        msgspec.convert(stored, _DataKeys)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise McutrainError(
            f"{path} is not a valid --config file: {error}. Correct that, or write a new one with "
            "`mcutrain info MODEL --config`."
        ) from error
    for name in stored.keys() - keys:
        raise UsageError(
            f"{path}: {quoted(name)} is no option of `mcutrain {command}`. See its --help."
        )
    return stored, pins


class _DataKeys(msgspec.Struct):
    """The types of the keys that no family checks."""

    target: str | int | list[str | int] = ""
    features: str | int | list[str | int] = ""
    ignore: str | int | list[str | int] = ""
    missing: str | float | list[str | float] = ""
    group: str | int = ""
    classes: str | int | list[str | int] = ""
    size: str | int | list[int] = ""
    test: str = ""
    task: str = ""
    model: str = ""
    trainer: str = ""
    board: str = ""


def with_origin(
    model: Model, data: Any, source: Source, rows: Split, given: Mapping[str, Any]
) -> Model:
    """The model, with the release, the data and the options that make it again on record."""
    options = model.training.options or {}
    config = {
        **_data_options(source, model),
        "test": _test_name(data, source.test),
        **{name: given.get(name) for name in ("model", "trainer", "board", "max_flash")},
        # Only those given: a series gives its learner other defaults than a table does.
        **{name: value for name, value in options.items() if given.get(name) is not None},
        "seed": model.training.seed,
    }
    if isinstance(source.data, Tabular) and source.data.folder and model.input_kind != "series":
        config["window"] = 1
    config = plain(config)
    origin = replace(
        model.training, version=mcutrain.__version__, data_hash=rows.data_hash(), config=config
    )
    return replace(model, training=origin)


def _data_options(source: Source, model: Model) -> dict[str, Any]:
    """What was inferred about the columns is written out, so that new rows cannot change it."""
    schema = model.schema
    options = {name: getattr(source, name) for name in (*vars(source.choices), "size")}
    if not schema.fields or model.image:
        return options
    options["features"] = [feature.name for feature in model.features]
    if model.task in ("classify", "regress"):
        options["task"] = model.task
    if schema.names("target") and source.answers is None and schema.labels in ("column", "none"):
        options["target"] = [
            it.name for it in model.targets if it.name in schema.names("target")
        ] or None
    return options


def _test_name(data: Any, test: Any) -> str | None:
    """The test file as seen from the data's folder. Folders above that may be private."""
    if not isinstance(test, str | os.PathLike) or not isinstance(data, str | os.PathLike):
        return None
    folder, path = Path(data).absolute().parent, Path(test).absolute()
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name


def config_of(model: ModelLike) -> str:
    """The text of a TOML file from which `config=` makes this model again from the same data."""
    loaded = load(model)
    training = loaded.training
    document = dict(training.config) if training.config is not None else _from_options(loaded)
    is_import = str(training.model).startswith("imported")
    command = "import FILE --data DATA" if is_import else "train DATA"
    if search := training.search:
        limits = [
            f"{flag('max_' + name.removesuffix('_bytes'))} {it}"
            for name, it in search.budget.items()
            if it
        ]
        settings = [f"--{name} {search[name]}" for name in ("board", "format", "optimize")]
        command = " ".join(["search DATA", *settings, *limits, f"--candidates {search.tried}"])
    if "features" in document and not is_import:
        pins = [Pin(it.name, it.exponent, it.categories, it.missing) for it in loaded.features]
        document["inputs"] = pins
    comments = [
        f"Made by mcutrain {training.version or '0.1.0'}"
        + (f" from {quoted(training.data)}." if training.data else "."),
        *([f"The data's hash was {training.data_hash}."] if training.data_hash else []),
        f"To make it again: mcutrain {command} --config THIS_FILE -o MODEL",
    ]
    if training.config is None:
        comments.append("That release recorded only some options, so the weights will differ.")
    heading = "".join(f"# {' '.join(line.splitlines())}\n" for line in comments)
    try:
        return heading + msgspec.toml.encode(document).decode()
    except (TypeError, ValueError) as error:
        raise McutrainError(f"this model's options cannot be written as TOML: {error}.") from error


def _from_options(model: Model) -> dict[str, Any]:
    """The nearest that a model with no `config` allows: its columns and its family's options."""
    training = model.training
    if training.options is None:
        raise McutrainError("this model does not record the options that made it.")
    config = {name: it for name, it in training.options.items() if name in _TRAINING_KEYS}
    config |= {"model": training.model, "trainer": training.trainer, "seed": training.seed}
    data = str(training.data)
    if is_built_in(data) or is_built_in_series(data):
        return plain(config)
    if model.image:
        return plain(config | {"size": f"{model.image[1]}x{model.image[0]}"})
    config["features"] = [feature.name for feature in model.features]
    if model.task in ("classify", "regress"):
        targets = [target.name for target in model.targets]
        # That is also the name of a folder's classes, which are no column.
        config |= {"task": model.task, "target": None if targets == ["label"] else targets}
    return plain(config)
