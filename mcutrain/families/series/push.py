"""The `push` entry point: the window, stand-ins for missing readings, and when it is ready."""

from collections.abc import Sequence

import numpy as np

from mcutrain.families.series import anomaly
from mcutrain.families.series.examples import History
from mcutrain.families.series.levels import Curves, joined, part
from mcutrain.program.fixedpoint import is_missing
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import (
    Combine,
    Constant,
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
from mcutrain.program.operations.vectors import Reduction


def holding_program(scaled: Value, output: Value, reading: Rescale, window: int) -> Program:
    """A program in which the latest reading of a column stands in for a missing one."""
    bounds = reading.bounds.with_zero()
    latest = State(bounds.low, bounds.high)
    filled = Where(is_missing(reading.source), latest, reading)
    absent = _extreme("min", is_missing(reading.source))
    ready, counting = _readiness(absent, window)
    pushed = Infer(Window(filled, window), scaled, output)
    return Program(scaled, output, Stream(pushed, ready, {latest: filled, **counting}))


def forecasting_program(
    history: History, curves: Curves, scaled: Value, forecast: Value, limits: anomaly.Limits | None
) -> Program:
    """A program in which a target's forecast stands in for its missing reading. Until the window
    is full, and in the other columns, the latest reading does."""
    targets, channels = history.series.target_columns, len(history.series.features)
    raw = Input(channels)
    missing, level = is_missing(raw), history.levels.lower(raw)
    expected = State(level.bounds.low, level.bounds.high)
    filled = Where(missing, expected, level)
    absent = _extreme("max", part(missing, targets))
    ready, updates = _readiness(absent, history.window)
    curved = curves.forward(filled)

    output = Join([forecast, Constant(np.zeros(len(anomaly.EXTRAS)))]) if limits else forecast
    pushed: Value = Infer(Window(curved, history.window), scaled, output)
    next_step = part(pushed, np.arange(len(targets)) * history.horizon)
    updates[expected] = Where(ready, _replaced(filled, targets, next_step), filled)
    if limits:
        error = Combine("subtract", part(curved, targets), part(curves.forward(expected), targets))
        extras, doubting = anomaly.lower(limits, error, absent, ready, history.window)
        pushed = Join([part(pushed, np.arange(forecast.size)), *extras])
        updates |= doubting
    return Program(scaled, output, Stream(pushed, ready, updates))


def _readiness(absent: Value, window: int) -> tuple[Value, dict[State, Value]]:
    """Ready once `window` real readings have come, so that no value from the reset is left."""
    count = State(0, window)
    counted = Where(absent, count, Combine("add", count, Constant(1)))
    return Combine("at_least", counted, Constant(window)), {count: counted}


def _extreme(kind: Reduction, flags: Value) -> Value:
    return flags if flags.size == 1 else Reduce(kind, flags)


def _replaced(value: Value, places: Sequence[int], others: Value) -> Value:
    """`value` with `others` at `places`."""
    if len(places) == value.size:
        return part(others, np.argsort(places))
    sources = np.arange(value.size)
    sources[places] = value.size + np.arange(len(places))
    return part(joined([value, others]), sources)
