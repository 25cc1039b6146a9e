"""The network that hears a window of levels: convolutions along time that span all bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Rows, spread
from mcutrain.data.sound.clips import SAMPLE
from mcutrain.families.images.fitting import train_and_lower
from mcutrain.families.images.layers import random_conv, random_dense, rectified
from mcutrain.families.sound.front_end import DECIBELS_PER_LEVEL, FrontEnd
from mcutrain.families.sound.scenes import NON_WORD, UNCLEAR, Scenes
from mcutrain.metrics.events import NO_EVENT
from mcutrain.model.records import Training
from mcutrain.nn.backprop import Examples, Recipe
from mcutrain.nn.convolution import Pool, Window
from mcutrain.nn.graph import NARROW, Graph, Input, Matrix, Node
from mcutrain.nn.objectives import CrossEntropy
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, Combine, Constant, Ints, Reduce, Rescale, Value
from mcutrain.program.operations.vectors import part
from mcutrain.progress import Progress
from mcutrain.quantise.scaling import Inputs
from mcutrain.quantise.tensor import QuantisedTensor

_BELOW = 45  # levels under its reference that a band is heard by: 34 dB, as noise hides the rest
_LEAST_PEAK = 112  # a window this faint is not turned up, or the last bit's flicker would be a word
_LEVELS_PER_UNIT = 16  # which gives the float network inputs with a spread of about 1
_KERNELS = ((4, 2), (3, 1), (3, 2), (4, 2))  # frames and stride, which leave 4 places of 48 frames
_PATCH_BANDS, _POOLED_BANDS = 5, 3  # about a formant's width, and how far voices move one
# Examples of these for each one of a class. More would leave the classes too few of each batch.
_ODDS = {NO_EVENT: 0.25, NON_WORD: 0.25}
_CALIBRATED, _MONITORED = 512, 256  # windows, each of which calibrates a channel at many places
_LABEL_SMOOTHING = 0.02  # little, since the mixing regularises too and events need sure answers
# Fresh sound in each batch keeps a high rate from overfitting, and its fall to 0 averages.
_RECIPE = Recipe(1, batch_size=64, learning_rate=0.01, weight_decay=1e-4, averaged=False)
_RIPPLES = 4  # cosines across the bands, which stand for other microphones and rooms
_WORD_RIPPLE_DB, _LASTING_RIPPLE_DB = 3.0, 1.0  # lasting sounds may differ by little but colour
_TEMPO = 0.2  # how much faster or slower a word is said, at the same pitch


@dataclass(frozen=True, eq=False)
class Network:
    """`scores`, times `scale`, are each class's log odds against the background."""

    scores: Value
    scale: float
    training: Training


