"""Made-up streams, spliced from recordings, that show what comes before and after a gesture."""

from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.metrics.events import NO_EVENT
from mcutrain.program.operations import LIMIT, Floats, Ints

_SPEED, _STRENGTH = 0.25, 0.35  # how much a repetition of a gesture may differ, as logarithms
_LONGEST_REST = 1.2  # in windows: enough to show a window of nothing else
_DISTRACTED_SHARE = 0.5  # of the gestures are followed by a motion that is none
_IDLE_SHARE = 0.2  # of the rests are recorded ones, if there are any
_JUMP_SHARE = 0.4  # of the others are in another pose than the motions beside them
_BOUT_WINDOWS = 6  # of one activity, at least, in a stream of lasting ones


@dataclass(frozen=True, eq=False)
class Recording:
    """Raw readings of one class, which is `NO_EVENT` for an idle one."""

    readings: Floats
    label: int


@dataclass(frozen=True, eq=False)
class Spliced:
    """A stream of raw readings. `pieces` numbers what it was spliced from, and `labels` has the
    class of each tick."""

    raw: Ints
    labels: Rows
    pieces: Rows

    @classmethod
    def of(cls, pieces: list[Recording]) -> "Spliced":
        """The pieces one after another."""
        lengths = [len(piece.readings) for piece in pieces]
        readings = np.concatenate([piece.readings for piece in pieces])
        raw = np.rint(readings).clip(-LIMIT, LIMIT).astype(np.int32)
        labels = np.repeat([piece.label for piece in pieces], lengths)
        return cls(raw, labels, np.arange(len(pieces)).repeat(lengths))


def motion_so_far(readings: Floats | Ints) -> Floats:
    """The share of a recording's motion that comes before each reading, and then 1.

    A recording often starts or ends at rest, so half of its length is not half of its gesture.
    """
    centred = readings - np.median(readings, axis=0)
    powers = np.square(centred / np.maximum(centred.std(axis=0), 1)).sum(axis=1) + 1e-9
    shares: Floats = np.append(0, np.cumsum(powers)) / powers.sum()
    return shares


def bouts(
    recordings: list[Recording], window: int, count: int, rng: np.random.Generator
) -> Spliced:
    """Lasting activities that take turns, each for several windows."""
    labels = list(dict.fromkeys(each.label for each in recordings))
    pieces, length = [], _BOUT_WINDOWS * window
    # Any activity may follow any other.
    for turn in np.cumsum(rng.integers(1, max(len(labels), 2), count)).tolist():
        label = labels[turn % len(labels)]
        own = np.concatenate([each.readings for each in recordings if each.label == label])
        ticks = rng.integers(max(len(own) - length, 0) + 1) + np.arange(length)
        pieces.append(Recording(own[ticks % len(own)], label))
    return Spliced.of(pieces)


class Splicer:
    """Strings gestures together, with rests and with motions that are no gesture in between."""

    def __init__(self, recordings: list[Recording], window: int, rng: np.random.Generator) -> None:
        self._all, self._window, self._rng = recordings, window, rng
        self._gestures = [each for each in recordings if each.label != NO_EVENT]
        self._idle = [each for each in recordings if each.label == NO_EVENT]
        quarter = max(window // 4, 2)
        ends = [
            it.readings[part] for it in recordings for part in (np.s_[:quarter], np.s_[-quarter:])
        ]
        # The calmest ends of the recordings show how much a hand at rest trembles.
        self._tremor = np.quantile(
            [np.abs(np.diff(it, axis=0)).mean(0) for it in ends], 0.1, axis=0
        )
        self._swing = np.mean([each.readings.std(axis=0) for each in self._gestures], axis=0)

    def stream(self, count: int) -> Spliced:
        """`count` gestures. Each recording has its turn before any is repeated."""
        rng, motions = self._rng, []
        for index in np.resize(rng.permutation(len(self._gestures)), count):
            gesture = self._gestures[index]
            motions.append(Recording(self._varied(gesture.readings), gesture.label))
            if rng.random() < _DISTRACTED_SHARE:
                motions.append(Recording(self._distraction(), NO_EVENT))
        pieces = [self._rest(motions[0].readings[0], motions[0].readings[0], self._window)]
        for motion, following in zip(motions, [*motions[1:], motions[0]], strict=True):
            length = int(rng.uniform(1, _LONGEST_REST * self._window))
            pieces += [motion, self._rest(motion.readings[-1], following.readings[0], length)]
        pieces.append(self._rest(motions[0].readings[0], motions[0].readings[0], self._window))
        return Spliced.of(pieces)

    def _any(self, recordings: list[Recording]) -> Floats:
        return recordings[self._rng.integers(len(recordings))].readings

    def _varied(self, readings: Floats) -> Floats:
        """A little faster or slower, and a little stronger or weaker."""
        speed, strength = np.exp(self._rng.uniform(-1, 1, 2) * (_SPEED, _STRENGTH))
        # Taking the nearest readings keeps their noise, which interpolating would smooth.
        picked = readings[np.arange(0.5, len(readings), speed).astype(np.intp)]
        varied: Floats = (picked - picked.mean(axis=0)) * strength + picked.mean(axis=0)
        return varied

    def _rest(self, before: Floats, after: Floats, length: int) -> Recording:
        """Part of an idle recording, a trembling move from one pose to the next, or a stay in
        some other pose."""
        rng = self._rng
        if self._idle and rng.random() < _IDLE_SHARE:
            idle = self._any(self._idle)
            start = rng.integers(max(len(idle) - length, 0) + 1)
            return Recording(idle[start : start + length], NO_EVENT)
        poses = np.linspace(before, after, length)
        if rng.random() < _JUMP_SHARE:
            poses[:] = np.median(self._any(self._idle or self._all), axis=0)
        elif rng.random() < 0.5:  # a quick move, so that most of the rest is still
            middle = np.median(self._any(self._all), axis=0)
            ticks = np.arange(length)[:, None]
            settling = max(self._window / 20, 1)
            poses = middle + (before - middle) * np.exp(-ticks / settling)
            poses += (after - middle) * np.exp(-ticks[::-1] / settling)
        tremor = self._tremor * np.exp(rng.uniform(-2, 1))
        return Recording(poses + rng.normal(0, 1, poses.shape) * tremor, NO_EVENT)

    def _distraction(self) -> Floats:
        """A recording of an idle class, part of a gesture, scraps of several, or aimless waving."""
        rng, window = self._rng, self._window
        if self._idle and rng.random() < 0.6:
            idle = self._any(self._idle)
            start = rng.integers(max(len(idle) - 2 * window, 0) + 1)
            return self._varied(idle[start : start + 2 * window])
        kind, gesture = rng.integers(3), self._any(self._gestures)
        if kind == 0:
            direction = rng.choice([1, -1])
            length = np.searchsorted(motion_so_far(gesture[::direction]), rng.uniform(0.2, 0.5))
            return gesture[::direction][: max(length - 1, 1)][::direction]
        if kind == 1:
            scraps = [
                np.array_split(self._any(self._gestures), 5)[at] for at in rng.integers(5, size=6)
            ]
            return np.concatenate(scraps)
        knots = rng.normal(0, 1, (int(rng.integers(4, 20)), gesture.shape[1]))
        places = np.linspace(0, len(knots) - 1, window)
        waves = np.column_stack([np.interp(places, np.arange(len(it)), it) for it in knots.T])
        waving: Floats = np.median(gesture, axis=0) + waves * self._swing * rng.uniform(0.2, 1.5)
        waving += rng.normal(0, 1, waves.shape) * self._tremor
        return waving
