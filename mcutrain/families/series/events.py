"""A classifier's events: what recognises them, and how they are debounced.

Gestures get a second, small network, which learns from spliced streams whether one has just been
completed. Lasting activities need none. Held-out training recordings choose the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.series.series import Series, runs
from mcutrain.data.series.splits import recordings_by_class
from mcutrain.data.tables.table import folded
from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.families.series.debouncing import Debouncer, Once, Steady, debounced
from mcutrain.families.series.graft import graft, whole_number_features
from mcutrain.families.series.heads import Head
from mcutrain.families.series.splicing import Recording, Spliced, Splicer, bouts, motion_so_far
from mcutrain.families.series.windows import most_windows, values_at
from mcutrain.metrics.events import NO_EVENT, event_scores
from mcutrain.model.model import Label, Model
from mcutrain.program.operations import (
    MISSING,
    Combine,
    Constant,
    Ints,
    Join,
    Lookup,
    Normalise,
    Reduce,
    Value,
    Where,
)
from mcutrain.program.operations.vectors import joined, part
from mcutrain.progress import Progress
from mcutrain.quantise.heads import softmax

IDLE_NAMES = (
    *("idle", "rest", "still", "none", "nothing", "null", "unknown", "other"),
    *("noise", "background", "silence", "negative"),
)

_LONGEST_GESTURE = 2  # in windows
_PROFILE_SEGMENTS = 6  # enough to tell a gesture's shape, few enough to ignore its tempo
_SHAPED_SHARE = 0.15  # of the variance along a recording that its class explains; 0 if it lasts
_ALIGNED = 1 / 8  # of a window: so far from its best place, a gesture still counts as complete
_PARTIAL = 2 / 3  # of a gesture's motion is no gesture; windows with more teach nothing
# More would steady the choice of a debouncer, and train longer.
_TAUGHT_GESTURES, _TRIED_GESTURES, _TRIED_BOUTS = 1200, 200, 48
_MOST_SPLICED_CELLS = 4_000_000  # bounds the memory of a spliced stream
_MOST_TAUGHT_WINDOWS, _COMPLETE_SHARE = 16_000, 0.3
_STEPS = 3000
_THRESHOLDS = (0.5, 0.6, 0.4, 0.7, 0.8, 0.3, 0.9, 0.2)  # here and below, the first wins a tie
_AGREEING = (2, 3, 1, 4)  # more decisions in a row give fewer false events, and later ones
_LOCKOUTS = (0.5, 0.3)  # in windows
_SETTLING = (0.75, 1.25, 2.0)  # in windows; one that straddles two activities may name a third
_WORTH_WAITING = 0.03  # wrong events for each bout, which a longer settling time must save


@dataclass(frozen=True, eq=False)
class Events:
    """`candidate` continues a head's program with the class that one window suggests."""

    candidate: Value
    debouncer: Debouncer
    note: str


def idle_classes(classes: Sequence[Label], given: Sequence[str]) -> list[Label]:
    """The classes that the user named, or else those whose names say that nothing happens."""
    if not given:
        return [it for it in classes if str(it).startswith("_") or folded(str(it)) in IDLE_NAMES]
    for name in given:
        if folded(name) not in [folded(str(each)) for each in classes]:
            raise McutrainError(
                f"--idle names {quoted(name)}, but the classes are {listed(classes)}."
            )
    return [each for each in classes if folded(str(each)) in map(folded, given)]


def recordings_of(series: Series, raw: Ints, shortest: int) -> list[Recording]:
    """Each labelled run of a series. A reading that is still missing takes its column's median."""
    readings = np.where(raw == MISSING, np.median(raw, axis=0), raw)
    by_class = enumerate(recordings_by_class(series, shortest))
    return [Recording(readings[run], label) for label, found in by_class for run in found]


def are_gestures(recordings: list[Recording], window: int) -> bool:
    """Whether recordings are short, and those of a class rise and fall at the same places."""
    if np.median([len(each.readings) for each in recordings]) > _LONGEST_GESTURE * window:
        return False
    shares = []
    for label in {each.label for each in recordings}:
        profiles = np.array([_profile(it.readings) for it in recordings if it.label == label])
        if len(profiles) > 1:
            total = np.square(profiles).mean(axis=(0, 1))
            within = profiles.var(axis=0, ddof=1).mean(axis=0)
            shares.append(1 - np.divide(within, total, np.ones_like(total), where=total > 0))
    return not shares or np.mean(shares, axis=0).max() > _SHAPED_SHARE


