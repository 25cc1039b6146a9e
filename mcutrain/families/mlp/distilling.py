"""More rows to learn from: crosses of neighbouring rows, answered by a stronger model.

The teacher blends the networks of a cross-validation with a kernel machine. A network that copies
it on many rows generalises better than one that learns the few real rows.
"""

from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.mlp.kernel import KernelRidge, cells
from mcutrain.families.mlp.trials import Trial
from mcutrain.families.supervised import Problem
from mcutrain.nn.backprop import Examples
from mcutrain.nn.graph import (
    Matrix,
)
from mcutrain.nn.objectives import CrossEntropy

_CROSSES = 10_000  # several for each weight of a default network, and quick to answer
_LEAST_SHARE = 0.2  # of the kernel machine in the blend; with less, a copy would only lose
_LEAST_CHANCE = 0.05  # the kernel machine's answers below it are mostly noise
_POWER = 3  # sharp targets spend a small network's units on the borders between classes


@dataclass(frozen=True, eq=False)
class Distilled:
    """The made-up rows, and the temperature that calibrates the log odds that they teach."""

    examples: Examples
    temperature: float


def distil(problem: Problem, trial: Trial, rng: np.random.Generator) -> Distilled | None:
    """What the teacher has to teach: None if the kernel machine adds little on held-out rows."""
    real, objective = problem.examples, problem.objective
    wanted = objective.ideal(real.targets)
    weights = (np.ones(len(real)) if real.chances is None else real.chances).astype(np.float32)
    # An input counts in a distance as much as the networks rely on it.
    first_layers = np.vstack([network.parameters[0].values for network in trial.networks])
    relevance = np.linalg.norm(first_layers, axis=0)
    machines, misses = _machines(real.inputs * relevance, wanted, weights, trial)

    held = np.concatenate(trial.folds)
    own_misses = wanted[held] - objective.expected(trial.outputs)
    ridge, share = _blend(own_misses, misses[:, held], weights[held])
    if share < _LEAST_SHARE:
        return None

    crosses, opinions = [], []
    for rows, machine in machines:
        count = round(_CROSSES * weights[rows].sum() / weights.sum())
        crosses.append(_crosses(real.inputs[rows], weights[rows], machine.neighbours, count, rng))
        opinions.append(machine.predict(crosses[-1] * relevance, ridge))
    inputs = np.vstack(crosses)
    own = np.mean([objective.expected(each.predict(inputs)) for each in trial.networks], axis=0)
    answers = share * np.vstack(opinions) + (1 - share) * own
    if not isinstance(objective, CrossEntropy):
        return Distilled(Examples(inputs, answers, origin=real), 1.0)
    held_answers = wanted[held] - share * misses[ridge, held] - (1 - share) * own_misses
    temperature = objective.temperature(_scores(held_answers), real.targets[held])
    return Distilled(
        Examples(inputs, objective.expected(_scores(answers)), origin=real), temperature
    )


def _machines(
    points: Matrix, wanted: Matrix, weights: Matrix, trial: Trial
) -> tuple[list[tuple[Rows, KernelRidge]], Matrix]:
    """A machine for each cell of rows, and all their `misses` on the trial's folds."""
    machines = []
    for rows in cells(points, np.arange(len(points))):
        folds = [np.flatnonzero(np.isin(rows, fold)) for fold in trial.folds]
        machines.append((rows, KernelRidge(points[rows], wanted[rows], weights[rows], folds)))
    order = np.concatenate([rows for rows, _ in machines]).argsort()
    return machines, np.concatenate([machine.misses for _, machine in machines], axis=1)[:, order]


def _blend(own_misses: Matrix, misses: Matrix, weights: Matrix) -> tuple[int, float]:
    """The ridge that misses least, and its share in the blend with the least squared error."""
    ridge = int((np.square(misses).sum(axis=2) @ weights).argmin())
    gains = own_misses - misses[ridge]
    share = (weights @ (gains * own_misses)).sum() / ((weights @ np.square(gains)).sum() + 1e-12)
    return ridge, min(float(share), 1.0)


def _crosses(
    inputs: Matrix, weights: Matrix, neighbours: Rows, count: int, rng: np.random.Generator
) -> Matrix:
    """The rows, and `count` more that take each input from a row or from one of its neighbours.

    Every value is a real one, so a column of few levels keeps to them.
    """
    parents = rng.choice(len(inputs), count, p=weights / weights.sum(dtype=np.float64))
    ranks = (neighbours.shape[1] ** rng.random(count)).astype(np.intp) % neighbours.shape[1]
    kept = rng.random((count, inputs.shape[1]), np.float32) < 0.5
    crosses = np.where(kept, inputs[parents], inputs[neighbours[parents, ranks]])
    return np.vstack([*[inputs] * max(count // (10 * len(inputs)), 1), crosses])


def _scores(chances: Matrix) -> Matrix:
    scores: Matrix = _POWER * np.log(chances.clip(_LEAST_CHANCE))
    return scores
