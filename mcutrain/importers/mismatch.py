"""Signs, in its answers, that the data is not laid out as the original's training rows were."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError, listed
from mcutrain.importers.agreement import Original
from mcutrain.program.operations import Floats

_FEWEST_ROWS, _MOST_ROWS = 20, 500
_MOST_SWAPPED_COLUMNS, _CONFIRMED_PAIRS = 20, 3
_BARELY_BETTER = 0.2  # of the way from guessing to being always right
_CLEAR_GAIN = 4  # standard errors
_AS_IT_IS = "To import it as it is, give the data without its target."


def refuse_mismatched(original: Original, dataset: Dataset) -> None:
    """Raise if the columns or the classes are in another order, or the scaling is missing."""
    if dataset.answers is None or len(dataset) < _FEWEST_ROWS:
        return
    rows = dataset.take(np.random.default_rng(0).permutation(len(dataset))[:_MOST_ROWS])
    predicted = original.predict(rows)
    finding = (
        _reordered_classes(rows, predicted)
        or _swapped_columns(original, rows, predicted)
        or _guessing(rows, predicted)
    )
    if finding:
        raise McutrainError(f"{original.traced.name} {finding} {_AS_IT_IS}")


def _losses(rows: Dataset, predicted: NDArray[Any]) -> Floats:
    if rows.task == "classify":
        return np.asarray(predicted != rows.answers, np.float64)
    return np.asarray(np.abs(predicted - rows.answers).mean(axis=1))


def _is_clear(gains: Floats) -> bool:
    return bool(gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains)))


def _reordered_classes(rows: Dataset, predicted: NDArray[Any]) -> str | None:
    if rows.task != "classify":
        return None
    count = len(rows.classes)
    pairs = np.bincount(predicted * count + rows.answers, minlength=count * count)
    meant = pairs.reshape(count, count).argmax(axis=1)
    gains = _losses(rows, predicted) - _losses(rows, meant[predicted])
    if len(set(meant)) < count or gains.mean() < _BARELY_BETTER or not _is_clear(gains):
        return None
    order = listed([rows.classes[index] for index in meant], count)
    return f"has outputs that seem to stand for {order}. If so, give --classes."


def _swapped_columns(original: Original, rows: Dataset, predicted: NDArray[Any]) -> str | None:
    """Only columns that were taken by position can be out of order."""
    count = len(rows.features)
    is_window = len({feature.name for feature in rows.features}) < count
    if original.traced.names or rows.image or is_window or count > _MOST_SWAPPED_COLUMNS:
        return None
    numbers = [at for at, feature in enumerate(rows.features) if not feature.categories]
    # An export with a fixed batch of 1 runs row by row, so a few rows rank the pairs first.
    few = rows.take(slice(_FEWEST_ROWS))
    ranked = sorted(combinations(numbers, 2), key=lambda it: _swapped(original, few, it).mean())
    losses = _losses(rows, predicted)
    for pair in ranked[:_CONFIRMED_PAIRS]:
        swapped = _swapped(original, rows, pair)
        if swapped.mean() < losses.mean() / 2 and _is_clear(losses - swapped):
            names = listed([rows.features[at].name for at in pair])
            return (
                f"takes its inputs by position, and errs far less if the columns {names} of "
                f"{rows.name} change places. Put the columns in the order that it was trained with."
            )
    return None


def _swapped(original: Original, rows: Dataset, pair: tuple[int, int]) -> Floats:
    order = np.arange(len(rows.features))
    order[list(pair)] = pair[::-1]
    try:
        return _losses(rows, original.predict(replace(rows, readings=rows.readings[:, order])))
    except McutrainError:  # this order overflows, so it is not the right one
        return np.full(len(rows), np.inf)


def _guessing(rows: Dataset, predicted: NDArray[Any]) -> str | None:
    answers = np.asarray(rows.answers)
    if rows.task == "classify":
        totals, right = np.bincount(answers), 1 - _losses(rows, predicted)
        recalls = np.bincount(answers, right)[totals > 0] / totals[totals > 0]
        chance = 1 / len(recalls)
        margin = _BARELY_BETTER * (1 - chance)
        poor = recalls.mean() < chance + margin and right.mean() < totals.max() / len(rows) + margin
    else:
        poor = np.square(predicted - answers).mean() > answers.var(axis=0).mean() > 0
    if not poor:
        return None
    what = "classes" if rows.task == "classify" else "target"
    return (
        f"is hardly better than a guess on {rows.name}. Check that it was trained for the same "
        f"{what}, and the order of the columns. If they were scaled outside the model, say how "
        "with --mean and --std (for pixels from 0 to 1, --std 255)."
    )
