"""A Sugeno system's rules in words, with the user's column names and units."""

from dataclasses import dataclass

import numpy as np

from mcutrain.errors import quoted
from mcutrain.families.supervised import Problem
from mcutrain.nn.graph import (
    Matrix,
)
from mcutrain.nn.objectives import SquaredError
from mcutrain.program.operations import Floats

_TERMS = ("very low", "low", "medium", "high", "very high")


@dataclass(frozen=True)
class _Variable:
    """Input `index` is `reading * gain + offset`, for readings usually from `low` to `high`."""

    name: str
    index: int
    gain: float = 1.0
    offset: float = 0.0
    low: float = 0.0
    high: float = 1.0

    def condition(self, centre: float, inverse_width: float) -> str:
        middle, width = (centre - self.offset) / self.gain, 1 / (inverse_width * self.gain)
        place = (middle - self.low) / (self.high - self.low) * len(_TERMS)
        term = _TERMS[int(np.clip(place, 0, len(_TERMS) - 1))]
        decimals = max(2 - int(np.floor(np.log10(width))), 0)
        return f"{self.name} is {term} ({middle:.{decimals}f} +- {width:.{decimals}f})"


def describe_rules(
    problem: Problem,
    components: int | None,
    centres: Matrix,
    inverse_width: Matrix,
    conclusions: Matrix,
) -> list[str]:
    """A line for each rule. `conclusions` has a row for each output and rule, bias last."""
    variables = _components(problem) if components else _columns(problem)
    dataset, objective = problem.dataset, problem.objective
    by_output = conclusions.astype(np.float64).reshape(objective.outputs, len(centres), -1)
    if isinstance(objective, SquaredError):
        names = [quoted(target) for target in dataset.targets]
        by_output *= objective.spread[:, None, None]
        by_output[:, :, -1] += objective.mean[:, None]
    else:
        names = [f"score of {quoted(label)}" for label in dataset.classes[-objective.outputs :]]
    means = problem.inputs.tensor.reals.mean(axis=0)
    lines = []
    for rule in range(len(centres)):
        conditions = [
            each.condition(centres[rule, each.index], inverse_width[rule, each.index])
            for each in variables
            if inverse_width[rule, each.index]
        ]
        formulas = (_formula(variables, each, means) for each in by_output[:, rule])
        said = "; ".join(map(" = ".join, zip(names, formulas, strict=True)))
        lines.append(f"IF {' AND '.join(conditions) or 'anything'} THEN {said}")
    return lines


def _formula(variables: list[_Variable], weights: Floats, means: Matrix) -> str:
    offsets = means.astype(np.float64)  # an input that is no variable never changes
    offsets[[each.index for each in variables]] = [each.offset for each in variables]
    terms = (f" {weights[each.index] * each.gain:+.5g} {each.name}" for each in variables)
    spaced = (f"{term[:2]} {term[2:]}" for term in terms)
    return f"{weights[-1] + weights[:-1] @ offsets:.5g}{''.join(spaced)}"


def _components(problem: Problem) -> list[_Variable]:
    return [
        _Variable(f"component {index + 1}", index, low=values.min(), high=values.max() + 1e-9)
        for index, values in enumerate(problem.inputs.tensor.reals.T)
    ]


def _columns(problem: Problem) -> list[_Variable]:
    """Each column is moved alone, to see which input follows it, and how. A category is 0 or 1."""
    features, variables = problem.dataset.features, []
    for column, (feature, raw) in enumerate(zip(features, problem.policy.ranges, strict=True)):
        name, labels = quoted(feature.name), feature.categories
        low, high = np.ldexp([raw.low, raw.high], -feature.exponent)
        moves = [(f"[{name} = {quoted(labels[-1])}]" if labels else name, low, high)]
        if len(labels) > 2:
            moves = [(f"[{name} = {quoted(each)}]", np.nan, n) for n, each in enumerate(labels)]
            low, high = 0, 1
        for title, *ends in moves:
            readings = np.full((2, len(features)), np.nan)
            readings[:, column] = ends
            before, after = problem.inputs.matrix(readings).astype(np.float64)
            index = int(np.argmax(after - before))
            if after[index] > before[index]:
                gain = (after[index] - before[index]) / (high - low)
                span = (0, 1) if labels else (max(low, feature.low), min(high, feature.high))
                variables.append(_Variable(title, index, gain, before[index] - gain * low, *span))
    return variables
