"""A bank of add-and-compare filters: many are drawn at random, and the useful ones are kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.series.ridge import ridge_weights
from mcutrain.nn.graph import Matrix
from mcutrain.program.operations import FilterBank, Floats, Ints, Value
from mcutrain.program.operations.signals import TAPS

MOST_FILTERS = 1024
"""This many are drawn. Drawing more takes longer and gains next to nothing."""
SHORTEST_WINDOW = 12  # a shorter one has under four responses to count
LEVELS = 2  # thresholds for each filter; four cost twice the weights and score no better
_SPAN_SHARE = 10  # a dilation is at most a tenth of the window, so that every filter can slide
_EXAMPLES = 3  # windows whose responses set a filter's thresholds; more make all filters' alike
# Of the filters. A count over part of the window tells when something happened, as well as what.
_LOCAL_SHARE, _LOCAL_LENGTHS = 0.6, (0.25, 0.75)
_SMOOTHING_SHARE = 0.25  # of the filters; the others are blind to a level, such as a tilt
_KEPT_SHARE = 0.7  # of the filters, in each round of elimination; gentler rounds only take longer
# For each feature, while pruning. Under a light penalty, the filters that fit noise survive.
_PENALTY = 10


@dataclass(frozen=True, eq=False)
class Bank:
    """The constants of a `FilterBank`."""

    columns: Ints
    dilations: Ints
    peaks: Ints
    thresholds: Ints
    smooths: Ints
    skip_oldest: Ints
    skip_newest: Ints

    @classmethod
    def draw(cls, windows: Ints, rng: np.random.Generator) -> "Bank":
        """Random filters for scaled (window, reading, channel) examples. Each has its thresholds at
        evenly spread quantiles of its responses to a few of them."""
        count, length, channels = windows.shape
        columns = rng.integers(channels, size=MOST_FILTERS)
        octaves = np.log2((length - 1) // _SPAN_SHARE + 1)
        dilations = np.exp2(rng.uniform(0, octaves, MOST_FILTERS)).astype(np.int64)
        peaks = np.sort(rng.random((MOST_FILTERS, TAPS)).argsort(axis=1)[:, :3])
        smooths = (rng.random(MOST_FILTERS) < _SMOOTHING_SHARE).astype(np.int64)

        places = length - (TAPS - 1) * dilations
        local = np.ceil(places * rng.uniform(*_LOCAL_LENGTHS, MOST_FILTERS)).astype(np.int64)
        counted = np.where(rng.random(MOST_FILTERS) < _LOCAL_SHARE, local, places)
        starts = rng.integers(places - counted + 1)

        thresholds = np.empty((MOST_FILTERS, LEVELS), np.int64)
        for index, (column, dilation) in enumerate(zip(columns, dilations, strict=True)):
            signals = windows[rng.integers(count, size=_EXAMPLES), :, column]
            firsts = starts[index] + np.arange(counted[index])
            taps = signals[:, firsts[:, None] + np.arange(TAPS) * dilation]
            raised = 0 if smooths[index] else 3 * taps[..., peaks[index]].sum(-1)
            responses = np.sort(raised - taps.sum(-1), axis=None)
            shares = (np.arange(LEVELS) + rng.random()) / LEVELS
            thresholds[index] = responses[(shares * len(responses)).astype(np.intp)]
        return cls(
            columns, dilations, peaks, thresholds, smooths, starts, places - counted - starts
        )

    @property
    def size(self) -> int:
        """The number of counts."""
        return self.thresholds.size

    def mean_positions(self, window: int) -> float:
        """At how many places in a window a filter's response is counted, on average."""
        lost = (TAPS - 1) * self.dilations + self.skip_oldest + self.skip_newest
        return float(window - lost.mean())

    def take(self, filters: Rows) -> "Bank":
        """Some of the filters."""
        return Bank(*(each[filters] for each in vars(self).values()))

    def lower(self, window: Value, channels: int, slide: int = 0) -> FilterBank:
        """The counts for a window of scaled readings."""
        return FilterBank(window, channels, **vars(self), slide=slide).labelled("filter counts")


def feature_columns(plain: int, filters: Rows) -> Rows:
    """The places of the `plain` features and of some filters' counts, which follow them."""
    counts = plain + filters[:, None] * LEVELS + np.arange(LEVELS)
    return np.concatenate([np.arange(plain), counts.ravel()])


def pruned(inputs: Matrix, plain: int, wanted: Floats, sizes: Sequence[int]) -> Iterator[Rows]:
    """The filters to keep for each of the falling `sizes`. In each round, those go that have the
    least weight in a ridge regression of `wanted` on the centred `inputs`."""
    kept = np.arange((inputs.shape[1] - plain) // LEVELS)
    for size in sizes:
        while len(kept) > size:
            chosen = inputs[:, feature_columns(plain, kept)]
            weights = ridge_weights(chosen, wanted, _PENALTY)
            strengths = np.square(weights[plain:]).reshape(len(kept), -1).sum(axis=1)
            best = np.argsort(-strengths, kind="stable")[: max(size, int(len(kept) * _KEPT_SHARE))]
            kept = kept[np.sort(best)]
        yield kept
