"""The last steps of every model: from a family's outputs to classes or to the target's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import UsageError
from mcutrain.model.model import PROBABILITY, REJECTED, Model, Result
from mcutrain.nn.objectives import Objective, SquaredError
from mcutrain.options import option
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Constant,
    Dense,
    Floats,
    Join,
    Lookup,
    Normalise,
    Reduce,
    Value,
    Where,
)
from mcutrain.quantise.tensor import QuantisedTensor

Extras = Sequence[tuple[Result, Value]]

_STEPS_PER_NAT = 256  # rounding then moves a probability by 0.2% of itself at most
_NATS = 12  # a class this far behind the best has no share left
_TABLE_SHIFT = 6  # an entry for each quarter of a nat: 49 in all, and under 1% of error


@dataclass(frozen=True, kw_only=True)
class HeadOptions:
    """Options for a family whose class scores are log odds."""

    confidence: bool = option(False, "Also give the best class's probability.")
    reject: float | None = option(
        None, "Answer class -1 when the probability is below this.", kind=float, low=0, high=1
    )

    @property
    def wants_confidence(self) -> bool:
        """Whether the model needs probabilities."""
        return self.confidence or self.reject is not None

    def check(self, dataset: Dataset) -> None:
        """Refuse these options for data that has no classes."""
        if self.wants_confidence and dataset.task != "classify":
            raise UsageError("--confidence and --reject need classes. Try --task classify.")


def for_objective(
    dataset: Dataset,
    scaled: Value,
    outputs: QuantisedTensor,
    objective: Objective,
    options: HeadOptions,
    temperature: float = 1.0,
) -> Model:
    """The model whose `outputs` were fitted under `objective`. `temperature` divides log odds."""
    if isinstance(objective, SquaredError):
        return regressor(dataset, scaled, outputs, objective.mean, objective.spread)
    return classifier(dataset, scaled, outputs.value, outputs.scale[0] / temperature, options)


def classifier(
    dataset: Dataset,
    scaled: Value,
    scores: Value,
    scale: float = 1.0,
    options: HeadOptions | None = None,
    extras: Extras = (),
    known: Value | None = None,
    probabilities: Value | None = None,
    lists_probabilities: bool = False,
) -> Model:
    """A model whose `scores`, times `scale`, are log odds, unless it has `probabilities` of its
    own. Two classes may have one score. Where `known` is 0, the answer is `REJECTED`.
    With `lists_probabilities`, each class's probability is the last of the extras."""
    if len(dataset.classes) == 2:
        scores = for_each_class(scores)
    accepted = known
    if options and options.wants_confidence:
        confidence = Reduce("max", probabilities or softmax(scores, scale)).labelled("confidence")
        extras = [(Result("confidence", scale=1 / Normalise.ONE), confidence), *extras]
        if options.reject is not None:
            least = Constant([np.ceil(options.reject * Normalise.ONE)])
            sure = Combine("at_least", confidence, least)
            accepted = Combine("min", sure, known) if known else sure
    if accepted:
        decided = Where(accepted, Reduce("argmax", scores), Constant([REJECTED])).labelled("answer")
        extras = [*extras, (Result("class"), decided)]
    if probabilities and lists_probabilities:
        extras = [*extras, (Result(PROBABILITY, scores.size, 1 / Normalise.ONE), probabilities)]
    targets = (Result(dataset.targets[0], scores.size, float(scale)),)
    return _model(dataset, scaled, scores, targets, extras)


def for_each_class(scores: Value) -> Value:
    """A lone score is that of the second of two classes, against 0 for the first."""
    return Join([Constant([0]), scores]) if scores.size == 1 else scores


def softmax(scores: Value, scale: float, keep_best: bool = False) -> Normalise:
    """Each class's probability, where `scores * scale` are log odds.

    With `keep_best`, rounding never lets a lower score tie with the best one.
    """
    if scores.bounds.magnitude > LIMIT // 2:
        scores, scale = rescale(scores, 1 / 4, -LIMIT // 2, LIMIT // 2), scale * 4
    reach = _NATS * _STEPS_PER_NAT
    behind = Combine("subtract", Reduce("max", scores).labelled("best score"), scores)
    nats = np.arange(0, reach + 1, 1 << _TABLE_SHIFT) / _STEPS_PER_NAT
    table = np.rint((Normalise.ONE - 1) * np.exp(-nats))
    steps: Value = rescale(behind, scale * _STEPS_PER_NAT, 0, reach)
    if keep_best:
        steps = Combine("max", steps, Combine("min", behind, Constant([1])))
    exponentials = Lookup(steps, table, 0, _TABLE_SHIFT).labelled("exponentials")
    return Normalise(exponentials).labelled("probabilities")


def logistics(scores: QuantisedTensor) -> Value:
    """Each class's probability by itself, from its own log odds. They need not add up to 1."""
    reach = _NATS * _STEPS_PER_NAT
    nats = np.arange(-reach, reach + 1, 1 << _TABLE_SHIFT) / _STEPS_PER_NAT
    table = np.maximum(np.rint(Normalise.ONE / (1 + np.exp(-nats))), 1)
    value, scale = without_offset(scores.value, scores.element_scale, scores.element_offset)
    steps = rescale(value, scale * _STEPS_PER_NAT, -reach, reach)
    # All but the best class lose one unit, so that it still wins where the curve is flat.
    is_best = Combine("at_least", value, Reduce("max", value).labelled("best score"))
    less = Where(is_best, Constant([0]), Constant([1]))
    return Combine("subtract", Lookup(steps, table, -reach, _TABLE_SHIFT), less).labelled(
        "probabilities"
    )


def regressor(
    dataset: Dataset,
    scaled: Value,
    outputs: QuantisedTensor,
    mean: Floats | float = 0.0,
    spread: Floats | float = 1.0,
    extras: Extras = (),
) -> Model:
    """A model whose answers are the real `outputs`, times `spread`, plus `mean`."""
    offset = outputs.element_offset * spread + mean
    value, scales = without_offset(outputs.value, outputs.element_scale * spread, offset)
    targets = tuple(
        Result(name, 1, scale) for name, scale in zip(dataset.targets, scales.tolist(), strict=True)
    )
    return _model(dataset, scaled, value, targets, extras)


def without_offset(value: Value, scale: Floats, offset: Floats) -> tuple[Value, Floats]:
    """A value and its scales whose product alone is `value * scale + offset`."""
    zero = np.rint(offset / scale)
    peak = np.maximum(-value.bounds.low, value.bounds.high) + np.abs(zero)
    if not zero.any():
        return value, scale
    if isinstance(value, Dense) and peak.max() <= LIMIT // 4:
        return Dense(value.source, value.weights, value.bias + zero), scale
    factor = 2.0 ** -np.ceil(np.log2(np.maximum(peak, 1) / (LIMIT // 2))).clip(0)
    zero = np.rint(zero * factor)
    reach = 3 * LIMIT // 4
    return rescale(value, factor, -reach, reach, zero_point=zero), scale / factor


def _model(
    dataset: Dataset, scaled: Value, value: Value, targets: tuple[Result, ...], extras: Extras
) -> Model:
    output = Join([value, *(extra for _, extra in extras)]) if extras else value
    return Model(
        program=Program(scaled, output),
        task=dataset.task,
        features=dataset.features,
        targets=targets,
        classes=dataset.classes,
        extras=tuple(result for result, _ in extras),
        image=dataset.image,
    )
