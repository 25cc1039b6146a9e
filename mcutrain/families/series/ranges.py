"""Whether each channel's mean has left its normal range.

A fault comes quickly, and warming up or a change of weather slowly. So a range stretches after a
mean that creeps out of it, at a speed and up to a reach that the training readings set. It never
stretches during an alarm, which therefore lasts as long as its cause.
"""

from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.data.series.series import window_ends
from mcutrain.families.series.limits import FALSE_ALARMS, ROOT_ONE, TOP, reached
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    Floats,
    Ints,
    Reduce,
    Rescale,
    State,
    Value,
    Where,
    Window,
)
from mcutrain.program.operations.vectors import joined, part

_PARTS = 6  # of the log, whose means show drift; more would show noise and cycles as well
_DRIFT_SPEED = 12  # times that of training, as drift comes in bursts; more would swallow faults
_HORIZON = 20_000  # readings, for which training's drift may go on; a longer log has shown it all
_FARTHEST = 100  # deviations of the readings, so that a runaway alarms however short training was
# The margin beyond the means that were seen. Wider ones miss a pump's valve, and narrower ones
# alarm at its ordinary wandering.
_MEAN_DEVIATIONS = 2.5
_DRIFT_MARGIN = 18  # times the drift, over the root of the number of readings: once at 320
# In deviations of the readings. A long mean of a swinging signal hardly varies within one log, yet
# it differs between days, so it gets more.
_LEAST_MARGIN, _LEAST_LONG_MARGIN = 0.5, 0.75
_LONG_SPANS = (8, 4)  # in a long mean; more would cancel slower swings, and alarm later
_FEWEST_LONG_MEANS = 6  # that training must hold without overlap, to show their range
_LONG_GAIN = 0.6  # a long mean is slow to recover, so it must narrow the range more than noise does
_MARGIN_ONE = 4096  # fine enough for the slowest stretching
_LEAST_REACH = 0.25  # of the margin; less stretching is not worth its code
_FAR_REACH = 10  # margins, from which a user should know that a column may creep far
_SCORE_TOP = int(np.sqrt(TOP))


def drift_of(readings: Ints) -> Floats:
    """How far each channel moved slowly. Swings and noise move the parts' means a little too, so
    their spread is discounted by its share of the readings' own."""
    spread = np.ptp([each.mean(axis=0) for each in np.array_split(readings, _PARTS)], axis=0)
    drift: Floats = np.square(spread) / np.maximum(readings.std(axis=0), 1)
    return drift


def reach_of(readings: Ints) -> Floats:
    """How far beyond its range each channel may creep."""
    onward = drift_of(readings) * _HORIZON / len(readings)
    reach: Floats = np.minimum(onward, _FARTHEST * readings.std(axis=0))
    return reach


