"""The Kohonen map: a line or a grid of units, in which neighbours learn to answer like inputs."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.splits import Split
from mcutrain.errors import UsageError, quoted
from mcutrain.families.classic.clustering import closeness, half_squares, some_rows, totals
from mcutrain.families.classic.space import Space, SpaceOptions, one_hot
from mcutrain.families.family import Family, Fit
from mcutrain.families.source import Source, split_source
from mcutrain.metrics.maps import map_scores, unit_places
from mcutrain.model.model import Model, Result, Task
from mcutrain.model.records import (
    KohonenMap,
    Scores,
    Training,
)
from mcutrain.nn.graph import (
    Matrix,
)
from mcutrain.options import option
from mcutrain.program.fixedpoint import expanded, tabulate
from mcutrain.program.graph import Program
from mcutrain.program.operations import LIMIT, Compand, Floats, Join, Reduce, Rescale, Value
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.pca import principal_axes

MAX_UNITS = 2500  # the table of distances between units holds the square of this
_LONGEST_SIDE = 10  # of a default map, so that it fits a small board and can be read
_EPOCHS = 40  # of the batch rule, in which the neighbourhood shrinks slowly enough
_NUDGE = 0.02  # of the map's spread: parts the units, and keeps their order
_MOST_ROWS = 10_000  # for an epoch, and for naming the units
_ROOT_PRECISION = 8  # bits in an octave of the root's table
_ROOT_GAIN = 8  # eighths of a step: finer than the inputs themselves


@dataclass(frozen=True, kw_only=True)
class Som(SpaceOptions, Family):
    """`--model som` and its options."""

    name = "som"
    learns_windows = False

    grid: tuple[int, ...] = option(
        (), "The map's length, or its rows and columns [up to 10,10].", kind=int, low=1
    )
    radius: float = option(
        0.25, "The neighbourhood at the end; wider gives a smoother map.", low=0.1, high=100
    )

    def __post_init__(self) -> None:
        if self.grid and (
            len(self.grid) > 2 or not 2 <= np.prod(self.grid, dtype=float) <= MAX_UNITS
        ):
            raise UsageError(f"--grid takes one or two sizes, for 2 to {MAX_UNITS:,} units.")

    def prepare(self, source: Source, seed: int) -> Split:
        """Labelled rows are split as a classifier's are, and others are all learnt from."""
        dataset = source.rows("cluster")
        if not dataset.classes:
            last = quoted(dataset.features[-1].name)
            note = f"To name the units by a column: --target {last}."
            dataset = replace(dataset, notes=(*dataset.notes, f"Every column is an input. {note}"))
        task: Task = "classify" if dataset.classes else "cluster"
        return split_source(Source(dataset, task=task, test=source.test), seed)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Organise the map without the labels, and name its units afterwards."""
        rng = np.random.default_rng(seed)
        side = int(np.clip(round(np.sqrt(5 * np.sqrt(len(dataset)))), 2, _LONGEST_SIDE))
        shape = (1, *(self.grid or (side, side)))[-2:]
        space = Space(dataset, self, headroom=True)
        centres = organise(space.points, shape, self.radius, rng, progress)

        grid = space.grid()
        near = grid.closeness(centres)
        winner = Reduce("argmax", near)
        distance = _distance(grid.half_squares(Reduce("max", near)))
        measured = Result("distance", scale=grid.step / _ROOT_GAIN)
        rows = some_rows(len(dataset), _MOST_ROWS, rng)
        winners = closeness(space.points[rows], centres).argmax(axis=1)
        labels = None
        if dataset.classes:
            labels = _labels(dataset.take(rows), space.points[rows], centres, winners)
            votes = one_hot(winner, labels, len(dataset.classes))
            extras = [(Result("unit"), winner), (measured, distance)]
            labelled = replace(dataset, task="classify")
            model = heads.classifier(labelled, grid.inputs.scaled, votes, extras=extras)
        else:
            program = Program(grid.inputs.scaled, Join([winner, distance]))
            model = Model(
                program,
                "cluster",
                dataset.features,
                (Result("unit"),),
                (),
                (measured,),
                image=dataset.image,
            )
        units = KohonenMap(
            shape=list(shape),
            hits=np.bincount(winners, minlength=len(centres)).tolist(),
            gaps=[float(f"{gap:.3g}") for gap in _gaps(centres, shape)],
            labels=labels,
        )
        # A unit that wins a single row lies on it.
        training = Training(map=units, holds_rows=1 in units.hits)
        return Fit(replace(model, training=training), (space.note,))

    def score(self, model: Model, rows: Split) -> Scores:
        """A labelled map is scored as a map too."""
        return map_scores(model, rows.test, rows.how)


def organise(
    points: Matrix,
    shape: tuple[int, ...],
    radius: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Matrix:
    """Kohonen's batch rule: each unit moves to the mean of the rows that it and its neighbours win.

    The map starts flat, along the principal axes, so it needs few epochs to come into order.
    """
    places = unit_places(shape)
    apart = np.square(places[:, None] - places).sum(axis=2)
    axes, variances = principal_axes(points[some_rows(len(points), _MOST_ROWS, rng)], 2)
    sides = np.argsort(shape, kind="stable")[::-1][: len(axes)]
    across = (2 * (places + 0.5) / shape - 1)[:, sides]
    # Without a nudge, units that start alike for want of a second axis would stay alike.
    across += rng.normal(0, _NUDGE, across.shape)
    centres: Matrix = (points.mean(axis=0) + across * np.sqrt(variances) @ axes).astype(np.float32)
    for epoch, reach in enumerate(np.geomspace(max(max(shape) / 3, radius), radius, _EPOCHS)):
        progress("Organising the map", epoch, _EPOCHS)
        batch = points[some_rows(len(points), _MOST_ROWS, rng)]
        sums, hits = totals(batch, closeness(batch, centres).argmax(axis=1), len(centres))
        # Seen from each unit, the nearest winner has a pull of 1, so none is left behind.
        farther = (apart - apart[:, hits > 0].min(axis=1, keepdims=True)).clip(0)
        pull = np.exp(np.maximum(farther / (-2 * reach**2), -30))
        centres = (pull @ sums / (pull @ hits)[:, None]).astype(np.float32)
    return centres


def _gaps(centres: Matrix, shape: tuple[int, ...]) -> Floats:
    """Each unit's mean distance to the units beside it: the U-matrix."""
    places = unit_places(shape)
    beside = np.abs(places[:, None] - places).sum(axis=2) == 1
    gaps: Floats = np.sqrt(2 * half_squares(centres, centres)).mean(axis=1, where=beside)
    return gaps


def _labels(dataset: Dataset, points: Matrix, centres: Matrix, winners: Rows) -> list[int]:
    """The commonest class among the rows that each unit wins. Its nearest row settles a tie."""
    answers = np.asarray(dataset.answers)
    votes = np.zeros((len(centres), len(dataset.classes)))
    np.add.at(votes, (winners, answers), 1)
    votes[np.arange(len(centres)), answers[closeness(centres, points).argmax(axis=1)]] += 0.5
    labels: list[int] = votes.argmax(axis=1).tolist()
    return labels


def _distance(half_square: Value) -> Value:
    """The distance in eighths of a step, from a table whose entries are spaced by octaves."""

    def root(companded: Floats) -> Floats:
        return _ROOT_GAIN * np.sqrt(2 * expanded(companded, _ROOT_PRECISION))

    return tabulate(Compand(Rescale(half_square, 0, LIMIT), _ROOT_PRECISION), root, 128)
