"""The scores of a Kohonen map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.metrics.classes import class_scores
from mcutrain.model.model import Model
from mcutrain.model.records import Scores
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, Floats

_MOST_ROWS = 10_000  # more would not change a mean's third digit


def unit_places(shape: Sequence[int]) -> Floats:
    """Each unit's row and column."""
    return np.indices(shape, np.float64).reshape(2, -1).T


def map_scores(model: Model, rows: Dataset, how: str) -> Scores:
    """The integer map's errors: the mean distance to the winner, and how often the runner-up is
    not one of its eight neighbours. A labelled map also has a classifier's scores."""
    if model.training.map is None:
        raise McutrainError("a model whose task is to cluster has no accuracy or RMSE.")
    shape = model.training.map.shape
    raw = model.encode(rows.readings[:: (len(rows) - 1) // _MOST_ROWS + 1])
    near, outputs = simulator.trace([model.program.layers[-1], model.program.output], raw)
    first = near.argmax(axis=1)
    near[np.arange(len(near)), first] = -LIMIT
    places = unit_places(shape)
    broken = float(np.mean(np.abs(places[first] - places[near.argmax(axis=1)]).max(axis=1) > 1))
    distances = outputs[:, -1] * model.extras[-1].scale
    return replace(
        class_scores(model, rows, how) if model.classes else Scores(rows=len(rows), scored_on=how),
        quantisation_error=float(distances.mean()),
        topographic_error=broken,
        summary=[
            f"Map of {shape[0]} x {shape[1]} units, of which {len(np.unique(first))} win on "
            f"{how}; topographic error {broken:.1%}.",
            f"Distance to the winner: {distances.mean():.4g} on average (the quantisation error), "
            f"and up to {np.quantile(distances, 0.99):.4g} for 99% of the rows.",
        ],
    )
