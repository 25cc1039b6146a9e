"""Models that answer from a window: classes of movement with their events, and virtual sensors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcutrain.data.series.series import Series
from mcutrain.data.series.splits import recordings_by_class
from mcutrain.errors import McutrainError, counted, listed, quoted
from mcutrain.families.family import Fit
from mcutrain.families.series.debouncing import Steady
from mcutrain.families.series.events import (
    Events,
    EventTrainer,
    are_gestures,
    idle_classes,
    recordings_of,
)
from mcutrain.families.series.features import SHORTEST_SUMMARY
from mcutrain.families.series.heads import Architecture, Head, Trainer
from mcutrain.families.series.options import SeriesOptions
from mcutrain.families.series.push import holding
from mcutrain.families.series.windows import Windows
from mcutrain.metrics.events import NO_EVENT
from mcutrain.model.model import Model
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import Constant, Join, Value, Where
from mcutrain.program.operations.vectors import joined, part
from mcutrain.progress import Progress

_DECISIONS_PER_WINDOW = 12  # a gesture looks complete for a quarter of a window, so for three
_FEWEST_WINDOWS = 8  # two for each fold
_SHIFTS_PER_WINDOW = 8  # a gesture that is an eighth of a window early or late is still whole


def fit_classifier(series: Series, options: SeriesOptions, seed: int, progress: Progress) -> Fit:
    """The classes of windows, and the events of a stream."""
    window = options.window
    for label, found in zip(series.classes, recordings_by_class(series, window), strict=True):
        if not found:
            raise McutrainError(
                f"{series.name} has no recording of {quoted(label)} with "
                f"{counted(window, 'reading')} in a "
                "row. Use a shorter --window."
            )
    idle = idle_classes(series.classes, options.idle)
    shift = (
        window // _SHIFTS_PER_WINDOW if options.shift is None else min(options.shift, window - 1)
    )
    hop = options.hop or max(window // _DECISIONS_PER_WINDOW, 1)
    shifted, aligned = (Windows.of_classes(series, window, each, seed) for each in (shift, 0))
    trainer = Trainer(shifted, aligned, options, seed)
    design, temperature = trainer.best(progress)
    head = trainer.fit(design, temperature, progress=progress)
    notes = [
        f"Windows of {window} readings; the classes are told apart by {head.description}"
        f"{_each_hop(hop)}."
    ]
    events = None
    if window >= SHORTEST_SUMMARY and len(idle) < len(series.classes):
        kinds = [NO_EVENT if label in idle else at for at, label in enumerate(series.classes)]
        events = _events(
            aligned, trainer, design, head, kinds, replace(options, hop=hop), seed, progress
        )
        notes.append(events.note + (f" No event is given for {listed(idle)}." if idle else ""))
    model = _streaming(head, hop, events)
    training = replace(model.training, idle=idle)
    own = head.model.program.layers
    if own and (further := model.program.layers[len(own) :]):
        training = replace(
            training, shape=f"{training.shape or _sizes(own)} and {_sizes(further)} for events"
        )
    return Fit(replace(model, training=training), tuple(notes))


def _sizes(layers: Sequence[Value]) -> str:
    return "-".join(str(it.size) for it in (layers[0].sources[0], *layers))


def _events(
    windows: Windows,
    trainer: Trainer,
    design: Architecture,
    head: Head,
    kinds: list[int],
    options: SeriesOptions,
    seed: int,
    progress: Progress,
) -> Events:
    series, window = windows.series, windows.length
    out = trainer.folds[0] if trainer.folds else np.zeros(len(series), np.bool_)
    shortest = window - window // _SHIFTS_PER_WINDOW
    every, known, held_out = (
        recordings_of(series.take(ticks), windows.raw[ticks], shortest) if ticks.any() else []
        for ticks in (np.ones_like(out), ~out, out)
    )
    events = EventTrainer(every, known, held_out, kinds, window, options.hop or 1, seed)
    if are_gestures([each for each in every if kinds[each.label] != NO_EVENT], window):
        return events.for_gestures(head, options.learner.steps, progress)
    return events.for_activities(head, lambda: trainer.fit(design, fold=0))


def fit_sensor(series: Series, options: SeriesOptions, seed: int, progress: Progress) -> Fit:
    """Quantities, from a window of other columns that ends on the same tick."""
    windows = Windows.of_quantities(series, options.window)
    if len(windows) < _FEWEST_WINDOWS:
        raise McutrainError(
            f"{series.name} has only {counted(len(windows), 'window')} of "
            f"{counted(options.window, 'reading')} that "
            f"end on an answer, and {_FEWEST_WINDOWS} are needed. Use a shorter --window."
        )
    trainer = Trainer(windows, windows, options, seed)
    head, hop = trainer.fit(trainer.best(progress)[0], progress=progress), options.hop or 1
    note = f"A virtual sensor: {listed(series.targets)} from {head.description}{_each_hop(hop)}."
    return Fit(_streaming(head, hop, None), (note,))


def _each_hop(hop: int) -> str:
    return f", every {hop:,} readings" if hop > 1 else ""


def _streaming(head: Head, hop: int, events: Events | None) -> Model:
    """The head's model with a push. In a run, which has no past, events are not debounced."""
    model, features = head.model, head.features
    answers = output = model.program.output
    if events and isinstance(events.debouncer, Steady):
        output = Join([answers, events.candidate, Constant(NO_EVENT)])
    elif events:
        output = Join([answers, events.candidate])
    reading, ready, updates = holding(features.scale(1), model.window)
    call, running = features.pushed(reading, hop, output)
    pushed: Value = call.labelled("answers")
    between = {}
    if events:
        candidate = Where(ready, part(pushed, [answers.size]), Constant(NO_EVENT))
        extras, debouncing = events.debouncer.lower(candidate)
        pushed, updates = joined([part(pushed, range(answers.size)), *extras]), updates | debouncing
        between = {pushed.size - 1: NO_EVENT} if hop > 1 else {}
    stream = Stream(pushed, ready, updates | running, model.window % hop, between)
    extra_results = events.debouncer.extras if events else ()
    program = Program(features.scaled, call.output, stream)
    return replace(model, program=program, extras=(*model.extras, *extra_results))
