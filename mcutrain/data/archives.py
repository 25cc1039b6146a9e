"""NumPy's .npz and .npy files."""

import os
import warnings
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.reading import MAX_FILE_BYTES
from mcutrain.errors import McutrainError

_INPUT_NAMES = ("x", "x_train", "data", "inputs", "features", "images", "arr_0")
_ANSWER_NAMES = ("y", "y_train", "target", "targets", "labels", "arr_1")
_SHORTEST_RECORDING, _READINGS_PER_CHANNEL = 8, 4
# What the zip, its compression, and the Python literal that heads each array may raise.
_DAMAGE = (
    *(BadZipFile, OSError, RuntimeError, EOFError, zlib.error),
    *(ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError),
)


def is_archive(name: str) -> bool:
    """Whether a file is named as one of NumPy's."""
    return Path(name).suffix.lower() in (".npz", ".npy")


def read_archive(name: str) -> tuple[Any, Any, tuple[Any, Any] | None]:
    """Inputs, answers or None, and `x_test` with `y_test`. Other arrays are columns by name."""
    # Python warns of odd spellings in a damaged header, which NumPy then refuses anyway.
    with Path(name).open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_size(name, os.fstat(file.fileno()).st_size)
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return _checked(content), None, None
            _check_size(name, sum(member.file_size for member in content.zip.infolist()))
            columns = {key: _checked(member) for key, member in content.items()}
        except McutrainError:
            raise
        except _DAMAGE as error:
            raise McutrainError(
                f"{name} is damaged, or holds other things than numbers, times and text. "
                "Save plain arrays with numpy.savez."
            ) from error
    arrays = {key.lower(): array for key, array in columns.items()}
    inputs = next((arrays[key] for key in _INPUT_NAMES if key in arrays), None)
    answers = next((arrays[key] for key in _ANSWER_NAMES if key in arrays), None)
    if inputs is None or (inputs.ndim == 1 and len(arrays) > 2):
        return columns, None, None
    has_test = "x_test" in arrays and "y_test" in arrays
    return inputs, answers, (arrays["x_test"], arrays["y_test"]) if has_test else None


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise McutrainError(f"{name} has over {MAX_FILE_BYTES:,} bytes, the limit. Use part of it.")


def recording_length(name: str) -> int | None:
    """The readings of each recording, if an archive's inputs are (recording, reading, channel).

    Grey images have three dimensions too, but are far less oblong.
    """
    shape = np.shape(inputs) if isinstance(inputs := read_archive(name)[0], np.ndarray) else ()
    if len(shape) != 3 or shape[1] < max(_SHORTEST_RECORDING, _READINGS_PER_CHANNEL * shape[2]):
        return None
    return int(shape[1])


def _checked(member: object) -> NDArray[Any]:
    """A member of an archive, with text that is stored as bytes decoded."""
    if not isinstance(member, np.ndarray) or member.dtype.kind not in "fiubMSU":
        raise ValueError("no array of numbers, times or text")
    if member.dtype.kind == "S":
        return np.strings.decode(member, "utf-8")
    if member.dtype.kind == "U":  # NumPy loads any four bytes as a character, and fails later
        member.tobytes().decode("utf-32-be" if member.dtype.str[0] == ">" else "utf-32-le")
    return member
