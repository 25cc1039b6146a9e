"""The Hopfield network: a memory that completes a pattern, or a search for an energy's minimum.

Weights are symmetric with a zero diagonal, and units change one at a time, so the energy
`-s . W s / 2 - b . s` never rises.
"""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.splits import Split
from mcutrain.errors import McutrainError, counted, quoted
from mcutrain.families.classic.decimals import whole_factor
from mcutrain.families.family import Family, Fit
from mcutrain.families.source import Source, split_source
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model, Result
from mcutrain.model.records import (
    Training,
)
from mcutrain.options import option
from mcutrain.program.fixedpoint import step
from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Dense,
    Floats,
    Input,
    Ints,
    Join,
    Reduce,
    Rescale,
    Sweep,
    Value,
)
from mcutrain.program.operations.linear import MAX_SWEEPS, MAX_WEIGHT
from mcutrain.progress import Progress

MAX_UNITS = 1024  # a million weights, as for any network
_STARTS = 1000  # random states; enough to meet a minimum with a small basin
_STEPS = (300, 1200)  # the fewest and the most
_STEPS_TIMES_UNITS = 100_000  # a step costs more in a large network, which gets fewer
_BATCH = 256  # noisy copies in a step, so that each pattern is usually among them
_LEARNT_NOISE = 0.15  # more widens the basins, but fewer patterns stay stable


