"""From a traced model and its data to an integer model, and how well the two agree."""

from dataclasses import replace
from typing import Any

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.framing import framing_of
from mcutrain.data.splits import split
from mcutrain.errors import McutrainError, UsageError
from mcutrain.files import file_name
from mcutrain.importers.agreement import Original, compare
from mcutrain.importers.ensembles import Ensemble
from mcutrain.importers.entry import AsTrained, groups, is_tensor
from mcutrain.importers.folding import folded
from mcutrain.importers.likeness import LikeClasses, LikeQuantities
from mcutrain.importers.mismatch import refuse_mismatched
from mcutrain.importers.options import ImportOptions
from mcutrain.importers.rows import Rows, load_rows
from mcutrain.importers.tensors import Tensor, UnsupportedError
from mcutrain.importers.traced import TracedModel
from mcutrain.importers.trees import ImportedTrees
from mcutrain.importers.windows import with_push
from mcutrain.model.model import Model
from mcutrain.model.raw_inputs import with_codes_masked
from mcutrain.model.records import (
    Training,
)
from mcutrain.model.tensor import InputTensor
from mcutrain.nn.backprop import Examples, Recipe
from mcutrain.nn.graph import (
    MAX_WEIGHTS,
    NARROW,
    Graph,
    Matrix,
    Node,
)
from mcutrain.nn.layers import Weighted
from mcutrain.nn.objectives import SquaredError
from mcutrain.options import per_layer
from mcutrain.program.operations import Floats, Normalise, Value
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.scaling import Scaler
from mcutrain.quantise.tensor import WIDE, QuantisedTensor
from mcutrain.quantise.tuning import Tuning, has_low_bit_weights, products, quantise
from mcutrain.threads import one_thread

_MOST_TUNING_CELLS = 10_000_000  # 40 MB, and more rows than the steps of tuning can use
_LARGEST_RESULT = 1e15  # the sum of its squares over many rows still fits a float32
_LABEL_SHARE = 0.3  # of each target, beside the original's own answer
# Weights of 8 bits only settle among their levels. Fewer bits need real training to recover.
_TOUCH_UP = Recipe(100, learning_rate=1e-4, averaged=False)
_MOST_TOUCHED_UP_PRODUCTS = 1_000_000  # beyond it, that takes most of the time for little gain
_RETRAINING = Recipe(1500, learning_rate=3e-3, averaged=False)


@one_thread()
def convert(
    traced: TracedModel, data: Any, answers: Any, options: ImportOptions, progress: Progress
) -> Model:
    """Calibrate and tune on four fifths of the data, and compare with the original on the rest."""
    rows = load_rows(traced, data, answers, options)
    options.check(rows.dataset)
    parts = rows.parts or split(rows.dataset, seed=options.seed)
    mean, spread = (_per_feature(traced, rows, name, options) for name in ("mean", "std"))
    try:
        policy = _policy(traced, replace(rows, dataset=parts.train), mean, spread)
        train = replace(parts.train, features=policy.features)
        if isinstance(policy, ImportedTrees):
            model = policy.model(train, options)
        else:
            model = _fit(traced, train, policy, options, progress)
    except UnsupportedError as error:
        raise McutrainError(f"{traced.name} cannot be imported: {error}.") from error
    except FloatingPointError as error:
        raise McutrainError(
            f"{traced.name} overflows a float on this data. Check the data's units, and export "
            "the model again."
        ) from error
    original = Original(traced, rows.inputs, mean, spread, policy.fills)
    refuse_mismatched(original, rows.dataset)
    scores = compare(model, original, parts)
    notes = list(train.notes)
    if mean.any() or (spread != 1).any():
        notes.append("The model applies --mean and --std itself. Give it unscaled readings.")
    training = Training(
        model=f"imported {traced.kind}",
        data=file_name(train.name),
        data_hash=parts.data_hash(),
        rows=len(train),
        seed=options.seed,
        notes=notes,
        holds_rows=isinstance(policy, ImportedTrees),
        framing=framing_of(train) if train.image else None,
    )
    model = replace(model, training=training, scores=scores, schema=train.schema)
    if rows.window > 1:
        model = with_push(model, rows.window, options.hop)
    elif not model.image and isinstance(policy, AsTrained) and is_tensor(traced, rows):
        model = replace(model, tensor=InputTensor(traced.shape))
    return with_codes_masked(model)


def _policy(
    traced: TracedModel, rows: Rows, mean: Floats, spread: Floats
) -> AsTrained | ImportedTrees:
    if isinstance(traced.outputs.source, Ensemble):
        return ImportedTrees(traced, traced.outputs.source, rows, mean, spread)
    if any(isinstance(node, Ensemble) for node in Graph(traced.outputs).nodes):
        raise UnsupportedError("only a scaling or a softmax can follow trees")
    return AsTrained(traced, rows, mean, spread)


