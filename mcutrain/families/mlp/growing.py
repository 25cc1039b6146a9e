"""The shape of a network that the user left open: small, unless validation clearly wants more."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from mcutrain.families.family import Room
from mcutrain.families.mlp.recipes import MOST_TRIAL_WEIGHTS, Planner
from mcutrain.nn.graph import Matrix
from mcutrain.progress import Progress

SHAPE_OPTIONS = ("hidden", "activation")

_LARGER = ((64, 32), (128, 64))  # each takes about three times the cycles of the one before
_FEWEST_ROWS = 2000  # fewer hardly ever fill the default, and are to train in a second
_CLEAR_GAIN, _CLEAR_ERRORS = 0.07, 2.0  # a share of the loss, and standard errors of the gain
_NEGLIGIBLE_LOSS = {"classify": 0.004, "regress": 1e-6}  # too small for a score to show
_EXACT_LOSS = 0.05  # of the variance: what is left of so close a fit may be the network's corners
_SMOOTH_HIDDEN = (32, 32)  # one layer of smooth units gains twofold on a surface, and two tenfold


@dataclass(frozen=True)
class Shape:
    """The hidden layers of a network."""

    hidden: tuple[int, ...]
    activation: str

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
    chooses: tuple[str, ...],
    room: Room | None,
    progress: Progress,
) -> Shape:
    """The shape to train. Another is tried with the regularisation that suits the first."""
    planner = planner_for(shape)
    problem = planner.problem
    has_many_rows = len(problem.examples) >= _FEWEST_ROWS
    if not (has_many_rows or problem.dataset.task == "regress") or not planner.can_try:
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
    if is_exact:
        activation = "tanh" if "activation" in chooses else shape.activation
        try_out(Shape(_SMOOTH_HIDDEN, activation).within(most, *ends))
    tried = shape.weights(*ends)
    for hidden in _LARGER if has_many_rows else ():
        larger = replace(shape, hidden=hidden).within(most, *ends)
        if larger.weights(*ends) > tried:
            tried = larger.weights(*ends)
            try_out(larger)
    return shape


def _is_clear_gain(losses: Matrix, others: Matrix, negligible: float) -> bool:
    gains = losses - others
    noise = _CLEAR_ERRORS * gains.std() / len(gains) ** 0.5
    return bool(gains.mean() > max(noise, _CLEAR_GAIN * losses.mean(), negligible))