@dataclass(frozen=True, kw_only=True)
class Hopfield(Family):
    """`--model hopfield` and its options."""

    name = "hopfield"
    learns_windows = False

    rule: str = option(
        "margin",
        "Store the rows by wide margins or by Hebb's rule, or take them as the matrix Q of an "
        "energy x'Qx to minimise.",
        choices=("margin", "hebb", "energy"),
    )
    sweeps: int = option(16, "The most passes over the units.", low=1, high=MAX_SWEEPS)

    def prepare(self, source: Source, seed: int) -> Split:
        """Every row is learnt from. An energy is tried from random states."""
        dataset = source.rows("recall")
        if self.rule != "energy":
            return split_source(Source(dataset, task="recall", test=source.test), seed)
        starts = np.random.default_rng(seed).integers(0, 2, (_STARTS, len(dataset.features)))
        return Split(dataset, replace(dataset, readings=starts * 1.0), f"{_STARTS:,} random states")

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Store the rows, or one pattern for each class if they have labels."""
        if len(dataset.features) > MAX_UNITS:
            raise McutrainError(
                f"a Hopfield network has up to {MAX_UNITS:,} units, one per column."
            )
        if self.rule == "energy":
            return Fit(
                replace(_minimiser(dataset, self.sweeps), training=Training(holds_rows=False))
            )
        off, on = _levels(dataset)
        patterns = _patterns(dataset, (off + on) / 2)
        if self.rule == "hebb":
            weights, bias = _whole(patterns.T @ patterns, np.zeros(patterns.shape[1]), 127)
        else:
            weights, bias = _whole(
                *_by_margin(patterns, np.random.default_rng(seed), progress), 127
            )
        model = network(dataset, weights, bias, self.sweeps, off, on)
        stored = ["".join("1" if unit > 0 else "0" for unit in pattern) for pattern in patterns]
        notes = ["Each class is stored as its commonest pixels."] if dataset.classes else []
        return Fit(
            replace(model, training=Training(patterns=stored, holds_rows=True)), tuple(notes)
        )


def network(
    dataset: Dataset, weights: Ints, bias: Ints, sweeps: int, off: int = 0, on: int = 1
) -> Model:
    """A model whose inputs and outputs are `off` or `on`. A missing input leans neither way."""
    middle = (off + on) // 2
    # Between -1 and 1, a 0 is a natural way to say "unknown".
    scaled = (
        Rescale(Input(len(bias)), -1, 1, missing=0)
        if (off, on) == (-1, 1)
        else Rescale(Input(len(bias)), middle, middle + 1, middle, 0, 2, 0, -1, missing=0)
    )
    recalled = step(Sweep(scaled, weights, bias, sweeps), off, on)
    features = tuple(Feature(each.name, 0, off, on) for each in dataset.features)
    targets = (Result("unit", len(bias)),)
    return Model(Program(scaled, recalled), "recall", features, targets, image=dataset.image)


def _levels(dataset: Dataset) -> tuple[int, int]:
    """The readings that stand for off and on."""
    for feature in dataset.features:
        if feature.categories:
            raise McutrainError(
                f"column {quoted(feature.name)} holds text, and a pattern is made of two numbers, "
                "such as 0 and 1. If the column names the patterns, give it as --target."
            )
    levels = np.unique(dataset.readings[~np.isnan(dataset.readings)])
    if np.isin(levels, (0, 1)).all():
        return 0, 1
    if len(levels) != 2 or (levels % 1).any():
        raise McutrainError(
            f"{dataset.name} has {len(levels):,} different values, and a pattern is made of two "
            "whole numbers, such as 0 and 1. If a column names the patterns, give it as --target."
        )
    return int(levels[0]), int(levels[1])


def _patterns(dataset: Dataset, middle: float) -> Floats:
    signs = np.nan_to_num(np.sign(dataset.readings - middle))
    if dataset.answers is not None:
        signs = np.array(
            [signs[dataset.answers == k].sum(axis=0) for k in np.unique(dataset.answers)]
        )
    patterns = np.where(signs > 0, 1.0, -1.0)
    patterns = patterns[np.sort(np.unique(patterns, axis=0, return_index=True)[1])]
    if len(patterns) > 2 * patterns.shape[1]:
        raise McutrainError(
            f"{patterns.shape[1]:,} units cannot store {len(patterns):,} different patterns. If "
            "these are noisy copies of a few, name the column of labels with --target."
        )
    return patterns


def _by_margin(
    patterns: Floats, rng: np.random.Generator, progress: Progress
) -> tuple[Floats, Floats]:
    """Logistic regression with symmetric weights, from copies with any share of noise up to a
    limit to the clean pattern. Each unit's field gets a wide margin on the right side."""
    count, size = patterns.shape
    # The more patterns there are, the less noise each can be defended against.
    noise = _LEARNT_NOISE * min(1, 2 * (1 - count / size)) if count < size else 0
    weights, velocity = np.zeros((2, size, size + 1), np.float32)
    steps = int(np.clip(_STEPS_TIMES_UNITS // size, *_STEPS))
    for done in range(steps):
        progress("Storing the patterns", done, steps)
        clean = patterns[rng.integers(count, size=_BATCH)].astype(np.float32)
        flips = rng.random(clean.shape, np.float32) < 2 * noise * rng.random((_BATCH, 1)) ** 2
        given = np.pad(np.where(flips, -clean, clean), ((0, 0), (0, 1)), constant_values=1)
        gradient = (clean - np.tanh(given @ weights.T)).T @ given / _BATCH
        gradient[:, :size] = (gradient[:, :size] + gradient[:, :size].T) / 2
        np.fill_diagonal(gradient, 0)
        velocity = 0.9 * velocity + gradient
        weights += velocity * (8 / size * (1 - done / steps))
    return weights[:, :size].astype(np.float64), weights[:, size].astype(np.float64)


def _factor(numbers: Floats, top: int) -> float:
    return whole_factor(numbers, top / (float(np.abs(numbers).max()) or 1.0))


def _whole(weights: Floats, bias: Floats, top: int) -> tuple[Ints, Ints]:
    weights = weights - np.diag(weights.diagonal())
    factor = _factor(weights, top)
    return np.rint(weights * factor).astype(np.int64), np.rint(bias * factor).astype(np.int64)


def _minimiser(dataset: Dataset, sweeps: int) -> Model:
    """With `x = (s + 1) / 2`, a unit's field is twice the fall in `x'Qx` when it turns on."""
    matrix, size = dataset.readings.astype(np.float64), len(dataset.features)
    gaps = ", with gaps" if np.isnan(matrix).any() else ""
    if len(matrix) != size or gaps:
        raise McutrainError(
            f"an energy is a full square table, and {dataset.name} has "
            f"{counted(len(matrix), 'row')} of "
            f"{size:,} numbers{gaps}."
        )
    folded = np.triu(matrix) + np.tril(matrix, -1).T
    factor = _factor(folded, min(MAX_WEIGHT, LIMIT // size**2))
    upper = np.rint(folded * factor).astype(np.int64)
    pairs = np.triu(upper, 1) + np.triu(upper, 1).T
    model = network(dataset, -pairs, -pairs.sum(axis=1) - 2 * upper.diagonal(), sweeps)
    state: Value = model.program.output
    energy = Reduce("sum", Combine("multiply", Dense(state, upper), state))
    program = Program(model.program.scaled, Join([state, energy]))
    return replace(model, program=program, extras=(Result("energy", scale=1 / factor),))
