"""The multilayer perceptron, with weights from the genetic algorithm: `--trainer ga`."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.families.family import Family, Fit
from mcutrain.families.genetic import evolution
from mcutrain.families.genetic.fitness import TableCost
from mcutrain.families.genetic.genome import ACTIVATIONS, Genome
from mcutrain.families.supervised import objective_for
from mcutrain.model.records import Curve, Training
from mcutrain.nn.backprop import curve_rows
from mcutrain.options import option
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.policies import Standardised
from mcutrain.quantise.scaling import Scaler, ScalingOptions, calibration_rows

BITS = (8, 4)


@dataclass(frozen=True, kw_only=True)
class EvolutionOptions:
    """The shape of the network, and the size of the run."""

    hidden: tuple[int, ...] = option(
        (16,), 'Units in each hidden layer, or "none".', low=1, high=1024
    )
    activation: str = option("relu", "The activation function.", choices=tuple(ACTIVATIONS))
    bits: tuple[int, ...] = option(
        (8,),
        "Bits per weight, or one per layer. Fewer save time, or flash under --optimize size.",
        choices=BITS,
    )
    generations: int = option(2000, "Generations to breed.", low=1, high=1_000_000)
    population: int = option(64, "Networks in each generation.", low=8, high=1024)


@dataclass(frozen=True, kw_only=True)
class EvolvedMlp(EvolutionOptions, HeadOptions, ScalingOptions, Family):
    """`--trainer ga` and its options."""

    name = "mlp"
    trainer = "ga"

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Evolve the integer weights. Nothing is quantised afterwards."""
        self.check(dataset)
        policy = Standardised(dataset.features, dataset.readings)
        rows = calibration_rows(len(dataset))
        inputs = Scaler(dataset.features, policy, dataset.readings[rows], self.pca).inputs()
        objective, targets, notes = objective_for(dataset)

        widths = (*self.hidden, objective.outputs)
        samples = inputs.tensor.samples
        genome = Genome(inputs.tensor.value, samples, widths, self.activation, self.bits)
        rng = np.random.default_rng(seed)
        cost = TableCost(genome, inputs.integers(dataset.readings), targets, rng)
        evolved = evolution.run(
            genome.ranges, cost, self.generations, self.population, rng, progress
        )
        outputs, scale = genome.lower(cost.best(evolved.finalists)), 1 / genome.output_one
        reals = inputs.tensor.then(outputs, scale)
        model = heads.for_objective(dataset, inputs.scaled, reals, objective, self)

        some = curve_rows(len(samples))
        past = genome.forward(
            np.stack([*evolved.milestones.values()]), genome.inputs(samples[some])
        )
        wanted = targets[rows[some]]
        errors = [objective.error(np.asarray(each.T * scale, np.float32), wanted) for each in past]
        curve = Curve(steps=[*evolved.milestones], training=errors)
        return Fit(
            replace(model, training=Training(curve=curve, holds_rows=False)),
            (*policy.notes, *notes),
        )
