"""A first-order Sugeno system, tuned by backprop.

A rule gives each input a Gaussian membership, and fires with their product. The answer is the mean
of the rules' linear conclusions, weighed by how strongly each fires.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.families.classic import gaussians
from mcutrain.families.classic.clustering import prototypes
from mcutrain.families.classic.rule_text import describe_rules
from mcutrain.families.family import Family, Fit
from mcutrain.families.supervised import Problem
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.graph import (
    Backward,
    Gradients,
    Graph,
    Input,
    Matrix,
    Merge,
    Parameter,
    Shape,
    TrainingRun,
)
from mcutrain.nn.layers import Dense
from mcutrain.options import option
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import LIMIT, Combine, Join, Reduce, Rescale
from mcutrain.progress import Progress, silent
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.lowering import Sources, lower, lower_node
from mcutrain.quantise.scaling import ScalingOptions
from mcutrain.quantise.tensor import QuantisedTensor
from mcutrain.quantise.tuning import Lowered
from mcutrain.quantise.weights import weighted_sums

MAX_RULES = 32  # nobody reads more
_RULES = (2, 4, 8)  # few enough to read
_PRIORS = (0.03, 1.0)  # weight decay times rows
_STEPS = 1500  # the few parameters have settled by then
_TRIAL_STEPS = 300  # enough to rank the designs
_TOLERANCE = 1.05  # a loss this much higher is worth it for half the rules
_STEEPEST = 6.0  # a membership's width is at least a sixth of a standard deviation
_VAGUEST = 0.15  # such a membership is over six standard deviations wide
_SHARE_SHIFT = 3  # 12-bit shares, so that the sum of their products fits
_TOP = 2**13 - 1  # of a conclusion: 32 rules' products stay within the limit
_FIRING = 0.01  # a rule with a smaller share may saturate unnoticed


@dataclass(frozen=True, kw_only=True)
class NeuroFuzzy(HeadOptions, ScalingOptions, Family):
    """`--model neurofuzzy` and its options."""

    name = "neurofuzzy"

    rules: int | None = option(
        None, "The number of rules [by validation].", kind=int, low=1, high=MAX_RULES
    )

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Place the rules by k-means, and tune memberships and conclusions together."""
        self.check(dataset)
        rng = np.random.default_rng(seed)
        problem = Problem(dataset, components=self.pca, logarithms=False)
        rules, prior = _choose(problem, self, rng, progress)
        system = _train(problem, problem.examples, rules, prior, _STEPS, rng, progress)
        # The memberships need any principal components, so no layer may absorb them.
        outputs = lower(Graph(system), replace(problem.inputs.tensor, linear_in=None))
        if dataset.task == "classify" and outputs.value.size > 1:
            outputs = outputs.requantised(outputs.scale.max() * 2**8, -LIMIT // 4, LIMIT // 4)
        model = problem.model(Lowered(problem.inputs, outputs), self)
        weights, bias = system.parts[1].parameters
        text = describe_rules(
            problem,
            self.pca,
            system.centres.values,
            np.abs(system.inverse_widths),
            np.column_stack([weights.values, bias.values]),
        )
        model = replace(model, training=Training(rules=text, holds_rows=False))
        return Fit(model, problem.notes, partial(problem.predict, Graph(system)))


@dataclass(frozen=True, eq=False)
class Sugeno(Merge):
    """Rule r fires with `exp(-|(x - centres[r]) * inverse_widths[r]|^2 / 2)`.

    Its parts are the inputs and the rules' conclusions: an output for each target and rule, with a
    target's rules side by side. `conditions` is 0 for a membership that was dropped.
    """

    centres: Parameter
    slopes: Parameter
    conditions: Matrix

    @classmethod
    def of(cls, points: Matrix, rules: int, outputs: int, rng: np.random.Generator) -> "Sugeno":
        """Rules placed by k-means, which conclude nothing yet."""
        centres, inputs = prototypes(points, None, rules, rng).centres, Input(points.shape[1:])
        units = outputs * len(centres)
        conclusions = Dense.of(inputs, np.zeros((units, inputs.size)), np.zeros(units), 16)
        # A rule about values that never occur tells nothing.
        extent = points.min(axis=0), points.max(axis=0)
        return cls(
            (inputs, conclusions),
            Parameter(centres.clip(*extent), decays=False, limits=extent),
            Parameter(np.full(centres.shape, min(1.0, 2 / np.sqrt(inputs.size)))),
            np.ones(centres.shape, np.float32),
        )

    @cached_property
    def shape(self) -> Shape:
        return (self.parts[1].size // len(self.centres.values),)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.centres, self.slopes

    @property
    def inverse_widths(self) -> Matrix:
        """One over the width of each rule's membership for each input, or 0 if it has none."""
        inverse_widths: Matrix = self.slopes.values.clip(-_STEEPEST, _STEEPEST) * self.conditions
        return inverse_widths

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        offsets, inverse_widths = operands[0][:, None] - self.centres.values, self.inverse_widths
        halves = np.square(offsets * inverse_widths).sum(axis=2) / 2
        strengths = gaussians.bell(halves - halves.min(axis=1, keepdims=True), 1.0)
        shares = (strengths / strengths.sum(axis=1, keepdims=True))[:, None]
        said = operands[1].reshape(len(halves), -1, halves.shape[1])
        answers: Matrix = (said * shares).sum(axis=2)

        def backward(gradient: Matrix) -> Gradients:
            shared = gradient[:, :, None] * shares
            by_log_strength = (shared * (said - answers[:, :, None])).sum(axis=1)
            pulls = by_log_strength[:, :, None] * offsets
            self.centres.gradient[:] = pulls.sum(axis=0) * np.square(inverse_widths)
            self.slopes.gradient[:] = -(pulls * offsets).sum(axis=0) * inverse_widths
            by_input = -np.einsum("sri,ri->si", pulls, np.square(inverse_widths))
            return by_input, shared.reshape(len(gradient), -1)

        return answers, backward


@lower_node.register
def _lower_sugeno(node: Sugeno, sources: Sources) -> QuantisedTensor:
    inputs, said = sources
    rules, logs = len(node.centres.values), _log_strengths(node, inputs)
    fine = heads.softmax(logs.value, logs.scale[0])
    shares = Rescale(fine, 0, fine.ONE, shift=_SHARE_SHIFT)
    # A conclusion needs its precision only where its rule fires.
    fires = logs.then(fine, 1 / fine.ONE).reals[:, None] > _FIRING
    peaks = np.abs(said.reals.reshape(len(fires), -1, rules) * fires).max(axis=(0, 2))
    step = np.maximum(1.5 * peaks, 1e-3) / _TOP
    narrowed = rescale(said.value, said.scale / step.repeat(rules), -_TOP, _TOP)
    answers = Reduce("sum", Combine("multiply", narrowed, shares), rules)
    return inputs.then(answers, step * 2**_SHARE_SHIFT / fine.ONE)


def _log_strengths(node: Sugeno, source: QuantisedTensor) -> QuantisedTensor:
    """A rule's logarithm is linear in the inputs' squares and the inputs: one dense layer."""
    scale, value = source.element_scale, source.value
    shift = max(2 * value.bounds.magnitude.bit_length() - 14, 0)
    squares = Rescale(Combine("multiply", value, value), 0, LIMIT, shift=shift)
    both = source.then(Join([squares, value]), np.append(scale**2 * 2**shift, scale))
    centres = node.centres.values - source.element_offset
    curvature = np.square(node.inverse_widths)
    weights = np.hstack([-curvature / 2, curvature * centres])
    bias = -(curvature * np.square(centres)).sum(axis=1) / 2
    return weighted_sums(both, weights, bias, 16, per_tensor=True)


def _train(
    problem: Problem,
    examples: Examples,
    rules: int,
    prior: float,
    steps: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Sugeno:
    """Tune, drop the memberships too wide to matter so that the rules are short, and tune again."""
    system = Sugeno.of(examples.inputs, rules, problem.objective.outputs, rng)
    recipe = Recipe(steps, learning_rate=0.05, weight_decay=prior / len(examples), averaged=False)
    descend(Graph(system), problem.objective, examples, recipe, rng, progress)
    matter = np.abs(system.slopes.values) > _VAGUEST
    system = replace(system, conditions=matter.astype(np.float32))
    recipe = replace(recipe, steps=steps // 3, learning_rate=0.01)
    descend(Graph(system), problem.objective, examples, recipe, rng)
    return system


def _choose(
    problem: Problem, options: NeuroFuzzy, rng: np.random.Generator, progress: Progress
) -> tuple[int, float]:
    """The fewest rules that validate about as well as any, and their weight decay."""
    designs = list(product([options.rules] if options.rules else _RULES, _PRIORS))
    trials, losses = list(gaussians.trials(problem.dataset, rng))[:2], np.zeros(len(designs))
    if not trials:
        return options.rules or 4, _PRIORS[0] / 10
    for index, design in enumerate(designs):
        progress("Choosing the rules", index, len(designs))
        for taught, held in ((problem.examples.take(rows) for rows in each) for each in trials):
            system = _train(problem, taught, *design, _TRIAL_STEPS, rng)
            losses[index] += problem.objective.loss(
                Graph(system).predict(held.inputs), held.targets
            )
    by_rules = losses.reshape(-1, len(_PRIORS))
    fewest = int(np.argmax(by_rules.min(axis=1) <= losses.min() * _TOLERANCE + 1e-5))
    return designs[fewest * len(_PRIORS) + int(by_rules[fewest].argmin())]
