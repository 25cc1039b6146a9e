"""What surrounds a model's members in its file: the format's name, its version and a checksum."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.files import PathLike, read_file, write_file
from mcutrain.model.migrations import VERSION, Document, migrate
from mcutrain.program import listing
from mcutrain.program.operations.value import require, whole

FORMAT = "mcutrain-model"
MAX_BYTES = 64 * 2**20
_IMPORTABLE = (".tflite", ".lite", ".tfl", ".onnx")

_Made = TypeVar("_Made")


def write(path: PathLike, members: Document) -> Path:
    """Write a model file that holds `members`, atomically."""
    members = {"format": FORMAT, "version": VERSION, **members}
    # The checksum is of the document as it will be read: keys as text, and null for NaN.
    document = json.loads(json.dumps(members, default=_plain), parse_constant=lambda _: None)
    document["checksum"] = listing.digest(document)
    lines = (f'"{key}": {json.dumps(it, separators=(",", ":"))}' for key, it in document.items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    require(len(text) <= MAX_BYTES, f"the model is over the limit of {MAX_BYTES >> 20} MiB.")
    return write_file(path, text)


def _plain(item: np.ndarray | np.generic) -> object:
    return item.tolist()


def read(path: PathLike, make: Callable[[Document], _Made]) -> _Made:
    """What `make` makes of a file's members, once they are checked and in today's format."""
    document = _parsed(path)
    try:
        if whole("its version", document["version"], 1, 2**31) <= VERSION:
            intact = document.pop("checksum") == listing.digest(document)
            require(intact, "its content does not match its checksum.")
            return make(migrate(document))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        cause = error if isinstance(error, McutrainError) else "a part is missing or malformed."
        raise McutrainError(f"{path} is damaged: {cause} Restore it or train again.") from error
    raise McutrainError(
        f"{path} has model format {document['version']}, and this mcutrain reads up to {VERSION}. "
        "Upgrade mcutrain."
    )


def _parsed(path: PathLike) -> Document:
    content = read_file(path, MAX_BYTES + 1, "the model")
    require(
        content.startswith(b"{") or Path(path).suffix.lower() not in _IMPORTABLE,
        f"{path} must be imported first. `mcutrain import` makes a model file of it.",
    )
    require(len(content) <= MAX_BYTES, f"{path} is over the {MAX_BYTES >> 20} MiB of a model file.")
    not_a_model = f"{path} is not a model file, or is damaged. `mcutrain train` makes one."
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise McutrainError(not_a_model) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise McutrainError(not_a_model)
    return document
