"""What the RBF network and the PNN share: Gaussian units, validation and the answer "unknown"."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.splits import folds
from mcutrain.families.classic.clustering import Prototypes, half_squares, some_rows
from mcutrain.families.classic.space import IntegerDistances, Space, SpaceOptions
from mcutrain.families.room import Sized
from mcutrain.model.model import Result
from mcutrain.nn.graph import (
    Matrix,
)
from mcutrain.options import option
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Constant,
    Lookup,
    Reduce,
    Rescale,
    Value,
)
from mcutrain.quantise.heads import HeadOptions

MAX_UNITS = 4096  # solving for the outputs takes the cube of this
_MOST_SHIFT = 16  # a table's 15-bit entries, times the distance between them, must fit
_FOLDS = 5
_MOST_TRIAL_ROWS = 4000  # more would slow each design, and seldom change the choice
_ENOUGH_HELD_ROWS = 1200  # shows an error to about a point
_KNOWN_SHARE = 0.99  # of training rows, so that a few outliers do not set the limit
_KNOWN_MARGIN = 1.2  # fresh rows lie a little further out; more would let strangers in


@dataclass(frozen=True, kw_only=True)
class GaussianOptions(HeadOptions, SpaceOptions, Sized):
    """What is None is chosen on validation rows."""

    units: int | None = option(
        None, "At most this many Gaussian units.", kind=int, low=1, high=MAX_UNITS
    )
    width: float | None = option(
        None, "Each Gaussian's standard deviation [by validation].", kind=float, low=1e-6, high=1e9
    )
    unknown: bool = option(False, "Answer class -1, or set a flag, far from the training rows.")

    @property
    def is_fixed(self) -> bool:
        return self.units is not None

    def most_units(self, dataset: Dataset, weights_each: int, usual: int) -> int:
        """The `usual` number, or as many as there is room for; but one for each class."""
        if self.room is None:
            return usual
        return min(max(self.room.weights // weights_each, len(dataset.classes), 1), usual)


def bell(halves: Matrix, width: float) -> Matrix:
    """The Gaussian of half squared distances. It stops short of slow, denormal numbers."""
    exponents = np.maximum(halves * np.float32(-1 / width**2), np.float32(-30))
    results: Matrix = np.exp(exponents, out=exponents)
    return results


def gaussians(halves: Value, width: float, top: int, table_bits: int = 7) -> Lookup:
    """`top * exp(-halves / width^2)`, for half squared distances and a width in grid steps."""
    reach = min(np.log(2 * top) * width**2, float(halves.bounds.high.max()))
    shift = (int(reach) >> table_bits).bit_length()
    excess = max(shift - _MOST_SHIFT, 0)
    if excess:
        halves = Rescale(halves, 0, LIMIT, pre_shift=excess)
    knots = np.arange(int(reach) // 2**shift + 2) * 2.0**shift
    return Lookup(halves, np.rint(top * np.exp(-knots / width**2)), 0, shift - excess)


def trials(dataset: Dataset, rng: np.random.Generator) -> Iterator[tuple[Rows, Rows]]:
    """(rows to learn from, rows to validate on), for as many folds as a choice needs."""
    validated = 0
    for taught, held in folds(dataset, _FOLDS, int(rng.integers(2**31)))[::-1]:
        if validated < _ENOUGH_HELD_ROWS:
            taught = taught[some_rows(len(taught), _MOST_TRIAL_ROWS, rng)]
            yield taught, held[some_rows(len(held), _ENOUGH_HELD_ROWS, rng)]
        validated += len(held)


def is_known(space: Space, grid: IntegerDistances, closeness: Value, found: Prototypes) -> Value:
    """1 where no reading is far out of range, and some centre is about as near as it would be to
    a fresh row like the training rows."""
    points = space.points[:: len(space.points) // _MOST_TRIAL_ROWS + 1]
    halves = half_squares(points, found.centres)
    # A row pulled its centre towards itself, so measure as if it and its copies were left out.
    rows, own = np.arange(len(points)), halves.argmin(axis=1)
    counts = found.counts[own]
    alone = (counts <= 1) | (halves[rows, own] < grid.step**2)
    apart = halves[rows, own] * np.square(counts / np.maximum(counts - 1, 1))
    halves[rows, own] = np.where(alone, halves.max(), apart)
    typical = np.quantile(halves.min(axis=1), _KNOWN_SHARE) * _KNOWN_MARGIN**2 / grid.step**2
    limit = Constant([min(np.ceil(typical) + points.shape[1], LIMIT)])
    near = Combine("at_least", limit, grid.half_squares(Reduce("max", closeness)))
    return Combine("min", near, grid.in_range())


def unknown_flag(known: Value) -> tuple[Result, Value]:
    """The extra of a regression: 1 where the input is unlike the training rows."""
    return Result("unknown"), Combine("subtract", Constant([1]), known)
