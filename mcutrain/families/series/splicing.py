"""Made-up streams, spliced from recordings, that show what comes before and after a gesture."""

from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.metrics.events import NO_EVENT
from mcutrain.program.operations import LIMIT, Floats, Ints

# How much a repetition of a gesture may differ at most, as logarithms. Small changes are the
# likeliest, so that classes which differ only in speed or strength stay apart.
_SPEED, _STRENGTH = 0.45, 0.7
_TWIST = 0.2  # radians about each axis, as grips differ; much more would turn one stroke to another
_AXES = 3
_LONGEST_REST = 1.2  # in windows: enough to show a window of nothing else
_MOST_CELLS = 8_000_000  # bounds the memory of a stream
_WINDOWS_PER_GESTURE = 3  # with its distraction and their two rests
# Shares that leave every kind of rest and of distraction well shown. None is critical.
_IDLE_SHARE = 0.2  # of the rests are recorded ones, if there are any
_JUMP_SHARE = 0.4  # of the others are in another pose than the motions beside them
_QUICK_SHARE = 0.5  # of the remaining ones are mostly still, and the others drift
_RECORDED_SHARE = 0.7  # of the distractions are idle recordings, if there are any
_SCRAMBLED_SHARE = 0.5  # of the others are gestures on the wrong axes
_CALMEST_SHARE = 0.1  # of the recordings' ends are taken to be at rest
_SETTLING = 1 / 20  # of a window, in which a hand comes to rest
_TREMORS = (-2, 1)  # logarithms, from a wand on a table to one in a shaky hand
_PARTS = (0.2, 0.5)  # of a gesture's motion; a larger part may be the gesture, cut short
_SCRAPS = 5  # of a gesture, each too short to name it
_KNOTS, _WAVING = (4, 20), (0.2, 1.5)  # turns in a window and swing, on both sides of a gesture's
_BOUT_WINDOWS = 6  # of one activity, at least, so that most windows hold only one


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
        steps = [np.abs(np.diff(it, axis=0)).mean(0) for it in ends]
        self._tremor = np.quantile(steps, _CALMEST_SHARE, axis=0)
        swings = [each.readings.std(axis=0) for each in self._gestures]
        self._swing = np.maximum(np.mean(swings, axis=0), 1)

    def stream(self, count: int) -> Spliced:
        """Up to `count` gestures. Each recording has its turn before any is repeated."""
        rng, motions = self._rng, []
        cells = _WINDOWS_PER_GESTURE * self._window * len(self._swing)
        count = min(count, _MOST_CELLS // cells + 1)
        for index in np.resize(rng.permutation(len(self._gestures)), count):
            gesture = self._gestures[index]
            motions.append(Recording(self._varied(gesture.readings), gesture.label))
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
        """Faster or slower, stronger or weaker, and with the sensor held a little differently."""
        speed, strength = np.exp(self._rng.triangular(-1, 0, 1, 2) * (_SPEED, _STRENGTH))
        # Taking the nearest readings keeps their noise, which interpolating would smooth.
        picked = readings[np.arange(0.5, len(readings), speed).astype(np.intp)]
        level = picked.mean(axis=0)
        motion = (picked - level) / self._swing * strength
        if motion.shape[1] % _AXES == 0:
            # Measured by their swings, columns that are not really axes are only blurred a little.
            motion = (motion.reshape(-1, _AXES) @ self._rotation()).reshape(motion.shape)
        varied: Floats = level + motion * self._swing
        return varied

    def _rotation(self) -> Floats:
        """A small random rotation, by Cayley's transform."""
        skew = np.cross(np.eye(_AXES), self._rng.normal(0, _TWIST / 2, _AXES))
        return np.asarray(np.linalg.solve(np.eye(_AXES) - skew, np.eye(_AXES) + skew), np.float64)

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
        elif rng.random() < _QUICK_SHARE:
            middle = np.median(self._any(self._all), axis=0)
            ticks = np.arange(length)[:, None]
            settling = max(_SETTLING * self._window, 1)
            poses = middle + (before - middle) * np.exp(-ticks / settling)
            poses += (after - middle) * np.exp(-ticks[::-1] / settling)
        tremor = self._tremor * np.exp(rng.uniform(*_TREMORS))
        return Recording(poses + rng.normal(0, 1, poses.shape) * tremor, NO_EVENT)

    def _distraction(self) -> Floats:
        """A motion that is no gesture."""
        rng, longest = self._rng, 2 * self._window
        if self._idle and rng.random() < _RECORDED_SHARE:
            idle = self._any(self._idle)
            start = rng.integers(max(len(idle) - longest, 0) + 1)
            return self._varied(idle[start : start + longest])
        if rng.random() < _SCRAMBLED_SHARE:
            return self._varied(self._scrambled())
        kinds = (self._part, self._scraps, self._waving)
        return kinds[rng.integers(len(kinds))]()

    def _scrambled(self) -> Floats:
        """A gesture with its channels swapped and negated, and perhaps backwards: a real hand's
        motion that means nothing. The few that are gestures after all are far outnumbered."""
        rng, gesture = self._rng, self._any(self._gestures)
        pose, channels = np.median(gesture, axis=0), gesture.shape[1]
        motion = ((gesture - pose) / self._swing)[:: rng.choice([1, -1]), rng.permutation(channels)]
        scrambled: Floats = pose + motion * rng.choice([1, -1], channels) * self._swing
        return scrambled

    def _part(self) -> Floats:
        """The start or the end of a gesture."""
        gesture, direction = self._any(self._gestures), self._rng.choice([1, -1])
        length = np.searchsorted(motion_so_far(gesture[::direction]), self._rng.uniform(*_PARTS))
        return gesture[::direction][: max(length - 1, 1)][::direction]

    def _scraps(self) -> Floats:
        places = self._rng.integers(_SCRAPS, size=_SCRAPS + 1)
        scraps = [np.array_split(self._any(self._gestures), _SCRAPS)[at] for at in places]
        return np.concatenate(scraps)

    def _waving(self) -> Floats:
        rng, pose = self._rng, np.median(self._any(self._gestures), axis=0)
        knots = rng.normal(0, 1, (int(rng.integers(*_KNOTS)), len(pose)))
        places = np.linspace(0, len(knots) - 1, self._window)
        waves = np.column_stack([np.interp(places, np.arange(len(it)), it) for it in knots.T])
        waving: Floats = pose + waves * self._swing * rng.uniform(*_WAVING)
        waving += rng.normal(0, 1, waves.shape) * self._tremor
        return waving