@dataclass(frozen=True, eq=False)
class Watched:
    """The readings that are watched, as (ticks, channels), in which a window of `span` may end at
    any of `ends`. The ticks that are `real` are no stand-ins. A check is made every `hop`."""

    readings: Ints
    recordings: Rows
    real: Rows
    ends: Rows
    span: int
    hop: int

    @property
    def period(self) -> int:
        """The readings between the windows of a long mean."""
        return -(-self.span // self.hop) * self.hop

    def means(self, length: int, count: int = 1) -> Floats:
        """The means of `count` windows of `length`, wherever so many end a `period` apart."""
        lags = np.arange(count) * self.period
        ends = np.intersect1d(self.ends, window_ends(self.recordings, lags[-1] + self.span))
        ends = ends[np.isin(ends - lags[-1], self.ends)]
        totals = np.cumsum(np.pad(self.readings, ((1, 0), (0, 0))), axis=0, dtype=np.int64)
        sums = sum(totals[ends + 1 - lag] - totals[ends + 1 - lag - length] for lag in lags)
        means: Floats = np.asarray(sums) / (length * count)
        return means


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each mean was from `low` to `high`, and alarms a `margin` beyond. Its range may stretch by
    `speed` on each check, as far as `reach`.

    First come the means of half a window of every channel. Those that are `swinging` follow once
    more, with means of `spans` windows `period` readings apart, in which their swings cancel.
    """

    low: Floats
    high: Floats
    margin: Floats
    speed: Floats
    reach: Floats
    swinging: Rows
    spans: int
    period: int

    @classmethod
    def fit(cls, watched: Watched, resolution: Floats, share: float) -> "Ranges":
        """For a `share` of false alarms, of readings whose smallest step is `resolution`."""
        readings = watched.readings[watched.real]
        drift, deviation = drift_of(readings), readings.std(axis=0)
        strictness = np.log(share) / np.log(FALSE_ALARMS)  # as for an exponential tail

        def range_of(means: Floats, least: float) -> Floats:
            margin = _MEAN_DEVIATIONS * means.std(axis=0)
            margin += _DRIFT_MARGIN * drift / np.sqrt(len(readings))
            margin = np.maximum(strictness * np.maximum(margin, least * deviation), resolution / 2)
            return np.array([means.min(axis=0), means.max(axis=0), margin])

        found = range_of(watched.means(watched.span // 2), _LEAST_MARGIN)
        swinging = np.empty(0, np.intp)
        for spans in _LONG_SPANS:
            means, length = watched.means(watched.span, spans), spans * watched.period
            # Short recordings hold few long means, which would not show all of their states.
            if len(readings) >= _FEWEST_LONG_MEANS * length and 3 * len(means) >= len(watched.ends):
                long = range_of(means, _LEAST_LONG_MARGIN)
                swinging = np.flatnonzero(_width(long) < _LONG_GAIN * _width(found))
                found = np.hstack([found, long[:, swinging]])
                break
        low, high, margin = found
        channels = np.concatenate([np.arange(len(drift)), swinging])
        speed = _DRIFT_SPEED * drift[channels] * watched.hop / len(readings)
        reach = reach_of(readings)[channels]
        return cls(low, high, margin, speed, reach, swinging, spans, watched.period)

    @property
    def creeping(self) -> Rows:
        """The channels whose ranges may stretch far."""
        is_far = self.reach > _FAR_REACH * self.margin
        return np.flatnonzero(is_far[: len(is_far) - len(self.swinging)])

    def lower(
        self, recent: Value, sums: Value, is_real: Value, hop: int
    ) -> tuple[Value, dict[State, Value]]:
        """The score and its state, from a window of `recent` readings and each channel's `sums`.
        A window that is not `is_real` is left out of the long means."""
        channels = sums.size
        span = recent.size // channels
        newer = part(recent, range(recent.size - span // 2 * channels, recent.size))
        totals: list[Value] = [Reduce("sum", newer, channels=channels).labelled("recent sums")]
        updates: dict[State, Value] = {}
        # Long means count from the middle of their ranges, so the zeros of a reset raise no alarm.
        middle = np.rint((self.low + self.high) / 2)
        middle[:channels] = 0
        if extra := len(self.swinging):
            top, offset = recent.bounds.magnitude, middle[channels:] * span
            mean: Value = rescale(part(sums, self.swinging), 1 / span, -top, top, offset=offset)
            mean = Where(is_real, mean, Constant(0))
            past = Window(Every(mean, self.period) if self.period > hop else mean, self.spans)
            long = State([-top * self.spans] * extra, [top * self.spans] * extra)
            updates[long] = Reduce("sum", past.labelled("past means"), channels=extra)
            totals.append(long.labelled("long sums"))
        counts = np.repeat([span // 2, self.spans], [channels, extra])
        excess = self._beyond(joined(totals), counts, middle)
        if (self.reach > _LEAST_REACH * self.margin).any():
            stretch = State([0] * excess.size, self._in_margins(self.reach)).labelled("stretch")
            excess = Combine("subtract", excess, stretch)
            step = Rescale(excess, 0, self._in_margins(self.speed))
            gain = Where(reached(excess, _MARGIN_ONE), Constant(0), step)
            updates[stretch] = Combine("add", stretch, gain)
        share = rescale(Reduce("max", excess), ROOT_ONE / _MARGIN_ONE, 0, _SCORE_TOP)
        return Combine("multiply", share, share).labelled("range score"), updates

    def _beyond(self, totals: Value, counts: Ints, middle: Floats) -> Value:
        """How many margins each mean is above its range, and then how many below."""
        sides = np.repeat([1, -1], totals.size)
        edges = np.rint(np.ravel([self.high - middle, self.low - middle]) * np.tile(counts, 2))
        most = self._in_margins(self.reach) + _SCORE_TOP * _MARGIN_ONE // ROOT_ONE
        signed = rescale(
            part(totals, np.tile(np.arange(totals.size), 2)),
            np.tile(_MARGIN_ONE / (self.margin * counts), 2),
            np.minimum(sides * most, 0),
            np.maximum(sides * most, 0),
            offset=edges,
        )
        return signed.replace(multiplier=signed.multiplier * sides).labelled("beyond range")

    def _in_margins(self, distances: Floats) -> Ints:
        """Once for each side."""
        return np.tile(np.ceil(distances / self.margin * _MARGIN_ONE), 2).astype(np.int64)


def _width(found: Floats) -> Floats:
    low, high, margin = found
    width: Floats = high - low + 2 * margin
    return width
