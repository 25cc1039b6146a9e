"""NumPy's .npz and .npy files."""

from pathlib import Path
from typing import Any

import numpy as np

from mcutrain.errors import McutrainError

_INPUT_NAMES = ("x", "x_train", "data", "inputs", "features", "images", "arr_0")
_ANSWER_NAMES = ("y", "y_train", "target", "targets", "labels", "arr_1")


def is_archive(name: str) -> bool:
    """Whether a file is named as one of NumPy's."""
    return Path(name).suffix.lower() in (".npz", ".npy")


def read_archive(name: str) -> tuple[Any, Any, tuple[Any, Any] | None]:
    """Inputs, answers or None, and `x_test` with `y_test`. Other arrays are columns by name."""
    from zipfile import BadZipFile

    try:
        with Path(name).open("rb") as file:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content, None, None
            columns = dict(content)
    except (ValueError, EOFError, BadZipFile) as error:
        raise McutrainError(f"{name} is damaged, or holds objects rather than arrays.") from error
    arrays = {key.lower(): array for key, array in columns.items()}
    inputs = next((arrays[key] for key in _INPUT_NAMES if key in arrays), None)
    answers = next((arrays[key] for key in _ANSWER_NAMES if key in arrays), None)
    if inputs is None or (inputs.ndim == 1 and len(arrays) > 2):
        return columns, None, None
    has_test = "x_test" in arrays and "y_test" in arrays
    return inputs, answers, (arrays["x_test"], arrays["y_test"]) if has_test else None
