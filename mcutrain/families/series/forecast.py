"""A forecast: the newest reading, plus a linear path, plus a network that learns what is left."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import Series
from mcutrain.errors import McutrainError
from mcutrain.families.family import Fit
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.families.series import anomaly
from mcutrain.families.series.examples import (
    NEGLIGIBLE_LOSS,
    Design,
    Examples,
    History,
    clearly_lower,
)
from mcutrain.families.series.graft import graft, whole_number_features
from mcutrain.families.series.levels import SHAPES, part
from mcutrain.families.series.linear import MAX_CHANGE, Linear
from mcutrain.families.series.options import Learner, Options
from mcutrain.families.series.push import forecasting_program
from mcutrain.model.columns import numbered
from mcutrain.model.model import Model, Result
from mcutrain.model.records import (
    Training,
)
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Floats, Input, Ints, Value
from mcutrain.progress import Progress

MAX_INPUTS = 2048
_ROLLING_BORDERS = (0.4, 0.6, 0.8, 1.0)
_NETWORK_BORDERS = (0.75, 1.0)
_FEWEST_FOR_A_NETWORK = 200
_MOST_STEPS, _PRIOR, _LEAST_DECAY, _DROPOUT = 4000, 3.0, 1e-3, 0.05
_RIDGES = (0.0, 0.03, 0.3)
_WORDS = {"log": "logarithms", "cbrt": "cube roots", "logistic": "squashed readings"}


def fit(series: Series, options: Options, seed: int, progress: Progress) -> Fit:
    """Choose a design on rolling blocks of the training readings, then fit to all of them."""
    if options.window * len(series.features) > MAX_INPUTS:
        raise McutrainError(
            f"a forecast takes up to {MAX_INPUTS:,} numbers, and {len(series.features):,} columns "
            f"in a window of {options.window:,} are more. Use a shorter --window."
        )
    history = History.of(series, options.window, options.horizon or 1)
    examples = Examples(history, _choose(history, options.transform))
    rows = examples.rows()
    linear = _fit_linear(examples, rows)
    learner = _choose_learner(examples, options.learner, seed, progress)
    network = _fit_network(examples, rows, linear, learner, seed, progress) if learner else None
    limits = _anomaly_limits(history, examples, linear, network) if options.anomaly else None
    model = _lower(history, examples, linear, network, limits)
    return Fit(model, (_describe(history, examples.design, network is not None),))


def _choose(history: History, transform: str | None) -> Design:
    """One choice at a time. The plainer design stays unless another is clearly better."""
    shapes = [None, *SHAPES] if transform is None else [transform if transform in SHAPES else None]
    levels = {"none": [True], "difference": [False]}.get(transform or "", [True, False])
    validate = cache(lambda design: _rolling_losses(Examples(history, design)))
    best = Design(shapes[0], levels[0])
    if len(history.series.targets) < len(history.series.features):
        lags = sorted({0, min(2, history.window), history.window})
        best = _best(validate, (replace(best, others=count) for count in lags))
    best = _best(validate, (replace(best, ridge=ridge) for ridge in (best.ridge, *_RIDGES)))
    best = _best(validate, (replace(best, level=level) for level in levels))
    for shape in shapes[1:]:
        # A squash that won by luck would fail beyond the training range, so it has to prove more.
        curved = (replace(best, shape=shape, level=level) for level in levels)
        best = _best(validate, [best, *curved], errors=2 if shape == "logistic" else 1)
    return best


def _best(
    validate: Callable[[Design], Floats], designs: Iterable[Design], errors: float = 1
) -> Design:
    losses = {design: validate(design) for design in designs}
    plainest = next(iter(losses.values()))
    better = [design for design in losses if clearly_lower(losses[design], plainest, errors)]
    return min(better, key=lambda design: losses[design].mean(), default=next(iter(losses)))


def _rolling_losses(examples: Examples) -> Floats:
    return np.concatenate(
        [
            examples.losses(later, _fit_linear(examples, earlier)(examples.inputs[later]))
            for earlier, later in examples.folds(*_ROLLING_BORDERS)
        ]
    )


def _fit_linear(examples: Examples, rows: Ints) -> Linear:
    return Linear.fit_integers(examples.inputs[rows], examples.changes[rows], examples.design.ridge)


def _fit_network(
    examples: Examples, rows: Ints, linear: Linear, learner: Learner, seed: int, progress: Progress
) -> Model:
    inputs = examples.inputs[rows]
    residuals = examples.changes[rows] - linear(inputs)
    table = Dataset(
        name="the table of windows",
        features=whole_number_features(inputs),
        readings=inputs.astype(np.float32),
        task="regress",
        targets=numbered(residuals.shape[1]),
        answers=residuals,
        times=rows.astype(np.float64),
        groups=None if examples.groups is None else examples.groups[rows],
    )
    return learner.fit(table, seed, progress).model


def _choose_learner(
    examples: Examples, learner: Learner, seed: int, progress: Progress
) -> Learner | None:
    """What is left of a real series is mostly noise, so a restrained network is tried first. The
    family's own recipe follows if that found much, and none is kept unless it helps."""
    family = learner.configured
    if not isinstance(family, Mlp):
        return learner
    if not family.hidden:
        return None
    earlier, later = next(examples.folds(*_NETWORK_BORDERS))
    inputs, linear = examples.inputs[later], _fit_linear(examples, earlier)
    plain = examples.losses(later, linear(inputs))
    fallback = learner if "hidden" in learner.given else None
    varied = np.ptp(examples.inputs[earlier], axis=0).any()
    if len(examples) < _FEWEST_FOR_A_NETWORK or plain.mean() < NEGLIGIBLE_LOSS or not varied:
        return fallback

    def losses(candidate: Learner) -> Floats:
        network = _fit_network(examples, earlier, linear, candidate, seed, progress)
        return examples.losses(later, _changes(inputs, linear, network))

    steps = min(2 * len(earlier), _MOST_STEPS)
    decay = max(_LEAST_DECAY, _PRIOR / len(earlier))
    restrained = learner.with_defaults(
        steps=steps, weight_decay=decay, dropout=_DROPOUT, skip=TRIED_STAGES
    )
    found = losses(restrained)
    if found.mean() < plain.mean() / 2 and losses(learner).mean() < found.mean():
        return learner
    return restrained if fallback or clearly_lower(found, plain) else None


