"""The `push` entry point: stand-ins for missing readings, when it is ready, and a forecast's."""

from collections.abc import Sequence

import numpy as np

from mcutrain.families.series.anomaly import EXTRAS, Detector
from mcutrain.families.series.examples import History
from mcutrain.families.series.levels import Transforms
from mcutrain.program.fixedpoint import is_missing
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    Infer,
    Input,
    Join,
    Reduce,
    Rescale,
    State,
    Value,
    Where,
    Window,
)
from mcutrain.program.operations.vectors import Reduction, joined, part


def holding(reading: Rescale, window: int) -> tuple[Value, Value, dict[State, Value]]:
    """A scaled `reading` in which a column's latest value stands in for a missing one, whether
    `window` readings have come, and the state behind both."""
    bounds, missing = reading.bounds.with_zero(), is_missing(reading.source).labelled("missing")
    latest = State(bounds.low, bounds.high).labelled("latest reading")
    filled = _filled(missing, latest, reading)
    count, counting = _counted(_extreme("min", missing), window)
    return filled, _is_ready(count, window), {latest: filled, **counting}


def forecasting_program(
    history: History,
    curves: Transforms,
    scaled: Value,
    forecast: Value,
    detector: Detector | None,
    hop: int = 1,
) -> Program:
    """A program in which a target's forecast stands in for its missing reading. Until the window
    is full, in the other columns, and with a `hop`, the latest reading does.

    With a `detector`, a sensor that is dead from the reset on makes it ready too, so that its alarm
    is heard. The training medians then stand in."""
    targets, channels = history.series.target_columns, len(history.series.features)
    raw, window = Input(channels), history.window
    missing, level = is_missing(raw).labelled("missing"), history.levels.scaled(raw).value
    expected = State(level.bounds.low, level.bounds.high).labelled("expected reading")
    absent = _extreme("max", part(missing, detector.needed if detector else targets))
    count, updates = _counted(absent, detector.settling(window) if detector else window)
    ready = _is_ready(count, window)
    if detector:
        stands_in = Where(count, missing, Constant(0))
        filled: Value = Where(stands_in, expected, level).labelled("filled reading")
    else:
        filled = _filled(missing, expected, level)
    curved = curves.forward(filled)
    curved_expected: Value = expected
    if detector and curves.by_column:  # as one value, the two share the curve's code
        both = curves.forward(Join([filled, expected]))
        curved, curved_expected = (part(both, at) for at in np.arange(both.size).reshape(2, -1))

    output = Join([forecast, Constant(np.zeros(len(EXTRAS)))]) if detector else forecast
    recent: Value = Window(curved, window).labelled("readings")
    pushed: Value = Infer(recent if hop == 1 else Every(recent, hop), scaled, output)
    next_step = part(pushed.labelled("forecast"), np.arange(len(targets)) * history.horizon)
    updates[expected] = filled
    if hop == 1:
        updates[expected] = Where(ready, _replaced(filled, targets, next_step), filled)
    if detector:
        errors = Combine("subtract", curved, curved_expected).labelled("forecast error")
        extras, is_dead, watching = detector.lower(filled, curved, errors, absent, count, window)
        pushed = Join([part(pushed, np.arange(forecast.size)), *extras])
        ready = Combine("max", ready, is_dead)
        updates |= watching
    phase = window % (detector.hop if detector else hop)
    return Program(scaled, output, Stream(pushed, ready, updates, phase))


def _filled(missing: Value, stand_in: Value, reading: Rescale) -> Value:
    """A scaled `reading`, whose own value for a missing one is then never used."""
    return Where(missing, stand_in, reading.replace(missing=None)).labelled("filled reading")


def _counted(absent: Value, most: int) -> tuple[Value, dict[State, Value]]:
    """The real readings so far, this one among them, counted up to `most`."""
    before = State(0, most).labelled("readings seen")
    count = Combine("add", before, Combine("subtract", Constant(1), absent))
    return count.labelled("readings so far"), {before: count}


def _is_ready(count: Value, window: int) -> Value:
    """Ready once `window` real readings have come, so that no value from the reset is left."""
    return Combine("at_least", count, Constant(window)).labelled("ready")


def _extreme(kind: Reduction, flags: Value) -> Value:
    return flags if flags.size == 1 else Reduce(kind, flags)


def _replaced(value: Value, places: Sequence[int], others: Value) -> Value:
    """`value` with `others` at `places`."""
    if len(places) == value.size:
        return part(others, np.argsort(places))
    sources = np.arange(value.size)
    sources[places] = value.size + np.arange(len(places))
    return part(joined([value, others]), sources)
