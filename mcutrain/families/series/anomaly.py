"""An anomaly score from a jump away from the forecast, a window unlike any normal one, and a run
of missing readings. Each sign is measured against its own limit, so 1 is the threshold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows
from mcutrain.data.series.series import Series
from mcutrain.errors import listed
from mcutrain.families.series.gaps import Gaps
from mcutrain.families.series.limits import (
    ONE,
    ROOT_ONE,
    TOP,
    limit_of,
    promise,
    reached,
)
from mcutrain.families.series.monitor import Monitor, whole_windows
from mcutrain.families.series.ranges import Watched
from mcutrain.model.model import Result
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    Combine,
    Constant,
    Floats,
    Ints,
    Reduce,
    State,
    Value,
    Where,
)
from mcutrain.program.operations.vectors import part

EXTRAS = (Result("anomaly_score", scale=1 / ONE), Result("anomaly"))
# Of a window's statistics. Shorter ones blur the states, and longer ones take much RAM.
_SHORTEST_SPAN, _LONGEST_SPAN = 32, 256
_CHECKS_PER_SPAN = 4  # more would alarm sooner, and cost cycles
_RESOLUTION_MARGIN = 1.75  # a step of the sensor's last digit is never a jump
_MOSTLY_PRESENT = 0.9  # a column with more gaps than the targets would keep the alarm silenced


@dataclass(frozen=True, eq=False)
class Normal:
    """What a push saw of the training readings, as (ticks, channels): each reading or its stand-in,
    the same along the forecast's curve, and the forecast's error there. Only the ticks that are
    `real` had both a reading and a forecast.

    The targets' errors are `optimism` times smaller than on readings that were not fitted.
    """

    series: Series
    filled: Ints
    curved: Ints
    errors: Ints
    real: NDArray[np.bool_]
    optimism: Floats


@dataclass(frozen=True, eq=False)
class Detector:
    """`jumps` has the largest normal error of each target. A reading that lacks any of the
    `needed` columns counts towards `gaps`. The `monitor` looks at a window every `hop` readings.

    The share `seen` of so many `independent` windows, or without a monitor readings, alarmed.
    """

    targets: list[int]
    jumps: Floats
    needed: list[int]
    gaps: Gaps
    monitor: Monitor | None
    hop: int
    seen: float
    independent: int

    @classmethod
    def fit(
        cls, normal: Normal, window: int, hop: int | None, share: float, seed: int
    ) -> "Detector":
        """Limits that at most `share` of healthy readings pass: half for each kind of sign."""
        series, targets = normal.series, normal.series.target_columns
        columns = np.flatnonzero([not feature.categories for feature in series.features])
        present = 1 - np.isnan(series.readings).mean(axis=0)
        needed = columns[present[columns] >= _MOSTLY_PRESENT * present[targets].min()].tolist()
        gaps = Gaps.fit(np.isnan(series.readings[:, needed]).sum(axis=1) > 0, share)
        span = min(max(window, _SHORTEST_SPAN), _LONGEST_SPAN)
        hop = hop or span // _CHECKS_PER_SPAN
        ticks, ends = (
            np.flatnonzero(normal.real),
            whole_windows(series.recordings, normal.real, span),
        )
        watched = Watched(normal.filled[:, columns], series.recordings, ticks, ends, span, hop)
        monitor = Monitor.fit(watched, normal.curved[:, columns], columns, share / 2, seed)
        jumps, seen = _jump_limits(normal, share / 2, only_new=monitor is not None)
        if monitor is None:
            return cls(targets, jumps, needed, gaps, None, hop, seen, len(ticks))
        seen, independent = min(seen + monitor.novelty.seen, 1), monitor.novelty.independent
        return cls(targets, jumps, needed, gaps, monitor, hop, seen, independent)

    def describe(self, series: Series) -> list[str]:
        """What alarms, and how often to expect that of a healthy machine."""
        monitor, is_timed = self.monitor, bool(series.schema.sample_period)
        sparse = [
            feature.name
            for column, feature in enumerate(series.features)
            if not feature.categories and column not in self.needed
        ]
        exception = (
            f", except in these, which are often missing: {listed(sparse)}" if sparse else ""
        )
        notes = [
            promise(self.seen, self.independent, "windows" if monitor else "readings", is_timed),
            f"{self.gaps.run} missing readings in a row alarm too{exception}.",
        ]
        if monitor is None:
            return [
                *notes,
                "There are too few unbroken readings to learn normal windows, so only jumps alarm.",
            ]

        def names(channels: Rows) -> str:
            return listed([series.features[it].name for it in monitor.columns[channels]])

        if len(trending := np.flatnonzero(monitor.trending)):
            notes.append(
                f"These trend, so their steps are watched and not their levels: {names(trending)}."
            )
        if len(creeping := np.setdiff1d(monitor.ranges.creeping, trending)):
            notes.append(
                f"These drifted, so they may creep far without an alarm: {names(creeping)}. "
                "A longer log narrows that."
            )
        return notes

    def settling(self, window: int) -> int:
        """How many real readings it takes until every sign can be trusted."""
        return max(window + 1, self.monitor.settling if self.monitor else 0)

    def lower(
        self, filled: Value, curved: Value, errors: Value, absent: Value, count: Value, window: int
    ) -> tuple[list[Value], Value, dict[State, Value]]:
        """The values of `EXTRAS`, whether a sensor is dead, and the state behind them. `count` is
        the real readings so far.

        Stand-ins prove nothing. So jumps do not count during a gap, and for as long again. The
        window's score does, lest a lost reading end an alarm.
        """
        zero, span = Constant(0), self.monitor.statistics.span if self.monitor else window
        jump, updates = self._lower_jumps(part(errors, self.targets))
        silenced, missed, gap = self.gaps.lower(absent, max(span, window))
        updates[silenced] = missed
        jump = Where(reached(count, window + 1), jump, zero).labelled("jump score")
        score: Value = Combine("max", gap, Where(Combine("max", silenced, absent), zero, jump))
        if self.monitor:
            is_settled = reached(count, self.monitor.settling)
            latest, watching = self.monitor.lower(filled, curved, is_settled, silenced)
            latest, holding = self.gaps.held(latest, missed)
            score = Combine("max", score, latest)
            updates |= watching | holding
        is_dead = Where(absent, reached(missed, max(window, self.gaps.run)), zero).labelled("dead")
        flag = reached(score.labelled("anomaly score"), ONE).labelled("anomaly")
        return [score, flag], is_dead, updates

    def _lower_jumps(self, errors: Value) -> tuple[Value, dict[State, Value]]:
        top = int(np.sqrt(TOP * 3 / 4))
        shares = rescale(errors, ROOT_ONE / self.jumps, -top, top).labelled("error share")
        squares: Value = Combine("multiply", shares, shares)
        if self.monitor is None:
            return _largest(squares), {}
        # A level that has drifted is forecast badly all the time. It is for the monitor to judge,
        # so an error counts only as far as it is new.
        before = State([-top] * shares.size, [top] * shares.size).labelled("error before")
        change = Combine("subtract", shares, before)
        squares = _largest(Combine("min", squares, Combine("multiply", change, change)))
        # Errors under half of the limit are noise, which would drown the monitor's score.
        return rescale(squares, 4 / 3, 0, TOP, offset=ONE // 4), {before: shares}


def _largest(value: Value) -> Value:
    return value if value.size == 1 else Reduce("max", value)


def _jump_limits(normal: Normal, share: float, only_new: bool) -> tuple[Floats, float]:
    """Each target's largest normal error, and the share of readings at which one was passed."""
    targets = normal.series.target_columns
    signed = normal.errors[normal.real][:, targets] * normal.optimism
    errors = np.abs(signed)
    if only_new:
        errors = np.minimum(errors, np.abs(np.diff(signed, axis=0, prepend=0)))
    steps = np.abs(np.diff(normal.curved[normal.real][:, targets], axis=0))
    resolution = steps.min(axis=0, where=steps > 0, initial=np.iinfo(np.int32).max)
    least = _RESOLUTION_MARGIN * np.where(steps.any(axis=0), resolution, 1)
    limits = np.maximum([limit_of(it, len(it), share / len(targets)) for it in errors.T], least)
    return limits, float((errors >= limits).any(axis=1).mean())
