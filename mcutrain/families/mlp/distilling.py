"""More rows to learn from: crosses of neighbouring rows, answered by a stronger model.

The teacher blends the networks of a cross-validation with a Gaussian process. A network that copies
it on many rows generalises better than one that learns the few real rows.
"""

from collections.abc import Sequence

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.mlp.kernel import KernelRidge, cells, fit_kernel
from mcutrain.families.mlp.trials import Trial
from mcutrain.nn.backprop import Examples
from mcutrain.nn.graph import Graph, Matrix
from mcutrain.nn.objectives import CrossEntropy, SquaredError

_CROSSES = 10_000  # several for each weight of a default network, and quick to answer
_LEAST_CHANCE = 0.05  # the process's answers below it are mostly noise
_POWER = 3  # sharp targets spend a small network's units on the borders between classes


class Teacher:
    """A Gaussian process on the `real` rows, and `networks` that have learnt from them."""

    def __init__(
        self,
        real: Examples,
        objective: CrossEntropy | SquaredError,
        networks: Sequence[Graph],
        rng: np.random.Generator,
    ) -> None:
        self._real, self._objective, self._networks, self._rng = real, objective, networks, rng
        self._wanted = wanted = objective.ideal(real.targets)
        chances = np.ones(len(real)) if real.chances is None else real.chances
        self._weights = weights = chances.astype(np.float32)
        # To begin with, an input counts in a distance as much as the networks rely on it.
        first_layers = np.vstack([network.parameters[0].values for network in networks])
        free = wanted[:, -objective.outputs :]  # of two classes, one tells all
        kernel = fit_kernel(real.inputs, free, np.linalg.norm(first_layers, axis=0), rng)
        self._machines = [
            (rows, KernelRidge(kernel, real.inputs[rows], wanted[rows], weights[rows]))
            for rows in cells(real.inputs * kernel.relevance, np.arange(len(real)))
        ]

    def blend(self, trial: Trial) -> tuple[float, float]:
        """The process's share with the least squared error on the folds of the networks' `trial`,
        and the temperature that calibrates the log odds that it then teaches."""
        misses, held = np.zeros_like(self._wanted), np.concatenate(trial.folds)
        for rows, machine in self._machines:
            folds = [np.flatnonzero(np.isin(rows, fold)) for fold in trial.folds]
            misses[rows] = machine.misses(folds)
        wanted, weights = self._wanted[held], self._weights[held]
        own_misses = wanted - self._objective.expected(trial.outputs)
        gains = own_misses - misses[held]
        best = (weights @ (gains * own_misses)).sum() / ((weights @ gains**2).sum() + 1e-12)
        share = min(float(best), 1.0)
        if not isinstance(self._objective, CrossEntropy):
            return share, 1.0
        scores = _scores(np.asarray(wanted - own_misses + share * gains, np.float32))
        return share, self._objective.temperature(scores, self._real.targets[held])

    def examples(self, share: float) -> Examples:
        """Made-up rows, with answers of which the process has that `share`."""
        real, objective, weights = self._real, self._objective, self._weights
        crosses, opinions = [], []
        for rows, machine in self._machines:
            count = round(_CROSSES * weights[rows].sum() / weights.sum())
            parents = real.inputs[rows]
            crosses.append(_crosses(parents, weights[rows], machine.neighbours, count, self._rng))
            opinions.append(machine.predict(crosses[-1]))
        inputs = np.vstack(crosses)
        own = np.mean([objective.expected(each.predict(inputs)) for each in self._networks], axis=0)
        answers = share * np.vstack(opinions) + (1 - share) * own
        if isinstance(objective, CrossEntropy):
            answers = objective.expected(_scores(answers))
        return Examples(inputs, answers, origin=real)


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
