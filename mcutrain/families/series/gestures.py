"""Classes of movement: any family of classifier, on a window or on its summary."""

from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import Series, held
from mcutrain.data.series.splits import recordings_by_class, split_recordings
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.families.family import Fit
from mcutrain.families.series import scores
from mcutrain.families.series.graft import graft, whole_number_features
from mcutrain.families.series.options import Options
from mcutrain.families.series.push import holding_program
from mcutrain.families.series.summaries import SHORTEST_WINDOW, summarise
from mcutrain.model.columns import encode
from mcutrain.nn.graph import NARROW
from mcutrain.program import simulator
from mcutrain.program.operations import Input, Ints, Value
from mcutrain.progress import Progress
from mcutrain.quantise.policies import Centred
from mcutrain.quantise.tensor import WIDE

_MOST_WINDOWS = 30_000
_MOST_CELLS = 16_000_000
_WORTH_ACCURACY = 0.02


def fit(series: Series, options: Options, seed: int, progress: Progress) -> Fit:
    """Summaries, which need far fewer weights, unless whole windows validate clearly better."""
    for label, found in zip(
        series.classes, recordings_by_class(series, options.window), strict=True
    ):
        if not found:
            raise McutrainError(
                f"{series.name} has no recording of {quoted(label)} with {options.window:,} "
                "readings in a row. Use a shorter --window."
            )
    if options.summarise is None:
        summarised = options.window >= SHORTEST_WINDOW and _summaries_do(
            series, options, seed, progress
        )
    elif (summarised := options.summarise == "yes") and options.window < SHORTEST_WINDOW:
        raise UsageError(f"--summarise needs a --window of at least {SHORTEST_WINDOW}.")
    return _fit(series, options, summarised, seed, progress)


def _summaries_do(series: Series, options: Options, seed: int, progress: Progress) -> bool:
    rows = split_recordings(series, options.window)
    train, test = rows.train, rows.test
    if not rows.held_out or not isinstance(train, Series) or not isinstance(test, Series):
        return True

    def accuracy(summarised: bool) -> float:
        model = _fit(train, options, summarised, seed, progress).model
        return scores.score(model, test, "").accuracy or 0.0

    to_beat = accuracy(True) + _WORTH_ACCURACY
    return to_beat >= 1 or accuracy(False) <= to_beat


def _fit(series: Series, options: Options, summarised: bool, seed: int, progress: Progress) -> Fit:
    channels, window = len(series.features), options.window
    raw = encode(series.features, held(series))
    bits = WIDE if summarised else NARROW  # a summary gains from finer readings
    reading = Centred(series.features, raw).scaled(Input(channels), bits).value
    scaled = reading.replace(source=Input(window * channels))
    inputs: Value = summarise(scaled, channels) if summarised else scaled

    shift = window // 8 if options.shift is None else min(options.shift, window - 1)
    ticks, recordings, labels = _shifted_windows(series, window, shift, seed)
    rows = simulator.trace([inputs], raw[ticks].reshape(len(ticks), -1))[0]
    table = Dataset(
        name=series.name,
        features=whole_number_features(rows),
        readings=rows.astype(np.float32),
        task="classify",
        targets=series.targets,
        classes=series.classes,
        answers=labels,
        recordings=recordings,
        groups=None if series.groups is None else series.groups[ticks[:, 0]],
    )
    learnt = options.learner.fit(table, seed, progress).model
    program = holding_program(scaled, graft(learnt.program, inputs), reading, window)
    model = replace(learnt, program=program, features=series.features, window=window)
    what = f"{inputs.size} features of each window" if summarised else "each whole window"
    return Fit(
        model, (f"Windows of {window} readings, shifted by up to {shift}; classes from {what}.",)
    )


def _shifted_windows(series: Series, window: int, shift: int, seed: int) -> tuple[Ints, Ints, Ints]:
    """Each window's ticks, recording and class. A window may stick out of its recording by `shift`
    at either end, where the recording's first or last reading is repeated."""
    by_class = recordings_by_class(series, window - shift)
    labels = np.repeat(np.arange(len(by_class)), [len(found) for found in by_class])
    starts, stops = np.array([(run.start, run.stop) for found in by_class for run in found]).T
    counts = stops - starts - window + 2 * shift + 1
    chosen = np.arange(counts.sum())
    most = min(_MOST_WINDOWS, _MOST_CELLS // (window * len(series.features)))
    if len(chosen) > most:
        # Each recording keeps a window, so that a rare class is not lost.
        sample = np.random.default_rng(seed).choice(chosen, most, replace=False)
        chosen = np.union1d(sample, np.cumsum(counts) - counts // 2 - 1)
    recordings = np.searchsorted(np.cumsum(counts), chosen, side="right")
    first = chosen + (starts - shift - np.cumsum(counts) + counts)[recordings]
    ticks = first[:, None] + np.arange(window)
    ticks = ticks.clip(starts[recordings, None], stops[recordings, None] - 1)
    return ticks, recordings, labels[recordings]
