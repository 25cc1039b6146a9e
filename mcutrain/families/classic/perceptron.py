"""Rosenblatt's perceptron: step units side by side, one for each class, or one for two."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.supervised import Problem
from mcutrain.model.records import (
    Curve,
    Training,
)
from mcutrain.nn.graph import (
    NARROW,
    Graph,
    Input,
    Matrix,
)
from mcutrain.nn.layers import Dense
from mcutrain.options import option
from mcutrain.progress import Progress
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.lowering import lower
from mcutrain.quantise.scaling import ScalingOptions
from mcutrain.quantise.tensor import WIDE
from mcutrain.quantise.tuning import Lowered

_MARGIN = 0.5  # a sum this near the threshold counts as an error, so rounding cannot tip it
_UPDATES_PER_PASS = 500  # up to here rows go one by one; beyond, Python's loop is too slow
_CURVE_POINTS = 40  # as for backprop
_TOLERANCE = 1.02  # rounding may add this share of errors before the layer is widened


@dataclass(frozen=True, kw_only=True)
class Perceptron(ScalingOptions, Family):
    """`--model perceptron` and its options."""

    name = "perceptron"

    passes: int = option(50, "The most passes over the rows.", low=1, high=100_000)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """The perceptron rule. If it does not converge, its mean or its best weights are kept."""
        if dataset.task != "classify":
            raise UsageError(
                "--model perceptron needs classes. Try --task classify, or --hidden none."
            )
        problem = Problem(dataset, components=self.pca)
        inputs, labels = problem.examples.inputs, problem.examples.targets
        rng = np.random.default_rng(seed)
        weights, errors, converged = _learn(problem, self.passes, rng, progress)
        layer = Dense.of(Input(inputs.shape[1:]), weights[:, :-1], weights[:, -1], per_tensor=True)
        allowed = problem.objective.error(Graph(layer).predict(inputs), labels) * _TOLERANCE
        for bits in (NARROW, WIDE):
            scaled = problem.scaler.inputs(bits)
            lowered = Lowered(scaled, lower(Graph(replace(layer, bits=bits)), scaled.tensor))
            model = problem.model(lowered, HeadOptions())
            wrong = np.count_nonzero(model.class_indices(model.run(dataset.readings)) != labels)
            if wrong <= allowed * len(labels):
                break
        if converged:
            note = f"The perceptron rule converged in pass {len(errors)}."
        else:
            note = (
                f"The perceptron rule did not converge in {len(errors)} passes; {wrong:,} of "
                f"{len(labels):,} training rows are wrong. If no plane parts the classes, they "
                "need a hidden layer: try --model mlp or --model constructive."
            )
        every = -(-len(errors) // _CURVE_POINTS)
        curve = Curve(steps=list(range(1, len(errors) + 1, every)), training=errors[::every])
        # A unit that was corrected only once is the row that corrected it.
        holds_rows = any((abs(inputs) == abs(unit[:-1])).all(axis=1).any() for unit in weights)
        training = Training(curve=curve, holds_rows=holds_rows, details={"converged": converged})
        model = replace(model, training=training)
        return Fit(model, (*problem.notes, note), partial(problem.predict, Graph(layer)))


def _learn(
    problem: Problem, passes: int, rng: np.random.Generator, progress: Progress
) -> tuple[Matrix, list[float], bool]:
    """The weights with the bias last, the error after each pass, and whether the rule converged.

    The weights start at 0, so the rate only scales them, and is 1. A long table goes in batches.
    """
    labels: Rows = problem.examples.targets
    inputs = np.pad(problem.examples.inputs, ((0, 0), (0, 1)), constant_values=1)
    signs = 2 * np.eye(len(problem.dataset.classes), dtype=np.float32)[labels] - 1
    signs = signs[:, -problem.objective.outputs :]
    weights, total, pocket = np.zeros((3, signs.shape[1], inputs.shape[1]), np.float32)
    length, errors = -(-len(inputs) // _UPDATES_PER_PASS), []
    for done in range(passes):
        progress("Training", done, passes)
        order = rng.permutation(len(inputs))
        rows, wanted = inputs[order], signs[order]
        for start in range(0, len(rows), length):
            batch, right = rows[start : start + length], wanted[start : start + length]
            weights += np.where(batch @ weights.T * right <= _MARGIN, right, 0).T @ batch
            total += weights
        sums = inputs @ weights.T
        errors.append(problem.objective.error(sums, labels))
        pocket = weights.copy() if errors[-1] <= min(errors) else pocket
        if (sums * signs > _MARGIN).all():
            return weights, errors, True
    mean = total / np.float32(passes * -(-len(inputs) // length))
    best = min(mean, pocket, key=lambda each: problem.objective.error(inputs @ each.T, labels))
    return best, errors, False
