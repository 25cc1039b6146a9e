"""The model file: one versioned JSON document, described in docs/model-file.md."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.files import (
    PathLike,
    destination,
    read_file,
    refuse_overwriting,
    refuse_unwritable,
    write_file,
)
from mcutrain.model.columns import Feature
from mcutrain.model.migrations import VERSION, migrate
from mcutrain.model.model import Model, Result
from mcutrain.model.records import read_scores, read_training
from mcutrain.model.schema import Schema
from mcutrain.model.tensor import InputTensor
from mcutrain.program import listing
from mcutrain.program.operations.value import require, whole

FORMAT = "mcutrain-model"
MAX_BYTES = 64 * 2**20

ModelLike = Model | PathLike
"""What public functions take for a model: the model itself, or its file."""


def save(model: Model, path: PathLike) -> Path:
    """Write `model` to `path`, atomically."""
    members = {
        "format": FORMAT,
        "version": VERSION,
        "task": model.task,
        "features": [asdict(feature) for feature in model.features],
        "targets": [asdict(target) for target in model.targets],
        "classes": model.classes,
        "extras": [asdict(extra) for extra in model.extras],
        "window": model.window,
        "horizon": model.horizon,
        "image": model.image,
        "gives_image": model.gives_image,
        "tensor": model.tensor and asdict(model.tensor),
        "schema": asdict(model.schema),
        "training": dict(model.training),
        "scores": dict(model.scores),
        "program": listing.to_json(model.program),
    }
    # The checksum is of the document as it will be read: keys as text, and null for NaN.
    document = json.loads(json.dumps(members, default=_plain), parse_constant=lambda _: None)
    document["checksum"] = listing.digest(document)
    lines = (f'"{key}": {json.dumps(it, separators=(",", ":"))}' for key, it in document.items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    require(len(text) <= MAX_BYTES, f"the model is over the limit of {MAX_BYTES >> 20} MiB.")
    return write_file(path, text)


def check_destination(path: PathLike, *inputs: object) -> None:
    """Before a model is made, refuse a path where it could not be saved, or would replace data.

    Some inputs have no name of their own, such as the labels beside a file of images.
    """
    refuse_overwriting(path, *inputs)
    refuse_unwritable(path)
    reached = destination(path)
    if reached.is_file() and reached.suffix.lower() != ".json":
        is_json = read_file(reached, 1) in b"{"
        require(is_json, f"{path} exists, and is not a model. Choose another name for the output.")


def _plain(item: np.ndarray | np.generic) -> object:
    return item.tolist()


def load(path: ModelLike) -> Model:
    """Read a model file, check it, and prove its bounds again. A `Model` is returned as it is."""
    if isinstance(path, Model):
        return path
    document = _read(path)
    try:
        if whole("its version", document["version"], 1, 2**31) <= VERSION:
            intact = document.pop("checksum") == listing.digest(document)
            require(intact, "its content does not match its checksum.")
            return _model(migrate(document))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        cause = error if isinstance(error, McutrainError) else "a part is missing or malformed."
        raise McutrainError(f"{path} is damaged: {cause} Restore it or train again.") from error
    raise McutrainError(
        f"{path} has model format {document['version']}, and this mcutrain reads up to {VERSION}. "
        "Upgrade mcutrain."
    )


def _read(path: PathLike) -> dict[str, Any]:
    content = read_file(path, MAX_BYTES + 1, "the model")
    require(len(content) <= MAX_BYTES, f"{path} is over the {MAX_BYTES >> 20} MiB of a model file.")
    not_a_model = f"{path} is not a model file, or is damaged. `mcutrain train` makes one."
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise McutrainError(not_a_model) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise McutrainError(not_a_model)
    return document


def _model(document: dict[str, Any]) -> Model:
    program = listing.from_json(document["program"])
    training = read_training(document["training"], program, len(document["classes"]))
    tensor = document["tensor"]
    return Model(
        program=program,
        task=document["task"],
        features=tuple(
            Feature(**each | {key: tuple(each[key]) for key in ("categories", "missing")})
            for each in document["features"]
        ),
        targets=tuple(Result(**each) for each in document["targets"]),
        classes=tuple(document["classes"]),
        extras=tuple(Result(**each) for each in document["extras"]),
        window=document["window"],
        horizon=document["horizon"],
        image=tuple(document["image"]),
        gives_image=bool(document["gives_image"]),
        tensor=None
        if tensor is None
        else InputTensor(**tensor | {"shape": tuple(tensor["shape"])}),
        training=training,
        scores=read_scores(document["scores"], training),
        schema=Schema.from_json(document["schema"]),
    )