@dataclass(frozen=True, eq=False)
class SoundLearner:
    """`levels` is the value that holds a window. Words are heard against the window's peak and by
    where they lie in it. Sounds that are `lasting` keep their loudness, and may lie anywhere."""

    front: FrontEnd
    levels: Value
    scenes: Scenes
    classes: int
    lasting: bool

    def fit(
        self, filters: Sequence[int], steps: int, rng: np.random.Generator, progress: Progress
    ) -> Network:
        """Train in floating point, and quantise."""
        labels = self.scenes.labels
        ends = np.flatnonzero(labels != UNCLEAR)
        is_background, chances = labels[ends] < 0, np.ones(len(ends))
        for label, odds in _ODDS.items():
            wanted, is_own = odds * int(np.sum(~is_background)), labels[ends] == label
            chances[is_own] = min(wanted / max(int(is_own.sum()), 1), 1)
        targets = np.where(is_background, self.classes, labels[ends])

        heard, some = self._heard(), spread(len(ends), _CALIBRATED)
        samples = simulator.trace([heard], self._windows(ends[some], rng), self.levels)[0]
        scale = np.array([1 / _LEVELS_PER_UNIT])
        centre = samples.mean().round() if self.lasting else 0
        tensor = QuantisedTensor(heard, scale, -scale * centre, samples)

        def varied(rows: Matrix, rng: np.random.Generator) -> Matrix:
            windows = self._windows(ends[rows[:, 0].astype(np.intp)], rng)
            return tensor.to_reals(simulator.trace([heard], windows, self.levels)[0])

        # An example is only its number until it is drawn, so that windows can share their frames.
        numbers = np.arange(len(ends), dtype=np.float32)[:, None]
        origin = Examples(tensor.reals, targets[some]).take(spread(len(some), _MONITORED))
        outputs, training = train_and_lower(
            Graph(self._layers(filters, rng)),
            Inputs((SAMPLE,), self.levels, tensor),
            CrossEntropy(self.classes + 1, _LABEL_SMOOTHING),
            Examples(numbers, targets, chances, varied, origin),
            replace(_RECIPE, steps=steps),
            rng,
            progress,
        )
        parts = part(outputs.value, range(self.classes)), part(outputs.value, [self.classes])
        scores = Combine("subtract", *parts).labelled("scores")
        return Network(scores, float(outputs.scale[0]), training)

    def _heard(self) -> Value:
        if self.lasting:
            return self.levels
        # Against its own peak a band loses the microphone's colour, and some of the word's too.
        # Half way between that and the window's peak is what best suits a new voice.
        own = Reduce("max", self.levels, channels=self.front.bands).labelled("band peaks")
        peak = Combine("max", Reduce("max", own), Constant(_LEAST_PEAK)).labelled("peak")
        own_or_floor = Combine("max", own, Combine("subtract", peak, Constant(_BELOW)))
        reference = Rescale(Combine("add", own_or_floor, peak), 0, LIMIT, shift=1)
        above = Combine("subtract", self.levels, reference.labelled("reference"))
        return Rescale(above, -_BELOW, 0, zero_point=_BELOW).labelled("heard")

    def _windows(self, ends: Rows, rng: np.random.Generator) -> Ints:
        """The windows that end there, each at its own tempo and through its own microphone."""
        frames, bands, count = self.front.frames, self.front.bands, len(ends)
        tempo = 1 + rng.uniform(-1, 1, (count, 1)) * (0 if self.lasting else _TEMPO)
        ages = np.rint(np.arange(frames)[::-1] * tempo).astype(np.intp)
        windows = self.scenes.levels[ends[:, None] - ages].astype(np.int32)
        ripple_db = _LASTING_RIPPLE_DB if self.lasting else _WORD_RIPPLE_DB
        cosines = np.cos(np.pi * np.outer(np.arange(1, _RIPPLES + 1), np.linspace(0, 1, bands)))
        gains = rng.normal(0, ripple_db / DECIBELS_PER_LEVEL, (count, _RIPPLES)) @ cosines
        windows += np.rint(gains).astype(np.int32)[:, None]
        rows: Ints = windows.clip(0, int(self.levels.bounds.high[0])).reshape(count, -1)
        return rows

    def _layers(self, filters: Sequence[int], rng: np.random.Generator) -> Node:
        node: Node = Input((self.front.frames, 1, self.front.bands))
        for index, count in enumerate(filters):
            size, stride = _KERNELS[min(index, len(_KERNELS) - 1)]
            size = min(size, node.shape[0])
            # The newest frames matter most, so those that do not fill a stride are padded in front.
            before = -(node.shape[0] - size) % stride
            if index or self.lasting:
                window = Window((size, node.shape[1]), (stride, 1), (before, 0, 0, 0))
                node = rectified(random_conv(node, count, window, NARROW, rng))
            else:  # another voice has the same shapes a band or two higher
                beside = _PATCH_BANDS // 2
                window = Window((size, _PATCH_BANDS), (stride, 1), (before, beside, 0, beside))
                image = Input((self.front.frames, self.front.bands, 1))
                node = rectified(random_conv(image, count, window, NARROW, rng))
                node = Pool(node, "max", Window((1, _POOLED_BANDS), (1, _POOLED_BANDS)))
        if self.lasting:
            node = Pool(node, "mean", Window(node.shape[:2]))
        return random_dense(node, self.classes + 1, NARROW, rng, per_tensor=True)
