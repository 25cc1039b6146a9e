"""Joining steps so that what passes between them is never stored."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.operations import (
    Constant,
    Conv,
    Dense,
    Ints,
    Requantise,
    Rescale,
    Take,
    Value,
)
from mcutrain.program.operations.value import repeated
from mcutrain.program.rewriting import with_new_operands

_LONGEST_EXPRESSION = 3  # in steps: one number is a line of code, which should stay readable


class Fused(Value, saved=False):
    """The last of `steps`, with `inputs` standing for the `parameters` that they are made from."""

    def __init__(
        self, inputs: Sequence[Value], parameters: tuple[Value, ...], steps: tuple[Value, ...]
    ) -> None:
        self.inputs, self.parameters, self.steps = tuple(inputs), parameters, steps
        self.result = steps[-1]
        super().__init__(self.result.bounds.low, self.result.bounds.high)

    def compute(self, *operands: Ints) -> Ints:
        known = dict(zip(self.parameters, operands, strict=True))
        for step in self.steps:
            known[step] = step.compute(*(known[source] for source in step.sources))
        return known[self.result]


class FusedLayer(Fused, saved=False):
    """A dense or convolutional layer, and the step that narrows its sums."""

    @property
    def layer(self) -> Dense | Conv:
        """The step with the weights."""
        assert isinstance(self.steps[0], Dense | Conv)
        return self.steps[0]


class FusedRun(Fused, saved=False):
    """Element-wise steps of one size, which one loop computes."""

    elementwise = True


def fuse_layers(graph: Graph, can_fuse: Callable[[Value], bool]) -> Graph:
    """Joins each layer that a back end `can_fuse` with the rescaling that alone reads its sums."""

    def build(old: Value, new: Mapping[Value, Value]) -> Value:
        if not isinstance(old, Rescale | Requantise) or not isinstance(old.source, Dense | Conv):
            return with_new_operands(old, new)
        layer, rows = old.source, len(old.source.weights)
        is_own = layer is not graph.parameter and graph.users[layer] == [old]
        if not is_own or rows % old.channels or not can_fuse(layer):
            return with_new_operands(old, new)
        fused = FusedLayer([new[layer.source]], (layer.source,), (layer, _for_each_row(old, rows)))
        return fused.labelled(layer.label or old.label)

    return graph.rebuilt(build)


def _for_each_row(value: Value, rows: int) -> Value:
    """Kernels take one set of constants for all rows, or one for each."""
    if value.constants_period in (1, rows):
        return value
    given = value.attributes
    names = given.keys() & set(value.per_channel)
    return value.replace(**{name: repeated(given[name], rows) for name in names})


def fuse_runs(graph: Graph, stands_alone: Callable[[Value], bool]) -> Graph:
    """Joins element-wise steps with the one that all their results go to.

    A step that `stands_alone` has a kernel of its own, which is worth more.
    """
    graph = graph.rewritten(_with_one_period)
    last_of: dict[Value, Value] = {}
    runs: dict[Value, list[Value]] = {}
    for step in reversed(graph.steps):
        if step.elementwise and not stands_alone(step):
            ends = {last_of.get(user) for user in graph.users[step]}
            last = ends.pop() if len(ends) == 1 else None
            if last is None or not _can_join(step, runs[last], len(graph.users[step])):
                last = step
            last_of[step] = last
            runs.setdefault(last, []).append(step)

    def build(old: Value, new: Mapping[Value, Value]) -> Value:
        run = runs.get(old, ())
        if len(run) < 2:
            return with_new_operands(old, new)
        read = (source for step in reversed(run) for source in step.sources if source not in run)
        parameters = tuple(dict.fromkeys(read))
        return FusedRun([new[each] for each in parameters], parameters, tuple(run[::-1]))

    return graph.rebuilt(build)


def _with_one_period(step: Value) -> Value | None:
    """A loop has one counter for what repeats, so operands of several lengths are written out."""
    if not step.elementwise or len(periods_within(step) - {1, step.size}) <= 1:
        return None
    short = {name: each for name, each in step.operands.items() if 1 < each.size < step.size}
    indices = np.arange(step.size)
    return step.replace(**{name: Take(each, indices % each.size) for name, each in short.items()})


def _can_join(step: Value, run: list[Value], uses: int) -> bool:
    if step.size != run[0].size:
        return False
    if step.size == 1:
        return uses == 1 and not step.label and len(run) < _LONGEST_EXPRESSION
    return len(set().union(*map(periods_within, (step, *run))) - {1, step.size}) <= 1


def periods_within(step: Value) -> set[int]:
    """The lengths after which the operands and the constants of an element-wise step repeat."""
    return {step.constants_period, *map(period_of, step.sources)}


def period_of(operand: Value) -> int:
    """An operand's size, or 1 if it is a constant that one number can stand for."""
    is_uniform = isinstance(operand, Constant) and operand.values.min() == operand.values.max()
    return 1 if is_uniform else operand.size
