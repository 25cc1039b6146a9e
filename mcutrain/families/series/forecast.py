"""A forecast: the newest reading, plus a linear path, plus a network that learns what is left."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import Series
from mcutrain.errors import McutrainError
from mcutrain.families.family import Fit
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.families.series.anomaly import EXTRAS, Detector, Normal
from mcutrain.families.series.examples import (
    MOST_WINDOWS,
    NEGLIGIBLE_LOSS,
    ForecastExamples,
    History,
    Hyperparameters,
    clearly_lower,
)
from mcutrain.families.series.graft import graft, whole_number_features
from mcutrain.families.series.levels import SHAPES, computed
from mcutrain.families.series.limits import FALSE_ALARMS
from mcutrain.families.series.linear import MAX_CHANGE, lower_linear
from mcutrain.families.series.options import Learner, SeriesOptions
from mcutrain.families.series.push import forecasting_program
from mcutrain.metrics.least_squares import Linear, Moments
from mcutrain.metrics.playback import play
from mcutrain.model.columns import numbered
from mcutrain.model.model import Model, Result
from mcutrain.model.records import (
    Training,
)
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Floats, Input, Ints, Value
from mcutrain.program.operations.vectors import part
from mcutrain.progress import Progress
from mcutrain.quantise.levels import MAX_LEVEL

MAX_INPUTS = 2048  # least squares takes time with the cube of this
_ROLLING_BORDERS = (0.4, 0.6, 0.8, 1.0)  # three blocks steady a choice, and each has a past to fit
_NETWORK_BORDERS = (0.75, 1.0)  # one block only, as each costs a training
_FEWEST_FOR_A_NETWORK = 200  # windows; with fewer, the held-out block cannot tell a gain from luck
# Of the restrained network. Its decay is the prior over the number of windows, so it loosens as
# the series grows; more steps and less of either penalty would fit the noise.
_MOST_STEPS, _PRIOR, _LEAST_DECAY, _DROPOUT = 4000, 3.0, 1e-3, 0.05
_RIDGES = (0.0, 0.03, 0.3)  # beside the usual one: for clean, noisy and very noisy series
_DESIGN_WINDOW = 128  # a longer window changes the penalty that suits it, and hardly the rest
_ROUNDING_VARIANCE = 1 / 12  # of a number rounded to a whole one
_USUAL_VARIANCE = 1000**2  # of a term
_OPTIMISM_FOLDS, _OPTIMISM_ROWS_PER_TERM = 4, 50  # with so many rows a fit flatters by 2%
_WORDS = {"log": "logarithms", "cbrt": "cube roots", "logistic": "squashed readings"}


def fit(series: Series, options: SeriesOptions, seed: int, progress: Progress) -> Fit:
    """Choose a design on rolling blocks of the training readings, then fit to all of them."""
    if options.window * len(series.features) > MAX_INPUTS:
        raise McutrainError(
            f"a forecast takes up to {MAX_INPUTS:,} numbers, and {len(series.features):,} columns "
            f"in a window of {options.window:,} are more. Use a shorter --window."
        )
    history = History.of(series, options.window, options.horizon or 1)
    examples = ForecastExamples(history, _design(history, options.transform))
    rows = examples.rows()
    linear = _fit_linear(examples, rows)
    is_only_alarm = options.anomaly and 1 < len(series.targets) == len(series.features)
    learner = _choose_learner(examples, options.learner, is_only_alarm, seed, progress)
    network = _fit_network(examples, rows, linear, learner, seed, progress) if learner else None
    note = _describe(history, examples.design, network is not None)
    if not options.anomaly:
        return Fit(_lower(history, examples, linear, network, None, options.hop or 1), (note,))
    normal = _normal(history, examples, linear, _lower(history, examples, linear, network, None))
    share = options.false_alarms or FALSE_ALARMS
    detector = Detector.fit(normal, history.window, options.hop, share, seed)
    model = _lower(history, examples, linear, network, detector)
    return Fit(model, (note, *detector.describe(series)))


def _design(history: History, transform: str | None) -> Hyperparameters:
    """A long window takes its design from a shorter one, and only its penalty from its own."""
    if history.window <= _DESIGN_WINDOW:
        return _choose(history, transform)
    design = _choose(History.of(history.series, _DESIGN_WINDOW, history.horizon), transform)
    if design.others == _DESIGN_WINDOW:
        design = replace(design, others=history.window)
    validate = partial(_rolling_losses, history, _ROLLING_BORDERS[-2:], {})
    return _best(
        validate, (replace(design, ridge=ridge) for ridge in (Hyperparameters.ridge, *_RIDGES))
    )


def _choose(history: History, transform: str | None) -> Hyperparameters:
    """One choice at a time. The plainer design stays unless another is clearly better."""
    shapes = [None, *SHAPES] if transform is None else [transform if transform in SHAPES else None]
    levels = {"none": [True], "difference": [False]}.get(transform or "", [True, False])
    validate = cache(partial(_rolling_losses, history, _ROLLING_BORDERS, {}))
    best = Hyperparameters(shapes[0], levels[0])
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
    validate: Callable[[Hyperparameters], Floats],
    designs: Iterable[Hyperparameters],
    errors: float = 1,
) -> Hyperparameters:
    losses = {design: validate(design) for design in designs}
    plainest = next(iter(losses.values()))
    better = [design for design in losses if clearly_lower(losses[design], plainest, errors)]
    return min(better, key=lambda design: losses[design].mean(), default=next(iter(losses)))


Prepared = dict[Hyperparameters, tuple[ForecastExamples, list[tuple[Moments, Ints]]]]


def _rolling_losses(
    history: History, borders: tuple[float, ...], last: Prepared, design: Hyperparameters
) -> Floats:
    """Designs that differ only in their penalty share the work that `last` keeps."""
    key = replace(design, ridge=0)
    if key not in last:
        last.clear()
        examples = ForecastExamples(history, key)
        folds = [
            (_moments(examples, earlier), later) for earlier, later in examples.folds(*borders)
        ]
        last[key] = examples, folds
    examples, folds = last[key]
    changes = ((rows, _solved(it, design.ridge)(examples.inputs[rows])) for it, rows in folds)
    return np.concatenate([examples.losses(*each) for each in changes])


def _moments(examples: ForecastExamples, rows: Ints) -> Moments:
    return Moments.of(examples.inputs[rows], examples.changes[rows])


def _solved(moments: Moments, ridge: float) -> Linear:
    """Weights that magnify neither the rounding of the terms nor a term that seldom varies."""
    return moments.solve(noise=_ROUNDING_VARIANCE + ridge * _USUAL_VARIANCE)


def _fit_linear(examples: ForecastExamples, rows: Ints) -> Linear:
    return _solved(_moments(examples, rows), examples.design.ridge)


def _fit_network(
    examples: ForecastExamples,
    rows: Ints,
    linear: Linear,
    learner: Learner,
    seed: int,
    progress: Progress,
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
    examples: ForecastExamples, learner: Learner, is_only_alarm: bool, seed: int, progress: Progress
) -> Learner | None:
    """What is left of a real series is mostly noise, so a restrained network is tried first. The
    family's own recipe follows if that found much, and none is kept unless it helps.

    To an alarm over all columns a slightly better forecast is worth little, and a network would
    take most of its cycles, so there it must find much."""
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
    found_much = found.mean() < plain.mean() / 2
    if found_much and losses(learner).mean() < found.mean():
        return learner
    helps = clearly_lower(found, plain) and (found_much or not is_only_alarm)
    return restrained if fallback or helps else None


def _changes(inputs: Ints, linear: Linear, network: Model | None) -> Floats:
    changes = linear(inputs)
    if network:
        changes += network.decode(simulator.run(network.program, inputs)).reshape(changes.shape)
    return changes


def _normal(history: History, examples: ForecastExamples, linear: Linear, plain: Model) -> Normal:
    """The training readings as the `plain` forecast's push sees them."""
    series, levels, targets = history.series, history.values, history.series.target_columns
    if len(series) > MOST_WINDOWS:  # only the stretches that were learnt from
        learnt = np.zeros(len(series), np.bool_)
        for lag in range(-history.window, 2):
            learnt[(history.ends + lag).clip(0)] = True
        series, levels = series.take(learnt), levels[learnt]
    outputs, ready = play(plain, series)
    was_ready = np.append(False, ready[:-1] & (np.diff(series.recordings) == 0))
    missing = np.isnan(series.readings)
    expected = np.roll(levels, 1, axis=0)
    expected[np.flatnonzero(was_ready)[:, None], targets] = outputs[
        np.roll(was_ready, -1), :: history.horizon
    ]
    filled = np.where(missing & was_ready[:, None], expected, levels)
    real = was_ready & ~missing[:, targets].any(axis=1)
    filled = filled.clip(-MAX_LEVEL, MAX_LEVEL)
    curved = computed(examples.curves.forward, filled)
    errors = curved - computed(examples.curves.forward, expected.clip(-MAX_LEVEL, MAX_LEVEL))
    return Normal(series, filled, curved, errors, real, _optimism(history, examples, linear))


