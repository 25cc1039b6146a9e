"""Whether a model clearly loses to its baseline, and the likeliest reason."""

import math

import numpy as np

from mcutrain.data.dataset import Dataset, spread
from mcutrain.data.sound.clips import Clips
from mcutrain.data.splits import Split
from mcutrain.errors import quoted
from mcutrain.metrics.scores import score
from mcutrain.model.model import Model
from mcutrain.model.records import Scores

_STANDARD_ERRORS = 2.5
# A baseline knows the scored rows' own mean or commonest class, so a model of pure noise loses to
# it slightly. A loss counts only beyond these margins.
_ACCURACY_MARGIN = 0.05
_RMSE_MARGIN = 0.15
# A model that was weighted towards rare classes gives up accuracy on purpose.
_USEFUL_BALANCED_GAIN = 0.5  # of the way from chance to perfect
_SHIFTED_SHARE = 0.5  # of the scored rows, beyond a column's training range
_CLASS_SHIFT = 0.3  # of the rows, which would have to change class for the two mixes to agree
_WILD_SPREADS = 20
_MOST_ROWS = 10_000
_MOST_CLIPS = 200  # which take a few seconds to hear


def loses_to_baseline(scores: Scores) -> bool:
    """Whether the trivial answer is better by more than chance can explain."""
    if scores.baseline is None or not scores.rows:
        return False
    if scores.accuracy is None:
        margin = max(_RMSE_MARGIN, _STANDARD_ERRORS / math.sqrt(2 * scores.rows))
        return scores.rmse is not None and scores.rmse > scores.baseline * (1 + margin) > 0
    chance = 1 / max(sum(recall is not None for recall in scores.recall or ()), 1)
    if (scores.balanced_accuracy or 0) > chance + _USEFUL_BALANCED_GAIN * (1 - chance):
        return False
    # A rejected row is no wrong answer.
    at_best = scores.accuracy + (scores.rejected or 0)
    standard_error = math.sqrt(
        max(scores.baseline * (1 - scores.baseline), 1 / scores.rows) / scores.rows
    )
    return at_best < scores.baseline - max(_ACCURACY_MARGIN, _STANDARD_ERRORS * standard_error)


def verdict(scores: Scores) -> str:
    """A loss, in plain words."""
    if scores.accuracy is not None:
        guess = "always answering the commonest class"
    elif scores.steps is not None:
        guess = "repeating the last reading"
    elif scores.noisy_rmse is not None:
        guess = "leaving the noise in"
    else:
        guess = "always answering the mean"
    return f"This model is worse than {guess}."


def shortfall(model: Model, rows: Split) -> str | None:
    """If a model that was just trained and scored loses, that and why. Nothing is chosen by it."""
    if not loses_to_baseline(model.scores):
        return None
    causes = (_new_classes, _sound_cause, _new_readings, _wild_targets, _memorised)
    cause = next(filter(None, (find(model, rows) for find in causes)), None)
    cause = cause or "the inputs say little about the target. Check --target, or add other inputs"
    return f"{verdict(model.scores)} The likeliest cause: {cause}."


def _new_classes(model: Model, rows: Split) -> str | None:
    if model.task != "classify":
        return None
    trained, scored = _class_shares(rows.train), _class_shares(rows.test)
    label = max(scored, key=lambda each: scored[each] - trained.get(each, 0))
    if scored[label] - trained.get(label, 0) < _CLASS_SHIFT:
        return None
    return (
        f"{quoted(label)} is {scored[label]:.0%} of the held-out rows and only "
        f"{trained.get(label, 0):.0%} of the training rows. Record each class at several times"
    )


def _class_shares(rows: Dataset) -> dict[str | int, float]:
    answers = np.asarray(rows.answers)
    counts = np.bincount(answers[answers >= 0], minlength=len(rows.classes))
    return dict(zip(rows.classes, counts / counts.sum(), strict=True))


def _new_readings(model: Model, rows: Split) -> str | None:
    if model.image:
        return None
    low, high = np.fmin.reduce(rows.train.readings), np.fmax.reduce(rows.train.readings)
    beyond = np.mean((rows.test.readings < low) | (rows.test.readings > high), axis=0)
    if beyond.max() < _SHIFTED_SHARE:
        return None
    name = rows.train.features[int(beyond.argmax())].name
    return (
        f"in {beyond.max():.0%} of the held-out rows {quoted(name)} is beyond its training range. "
        "Train on rows that cover that range, or --ignore the column if it only drifts"
    )


def _wild_targets(model: Model, rows: Split) -> str | None:
    if model.task != "regress" or model.input_kind == "series" or rows.train.answers is None:
        return None
    for name, values in zip(rows.train.targets, rows.train.answers.T, strict=False):
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
        wildest = values[np.abs(values - median).argmax()]
        if abs(wildest - median) > _WILD_SPREADS * (high - low) > 0:
            return (
                f"{quoted(name)} has wild values, such as {wildest:g}. "
                "Remove those rows, or name an error code with --missing"
            )
    return None


def _memorised(model: Model, rows: Split) -> str | None:
    if model.input_kind == "series":
        return "the series changes between the training and the held-out part. Record for longer"
    if not _is_learnt(score(model, rows.train.take(spread(len(rows.train), _MOST_ROWS)))):
        return None
    return (
        "what it learnt from the training rows does not hold in the held-out ones. "
        "Record more rows, under all the conditions that the device will meet"
    )


def _sound_cause(model: Model, rows: Split) -> str | None:
    """By how the model does on its own training clips, whose `readings` are only checksums."""
    if not isinstance(rows.train, Clips):
        return None
    own = score(model, rows.train.take(spread(len(rows.train), _MOST_CLIPS)))
    if not _is_learnt(own):
        return (
            f"it gets only {own.accuracy:.0%} of its own training clips right. Listen to some, to "
            "check that each holds its class, and then try more --steps or the other --lasting"
        )
    wanted = "more speakers" if rows.train.speakers else "more takes"
    return (
        f"it gets {own.accuracy:.0%} of its training clips right, so the held-out ones are unlike "
        f"them or wrongly named. Check their names, and record {wanted} with the device's "
        "microphone"
    )


def _is_learnt(own: Scores) -> bool:
    """Whether the scores on the training rows beat their baseline."""
    if own.accuracy is not None:
        return own.accuracy > (own.baseline or 0) + _ACCURACY_MARGIN
    return (own.rmse or 0) * (1 + _RMSE_MARGIN) < (own.baseline or 0)
