"""The made-up inputs that verification sends beside a user's rows."""

import numpy as np

from mcutrain.data.sound.clips import FULL_SCALE
from mcutrain.model.model import Model
from mcutrain.model.raw_inputs import raw_codes
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, MISSING, Ints, Trees

_EXTREMES = (MISSING, MISSING + 1, -LIMIT, -1, 0, 1, LIMIT, 2**31 - 1)
_ODD_ROW_SHARE = 0.1
_LONGEST_GAP = 5
_MOST_TIES, _ROWS_FOR_TIES = 32, 64
_SAMPLE_BITS = 16
_BURST_SAMPLES = 700  # longer than a frame at 16 kHz, so that some frames are all of one level


def range_ends(model: Model) -> Ints:
    """Rows with all inputs at or just past an end of their usual range, extreme, or missing,
    and rows of the columns' error codes."""
    low, high = _usual_range(model)
    ends = [low, high, low - 1, high + 1, *(np.full_like(low, each) for each in _EXTREMES)]
    codes = [raw_codes(feature) for feature in model.features] * model.window
    for turn in range(max(map(len, codes))):
        coded = np.array([own[turn % len(own)] if own else MISSING for own in codes])
        ends += [coded, coded + 1]
    return np.array(ends, np.int32)


def random_rows(model: Model, count: int, rng: np.random.Generator) -> Ints:
    """Mostly rows in the usual range; a tenth each of corners, outliers, and rows with extremes.

    For trees, the first few lie on thresholds.
    """
    low, high = _usual_range(model)
    shape = (count, len(low))
    rows = rng.integers(low, high, shape, endpoint=True)
    corners, outliers, spoilt = rng.random((3, count, 1)) < _ODD_ROW_SHARE
    rows = np.where(corners, np.where(rng.random(shape) < 0.5, low, high), rows)
    rows = np.where(outliers, rows + rng.integers(low - high - 1, high - low + 2, shape), rows)
    extreme = spoilt & (rng.random(shape) < 2 / (len(low) + 2))
    rows = np.where(extreme, rng.choice(_EXTREMES, shape), rows.clip(-LIMIT, LIMIT))
    for trees in model.program.trees[:1]:
        usual = rng.integers(low, high, (_ROWS_FOR_TIES, len(low)), endpoint=True)
        ties = _at_thresholds(trees, usual, rng)[: count // 4]
        rows[: len(ties)] = ties
    return rows.astype(np.int32)


def _at_thresholds(trees: Trees, rows: Ints, rng: np.random.Generator) -> Ints:
    """Pairs of rows, on a root's threshold and just past it, found by halving the way between two
    of `rows` that it parts. Every run meets a root."""
    roots = rng.permutation(trees.roots)[:_MOST_TIES]
    columns, thresholds = trees.columns[roots], trees.thresholds[roots]
    is_above = simulator.trace([trees.source], rows)[0][:, columns] > thresholds
    below, above = rows[is_above.argmin(axis=0)], rows[is_above.argmax(axis=0)]
    for _ in range(LIMIT.bit_length() + 1):
        middle = (below + above) // 2
        compared = simulator.trace([trees.source], middle)[0][np.arange(len(roots)), columns]
        is_past = (compared > thresholds)[:, None]
        below, above = np.where(is_past, below, middle), np.where(is_past, middle, above)
    return np.hstack([below, above]).reshape(-1, rows.shape[1])


def random_series(model: Model, count: int, rng: np.random.Generator) -> Ints:
    """Readings for a streaming model, with runs of missing ones."""
    readings = random_rows(model, count, rng)[:, : len(model.features)].copy()
    for start in rng.integers(count, size=count // 50):
        readings[start : start + rng.integers(1, _LONGEST_GAP + 1)] = MISSING
    for column, feature in enumerate(model.features):
        for code in raw_codes(feature):
            readings[rng.integers(count, size=count // 50), column] = code
    return readings


def random_sound(count: int, rng: np.random.Generator) -> Ints:
    """Bursts of noise at every level from silence to full scale, since a spectrum scales each frame
    by its energy. A few samples are extreme or missing."""
    shifts = rng.integers(_SAMPLE_BITS + 1, size=count // _BURST_SAMPLES + 1)
    samples = rng.integers(-FULL_SCALE, FULL_SCALE, count) >> shifts.repeat(_BURST_SAMPLES)[:count]
    samples[rng.integers(count, size=len(_EXTREMES))] = _EXTREMES
    return samples.astype(np.int32)[:, None]


def _usual_range(model: Model) -> tuple[Ints, Ints]:
    ends = [[each.low for each in model.features], [each.high for each in model.features]]
    low, high = model.encode(np.tile(np.array(ends, np.float64), model.window)).astype(np.int64)
    return low, high
