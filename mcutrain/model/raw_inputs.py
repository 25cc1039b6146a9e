"""What a program does with odd raw inputs: error codes, and readings beyond its range."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.model.columns import Feature, Readings, encode
from mcutrain.model.model import Model
from mcutrain.program import simulator
from mcutrain.program.operations import MISSING, Input, Mask, Rescale, Value
from mcutrain.program.rewriting import rewrite


def raw_codes(feature: Feature) -> list[int]:
    """The raw inputs that stand for a column's error codes."""
    codes = np.array(feature.missing, np.float64).reshape(-1, 1)
    return sorted(set(encode([feature], codes)[:, 0].tolist()))


def with_codes_masked(model: Model) -> Model:
    """The model, whose entry points now first turn each column's codes into missing readings."""
    pairs = [(at, code) for at, each in enumerate(model.features) for code in raw_codes(each)]
    if not pairs or any(isinstance(step, Mask) for step in model.program.scale.steps):
        return model
    columns, codes = zip(*pairs, strict=True)

    def masked(value: Value) -> Value | None:
        if not isinstance(value, Input):
            return None
        return Mask(value, len(model.features), columns, codes).labelled("without error codes")

    return replace(model, program=rewrite(model.program, masked))


@dataclass(frozen=True)
class Limit:
    """Raw inputs of a column saturate below `low` and above `high`, unless they are `codes`."""

    column: int
    low: int
    high: int
    codes: list[int]


def limits(model: Model) -> list[Limit]:
    """The range of each column of numbers that the model uses. Pixels have none to speak of."""
    clamps = [
        step
        for step in model.program.scale.steps
        if isinstance(step, Rescale) and isinstance(step.source, Input | Mask)
    ]
    if not model.has_columns or len(clamps) != 1:
        return []
    lows, highs = (np.resize(ends, len(model.features)) for ends in (clamps[0].low, clamps[0].high))
    found = []
    for column, feature in enumerate(model.features):
        low, high = int(lows[column]), int(highs[column])
        if low < high and not feature.categories:
            found.append(Limit(column, low, high, raw_codes(feature)))
    return found


def saturated(model: Model, readings: Readings) -> NDArray[np.bool_]:
    """Which cells of rows of single readings lie beyond the model's range."""
    beyond, ranges = np.zeros(readings.shape, np.bool_), limits(model)
    if model.tensor and model.tensor.scale:
        raw, ends = model.encode_readings(readings), model.program.scaled.bounds
        beyond[:] = (raw != MISSING) & ((raw < ends.low.min()) | (raw > ends.high.max()))
        return beyond
    for batch in simulator.batches(len(readings), [Input(readings.shape[1])]) if ranges else ():
        raw = encode(model.features, readings[batch])
        for limit in ranges:
            cells = raw[:, limit.column]
            outside = np.flatnonzero((cells < limit.low) | (cells > limit.high))
            if len(outside):
                is_reading = ~np.isin(cells[outside], [MISSING, *limit.codes])
                beyond[batch.start + outside[is_reading], limit.column] = True
    return beyond
