"""The shape of a network that the user left open: small, unless validation clearly wants more."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.family import Room
from mcutrain.families.mlp.recipes import MOST_TRIAL_WEIGHTS, Planner
from mcutrain.families.supervised import first_folds
from mcutrain.nn.graph import Matrix
from mcutrain.progress import Progress

SHAPE_OPTIONS = ("hidden", "activation")

_LARGER = ((64, 32), (128, 64))  # each takes about three times the cycles of the one before
_FEWEST_ROWS = 2000  # fewer hardly ever fill the default, and are to train in a second
_CLEAR_GAIN, _CLEAR_ERRORS = 0.07, 2.0  # a share of the loss, and standard errors of the gain
_NEGLIGIBLE_LOSS = {"classify": 0.004, "regress": 1e-6}  # too small for a score to show
_EXACT_LOSS = 0.05  # of the variance: what is left of so close a fit may be the network's corners
_SMOOTH_HIDDEN = (16, 16)  # on a surface, two layers of smooth units err a third as much as one
_MOST_SMOOTH_WEIGHTS = 600  # Gauss-Newton steps take the cube of this
_SMOOTH_TRIAL_ROWS = 100  # held out: the gain that is looked for is plain to see
_SMOOTH_LOSS = 0.5  # of the other network's, whose trials are only short runs


@dataclass(frozen=True)
class Shape:
    """The hidden layers of a network. One that `is_smooth` is for exact answers."""

    hidden: tuple[int, ...]
    activation: str
    is_smooth: bool = False

    def weights(self, inputs: int, outputs: int) -> int:
        """Those of the whole network."""
        return sum(a * b for a, b in pairwise((inputs, *self.hidden, outputs)))

    def within(self, most: int, inputs: int, outputs: int) -> "Shape":
        """The shape, with its layers narrowed in proportion to at most so many weights."""
        narrowed, first = self, self.hidden[0]
        for units in range(first - 1, 0, -1):
            if narrowed.weights(inputs, outputs) <= most:
                break
            narrowed = replace(self, hidden=tuple(max(n * units // first, 1) for n in self.hidden))
        return narrowed


def grown(
    shape: Shape,
    planner_for: Callable[[Shape], Planner],
    retry_smooth: Callable[[Shape, Rows, Rows], Matrix] | None,
    room: Room | None,
    progress: Progress,
) -> Shape:
    """The shape to train. Another is tried with the regularisation that suits the first.

    `retry_smooth` trains a smooth shape on some rows and answers others, if one is allowed.
    """
    planner = planner_for(shape)
    problem = planner.problem
    has_many_rows = len(problem.examples) >= _FEWEST_ROWS
    if not (has_many_rows or problem.dataset.task == "regress") or not planner.folds:
        return shape
    regularisation = planner.regularisation()
    if not (has_many_rows or regularisation.noiseless):
        return shape
    losses = planner.losses(regularisation)
    is_exact = regularisation.noiseless and losses.mean() < _EXACT_LOSS

    def try_out(other: Shape) -> None:
        nonlocal shape, losses
        progress("Trying other networks", 0, 1)
        found = planner_for(other).losses(regularisation)
        if _is_clear_gain(losses, found, _NEGLIGIBLE_LOSS[problem.dataset.task]):
            shape, losses = other, found

    ends = problem.examples.inputs.shape[1], problem.objective.outputs
    most = min(room.weights, MOST_TRIAL_WEIGHTS) if room else MOST_TRIAL_WEIGHTS
    tried = shape.weights(*ends)
    for hidden in _LARGER if has_many_rows else ():
        larger = replace(shape, hidden=hidden).within(most, *ends)
        if larger.weights(*ends) > tried:
            tried = larger.weights(*ends)
            try_out(larger)
    smooth = Shape(_SMOOTH_HIDDEN, "tanh", is_smooth=True).within(most, *ends)
    if is_exact and retry_smooth and smooth.weights(*ends) <= _MOST_SMOOTH_WEIGHTS:
        progress("Trying other networks", 0, 1)
        some = first_folds(planner.folds, _SMOOTH_TRIAL_ROWS)
        outputs = np.vstack([retry_smooth(smooth, *fold) for fold in some])
        targets = problem.examples.targets[np.concatenate([held for _, held in some])]
        if problem.objective.loss(outputs, targets) < _SMOOTH_LOSS * losses[: len(targets)].mean():
            return smooth
    return shape


def _is_clear_gain(losses: Matrix, others: Matrix, negligible: float) -> bool:
    gains = losses - others
    noise = _CLEAR_ERRORS * gains.std() / len(gains) ** 0.5
    return bool(gains.mean() > max(noise, _CLEAR_GAIN * losses.mean(), negligible))
