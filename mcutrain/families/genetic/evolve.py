"""`evolve`: a network for a task that has no table of answers, only a way to judge it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.families.genetic import evolution
from mcutrain.families.genetic.evolution import Genes
from mcutrain.families.genetic.family import EvolutionOptions
from mcutrain.families.genetic.genome import Genome
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model
from mcutrain.model.records import (
    Training,
)
from mcutrain.options import parse, record
from mcutrain.program.operations import Floats
from mcutrain.progress import Progress, silent
from mcutrain.quantise import heads
from mcutrain.quantise.policies import Standardised
from mcutrain.quantise.scaling import Inputs, Scaler

_GENERATIONS = 100  # a fitness function is much slower than a table
_FINAL_ROUNDS = 5  # evens out a fitness function's luck
_POINTS_IN_A_RANGE = 1010  # a prime count of steps, so that a round range is not taken for integers


@dataclass(frozen=True, eq=False)
class Population:
    """One generation's networks, as a fitness function sees them."""

    _genes: Genes
    _genome: Genome
    _inputs: Inputs

    def __len__(self) -> int:
        return len(self._genes)

    def predict(self, readings: ArrayLike) -> Floats:
        """Outputs of shape (network, row, output), exactly as each network gives them on a device.

        `readings` are in sensor units: (row, input) for all, or (network, row, input).
        """
        rows, width = np.asarray(readings, np.float64), len(self._inputs.features)
        if rows.ndim < 2 or rows.shape[-1] != width or rows.shape[:-2] not in ((), (len(self),)):
            raise McutrainError(
                f"predict takes readings of shape (rows, {width}) or ({len(self)}, rows, {width}), "
                f"not {rows.shape}."
            )
        scaled = self._inputs.integers(rows.reshape(-1, width)).reshape(*rows.shape[:-1], -1)
        outputs = self._genome.forward(self._genes, self._genome.inputs(scaled))
        return outputs.swapaxes(1, 2).astype(np.float64) / self._genome.output_one


def evolve(
    fitness: Callable[[Population], ArrayLike],
    inputs: Mapping[str, tuple[float, float]],
    outputs: Sequence[str],
    *,
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """Evolve the network that `fitness` rates highest, such as a controller.

    `fitness` gives one number for each network of a `Population`; NaN is the worst. `inputs` names
    each input's range, at which it saturates. The `outputs` start near -1 to 1. The options are
    `hidden`, `activation`, `bits`, `population` and `generations` (100 here).
    """
    settings = parse(EvolutionOptions, {"generations": _GENERATIONS, **options}, "evolve")
    ranges = _spanning(inputs, (outputs,) if isinstance(outputs, str) else tuple(outputs))
    policy = Standardised(ranges.features, ranges.readings, logarithms=False)
    scaled = Scaler(ranges.features, policy, ranges.readings).inputs()
    widths = (*settings.hidden, len(ranges.targets))
    source = scaled.tensor
    genome = Genome(source.value, source.samples, widths, settings.activation, settings.bits)

    def cost(genes: Genes) -> Floats:
        ratings = np.asarray(fitness(Population(genes, genome, scaled)), np.float64)
        if ratings.shape != (len(genes),):
            raise McutrainError(
                f"the fitness function must give one number for each of the {len(genes)} networks, "
                f"not shape {ratings.shape}."
            )
        if np.isnan(ratings).all():
            raise McutrainError("the fitness function gave NaN for every network.")
        return np.where(np.isnan(ratings), np.inf, -ratings)

    rng = np.random.default_rng(seed)
    finalists = evolution.run(
        genome.ranges, cost, settings.generations, settings.population, rng, progress
    ).finalists
    costs = np.mean([cost(finalists) for _ in range(_FINAL_ROUNDS)], axis=0)
    reals = source.then(genome.lower(finalists[costs.argmin()]), 1 / genome.output_one)
    training = Training(
        model="mlp",
        trainer="ga",
        seed=seed,
        options=record(settings),
        holds_rows=False,
        details={"fitness": -float(costs.min())},
    )
    model = heads.regressor(ranges, scaled.scaled, reals)
    return replace(model, training=training)


def _spanning(inputs: Mapping[str, tuple[float, float]], outputs: tuple[str, ...]) -> Dataset:
    """Rows that run evenly through each input's range, from which its scaling is fitted."""
    if not inputs or not outputs:
        raise UsageError("evolve needs at least one input and one output.")
    for name, (low, high) in inputs.items():
        if not -math.inf < low < high < math.inf:
            raise UsageError(
                f"the range of {quoted(name)} must be finite and run from low to high."
            )
    lows, highs = np.array([*inputs.values()], np.float64).T
    readings = np.linspace(lows, highs, _POINTS_IN_A_RANGE)
    features = tuple(map(Feature.of_numbers, inputs, readings.T))
    return Dataset("fitness function", features, readings, "regress", outputs)
