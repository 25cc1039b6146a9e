"""The multilayer perceptron, trained by backprop."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.splits import folds
from mcutrain.errors import McutrainError, UsageError, counted
from mcutrain.families.family import Family, Fit
from mcutrain.families.mlp.growing import Shape, grown
from mcutrain.families.mlp.pruning import without_idle_units
from mcutrain.families.mlp.recipes import BackpropOptions, Build, Planner, TrainingPlan
from mcutrain.families.mlp.trials import may_need_width
from mcutrain.families.room import Sized
from mcutrain.families.supervised import Problem
from mcutrain.model.columns import encode
from mcutrain.model.records import (
    Curve,
    Training,
)
from mcutrain.nn import gauss_newton
from mcutrain.nn.activations import ACTIVATIONS
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.graph import (
    MAX_WEIGHTS,
    Graph,
    Input,
    Matrix,
    Node,
)
from mcutrain.nn.layers import Dense, Dropout, glorot
from mcutrain.options import option, per_layer
from mcutrain.program import simulator
from mcutrain.progress import Progress, silent
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.scaling import ScalingOptions
from mcutrain.quantise.tuning import Tuning, has_low_bit_weights, quantise

MAX_HIDDEN_LAYERS = 16  # deeper ones do not train without normalisation
DEFAULT_HIDDEN = (32,)  # enough for most sensor tables, and it fits an Uno
_FEW_UNITS = 16  # with fewer, one dead or dropped unit shows in the score
_RETRAINING_SLOWDOWN = 3  # still lets a weight cross to the next of its few levels
_BEFORE_POLISHING = Recipe(400, weight_decay=1e-4, averaged=False)  # only to get near
_MOST_POLISHED_ANSWERS = 2000  # several for each weight; a step's time is in proportion
_SETTLING_STEPS, _SETTLING_SLOWDOWN = 100, 100  # moves an 8-bit weight by a level or two


@dataclass(frozen=True, kw_only=True)
class _Shape:
    hidden: tuple[int, ...] = option(
        DEFAULT_HIDDEN,
        'Units in each hidden layer, or "none". Left out, they may grow.',
        low=1,
        high=16_384,
    )
    activation: str = option("relu", "The activation function.", choices=tuple(ACTIVATIONS))
    bits: tuple[int, ...] = option(
        (8,),
        "Bits per weight, or one per layer. Fewer save time, or flash under --optimize size.",
        choices=(8, 4, 2),
    )
    balance: bool = option(False, "Weigh all classes equally, however rare.")


@dataclass(frozen=True, kw_only=True)
class Mlp(BackpropOptions, HeadOptions, ScalingOptions, _Shape, Sized, Family):
    """`--model mlp` and its options. Validation may change those that it `chooses`."""

    name = "mlp"
    # Of the labels: the usual share (Szegedy and others, 2016). It keeps weights small.
    smoothing: ClassVar[float] = 0.1

    chooses: tuple[str, ...] = field(default=(), repr=False)
    logarithms: bool = field(default=True, repr=False)
    """Whether a heavy-tailed input may get one, which is wasted on inputs that have had one."""

    def __post_init__(self) -> None:
        if len(self.hidden) > MAX_HIDDEN_LAYERS:
            raise UsageError(f"--hidden takes at most {MAX_HIDDEN_LAYERS} layers.")
        per_layer(self.bits, len(self.hidden) + 1)

    @property
    def is_fixed(self) -> bool:
        return "hidden" not in self.chooses

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Go through the recipe's `STAGES`: plan, train in floating point, and quantise."""
        self.check(dataset)
        if self.balance and dataset.task != "classify":
            raise UsageError("--balance needs classes. Try --task classify.")
        rng = np.random.default_rng(seed)
        dataset, held = _with_validation(dataset, seed) if self.patience else (dataset, None)
        problem = Problem(dataset, self.smoothing, self.balance, self.pca, self.logarithms)
        shape, planner = self._shaped(problem, rng, progress)
        build = partial(self._graph, problem, shape)
        plan = _smooth_plan(problem) if shape.is_smooth else self._plan(planner, build)

        validation = None if held is None else problem.examples_of(held)
        graph, curve = self._learn(problem, build, plan, rng, progress, validation)
        unquantised = deepcopy(graph)

        if "trim" not in self.skip:
            graph = without_idle_units(graph, problem.inputs.tensor.reals)
        inputs_at, targets = problem.calibration(graph)
        lowered = quantise(
            graph,
            inputs_at,
            problem.objective,
            targets,
            widen="widen" not in self.skip and may_need_width(problem, plan.trial),
            tuning=None if "tune" in self.skip else _tuning(graph, plan, rng, progress),
        )

        is_distilled = plan.examples.origin is not None
        recipe = vars(plan.recipe) | {"dropout": plan.dropout, "distilled": is_distilled}
        options = {"hidden": shape.hidden, "activation": shape.activation}
        training = Training(
            curve=curve, options=options, holds_rows=False, details={"recipe": recipe}
        )
        model = replace(problem.model(lowered, self, plan.temperature), training=training)
        notes = _notes(plan.recipe, curve, _units(unquantised) - _units(graph))
        if shape != Shape(self.hidden, self.activation):
            hidden = ",".join(map(str, shape.hidden))
            notes.append(f"Validation chose --hidden {hidden} --activation {shape.activation}.")
        if shape.is_smooth:
            notes.append("The answers look exact, so training ended with Gauss-Newton steps.")
        retrial = None if held else partial(self._retrial, problem, build, plan, seed)
        return Fit(
            model,
            (*problem.notes, *plan.notes, *notes),
            partial(problem.predict, unquantised),
            retrial,
        )

    def _plan(self, planner: Planner, build: Build) -> TrainingPlan:
        return planner.plan()

    def _learn(
        self,
        problem: Problem,
        build: Build,
        plan: TrainingPlan,
        rng: np.random.Generator,
        progress: Progress = silent,
        validation: Examples | None = None,
    ) -> tuple[Graph, Curve]:
        graph, objective = build(rng, plan.dropout), problem.objective
        curve = descend(graph, objective, plan.examples, plan.recipe, rng, progress, validation)
        if plan.polishes:
            rows = rng.permutation(len(plan.examples))[
                : _MOST_POLISHED_ANSWERS // objective.outputs
            ]
            some = plan.examples.take(rows)
            gauss_newton.polish(graph, some.inputs, some.targets)
            curve.steps.append(plan.recipe.steps + gauss_newton.STEPS)
            curve.training.append(objective.error(graph.predict(some.inputs), some.targets))
        return _without_dropout(graph), curve

    def _retrial(
        self,
        problem: Problem,
        build: Build,
        plan: TrainingPlan,
        seed: int,
        taught: Rows,
        held: Rows,
    ) -> Matrix:
        """Weights of 8 bits answer as floats do, so only narrower ones are rounded."""
        rng, plan = np.random.default_rng(seed), plan.on(taught)
        graph, _ = self._learn(problem, build, plan, rng)
        outputs = graph.predict(problem.examples.inputs[held])
        if has_low_bit_weights(graph):
            tuning, samples = _tuning(graph, plan, rng, silent), problem.sample_targets
            lowered = quantise(
                graph, problem.scaler.inputs, problem.objective, samples, widen=False, tuning=tuning
            )
            raw = encode(problem.dataset.features, problem.dataset.readings[held])
            outputs = lowered.outputs.to_reals(simulator.trace([lowered.outputs.value], raw)[0])
        return outputs / np.float32(plan.temperature)

    def _shaped(
        self, problem: Problem, rng: np.random.Generator, progress: Progress
    ) -> tuple[Shape, Planner]:
        """The shape to train, with the planner that has its trials so far."""
        first = Shape(self.hidden, self.activation)
        if "hidden" in self.chooses and self.room:
            ends = problem.examples.inputs.shape[1], problem.objective.outputs
            first = first.within(self.room.weights, *ends)

        @cache
        def planner_for(shape: Shape) -> Planner:
            build, confident = partial(self._graph, problem, shape), self.wants_confidence
            if shape == first:
                return Planner(problem, build, self, confident, rng, progress)
            seed = planner_for(first).seed
            own = np.random.default_rng(seed)
            return Planner(problem, build, self, confident, own, progress, seed)

        def retry_smooth(shape: Shape, taught: Rows, held: Rows) -> Matrix:
            build, seed = partial(self._graph, problem, shape), planner_for(first).seed
            return self._retrial(problem, build, _smooth_plan(problem), seed, taught, held)

        shape = first
        if "hidden" in self.chooses and "grow" not in self.skip:
            smooth = retry_smooth if self._may_be_smooth else None
            shape = grown(first, planner_for, smooth, self.room, progress)
        return shape, planner_for(shape)

    @property
    def _may_be_smooth(self) -> bool:
        """Whether the user has left the units, their bits and the way to train them open."""
        defaults = vars(BackpropOptions(skip=self.skip))
        is_open = all(getattr(self, name) == default for name, default in defaults.items())
        return is_open and "activation" in self.chooses and self.bits == (8,)

    def _graph(
        self, problem: Problem, shape: Shape, rng: np.random.Generator, dropout: float
    ) -> Graph:
        sizes = (problem.inputs.tensor.value.size, *shape.hidden, problem.objective.outputs)
        weights = sum(inputs * units for inputs, units in pairwise(sizes))
        if weights > MAX_WEIGHTS:
            raise McutrainError(
                f"layers of {'-'.join(map(str, sizes))} have {weights:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Choose a smaller --hidden."
            )
        widths = per_layer(self.bits, len(sizes) - 1)
        node: Node = Input(sizes[:1])
        for units, bits in zip(shape.hidden, widths, strict=False):
            start, bias = glorot(node.size, units, rng)
            # A narrow layer has no unit to spare: none starts dead, and none is dropped unasked.
            is_narrow = units < _FEW_UNITS
            sums = Dense.of(node, start, np.abs(bias) if is_narrow else bias, bits)
            node = ACTIVATIONS[shape.activation](sums)
            if dropout and (self.dropout or not is_narrow):
                node = Dropout(node, dropout)
        compared = problem.dataset.task == "classify"  # class scores need one scale
        return Graph(Dense.of(node, *glorot(node.size, sizes[-1], rng), widths[-1], compared))