def _optimism(history: History, examples: ForecastExamples, linear: Linear) -> Floats:
    """How much larger each target's errors are on held-out stretches than on fitted ones."""
    rows = examples.rows()
    if (
        len(rows) > _OPTIMISM_ROWS_PER_TERM * examples.inputs.shape[1]
        or len(rows) < _OPTIMISM_FOLDS
    ):
        return np.ones(len(history.series.targets))
    held_out = [
        _fit_linear(examples, np.setdiff1d(rows, stretch))(examples.inputs[stretch])
        for stretch in np.array_split(rows, _OPTIMISM_FOLDS)
    ]
    unseen, seen = (
        np.abs(examples.changes[rows] - changes)[:, :: history.horizon].mean(axis=0) + 1
        for changes in (np.concatenate(held_out), linear(examples.inputs[rows]))
    )
    ratios: Floats = np.maximum(unseen / seen, 1)
    return ratios


def _lower(
    history: History,
    examples: ForecastExamples,
    linear: Linear,
    network: Model | None,
    detector: Detector | None,
    hop: int = 1,
) -> Model:
    series, targets = history.series, history.series.target_columns
    channels = len(series.features)
    scaled = examples.curves.forward(history.levels.scaled(Input(history.window * channels)).value)
    terms = examples.terms.lower(scaled).labelled("terms")
    change = lower_linear(linear, terms)
    if network:
        change = Combine("add", change, _correction(network, terms))
    newest = part(scaled, np.repeat(targets, history.horizon) + scaled.size - channels)
    forecast = examples.curves.backward(Combine("add", newest, change))
    program = forecasting_program(history, examples.curves, scaled, forecast, detector, hop)
    units = [2.0 ** -series.features[each].exponent / history.levels.gain[each] for each in targets]
    return Model(
        program,
        "regress",
        series.features,
        tuple(
            Result(name, history.horizon, float(unit))
            for name, unit in zip(series.targets, units, strict=True)
        ),
        extras=EXTRAS if detector else (),
        window=history.window,
        horizon=history.horizon,
        training=network.training if network else Training(holds_rows=False),
    )


def _correction(network: Model, terms: Value) -> Value:
    scales = [target.scale for target in network.targets]
    outputs = part(graft(network.program, terms), np.arange(len(scales)))
    return rescale(outputs, scales, -MAX_CHANGE, MAX_CHANGE)


def _describe(history: History, design: Hyperparameters, network: bool) -> str:
    basis = _WORDS.get(design.shape or "", "readings")
    basis = basis if design.level else f"differences of {basis}"
    if len(history.series.targets) < len(history.series.features):
        with_others = f"with the other columns' last {design.others}"
        basis += f", {with_others if design.others else 'without the other columns'}"
    parts = "a linear path and a network" if network else "a linear path alone"
    return f"Forecast from {basis}, by {parts}."