def _profile(readings: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each channel's level and size of step in each segment, beside those of the whole."""
    both = np.hstack([readings[1:], np.abs(np.diff(readings, axis=0))])
    means = np.array([it.mean(axis=0) for it in np.array_split(both, _PROFILE_SEGMENTS)])
    centred: NDArray[np.float64] = means - means.mean(axis=0)
    return centred


@dataclass(frozen=True, eq=False)
class EventTrainer:
    """`known` and `held_out` part the `recordings`. `events` has each class's event."""

    recordings: list[Recording]
    known: list[Recording]
    held_out: list[Recording]
    events: list[int]
    window: int
    hop: int
    seed: int

    def for_activities(self, head: Head, trial: Callable[[], Head]) -> Events:
        """The shortest settling time that keeps a `trial` head steady on held-out recordings."""
        options = [Steady(self._decisions(share), self.events) for share in _SETTLING]
        if self.held_out:
            rng = np.random.default_rng(self.seed)
            stream = bouts(self.held_out, self.window, _TRIED_BOUTS, rng)
            # The final head has met these recordings, but never a window that straddles two.
            both = [self._at_each_hop(_decision(it.model), stream)[:, 0] for it in (trial(), head)]
            every = list(range(len(self.events)))
            errors = [
                max(self._errors(replace(it, events=every), decided, stream) for decided in both)
                for it in options
            ]
            good = min(errors) + _WORTH_WAITING * _TRIED_BOUTS
            options = [it for it, count in zip(options, errors, strict=True) if count <= good]
        readings = options[0].agreeing * self.hop
        note = f"The activities last, so a steady class follows {readings:,} readings that agree."
        return Events(_decision(head.model), options[0], note)

    def for_gestures(self, head: Head, steps: int | None, progress: Progress) -> Events:
        """The threshold and debouncing that make the fewest errors on held-out recordings."""
        options = [
            (round(threshold * Normalise.ONE), Once(agreeing, self._decisions(lockout)))
            for threshold, agreeing, lockout in product(_THRESHOLDS, _AGREEING, _LOCKOUTS)
        ]
        least, debouncer = options[0]
        if all(
            any(self.events[it.label] != NO_EVENT for it in some)
            for some in (self.known, self.held_out)
        ):
            best = Join(self._recognise(head, self.known, steps, progress))
            stream = self._spliced(self.held_out, _TRIED_GESTURES)
            chances, classes = self._at_each_hop(best, stream).T
            least, debouncer = min(
                options,
                key=lambda it: self._errors(
                    it[1], np.where(chances >= it[0], classes, NO_EVENT), stream
                ),
            )
        chance, chosen = self._recognise(head, self.recordings, steps, progress)
        candidate = Where(Combine("at_least", chance, Constant(least)), chosen, Constant(NO_EVENT))
        note = (
            f"An event needs a probability of {least / Normalise.ONE:.1f} in "
            f"{debouncer.agreeing} decision{'s in a row' if debouncer.agreeing > 1 else ''}."
        )
        return Events(candidate.labelled("gesture"), debouncer, note)

    def _decisions(self, windows: float) -> int:
        return max(round(windows * self.window / self.hop), 1)

    def _spliced(self, recordings: list[Recording], count: int) -> Spliced:
        marked = [replace(each, label=self.events[each.label]) for each in recordings]
        # A gesture brings about three windows of readings with it.
        count = min(
            count, _MOST_SPLICED_CELLS // (3 * self.window * marked[0].readings.shape[1]) + 1
        )
        return Splicer(marked, self.window, np.random.default_rng(self.seed)).stream(count)

    def _recognise(
        self, head: Head, recordings: list[Recording], steps: int | None, progress: Progress
    ) -> list[Value]:
        """The probability of the likeliest gesture's having just been completed, and its class."""
        features, model = head.features, head.model
        # A bank's counts are too many for a second network, but the class scores sum them up.
        scores = [part(model.program.output, range(len(model.classes)))] if features.bank else []
        inputs = joined([features.plain, *scores])
        stream = self._spliced(recordings, _TAUGHT_GESTURES)
        ends, labels = self._examples(stream)
        rows = values_at(inputs, stream.raw, ends[:, None] + np.arange(1 - self.window, 1))
        kinds, answers = np.unique(labels, return_inverse=True)
        table = Dataset(
            name="the spliced streams",
            features=whole_number_features(rows),
            readings=rows.astype(np.float64),
            task="classify",
            targets=("event",),
            classes=tuple(kinds.tolist()),
            answers=answers,
        )
        network = (
            Mlp(steps=steps or _STEPS, skip=TRIED_STAGES).fit(table, self.seed, progress).model
        )
        chances = softmax(graft(network.program, inputs, "gesture"), network.targets[0].scale)
        gestures = part(chances, np.flatnonzero(kinds != NO_EVENT))
        return [
            Reduce("max", gestures),
            Lookup(Reduce("argmax", gestures), kinds[kinds != NO_EVENT]),
        ]

    def _examples(self, stream: Spliced) -> tuple[Rows, Rows]:
        """The last tick and the class of windows that hold a whole gesture, or clearly none.

        People start a gesture early or late in its recording, so a window is aligned by the middle
        of the motion, which is put where it lies on average in that class's recordings.
        """
        shares, labels = np.zeros(len(stream.raw)), np.full(len(stream.raw), NO_EVENT)
        gestures = [run for run in runs(stream.pieces) if stream.labels[run.start] != NO_EVENT]
        motions = [motion_so_far(stream.raw[run]) for run in gestures]
        classes = stream.labels[[run.start for run in gestures]]
        middles = np.array([np.trapezoid(1 - motion) for motion in motions])
        places = middles / [len(motion) - 1 for motion in motions]
        for run, motion, middle, label in zip(gestures, motions, middles, classes, strict=True):
            ends = np.arange(run.start, min(run.stop + self.window, len(shares)))
            best = run.start + middle + (1 - places[classes == label].mean()) * self.window
            is_complete = np.abs(ends + 1 - best) <= max(_ALIGNED * self.window, self.hop / 2)
            labels[ends[is_complete]] = label
            sides = (
                np.clip(ends + 1 - run.start - lag, 0, len(motion) - 1) for lag in (0, self.window)
            )
            inside = np.subtract(*(motion[side] for side in sides))
            shares[ends] = np.maximum(shares[ends], np.where(is_complete, 1, inside / inside.max()))
        ends, rng = np.arange(self.window - 1, len(shares)), np.random.default_rng(self.seed)
        most = min(_MOST_TAUGHT_WINDOWS, most_windows(self.window, stream.raw.shape[1]))
        complete = rng.permutation(ends[labels[ends] != NO_EVENT])[: round(most * _COMPLETE_SHARE)]
        others = rng.permutation(ends[shares[ends] <= _PARTIAL])[: most - len(complete)]
        ends = np.concatenate([complete, others])
        return ends, labels[ends]

    def _hop_ends(self, stream: Spliced) -> Rows:
        return np.arange(self.window - 1, len(stream.raw), self.hop)

    def _at_each_hop(self, value: Value, stream: Spliced) -> Ints:
        ticks = self._hop_ends(stream)[:, None] + np.arange(1 - self.window, 1)
        return values_at(value, stream.raw, ticks)

    def _errors(self, debouncer: Debouncer, candidates: Ints, stream: Spliced) -> int:
        """A wrong event counts twice, as it is both a missed one and a false one."""
        events = np.full(len(stream.raw), NO_EVENT)
        events[self._hop_ends(stream)] = debounced(debouncer, candidates)[:, -1]
        found = event_scores(events, stream.labels, stream.pieces, self.window)
        return found.missed + 2 * found.wrong + found.false


def _decision(model: Model) -> Value:
    """The class that a classifier decides on, which may be none."""
    output = model.program.output
    for extra in model.extras:
        if extra.name == "class":
            return part(output, [model.offsets[extra]])
    return Reduce("argmax", part(output, range(len(model.classes)))).labelled("best class")