def _smooth_plan(problem: Problem) -> TrainingPlan:
    return TrainingPlan(problem.examples, _BEFORE_POLISHING, dropout=0.0, polishes=True)


def _without_dropout(graph: Graph) -> Graph:
    return graph.rewritten(lambda node, _: node.source if isinstance(node, Dropout) else node)


def _with_validation(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Rows to learn from, and a quarter that no stage sees, by which `--patience` stops."""
    parts = folds(dataset, 4, seed)
    if not parts:
        raise McutrainError("there are too few rows to validate on. Leave out --patience.")
    return dataset.take(parts[-1][0]), dataset.take(parts[-1][1])


def _tuning(
    graph: Graph, plan: TrainingPlan, rng: np.random.Generator, progress: Progress
) -> Tuning:
    """Low-bit weights need a whole run again. Others only settle, too briefly for a bar."""
    recipe = replace(plan.recipe, averaged=False, pruned=0.0, patience=None, target_error=None)
    recipe = replace(recipe, preconditioned=False)
    if has_low_bit_weights(graph):
        recipe = replace(recipe, learning_rate=recipe.learning_rate / _RETRAINING_SLOWDOWN)
        return Tuning(plan.examples, recipe, rng, progress)
    rate = recipe.learning_rate / _SETTLING_SLOWDOWN
    return Tuning(plan.examples, replace(recipe, steps=_SETTLING_STEPS, learning_rate=rate), rng)


def _units(graph: Graph) -> int:
    return sum(node.size for node in graph.nodes if isinstance(node, Dense))


def _notes(recipe: Recipe, curve: Curve, removed: int) -> list[str]:
    notes = []
    if curve.steps[-1] < recipe.steps:
        notes.append(
            f"Stopped early, after {curve.steps[-1]:,} of {counted(recipe.steps, 'step')}."
        )
    elif recipe.target_error is not None and curve.training[-1] > recipe.target_error:
        notes.append(
            f"The training error is {curve.training[-1]:.4g}, above --target-error. "
            "Try more --steps, a larger --hidden, or --skip select,distil."
        )
    if removed:
        notes.append(f"Hidden units that did nothing and were removed: {removed}.")
    return notes
