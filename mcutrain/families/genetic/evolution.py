"""The evolutionary loop, on rows of bounded integers. It knows nothing of networks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mcutrain.progress import Progress, silent

Genes = NDArray[np.floating[Any]]
"""Integers, held as floats for BLAS: one row for each individual."""

Costs = NDArray[np.floating[Any]]
"""One number for each individual. Less is better, and only their order matters."""

_ELITES = 2  # copied unchanged, so that the best is never lost
_BLEND = _ELITES  # the row of the child that is the plain mean of the parents
_CROSSOVER_RATE = 0.1  # more would break up units that work together
_SUCCESS_RATE = 0.1  # the share of good children at which mutations keep their size
_ADAPTATION = 0.1  # how fast that size changes: slowly, since a batch's cost is noisy
_FIRST_MUTATION, _LARGEST_MUTATION = 0.2, 1.0  # of the integer that stands for 1
_SMALLEST_STEP = 0.5  # anything less is lost in rounding
_AVERAGED_SHARE = 0.4  # of the generations, at the end: their mean has less noise
# Short heats choose among starts, which only a small network is quick enough for.
_HEAT_SHARE, _MOST_HEATS, _GENES_IN_HEATS = 0.03, 12, 400
_MILESTONES = 40  # points on the curve, as for backprop
_NOISE_TABLE = 2**17  # far more rows than a generation draws, and still in the cache


@dataclass(frozen=True, eq=False)
class GeneRanges:
    """One number per gene: its largest magnitude, the integer that stands for 1, its first spread
    as a share of that, and the group of genes that it is inherited with."""

    limit: Genes
    one: Genes
    spread: Genes
    group: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Evolved:
    """The `finalists` to choose from, and the blend of the parents at some generations."""

    finalists: Genes
    milestones: dict[int, Genes]


class Noise:
    """Rows of Gaussian noise, cut from one table: drawing them would take half of a generation."""

    def __init__(self, length: int, rng: np.random.Generator) -> None:
        table = rng.standard_normal(_NOISE_TABLE + length, dtype=np.float32)
        self._rows, self._rng = sliding_window_view(table, length), rng

    def draw(self, count: int) -> Genes:
        """A new array of `count` rows."""
        return self._rows[self._rng.integers(len(self._rows), size=count)]


def run(
    ranges: GeneRanges,
    cost: Callable[[Genes], Costs],
    generations: int,
    size: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Evolved:
    """Evolve `size` random individuals. `cost` may use other samples at each call.

    Few genes leave few ways out of a local optimum, so several populations then run short heats,
    and the best goes on. One lucky batch can put a poor individual first, so the finalists are
    the last generation and the mean of many late ones.
    """
    noise = Noise(len(ranges.limit), rng)
    heats = max(min(_GENES_IN_HEATS // len(ranges.limit), _MOST_HEATS), 1)
    rivals = [_Population(ranges, size, noise, rng) for _ in range(heats)]
    late = math.ceil(generations * _AVERAGED_SHARE)
    late_mean = np.zeros(len(ranges.limit))
    milestones = {}
    for generation in range(generations):
        if generation == int(generations * _HEAT_SHARE):
            rivals = [min(rivals, key=lambda rival: sum(rival.least_costs[generation // 2 :]))]
        for population in rivals:
            population.advance(cost(population.genes))
        if generation >= generations - late:
            late_mean += population.genes[_BLEND] / late
        if (generations - 1 - generation) % math.ceil(generations / _MILESTONES) == 0:
            milestones[generation + 1] = population.genes[_BLEND].copy()
        progress("Evolving", generation + 1, generations)
    finalists = np.vstack([np.rint(late_mean), population.genes[:-1]], dtype=np.float32)
    return Evolved(finalists, milestones)


class _Population:
    """The elites come first in `genes`, then the blend of the parents, then mutated children."""

    def __init__(
        self, ranges: GeneRanges, size: int, noise: Noise, rng: np.random.Generator
    ) -> None:
        self._ranges, self._noise, self._rng = ranges, noise, rng
        self._mutation = _FIRST_MUTATION
        self.genes = self._rounded(noise.draw(size) * ranges.spread * ranges.one)
        self.least_costs: list[float] = []

    def advance(self, costs: Costs) -> None:
        """Breed the next generation from the best quarter of this one."""
        ranked = np.argsort(costs, kind="stable")
        if self.least_costs:
            self._adapt(costs)
        self.least_costs.append(float(costs[ranked[0]]))
        parents = self.genes[ranked[: len(ranked) // 4]]
        blend = parents.mean(axis=0)
        children = self._crossed(parents, blend)
        self._mutate(children[_BLEND + 1 :])
        children[:_ELITES], children[_BLEND] = parents[:_ELITES], blend
        self.genes = self._rounded(children)

    def _adapt(self, costs: Costs) -> None:
        """Rechenberg's success rule. A tie is a success, so mutation grows on a plateau."""
        success = float((costs[_BLEND + 1 :] <= costs[_BLEND]).mean())
        adapted = self._mutation * math.exp(_ADAPTATION * (success - _SUCCESS_RATE))
        smallest = _SMALLEST_STEP / float(self._ranges.one.max())
        self._mutation = min(max(adapted, smallest), _LARGEST_MUTATION)

    def _crossed(self, parents: Genes, blend: Genes) -> Genes:
        """Each child takes some groups whole from one parent, and the rest from the blend, in
        which the parents' harmful mutations cancel and the helpful ones that they share remain."""
        size, group = len(self.genes), self._ranges.group
        inherited = self._rng.random((size, int(group.max()) + 1)) < _CROSSOVER_RATE
        children = (parents - blend)[self._rng.integers(len(parents), size=size)]
        children *= inherited.take(group, axis=1)
        children += blend
        return children

    def _mutate(self, children: Genes) -> None:
        """Mutations come in opposite pairs, so that only selection moves the mean."""
        pairs = len(children) // 2
        steps = self._noise.draw(pairs)
        steps *= np.maximum(self._ranges.one * self._mutation, _SMALLEST_STEP)
        children[:pairs] += steps
        children[-pairs:] -= steps

    def _rounded(self, genes: Genes) -> Genes:
        np.rint(genes, out=genes)
        np.minimum(genes, self._ranges.limit, out=genes)
        return np.maximum(genes, -self._ranges.limit, out=genes)