def _per_feature(traced: TracedModel, rows: Rows, name: str, options: ImportOptions) -> Floats:
    numbers = np.array(getattr(options, name))
    group_of = rows.columns if rows.window > 1 else groups(traced, rows)
    if len(numbers) not in (1, group_of.max() + 1):
        raise UsageError(
            f"--{name} takes one number, or one for each of the {group_of.max() + 1:,} input "
            "columns or channels."
        )
    spread_out: Floats = numbers[group_of % len(numbers)]
    return spread_out


def _fit(
    traced: TracedModel,
    train: Dataset,
    policy: AsTrained,
    options: ImportOptions,
    progress: Progress,
) -> Model:
    rng, outputs = np.random.default_rng(options.seed), traced.outputs.flat()
    rows = train.take(rng.permutation(len(train))[: _MOST_TUNING_CELLS // len(train.features)])
    scaler = Scaler(train.features, policy, policy.samples(train))
    wide = scaler.inputs(WIDE)
    inputs, truth = wide.matrix(rows.readings), rows.answers
    objective: LikeClasses | LikeQuantities
    if train.task == "classify":
        graph = _graph(traced.scores, policy, options, per_tensor=True)
        results = _results(graph, inputs)
        objective = LikeClasses.of(results)
        targets = objective.targets(results)
        labels = None if truth is None else np.eye(len(train.classes))[truth]
    else:
        results = _results(_graph(outputs, policy, options), inputs)
        standard = SquaredError.of(results)
        targets = standard.standardised(results)
        labels = None if truth is None else standard.standardised(truth)
        own_loss = np.inf if labels is None else standard.loss(targets, labels)
        objective = LikeQuantities(standard.mean, standard.spread, own_loss)
        outputs = outputs.scaled(1 / standard.spread, -standard.mean / standard.spread)
        graph = _graph(outputs, policy, options)
    if labels is not None and min(options.bits) < NARROW:
        targets = (targets + _LABEL_SHARE * (labels - targets)).astype(targets.dtype)
    progress("Calibrating", 0, 1)
    recipe = _RETRAINING if has_low_bit_weights(graph) else _TOUCH_UP
    tuning = Tuning(Examples(inputs, targets), recipe, rng, progress)
    is_worth_tuning = recipe is _RETRAINING or products(graph) <= _MOST_TOUCHED_UP_PRODUCTS
    own_answers = objective.targets(graph.predict(wide.tensor.reals))
    lowered = quantise(
        graph,
        scaler.inputs,
        objective,
        own_answers,
        widen=True,
        tuning=tuning if is_worth_tuning else None,
    )
    scaled, last = lowered.inputs.scaled, lowered.outputs
    if train.task == "classify" and traced.has_probabilities:
        return _with_probabilities(traced, train, scaled, last, options)
    return heads.for_objective(train, scaled, last, objective, options)


def _with_probabilities(
    traced: TracedModel,
    train: Dataset,
    scaled: Value,
    last: QuantisedTensor,
    options: ImportOptions,
) -> Model:
    """A classifier that also takes the original's last step."""
    scores, scale = heads.for_each_class(last.value), last.scale[0]
    if traced.has_several_logistics:
        shares = heads.logistics(last)
    else:
        shares = heads.softmax(scores, scale, keep_best=traced.replaces_outputs)
    if traced.replaces_outputs:
        scores, scale = shares, 1 / Normalise.ONE
    return heads.classifier(
        train,
        scaled,
        scores,
        scale,
        options,
        probabilities=shares,
        lists_probabilities=not traced.replaces_outputs,
    )


@np.errstate(over="raise", invalid="ignore")
def _results(graph: Graph, inputs: Matrix) -> Matrix:
    results = graph.predict(inputs)
    if not (np.abs(results) < _LARGEST_RESULT).all():
        raise UnsupportedError("it gives NaN, infinity or numbers beyond 1e15 on this data")
    return results


@np.errstate(over="raise")
def _graph(
    outputs: Tensor, policy: AsTrained, options: ImportOptions, per_tensor: bool = False
) -> Graph:
    """The folded graph, with the bits that `--bits` gives each layer."""
    graph = folded(outputs, policy.enter, per_tensor)
    layers = [node for node in graph.nodes if isinstance(node, Weighted)]
    if not layers:
        raise UnsupportedError("it has no weights")
    if (count := sum(layer.weights.values.size for layer in layers)) > MAX_WEIGHTS:
        raise UnsupportedError(f"it has {count:,} weights, and the limit is {MAX_WEIGHTS:,}")
    widths: dict[Node, int] = dict(zip(layers, per_layer(options.bits, len(layers)), strict=True))
    return graph.rewritten(lambda node, old: replace(node, bits=widths.get(old, node.bits)))
