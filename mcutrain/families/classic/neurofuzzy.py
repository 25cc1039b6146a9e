"""A first-order Sugeno system, tuned by backprop.

A rule gives each input a Gaussian membership, and fires with their product. The answer is the mean
of the rules' linear conclusions, weighed by how strongly each fires.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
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
from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.layers import Dense
from mcutrain.nn.network import Layer, Network, Parameter
from mcutrain.options import option
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import LIMIT, Combine, Join, Reduce, Rescale
from mcutrain.progress import Progress, silent
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.lowering import Lowered
from mcutrain.quantise.scaling import ScalingOptions

MAX_RULES = 32
_RULES = (2, 4, 8)
_PRIORS = (0.03, 1.0)  # weight decay times rows
_STEPS = 1500
_TRIAL_STEPS = 300
_TOLERANCE = 1.05
_SHARPEST = 6.0  # a membership's width is at least a sixth of a standard deviation
_VAGUEST = 0.15
_SHARE_SHIFT = 3
_TOP = 2**13 - 1
_FIRING = 0.01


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
        outputs = system.lower(problem.inputs.fixed)
        if dataset.task == "classify" and outputs.value.size > 1:
            outputs = outputs.on_grid(outputs.scale.max() * 2**8, -LIMIT // 4, LIMIT // 4)
        model = problem.model(Lowered(problem.inputs, outputs), self)
        layer = system.conclusions
        text = describe_rules(
            problem,
            self.pca,
            system.centres.values,
            np.abs(system.sharpnesses),
            np.column_stack([layer.weights.values, layer.bias.values]),
        )
        model = replace(model, training=Training(rules=text, holds_rows=False))
        return Fit(model, problem.notes, partial(problem.predict, Network([system])))


class Sugeno(Layer):
    """Rule r fires with `exp(-|(x - centres[r]) * sharpness[r]|^2 / 2)`.

    `conclusions` has an output for each target and rule, with a target's rules side by side.
    """

    def __init__(self, points: Matrix, rules: int, outputs: int, rng: np.random.Generator) -> None:
        centres = prototypes(points, None, rules, rng).centres
        start = min(1.0, 2 / np.sqrt(points.shape[1]))
        self.centres = Parameter(centres, decays=False)
        self.sharpness = Parameter(np.full(centres.shape, start))
        units = outputs * len(centres)
        self.conclusions = Dense(np.zeros((units, points.shape[1])), np.zeros(units), 16)
        self._wanted = np.ones(centres.shape, np.float32)
        self._extent = points.min(axis=0), points.max(axis=0)

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.centres, self.sharpness, *self.conclusions.parameters

    def drop_vague_conditions(self) -> None:
        """Remove, for good, memberships too wide to matter, so that the rules are short."""
        self._wanted = (np.abs(self.sharpness.values) > _VAGUEST).astype(np.float32)

    def confine(self) -> None:
        """Keep centres among the readings: a rule about values that never occur tells nothing."""
        np.clip(self.centres.values, *self._extent, out=self.centres.values)

    @property
    def sharpnesses(self) -> Matrix:
        """One over the width of each rule's membership for each input, or 0 if it has none."""
        sharpnesses: Matrix = self.sharpness.values.clip(-_SHARPEST, _SHARPEST) * self._wanted
        return sharpnesses

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        self.confine()
        self._offsets = inputs[:, None] - self.centres.values
        halves = np.square(self._offsets * self.sharpnesses).sum(axis=2) / 2
        strengths = gaussians.bell(halves - halves.min(axis=1, keepdims=True), 1.0)
        self._shares = (strengths / strengths.sum(axis=1, keepdims=True))[:, None]
        self._said = self.conclusions.forward(inputs, rng).reshape(len(inputs), -1, halves.shape[1])
        answers: Matrix = (self._said * self._shares).sum(axis=2)
        self._answers = answers.copy()
        return answers

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        shared = gradient[:, :, None] * self._shares
        self.conclusions.backward(shared.reshape(len(gradient), -1), False)
        by_log_strength = (shared * (self._said - self._answers[:, :, None])).sum(axis=1)
        pulls, sharpnesses = by_log_strength[:, :, None] * self._offsets, self.sharpnesses
        self.centres.gradient[:] = pulls.sum(axis=0) * np.square(sharpnesses)
        self.sharpness.gradient[:] = -(pulls * self._offsets).sum(axis=0) * sharpnesses
        return gradient

    def lower(self, source: Fixed) -> Fixed:
        source = replace(source, linear_in=None)  # the memberships need the components anyway
        rules, logs = len(self.centres.values), self._log_strengths(source)
        fine = heads.softmax(logs.value, logs.scale[0])
        shares = Rescale(fine, 0, fine.ONE, shift=_SHARE_SHIFT)
        said = self.conclusions.lower(source)
        # A conclusion needs its precision only where its rule fires.
        fires = logs.then(fine, 1 / fine.ONE).reals[:, None] > _FIRING
        peaks = np.abs(said.reals.reshape(len(fires), -1, rules) * fires).max(axis=(0, 2))
        step = np.maximum(1.5 * peaks, 1e-3) / _TOP
        narrowed = rescale(said.value, said.scale / step.repeat(rules), -_TOP, _TOP)
        answers = Reduce("sum", Combine("multiply", narrowed, shares), rules)
        return source.then(answers, step * 2**_SHARE_SHIFT / fine.ONE)

    def _log_strengths(self, source: Fixed) -> Fixed:
        """A rule's logarithm is linear in the inputs' squares and the inputs: one dense layer."""
        scale, value = source.element_scale, source.value
        shift = max(2 * value.bounds.magnitude.bit_length() - 14, 0)
        squares = Rescale(Combine("multiply", value, value), 0, LIMIT, shift=shift)
        both = source.then(Join([squares, value]), np.append(scale**2 * 2**shift, scale))
        centres = self.centres.values - source.element_offset
        curvature = np.square(self.sharpnesses)
        weights = np.hstack([-curvature / 2, curvature * centres])
        bias = -(curvature * np.square(centres)).sum(axis=1) / 2
        return Dense(weights, bias, 16, shared=True).lower(both)


def _train(
    problem: Problem,
    examples: Examples,
    rules: int,
    prior: float,
    steps: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Sugeno:
    system = Sugeno(examples.inputs, rules, problem.objective.outputs, rng)
    recipe = Recipe(steps, learning_rate=0.05, weight_decay=prior / len(examples), averaged=False)
    descend(Network([system]), problem.objective, examples, recipe, rng, progress)
    system.drop_vague_conditions()
    recipe = replace(recipe, steps=steps // 3, learning_rate=0.01)
    descend(Network([system]), problem.objective, examples, recipe, rng)
    system.confine()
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
            losses[index] += problem.objective.loss(system.forward(held.inputs, None), held.targets)
    by_rules = losses.reshape(-1, len(_PRIORS))
    fewest = int(np.argmax(by_rules.min(axis=1) <= losses.min() * _TOLERANCE + 1e-5))
    return designs[fewest * len(_PRIORS) + int(by_rules[fewest].argmin())]
