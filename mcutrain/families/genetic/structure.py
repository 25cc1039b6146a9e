"""Breeding the structure of a network: its layers, widths, activation, bits and inputs."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations import Floats

_Item = TypeVar("_Item")
_MOST_LAYERS, _MOST_UNITS = 3, 128  # larger trials take long, and seldom fit a budget
_CROSSOVER_RATE = 0.3  # most children stay near one parent, whose cost is known
_ATTEMPTS = 50  # for each child, before the structures count as used up


@dataclass(frozen=True)
class Structure:
    """`bits` has a number for each layer of weights, and `inputs` are the columns kept."""

    hidden: tuple[int, ...]
    activation: str
    bits: tuple[int, ...]
    inputs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Parent:
    """A structure that was tried, and how much each column mattered to it.

    `room` is the factor by which its weights could grow within the budget, or must shrink.
    """

    structure: Structure
    importance: Floats
    room: float


def pareto_ranks(costs: ArrayLike) -> list[int]:
    """For each row of costs, the number of rows that are no worse in any and better in one."""
    table = np.asarray(costs, np.float64)
    beaten = (table <= table[:, None]).all(axis=2) & (table < table[:, None]).any(axis=2)
    ranks: list[int] = beaten.sum(axis=1).tolist()
    return ranks


@dataclass(frozen=True, eq=False)
class Breeder:
    """Makes the structures that a trainer with these `activations` and `bits` can learn."""

    default: Structure
    outputs: int
    activations: Sequence[str]
    bits: Sequence[int]
    rng: np.random.Generator

    def founders(self) -> list[Structure]:
        """The default, and a ladder of sizes from no hidden layer to twice the default's."""
        units = self.default.hidden[0]
        ladder = [(), (units // 2,), (units // 4,), (2,), (units // 2, units // 4), (2 * units,)]
        wide = self.default.bits[:1]
        resized = (replace(self.default, hidden=it, bits=wide * (len(it) + 1)) for it in ladder)
        return [self.default, *resized]

    def children(
        self, parents: Sequence[Parent], tried: Collection[Structure], count: int
    ) -> list[Structure]:
        """Up to `count` new structures. Earlier `parents` are fitter, and breed more often."""
        found: list[Structure] = []
        for _ in range(count * _ATTEMPTS):
            first, second = (
                parents[min(self.rng.integers(len(parents), size=2))] for _ in range(2)
            )
            child = first.structure
            if self.rng.random() < _CROSSOVER_RATE and first.room >= 1:
                child = replace(second.structure, inputs=child.inputs)
            for _ in range(self.rng.integers(1, 3)):
                child = self._mutated(child, first)
            allowed = self._weights(first.structure) * first.room
            if self._weights(child) > allowed or (first.room < 2 and self.rng.random() < 0.5):
                child = self._filling(child, allowed)
            child = child if child.hidden else replace(child, activation=self.default.activation)
            if child not in tried and child not in found:
                found.append(child)
            if len(found) == count:
                break
        return found

    def _weights(self, it: Structure) -> int:
        return sum(map(math.prod, pairwise((len(it.inputs), *it.hidden, self.outputs))))

    def _filling(self, it: Structure, weights: float) -> Structure:
        """The widest first layer within so many weights, so that no trial is wasted."""
        if not it.hidden:
            return it
        choices = [replace(it, hidden=(n, *it.hidden[1:])) for n in range(_MOST_UNITS, 1, -1)]
        return next((each for each in choices if self._weights(each) <= weights), choices[-1])

    def _mutated(self, it: Structure, parent: Parent) -> Structure:
        narrower, wider = (partial(self._resize, factors=each) for each in ((0.5, 0.7), (1.4, 2)))
        fewer_inputs = partial(self._drop_inputs, importance=parent.importance)
        mutations: list[Callable[[Structure], Structure]] = [narrower, fewer_inputs] * 2
        mutations += [self._drop_layer, self._other_bits]
        if parent.room >= 1:
            mutations += [wider, wider, self._add_layer, self._other_activation, self._add_input]
        return self._any(mutations)(it)

    def _resize(self, it: Structure, factors: Sequence[float]) -> Structure:
        if not it.hidden:
            return it
        layer = int(self.rng.integers(len(it.hidden)))
        units = min(max(round(it.hidden[layer] * self._any(factors)), 2), _MOST_UNITS)
        return replace(it, hidden=_spliced(it.hidden, layer, 1, units))

    def _add_layer(self, it: Structure) -> Structure:
        if len(it.hidden) >= _MOST_LAYERS:
            return it
        units = max(it.hidden[-1] // self._any((1, 2)), 2) if it.hidden else self._any((3, 6, 12))
        return replace(it, hidden=(*it.hidden, units), bits=(*it.bits, it.bits[-1]))

    def _drop_layer(self, it: Structure) -> Structure:
        if not it.hidden:
            return it
        layer = int(self.rng.integers(len(it.hidden)))
        return replace(it, hidden=_spliced(it.hidden, layer, 1), bits=_spliced(it.bits, layer, 1))

    def _other_activation(self, it: Structure) -> Structure:
        return replace(it, activation=self._any(self.activations))

    def _other_bits(self, it: Structure) -> Structure:
        layer = int(self.rng.integers(len(it.bits)))
        return replace(it, bits=_spliced(it.bits, layer, 1, self._any(self.bits)))

    def _drop_inputs(self, it: Structure, importance: Floats) -> Structure:
        """Lose the inputs that mattered least, give or take some luck."""
        luck = self.rng.lognormal(0, 0.3, len(it.inputs))
        ranked = np.take(it.inputs, np.argsort(-importance[list(it.inputs)] * luck, kind="stable"))
        kept = max(int(len(ranked) * self.rng.uniform(0.4, 0.85)), 1)
        return replace(it, inputs=tuple(sorted(ranked[:kept].tolist())))

    def _add_input(self, it: Structure) -> Structure:
        return replace(it, inputs=tuple(sorted({*it.inputs, self._any(self.default.inputs)})))

    def _any(self, choices: Sequence[_Item]) -> _Item:
        return choices[int(self.rng.integers(len(choices)))]


def _spliced(numbers: tuple[int, ...], at: int, removed: int, *added: int) -> tuple[int, ...]:
    return (*numbers[:at], *added, *numbers[at + removed :])
