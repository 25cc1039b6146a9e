"""From a foreign model and its data to an integer model, and how well the two agree."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.framing import framing_of
from mcutrain.data.splits import split
from mcutrain.data.tables.roles import Target
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.source import check_task
from mcutrain.files import file_name
from mcutrain.importers.agreement import Original, compare
from mcutrain.importers.entry import ForeignScaling, groups
from mcutrain.importers.folding import layers_for
from mcutrain.importers.foreign import Foreign, as_labels
from mcutrain.importers.likeness import LikeClasses, LikeQuantities
from mcutrain.importers.mismatch import refuse_mismatched
from mcutrain.importers.rows import Rows, load_rows
from mcutrain.importers.signals import Signal, UnsupportedError, log_odds
from mcutrain.model.model import Label, Model, Task
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.convolution import ImageNetwork
from mcutrain.nn.fixed import Matrix
from mcutrain.nn.layers import Dense
from mcutrain.nn.network import MAX_WEIGHTS, NARROW, Network
from mcutrain.nn.objectives import SquaredError
from mcutrain.options import option, parse, per_layer
from mcutrain.program.operations import Floats
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.lowering import WIDE, Lowered, better_of, lower_widening
from mcutrain.threads import one_thread

_MOST_TUNING_CELLS = 10_000_000
_LABEL_SHARE = 0.3  # of each target, beside the original's own answer
_TOUCH_UP = Recipe(100, learning_rate=1e-4, averaged=False)
_RETRAINING = Recipe(1500, learning_rate=3e-3, averaged=False)


@dataclass(frozen=True, kw_only=True)
class Options(HeadOptions):
    """The options of an import."""

    target: Target = None
    task: Task | None = None
    classes: str | Iterable[Any] = ()
    mean: tuple[float, ...] = option((0.0,), "What was taken from each column or channel.")
    std: tuple[float, ...] = option((1.0,), "What each was then divided by.", low=1e-30)
    bits: tuple[int, ...] = option((8,), "Bits per weight, or one per layer.", choices=(8, 4, 2))
    seed: int = option(0, "The same seed gives the same model.", low=0, high=2**32 - 1)

    def __post_init__(self) -> None:
        check_task(self.task)


@one_thread()
def convert(
    foreign: Foreign, data: Any, answers: Any, given: dict[str, Any], progress: Progress
) -> Model:
    """Calibrate and tune on four fifths of the data, and compare with the original on the rest."""
    options: Options = parse(Options, {k: v for k, v in given.items() if v is not None}, "import")
    classes = _classes(options.classes)
    rows = load_rows(foreign, data, answers, options.target, options.task, classes)
    options.check(rows.dataset)
    parts = split(rows.dataset, seed=options.seed)
    mean, spread = (_per_feature(foreign, rows, name, options) for name in ("mean", "std"))
    scaling = ForeignScaling(foreign, replace(rows, dataset=parts.train), mean, spread)
    train = replace(parts.train, features=scaling.features)
    original = Original(foreign, rows.inputs, mean, spread, scaling.usual)
    try:
        model = _fit(foreign, train, scaling, options, progress)
    except UnsupportedError as error:
        raise McutrainError(f"{foreign.name} cannot be imported: {error}.") from error
    refuse_mismatched(original, rows.dataset)
    scores = compare(model, original, parts)
    training = Training(
        model=f"imported {foreign.kind}",
        data=file_name(train.name),
        rows=len(train),
        seed=options.seed,
        notes=list(train.notes),
        holds_rows=False,
        framing=framing_of(train) if train.image else None,
    )
    return replace(model, training=training, scores=scores)


def _classes(given: str | Iterable[Any]) -> tuple[Label, ...]:
    if not isinstance(given, str):
        return as_labels(given)
    words = [word.strip() for word in given.split(",")]
    whole = all(word.removeprefix("-").isdecimal() for word in words)
    return tuple(map(int, words)) if whole else tuple(words)


def _per_feature(foreign: Foreign, rows: Rows, name: str, options: Options) -> Floats:
    numbers, group_of = np.array(getattr(options, name)), groups(foreign, rows)
    if len(numbers) not in (1, group_of.max() + 1):
        raise UsageError(
            f"--{name} takes one number, or one for each of the {group_of.max() + 1:,} input "
            "columns or channels."
        )
    spread_out: Floats = numbers[group_of % len(numbers)]
    return spread_out


def _fit(
    foreign: Foreign, train: Dataset, scaling: ForeignScaling, options: Options, progress: Progress
) -> Model:
    rng, outputs = np.random.default_rng(options.seed), foreign.outputs.flat()
    rows = train.take(rng.permutation(len(train))[: _MOST_TUNING_CELLS // len(train.features)])
    inputs, truth = scaling.inputs(WIDE).matrix(rows.readings), rows.answers
    objective: LikeClasses | LikeQuantities
    if train.task == "classify":
        network = _network(log_odds(outputs) or outputs, scaling, options, one_scale=True)
        results = _finite(network.predict(inputs))
        objective = LikeClasses.of(results)
        targets = objective.targets(results)
        labels = None if truth is None else np.eye(len(train.classes))[truth]
    else:
        results = _finite(_network(outputs, scaling, options).predict(inputs))
        usual = SquaredError.of(results)
        targets = usual.standardised(results)
        labels = None if truth is None else usual.standardised(truth)
        own_loss = np.inf if labels is None else usual.loss(targets, labels)
        objective = LikeQuantities(usual.mean, usual.spread, own_loss)
        outputs = outputs.scaled(1 / usual.spread, -usual.mean / usual.spread)
        network = _network(outputs, scaling, options)
    if labels is not None and min(options.bits) < NARROW:
        targets = (targets + _LABEL_SHARE * (labels - targets)).astype(targets.dtype)
    lowered = _quantise(network, scaling, objective, Examples(inputs, targets), rng, progress)
    return heads.for_objective(train, lowered.inputs.scaled, lowered.outputs, objective, options)


def _finite(results: Matrix) -> Matrix:
    if not np.isfinite(results).all():
        raise UnsupportedError("it gives NaN or infinity on this data")
    return results


def _network(
    outputs: Signal, scaling: ForeignScaling, options: Options, one_scale: bool = False
) -> Network:
    layers = layers_for(outputs, scaling.enter, one_scale)
    weighted = [layer for layer in layers if isinstance(layer, Dense)]
    if not weighted:
        raise UnsupportedError("it has no weights")
    if (count := sum(layer.weights.values.size for layer in weighted)) > MAX_WEIGHTS:
        raise UnsupportedError(f"it has {count:,} weights, and the limit is {MAX_WEIGHTS:,}")
    for layer, width in zip(weighted, per_layer(options.bits, len(weighted)), strict=True):
        layer.width = width
    return ImageNetwork(layers)


def _quantise(
    network: Network,
    scaling: ForeignScaling,
    objective: LikeClasses | LikeQuantities,
    examples: Examples,
    rng: np.random.Generator,
    progress: Progress,
) -> Lowered:
    """Lower, train on with the device's weights, and keep the better of the two."""
    targets = objective.targets(network.predict(scaling.inputs(WIDE).fixed.reals))
    progress("Calibrating", 0, 1)
    rounded = lower_widening(network, scaling.inputs, objective, targets)
    network.fix(rounded.inputs.fixed)
    is_coarse = min(layer.width for layer in network.layers) < NARROW
    descend(network, objective, examples, _RETRAINING if is_coarse else _TOUCH_UP, rng, progress)
    return better_of(rounded, network, objective, targets)
