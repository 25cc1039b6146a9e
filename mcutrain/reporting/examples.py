"""The rows, stretches or clips of the user's data that the playground steps through, as JSON.

Each has its `readings`, the `place` where the data has it, and its `truth` if the data knows it.
"""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, spread
from mcutrain.data.series.series import UNLABELLED, Series, forecast_ends, runs
from mcutrain.data.sound.clips import Clips
from mcutrain.files import file_name
from mcutrain.reporting.subject import Subject, shuffled

Example = dict[str, Any]

_MOST_EXAMPLES = 20
_MOST_VALUES = 30_000  # about 200 kB of the page
_MOST_SAMPLES = 200_000  # about 500 kB
_MOST_CLIP_S = 8
_STRETCH_WINDOWS, _SHORTEST_STRETCH = 6, 400  # long enough for an event, or an alarm to settle
_FLOAT32_WHOLE = 2**24


def examples_of(subject: Subject) -> list[Example]:
    """None without data."""
    rows = subject.rows
    if rows is None:
        return []
    if isinstance(rows, Clips):
        return _clips(rows)
    if isinstance(rows, Series):
        stretches = _stretches(subject, rows)
        return [_stretch(subject, rows, each) for each in stretches]
    return [_row(rows, at) for at in shuffled(len(rows))[: _count(rows.readings.shape[1])]]


def _count(values: int) -> int:
    return min(_MOST_EXAMPLES, _MOST_VALUES // values + 1)


def _row(rows: Dataset, at: int) -> Example:
    number = at + 1 if rows.numbers is None else rows.numbers[at]
    place = file_name(rows.files[at]) if rows.files else f"row {number:,} of {file_name(rows.name)}"
    return {"readings": _numbers(rows.readings[at]), "place": place, "truth": _truth(rows, at)}


def _truth(rows: Dataset, at: int) -> str | list[float | None] | None:
    if rows.answers is None:
        return None
    if not rows.classes:
        return _numbers(rows.answers[at])
    return None if rows.answers[at] == UNLABELLED else str(rows.classes[rows.answers[at]])


def _stretches(subject: Subject, series: Series) -> list[slice]:
    """A forecast's window with some readings before and after it, or longer parts of a stream."""
    model, channels = subject.model, len(series.features)
    if model.horizon and not subject.has("anomaly"):
        ends = forecast_ends(series, model.window, model.horizon)
        ends = ends[spread(len(ends), _count((2 * model.window + model.horizon) * channels))]
        firsts = np.searchsorted(series.recordings, series.recordings[ends])
        starts = np.maximum(firsts, ends + 1 - model.window - model.window // 2)
        return [slice(*each) for each in zip(starts, ends + 1 + model.horizon, strict=True)]
    length = max(_STRETCH_WINDOWS * model.window, _SHORTEST_STRETCH)
    length -= length % model.program.hop  # so that decisions fall as they do in the whole stream
    parts = [
        slice(start, min(start + length, run.stop))
        for run in runs(series.recordings)
        for start in range(run.start, run.stop - model.window + 1, length)
    ]
    count = _count(max((each.stop - each.start for each in parts), default=1) * channels)
    # Alarms and events may be rare, so parts that have one come first.
    happens = _happenings(subject)
    lively = [at for at, part in enumerate(parts) if happens[part].any()]
    chosen = [lively[at] for at in spread(len(lively), -(-count // 2))]
    chosen += spread(len(parts), count).tolist()
    return [parts[at] for at in list(dict.fromkeys(chosen))[:count]]


def _happenings(subject: Subject) -> NDArray[np.bool_]:
    assert subject.rows is not None
    happens = np.zeros(len(subject.rows), np.bool_)
    for name, least in (("event", 0), ("anomaly", 1)):
        if subject.has(name):
            outputs, ready = subject.played
            happens |= ready & (np.asarray(subject.model.extra(name, outputs))[:, 0] >= least)
    return happens


def _stretch(subject: Subject, series: Series, part: slice) -> Example:
    ticks = range(part.start, part.stop)
    numbers = np.array(ticks) + 1 if series.numbers is None else series.numbers[part]
    numbers = numbers[numbers > 0]  # a tick that the clock skipped is no row
    place = file_name(series.name)
    if len(numbers):
        place = f"rows {numbers.min():,} to {numbers.max():,} of {place}"
    return {
        "readings": _numbers(series.readings[part]),
        "place": place,
        "truth": None if series.answers is None else [_truth(series, at) for at in ticks],
        "now": len(ticks) - 1 - subject.model.horizon,
    }


def _clips(clips: Clips) -> list[Example]:
    examples, room = list[Example](), _MOST_SAMPLES
    for at in shuffled(len(clips))[:_MOST_EXAMPLES]:
        samples = clips.samples[at][: _MOST_CLIP_S * clips.rate]
        if examples and len(samples) > room:
            break
        room -= len(samples)
        place = file_name(clips.files[at]) if clips.files else f"clip {at + 1:,}"
        if len(samples) < len(clips.samples[at]):
            place = f"the first {_MOST_CLIP_S} s of {place}"
        encoded = base64.b64encode(samples.astype("<i2").tobytes()).decode()
        examples.append({"samples": encoded, "place": place, "truth": _truth(clips, at)})
    return examples


def _numbers(values: NDArray[Any]) -> list[float | None]:
    return [_number(each) for each in values.ravel().tolist()]


def _number(value: float) -> float | None:
    """The fewest digits that give the model the same input. JSON has no NaN."""
    if not math.isfinite(value):
        return None
    if value == int(value):
        return int(value)
    return value if abs(value) >= _FLOAT32_WHOLE else float(str(np.float32(value)))
