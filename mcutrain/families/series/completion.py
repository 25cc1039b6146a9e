"""The network that tells whether a window holds a whole gesture, and which one.

It learns from spliced streams. It reads the window's course, in many short sums, because the order
of the strokes is what tells a whole gesture from part of one or from aimless waving.
"""

from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.series.series import runs
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.families.series.graft import graft, whole_number_features
from mcutrain.families.series.heads import Head
from mcutrain.families.series.splicing import Recording, Spliced, Splicer, motion_so_far
from mcutrain.families.series.windows import values_at
from mcutrain.metrics.events import NO_EVENT
from mcutrain.program.operations import Compand, Ints, Lookup, Reduce, Value
from mcutrain.program.operations.vectors import joined, part
from mcutrain.progress import Progress
from mcutrain.quantise.heads import softmax

STEPS = 6000
"""Of a full run, with so many gestures and windows. Fewer train faster, and miss more."""
_GESTURES, _WINDOWS = 2400, 24_000
_LEAST_SHARE = 0.1  # of those for a short run, so that every recording is still met
_MOST_CELLS = 22_000_000  # in the windows taught, which bounds the time that their features take
_BANK_SLOWDOWN = 3  # fewer windows are taught if each must pass through a bank
_COMPLETE_SHARE = 0.3  # of the windows; a stream's own tenth would make the network too shy
_ALIGNED = 0.15  # of a window: so far from its best place, a gesture still counts as complete
_PARTIAL = 0.85  # of a gesture's motion is no gesture yet; windows with more teach nothing
_HIDDEN = (32, 16)  # the second layer lets a gesture have several tempos, for 512 weights
_BATCH, _DROPOUT = 96, 0.05  # made-up windows are many, but they come from few recordings


@dataclass(frozen=True, eq=False)
class Completion:
    """Learns to continue `head`'s program, for a decision every `hop` readings."""

    head: Head
    hop: int
    seed: int

    def fit(self, recordings: list[Recording], steps: int, progress: Progress) -> list[Value]:
        """The probability of the likeliest gesture's having just been completed, and its class."""
        share = float(np.clip(steps / STEPS, _LEAST_SHARE, 1))
        features, rng = self.head.features, np.random.default_rng(self.seed)
        stream = Splicer(recordings, features.window, rng).stream(round(share * _GESTURES))
        most = min(_WINDOWS, _MOST_CELLS // features.scaled.size)
        if features.bank:
            most //= _BANK_SLOWDOWN
        ends, labels = self._examples(stream, round(share * most), rng)
        inputs, rows = self._inputs(stream, ends)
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
        family = Mlp(
            hidden=_HIDDEN,
            steps=steps,
            batch_size=_BATCH,
            dropout=_DROPOUT,
            skip=TRIED_STAGES,
            logarithms=False,
        )
        network = family.fit(table, self.seed, progress).model
        chances = softmax(graft(network.program, inputs, "gesture"), network.targets[0].scale)
        gestures = part(chances, np.flatnonzero(kinds != NO_EVENT))
        return [
            Reduce("max", gestures),
            Lookup(Reduce("argmax", gestures), kinds[kinds != NO_EVENT]),
        ]

    def _inputs(self, stream: Spliced, ends: Rows) -> tuple[Value, Ints]:
        """What the network reads, and its numbers for the windows that end at `ends`."""
        features, model = self.head.features, self.head.model
        # A bank's counts are too many for a second network, but the class scores sum them up.
        scores = [part(model.program.output, range(len(model.classes)))] if features.bank else []
        plain = joined([features.outline, *scores])
        rows = values_at(plain, stream.raw, ends[:, None] + np.arange(1 - features.window, 1))
        # Beyond its usual size a number counts by its logarithm, so a gentle gesture and a violent
        # one look much alike.
        usual = np.sqrt(np.square(rows, dtype=np.float64).mean(axis=0))
        inputs = Compand(plain, np.rint(np.log2(np.maximum(usual, 2))) - 1)
        return inputs.labelled("gesture features"), inputs.compute(rows.T).T

    def _examples(self, stream: Spliced, most: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The last tick and the class of windows that hold a whole gesture, or clearly none.

        People start a gesture early or late in its recording, so a window is aligned by the middle
        of the motion, which is put where it lies on average in that class's recordings.
        """
        window = self.head.features.window
        shares, labels = np.zeros(len(stream.raw)), np.full(len(stream.raw), NO_EVENT)
        gestures = [run for run in runs(stream.pieces) if stream.labels[run.start] != NO_EVENT]
        motions = [motion_so_far(stream.raw[run]) for run in gestures]
        classes = stream.labels[[run.start for run in gestures]]
        middles = np.array([np.trapezoid(1 - motion) for motion in motions])
        places = middles / [len(motion) - 1 for motion in motions]
        usual_places = {label: places[classes == label].mean() for label in np.unique(classes)}
        for run, motion, middle, label in zip(gestures, motions, middles, classes, strict=True):
            ends = np.arange(run.start, min(run.stop + window, len(shares)))
            best = run.start + middle + (1 - usual_places[label]) * window
            is_complete = np.abs(ends + 1 - best) <= max(_ALIGNED * window, self.hop / 2)
            labels[ends[is_complete]] = label
            sides = (np.clip(ends + 1 - run.start - lag, 0, len(motion) - 1) for lag in (0, window))
            inside = np.subtract(*(motion[side] for side in sides))
            shares[ends] = np.maximum(shares[ends], np.where(is_complete, 1, inside / inside.max()))
        ends = np.arange(window - 1, len(shares))
        complete = rng.permutation(ends[labels[ends] != NO_EVENT])[: round(most * _COMPLETE_SHARE)]
        others = rng.permutation(ends[shares[ends] <= _PARTIAL])[: most - len(complete)]
        ends = np.concatenate([complete, others])
        return ends, labels[ends]
