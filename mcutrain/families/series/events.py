"""A classifier's events: what recognises them, and how they are debounced.

Gestures get a second, small network, which tells whether one has just been completed. Lasting
activities need none. Held-out training recordings choose the rest.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows
from mcutrain.data.series.series import Series
from mcutrain.data.series.splits import recordings_by_class
from mcutrain.data.tables.table import folded
from mcutrain.errors import McutrainError, counted, listed, quoted
from mcutrain.families.series.completion import STEPS, Completion
from mcutrain.families.series.debouncing import Debouncer, Once, Steady, debounced
from mcutrain.families.series.heads import Head
from mcutrain.families.series.splicing import Recording, Spliced, Splicer, bouts
from mcutrain.families.series.windows import values_at
from mcutrain.metrics.events import NO_EVENT, event_scores
from mcutrain.model.model import Label, Model
from mcutrain.program.operations import (
    MISSING,
    Combine,
    Constant,
    Ints,
    Join,
    Normalise,
    Reduce,
    Value,
    Where,
)
from mcutrain.program.operations.vectors import part
from mcutrain.progress import Progress

IDLE_NAMES = (
    *("idle", "rest", "still", "none", "nothing", "null", "unknown", "other"),
    *("noise", "background", "silence", "negative"),
)

_LONGEST_GESTURE = 2  # in windows; of a longer recording, a window shows too little
_PROFILE_SEGMENTS = 6  # enough to tell a gesture's shape, few enough to ignore its tempo
_SHAPED_SHARE = 0.15  # of the variance along a recording that its class explains; 0 if it lasts
# More would steady the choice of a debouncer, and train longer.
_TRIED_GESTURES, _TRIED_BOUTS = 200, 48
_TRIAL_SHARE = 0.4  # of the steps; enough to show whether the usual debouncing suits the gestures
# Here and below, the first is the usual one, and the earlier wins a tie.
_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.2, 0.9)
_AGREEING = (1 / 4, 1 / 6, 1 / 3, 1 / 12)  # in windows; longer gives fewer events, and later ones
_LOCKOUTS = (0.5, 0.3)  # in windows; shorter lets gestures follow sooner, and fire twice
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
        note = (
            "These classes are lasting states, so the steady class changes only after "
            f"a new one has held for {counted(readings, 'reading')}."
        )
        return Events(_decision(head.model), options[0], note)

    def for_gestures(self, head: Head, steps: int | None, progress: Progress) -> Events:
        """A network for all the recordings, with the debouncing that suits a trial one."""
        completion, steps = Completion(head, self.hop, self.seed), steps or STEPS
        options = [
            (round(threshold * Normalise.ONE), Once(*map(self._decisions, spans)))
            for threshold, *spans in product(_THRESHOLDS, _AGREEING, _LOCKOUTS)
        ]
        least, debouncer = options[0]
        known, held_out = self._marked(self.known), self._marked(self.held_out)
        if all(any(it.label != NO_EVENT for it in some) for some in (known, held_out)):
            trial = completion.fit(known, math.ceil(_TRIAL_SHARE * steps), progress)
            least, debouncer = self._best(list(dict.fromkeys(options)), Join(trial), held_out)
        chance, chosen = completion.fit(self._marked(self.recordings), steps, progress)
        candidate = Where(Combine("at_least", chance, Constant(least)), chosen, Constant(NO_EVENT))
        note = (
            f"An event needs a probability of {least / Normalise.ONE:.1f} in "
            f"{debouncer.agreeing} decision{'s in a row' if debouncer.agreeing > 1 else ''}."
        )
        return Events(candidate.labelled("gesture"), debouncer, note)

    def _best(
        self, options: list[tuple[int, Once]], trial: Value, held_out: list[Recording]
    ) -> tuple[int, Once]:
        """The first threshold and debouncer whose errors are within chance of the fewest."""
        splicer = Splicer(held_out, self.window, np.random.default_rng(self.seed))
        stream = splicer.stream(_TRIED_GESTURES)
        chances, classes = self._at_each_hop(trial, stream).T
        errors = [
            self._errors(debouncer, np.where(chances >= least, classes, NO_EVENT), stream)
            for least, debouncer in options
        ]
        # Two standard deviations of a count, as the least of so many is a lucky one. The stream
        # repeats each recording, and an odd one errs every time.
        repeats = max(_TRIED_GESTURES / sum(it.label != NO_EVENT for it in held_out), 1)
        good = min(errors) + 2 * math.sqrt(min(errors) * repeats)
        return next(it for it, count in zip(options, errors, strict=True) if count <= good)

    def _decisions(self, windows: float) -> int:
        return max(round(windows * self.window / self.hop), 1)

    def _marked(self, recordings: list[Recording]) -> list[Recording]:
        return [replace(each, label=self.events[each.label]) for each in recordings]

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
