"""A series as examples for a forecast, in the device's own integers, and errors on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcutrain.data.series.series import Series, forecast_ends, future, held
from mcutrain.errors import McutrainError
from mcutrain.families.series.levels import SHAPES, Transform, Transforms, computed
from mcutrain.families.series.terms import TOP, Spans, Terms
from mcutrain.model.columns import encode
from mcutrain.program import simulator
from mcutrain.program.operations import Floats, Input, Ints
from mcutrain.quantise.levels import Levels

MOST_WINDOWS = 100_000  # bounds the time that a long series takes
_MOST_CELLS = 8_000_000  # bounds the memory of wide windows
_FEWEST_WINDOWS = 8  # so that each rolling block has a window
_STRETCHES = 100  # more cover a long series better, and overlap less
_WORTH_SHARE = 0.01
NEGLIGIBLE_LOSS = 1e-6  # a smaller gain is rounding


@dataclass(frozen=True, eq=False)
class History:
    """The training readings as levels, and the newest tick of each window, in time order."""

    series: Series
    window: int
    horizon: int
    levels: Levels
    values: Ints
    ends: Ints

    @classmethod
    def of(cls, series: Series, window: int, horizon: int) -> "History":
        """Of a very long series, evenly spread stretches."""
        ends = forecast_ends(series, window, horizon)
        if len(ends) < _FEWEST_WINDOWS:
            raise McutrainError(
                f"{series.name} has only {len(ends)} unbroken stretches of {window + horizon} "
                f"readings to train on, and {_FEWEST_WINDOWS} are needed. Use a shorter --window "
                "or more readings, in time order."
            )
        most = min(MOST_WINDOWS, _MOST_CELLS // (window * len(series.features) + horizon))
        if len(ends) > most:
            gaps = np.linspace(0, len(ends) - most, _STRETCHES).astype(np.intp)
            ends = ends[np.arange(most) + gaps[np.arange(most) * _STRETCHES // most]]
        raw = encode(series.features, held(series))
        levels = Levels.of(series.features, raw, series.target_columns)
        values = simulator.trace([levels.scaled(Input(raw.shape[1])).value], raw)[0]
        return cls(series, window, horizon, levels, values, ends)

    def ahead(self, values: Ints) -> Ints:
        """The targets' next `horizon` values after each window, in a forecast's order."""
        return future(values[:, self.series.target_columns], self.ends, self.horizon)

    def newest(self, values: Ints) -> Ints:
        """The targets' newest values, one for each element of a forecast."""
        return values[self.ends][:, self.series.target_columns].repeat(self.horizon, axis=1)


@dataclass(frozen=True)
class Hyperparameters:
    """What validation chooses: a curve or None, `Terms.level`, `Terms.others` and the ridge."""

    shape: str | None = None
    level: bool = True
    others: int = 0
    ridge: float = 1e-3


class ForecastExamples:
    """For one design: each window's terms, and the change that follows it along the curve."""

    def __init__(self, history: History, design: Hyperparameters) -> None:
        series, ends = history.series, history.ends
        curved = series.target_columns if design.shape in SHAPES else []
        self.design = design
        self.curves = Transforms(
            len(series.features),
            {each: Transform(str(design.shape), history.values[ends, each]) for each in curved},
        )
        values = computed(self.curves.forward, history.values)
        windows = values[ends[:, None] + np.arange(1 - history.window, 1)]
        spans = Spans.of(windows, values[ends + 1])
        self.terms = Terms(
            series.features, series.target_columns, spans, design.level, design.others
        )
        self.inputs = computed(self.terms.lower, windows.reshape(len(ends), -1))
        self._newest, self._truth = history.newest(values), history.ahead(history.values)
        self.changes = history.ahead(values).astype(np.float64) - self._newest
        self._weights = 1 / (
            np.square(self._truth - history.newest(history.values) * 1.0).mean(0) + 1
        )
        # A glitch in the readings would bend least squares, so its windows teach nothing.
        limit = 4 * spans.step[series.target_columns].repeat(history.horizon) * history.horizon
        sane = (np.abs(self.inputs) < TOP).all(axis=1) & (np.abs(self.changes) <= limit).all(axis=1)
        self._sane = np.asarray(sane | (sane.mean() <= 0.5))
        self._horizon = history.horizon
        self.groups = None if series.groups is None else series.groups[ends]

    def __len__(self) -> int:
        return len(self.inputs)

    def rows(self, start: int = 0, stop: int | None = None) -> Ints:
        """The windows of a stretch that have no glitch."""
        return start + np.flatnonzero(self._sane[start:stop])

    def folds(self, *borders: float) -> Iterator[tuple[Ints, Ints]]:
        """For each two shares of the windows: those wholly before the first, and those between."""
        ticks = [round(share * len(self)) for share in borders]
        if self.groups is not None and len(starts := np.flatnonzero(np.diff(self.groups)) + 1):
            # Each border but the end moves to the nearest start of a group.
            moved = {int(starts[np.abs(starts - tick).argmin()]) for tick in ticks[:-1]}
            ticks = [*sorted(moved), ticks[-1]]
        for start, stop in pairwise(ticks):
            before = self.rows(0, max(start - self._horizon + 1, 2))
            yield before if len(before) else np.arange(start), np.arange(start, stop)

    def losses(self, rows: Ints, changes: Floats) -> Floats:
        """Each row's squared error in the readings' own units, as a share of the last value's."""
        forecast = np.rint(self._newest[rows] + changes).clip(-(2**30), 2**30).astype(np.int32)
        errors = computed(self.curves.backward, forecast) - self._truth[rows] * 1.0
        losses: Floats = np.square(errors) @ self._weights * self._sane[rows]
        return losses


def clearly_lower(losses: Floats, others: Floats, errors: float = 1.0) -> bool:
    """Whether the mean loss is lower by `errors` standard errors of the difference, and by enough
    to be worth a device's while."""
    gains = others - losses
    worth = max(_WORTH_SHARE * others.mean(), NEGLIGIBLE_LOSS)
    return bool(gains.mean() > max(errors * gains.std() / np.sqrt(len(gains)), worth))