def _changes(inputs: Ints, linear: Linear, network: Model | None) -> Floats:
    changes = linear(inputs)
    if network:
        changes += network.decode(simulator.run(network.program, inputs)).reshape(changes.shape)
    return changes


def _anomaly_limits(
    history: History, examples: Examples, linear: Linear, network: Model | None
) -> anomaly.Limits:
    errors = examples.changes - _changes(examples.inputs, linear, network)
    steps = np.abs(examples.changes[:, :: history.horizon])
    least = steps.min(axis=0, where=steps > 0, initial=MAX_CHANGE)
    return anomaly.Limits.of(errors[:, :: history.horizon], np.where(steps.any(axis=0), least, 1))


def _lower(
    history: History,
    examples: Examples,
    linear: Linear,
    network: Model | None,
    limits: anomaly.Limits | None,
) -> Model:
    series, targets = history.series, history.series.target_columns
    channels = len(series.features)
    scaled = examples.curves.forward(history.levels.lower(Input(history.window * channels)))
    terms = examples.terms.lower(scaled)
    change = linear.lower(terms)
    if network:
        change = Combine("add", change, _correction(network, terms))
    newest = part(scaled, np.repeat(targets, history.horizon) + scaled.size - channels)
    forecast = examples.curves.backward(Combine("add", newest, change))
    program = forecasting_program(history, examples.curves, scaled, forecast, limits)
    units = [2.0 ** -series.features[each].exponent / history.levels.gain[each] for each in targets]
    return Model(
        program,
        "regress",
        series.features,
        tuple(
            Result(name, history.horizon, float(unit))
            for name, unit in zip(series.targets, units, strict=True)
        ),
        extras=anomaly.EXTRAS if limits else (),
        window=history.window,
        horizon=history.horizon,
        training=network.training if network else Training(holds_rows=False),
    )


def _correction(network: Model, terms: Value) -> Value:
    scales = [target.scale for target in network.targets]
    outputs = part(graft(network.program, terms), np.arange(len(scales)))
    return rescale(outputs, scales, -MAX_CHANGE, MAX_CHANGE)


def _describe(history: History, design: Design, network: bool) -> str:
    basis = _WORDS.get(design.shape or "", "readings")
    basis = basis if design.level else f"differences of {basis}"
    if len(history.series.targets) < len(history.series.features):
        with_others = f"with the other columns' last {design.others}"
        basis += f", {with_others if design.others else 'without the other columns'}"
    parts = "a linear path and a network" if network else "a linear path alone"
    return f"Forecast from {basis}, by {parts}."
