"""Gradient-boosted trees, which learn from the very integers that a device compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.boosting import Booster, Boosting, Design
from mcutrain.families.family import Family, Fit
from mcutrain.families.room import SPLIT_BYTES, TREE_BYTES, Sized
from mcutrain.families.supervised import fitted_temperature, objective_for, trial_folds
from mcutrain.model.columns import Readings
from mcutrain.model.records import Training
from mcutrain.nn.graph import Matrix
from mcutrain.options import option
from mcutrain.program.operations import LIMIT
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.policies import Ordered
from mcutrain.quantise.scaling import Inputs, Scaler, calibration_rows
from mcutrain.quantise.tensor import QuantisedTensor
from mcutrain.quantise.trees import BYTE_LEVELS, lower_trees

_LEAVES = (4, 10, 25, 64)  # far enough apart for a few folds to tell them apart
_USUAL_ROOM = 2**16  # bytes: more trees seldom help, and each costs about 100 cycles
_MOST_ROUNDS = 400
_RATES = 0.1, 0.5  # a lower one only takes more trees, and a higher one overshoots
_RATE_TIMES_ROUNDS = 20  # where few rounds fit, each must take a longer step
_ROWS_PER_LEAST, _LEAST_ROWS = 100, (3, 20)  # in a leaf: a hundredth of the rows, within these
_TRUTH_TABLE = Design(leaves=32, rounds=40, rate=0.5, least_rows=1)
_MOST_TRIAL_ROWS = 30_000
_FOLDS_TIMES_OUTPUTS = 12  # each output has its own trees, so many outputs get fewer folds
_INPUT_BITS = 15
_UNIT = 2.0**-14  # of log odds or deviations: far finer than the last trees' leaves


@dataclass(frozen=True, kw_only=True)
class BoostedTrees(HeadOptions, Sized, Family):
    """`--model trees` and its options."""

    name = "trees"

    rounds: int | None = option(
        None, "Trees for each output [by validation].", kind=int, low=1, high=10_000
    )
    leaves: int | None = option(
        None, "The most leaves of a tree [by validation].", kind=int, low=2, high=1024
    )
    learning_rate: float | None = option(None, "The step size.", kind=float, low=1e-9, high=1)
    balance: bool = option(False, "Weigh all classes equally, however rare.")

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Choose the trees' size and number on validation rows, and boost on all the rows."""
        self.check(dataset)
        if self.balance and dataset.task != "classify":
            raise UsageError("--balance needs classes. Try --task classify.")
        objective, targets, notes = objective_for(dataset)
        policy = Ordered(dataset.features, dataset.readings)
        samples = dataset.readings[calibration_rows(len(dataset))]
        inputs = Scaler(dataset.features, policy, samples).inputs(_INPUT_BITS)
        gaps = policy.gaps(inputs.tensor.value.size)
        boosting = Boosting(
            _marked(inputs, gaps, dataset.readings), targets, objective, self.balance, seed
        )
        everything = np.arange(len(dataset))
        if not boosting.can_learn(everything):
            raise McutrainError(f"{dataset.name} has rows of only one class to learn from.")

        folds = _folds(dataset, boosting, seed)
        designs = self._designs(len(dataset), objective.outputs, bool(folds))
        design = designs[0]
        if folds and not (self.rounds and self.leaves):
            design = boosting.best(designs, folds, progress)
            design = replace(design, rounds=self.rounds or design.rounds)

        temperature = 1.0

        def retrial(taught: Rows, held: Rows) -> Matrix:
            rows = taught if boosting.can_learn(taught) else everything
            outputs = boosting.run(design, rows).predict(boosting.inputs[held])
            return outputs / np.float32(temperature)

        if self.wants_confidence:
            progress("Calibrating", 0, 1)
            temperature = fitted_temperature(objective, targets, retrial, folds)
        progress("Training", 0, 1)
        booster = boosting.run(design, everything)

        def unquantised(readings: Readings) -> NDArray[Any]:
            return objective.answers(booster.predict(_marked(inputs, gaps, readings)))

        sums = _lowered(booster, inputs.tensor, gaps)
        model = heads.for_objective(dataset, inputs.scaled, sums, objective, self, temperature)
        # A threshold lies between two training readings, and a leaf may stand for very few rows.
        training = Training(holds_rows=True, details={"design": vars(design)})
        note = (
            f"Rounds of boosting: {design.rounds:,}, at a rate of {design.rate:.2g}, "
            f"with up to {design.leaves:,} leaves a tree."
        )
        notes = [*policy.notes, *notes, note]
        return Fit(replace(model, training=training), tuple(notes), unquantised, retrial)

    def _designs(self, rows: int, outputs: int, can_validate: bool) -> list[Design]:
        """For each size of tree, as many rounds as there is room for."""
        least_rows = int(np.clip(rows // _ROWS_PER_LEAST, *_LEAST_ROWS))
        sizes: Sequence[int] = [n for n in _LEAVES if n * least_rows <= rows] or _LEAVES[:1]
        most = _MOST_ROUNDS
        if not can_validate:  # so few rows are a truth table, to be learnt exactly
            sizes, most, least_rows = [_TRUTH_TABLE.leaves], _TRUTH_TABLE.rounds, 1
        if self.room and self.room.trees:
            most = min(most, max(self.room.trees // outputs, 1))
        room = min(self.room.tree_bytes, _USUAL_ROOM) if self.room else _USUAL_ROOM
        designs: list[Design] = []
        for leaves in [self.leaves] if self.leaves else sizes:
            round_bytes = outputs * (SPLIT_BYTES * (min(leaves, rows) - 1) + TREE_BYTES)
            fitting = room // round_bytes
            rounds = self.rounds or min(max(fitting, 1), most)
            rate = self.learning_rate or float(np.clip(_RATE_TIMES_ROUNDS / rounds, *_RATES))
            if not designs or fitting >= (self.rounds or 1):
                designs.append(Design(leaves, rounds, rate, least_rows))
        return designs


def _marked(inputs: Inputs, gaps: NDArray[np.bool_], readings: Readings) -> Matrix:
    """The device's integers, with NaN where one stands for a missing reading."""
    matrix = inputs.matrix(readings)
    matrix[gaps & (matrix == inputs.tensor.value.bounds.low)] = np.nan
    return matrix


def _folds(dataset: Dataset, boosting: Boosting, seed: int) -> list[tuple[Rows, Rows]]:
    rng, most = np.random.default_rng(seed), _FOLDS_TIMES_OUTPUTS // boosting.objective.outputs
    thinned = (
        (np.sort(rng.permutation(taught)[:_MOST_TRIAL_ROWS]), held[:_MOST_TRIAL_ROWS])
        for taught, held in trial_folds(dataset, seed)[-max(most, 2) :]
    )
    return [fold for fold in thinned if boosting.can_learn(fold[0])]


def _lowered(booster: Booster, inputs: QuantisedTensor, gaps: NDArray[np.bool_]) -> QuantisedTensor:
    trees = list(booster.trees())
    reach = np.abs(booster.bias).max() + sum(np.abs(tree.values).max() for tree in trees)
    unit = max(_UNIT, 8 * float(reach) / LIMIT)
    value = lower_trees(inputs.value, trees, booster.bias, unit, gaps, BYTE_LEVELS)
    return replace(inputs, samples=inputs.samples[:1]).then(value.labelled("trees"), unit)
