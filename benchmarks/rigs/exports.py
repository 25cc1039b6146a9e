"""The ONNX files that real exporters wrote, and the data of each."""

from functools import cache
from pathlib import Path

import numpy as np
from sklearn import datasets

EXPORTS = Path(__file__).parents[2] / "tests" / "importers" / "exports"


@cache
def rows_of(export):
    """The frame and the answers that a file in `EXPORTS` was made for."""
    load = getattr(datasets, f"load_{export.split('-')[0]}")
    frame, answers = load(return_X_y=True, as_frame=True)
    if "named" in export:
        answers = answers.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    if "columns" in export:
        shades = np.array(["pale", "red", "dark"])[np.digitize(frame.color_intensity, [4, 6])]
        frame = frame.assign(shade=shades)
    return frame, answers
